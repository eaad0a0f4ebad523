"""Count a classifier's hits and misses, by pixel, by object and by fold."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import unique_labels

from ..core._blocks import Array
from ..core._classes import UNKNOWN, all_names, names_of
from ._report import AccuracyReport


def commonest(units: Array, votes: Array) -> Array:
    """Return the commonest vote in each unit, the lowest on a tie. Both count from 0."""
    return csr_array((np.ones(len(units), int), (units, votes))).argmax(axis=1)


def _per_pixel(values: Any, name: str) -> Array:
    array = np.asarray(values)
    if array.ndim != 1 or not len(array):
        raise ValueError(
            f"{name} must hold one value for each test pixel, but its shape is {array.shape}. "
            "From a map, take the labelled pixels: image[labels != 0]."
        )
    return array


def _numbered(values: Any, name: str) -> Array:
    return pd.factorize(_per_pixel(values, name), sort=True, use_na_sentinel=False)[0]


def rows_by_fold(folds: ArrayLike) -> list[Array]:
    """Return the row numbers of each fold, in the sorted order of the folds."""
    numbers = _numbered(folds, "folds")
    return np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])


class _Tested(NamedTuple):
    """The class numbers of pixels or objects. A masked one is assigned the number of classes."""

    true: Array
    assigned: Array
    unlearned: Array
    fold: Array | None
    groups: Array | None
    rows: Array | None

    def take(self, some: Array) -> "_Tested":
        known = {name: column for name, column in self._asdict().items() if column is not None}
        return self._replace(**{name: column[some] for name, column in known.items()})


def _count(tested: _Tested, classes: Array, legend: dict[Any, str], unit: str) -> AccuracyReport:
    n, names = len(classes), names_of(classes, legend)
    true, assigned, unlearned, fold, groups, rows = tested
    counts = np.bincount(true * (n + 1) + assigned, minlength=n * (n + 1)).reshape(n, n + 1)
    is_unknown = np.array([*names, ""]) == UNKNOWN
    is_caught = unlearned & is_unknown[assigned] & (true != assigned)
    folds = []
    if fold is not None:
        pooled = tested._replace(fold=None)
        folds = [_count(pooled.take(some), classes, legend, unit) for some in rows_by_fold(fold)]
    return AccuracyReport(
        classes,
        names,
        confusion=counts[:, :n],
        masked=counts[:, n],
        caught=np.bincount(true[is_caught], minlength=n),
        true=classes[true],
        predicted=classes[np.where(assigned < n, assigned, 0)],
        is_masked=assigned == n,
        is_right=(true == assigned) | is_caught,
        groups=groups,
        rows=rows,
        unit=unit,
        folds=folds,
        legend=legend,
    )


def _vote(pixels: _Tested, owners: Array, n_classes: int) -> tuple[_Tested, int]:
    """Return an entry for each true class of each owner in each fold, and how many have several."""
    if pixels.fold is not None:
        owners = owners * (pixels.fold.max() + 1) + pixels.fold
    keys = owners * n_classes + pixels.true
    _, first, units = np.unique(keys, return_index=True, return_inverse=True)
    # Masked edges and seams must not outvote a class, so they count only if they are most.
    seen = pixels.assigned < n_classes
    is_missed = 2 * np.bincount(units, weights=seen) < np.bincount(units)
    voting = seen != is_missed[units]
    assigned = commonest(units[voting], pixels.assigned[voting])
    n_mixed = int((np.unique(owners[first], return_counts=True)[1] > 1).sum())
    return pixels.take(first)._replace(assigned=assigned, rows=None), n_mixed


def _majority(tested: _Tested) -> _Tested:
    """Give everything the commonest true class, which no other constant answer beats."""
    return tested._replace(assigned=np.full_like(tested.true, np.bincount(tested.true).argmax()))


def accuracy_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    objects: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    folds: ArrayLike | None = None,
    masked: ArrayLike | None = None,
    unlearned: ArrayLike | None = None,
    rows: ArrayLike | None = None,
    class_names: Mapping[Any, str] | None = None,
    unit: str = "pixel",
) -> AccuracyReport:
    """Compare predicted classes with the true ones.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_pixels,)
    objects : array-like of shape (n_pixels,), optional
        The object of each pixel, for ``by_object``. An object takes the commonest prediction of
        its pixels, the lowest class on a tie, and counts once for each true class on it. It is
        masked if most of its pixels are.
    groups : array-like of shape (n_pixels,), optional
        Without ``objects``, these are counted in the same way, and the report calls them groups.
        The ``interval`` takes the groups, or else the objects, to be independent.
    folds : array-like of shape (n_pixels,), optional
        The fold in which each pixel was tested, for ``folds`` and ``spread``.
    masked : array-like of bool, of shape (n_pixels,), optional
        The pixels that got no class. They count as errors, whatever ``y_pred`` holds for them.
    unlearned : array-like of bool, of shape (n_pixels,), optional
        The pixels whose true class the model never learned. For them, the class named "unknown"
        is the right answer.
    rows : array-like of int, of shape (n_pixels,), optional
        The number of each pixel in the data that it was taken from, which the report keeps.
    class_names : dict, optional
        The name of each label.
    unit : str, default="pixel"
        What the report calls a row, such as "spectrum".

    Returns
    -------
    AccuracyReport

    References
    ----------
    Congalton, "A review of assessing the accuracy of classifications of remotely sensed data",
    Remote Sensing of Environment 37, 1991.

    Examples
    --------
    >>> from sk_hsi import accuracy_report
    >>> report = accuracy_report([1, 1, 1, 2], [1, 1, 2, 2], class_names={1: "sound", 2: "rot"})
    >>> report.overall_accuracy, report.kappa
    (0.75, 0.5)
    """
    true, predicted = _per_pixel(y_true, "y_true"), _per_pixel(y_pred, "y_pred")
    check_consistent_length(true, predicted, objects, groups, folds, masked, unlearned, rows)
    if not isinstance(class_names, Mapping | None):
        raise ValueError("class_names must be a dict with an entry for each label.")
    given = np.ones(len(true), bool) if masked is None else _per_pixel(masked, "masked") == 0
    classes = unique_labels(true, predicted[given]) if given.any() else unique_labels(true)
    legend = all_names(classes, class_names)
    assigned = np.full(len(true), len(classes))
    assigned[given] = np.searchsorted(classes, predicted[given])
    groups_or_objects = objects if groups is None else groups
    pixels = _Tested(
        np.searchsorted(classes, true),
        assigned,
        np.zeros(len(true), bool) if unlearned is None else _per_pixel(unlearned, "unlearned") != 0,
        None if folds is None else _numbered(folds, "folds"),
        None if groups_or_objects is None else _per_pixel(groups_or_objects, "groups"),
        None if rows is None else _per_pixel(rows, "rows"),
    )
    report = _count(pixels, classes, legend, unit)
    majority = _count(_majority(pixels), classes, legend, unit)
    unit, owners = ("group", groups) if objects is None else ("object", objects)
    if owners is None:
        return replace(report, majority=majority)
    voted, n_mixed = _vote(pixels, _numbered(owners, f"{unit}s"), len(classes))
    by_object = replace(_count(voted, classes, legend, unit), n_mixed=n_mixed)
    majority = replace(majority, by_object=_count(_majority(voted), classes, legend, unit))
    return replace(report, by_object=by_object, majority=majority)
