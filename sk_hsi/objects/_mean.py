"""A model of each object's mean spectrum."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from ..classifiers._wrapper import as_evidence, evidence_method
from ..core._base import as_images
from ..core._blocks import Array
from ..core._image import Image
from ..core._pixels import Pixels
from ..core._positions import rows_by_image, several_groups
from ..core._routing import group_params
from ..core._runner import run_steps
from ..core._training import Training, fit_model
from ..core._validation import ALL_MASKED, check_table
from ..core._walk import active_steps, keeps_pixels, prediction_steps
from ._vote import ObjectClassifier


def _own_steps(model: BaseEstimator) -> list[BaseEstimator]:
    """Return the steps of a pipeline, samplers included, and those of the pipelines in it."""
    if not isinstance(model, Pipeline):
        return [model]
    return [inner for _, step in active_steps(model) for inner in _own_steps(step)]


def _n_on_pixels(steps: list[BaseEstimator]) -> int:
    """Count the leading steps that return `Pixels`, with any samplers between them."""
    count = 0
    for number, step in enumerate(steps, 1):
        if not hasattr(step, "fit_resample"):
            if not keeps_pixels(step):
                break
            count = number
    return count


def _gives_intervals(wrapper: "ObjectMean") -> bool:
    last = prediction_steps(getattr(wrapper, "estimator_", wrapper.estimator))[-1]
    return hasattr(last, "predict_interval")


class ObjectMean(ObjectClassifier):
    """Give all the pixels of an object the class or the value of its mean spectrum.

    The estimator is trained on one row for each object, so a small object counts as much as a
    large one, and noise and shading are averaged out first. It needs more objects than
    `ObjectVote` does. All the pixels of an object make its mean, whether or not they are among
    the rows. An object with labels of several classes gives a mean of the rows of each.

    Around a regressor it is a regressor, trained on the mean value of each object's rows. A
    `PLSRegressor`, a `SpectralRegressor` or a search gets the objects' groups from `Pixels`.

    Parameters
    ----------
    estimator : classifier, regressor, pipeline or search
        The leading steps of a pipeline that return `Pixels` act on the pixels, as they would
        before this step. The rest get the means.
    objects : {"foreground", "regions", "image"}, default="foreground"
        As in `ObjectVote`.
    image_shape : (int, int), optional
        Lets it work on a plain table of row-major images.

    Attributes
    ----------
    estimator_ : classifier or regressor
    classes_ : ndarray
        Only for a classifier.

    References
    ----------
    Kucheryavskiy, "A new approach for discrimination of objects on hyperspectral images",
    Chemometrics and Intelligent Laboratory Systems 120, 2013.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> import sk_hsi as hsi
    >>> cube, labels = np.zeros((3, 8, 2)), np.zeros((3, 8), int)
    >>> cube[1, 1:3], labels[1, 1:3] = (9, 1), 1
    >>> cube[1, 4:7], labels[1, 4:7] = (9, 5), 2
    >>> X, y, _ = hsi.labelled_pixels(cube, labels)
    >>> model = hsi.ObjectMean(make_pipeline(hsi.BackgroundRemover(), hsi.SVMClassifier()))
    >>> model.fit(X, y).object_table(cube)["label"].tolist()
    [1, 2]
    """

    @available_if(_gives_intervals)
    def predict_interval(self, X: ArrayLike, *args: Any, **options: Any) -> Array:
        """Return the regressor's interval for the value of each row's object.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        *args, **options
            For the regressor's ``predict_interval``, such as ``coverage``.

        Returns
        -------
        ndarray of shape (n_pixels, 2)
            The lower and the upper bound, which are NaN for a masked row.
        """
        pixels = as_images(self, check_table(self, X, reset=False))
        *steps, last = prediction_steps(self.estimator_)[self.n_leading_ :]
        bounds = np.full((len(pixels), 2), np.nan)
        for number, image in self._evidence(pixels, self.n_leading_)[1].items():
            ids, _, means = self._means(image)
            rows = np.flatnonzero(pixels.image == number)
            owners = ids[pixels.row[rows], pixels.col[rows]]
            if owners.any():
                (features,) = run_steps(steps, means[1:], ["transform"]).outputs
                own = last.predict_interval(features, *args, **options)
                bounds[rows[owners > 0]] = own[owners[owners > 0] - 1]
        return bounds

    def _fit_estimator(self, X: Pixels, y: Array, params: dict[str, Any]) -> BaseEstimator:
        if params:
            raise ValueError(f"ObjectMean trains on objects, so it takes no {', '.join(params)}.")
        model = clone(self.estimator)
        *steps, last = _own_steps(model)
        training, n_on_pixels = Training(X, y, {}), _n_on_pixels(steps)
        for step in steps[:n_on_pixels]:
            training = training.through(step, {}, is_last=False)
        X, y, groups = training.X, np.asarray(training.y), None
        if is_regressor(self):
            means, y, first_rows = self._training_values_of_objects(X, y)
            groups = None if X.groups is None else several_groups(means, X.groups[first_rows])
        else:
            means, y = self._training_means(X, y)
        training = Training(means, y, {}, groups)
        for step in steps[n_on_pixels:]:
            training = training.through(step, {}, is_last=False)
        fit_model(last, training.X, training.y, **group_params(last, training.groups))
        return model

    def _rows_in_objects(self, X: Pixels) -> list[tuple[Array, Array, Array]]:
        """Return for each image the rows in objects, their objects' ids, and each id's mean."""
        found = []
        for rows in rows_by_image(X):
            ids, _, means = self._means(X.images[int(X.image[rows[0]])])
            owners = ids[X.row[rows], X.col[rows]].astype(int)
            if owners.any():
                found.append((rows[owners > 0], owners[owners > 0], means))
        if not found:
            raise ValueError(ALL_MASKED)
        return found

    def _training_values_of_objects(self, X: Pixels, y: Array) -> tuple[Array, ...]:
        """Return the mean, the mean value and the first row of each object in which a row lies."""
        found = []
        for rows, owners, means in self._rows_in_objects(X):
            objects, first, counts = np.unique(owners, return_index=True, return_counts=True)
            values = np.bincount(owners, y[rows])[objects] / counts
            found.append((means[objects], values, rows[first]))
        return tuple(map(np.concatenate, zip(*found, strict=True)))

    def _training_means(self, X: Pixels, y: Array) -> tuple[Array, Array]:
        """Return the mean and the class of each object in which a row lies."""
        classes, numbers = np.unique(y, return_inverse=True)
        means, labels = [], []
        for rows, owners, whole in self._rows_in_objects(X):
            pairs = owners * len(classes) + numbers[rows]
            found, first = np.unique(pairs, return_index=True)
            objects = found // len(classes)
            means.append(whole[objects])
            for part in np.flatnonzero(np.bincount(objects)[objects] > 1):
                means[-1][part] = X.values[rows[pairs == found[part]]].mean(axis=0, dtype=float)
            labels.append(y[rows[first]])
        return np.concatenate(means), np.concatenate(labels)

    def _evidence(self, X: Pixels, n_leading: int) -> tuple[Pixels, dict[int, Image]]:
        X = self._features(X, n_leading)
        return X, dict(X.touched_images())

    def _decide(self, means: Array) -> Array:
        steps = prediction_steps(self.estimator_)[self.n_leading_ :]
        outputs = run_steps(steps, means, [evidence_method(steps[-1])]).outputs
        return as_evidence(steps[-1], outputs[0])
