"""Read labels, whatever their format, and bring them onto the grid of their cubes."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from .._utils._advice import AdviceError, Keyword
from .._utils._files import PathLike
from ..core._classes import Target, check_target
from ..core._cube import Cube, as_cubes, is_several
from ..core._measured import kind_of_planes
from ..core._planes import Plane, planes_for
from ._finding import walk
from ._label_image import LabelImage
from ._labels import read_label_image
from ._pairing import is_metadata
from ._shapes import SHAPE_SUFFIXES, read_shapes


def _label_files(path: PathLike | Sequence[PathLike]) -> list[Path]:
    """List the given files, and the files of shapes in the given folders."""
    files = []
    for one in [path] if isinstance(path, str | os.PathLike) else path:
        found = [Path(one).expanduser()]
        if found[0].is_dir():
            listed = walk(found[0], lambda _: True)
            shapes = (file for file in listed if file.suffix.lower() in SHAPE_SUFFIXES)
            found = [file for file in shapes if not is_metadata(file)] or found
        files += found
    return files


def eroded(image: LabelImage, width: int) -> LabelImage:
    """Unlabel the pixels within ``width`` of another label, but not those at the image's border."""
    values, size = np.asarray(image), 2 * width + 1
    if image.target != "values":
        # The filters compute in floats, which would round large labels.
        codes = np.unique(values, return_inverse=True)[1].reshape(values.shape)
    else:
        # Values may differ from pixel to pixel, so only NaN or another object ends a region.
        codes = np.isnan(values).view(np.uint8) if image.groups is None else image.groups
    at_edge = ndimage.minimum_filter(codes, size) != ndimage.maximum_filter(codes, size)
    blanked = at_edge if image.blanked is None else at_edge | image.blanked
    inner = _with_values(image, values, ~blanked, image)
    inner.groups = image.groups
    return inner


def _with_values(image: LabelImage, values: Any, kept: Any, place: Cube | LabelImage) -> LabelImage:
    """Return other values with an image's legend, unlabelled except where they are kept."""
    dtype = np.promote_types(values.dtype, np.min_scalar_type(image.unlabelled))
    changed = LabelImage(
        np.where(kept, values.astype(dtype), image.unlabelled),
        class_names=image.class_names,
        colours=image.colours,
        unlabelled=image.unlabelled,
        crs=place.crs,
        transform=place.transform,
        files=image.files,
        painted=image.painted,
        blanked=~kept,
        quantity=image.quantity,
    )
    changed.target, changed.nodata = image.target, image.nodata
    return changed


def _placed(images: list[LabelImage], cubes: list[Cube]) -> list[LabelImage]:
    planes = planes_for(images, cubes, "label")
    images = images * len(cubes) if len(images) == 1 else images
    return [
        image if plane.covered is None else _with_values(image, plane.values, plane.covered, cube)
        for image, plane, cube in zip(images, planes, cubes, strict=True)
    ]


def _read_rasters(
    files: list[Path],
    variable: str | None,
    unlabelled: int | None,
    encoding: str | None,
    target: Target,
) -> list[LabelImage]:
    """Read all the files as classes, or all as values."""
    read = partial(read_label_image, variable=variable, unlabelled=unlabelled, encoding=encoding)
    images = [read(file, target=target) for file in files]
    floats = [Plane.of(np.asarray(image), "") for image in images if image.target == "values"]
    if target == "auto" and floats:
        kind = kind_of_planes(floats, target, "auto")
        for n, file in enumerate(files):
            if (images[n].target or "classes") != kind:
                images[n] = read(file, target=kind)
    if floats or target == "classes":
        for image in images:
            image.target = image.target or target
    return images


