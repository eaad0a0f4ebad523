"""Classifiers that pool another classifier's results over the image."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import assert_all_finite, check_consistent_length, column_or_1d

from ..core._base import as_images, snapshot_of
from ..core._blocks import Array
from ..core._image import Image, ImageFilter, Strip
from ..core._pixels import Pixels, Table
from ..core._runner import run_on_strip
from ..core._sklearn import HasMethods, check_method_params, fit_context
from ..core._tags import SPATIAL
from ..core._training import fit_model
from ..core._validation import ALL_MASKED, check_table
from ..core._walk import keeps_pixels, prediction_steps
from ._base import Classifier


def evidence_method(classifier: BaseEstimator) -> str:
    """Name the method whose results are pooled."""
    return "predict_proba" if hasattr(classifier, "predict_proba") else "predict"


def evidence_width(model: BaseEstimator) -> int:
    """Count the columns that are pooled: one for each class, or a regressor's one value."""
    return len(model.classes_) if hasattr(model, "classes_") else 1


def as_evidence(classifier: BaseEstimator, output: ArrayLike) -> Array:
    """Return what `evidence_method` gave as probabilities, votes or a column of values."""
    output = np.asarray(output)
    if not hasattr(classifier, "classes_"):
        if output.size != len(output):
            raise ValueError("An object takes one value. Train a regressor for each quantity.")
        return output.reshape(-1, 1)
    return output if output.ndim == 2 else output[:, None] == classifier.classes_


@dataclass
class Evidence(ImageFilter):
    """Derives an image of probabilities or values, with zeros where a pixel gets none."""

    steps: list[BaseEstimator]
    # No rows of the image: only what `Pixels` know of its columns.
    like: Pixels

    def _filter(self, strip: Strip, survey: None) -> Strip:
        last = self.steps[-1]
        known, outputs = run_on_strip(self.steps, lambda: self.like, strip, [evidence_method(last)])
        values = np.zeros((*known.shape, evidence_width(last)), self.like.dtype)
        if outputs:
            values[known] = as_evidence(last, outputs[0])
        return strip._replace(values=values).with_mask(strip.usable & ~known)


@dataclass
class Pooled(ImageFilter):
    """Derives a wrapper's result from the image of features, and the evidence beside it."""

    wrapper: "ImageClassifier"
    evidence: Image

    def _reach(self) -> int:
        return self.wrapper._reach()

    def _survey(self, image: Image) -> Any:
        return self.wrapper._survey(self.evidence)

    def _filter(self, strip: Strip, survey: Any) -> Strip:
        return self.wrapper._pool(strip, survey)


def one_row_each(X: Pixels) -> Pixels:
    """Return a row of each image, which is enough to carry the images through a step."""
    return X[:1] if len(X.images) == 1 else X[np.unique(X.image, return_index=True)[1]]


