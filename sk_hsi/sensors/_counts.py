"""Apply a dark level and a gain to pixels, or to a cube as it is read."""

import copy
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._utils._threads import kernel
from ..core._blocks import BLOCK_VALUES, Array, read_only, sum_blocks
from ..core._cube import Cube


@kernel
def scale_counts(X: Array, row: Array, col: Array, dark: Array, gain: Array, out: Array) -> None:
    """Write ``(X - dark) * gain`` for pixels at these places. An axis of length 1 serves all."""
    for i in range(len(X)):
        level = dark[min(row[i], dark.shape[0] - 1), min(col[i], dark.shape[1] - 1)]
        factor = gain[min(row[i], gain.shape[0] - 1), min(col[i], gain.shape[1] - 1)]
        for band in range(X.shape[1]):
            out[i, band] = (out.dtype.type(X[i, band]) - level[band]) * factor[band]


@kernel
def _scale_lines(counts: Array, dark: Array, gain: Array, out: Array) -> None:
    """Write ``(counts - dark) * gain``, where each line is a row of all its values."""
    for i in range(len(counts)):
        line, result = counts[i], out[i]
        for k in range(len(line)):
            result[k] = (out.dtype.type(line[k]) - dark[k]) * gain[k]


@kernel
def _scale_chosen(counts: Array, dark: Array, gain: Array, rows: Array, out: Array) -> None:
    for line, col in np.ndindex(rows.shape):
        row = rows[line, col]
        if row >= 0:
            for band in range(counts.shape[2]):
                value = out.dtype.type(counts[line, col, band])
                out[row, band] = (value - dark[col, band]) * gain[col, band]


class LineCalibration:
    """The references of a line-scan camera, ready for one block of lines after another.

    ``dark`` and ``gain`` have the shape ``(cols, bands)``. The gain of a bad element is NaN.
    """

    def __init__(
        self, dark: Array, gain: Array, line_shape: tuple[int, ...], dtype: DTypeLike
    ) -> None:
        self.dark, self.gain = (
            np.array(np.broadcast_to(a[0], line_shape), dtype, order="C") for a in (dark, gain)
        )

    def __call__(self, counts: Array) -> Array:
        """Return the reflectance of an array of shape ``(lines, cols, bands)``."""
        if counts.shape[1:] != self.gain.shape:
            raise ValueError(
                f"The lines have {counts.shape[1:]} columns and bands, but the references have "
                f"{self.gain.shape}."
            )
        # A camera's usual counts are converted as they are scaled, which saves a pass.
        dtype = np.uint16 if counts.dtype == np.uint16 else self.gain.dtype
        lines = read_only(np.ascontiguousarray(counts, dtype)).reshape(-1, self.gain.size)
        out = np.empty(lines.shape, self.gain.dtype)
        _scale_lines(lines, self.dark.reshape(-1), self.gain.reshape(-1), out)
        return out.reshape(counts.shape)

    def take(self, chosen: Array, axis: int) -> "LineCalibration":
        """Return the calibration for lines of only some columns (axis 1) or bands (axis 2)."""
        dark, gain = self.dark[None].take(chosen, axis), self.gain[None].take(chosen, axis)
        return LineCalibration(dark, gain, gain.shape[1:], gain.dtype)

    def into_table(self, counts: Array, rows: Array, out: Array) -> None:
        """Calibrate only the pixels for which ``rows`` gives a row of ``out``, and not -1."""
        _scale_chosen(read_only(np.ascontiguousarray(counts)), self.dark, self.gain, rows, out)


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
        step = max(min(4 * BLOCK_VALUES // (cols * n_bands), len(out)), 1)
        line, col = np.indices((step, cols)).reshape(2, -1)
        # A camera's usual counts are converted as they are scaled, which saves a pass.
        plain = all(a is None for a in (stored.nodata, stored.gain, stored.offset))
        direct = plain and stored.data.dtype == np.uint16 and stored.data.flags.c_contiguous

        def fill(part: slice) -> None:
            values = stored.data[part] if direct else stored.read(part.start, part.stop)
            table = read_only(values).reshape(-1, n_bands)
            row = rows.reshape(-1)[part].take(line[: len(table)])
            scale_counts(table, row, col, self.dark, self.gain, out[part].reshape(-1, n_bands))

        sum_blocks(fill, len(out), step)
        return out[slice(None) if rows.ndim else 0, *rest]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)
