"""The size, shape and mean spectrum of each object."""

import numpy as np
import pandas as pd
from scipy import sparse

from ..core._blocks import BLOCK_VALUES, Array
from ..core._cube import Cube


def geometry(ids: Array) -> pd.DataFrame:
    """Measure the objects in an image of ids. The index is the id."""
    row, col = ids.nonzero()
    owners = ids[row, col]
    order = np.argsort(owners, kind="stable")
    row, col = row[order], col[order]
    numbers, starts, area = np.unique(owners[order], return_index=True, return_counts=True)

    def mean(values: Array) -> Array:
        return np.add.reduceat(values, starts) / area

    def span(values: Array) -> tuple[Array, Array]:
        return np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts) + 1

    table = {"pixels": area, "row": mean(row), "col": mean(col)}
    (top, bottom), (left, right) = span(row), span(col)
    table |= {"top": top, "left": left, "bottom": bottom, "right": right}
    table["at_border"] = (np.c_[top, left, bottom, right] == (0, 0, *ids.shape)).any(axis=1)
    up, across = table["row"].repeat(area) - row, col - table["col"].repeat(area)
    # Rounding keeps the axes of a square from turning with the last digit.
    moments = np.round([mean(across**2), mean(up**2), mean(across * up)], 9)
    total, contrast, product = moments[0] + moments[1], moments[0] - moments[1], 2 * moments[2]
    angle, gap = np.arctan2(product + 0.0, contrast) / 2, np.hypot(product, contrast)
    cos, sin = np.cos(angle).repeat(area), np.sin(angle).repeat(area)
    sides = [
        stop - start
        for start, stop in map(span, (across * cos + up * sin, up * cos - across * sin))
    ]
    table |= {"length": np.maximum(*sides), "width": np.minimum(*sides), "angle": np.degrees(angle)}
    table["eccentricity"] = np.sqrt(2 * gap / (total + gap).clip(1e-9)).clip(0, 1)
    return pd.DataFrame(table, index=pd.Index(numbers, name="object"))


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
