"""The files beside a map that describe it, and so are outdated by a new map."""

import csv
import os
import re
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from ..io._finding import name_of
from ._output import SOFTWARE

OBJECTS = "objects.csv"
LAYERS = ("probabilities", "confidence")
# Every table of objects that we write has the first columns, and may have the others.
OBJECT_COLUMNS = {"object", "pixels", "row", "col", "top", "left", "bottom", "right", "at_border"}
RESULT_COLUMNS: tuple[set[str], ...] = (
    set(),
    {"image", "label", "name", "confidence"},
    {"image", "value"},
    {"image", "value", "lower", "upper"},
)
OTHER_COLUMN = re.compile(r"x|y|length|width|angle|eccentricity|file|band_\d+|[\d.]+")


def layer_path(target: Path, layer: str) -> Path:
    """Name one of the `LAYERS` of a map."""
    return target.with_name(f"{name_of(target).removesuffix('_map')}_{layer}{target.suffix}")


def preview_path(target: Path) -> Path:
    """Name the preview of a map."""
    return target.with_name(f"{name_of(target)}.png")


def outdated_companions(
    source: Path, target: Path, table: Path, written: Iterable[Path], inputs: Iterable[Path]
) -> list[Path]:
    """List our own files that describe an earlier map of this name, and are not ``written`` anew.

    A file is known as ours by its content. Any other is left in place, with a warning.
    """
    suffixes = [".tif", ".hdr"]
    if target.suffix.lower().startswith(".tif"):
        suffixes.append(target.suffix)
    finders: dict[Path, Callable[[Path], list[Path]]] = {
        layer_path(target, layer).with_suffix(suffix): partial(_our_layer, layer=layer)
        for layer in LAYERS
        for suffix in suffixes
    }
    finders[preview_path(target)] = _our_preview
    if _may_describe(table, source, target):
        finders[table] = _our_table
    candidates = [path for path in finders if path.is_file() and path not in set(written)]
    kept = [path.stat() for path in inputs if path.exists()] if candidates else []
    outdated = []
    for path in candidates:
        try:
            files = finders[path](path)
        except (ValueError, OSError):
            files = []
        if not files:
            warnings.warn(
                f"{path} is left as it is: it is not known to be an output of sk-hsi. It does not "
                "describe the new map.",
                stacklevel=1,
            )
        elif not any(os.path.samestat(file.stat(), other) for file in files for other in kept):
            outdated += files
    return outdated


def _may_describe(table: Path, source: Path, target: Path) -> bool:
    return table.is_file() and (target.exists() or _lists_objects_of(table, source))


def outdates_table(source: Path, target: Path, table: Path) -> bool:
    """Tell whether a new map would remove this table of objects."""
    try:
        return _may_describe(table, source, target) and bool(_our_table(table))
    except (ValueError, OSError):
        return False


def _our_layer(path: Path, layer: str) -> list[Path]:
    """Return the files of a cube whose bands have the names that we give, and NaN for no data."""
    import numpy as np

    from ..io._read import open_raster
    from ..io._write_envi import envi_sidecars
    from ..io._write_geotiff import geotiff_sidecars

    raster = open_raster(path, None, ndim=3)
    named = len([*filter(None, raster.band_names)]) == raster.data.shape[2]
    if layer == "confidence":
        named = [*raster.band_names] == [layer]
    floats = raster.data.dtype == np.float32 and np.isnan(raster.nodata or 0)
    if not named or not floats or raster.wavelengths is not None:
        return []
    if path.suffix == ".hdr":
        data = path.with_name(raster.files[1].name)
        names = [data.name, *envi_sidecars(data)]
    else:
        names = [path.name, *geotiff_sidecars(path)]
    return [file for name in names if (file := path.with_name(name)).is_file()]


def _our_preview(path: Path) -> list[Path]:
    from PIL.PngImagePlugin import PngImageFile

    try:
        with PngImageFile(path) as picture:
            return [path] if picture.info.get("Software") == SOFTWARE else []
    except SyntaxError:  # Pillow's word for a file of another format.
        return []


def _our_table(path: Path) -> list[Path]:
    """Return a table of objects, unless the user has added or removed columns."""
    with path.open(encoding="utf-8") as file:
        columns = set(file.readline().strip().split(","))
    fixed = {name for name in columns if not OTHER_COLUMN.fullmatch(name)}
    return [path] if any(fixed == OBJECT_COLUMNS | own for own in RESULT_COLUMNS) else []


def check_table_is_ours(path: Path) -> None:
    """Refuse to replace a table of objects that the user may have filled in."""
    try:
        is_ours = not path.is_file() or bool(_our_table(path))
    except UnicodeDecodeError:
        is_ours = False
    if not is_ours:
        raise ValueError(
            f"{path} has other columns than sk-hsi writes, and would be replaced. Rename it, or "
            "choose another --output."
        )


def _lists_objects_of(table: Path, source: Path) -> bool:
    """Tell whether a table has rows for an image of this name, in whichever folder."""
    try:
        with table.open(encoding="utf-8", newline="") as file:
            images = {row[0] for row in csv.reader(file) if row}
    except (ValueError, OSError, csv.Error):
        return False
    return name_of(source) in {name_of(Path(image)) for image in images}
