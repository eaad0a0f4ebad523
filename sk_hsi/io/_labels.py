"""Read label images, from numbers or from colours, and images of measured values."""

import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._utils._advice import AdviceError, Keyword
from .._utils._files import PathLike
from ..core._blocks import Array
from ..core._classes import Target
from ..core._planes import BLACK, COLOURED, WHITE
from ..core._unlabelled import NOT_A_CLASS
from ._finding import JPEG_SUFFIXES, PICTURE_SUFFIXES
from ._gdal import gdal_metadata, open_gdal
from ._header import sidecar
from ._label_image import LabelImage
from ._metadata import merge
from ._palette import class_colours
from ._raster import Colour, Raster, decoding, reading
from ._read import open_raster
from ._side_files import beside, read_xml, xml_classes
from ._soft_edges import MAX_COLOURS, is_grey_mask, pure_colours
from ._tiff import TIFF_SUFFIXES, check_references
from ._value_image import may_hold_values, value_image

MAX_PIXELS = 2**31
# JPEG moves the colour of a flat region by up to this many levels in a channel.
JPEG_ERROR = 5


def _open_picture(path: Path) -> Raster:
    from PIL import Image

    with decoding("a picture"), Image.open(path, formats=["PNG", "BMP", "JPEG"]) as picture:
        if picture.mode not in ("1", "L", "I", "I;16", "P"):
            return Raster(np.array(picture.convert("RGBA")), [path])
        values = np.array(picture)
        # This moves a palette's transparency into it, and leaves a transparent grey level in info.
        picture.apply_transparency()
        levels, clear_grey = picture.getpalette("RGBA") or [], picture.info.get("transparency")
    nodata = next((n for n, opacity in enumerate(levels[3::4]) if not opacity), clear_grey)
    colours = dict(enumerate(zip(levels[::4], levels[1::4], levels[2::4], strict=True)))
    return Raster(values[..., None], [path], nodata=nodata, colours=colours)


def _with_side_files(path: Path, picture: Raster, encoding: str | None) -> Raster:
    """Add the place, no-data value and class names in a picture's world file or .aux.xml."""
    from PIL import Image

    aux, suffix = beside(path, ".aux.xml"), path.suffix.lower()
    world_suffixes = ".wld", f"{suffix}w", f"{suffix[:2]}{suffix[-1]}w"
    world_files = [file for ending in world_suffixes if (file := sidecar(path, ending))]
    if not aux and not world_files:
        return picture
    classes = xml_classes(aux, read_xml(aux, encoding).find("PAMRasterBand")) if aux else []
    with decoding("a picture that GDAL reads"), Image.open(path) as opened:
        source = open_gdal(path, str(opened.format))
    with source:
        check_references(path, source)
        first, files = gdal_metadata(source, [1]), [Path(file) for file in source.files]
    # GDAL does not list the world file of a BMP.
    files += world_files
    place = Raster(None, files, nodata=first.nodata, crs=first.crs, transform=first.transform)
    return merge(picture, place, *classes)


def open_plane(path: Path, variable: str | None = None, encoding: str | None = None) -> Raster:
    """Open a file that may hold a 2-D image."""
    if path.suffix.lower() in PICTURE_SUFFIXES and variable is None:
        return _open_picture(path)
    return open_raster(path, variable, ndim=2, encoding=encoding)


def labels_in(image: Array) -> list[int]:
    """Return the labels that occur, sorted. Most repeat their neighbour, and need no look-up."""
    flat = image.ravel()
    changes = flat.take(np.flatnonzero(flat[1:] != flat[:-1]))
    return sorted({*flat[-1:].tolist(), *pd.unique(changes).tolist()})


def is_colour(label: int) -> bool:
    """Tell whether a label has the form ``0x1RRGGBB``."""
    return label >> 24 == 1


def colour_legend(labels: Sequence[int]) -> tuple[dict[int, str], dict[int, Colour]]:
    """Return the names and colours that the labels of a colour picture stand for."""
    names = {n: f"#{n - COLOURED:06x}" for n in labels if is_colour(n)}
    greys = {n: (n, n, n) for n in labels if 0 <= n < 256}
    return names, greys | {n: (n >> 16 & 255, n >> 8 & 255, n & 255) for n in names}


def _has_only_regions(labels: Array) -> bool:
    """Tell quickly that every label is somewhere three pixels wide and high, as no mixture is."""
    centre = labels[1:-1, 1:-1]
    inside = (centre == labels[:-2, 1:-1]) & (centre == labels[2:, 1:-1])
    inside &= (centre == labels[1:-1, :-2]) & (centre == labels[1:-1, 2:])
    return labels_in(centre[inside]) == labels_in(labels)


