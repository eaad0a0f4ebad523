"""Join the classes of files with each other or with a model: by name, colour or number."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ._blocks import Array

# What programs call a class that has no name: its number or its colour.
NUMBERED = re.compile(r"(?:(?:class|region|roi|label)[ _#]*)?(-?\d{1,18})")
NO_NAME = re.compile(r"#[0-9a-f]{6}|")

Label = int | float | str


class Legend(NamedTuple):
    """The name and the colour of each label, as far as they are known."""

    names: dict[Any, str]
    colours: dict[Any, Any]


class Source(NamedTuple):
    """The classes of one file or model."""

    title: str
    labels: Collection[Label]
    legend: Legend
    # Whether colours tell the classes apart, and do not just decorate them.
    painted: bool = True

    def text_of(self, label: Label) -> str:
        """Return what a class is called, in the form in which names are compared."""
        name = self.legend.names.get(label, label if isinstance(label, str) else "")
        return name.strip().casefold()

    def number_of(self, label: Label) -> Label:
        """Return the number in a name such as "Class 7", or else the label."""
        return int(found[1]) if (found := NUMBERED.fullmatch(self.text_of(label))) else label

    def name_of(self, label: Label) -> str | None:
        """Return a class's name, if it says more than its label or its colour does."""
        name = self.text_of(label)
        repeats_label = NUMBERED.fullmatch(name) and str(self.number_of(label)) == str(label)
        return None if repeats_label or NO_NAME.fullmatch(name) else name

    def telling_colours(self) -> dict[Label, tuple[int, ...]]:
        """Return the colours that belong to one class alone, and are not its number as a grey."""
        known = self.legend.colours if self.painted else {}
        colours = {n: tuple(map(int, known[n])) for n in self.labels if n in known}
        counts = Counter(colours.values())
        return {n: rgb for n, rgb in colours.items() if counts[rgb] == 1 and rgb != (n, n, n)}


def identify_classes(sources: Sequence[Source]) -> list[dict[Label, Hashable]]:
    """Give each label of each source a key, which is equal for labels of the same class."""
    keys: list[dict[Label, Hashable]] = [{} for _ in sources]
    colours = [source.telling_colours() for source in sources]
    # The named classes that have each colour, and those that have a number but no colour.
    by_colour: dict[Hashable, set[Hashable]] = defaultdict(set)
    uncoloured: dict[Hashable, set[Hashable]] = defaultdict(set)
    # All that each number stands for, and where.
    by_number: dict[Label, dict[Hashable, Source]] = defaultdict(dict)
    # Once "Class 2" is not the label 2 in some source, such texts are names in all of them.
    numbers_are_names = any(
        NUMBERED.fullmatch(s.name_of(n) or "") for s in sources for n in s.labels
    )
    for source, own, coloured in zip(sources, keys, colours, strict=True):
        for label in source.labels:
            name = source.text_of(label)
            if source.name_of(label) or (numbers_are_names and NUMBERED.fullmatch(name)):
                own[label] = key = ("name", name)
                (by_colour[coloured[label]] if label in coloured else uncoloured[label]).add(key)
                by_number[source.number_of(label)].setdefault(key, source)
    for source, own, coloured in zip(sources, keys, colours, strict=True):
        for label in coloured.keys() - own.keys():
            named = by_colour[coloured[label]] or uncoloured[label]
            own[label] = next(iter(named)) if len(named) == 1 else ("colour", coloured[label])
            by_number[label].setdefault(own[label], source)
    for source, own in zip(sources, keys, strict=True):
        for label in set(source.labels) - own.keys():
            meanings = by_number[source.number_of(label)]
            if len(meanings) > 1:
                one, other = (found.title for found in list(meanings.values())[:2])
                raise ValueError(
                    f"Class {label} has no name or colour in {source.title}, and is another class "
                    f"in {one} than in {other}. Name the classes in every file."
                )
            own[label] = next(iter(meanings), ("number", source.number_of(label)))
    return keys


def _pooled_legend(sources: Sequence[Source], tables: Sequence[Mapping[Label, Label]]) -> Legend:
    """Give each joined class the first name and colour that a source has for it."""
    legend, described = Legend({}, {}), []
    for source, table in zip(sources, tables, strict=True):
        for old, new in table.items():
            name = source.legend.names.get(old, old if isinstance(old, str) else None)
            if source.name_of(old) is not None:
                legend.names.setdefault(new, str(name))
            elif name is not None and name != str(new):
                described.append((new, name))
            elif new != old and old in source.telling_colours():
                described.append((new, f"#{bytes(source.telling_colours()[old]).hex()}"))
            if old in source.legend.colours and (source.painted or new == old):
                legend.colours.setdefault(new, source.legend.colours[old])
    for label, name in described:
        legend.names.setdefault(label, name)
    return Legend(dict(sorted(legend.names.items())), legend.colours)


def join_sources(sources: Sequence[Source]) -> tuple[list[dict[Label, Label]], Legend]:
    """Return each source's new labels, and their legend. Numbers change only if they disagree."""
    keys = identify_classes(sources)
    pairs = {pair for own in keys for pair in own.items()}
    numbers = {key: label for label, key in pairs}
    if not len(pairs) == len(numbers) == len(set(numbers.values())):
        numbers = {key: number for number, key in enumerate(sorted(numbers, key=repr), 1)}
    tables = [{label: numbers[key] for label, key in own.items()} for own in keys]
    legend = _pooled_legend(sources, tables)
    # Colours that only decorate are given by rank, so those of two files may clash.
    if len({tuple(rgb) for rgb in legend.colours.values()}) < len(legend.colours):
        legend.colours.clear()
    return tables, legend


def join_to_model(model: Source, labels: Source) -> tuple[dict[Label, Label], Legend]:
    """Return the model's label for each given one, and new ones for classes that it lacks."""
    if not set(model.telling_colours().values()) & set(labels.telling_colours().values()):
        # The colours that were saved with a model may be no more than a choice for its maps.
        model = model._replace(painted=False)
    known, given = identify_classes([model, labels])
    label_of = {key: label for label, key in known.items()}
    if not label_of.keys() & given.values():
        ours, theirs = (
            [source.legend.names.get(label, label) for label in sorted(source.labels)[:8]]
            for source in (model, labels)
        )
        raise ValueError(f"No label is one of {model.title}'s classes: {theirs} against {ours}.")
    numbers = [label for label in (*known, *given) if not isinstance(label, str)]
    for label, key in given.items():
        if key in label_of:
            continue
        if isinstance(next(iter(known)), str):
            label_of[key] = labels.legend.names.get(label, str(label))
        elif isinstance(label, str) or label in label_of.values():
            numbers.append(max(numbers) + 1)
            label_of[key] = numbers[-1]
        else:
            label_of[key] = label
    table = {label: label_of[key] for label, key in given.items()}
    return table, _pooled_legend([model, labels], [{label: label for label in known}, table])


def relabel(y: Array, table: Mapping[Label, Label]) -> Array:
    """Return ``y`` with each label replaced by its entry in the table."""
    if not len(y) or all(old == new for old, new in table.items()):
        return y
    codes, labels = pd.factorize(y)
    return np.array([table[label] for label in labels.tolist()])[codes]
