"""Apply a dark level and a gain to pixels, or to a cube as it is read."""

import copy
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core._blocks import BLOCK_VALUES, Array, read_only, sum_blocks
from ..core._cube import Cube
from ..core._threads import kernel


@kernel
def scale_counts(X: Array, row: Array, col: Array, dark: Array, gain: Array, out: Array) -> None:
    """Write ``(X - dark) * gain`` for pixels at these places. An axis of length 1 serves all."""
    for i in range(len(X)):
        level = dark[min(row[i], dark.shape[0] - 1), min(col[i], dark.shape[1] - 1)]
        factor = gain[min(row[i], gain.shape[0] - 1), min(col[i], gain.shape[1] - 1)]
        for band in range(X.shape[1]):
            out[i, band] = (X[i, band] - level[band]) * factor[band]


class CalibratedLines:
    """The values of a cube in reflectance, computed for the lines that are asked for."""

    ndim = 3

    def __init__(self, cube: Cube, dark: Array, gain: Array) -> None:
        self.cube, self.shape, self.dtype = cube, cube.shape, cube.dtype
        self.dark, self.gain = (np.ascontiguousarray(a, self.dtype) for a in (dark, gain))

    def __getitem__(self, key: Any) -> Array:
        lines, *rest = key if isinstance(key, tuple) else (key,)
        if lines is ...:
            return self[:][key]
        rows = np.arange(self.shape[0])[lines]
        _, cols, n_bands = self.shape
        # One read, since a file's reader may not be safe in threads; the conversion is in blocks.
        stored = copy.copy(self.cube)
        stored.data = np.asarray(self.cube.data[lines]).reshape(-1, cols, n_bands)
        out = np.empty(stored.shape, self.dtype)

        def fill(part: slice) -> None:
            values = read_only(stored.read(part.start, part.stop)).reshape(-1, n_bands)
            row = rows.reshape(-1)[part]
            places = np.repeat(row, cols), np.tile(np.arange(cols), len(row))
            scale_counts(values, *places, self.dark, self.gain, out[part].reshape(-1, n_bands))

        sum_blocks(fill, len(out), max(BLOCK_VALUES // (cols * n_bands), 1))
        return out[slice(None) if rows.ndim else 0, *rest]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)
