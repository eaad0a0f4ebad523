"""The finished maps that ``sk-hsi evaluate`` was given, and their labels."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from .._utils._text import first_few
from ..io._finding import TIFF_SUFFIXES, find_maps, mapped_name
from ..io._pairing import pair_labels
from ._inputs import asking
from ._labelled import LabelOptions, count_labelled

if TYPE_CHECKING:
    from ..io import LabelImage


def are_maps(first: Path, others: Sequence[Path]) -> bool:
    """Tell maps from a model and its cubes."""
    if not others:
        return first.suffix.lower() != ".skhsi"
    return first.suffix.lower() in (*TIFF_SUFFIXES, ".hdr", ".img", ".png", ".vrt")


def load_maps(
    paths: Sequence[Path], options: LabelOptions, keep_all: bool
) -> tuple[list["LabelImage"], list["LabelImage"]]:
    """Return the maps that have labels, and those labels on the grid of each.

    ``keep_all`` also keeps the maps on which no label falls, whose area counts all the same.
    """
    from ..inference._map_report import grid_of, read_map

    if missing := [path for path in (*paths, *options.paths) if not path.exists()]:
        raise ValueError(f"No such file or directory: {missing[0]}")
    # Labels are named after the cube, so each map goes by its cube's name.
    files = {mapped_name(file): file for file in find_maps(paths, options.paths)}
    maps = asking(
        lambda kind: {name: read_map(file, kind, options.encoding) for name, file in files.items()},
        options.target,
    )
    pairings = pair_labels(
        [*files],
        [path if path.is_dir() else mapped_name(path) for path in paths],
        options.paths,
        shapes=options.for_shapes,
        variable=options.variable is not None,
    )
    if not pairings:
        raise ValueError(
            f"No map has labels. Give --labels a label image or a file of shapes, or a folder with "
            f"one named like {next(iter(files)).stem}_gt.tif. Labels from a sheet of objects or "
            "from the names of folders need the model and its cubes."
        )
    of_values = any(image.target == "values" for image in maps.values())
    options = replace(options, target="values" if of_values else "classes")
    found: dict[Path, LabelImage] = {}
    for names, label_files in pairings:
        grids = [grid_of(maps[name]) for name in names]
        found.update(zip(names, options.read(label_files, grids), strict=True))
    if keep_all and (unpaired := [files[name] for name in files if name not in found]):
        raise ValueError(f"{unpaired[0]} has no labels, so its area cannot be estimated.")
    counts = count_labelled(found, [*options.unlabelled] or "auto", options.target)
    used = [name for name in found if counts[name] or keep_all] or [*found]
    if left_out := [str(files[name]) for name in files if name not in used]:
        listed = first_few(left_out)
        warnings.warn(f"Left out {len(left_out)} map(s) with no labels: {listed}", stacklevel=1)
    return [maps[name] for name in used], [found[name] for name in used]
