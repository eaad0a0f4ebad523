"""Cubes with no label files: their objects are labelled by their folders, or by a sheet."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .._utils._text import first_few
from ..io._names import name_key, same_names
from ._output import say

if TYPE_CHECKING:
    from ..core import Cube
    from ..core._blocks import Array
    from ._labelled import Found, LabelOptions


def has_class_folders(cubes: Sequence["Cube"], known_classes: Collection[str]) -> bool:
    """Tell whether the cubes lie in several folders, or in one that is named after a class."""
    from ..io._cube_places import class_folders, place_of

    folders = {name_key(name) for name in class_folders([*map(place_of, cubes)]) if name}
    return len(folders) > 1 or not folders.isdisjoint(map(name_key, known_classes))


def labelled_objects(
    cubes: dict[Path, "Cube"], options: "LabelOptions", group: str | None
) -> tuple["Found", list["Array"] | None]:
    """Return the cubes that have labelled objects and, given a column, the groups in each."""
    from ..io._read_labels import eroded
    from ..objects._labels import find_labelled

    trays = find_labelled(
        [*cubes.values()],
        options.sheet,
        options.column,
        options.on,
        options.encoding,
        group,
        options.target,
    )
    images = [eroded(one, options.erode) if options.erode else one for one in trays.label_images()]
    used = [n for n, count in enumerate(trays.counts) if count]
    counts = Counter(filter(None, same_names(trays.texts)))
    if trays.values is None:
        listed = first_few((f"{name} ({count:,})" for name, count in sorted(counts.items())), 12)
    else:
        values = [trays.values[text] for text in trays.texts if text]
        listed = f"{min(values):g} to {max(values):g}" if values else "none"
    say(
        f"Found {counts.total():,} labelled object(s) in {len(used):,} cube(s). Their "
        f"{images[0].target}, from {options.sheet or 'the names of the folders'}: {listed}",
        stderr=True,
    )
    paths, groups = list(cubes), trays.group_images(group) if group else None
    found = {paths[n]: (trays.cubes[n], images[n]) for n in used}
    return found, groups and [groups[n] for n in used]
