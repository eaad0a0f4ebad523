"""Savitzky-Golay smoothing and derivatives."""

from functools import lru_cache
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from .._linalg._sliding import SlidingMatrix
from ..core._base import PixelwiseStep
from ..core._blocks import Array, float_dtype, map_rows
from ..core._pixels import Table
from ..core._sklearn import Interval
from ..core._spectrum import Runs, unbroken_runs


@lru_cache(maxsize=32)
def savgol_matrix(
    runs: Runs, window_length: int, polyorder: int, deriv: int, delta: float, dtype: np.dtype
) -> SlidingMatrix:
    """Return SciPy's filter as a matrix that treats each run of bands on its own."""
    from scipy.signal import savgol_filter

    blocks = []
    for start, stop in runs:
        window = min(window_length, stop - start)
        order = min(polyorder, window - 1)
        blocks.append(savgol_filter(np.eye(stop - start), window, order, deriv, delta))
    start, stop = max(runs, key=lambda run: run[1] - run[0])
    return SlidingMatrix(block_diag(*blocks), (start + stop) // 2, dtype)


class SavitzkyGolay(PixelwiseStep):
    """Smooth or differentiate each spectrum by fitting a polynomial in a sliding window.

    The result is that of ``scipy.signal.savgol_filter``, except that the window stops at a gap in
    known wavelengths, and shrinks to fit a short run of bands.

    Parameters
    ----------
    window_length : int, default=11
    polyorder : int, default=2
    deriv : int, default=0
        The order of the derivative.
    delta : float, default=1.0
        The spacing of the bands, which scales a derivative.

    References
    ----------
    Savitzky and Golay, "Smoothing and differentiation of data by simplified least squares
    procedures", Analytical Chemistry, 1964.

    Examples
    --------
    >>> from sk_hsi import SavitzkyGolay
    >>> SavitzkyGolay(3, 2, deriv=1).fit_transform([[1.0, 4.0, 9.0, 16.0, 25.0]]).round(6)
    array([[ 2.,  4.,  6.,  8., 10.]])
    """

    _parameter_constraints = {
        "window_length": [Interval(Integral, 1, None, closed="left")],
        "polyorder": [Interval(Integral, 0, None, closed="left")],
        "deriv": [Interval(Integral, 0, None, closed="left")],
        "delta": [Interval(Real, 0, None, closed="neither")],
    }

    def __init__(
        self, window_length: int = 11, polyorder: int = 2, *, deriv: int = 0, delta: float = 1.0
    ) -> None:
        self.window_length = window_length
        self.polyorder = polyorder
        self.deriv = deriv
        self.delta = delta

    def _fit(self, X: Table, y: ArrayLike | None) -> None:
        if not self.deriv <= self.polyorder < self.window_length:
            raise ValueError(
                f"SavitzkyGolay needs deriv <= polyorder < window_length, and got {self.deriv}, "
                f"{self.polyorder} and {self.window_length}."
            )
        self.runs_ = unbroken_runs(self.wavelengths_in_, X.shape[1])

    def _map(self, X: Array) -> Array:
        settings = (self.window_length, self.polyorder, self.deriv, self.delta)
        matrix = savgol_matrix(self.runs_, *settings, float_dtype(X.dtype))
        if self.deriv:
            # A derivative ignores an offset, but float32 rounding would not.
            return map_rows(lambda block, out: matrix.apply(block - block[:, :1], out), X)
        return map_rows(matrix.apply, X)
