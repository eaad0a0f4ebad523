"""The base of steps that keep some of their columns."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ._base import PixelwiseStep
from ._blocks import Array, map_rows
from ._pixels import Pixels
from ._threads import kernel


@kernel
def _copy_runs(X: Array, runs: Array, out: Array) -> None:
    for i in range(len(X)):
        done = 0
        for run in range(len(runs)):
            source, target = X[i, runs[run, 0] : runs[run, 1]], out[i, done:]
            for band in range(len(source)):
                target[band] = source[band]
            done += len(source)


class MaskedColumns(PixelwiseStep):
    """A step that keeps the columns that its mask ``support_`` marks."""

    support_: Array

    def get_support(self, indices: bool = False) -> Array:
        """Return a mask of the columns that are kept, or their numbers."""
        check_is_fitted(self, "support_")
        return np.flatnonzero(self.support_) if indices else self.support_.copy()

    def _map(self, X: Array) -> Array:
        keep = self.support_
        runs = np.flatnonzero(np.diff(keep, prepend=False, append=False)).reshape(-1, 2)
        return map_rows(lambda block, out: _copy_runs(block, runs, out), X, (int(keep.sum()),))

    def _columns(self, X: Pixels) -> tuple[int, Array | None, Array | None]:
        return X.columns_at(np.flatnonzero(self.support_))

    def _names(self, input_names: Array) -> Any:
        return input_names[self.support_]
