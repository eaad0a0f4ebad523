"""Views of a pixel that a change of light disturbs little: its shape, and the texture around it."""

import numpy as np
from scipy.ndimage import uniform_filter

from .._linalg._covariance import Covariance, principal_axes
from ..core._base import PixelwiseStep
from ..core._blocks import Array
from ..core._image import Strip
from ..core._pixels import Pixels
from ..spatial._tiles import read_tile, rows_by_tile

# This share of the mean value is added before the logarithm, which would magnify dark noise.
OFFSET = 0.02
# Values with a greater share of negatives, such as derivatives, are no amounts of light.
MOST_NEGATIVE = 0.1
# Texture is measured on the brightness and this many components of the shape.
N_SHAPES = 8
# The windows reach this many pixels from their centre.
RADII = (2, 7, 20)
# Differences under a thousandth of the light count as none.
LEAST_ENERGY = 1e-6


def log_shape(X: Array, offset: Array) -> Array:
    """Return each log spectrum less its mean, followed by that mean, the log of the brightness."""
    logs = np.log(np.maximum(X, 0) / X.dtype.type(offset) + 1)
    brightness = logs.mean(axis=1, keepdims=True)
    return np.hstack([logs - brightness, brightness])


def fit_logs(X: Array) -> tuple[Array, Array] | None:
    """Return the offset for `log_shape` and the axes for `texture`, or None if X has no log."""
    if (X < 0).mean() > MOST_NEGATIVE or not X.max() > 0:
        return None
    offset = np.array(OFFSET * np.abs(X).mean(dtype=float))
    shapes = Covariance(X.shape[1]).add(log_shape(X, offset)[:, :-1].copy())
    leading = principal_axes(shapes.matrix, min(N_SHAPES, X.shape[1]))[1]
    axes = np.zeros((X.shape[1] + 1, len(leading) + 1))
    axes[:-1, :-1], axes[-1, -1] = leading.T, 1
    return offset, axes


class _LogComponents(PixelwiseStep):
    """`log_shape` on a few axes. As a step, it is computed once for tiles that overlap."""

    def __init__(self, offset: Array, axes: Array) -> None:
        self.offset = offset
        self.axes = axes

    def _n_outputs(self) -> int:
        return int(self.axes.shape[1])

    def _map(self, X: Array) -> Array:
        return log_shape(X, self.offset) @ self.axes.astype(X.dtype)


def window_statistics(tile: Strip, row: Array, col: Array) -> Array:
    """Return, at some places, the values and for each window their mean and log energy.

    The energy is the mean square of what a pixel differs from the 3 x 3 pixels around it.
    """
    usable = tile.usable[..., None].astype(tile.values.dtype)
    values = np.where(usable, tile.values, 0)
    total, count = (uniform_filter(a, (3, 3, 1), mode="constant") for a in (values, usable))
    energy = usable * (values - total / np.maximum(count, 0.1)) ** 2
    height, width, n = values.shape
    # With running sums down and across, the sum of a window is read from its four corners.
    sums = np.zeros((height + 1, width + 1, 2 * n + 1))
    np.concatenate([values, energy, usable], axis=2, out=sums[1:, 1:])
    for line in range(height):
        sums[line + 1] += sums[line]
    np.cumsum(sums, axis=1, out=sums)
    parts = [values[row, col]]
    for radius in RADII:
        top, bottom = np.maximum(row - radius, 0), np.minimum(row + radius + 1, height)
        left, right = np.maximum(col - radius, 0), np.minimum(col + radius + 1, width)
        window = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        means = (window[:, :-1] / np.maximum(window[:, -1:], 1)).astype(values.dtype)
        parts += [means[:, :n], np.log(np.maximum(means[:, n:], 0) + LEAST_ENERGY)]
    return np.hstack(parts)


def texture(X: Pixels, offset: Array, axes: Array) -> Array:
    """Return the `window_statistics` of each row's brightness and shape, a tile at a time."""
    images, reach = _LogComponents(offset, axes)._derive(X).images, max(RADII) + 1
    out = np.empty((len(X), axes.shape[1] * (1 + 2 * len(RADII))), X.dtype)
    for rows in rows_by_tile(X, reach):
        row, col = X.row[rows].astype(np.intp), X.col[rows].astype(np.intp)
        image = images[int(X.image[rows[0]])]
        tile = read_tile(image, int(row.min()) - reach, int(row.max()) + reach + 1)
        out[rows] = window_statistics(tile, row - tile.start, col)
    return out
