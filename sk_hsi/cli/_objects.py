"""The rows of ``objects.csv`` for one map, and the objects that ``sk-hsi info`` finds."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sk_hsi as hsi

from ._companions import check_table_is_ours
from ._output import write_csv, write_png

if TYPE_CHECKING:
    import pandas as pd

    from ..core import Cube
    from ..core._blocks import Array
    from ..io import LabelImage


def finds_objects(model: Any) -> bool:
    """Tell whether a model masks the background, or takes the regions with data as objects."""
    from ..core._tags import image_tags
    from ..core._walk import walk

    return any(
        image_tags(part).finds_objects or getattr(part, "objects", None) == "regions"
        for part in walk(model)
    )


def object_rows(
    labels: "LabelImage",
    cube: "Cube",
    objects: str,
    confidence: "Array | None",
    names: dict[int, str],
    file: Path,
    spectra: bool,
) -> "pd.DataFrame":
    """List a map's objects, with the names of their classes and their map coordinates."""
    table = hsi.object_table(
        labels, cube, objects=objects, confidence=confidence, image=str(file), spectra=spectra
    )
    table.insert(3, "name", table["label"].map(names))
    return _with_coordinates(table, labels.transform)


def value_rows(values: "Array", cube: "Cube", file: Path, spectra: bool) -> "pd.DataFrame":
    """List the objects of a map of values, with their map coordinates."""
    table = hsi.object_table(cube=cube, values=values, image=str(file), spectra=spectra)
    return _with_coordinates(table, cube.transform)


def _with_coordinates(table: "pd.DataFrame", transform: Sequence[float] | None) -> "pd.DataFrame":
    if transform is not None:
        a, b, x, d, e, y = transform
        col, row = table["col"] + 0.5, table["row"] + 0.5
        table = table.assign(x=a * col + b * row + x, y=d * col + e * row + y)
    return table


def write_found_objects(cube: "Cube", picture: Path, sheet: Path) -> int:
    """Write a numbered picture and a table of the objects on a tray, and return their count."""
    from ..report._preview import objects_preview

    check_table_is_ours(sheet)
    ids = hsi.find_objects(cube)
    table = hsi.object_table(cube=cube, objects=ids).drop(columns="image").round(2)
    table.insert(0, "file", table.pop("file"))
    write_png(picture, objects_preview(cube, ids, table), cube.files)
    write_csv(sheet, table, cube.files)
    return len(table)
