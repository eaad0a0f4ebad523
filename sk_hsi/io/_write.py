"""Write cubes and label images, whole or a few lines at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core._blocks import BLOCK_VALUES, Array
from ..core._cube import Cube, as_cube
from ..core._files import PathLike
from ._labels import colour_legend, is_colour, labels_in
from ._write_classes import colour_table, label_numbers, names_by_label, storage_for
from ._write_envi import ENVI_SUFFIXES, TYPE_CODES, envi_writer
from ._write_geotiff import GEOTIFF_SUFFIXES, geotiff_writer
from ._write_layout import Layout, WriteLines


def write_cube(path: PathLike, cube: Cube | ArrayLike) -> None:
    """Write a cube as ENVI or GeoTIFF, with its bands, no-data value and coordinates.

    The cube is copied a few lines at a time, so it may be larger than memory. The output appears
    only once it is complete, and never replaces a file that the cube was read from.

    Parameters
    ----------
    path : path
        Ends in ``.tif`` or ``.tiff`` for GeoTIFF, and in ``.hdr``, ``.img``, ``.dat``, ``.raw``,
        ``.bin``, ``.bil``, ``.bip`` or ``.bsq`` for ENVI.
    cube : Cube or array-like of shape (rows, cols, bands)
        Values keep their type. A cube with a gain or offset is written as floats in physical
        units, because other programs disagree on which scale factors to apply.

    Examples
    --------
    >>> import numpy as np, pathlib, tempfile
    >>> from sk_hsi import Cube, write_cube
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_cube(f"{folder}/scene.hdr", Cube(np.ones((4, 5, 2)), [550, 800]))
    ...     sorted(file.name for file in pathlib.Path(folder).iterdir())
    ['scene.hdr', 'scene.img']
    """
    cube = as_cube(cube)
    layout = _cube_layout(cube)
    as_stored = _can_stay_as_stored(cube)
    if as_stored:
        dtype = cube.data.dtype.newbyteorder("=")
        nodata = np.nan if cube.nodata is None and dtype.kind == "f" else cube.nodata
        layout = replace(layout, dtype=dtype, nodata=nodata)
    with _writer(path, layout, cube.files) as write:
        for start, stop in _strips(cube.shape):
            write(start, cube.data[start:stop] if as_stored else cube.read(start, stop))


def write_labels(
    path: PathLike,
    labels: ArrayLike,
    *,
    like: Any = None,
    class_names: Mapping[int, str] | None = None,
    colours: Mapping[int, Sequence[int]] | None = None,
    nodata: int | None = None,
) -> None:
    """Write a map of classes as an ENVI classification or a GeoTIFF with a colour table.

    Parameters
    ----------
    path : path
        The suffix chooses the format, as in `write_cube`.
    labels : array-like of shape (rows, cols)
        Whole numbers, or names with ``""`` for unlabelled pixels. Names are numbered as in
        ``class_names``, or else from 1 in sorted order. What `read_labels` returns brings its
        own names, colours and coordinates.
    like : Cube, optional
        The image that the map belongs to. It gives the coordinates, and its files are protected.
    class_names : dict of int to str, optional
        The name of each label.
    colours : dict of int to (red, green, blue), optional
        Levels from 0 to 255. Classes left out get distinct colours.
    nodata : int, optional
        The label of unlabelled pixels: by default 0, or -1 if the map holds -1 or if
        ``class_names`` names 0 as a class.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sk_hsi import write_labels
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_labels(f"{folder}/map.hdr", [["skin", "bruise"], ["", "skin"]])
    ...     "Unclassified, bruise, skin" in pathlib.Path(folder, "map.hdr").read_text()
    True
    """
    if class_names is None:
        class_names = getattr(labels, "class_names", None)
    if colours is None:
        colours = getattr(labels, "colours", None)
    if nodata is None:
        nodata = getattr(labels, "unlabelled", 0) or None
    numbers, class_names, nodata = label_numbers(labels, names_by_label(class_names), nodata)
    if like is not None and np.shape(like)[:2] != numbers.shape:
        raise ValueError(
            f"The labels have shape {numbers.shape}, but `like` has {np.shape(like)[:2]} pixels."
        )
    placed = labels if getattr(like, "transform", None) is None else like
    image = Cube(
        numbers[..., None],
        crs=getattr(placed, "crs", None),
        transform=getattr(placed, "transform", None),
        files=[*getattr(labels, "files", ()), *getattr(like, "files", ())],
    )
    classes = np.setdiff1d(labels_in(numbers), [nodata])
    with labels_writer(
        path, image, classes=classes, nodata=nodata, class_names=class_names, colours=colours
    ) as write:
        for start, stop in _strips(image.shape):
            write(start, numbers[start:stop])


def cube_writer(
    path: PathLike,
    like: Cube,
    *,
    band_names: Iterable[Any] | None = None,
    inputs: Iterable[PathLike] = (),
) -> AbstractContextManager[WriteLines]:
    """Open a cube for ``write(start_line, values)``, in physical units with NaN for no data.

    It has the bands of ``like`` or, given ``band_names``, that many float32 bands. Neither
    ``inputs`` nor the files of ``like`` can be replaced.
    """
    layout = _cube_layout(like)
    if band_names is not None:
        names = [str(name) for name in band_names]
        shape = (*like.shape[:2], len(names))
        layout = Layout(shape, np.dtype("f4"), np.nan, like.crs, like.transform, band_names=names)
    return _writer(path, layout, [*like.files, *inputs])


@contextmanager
def labels_writer(
    path: PathLike,
    like: Cube,
    *,
    classes: ArrayLike,
    nodata: int = 0,
    class_names: Mapping[int, str] | None = None,
    colours: Mapping[int, Sequence[int]] | None = None,
    inputs: Iterable[PathLike] = (),
) -> Iterator[WriteLines]:
    """Open a map of the size of ``like`` for ``write(start_line, labels)``.

    Every label must be one of the integer ``classes``, or ``nodata``. Neither ``inputs`` nor the
    files of ``like`` can be replaced.
    """
    if nodata in np.asarray(classes):
        raise ValueError(f"{nodata} cannot be both a class and the label for no data.")
    names = names_by_label(class_names)
    known = sorted({*map(int, np.ravel(classes)), *names} - {nodata})
    stored = dict(zip(known, known, strict=True))
    if any(map(is_colour, known)):
        # The labels of a colour picture are too large for a colour table, so they count from 1.
        stored = {label: number for number, label in enumerate(known, start=1)}
        own_names, own_colours = colour_legend(known)
        names, colours = own_names | names, own_colours | dict(colours or {})
    renumbered = any(label != value for label, value in stored.items())
    dtype, stored[nodata] = storage_for(list(stored.values()), 0 if renumbered else nodata)
    # Readers take no data for 0, so its label is noted only if 0 is a class.
    noted = [label for label in known if renumbered] + [nodata] * (0 in known)
    palette = {nodata: (0, 0, 0), **colour_table(known, colours or {})}
    layout = Layout(
        (*like.shape[:2], 1),
        dtype,
        stored[nodata],
        like.crs,
        like.transform,
        class_names={stored[label]: name for label, name in names.items() if label != nodata},
        colours={stored[label]: colour for label, colour in palette.items()},
        label_table=[number for label in noted for number in (stored[label], label)],
    )
    index, values = pd.Index(list(stored)), np.array(list(stored.values()), dtype)
    with _writer(path, layout, [*like.files, *inputs]) as write:

        def write_map(start: int, labels: Array) -> None:
            labels = np.asarray(labels)
            found = labels_in(labels)
            if unknown := [label for label in found if label not in stored]:
                raise ValueError(f"The label {unknown[0]} is not one of the classes.")
            if any(stored[label] != label for label in found):
                places = index.get_indexer(pd.Index(labels.ravel(), np.int64))
                labels = values[places].reshape(labels.shape)
            write(start, labels[..., None])

        yield write_map


@contextmanager
def _writer(path: PathLike, layout: Layout, inputs: Iterable[PathLike]) -> Iterator[WriteLines]:
    """Open the format that the suffix names, and see that the lines fit and none is left out."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in ENVI_SUFFIXES + GEOTIFF_SUFFIXES:
        raise ValueError(
            f"Cannot tell a format from the name {path.name!r}. End it in .tif for GeoTIFF, or in "
            f"one of {', '.join(ENVI_SUFFIXES)} for ENVI."
        )
    open_file = envi_writer if path.suffix.lower() in ENVI_SUFFIXES else geotiff_writer
    missing = np.ones(layout.shape[0], bool)
    with open_file(path, layout, inputs) as write:

        def write_checked(start: int, values: Array) -> None:
            values = np.asarray(values, layout.dtype)
            if values.shape[1:] != layout.shape[1:] or not 0 <= start <= len(missing) - len(values):
                raise ValueError(
                    f"Values of shape {values.shape} do not fit at line {start} of an image of "
                    f"shape {layout.shape}."
                )
            write(start, values)
            missing[start : start + len(values)] = False

        yield write_checked
        if missing.any():
            raise ValueError(f"Line {missing.argmax()} of {path.name} was never written.")


def _cube_layout(cube: Cube) -> Layout:
    good = np.isin(np.arange(cube.shape[2]), cube.bad_bands, invert=True)
    return Layout(
        cube.shape,
        cube.dtype,
        np.nan,
        cube.crs,
        cube.transform,
        wavelengths=cube.wavelengths,
        widths=cube.widths,
        good_bands=None if good.all() else good.astype(int),
    )


def _can_stay_as_stored(cube: Cube) -> bool:
    """Tell whether the stored values are the physical ones, in a type that both formats have."""
    dtype = cube.data.dtype
    scaled = cube.gain is not None and (cube.gain != 1).any()
    shifted = cube.offset is not None and cube.offset.any()
    if scaled or shifted or dtype.str[1:] not in TYPE_CODES:
        return False
    if cube.nodata is None:
        return True
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    in_range = float(limits.min) <= cube.nodata <= float(limits.max)
    return in_range and (dtype.kind == "f" or cube.nodata % 1 == 0)


def _strips(shape: tuple[int, int, int]) -> Iterator[tuple[int, int]]:
    rows, cols, bands = shape
    step = max(8 * BLOCK_VALUES // (cols * bands), 1)
    return ((start, min(start + step, rows)) for start in range(0, rows, step))
