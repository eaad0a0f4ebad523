"""Spatial binning."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._linalg._covariance import mean_spectrum
from .._utils._threads import kernel
from ..core._base import SpatialStep, as_images
from ..core._blocks import Array, copy_rows, map_rows
from ..core._groups import block_ids
from ..core._image import MERGED, Image, Strip
from ..core._pixels import Pixels, Table
from ..core._sklearn import Interval


def _windows_of(strip: Strip, window: tuple[int, int]) -> Array:
    row, col = np.ogrid[strip.lines, : strip.state.shape[1]]
    return block_ids(row, col, strip.state.shape[1], window)


def count_windows(shape: tuple[int, ...], window: tuple[int, int]) -> int:
    """Return how many windows tile an image, the smaller ones at its edges included."""
    return -(-shape[0] // window[0]) * -(-shape[1] // window[1])


def lowest_windows(
    scored: Iterable[tuple[Array, Array]], shape: tuple[int, int], theta: float
) -> Array:
    """Mark the share ``theta`` of each image's windows with the lowest mean score.

    ``scored`` gives the windows of usable pixels and their scores. Windows are numbered through
    ``shape``, which is (images, windows in each).
    """
    totals, counts = np.zeros(shape), np.zeros(shape)
    for ids, scores in scored:
        np.add.at(totals.reshape(-1), ids, scores)
        np.add.at(counts.reshape(-1), ids, 1.0)
    order = np.lexsort((totals / np.maximum(counts, 1), counts == 0))
    n_chosen = (theta * np.count_nonzero(counts, axis=1) + 1e-9).astype(int)
    chosen = np.empty(shape, bool)
    np.put_along_axis(chosen, order, np.arange(shape[1]) < n_chosen[:, None], axis=1)
    return chosen.reshape(-1)


@kernel
def _average(table: Array, places: Array, ids: Array) -> None:
    """Give each run of places with one id the mean of its rows."""
    start, total = 0, np.zeros(table.shape[1])
    for i, place in enumerate(places):
        for band in range(len(total)):
            total[band] += table[place, band]
        if i + 1 == len(ids) or ids[i + 1] != ids[i]:
            for other in places[start : i + 1]:
                for band in range(len(total)):
                    table[other, band] = total[band] / (i + 1 - start)
            start = i + 1
            total[:] = 0


def merge_windows(strip: Strip, chosen: Array, ids: Array) -> Strip:
    """Give the usable pixels of each chosen window their mean spectrum."""
    merged = chosen[ids] & strip.usable
    places = np.flatnonzero(merged)
    places = places[np.argsort(ids.flat[places], kind="stable")]
    table = copy_rows(strip.table)
    _average(table, places, ids.flat[places])
    return Strip(table.reshape(strip.values.shape), strip.state | merged * MERGED, strip.start)


@kernel
def _compare(X: Array, offset: float, floor: float, mean: Array, out: Array) -> Array:
    """Return each shifted row's angle to the mean, and write how their shares of each band compare.

    ``out`` takes the difference of the shares, and their ratio.
    """
    real, angles = X.dtype.type, np.empty(len(X))
    shift, least, row = real(offset), real(floor), np.empty_like(mean)
    shares, unit = mean / mean.sum(), mean / np.sqrt((mean * mean).sum())
    for i in range(len(X)):
        total = square = chord = real(0)
        for band in range(len(row)):
            row[band] = value = max(X[i, band] + shift, least)
            total += value
            square += value * value
        to_share, to_unit = real(1 / total), real(1 / np.sqrt(square))
        for band in range(len(row)):
            chord += (row[band] * to_unit - unit[band]) ** 2
        for band in range(len(row)):
            out[0, i, band] = row[band] * to_share - shares[band]
            out[1, i, band] = row[band] * to_share / shares[band]
        angles[i] = 2 * np.arcsin(min(np.sqrt(chord) / 2, 1))
    return angles


class SSSWBinner(SpatialStep):
    """Merge the windows of each image that are most like the mean training spectrum.

    Pixels are scored by `sid_sam`. Each pixel of a merged window takes the window's mean spectrum
    and is flagged; a following `DropRows` keeps one row for each class in the window.

    Parameters
    ----------
    window : int or (int, int), default=3
        Its rows and columns. Windows at the edges are smaller.
    theta : float in [0, 1], default=0.1
        The share of each image's windows to merge.
    image_shape : (int, int), optional
        Lets the step work on a plain table of row-major images.

    Attributes
    ----------
    mean_ : ndarray of shape (n_bands,)
    offset_ : float
        Added before scoring to make the training values positive; 0 if they are.
    storage_gain_ : int
        The paper's estimate of the bits saved on the training images.

    References
    ----------
    Schliebitz, Tapken and Atzmueller, LWDA 2023. The offset, needed after SNV, is ours.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import SSSWBinner, to_pixels
    >>> X = to_pixels(np.random.default_rng(0).random((6, 6, 4)))
    >>> int(SSSWBinner(window=3, theta=0.5).fit_transform(X).flagged.sum())
    18
    """

    _parameter_constraints = {
        **SpatialStep._parameter_constraints,
        "window": [Interval(Integral, 1, None, closed="left"), tuple, list],
        "theta": [Interval(Real, 0, 1, closed="both")],
    }

    def __init__(
        self, window: Any = 3, theta: float = 0.1, *, image_shape: tuple[int, int] | None = None
    ) -> None:
        self.window = window
        self.theta = theta
        self.image_shape = image_shape

    def _fit(self, X: Pixels, y: ArrayLike | None) -> None:
        sides = np.ravel(self.window)
        if len(sides) not in (1, 2) or sides.dtype.kind not in "iu" or sides.min() < 1:
            raise ValueError(f"window must be one or two positive integers, not {self.window}.")
        self.window_ = (int(sides[0]), int(sides[-1]))
        values = np.asarray(X)
        self.mean_, lowest = mean_spectrum(values), float(values.min())
        margin = 0.01 * (float(self.mean_.max()) - lowest) or 1.0
        self.offset_ = 0.0 if lowest > 0 else margin - lowest
        # Unseen values may be lower still.
        self.floor_ = 1e-3 * (lowest + self.offset_)
        counts = [count_windows(image.shape, self.window_) for image in X.touched_images().values()]
        saved = sum(int(self.theta * n + 1e-9) for n in counts) * (int(np.prod(self.window_)) - 1)
        self.storage_gain_ = saved * X.n_bands * 8 * X.dtype.itemsize

    def _score(self, block: Array, out: Array) -> None:
        # This is sid_sam in one pass. The logarithm is left to NumPy, which vectorises it.
        mean = (self.mean_ + self.offset_).astype(block.dtype)
        parts = np.empty((2, *block.shape), block.dtype)
        angles = _compare(block, self.offset_, self.floor_, mean, parts)
        out[:] = np.einsum("ij,ij->i", parts[0], np.log(parts[1], out=parts[1])) * np.tan(angles)

    def _scored(self, strip: Strip, ids: Array) -> tuple[Array, Array]:
        """Return the window and the score of each usable pixel."""
        scores = map_rows(self._score, strip.table, (), float, 512).reshape(ids.shape)
        return ids[strip.usable], scores[strip.usable]

    def _survey(self, image: Image) -> Array:
        scored = (self._scored(s, _windows_of(s, self.window_)) for s in image.strips())
        return lowest_windows(scored, (1, count_windows(image.shape, self.window_)), self.theta)

    def _reach(self) -> int:
        return self.window_[0] - 1

    def _filter(self, strip: Strip, survey: Array) -> Strip:
        return merge_windows(strip, survey, _windows_of(strip, self.window_))

    def _filter_stack(self, values: Array, state: Array) -> tuple[Array, Array]:
        n_images, n_windows = len(state), count_windows(state.shape[1:], self.window_)
        ids = _windows_of(Strip(values[0], state[0], 0), self.window_)
        ids = np.add.outer(np.arange(n_images) * n_windows, ids).reshape(-1, state.shape[2])
        lines = Strip(values.reshape(*ids.shape, -1), state.reshape(ids.shape), 0)
        chosen = lowest_windows([self._scored(lines, ids)], (n_images, n_windows), self.theta)
        out = merge_windows(lines, chosen, ids)
        return out.values, out.state

    def _transform(self, X: Table) -> Table:
        out = super()._transform(X)
        if isinstance(out, Pixels):
            widest = max(image.shape[1] for image in as_images(self, X).touched_images().values())
            ids = out.image.astype(np.int64) << 40 | block_ids(
                out.row, out.col, widest, self.window_
            )
            out.merge_ids = np.where(out.state & MERGED, ids, -1)
        return out
