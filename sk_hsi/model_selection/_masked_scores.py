"""Make any scorer count a masked pixel as an error, as the reports do."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator

from ..core._blocks import Array

RESPONSES = ("predict", "predict_proba", "decision_function")


def wrong_labels(truth: Array, labels: Array) -> Array:
    """Return for each row the label that follows its own among the sorted ``labels``."""
    return labels[np.searchsorted(labels, truth, side="right") % len(labels)]


class WrongWhereMasked(FrozenEstimator):
    """A fitted model that is wrong on the masked rows of one table, which may lack those rows.

    A classifier answers with another class than the true one, and a regressor with the mean of
    ``all_y``. That of ``y`` alone would be no error in a fold that holds one sample.
    """

    def __init__(
        self, estimator: BaseEstimator, masked: Array, y: ArrayLike, all_y: ArrayLike
    ) -> None:
        super().__init__(estimator)
        self.masked = masked
        self.y = y
        self.all_y = all_y

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        if name in RESPONSES:
            respond: Any = partial(self._respond, name)
            # Scorers choose what to do by the method's name.
            respond.__name__ = name
            return respond
        if name == "score" and is_classifier(self.estimator):
            return partial(ClassifierMixin.score, self)
        if name == "score" and is_regressor(self.estimator):
            return partial(RegressorMixin.score, self)
        return found

    def _respond(self, method: str, X: Any) -> Array:
        masked, n_rows = self.masked, X.shape[0]
        if n_rows not in (len(masked), np.count_nonzero(~masked)):
            return getattr(self.estimator, method)(X)
        answers = np.asarray(getattr(self.estimator, method)(X)) if n_rows else np.empty(0)
        answers = answers[~masked] if n_rows == len(masked) else answers
        wrong = self._wrong(method, answers)
        out = np.empty((len(masked), *wrong.shape[1:]), wrong.dtype)
        out[masked], out[~masked] = wrong, answers.reshape(-1, *wrong.shape[1:])
        return out

    def _wrong(self, method: str, answers: Array) -> Array:
        y = np.asarray(self.y)
        if is_regressor(self.estimator):
            return np.broadcast_to(np.asarray(self.all_y).mean(axis=0), y[self.masked].shape)
        if not is_classifier(self.estimator):
            return np.full(np.count_nonzero(self.masked), -1)
        classes, truth = np.asarray(self.estimator.classes_), y.reshape(-1)[self.masked]
        if method == "predict":
            return wrong_labels(truth, np.union1d(classes, y))
        chosen = (wrong_labels(truth, classes)[:, None] == classes).astype(float)
        if method == "predict_proba":
            return chosen
        size = abs(answers).max(initial=0) + 1
        return size * (2 * (chosen[:, 1] if len(classes) == 2 else chosen) - 1)


def accuracy_with_masks(model: BaseEstimator, X: Any, y: Array) -> float:
    """Return the accuracy. Our searches pass a model that is wrong on the rows that it masks."""
    return float(np.mean(model.predict(X) == y))


def counting_masks(
    model: BaseEstimator, masked: Array, y: ArrayLike | None = None, all_y: ArrayLike | None = None
) -> BaseEstimator:
    """Return what to give a scorer in place of a model that masks these rows.

    If the rows are a fold, ``all_y`` is the target of the whole search.
    """
    if y is None or not masked.any():
        return model
    return WrongWhereMasked(model, masked, y, y if all_y is None else all_y)
