"""Bring an image of labels onto a cube's grid, by their map coordinates."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ._blocks import Array
from ._cube import Cube

# In pixels. It allows for programs that disagree on corners and centres.
SAME_PLACE = 0.51


class Grid(NamedTuple):
    """Where the pixels of an image lie, as in `Cube`."""

    shape: tuple[int, ...]
    crs: str | None
    transform: Sequence[float]


def _lattice(grid: Grid) -> tuple[Array, Array]:
    """Return the column and the row of 5 x 5 points that span a grid."""
    col, row = np.meshgrid(*(np.linspace(0, side, 5) for side in grid.shape[::-1]))
    return col.ravel(), row.ravel()


def _lattice_in(grid: Grid, other: Grid) -> tuple[Array, Array]:
    """Return the column and the row, in another grid, of the points that span a grid."""
    from rasterio import Affine
    from rasterio.warp import transform

    col, row = _lattice(grid)
    a, b, c, d, e, f = grid.transform
    x, y = a * col + b * row + c, d * col + e * row + f
    if grid.crs and other.crs and grid.crs != other.crs:
        try:
            x, y = np.array(transform(grid.crs, other.crs, x, y))
        except Exception as error:  # GDAL's errors have no public class.
            raise ValueError(
                f"The labels' coordinates do not convert to the cube's: {error}"
            ) from None
    a, b, c, d, e, f = (~Affine(*other.transform))[:6]
    return a * x + b * y + c, d * x + e * y + f


def _span(places: Array, size: int) -> tuple[int, int]:
    """Return the part of an axis that holds these places, with a pixel to spare."""
    known = places[np.isfinite(places)]
    ends = (known.min() - 1, known.max() + 2) if len(known) else (0, 0)
    start, stop = np.clip(ends, 0, size).astype(int).tolist()
    return start, stop


def onto_grid(
    values: Array, source: Grid, cube: Cube, average: bool = False
) -> tuple[Array, Array | None]:
    """Return labels at a cube's pixels, and a mask of those covered, or None if all are as given.

    A pixel takes the label at its centre or, from finer labels, the most common one within it.
    With ``average`` it takes the mean of finer values, NaN aside.
    """
    shape = cube.shape[:2]
    if cube.transform is None:
        return values, None
    target = Grid(shape, cube.crs, cube.transform)
    if (source.shape, source.crs, tuple(source.transform)) == target:
        return values, None
    col, row = _lattice_in(target, source)
    if source.shape == shape and np.allclose((col, row), _lattice(target), 0, SAME_PLACE):
        return values, None
    # Only this window is read, so that one large raster can label many tiles.
    (top, bottom), (left, right) = _span(row, source.shape[0]), _span(col, source.shape[1])
    codes, labels = pd.factorize(values[top:bottom, left:right].ravel(), use_na_sentinel=False)
    found = np.zeros(shape, np.int32)
    if not len(labels):
        return np.zeros(shape, values.dtype), found > 0
    from rasterio import Affine
    from rasterio.warp import Resampling, reproject

    is_finer = np.hypot(np.ptp(col), np.ptp(row)) > 1.5 * np.hypot(*shape)
    # Where one system is unknown, both are taken to be the same.
    known = source.crs or target.crs or "EPSG:3857"
    a, b, c, d, e, f = source.transform
    warp = partial(
        reproject,
        src_transform=Affine(a, b, c + a * left + b * top, d, e, f + d * left + e * top),
        src_crs=source.crs or known,
        dst_transform=Affine(*target.transform),
        dst_crs=target.crs or known,
    )
    if average and is_finer:
        window, means = values[top:bottom, left:right].astype(float), np.full(shape, np.nan)
        warp(window, means, src_nodata=np.nan, dst_nodata=np.nan, resampling=Resampling.average)
        return means, ~np.isnan(means)
    warp(
        (codes + 1).astype(np.int32).reshape(bottom - top, right - left),
        found,
        dst_nodata=0,
        resampling=Resampling.mode if is_finer else Resampling.nearest,
    )
    return np.asarray(labels, values.dtype)[found - 1], found > 0