class ImageClassifier(MetaEstimatorMixin, Classifier):
    """Classifies whole images with ``estimator``, pools the results, and returns the given rows.

    The leading steps of a wrapped pipeline, as far as they return `Pixels`, are applied to the
    images first. A step therefore acts the same before the wrapper as inside it.
    """

    _parameter_constraints: dict[str, Any] = {
        "estimator": [HasMethods(["fit", "predict"])],
        "image_shape": [tuple, list, None],
    }
    _wraps = "a classifier"
    image_tags = SPATIAL
    estimator: Any
    image_shape: tuple[int, int] | None

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: ArrayLike, y: ArrayLike, **fit_params: Any) -> Self:
        """Fit a clone of the estimator on the rows that are not masked.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : array-like of shape (n_pixels,)
            Among values, NaN is unlabelled.
        **fit_params
            For the estimator's ``fit``.

        Returns
        -------
        self
        """
        table: Table
        if is_regressor(self):
            table, y, rows = self._training_values(X, y)
            targets = y
        elif is_classifier(self.estimator):
            table, targets = self._training_data(X, y)
            y = self.classes_[targets]
            rows = np.flatnonzero(~X.masked) if isinstance(X, Pixels) else None
        else:
            raise ValueError(f"{type(self).__name__} wraps {self._wraps}, not {self.estimator!r}.")
        if rows is not None:
            fit_params = check_method_params(X, fit_params, rows)
        pixels = as_images(self, table)
        self.estimator_ = self._fit_estimator(pixels, y, fit_params)
        if is_classifier(self):
            self.classes_ = np.asarray(self.estimator_.classes_)
        leading = list(takewhile(keeps_pixels, prediction_steps(self.estimator_)[:-1]))
        self._fit(pixels, targets, leading)
        self.n_leading_ = len(leading)
        return self

    def _training_values(self, X: ArrayLike, y: ArrayLike) -> tuple[Pixels, Array, Array | None]:
        """Validate, and return the unmasked rows that have a value, the values and the places."""
        table = check_table(self, X, y, reset=True)
        values = column_or_1d(y, dtype=float, warn=True)
        check_consistent_length(table, values)
        assert_all_finite(values, allow_nan=True, input_name="y")
        if not (labelled := ~np.isnan(values)).any():
            raise ValueError("y holds no value to learn from: NaN is unlabelled.")
        pixels = as_images(self, table)
        if not len(rows := np.flatnonzero(labelled & ~pixels.masked)):
            raise ValueError(ALL_MASKED)
        return pixels if len(rows) == len(values) else pixels[rows], values[rows], rows

    @available_if(is_classifier)
    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the pooled probability of each class; for a masked row all are equal."""
        return self._pooled_rows(X, fill=1 / evidence_width(self))

    def _pooled_rows(self, X: ArrayLike, fill: float) -> Array:
        """Return the pooled results of each row, with ``fill`` in a masked one."""
        pixels = as_images(self, check_table(self, X, reset=False))
        pooled = {pixels.images[n]: image for n, image in self._pooled_images(pixels).items()}
        if pixels.whole_strip is not None:
            strip = next(iter(pooled.values())).strip(pixels.whole_strip)
            return np.where(strip.usable.reshape(-1, 1), strip.table, fill)
        out = np.empty((len(pixels), evidence_width(self)), pixels.dtype)
        for image, number, rows in pixels.by_strip():
            strip = pooled[image].strip(number)
            places = (pixels.row[rows] - strip.start) * image.shape[1] + pixels.col[rows]
            values = strip.table.take(places, axis=0)
            values[~strip.usable.take(places)] = fill
            if len(rows) == len(out):
                return values
            out[rows] = values
        return out

    def _features(self, X: Pixels, n_leading: int) -> Pixels:
        """Return a row of each image, after the estimator's leading steps."""
        X = one_row_each(X)
        for step in prediction_steps(self.estimator_)[:n_leading]:
            X = step.transform(X)
        return X

    def _evidence(self, X: Pixels, n_leading: int) -> tuple[Pixels, dict[int, Image]]:
        """Return a row of each image of features, and the estimator's results on those images."""
        X, rest = self._features(X, n_leading), prediction_steps(self.estimator_)[n_leading:]
        if isinstance(rest[0], ImageClassifier):
            return X, rest[0]._pooled_images(X)
        key, none = (Evidence, *map(id, rest)), X.row[:0]
        return X, {
            n: image.derive(Evidence(rest, X.at(n, none, none)), key, evidence_width(self))
            for n, image in X.touched_images().items()
        }

    def _pooled_images(self, X: Pixels) -> dict[int, Image]:
        """Return the image of results for each image in which a row lies."""
        features, evidence = self._evidence(X, self.n_leading_)
        snapshot, key = snapshot_of(self)
        return {
            n: features.images[n].derive(Pooled(snapshot, image), key, evidence_width(self))
            for n, image in evidence.items()
        }

    # What a wrapper supplies.

    def _fit_estimator(self, X: Pixels, y: Array, params: dict[str, Any]) -> BaseEstimator:
        """Return a fitted clone of the estimator."""
        return fit_model(clone(self.estimator), X, y, **params)

    def _fit(self, X: Pixels, numbers: Array, leading: list[Any]) -> None:
        """Learn from the rows and their class numbers or values, once the estimator is fitted."""
        raise NotImplementedError

    def _reach(self) -> int:
        """Return how many lines of margin ``_pool`` needs."""
        return 0

    def _survey(self, evidence: Image) -> Any:
        """Return what ``_pool`` needs of the evidence."""
        return evidence

    def _pool(self, features: Strip, survey: Any) -> Strip:
        """Return the pooled probabilities for a strip."""
        raise NotImplementedError
