"""The size, shape and mean spectrum of each object."""

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils._threads import kernel
from ..core._blocks import BLOCK_VALUES, Array
from ..core._cube import Cube


@kernel
def _boxes(owners: Array, row: Array, col: Array, n_objects: int) -> Array:
    """Return each object's area, top, left, bottom and right."""
    boxes = np.zeros((5, n_objects), np.int64)
    area, top, left, bottom, right = boxes[0], boxes[1], boxes[2], boxes[3], boxes[4]
    for i, n in enumerate(owners):
        if not area[n]:
            top[n], left[n] = row[i], col[i]
        top[n], bottom[n] = min(top[n], row[i]), max(bottom[n], row[i] + 1)
        left[n], right[n] = min(left[n], col[i]), max(right[n], col[i] + 1)
        area[n] += 1
    return boxes


@kernel
def _shapes(owners: Array, row: Array, col: Array, boxes: Array) -> Array:
    """Return each object's row, col, length, width, angle and eccentricity."""
    area, top, left = boxes[0], boxes[1], boxes[2]
    # Places count from the object's corner, so the sums are exact however long the scan is.
    sums = np.zeros((len(area), 5), np.int64)
    for i, n in enumerate(owners):
        y, x = row[i] - top[n], col[i] - left[n]
        for k, term in enumerate((y, x, y * y, x * x, x * y)):
            sums[n, k] += term
    shapes, axes = np.empty((6, len(area))), np.empty((len(area), 6))
    for n in range(len(area)):
        y, x, yy, xx, xy = sums[n] / area[n]
        # Rounding keeps the axes of a square from turning with the last digit.
        up, across = np.rint((yy - y * y) * 1e9), np.rint((xx - x * x) * 1e9)
        product = 2 * np.rint((x * y - xy) * 1e9)
        angle = np.arctan2(product if product else 0.0, across - up) / 2
        gap = np.hypot(product, across - up)
        shapes[0, n], shapes[1, n], shapes[4, n] = top[n] + y, left[n] + x, np.degrees(angle)
        shapes[5, n] = min(np.sqrt(2 * gap / max(across + up + gap, 1.0)), 1.0)
        axes[n] = np.cos(angle), np.sin(angle), np.inf, -np.inf, np.inf, -np.inf
    for i, n in enumerate(owners):
        up, across, cos, sin = top[n] - row[i], col[i] - left[n], axes[n, 0], axes[n, 1]
        along, beside = across * cos + up * sin, up * cos - across * sin
        axes[n, 2], axes[n, 3] = min(axes[n, 2], along), max(axes[n, 3], along)
        axes[n, 4], axes[n, 5] = min(axes[n, 4], beside), max(axes[n, 5], beside)
    for n in range(len(area)):
        along, beside = axes[n, 3] - axes[n, 2] + 1, axes[n, 5] - axes[n, 4] + 1
        shapes[2, n], shapes[3, n] = max(along, beside), min(along, beside)
    return shapes


def measure(owners: Array, row: Array, col: Array, at_border: Array) -> dict[str, Array]:
    """Measure objects, given for each pixel its object, counted from 0, and its place.

    ``at_border`` tells for each pixel whether it lies on the image's border.
    """
    cut_off = np.bincount(owners, at_border) > 0
    places = [np.ascontiguousarray(values, np.int64) for values in (owners, row, col)]
    boxes = _boxes(*places, len(cut_off))
    shapes = _shapes(*places, boxes)
    table = {"pixels": boxes[0], "row": shapes[0], "col": shapes[1]}
    table.update(zip(("top", "left", "bottom", "right"), boxes[1:], strict=True), at_border=cut_off)
    table.update(zip(("length", "width", "angle", "eccentricity"), shapes[2:], strict=True))
    return table


def geometry(ids: Array) -> pd.DataFrame:
    """Measure the objects in an image of ids. The index is the id."""
    row, col = ids.nonzero()
    numbers, owners = np.unique(ids[row, col], return_inverse=True)
    at_border = np.isin(row, (0, len(ids) - 1)) | np.isin(col, (0, ids.shape[1] - 1))
    return pd.DataFrame(measure(owners, row, col, at_border), pd.Index(numbers, name="object"))


def mean_spectra(cube: Cube, ids: Array, numbers: Array) -> pd.DataFrame:
    """Average each band over the objects of these sorted ids, passing over missing values."""
    rows, cols, n_bands = cube.shape
    sums, counts = np.zeros((2, len(numbers), n_bands))
    step = max(16 * BLOCK_VALUES // (cols * n_bands), 1)
    for start in range(0, rows, step):
        own = ids[start : start + step]
        if own.any():
            values = cube.read(start, start + step)[own != 0]
            places = np.searchsorted(numbers, own[own != 0]), np.arange(len(values))
            members = sparse.csr_array((np.ones(len(values)), places), (len(numbers), len(values)))
            sums += members @ np.where(np.isfinite(values), values, 0)
            counts += members @ np.isfinite(values)
    if cube.wavelengths is None:
        names = [f"band_{band}" for band in range(n_bands)]
    else:
        names = [f"{wavelength:g}" for wavelength in cube.wavelengths]
    means = sums / np.where((counts > 0) & cube.good_bands, counts, np.nan)
    return pd.DataFrame(means, numbers, names)