def _with_round_colours(labels: Array) -> Array:
    """Restore the colours that JPEG has moved a little from levels of 0, 128 and 255."""
    colours = colour_legend(labels_in(labels))[1]
    levels = np.array(list(colours.values()))
    rounded = np.minimum((levels + 64) // 128 * 128, 255)
    # Levels that round alike, or are all dark, are class numbers.
    near = abs(rounded - levels).max(axis=1) <= JPEG_ERROR
    if not rounded.any() and near.all():
        return labels
    restored = labels.copy()
    for label, (red, green, blue) in zip(np.array([*colours])[near], rounded[near], strict=True):
        if (rounded[near] == (red, green, blue)).all(axis=1).sum() == 1:
            grey = red == green == blue
            restored[labels == label] = red if grey else COLOURED | red << 16 | green << 8 | blue
    return restored


def _without_soft_edges(labels: Array, rgb: Callable[[], Array], path: Path, blank: int) -> Array:
    """Leave the pixels of mixed colour unlabelled."""
    lossy, mixed = path.suffix.lower() in JPEG_SUFFIXES, None
    if not _has_only_regions(labels):
        labels, mixed = pure_colours(labels, rgb(), lossy)
    if lossy and len(labels_in(labels)) <= MAX_COLOURS:
        labels = _with_round_colours(labels)
    if mixed is not None and mixed.any():
        warnings.warn(
            f"{path.name} has soft edges: {mixed.sum():,} pixel(s) of mixed colour are left out.",
            stacklevel=2,
        )
        on_white = blank not in labels and 255 in labels
        labels[mixed] = 255 if on_white else blank
    return labels


def _from_colours(pixels: Array, path: Path) -> LabelImage:
    """Give each colour a label that depends on it alone, so that files can be pooled."""
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    grey = (red == green) & (green == blue)
    labels = np.where(grey, red, COLOURED | red << 16 | green << 8 | blue)
    rgb = pixels[..., :3]
    if pixels.shape[2] == 4 and (clear := pixels[..., 3] < 128).any():
        labels[clear], rgb = 0, np.where(clear[..., None], 0, rgb)
    labels = _without_soft_edges(labels, lambda: rgb, path, blank=0)
    used = labels_in(labels)
    if len(used) > MAX_COLOURS:
        raise ValueError(
            f"It has {len(used)} colours, and labels have at most {MAX_COLOURS}: it is a "
            "photograph, or was drawn with a soft brush, resized or once saved as JPEG."
        )
    names, colours = colour_legend(used)
    return LabelImage(labels, class_names=names, colours=colours)


def _as_integers(values: Array) -> Array:
    if values.dtype.kind != "f":
        return values.astype(np.uint8) if values.dtype.kind == "b" else values
    size = np.abs(values, dtype=float)
    wrong = (values != np.round(values)) | (size > 2**53)
    if wrong.any():
        raise ValueError(f"Labels are whole numbers, but it holds {values[wrong][0]:g}.")
    return values.astype(np.int32 if size.max() < 2**31 else np.int64)


def _label_table(raster: Raster) -> dict[Any, int]:
    """Return the label that each stored value stands for, where `write_labels` has noted it."""
    if raster.label_table is None:
        return {}
    if len(raster.label_table) % 2:
        raise ValueError("Its label table must hold pairs of a stored value and a label.")
    return dict(_as_integers(raster.label_table).reshape(-1, 2).tolist())


def _by_label(by_value: dict[int, Any], table: dict[int, int]) -> dict[int, Any]:
    """Key names or colours by label. Those in the table come last, to replace any padding."""
    return {table.get(n, n): by_value[n] for n in sorted(by_value, key=table.__contains__)}


def _from_numbers(
    raster: Raster, table: dict[int, int], unlabelled: int | None
) -> tuple[Array, bool]:
    """Return integer labels, with ``unlabelled`` where the file has no data, and if it has such."""
    values = raster.data[:][..., 0]
    if values.dtype.kind in "iu" and not (raster.nodata or table or unlabelled):
        return values, raster.nodata == 0
    missing = np.isnan(values)
    if raster.nodata is not None:
        with np.errstate(over="ignore"):
            missing |= values == raster.nodata
    labels = _as_integers(np.where(missing, values.dtype.type(0), values))
    if table.keys() - {raster.nodata}:
        codes, stored = pd.factorize(labels.ravel())
        labels = np.array([table.get(n, n) for n in stored.tolist()])[codes].reshape(labels.shape)
    if not missing.any():
        return labels, False
    if unlabelled is None:
        name = raster.class_names.get(0)
        zero_is_used = name.lower() not in NOT_A_CLASS if name else (values == 0).any()
        if zero_is_used and raster.nodata != 0:
            raise AdviceError(
                f"It uses the label 0{f' ({name})' if name else ''}, and marks no data with "
                f"{values[missing][0]:g}. If 0 means unlabelled too, pass ",
                Keyword("unlabelled", 0),
                ". If it is a class, pass ",
                Keyword("unlabelled", -1),
                ", and if it is a measured value, ",
                Keyword("target", "values"),
                ".",
            )
        return labels, True
    labels = labels.astype(np.promote_types(labels.dtype, np.min_scalar_type(unlabelled)))
    labels[missing] = unlabelled
    return labels, True


def _background_of_palette(labels: Array, colours: dict[int, Colour], clear: float | None) -> int:
    """Return the index of a picture's background. Paint programs order a palette as they like."""
    if colours.get(0, BLACK) in (BLACK, WHITE) or 0 not in labels:
        return 0
    if clear is not None:
        return int(clear)
    used = {colours[n]: n for n in labels_in(labels) if n in colours}
    if WHITE in used and np.count_nonzero(labels == used[WHITE]) > labels.size / 2:
        return used[WHITE]
    return used.get(BLACK, 0)


def _has_default_colours(colours: dict[int, Colour], unlabelled: int) -> bool:
    """Tell the colours that `write_labels` gives by rank, which say nothing of a class."""
    own = {rgb for label, rgb in colours.items() if label != unlabelled}
    return own <= set(map(tuple, class_colours(max(len(own), 20)).tolist()))


def _may_have_soft_edges(raster: Raster, labels: Array, path: Path) -> bool:
    """Tell a drawing from a raster of class numbers, which is taken as it is."""
    suffix = path.suffix.lower()
    if labels.dtype != np.uint8 or (raster.class_names and suffix not in JPEG_SUFFIXES):
        return False
    if suffix not in TIFF_SUFFIXES:
        return suffix in PICTURE_SUFFIXES
    return not raster.colours and raster.label_table is None and is_grey_mask(labels)


def _from_one_band(raster: Raster, path: Path, unlabelled: int | None) -> LabelImage:
    table, is_picture = _label_table(raster), path.suffix.lower() in PICTURE_SUFFIXES
    unlabelled = table.get(raster.nodata) if unlabelled is None else unlabelled
    if is_picture and unlabelled is None and raster.colours:
        unlabelled = _background_of_palette(raster.data, raster.colours, raster.nodata) or None
    labels, has_gaps = _from_numbers(raster, table, unlabelled)
    names, colours = _by_label(raster.class_names, table), _by_label(raster.colours, table)
    blank = int(unlabelled or 0)
    if _may_have_soft_edges(raster, labels, path):
        palette = np.array([colours.get(n, (n, n, n)) for n in range(256)], np.uint8)
        indices = labels
        labels = _without_soft_edges(indices, lambda: palette[indices], path, blank)
    # A palette is padded with entries that mean nothing.
    used = {*labels_in(labels), *names} if colours else set()
    colours = {label: colour for label, colour in colours.items() if label in used}
    painted = bool(colours) and (is_picture or not _has_default_colours(colours, blank))
    image = LabelImage(
        np.ascontiguousarray(labels),
        class_names=names,
        colours=colours,
        unlabelled=blank,
        painted=painted,
    )
    image.nodata = blank if has_gaps or unlabelled is not None else None
    return image


def read_label_image(
    path: PathLike,
    variable: str | None,
    unlabelled: int | None,
    encoding: str | None,
    target: Target,
) -> LabelImage:
    """Read a raster or a picture of labels, as it lies in its file.

    With ``"auto"``, floats with no legend are read as values, for the caller to judge.
    """
    with reading(path) as file:
        raster = open_plane(file, variable, encoding)
        *shape, n_bands = raster.data.shape
        if math.prod(shape) > MAX_PIXELS:
            raise ValueError(f"It has {shape[0]} x {shape[1]} pixels; the limit is 2**31.")
        if file.suffix.lower() in PICTURE_SUFFIXES:
            raster = _with_side_files(file, raster, encoding)
        if target == "values" or (target == "auto" and may_hold_values(raster)):
            image = value_image(raster, unlabelled)
        elif n_bands == 1:
            image = _from_one_band(raster, file, unlabelled)
        elif n_bands in (3, 4) and raster.data.dtype == np.uint8:
            image = _from_colours(raster.data[:], file)
            image.unlabelled = 0 if unlabelled not in image else int(unlabelled or 0)
        else:
            raise ValueError(
                f"It has {n_bands} bands of {raster.data.dtype}. Labels have one band, or are an "
                "8-bit colour picture."
            )
        image.crs, image.transform = raster.crs, raster.transform
        image.files = tuple(Path(one).absolute() for one in raster.files)
        return image
