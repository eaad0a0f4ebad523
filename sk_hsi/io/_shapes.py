"""Turn the shapes in vector and annotation files into label images."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from .._utils._files import PathLike
from ..core._classes import Target
from ..core._cube import Cube
from ._label_image import LabelImage
from ._raster import reading

SHAPE_SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".xml", ".roi")


def _warn(left_out: int, why: str) -> None:
    if left_out:
        warnings.warn(f"Left out {left_out:,} shape(s) {why}.", stacklevel=4)


def read_shapes(
    paths: Sequence[Path],
    cubes: Sequence[Cube],
    is_named: bool,
    *,
    column: str | None = None,
    sheet: PathLike | None = None,
    on: str | None = None,
    layer: str | None = None,
    erode: int = 0,
    target: Target = "auto",
    encoding: str | None = None,
) -> list[LabelImage]:
    """Draw the shapes of all files on each cube's grid, with one numbering of classes and groups.

    ``is_named`` says that the user chose this very file. `read_labels` describes the options.
    """
    # These need the extra 'vectors'.
    from ._shape_classes import number_classes, shape_cells
    from ._shape_drawing import Canvas, split_parts
    from ._shape_files import read_file
    from ._shape_places import place, why_apart

    files = []
    for path in dict.fromkeys(paths):
        with reading(path) as file:
            files.append(read_file(file, layer, encoding))
    named = str(paths[0]) + (f" and {len(files) - 1} more file(s)" if len(files) > 1 else "")
    if not any(len(file.geometries) for file in files):
        raise ValueError(f"There are no shapes in {named}.")
    heading, texts, measured = shape_cells(files, column, sheet, on, target, encoding)
    if measured is None:
        labels, names, unlabelled = number_classes(texts, named)
    elif np.isnan(measured).all():
        raise ValueError(f"No shape in {named} has a value for {heading!r}.")
    else:
        # Each distinct value is drawn as its number, and NaN as -1.
        (labels, distinct), names, unlabelled = pd.factorize(measured), {}, -1
    n_blank = int((labels == unlabelled).sum())

    parts, owners = split_parts(np.concatenate([file.geometries for file in files]))
    n_undrawable = len(labels) - len(np.unique(owners))
    if not len(parts):
        raise ValueError(f"There are no polygons or points in {named}. Lines label no pixels.")
    has_class = labels[owners] != unlabelled
    parts, owners = parts[has_class], owners[has_class]

    ids = owners
    if measured is None and len(labels) > 1 and np.bincount(pd.factorize(labels)[0]).max() == 1:
        # The file is dissolved into one feature for each class, so its parts are the polygons.
        ids, labels = np.arange(len(parts)), labels[owners]
    canvases = [Canvas(cube.shape[:2], labels, unlabelled, int(erode)) for cube in cubes]
    inside, covering, remaining = np.zeros((3, len(labels)), bool)
    for n, chosen, geometries, transform in place(files, parts, owners, cubes, is_named):
        shapes = ids[chosen]
        found = canvases[n].draw(geometries, shapes, transform)
        for total, flags in zip((inside, covering, remaining), found, strict=True):
            total[shapes[flags]] = True
    if not inside.any():
        raise ValueError(f"No shape in {named} lies on a cube. {why_apart(files, cubes)}")

    what = "class" if measured is None else "value"
    _warn(n_blank, f"with no {what}" if sheet is None else f"with no row or no {what} in {sheet}")
    _warn(n_undrawable, "that are lines, empty or broken")
    _warn(int((inside & ~covering).sum()), "that cover no pixel's centre")
    _warn(int((covering & ~remaining).sum()), f"too narrow to erode by {erode} pixel(s)")
    sources = [source for file in files for source in file.sources]
    if sheet is not None:
        sources.append(Path(sheet).expanduser().absolute())
    shared, images = tuple(sources), []
    for cube, canvas in zip(cubes, canvases, strict=True):
        values, groups = canvas.finish()
        image = LabelImage(
            values if measured is None else np.append(distinct, np.nan)[values],
            class_names=names,
            unlabelled=unlabelled,
            crs=cube.crs,
            transform=cube.transform,
            groups=groups,
            quantity=heading,
        )
        image.target = image.target or target
        # The images share one tuple, since there may be a file for each of thousands of cubes.
        image.files = shared
        images.append(image)
    return images
