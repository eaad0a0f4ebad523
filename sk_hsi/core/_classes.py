"""The classes in ``y``, and samples of rows that spare the small ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from ._blocks import Array, sample_rows

# The name, and among strings the label, of what is none of a model's classes.
UNKNOWN = "unknown"


def has_classes(y: Any) -> bool:
    """Tell class labels from numbers to regress on, and from no target."""
    return y is not None and type_of_target(y) in ("binary", "multiclass")


def require_classes(y: Any) -> Array:
    if not has_classes(y):
        raise ValueError("y must hold the class of each row, as labelled_pixels returns it.")
    return column_or_1d(y)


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


def turns(keys: Array) -> Array:
    """Count, for each key, the equal keys before it."""
    return pd.Series(keys).groupby(keys, sort=False).cumcount().to_numpy()


def spread_over_classes(classes: Array, size: int, rng: np.random.RandomState) -> Array:
    """Draw at most ``size`` rows, from each class in proportion to the root of its size."""
    order = rng.permutation(len(classes))
    turn = turns(classes[order]) / np.sqrt(np.bincount(classes))[classes[order]]
    return np.sort(order[np.argsort(turn, kind="stable")[:size]])


def all_names(labels: ArrayLike, class_names: Mapping[Any, str] | None) -> dict[Any, str]:
    """Return the given names, and the label as text for each of these labels that has none."""
    known = {label: str(name) for label, name in (class_names or {}).items()}
    return {label: str(label) for label in np.unique(labels).tolist()} | known


def names_of(labels: ArrayLike, class_names: Mapping[Any, str] | None) -> list[str]:
    """Return the name of each label, or the label as text where it has none."""
    return [str((class_names or {}).get(label, label)) for label in np.asarray(labels).tolist()]


def with_unknown(classes: Array) -> tuple[Array, str | int]:
    """Return the classes followed by a label for none of them, and that label."""
    if isinstance(classes[0], str):
        return classes if UNKNOWN in classes else np.append(classes, UNKNOWN), UNKNOWN
    # Unsigned and Boolean labels have no -1.
    signed = classes if classes.dtype.kind in "if" else classes.astype(np.int64)
    label = int(signed.min()) - 1 if -1 in signed else -1
    return np.append(signed, signed.dtype.type(label)), label
