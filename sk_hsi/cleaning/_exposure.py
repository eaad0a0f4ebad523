"""Mask pixels that got too little light, or so much that the sensor clipped."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils._threads import kernel
from ..core._base import PixelwiseStep
from ..core._blocks import Array, as_float, float_dtype, map_rows, rows_per_block, sum_blocks
from ..core._classes import has_classes, known_target
from ..core._pixels import Table
from ..core._sklearn import Interval, StrOptions
from ..core._tags import ImageTags
from ..core._validation import check_table

# The automatic lower limit, as a share of a typical pixel of the darkest class.
DARK_SHARE = 0.005
# Fewer bands, or fewer pixels, may share their highest value by chance.
MIN_TIES = 3


@kernel
def _judge(X: Array, low: float, high: float, allowed: int, flat: bool, bad: Array) -> None:
    low, high = X.dtype.type(low), X.dtype.type(high)
    for i in range(len(X)):
        lit, clipped = np.int32(0), np.int32(0)
        for band in range(X.shape[1]):
            lit = np.int32(lit + (abs(X[i, band]) >= low))
            clipped = np.int32(clipped + (X[i, band] >= high))
        if flat and clipped > allowed:
            clipped = np.int32(np.sum(X[i] == X[i].max()))
        bad[i] = lit == 0 or clipped > allowed


def badly_exposed(X: Array, low: float, high: float, allowed: int, flat: bool) -> Array:
    """Return which rows are under ``low`` throughout, or reach ``high`` in over ``allowed`` bands.

    With ``flat``, those bands must also all equal the row's maximum.
    """
    return map_rows(lambda block, bad: _judge(block, low, high, allowed, flat, bad), X, (), bool)


def _extremes(block: Array, out: Array) -> None:
    out[:, 0] = block.max(axis=1)
    out[:, 1] = np.maximum(out[:, 0], -block.min(axis=1))


class ExposureFilter(PixelwiseStep):
    """Mask underexposed and overexposed pixels.

    They become zeros; in `Pixels` they are also masked, so later steps ignore them, `DropRows`
    takes them out of training, and `predict_map` gives them the fill value. Put the step before
    calibration, which hides the level at which the sensor clips.

    Parameters
    ----------
    low : float or "auto" or None, default="auto"
        A pixel is underexposed if every band is smaller than this in size. ``"auto"`` is 0.5% of
        the median training pixel's peak; given ``y``, of that in the darkest class.
    high : float or "auto" or None, default="auto"
        A pixel is overexposed if too many bands reach this. ``"auto"`` masks only what is clipped,
        not what is merely bright: at least three bands must hold exactly the same top value, no
        lower than the training maximum. It masks nothing if it would take most of a class in ``y``.
    max_clipped : float, default=0.1
        The share of a pixel's bands that may reach ``high``, as spikes and stuck elements do.

    Attributes
    ----------
    low_, high_ : float
        The limits. They never depend on the batch being transformed.

    References
    ----------
    Winkens, Sattler and Paulus, VISAPP 2017. The automatic limits are ours.

    Examples
    --------
    >>> from sk_hsi import ExposureFilter
    >>> X = [[90, 120, 80, 60], [255, 255, 255, 201], [0, 0, 0, 0], [9, 12, 8, 6]]
    >>> ExposureFilter().fit(X).is_outlier(X)
    array([False,  True,  True, False])
    """

    _parameter_constraints = {
        "low": [Interval(Real, 0, None, closed="left"), StrOptions({"auto"}), None],
        "high": [Interval(Real, None, None, closed="neither"), StrOptions({"auto"}), None],
        "max_clipped": [Interval(Real, 0, 1, closed="left")],
    }
    image_tags = ImageTags(masks=True)

    def __init__(
        self,
        low: float | str | None = "auto",
        high: float | str | None = "auto",
        *,
        max_clipped: float = 0.1,
    ) -> None:
        self.low = low
        self.high = high
        self.max_clipped = max_clipped

    def is_outlier(self, X: ArrayLike) -> Array:
        """Return which rows are badly exposed. With this the step can be `DropRows`' detector."""
        return badly_exposed(np.asarray(check_table(self, X, reset=False)), *self._limits())

    def _limits(self) -> tuple[float, float, int, bool]:
        return self.low_, self.high_, self.allowed_, self.flat_

    def _fit(self, X: Table, y: ArrayLike | None) -> None:
        values, classes = np.asarray(X), None
        self.flat_ = self.high == "auto"
        self.allowed_ = max(int(self.max_clipped * X.shape[1]), (MIN_TIES - 1) * self.flat_)
        low: Any = self.low
        high: Any = self.high
        if "auto" in (low, high):
            peaks, sizes = map_rows(_extremes, values, (2,)).T
            if has_classes(y, known_target(X)):
                classes = np.asarray(y).reshape(-1)
            if low == "auto" and classes is not None:
                low = DARK_SHARE * pd.Series(sizes).groupby(classes).median().min()
            elif low == "auto":
                low = DARK_SHARE * np.median(sizes[sizes > 0]) if sizes.any() else 0
            if high == "auto":
                high = self._ceiling(values, peaks, classes)
        if self.low is not None and self.high is not None and low >= high and not self.flat_:
            raise ValueError(f"low ({low:g}) must be under high ({high:g}).")
        self.low_, self.high_ = float(low or 0), np.inf if high is None else float(high)

    def _ceiling(self, X: Array, peaks: Array, classes: Array | None) -> float:
        """Return the lowest level at which the sensor may clip."""
        top = float(peaks.max())
        clipped = peaks == top
        clipped[clipped] = badly_exposed(X[clipped], 0.0, top, self.allowed_, True)
        if top <= 0 or (
            classes is not None and pd.Series(clipped).groupby(classes).mean().max() > 0.5
        ):
            return np.inf
        if clipped.sum() < MIN_TIES and (peaks == np.rint(peaks)).all():
            # Whole counts can be equal by chance, so assume clipping only near the type's maximum.
            return max(top, 0.99 * 2 ** np.ceil(np.log2(top + 1)) - 1)
        return top

    def _map(self, X: Array) -> tuple[Array, Array]:
        """Return a copy of the table, and which rows are badly exposed."""
        out, bad = np.empty(X.shape, float_dtype(X.dtype)), np.empty(len(X), bool)

        def fill(rows: slice) -> None:
            out[rows] = block = as_float(X[rows])
            _judge(block, *self._limits(), bad[rows])

        sum_blocks(fill, len(X), rows_per_block(X.shape[1]))
        return out, bad
