"""Compare predicted values with measured ones, by row, by object and by fold."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length, column_or_1d

from ..core._blocks import Array
from ._accuracy import rows_by_fold
from ._regression_report import RegressionReport


def as_values(values: ArrayLike, name: str) -> Array:
    """Return one column of numbers as floats, refusing anything else."""
    try:
        column = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, since a regressor predicts values.") from error
    if column.ndim == 0 or column.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{name} must hold one value for each row, but its shape is {column.shape}. Score one "
            "quantity at a time, and flatten a map with ravel()."
        )
    if np.isinf(column).any():
        raise ValueError(f"{name} holds an infinite value. Use NaN where there is no value.")
    return column.reshape(-1)


def _report(table: pd.DataFrame, unit: str) -> RegressionReport:
    folds = []
    if "folds" in table:
        pooled = table.drop(columns="folds")
        folds = [_report(pooled.iloc[rows], unit) for rows in rows_by_fold(table["folds"].values)]
    return RegressionReport(
        table["measured"].to_numpy(),
        table["predicted"].to_numpy(),
        table["masked"].to_numpy(),
        next((table[name].to_numpy() for name in ("groups", "objects") if name in table), None),
        table["rows"].to_numpy() if "rows" in table else None,
        unit,
        folds,
    )


def _by_owner(rows: pd.DataFrame, owner: str) -> pd.DataFrame | None:
    """Return a row for each object or group in each fold, or None unless each has one value."""
    keys = [rows[name] for name in (owner, "folds") if name in rows]
    owners = rows.groupby(keys, dropna=False, sort=False)
    if (owners["measured"].nunique() > 1).any():
        return None
    table = owners.head(1).drop(columns="rows", errors="ignore")
    # Masked edges and seams must not pull an object to the mean, so they count only if most.
    table["masked"] = owners["masked"].mean().to_numpy() > 0.5
    seen = rows["predicted"].mask(rows["masked"]).groupby(keys, dropna=False, sort=False).mean()
    table["predicted"] = np.where(table["masked"], table["measured"].mean(), seen)
    return table


def regression_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    objects: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    folds: ArrayLike | None = None,
    masked: ArrayLike | None = None,
    rows: ArrayLike | None = None,
    training_mean: ArrayLike | None = None,
    unit: str | None = None,
) -> RegressionReport:
    """Compare predicted values with the measured ones.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        NaN is unlabelled, and those rows are left out.
    y_pred : array-like of shape (n_rows,)
        NaN is masked.
    objects : array-like of shape (n_rows,), optional
        The object of each pixel. If each object has one measured value, ``by_object`` compares it
        with the mean prediction of its pixels. An object is masked if most of its pixels are.
    groups : array-like of shape (n_rows,), optional
        The sample or batch of each row. Without ``objects``, ``by_object`` counts these.
        The ``interval`` takes the groups, or else the objects, to be independent.
    folds : array-like of shape (n_rows,), optional
        The fold in which each row was tested, for ``folds`` and ``spread``.
    masked : array-like of bool, of shape (n_rows,), optional
        The rows that got no value. They count as predictions of the mean of ``y_true``, so that a
        model gains nothing by masking what it finds hard.
    rows : array-like of int, of shape (n_rows,), optional
        The number of each row in the data that it was taken from, which the report keeps.
    training_mean : float or array-like of shape (n_rows,), optional
        The mean of the values on which the model was trained, for ``rmsep_of_mean``.
    unit : str, optional
        What the report calls a row, such as "spectrum"; by default "row", or "pixel" in objects.

    Returns
    -------
    RegressionReport

    References
    ----------
    Bellon-Maurel et al., "Critical review of chemometric indicators commonly used for assessing
    the quality of the prediction of soil attributes by NIR spectroscopy", Trends in Analytical
    Chemistry 29, 2010.

    Examples
    --------
    >>> from sk_hsi import regression_report
    >>> report = regression_report([10, 10, 14, 14], [9, 11, 15, 15], training_mean=10)
    >>> report.rmsep, report.bias, report.r2, round(report.rmsep_of_mean, 2)
    (1.0, 0.5, 0.75, 2.83)
    """
    measured, predicted = as_values(y_true, "y_true"), as_values(y_pred, "y_pred")
    check_consistent_length(measured, predicted, objects, groups, folds, masked, rows)
    if np.isnan(measured).all():
        raise ValueError("y_true holds no measured value, so there is nothing to score.")
    given = {"objects": objects, "groups": groups, "folds": folds, "rows": rows}
    table = pd.DataFrame({k: column_or_1d(one) for k, one in given.items() if one is not None})
    table["measured"], table["masked"] = measured, np.isnan(predicted)
    if masked is not None:
        table["masked"] |= column_or_1d(masked) != 0
    table["predicted"] = np.where(table["masked"], np.nanmean(measured), predicted)
    table = table.dropna(subset="measured")
    report = _report(table, unit or ("row" if objects is None else "pixel"))
    unit = "group" if objects is None else "object"
    owners = _by_owner(table, f"{unit}s") if f"{unit}s" in table else None
    if owners is not None and len(owners) < len(table):
        report = replace(report, by_object=_report(owners, unit))
    if training_mean is None:
        return report
    means = np.broadcast_to(training_mean, measured.shape)
    baseline = regression_report(measured, means, objects=objects, groups=groups, folds=folds)
    return replace(report, training_mean=baseline)
