"""Score a model, beside baselines that use no spectra."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.utils import check_consistent_length, check_scalar, column_or_1d
from sklearn.utils.parallel import Parallel, delayed

from ..core._blocks import Array
from ..core._classes import all_names, require_classes
from ..core._labelled import in_model_classes
from ..core._pixels import Pixels, unit_of
from ..core._positions import groups_of, objects_of, several_groups
from ..core._record import legend_for
from ..core._routing import group_params
from ..core._runner import predict_rows
from ..core._sklearn import take_fold
from ..core._training import fit_model
from ..core._walk import check_image_is_kept, require_classifier, unknown_names, walk
from ..metrics import AccuracyReport, RegressionReport, accuracy_report, regression_report
from ..metrics._regression import as_values
from ..objects._vote import ObjectClassifier
from ._guards import Split, safe_splits, untestable_classes
from ._leakage import guess_from_coordinates, neighbour_overlap


class _Fold(NamedTuple):
    """The results for a fold's test rows, and what its model is like."""

    predicted: Array
    masked: Array
    unlearned: Array
    unknown_names: dict[object, str]
    decides_by_object: bool


def _decides_by_object(model: Any) -> bool:
    return any(isinstance(part, ObjectClassifier) for part in walk(model))


def _units(X: Any, groups: Any, rows: Array) -> dict[str, Any]:
    """Return the numbers, objects and groups of the tested rows, as arguments for a report."""
    # Pixels keep a single group, or the interval would take its objects to be independent.
    groups = groups_of(X, groups) if isinstance(X, Pixels) else several_groups(X, groups)
    return {
        "rows": rows,
        "unit": unit_of(X),
        "objects": objects_of(X)[rows] if isinstance(X, Pixels) else None,
        "groups": None if groups is None else column_or_1d(groups)[rows],
    }


def _test_fold(model: Any, X: Any, y: Array, groups: Any, split: Split) -> _Fold:
    train, test = split
    # A search makes folds of its own, which must keep the groups whole too.
    params = group_params(model, None if groups is None else groups[train])
    fit_model(model, *take_fold(model, X, y, train), **params)
    X_test, _ = take_fold(model, X, y, test, train)
    predicted, masked = predict_rows(model, X_test, check_input=False)
    unlearned = ~np.isin(y[test], getattr(model, "classes_", y[train]))
    return _Fold(predicted, masked, unlearned, unknown_names(model), _decides_by_object(model))


def _labelled_splits(cv: Any, X: Any, y: Any, groups: Any, of_values: bool) -> list[Split]:
    """Return the folds as row numbers, without the rows whose value is NaN."""
    # Splitters refuse NaN.
    filled = np.nan_to_num(y) if of_values else y
    _, given = safe_splits(cv, X, filled, "values" if of_values else "classes", groups=groups)
    if not all(len(rows) for split in given for rows in split):
        raise ValueError("A fold has no training rows or no test rows.")
    # A split may come as boolean masks.
    numbers = np.arange(len(y))
    splits = [(numbers[train], numbers[test]) for train, test in given]
    if of_values:
        known = ~np.isnan(y)
        splits = [(train[known[train]], test[known[test]]) for train, test in splits]
        splits = [(train, test) for train, test in splits if len(test)]
        if not splits or not all(len(train) for train, _ in splits):
            raise ValueError("Too many values are NaN: a fold has none to train on or to test.")
    return splits


def cross_val_report(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    class_names: Mapping[Any, str] | None = None,
    radius: int = 3,
) -> AccuracyReport | RegressionReport:
    """Cross-validate a classifier or a regressor, and show whether its score is real.

    Beside the model's scores stand those of coordinates alone and of the majority class or the
    training mean on the same folds, and the `neighbour_overlap`. A test pixel that the model masks
    counts as an error, or for a regressor as a prediction of the measured mean.

    Parameters
    ----------
    estimator : classifier, regressor, pipeline or search
        It is cloned and fitted for each fold.
    X : Pixels or array-like of shape (n_pixels, n_bands)
        A plain table has no coordinates and no overlap. For an estimator that takes a precomputed
        kernel, the square matrix of all rows.
    y : array-like of shape (n_pixels,)
        Classes, or for a regressor values. Rows whose value is NaN are left out.
    cv : int, splitter or list of (train, test), optional
        By default, and for a number, the folds of `PipelineSearchCV`: whole groups, or else
        `SpatialKFold`. For one held-out split, pass ``[(train, test)]``.
    groups : array-like of shape (n_pixels,), optional
        For the folds; by default those that `Pixels` carries. For a plain table, which has no
        objects, ``by_object`` counts them.
    n_jobs : int, optional
        How many folds run at once.
    class_names : dict, optional
        The name of each label.
    radius : int, default=3
        For the overlap.

    Returns
    -------
    AccuracyReport, or RegressionReport for a regressor

    Examples
    --------
    >>> from sk_hsi import PLSDAClassifier, cross_val_report, labelled_pixels, make_potatoes
    >>> data = make_potatoes(20, shape=(16, 16), n_bands=20, random_state=0)
    >>> X, y, _ = labelled_pixels(data.cubes, data.labels)
    >>> report = cross_val_report(PLSDAClassifier(), X, y)
    >>> len(report.folds), report.overlap
    (5, 0.0)
    """
    check_scalar(radius, "radius", Integral, min_val=0)
    of_values = is_regressor(estimator)
    y = as_values(y, "y") if of_values else y
    splits = _labelled_splits(cv, X, y, groups, of_values)
    y = y if of_values else require_classes(y)
    if isinstance(X, Pixels):
        check_image_is_kept(estimator)
    estimators = [estimator] * len(splits)
    return report_on_folds(estimators, X, y, splits, groups, class_names, n_jobs, radius)


