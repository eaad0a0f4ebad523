"""Samples of rows that keep the small classes whole."""

from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..core._blocks import Array, sample_rows


def class_numbers(y: Any) -> Array:
    """Return each class as a number from 0, refusing targets that are not classes."""
    y = column_or_1d(y, warn=True)
    check_classification_targets(y)
    return np.unique(y, return_inverse=True)[1]


def sample_classes(classes: Array, size: int | None, random_state: Any) -> Array:
    """Return the sorted numbers of ``size`` rows, shared equally as far as each class has rows.

    Every class keeps a row, even if there are more classes than ``size``.
    """
    if size is None or len(classes) <= size:
        return np.arange(len(classes))
    counts, chosen = np.bincount(classes), []
    for i, number in enumerate(np.argsort(counts, kind="stable")):
        rows = np.flatnonzero(classes == number)
        chosen.append(rows[sample_rows(len(rows), max(size // (len(counts) - i), 1), random_state)])
        size -= len(chosen[-1])
    return np.sort(np.concatenate(chosen))
