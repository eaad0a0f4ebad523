"""A filter that slides one window along each spectrum, except near the ends of runs of bands."""

import numpy as np

from .._utils._threads import kernel
from ..core._blocks import Array, read_only

# So few weights stay in registers, and so few values in the fastest cache.
TAPS_AT_ONCE = 12
VALUES_AT_ONCE = 2048
# The most columns of an edge that one matrix product fills.
EDGE_COLUMNS = 16


@kernel
def _correlate(values: Array, taps: Array, out: Array) -> None:
    """Set ``out[i]`` to ``taps @ values[i : i + len(taps)]``."""
    for start in range(0, len(out), VALUES_AT_ONCE):
        sums = out[start : start + VALUES_AT_ONCE]
        for first in range(0, len(taps), TAPS_AT_ONCE):
            weights, x = taps[first:], values[start + first :]
            for i in range(len(sums)):
                total = weights[0] * x[i]
                for k in range(1, TAPS_AT_ONCE):
                    total += weights[k] * x[i + k]
                sums[i] = sums[i] + total if first else total


class SlidingMatrix:
    """A square matrix in which most columns are one column, shifted.

    That column's weights slide over all the rows as if they were one long spectrum. Matrix
    products then overwrite the other columns.
    """

    def __init__(self, matrix: Array, typical: int, dtype: np.dtype) -> None:
        used = np.r_[typical, np.flatnonzero(matrix[:, typical])]
        taps = matrix[used.min() : used.max() + 1, typical]
        taps = np.pad(taps, (0, -len(taps) % TAPS_AT_ONCE))
        self._taps, self._before = taps.astype(dtype), typical - used.min()
        is_edge = np.ones(len(matrix), bool)
        for first in range(len(matrix) - len(taps) + 1):
            shifted = np.zeros(len(matrix))
            shifted[first : first + len(taps)] = taps
            is_edge[first + self._before] = (matrix[:, first + self._before] != shifted).any()
        self._edges = []
        for start, stop in np.flatnonzero(np.diff(np.r_[False, is_edge, False])).reshape(-1, 2):
            for left in range(start, stop, EDGE_COLUMNS):
                outputs = slice(left, min(left + EDGE_COLUMNS, stop))
                used = np.r_[left, np.flatnonzero(matrix[:, outputs].any(axis=1))]
                inputs = slice(used.min(), used.max() + 1)
                self._edges.append((inputs, outputs, matrix[inputs, outputs].astype(dtype, "C")))

    def apply(self, X: Array, out: Array) -> None:
        """Write ``X @ matrix`` to ``out``. Both are contiguous."""
        inside = out.reshape(-1)[self._before :][: max(X.size - len(self._taps) + 1, 0)]
        _correlate(read_only(X).reshape(-1), self._taps, inside)
        for inputs, outputs, weights in self._edges:
            np.matmul(X[:, inputs], weights, out=out[:, outputs])