def read_labels(
    path: PathLike | Sequence[PathLike],
    variable: str | None = None,
    *,
    like: Any = None,
    column: str | None = None,
    sheet: PathLike | None = None,
    on: str | None = None,
    layer: str | None = None,
    erode: int = 0,
    unlabelled: int | None = None,
    target: Target = "auto",
    encoding: str | None = None,
) -> Any:
    """Read classes or values from a raster, a picture, or polygons, points or annotations.

    In a picture with a palette, the label is the index. In a colour picture it depends on the
    colour alone, so it is the same in every file: 0 for black or transparent, the level for a grey,
    and ``0x1RRGGBB`` for the rest. Mixed colours at soft edges are left unlabelled, and so are
    pixels that shapes of two classes or values claim.

    Parameters
    ----------
    path : path, or a list of them
        PNG, BMP, JPEG, or any format that `read_cube` opens; GeoPackage, Shapefile or GeoJSON;
        LabelMe, COCO, CVAT or ENVI ROI. Several files of shapes, or a folder of them, are pooled.
    variable : str, optional
        Which array to take from a file that holds several 2-D arrays.
    like : Cube, or a list of them, optional
        The labels are brought onto its grid. Shapes need it.
    column : str, optional
        The attribute of the shapes, or the column of ``sheet``, that holds the class or value.
    sheet : path, optional
        A CSV or Excel table with a row for each shape.
    on : str, optional
        The column of ids that joins ``sheet`` with the shapes; by default the one that both have.
    layer : str, optional
        Which layer to take from a GeoPackage that has several.
    erode : int, default=0
        Leave out this many pixels along the edge of each polygon or region.
    unlabelled : int, optional
        The label for pixels that a raster marks as having no data. By default it is 0. If 0 is a
        class, a map of ours gets the label that it was written with, and another file is refused.
        Among values, it is a number that stands for none.
    target : {"auto", "classes", "values"}, default="auto"
        What the labels are. ``"auto"`` takes text and rasters of integers as classes, and numbers
        as values if any is not whole. Other whole numbers are refused unless they look like codes.
    encoding : str, optional
        Of class names that are not UTF-8, such as ``"cp1252"``.

    Returns
    -------
    LabelImage, or a list with one for each cube of ``like`` or each raster
        It behaves as a 2-D integer array, and has ``class_names``, ``colours``, ``unlabelled``,
        ``crs``, ``transform``, ``files`` and, from shapes, ``groups``. Values are floats, with NaN
        where there is none, and ``quantity`` is the name of their column or band.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import numpy as np
    >>> from sk_hsi import read_labels
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(pathlib.Path(folder, "truth.npy"), [[1.0, np.nan, 2.0]])
    ...     labels = read_labels(pathlib.Path(folder, "truth.npy"))
    >>> labels.tolist()
    [[1, 0, 2]]
    """
    if not isinstance(unlabelled, int | np.integer | None):
        raise ValueError(f"unlabelled must be an integer, not {unlabelled!r}.")
    if not isinstance(erode, int | np.integer) or erode < 0:
        raise ValueError(f"erode must be a whole number of pixels, not {erode!r}.")
    check_target(target)
    files, cubes = _label_files(path), None if like is None else as_cubes(like)
    options: dict[str, Any] = {"column": column, "sheet": sheet, "on": on, "layer": layer}
    are_shapes = {file.suffix.lower() in SHAPE_SUFFIXES for file in files}
    if len(are_shapes) != 1:
        raise ValueError("Give either rasters of labels or files of shapes, and at least one.")
    if are_shapes.pop():
        if cubes is None:
            raise AdviceError(
                f"{files[0].name} holds shapes, which need a cube's grid. Pass the cube as ",
                Keyword("like"),
                ".",
            )
        is_named = isinstance(path, str | os.PathLike) and not Path(path).expanduser().is_dir()
        images = read_shapes(
            files, cubes, is_named, erode=erode, target=target, encoding=encoding, **options
        )
    else:
        if given := [name for name, value in options.items() if value is not None]:
            raise AdviceError(
                Keyword(given[0]), f" is for shapes, and {files[0].name} is a raster."
            )
        images = _read_rasters(files, variable, unlabelled, encoding, target)
        images = images if cubes is None else _placed(images, cubes)
        images = [eroded(image, erode) for image in images] if erode else images
    is_one = isinstance(path, str | os.PathLike) if like is None else not is_several(like)
    return images[0] if is_one else images
