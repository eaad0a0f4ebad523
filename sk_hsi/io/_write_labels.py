"""Write a map of classes, whole or a few lines at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils._files import PathLike
from ..core._blocks import Array
from ..core._classes import UNKNOWN
from ..core._cube import Cube
from ..core._xarray import files_of, is_data_array, nodata_of, plane_of
from ._labels import colour_legend, is_colour, labels_in
from ._write import raster_writer, strips_of
from ._write_classes import colour_table, label_numbers, names_by_label, storage_for
from ._write_layout import Layout, WriteLines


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
    like : Cube or xarray.DataArray, optional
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
    like = Cube(like) if is_data_array(like) else like
    array: Any = labels
    if is_data_array(array):
        labels, crs, transform = plane_of(array)
        own = Cube(np.broadcast_to(0, (*labels.shape, 1)), crs=crs, transform=transform)
        own.files = (*files_of(array), *getattr(like, "files", ()))
        like = own if like is None or (transform and like.shape[:2] == labels.shape) else like
        if nodata is None and labels.dtype.kind in "iu":
            nodata = nodata_of(array)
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
        for start, stop in strips_of(image.shape):
            write(start, numbers[start:stop])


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
    from_picture = any(map(is_colour, known))
    if from_picture:
        # The labels of a colour picture are too large for a colour table, so they count from 1.
        stored = {label: number for number, label in enumerate(known, start=1)}
        own_names, own_colours = colour_legend(known)
        names, colours = own_names | names, own_colours | dict(colours or {})
    elif known and known[0] < 0 and names.get(known[0]) == UNKNOWN:
        # Tables of names and colours start at 0, so the unknown is stored after the classes.
        stored[known[0]] = max(known[-1], nodata, 0) + 1
    noted = [label for label in known if from_picture or stored[label] != label]
    dtype, stored[nodata] = storage_for(list(stored.values()), 0 if from_picture else nodata)
    # Readers give no-data pixels the label 0, so the file must name another if 0 is a class.
    if 0 in known:
        noted.append(nodata)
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
    with raster_writer(path, layout, [*like.files, *inputs]) as write:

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
