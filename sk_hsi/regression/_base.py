"""What our regressors share: their training rows, and the folds on which they tune themselves."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from ..core._blocks import Array, check_finite
from ..core._pixels import Pixels
from ..core._positions import blocks_of, groups_of
from ..core._tags import ImageTags
from ..core._validation import ALL_MASKED, check_table

# A table without groups is cut into this many runs of rows, since replicates are usually adjacent.
N_RUNS = 50


class TrainingRows(NamedTuple):
    """The rows that are labelled and not masked."""

    X: Array
    # One column for each target.
    Y: Array
    # The group of each row, numbered from 0.
    groups: Array


def fold_numbers(groups: Array, n_folds: int) -> Array:
    """Return the fold of each row. Groups stay whole, and go to the folds in turn by size."""
    sizes = np.bincount(groups)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return (ranks % n_folds)[groups]


def _group_numbers(X: Any, groups: Any, rows: Array) -> Array:
    """Return the groups of some rows; short of two, blocks of the image or runs of rows."""
    if groups is not None:
        numbers = pd.factorize(column_or_1d(groups)[rows], use_na_sentinel=False)[0]
        if numbers.any():
            return numbers
    if isinstance(X, Pixels) and (blocks := blocks_of(X[rows], None, 0)).any():
        return blocks
    return np.arange(len(rows)) * min(N_RUNS, len(rows)) // len(rows)


class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A regressor that takes `Pixels` or a table, and one target or several."""

    # Our searches and reports pass their groups to the ``fit`` of an estimator that says so.
    takes_groups = True
    __metadata_request__fit = {"groups": True}

    @property
    def image_tags(self) -> ImageTags:
        """What the regressor does with the image; see `ImageTags`."""
        return ImageTags()

    def _training_data(self, X: Any, y: Any, groups: Any) -> TrainingRows:
        """Validate, set ``target_shape_``, and return the rows to learn from."""
        name = type(self).__name__
        table = check_table(self, X, reset=True, min_rows=2)
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        if pd.api.types.infer_dtype(np.ravel(np.asarray(y))) == "string":
            raise ValueError(f"{name} predicts numbers, but y holds text. Use a classifier.")
        y = check_array(
            y, ensure_2d=False, dtype=np.float64, ensure_all_finite="allow-nan", input_name="y"
        )
        groups = groups_of(table, groups)
        check_consistent_length(table, y, groups)
        self.target_shape_, Y = y.shape[1:], y.reshape(len(y), -1)
        usable = ~np.isnan(Y).any(axis=1)
        if isinstance(table, Pixels):
            if table.masked.all():
                raise ValueError(ALL_MASKED)
            usable &= ~table.masked
        rows = np.flatnonzero(usable)
        if len(rows) < 2:
            raise ValueError(
                f"{name} needs two rows with a value, but has {len(rows)}. NaN in y is unlabelled."
            )
        spectra = np.asarray(table) if usable.all() else np.asarray(table)[rows]
        check_finite(spectra)
        return TrainingRows(spectra, Y[rows], _group_numbers(table, groups, rows))

    def _spectra(self, X: Any) -> Array:
        return np.asarray(check_table(self, X, reset=False))

    def _shaped_as_y(self, values: Array) -> Array:
        return values.reshape(len(values), *self.target_shape_)