def report_on_folds(
    estimators: list[Any],
    X: Any,
    y: Array,
    splits: list[Split],
    groups: Any,
    class_names: Mapping[Any, str] | None,
    n_jobs: int | None = None,
    radius: int = 3,
) -> AccuracyReport | RegressionReport:
    """Do as `cross_val_report`, with checked arguments and an estimator for each fold."""
    of_values = is_regressor(estimators[0])
    names = {} if of_values else class_names or legend_for(X, y).names
    sizes = [len(test) for _, test in splits]
    tested, folds = np.concatenate([t for _, t in splits]), np.repeat(range(len(splits)), sizes)

    units: dict[str, Any] = _units(X, groups, tested) | {"folds": folds}
    groups = several_groups(X, groups)

    def report(
        guesses: Any, masked: Array | None = None, unlearned: Array | None = None
    ) -> AccuracyReport | RegressionReport:
        true, predicted = y[tested], np.concatenate(guesses)
        if of_values:
            return regression_report(true, predicted, masked=masked, **units)
        return accuracy_report(
            true, predicted, masked=masked, unlearned=unlearned, class_names=names, **units
        )

    # The cheap parts come first, so that bad arguments are refused before any model is fitted.
    beside: dict[str, Any] = {}
    if of_values:
        means = [np.full(len(test), y[train].mean()) for train, test in splits]
        beside["training_mean"] = report(means)
    else:
        beside["untestable_classes"] = untestable_classes(y, splits, "classes").tolist()
    if isinstance(X, Pixels):
        nearest = [guess_from_coordinates(X, y, *split, of_values) for split in splits]
        guessed = report(nearest)
        if isinstance(guessed, AccuracyReport):
            guessed = replace(guessed, majority=None)
        beside["coordinates"] = guessed
        overlaps = [neighbour_overlap(X, *split, radius) for split in splits]
        beside |= {"overlap": float(np.average(overlaps, weights=sizes)), "radius": int(radius)}
    pairs = zip(estimators, splits, strict=True)
    jobs = (delayed(_test_fold)(clone(model), X, y, groups, split) for model, split in pairs)
    guesses, masks, unlearned, unknown, by_object = zip(*Parallel(n_jobs)(jobs), strict=True)
    if not of_values:
        names = all_names(y, {**unknown[0], **names})
    scored = report(guesses, np.concatenate(masks), np.concatenate(unlearned))
    return replace(scored, decides_by_object=all(by_object), **beside)


def holdout_report(
    model: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    class_names: Mapping[Any, str] | None = None,
    check_input: bool = True,
) -> AccuracyReport | RegressionReport:
    """Score a fitted classifier or regressor on pixels that it was not trained on.

    The labels are joined with the model's classes by name, else by colour, else by number.
    A pixel that the model masks counts as an error, or for a regressor as a prediction of the
    measured mean. A model does not know where its training pixels lay, so the report has no
    coordinates and no overlap, and cannot tell if these are new.

    Parameters
    ----------
    model : fitted classifier, regressor, pipeline or search
    X : Pixels or array-like of shape (n_pixels, n_bands)
    y : array-like of shape (n_pixels,)
        Classes, or for a regressor values. Rows whose value is NaN are left out.
    groups : array-like of shape (n_pixels,), optional
        The samples of a plain table, for ``by_object`` to count. `Pixels` know their objects.
    class_names : dict, optional
        The name of each label; by default those saved with the model.
    check_input : bool, default=True
        As in `predict_map`.

    Returns
    -------
    AccuracyReport, or RegressionReport for a regressor

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sk_hsi import holdout_report
    >>> model = GaussianNB().fit([[0], [1], [8], [9]], [1, 1, 2, 2])
    >>> report = holdout_report(model, [[0], [9], [8], [20]], [1, 2, 2, 3])
    >>> report.overall_accuracy, report.untestable_classes
    (0.75, [3])
    """
    of_values = is_regressor(model)
    if not of_values:
        require_classifier(model, "holdout_report")
    y = as_values(y, "y") if of_values else require_classes(y)
    check_consistent_length(X, y, groups)
    predicted, masked = predict_rows(model, X, check_input)
    units = _units(X, groups, np.arange(len(y)))
    if of_values:
        scored = regression_report(y, predicted, masked=masked, **units)
        return replace(scored, decides_by_object=_decides_by_object(model))
    y, names = in_model_classes(model, X, y)
    names.update(class_names or {})
    unlearned = ~np.isin(y, model.classes_)
    report = accuracy_report(
        y,
        predicted,
        masked=masked,
        unlearned=unlearned,
        class_names=all_names(model.classes_, names),
        **units,
    )
    return replace(
        report,
        untestable_classes=np.unique(y[unlearned]).tolist(),
        decides_by_object=_decides_by_object(model),
    )
