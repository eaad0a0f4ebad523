"""Where cubes lie among their folders, and which of them a cell of a sheet names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from .._utils._advice import AdviceError, Keyword
from .._utils._files import PathLike
from ..core._blocks import Array
from ..core._cube import Cube
from ._finding import EXTENSION
from ._names import name_key
from ._shape_classes import cell_texts, choose_column, column_texts, examples

FILE_COLUMN = re.compile(r"file|path|image|cube|capture|scan|tray")


def _stem(name: str) -> str:
    return EXTENSION.sub("", name, count=1)


def _key(part: str) -> str:
    # A spreadsheet turns 007 into 7.
    return name_key(part.lstrip("0") if part.isdigit() else part)


def place_of(cube: Cube) -> Path:
    """Return the path of a cube's file without its suffix, or that of its capture's folder."""
    if not cube.files:
        return Path(_stem(cube.name or ""))
    file = Path(cube.files[0])
    folder, stem = file.parent, _stem(file.name)
    if folder.name.casefold() == "capture":
        home = folder.parent
        return home if home.name in (cube.name, stem) else home / stem
    # Headwall's captures and folders of bands are named after their folder.
    return folder if cube.name == folder.name and cube.name != stem else folder / stem


def class_folders(places: Sequence[Path]) -> list[str]:
    """Name the folder that holds each cube, or nothing if it also holds the folders of others."""
    if all(place.name == place.parent.name for place in places):
        places = [place.parent for place in places]  # Each file has a folder to itself.
    above = {folder for place in places for folder in place.parent.parents}
    return ["" if place.parent in above else place.parent.name for place in places]


def _typed_path(cell: str) -> list[str]:
    """Return the parts of a path as `place_of` would have them, from the last to the first."""
    parts = [part for part in re.split(r"[/\\]", _stem(cell)) if part not in ("", ".", "..")]
    keys = [*map(_key, reversed(parts))]
    if "capture" in keys[:2] and len(keys) > 1:
        keys.remove("capture")
        return keys[1:] if keys[:1] == keys[1:2] else keys
    return keys


def _shared_length(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = list(zip(one, other, strict=False))
    return next((n for n, (a, b) in enumerate(pairs) if a != b), len(pairs))


def _named_cubes(cells: Sequence[str], cubes: Sequence[Cube]) -> dict[str, list[int]]:
    """Return, for each cell that names a cube, the numbers of those that fit it best."""
    paths: dict[str, list[tuple[int, list[str]]]] = defaultdict(list)
    for number, cube in enumerate(cubes):
        own, *folders = [*map(_key, reversed(place_of(cube).parts))] or [""]
        forms = [[own, *folders], [_key(_stem(cube.name or own)), *folders]]
        forms += [_typed_path(str(file)) for file in cube.files[:1]]
        for form in forms:
            paths[form[0]].append((number, form))
    # For each cell: how many of its parts fit, whether some do not, and the cubes.
    fits: dict[str, tuple[int, bool, list[int]]] = {}
    deepest: dict[int, int] = defaultdict(int)
    for cell in set(cells):
        if (typed := _typed_path(cell)) and typed[0] in paths:
            depths = [(number, _shared_length(typed, path)) for number, path in paths[typed[0]]]
            best = max(depth for _, depth in depths)
            numbers = sorted({number for number, depth in depths if depth == best})
            fits[cell] = best, best < len(typed), numbers
            deepest.update({number: max(deepest[number], best) for number in numbers})
    # Folders may have been moved since the sheet was written. But if other cells have the right
    # folders, one with a wrong folder means another file.
    least = min(max(deepest.values(), default=0), 2)
    return {
        cell: numbers
        for cell, (depth, differs, numbers) in fits.items()
        if not differs or depth >= max(least, deepest[numbers[0]])
    }


def file_column(table: pd.DataFrame, cubes: Sequence[Cube], sheet: PathLike) -> str:
    """Return the heading of the column that names the most cubes."""
    fits, named = {}, {}
    for heading, column in table.items():
        cells = cell_texts(column)
        found = _named_cubes(cells, cubes)
        named[heading] = [found.get(cell) for cell in cells]
        # Among equals, names that tell the cubes apart win, and then a heading such as "file".
        fits[heading] = (
            len({number for numbers in found.values() for number in numbers}),
            all(len(numbers) == 1 for numbers in found.values()),
            bool(FILE_COLUMN.search(name_key(str(heading)))),
        )
    best = [str(heading) for heading, fit in fits.items() if fit[0] and fit == max(fits.values())]
    if not best:
        names = examples([place_of(cube).name for cube in cubes])
        raise ValueError(
            f"No column of {sheet} names the cubes ({names}). Add one with the name of each file "
            "or capture."
        )
    if any(named[heading] != named[best[0]] for heading in best):
        raise choose_column(f"Which column of {sheet} names the files?", table[best], "on")
    return best[0]


def cubes_of_rows(table: pd.DataFrame, on: str, cubes: Sequence[Cube], sheet: PathLike) -> Array:
    """Return the number of the cube that each row names in the column ``on``, or -1."""
    cells = column_texts(table, on, sheet, "on")
    found = _named_cubes(cells, cubes)
    if not found:
        raise AdviceError(
            f"The column {on!r} of {sheet} holds {examples(cells)}, but the cubes are "
            f"{examples([place_of(cube).name for cube in cubes])}. Choose another with ",
            Keyword("on"),
            ".",
        )
    for row, cell in zip(table.index, cells, strict=True):
        if len(numbers := found.get(cell, [])) > 1:
            one, other = (place_of(cubes[number]) for number in numbers[:2])
            raise ValueError(
                f"{cell!r} in row {row} of {sheet} could be {one} or {other}. Write its folder "
                f"too, as in {one.parent.name}/{one.name}."
            )
    return np.array([found.get(cell, [-1])[0] for cell in cells])
