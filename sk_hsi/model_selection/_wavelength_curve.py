"""How the score depends on the number of wavelengths."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.metrics import check_scoring

from ..core._runner import predict_rows
from ..core._sklearn import take_rows
from ..core._training import fit_model
from ..reduction import WavelengthSelector
from ._guards import safe_splits


def _score(model: Any, X: Any, y: Any, scoring: Any) -> float:
    if scoring is not None or not is_classifier(model):
        return check_scoring(model, scoring)(model, X, y)
    predicted, masked = predict_rows(model, X)
    return float(np.mean((predicted == np.ravel(y)) & ~masked))


def wavelength_curve(
    selector: WavelengthSelector,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    estimator: Any = None,
    cv: Any = None,
    scoring: Any = None,
) -> pd.DataFrame:
    """Score one band, two, and so on, on held-out groups. Each fold chooses its own bands.

    Parameters
    ----------
    selector : WavelengthSelector
        Its ``n_bands`` is the highest count.
    X : Pixels or array-like of shape (n_pixels, n_features)
    y : array-like of shape (n_pixels,)
        Classes or values.
    groups : array-like of shape (n_pixels,), optional
        By default those that `Pixels` carry.
    estimator : estimator, optional
        The model after the selector; by default a linear discriminant, or least squares.
    cv : int or splitter, optional
        As in `cross_val_report`: by default up to five folds of whole groups, or else of blocks.
    scoring : str or callable, optional
        By default accuracy for classes, and R squared for values.

    Returns
    -------
    DataFrame
        A row for each ``n_bands``, its index. ``score`` and ``std`` are the mean and deviation
        over the folds. ``column`` and, if known, ``wavelength`` give the band that this count
        adds when all the rows choose.

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> data = hsi.make_potatoes(12, shape=(12, 12), n_bands=20, random_state=0)
    >>> X, y, _ = hsi.labelled_pixels(data.cubes, data.labels)
    >>> curve = hsi.wavelength_curve(hsi.WavelengthSelector(4), X, y)
    >>> bool(curve.loc[4, "score"] > curve.loc[1, "score"])
    True
    """
    if not isinstance(selector, WavelengthSelector):
        raise ValueError(f"selector must be a WavelengthSelector, not {selector!r}.")
    whole = clone(selector).fit(X, y)
    by_class, counts = whole.target_ == "classes", range(1, len(whole.order_) + 1)
    if estimator is None:
        estimator = LinearDiscriminantAnalysis() if by_class else LinearRegression()
    scores = []
    for train, test in safe_splits(cv, X, y, whole.target_, groups=groups)[1]:
        X_train, y_train, X_test, y_test = (
            take_rows(data, rows) for rows in (train, test) for data in (X, y)
        )
        fitted = clone(selector).set_params(target=whole.target_).fit(X_train, y_train)
        for step in map(fitted._first, counts):
            model = fit_model(clone(estimator), step.transform(X_train), y_train)
            scores.append(_score(model, step.transform(X_test), y_test, scoring))
    folds = np.reshape(scores, (-1, len(counts)))
    curve = pd.DataFrame(
        {"score": folds.mean(axis=0), "std": folds.std(axis=0), "column": whole.order_},
        pd.Index(counts, name="n_bands"),
    )
    if whole.wavelengths_ is not None:
        curve["wavelength"] = whole.wavelengths_[np.argsort(np.argsort(whole.order_))]
    return curve
