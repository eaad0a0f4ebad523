"""Classifiers that pool another classifier's results over the image."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone, is_classifier

from ..core._base import as_images, snapshot_of
from ..core._blocks import Array
from ..core._chain import prediction_steps
from ..core._image import Image, Strip
from ..core._pixels import Pixels
from ..core._sklearn import HasMethods, check_method_params, fit_context
from ..core._validation import check_table
from ._base import Classifier


@dataclass
class Evidence:
    """Derives an image of class probabilities, with zeros where a pixel is not usable."""

    steps: list[Any]
    # No rows of the image: only what `Pixels` know of its columns.
    like: Pixels
    _masks = False

    def _reach(self) -> int:
        return 0

    def _survey(self, image: Image) -> None:
        pass

    def _filter(self, strip: Strip, survey: None) -> Strip:
        *transformers, classifier = self.steps
        values = np.zeros((*strip.state.shape, len(classifier.classes_)), self.like.dtype)
        row, col = strip.usable.nonzero()
        if len(row):
            ((number, image),) = self.like.images.items()
            X = self.like.at(number, row + strip.start, col)
            X.whole_strip = strip.start // image.strip_lines if len(X) == strip.state.size else None
            for step in transformers:
                X = step.transform(X)
            if hasattr(classifier, "predict_proba"):
                values[row, col] = classifier.predict_proba(X)
            else:
                values[row, col] = np.asarray(classifier.predict(X))[:, None] == classifier.classes_
        return strip._replace(values=values)


@dataclass
class Pooled:
    """Derives a wrapper's result from the image of features, and the evidence beside it."""

    wrapper: "ImageClassifier"
    evidence: Image
    _masks = False

    def _reach(self) -> int:
        return self.wrapper._reach()

    def _survey(self, image: Image) -> Any:
        return self.wrapper._survey(self.evidence)

    def _filter(self, strip: Strip, survey: Any) -> Strip:
        return self.wrapper._pool(strip, survey)


def one_row_each(X: Pixels) -> Pixels:
    """Return a row of each image, which is enough to carry the images through a step."""
    return X[:1] if len(X.images) == 1 else X[np.unique(X.image, return_index=True)[1]]


def _hides_a_mask(steps: Iterable[Any]) -> bool:
    parts = (part for step in steps for part in step.get_params().values())
    return any(getattr(part, "_masks", False) for part in parts)


class ImageClassifier(MetaEstimatorMixin, Classifier):
    """Classifies whole images with ``estimator``, pools the results, and returns the given rows.

    The leading steps of a wrapped pipeline, as far as they return `Pixels`, are applied to the
    images first. A step therefore acts the same before the wrapper as inside it.
    """

    _parameter_constraints: dict[str, Any] = {
        "estimator": [HasMethods(["fit", "predict"])],
        "image_shape": [tuple, list, None],
    }
    estimator: Any
    image_shape: tuple[int, int] | None

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Fit a clone of the estimator on the rows that are not masked.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : array-like of shape (n_pixels,)
        **fit_params
            For the estimator's ``fit``.

        Returns
        -------
        self
        """
        if not is_classifier(self.estimator):
            raise ValueError(f"{type(self).__name__} wraps a classifier, not {self.estimator!r}.")
        table, numbers = self._training_data(X, y)
        if isinstance(X, Pixels):
            fit_params = check_method_params(X, fit_params, np.flatnonzero(~X.masked))
        pixels = as_images(self, table)
        self.estimator_ = clone(self.estimator).fit(pixels, self.classes_[numbers], **fit_params)
        self.classes_ = np.asarray(self.estimator_.classes_)
        steps, probe, n_leading = prediction_steps(self.estimator_), pixels[:1], 0
        for step in steps[:-1]:
            if not isinstance(probe := step.transform(probe), Pixels):
                break
            n_leading += 1
        if not isinstance(steps[n_leading], ImageClassifier) and _hides_a_mask(steps[n_leading:]):
            raise ValueError(
                f"{type(self).__name__} cannot see a mask that is set inside a union or an "
                "ensemble. Put the masking step before it in the pipeline."
            )
        self._fit(pixels, numbers, steps[:n_leading])
        self.n_leading_ = n_leading
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return the pooled probability of each class; for a masked row all are equal."""
        pixels = as_images(self, check_table(self, X, reset=False))
        pooled = {pixels.images[n]: image for n, image in self._pooled_images(pixels).items()}
        if pixels.whole_strip is not None:
            strip = next(iter(pooled.values())).strip(pixels.whole_strip)
            return np.where(strip.usable.reshape(-1, 1), strip.table, 1 / len(self.classes_))
        out = np.empty((len(pixels), len(self.classes_)), pixels.dtype)
        for image, number, rows in pixels.by_strip():
            strip = pooled[image].strip(number)
            places = (pixels.row[rows] - strip.start) * image.shape[1] + pixels.col[rows]
            values = strip.table.take(places, axis=0)
            values[~strip.usable.take(places)] = 1 / len(self.classes_)
            if len(rows) == len(out):
                return values
            out[rows] = values
        return out

    def _evidence(self, X: Pixels, n_leading: int) -> tuple[Pixels, dict[int, Image]]:
        """Return a row of each image of features, and the estimator's results on those images."""
        steps, X = prediction_steps(self.estimator_), one_row_each(X)
        for step in steps[:n_leading]:
            X = step.transform(X)
        rest = steps[n_leading:]
        if isinstance(rest[0], ImageClassifier):
            return X, rest[0]._pooled_images(X)
        key, none = (Evidence, *map(id, rest)), X.row[:0]
        return X, {
            n: image.derive(Evidence(rest, X.at(n, none, none)), key)
            for n, image in X.touched_images().items()
        }

    def _pooled_images(self, X: Pixels) -> dict[int, Image]:
        """Return the image of results for each image in which a row lies."""
        features, evidence = self._evidence(X, self.n_leading_)
        snapshot, key = snapshot_of(self)
        return {n: features.images[n].derive(Pooled(snapshot, e), key) for n, e in evidence.items()}

    def _uses_image(self) -> bool:
        return True

    # What a wrapper supplies.

    def _fit(self, X: Pixels, numbers: Array, leading: list[Any]) -> None:
        """Learn from the rows and their class numbers, once the estimator is fitted."""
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
