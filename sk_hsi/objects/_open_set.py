"""Add "none of these" to any classifier."""

import inspect
import warnings
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .._linalg._mahalanobis import (
    distances_in_blocks,
    estimate_shrinkage,
    fit_distance,
    held_out_distances,
    upper_limit,
    with_unseen_batches,
)
from ..classifiers._base import Classifier
from ..classifiers._wrapper import one_row_each
from ..core._base import as_images, snapshot_of
from ..core._blocks import Array, check_finite
from ..core._classes import with_unknown
from ..core._convert import to_pixels
from ..core._pixels import Pixels
from ..core._positions import groups_of
from ..core._routing import group_params
from ..core._sklearn import HasMethods, Interval, StrOptions, fit_context
from ..core._stock import steps_before
from ..core._tags import ImageTags, image_tags
from ..core._training import fit_model
from ..core._validation import check_table
from ..core._walk import prediction_steps, walk
from ._judged import (
    ObjectScores,
    no_rows,
    object_classifier,
    objects_of,
    training_objects,
    training_rows,
)
from ._vote import ObjectClassifier


def _gives_probabilities(wrapper: "OpenSetClassifier") -> bool:
    return hasattr(getattr(wrapper, "estimator_", wrapper.estimator), "predict_proba")


class OpenSetClassifier(MetaEstimatorMixin, Classifier):
    """Call a pixel or an object unknown if its spectrum is far from every class.

    The measure is the Mahalanobis distance from the nearest class, on this step's own input, so
    that nothing in ``estimator`` can repair a foreign body first. If ``estimator`` holds an
    `ObjectVote` or an `ObjectMean`, the mean spectrum of each object is judged, and else each row.

    Parameters
    ----------
    estimator : classifier, pipeline or search
        It gives the class of all that is not unknown. Steps that repair outliers belong in here.
    false_alarm_rate : float, default=0.01
        The share of the known classes' pixels or objects, in new groups, to be called unknown.
    shrinkage : "auto" or float, default="auto"
        How far the classes' common covariance is moved towards an equal variance in every
        direction. ``"auto"`` takes Ledoit and Wolf's estimate, but at least 0.001.

    Attributes
    ----------
    estimator_ : classifier
    classes_ : ndarray
        The estimator's classes, and then ``unknown_label_``.
    unknown_label_ : str or number
        ``"unknown"`` among strings. Among numbers it is -1 or, if that is a class, one below the
        lowest.
    by_object_ : bool
        Whether objects are judged, or rows.
    origin_, whitening_, centres_ : ndarray
        A spectrum's distance is the least of ``norm((spectrum - origin_) @ whitening_ - centre)``.
    threshold_ : float
        What lies at a greater distance is unknown.
    shrinkage_ : float

    References
    ----------
    Lee, Lee, Lee and Shin, "A simple unified framework for detecting out-of-distribution samples
    and adversarial attacks", NeurIPS, 2018: the distance, there on the features of a network.

    Ledoit and Wolf, "A well-conditioned estimator for large-dimensional covariance matrices",
    J. Multivariate Analysis 88, 2004.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import OpenSetClassifier, PLSDAClassifier
    >>> X = np.random.default_rng(0).normal(0, 0.1, (60, 3)) + np.repeat(np.eye(3)[:2], 30, axis=0)
    >>> model = OpenSetClassifier(PLSDAClassifier(2)).fit(X, np.repeat(["almond", "shell"], 30))
    >>> model.predict(np.eye(3)).tolist()
    ['almond', 'shell', 'unknown']
    """

    _parameter_constraints = {
        "estimator": [HasMethods(["fit", "predict"])],
        "false_alarm_rate": [Interval(Real, 0, 1, closed="neither")],
        "shrinkage": [StrOptions({"auto"}), Interval(Real, 0, 1, closed="right")],
    }
    threshold_: float

    def __init__(
        self, estimator: Any, *, false_alarm_rate: float = 0.01, shrinkage: str | float = "auto"
    ) -> None:
        self.estimator = estimator
        self.false_alarm_rate = false_alarm_rate
        self.shrinkage = shrinkage

    @property
    def image_tags(self) -> ImageTags:
        """What the estimator does with the image; see `ImageTags`."""
        inner = [image_tags(part) for part in self._parts()]
        return ImageTags(
            uses_image=any(tags.uses_image or tags.masks for tags in inner),
            needs_image=any(tags.needs_image for tags in inner),
        )

    @property
    def image_shape(self) -> tuple[int, int] | None:
        """The shape in which the estimator takes a plain table as images, if it does."""
        shapes = (getattr(part, "image_shape", None) for part in self._parts())
        return next(filter(None, shapes), None)

    def _parts(self) -> list[BaseEstimator]:
        estimator = getattr(self, "estimator_", self.estimator)
        return list(walk(estimator)) if isinstance(estimator, BaseEstimator) else []

    @fit_context(prefer_skip_nested_validation=False)
    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, **fit_params: Any
    ) -> Self:
        """Fit a clone of the estimator, the distance, and its threshold on held-out groups.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : array-like of shape (n_pixels,)
        groups : array-like of shape (n_pixels,), optional
            Such as trays or days; by default those that `Pixels` carry. Of a class that lies in
            one group, objects are held out instead, or blocks of an image, or rows of a table.
        **fit_params
            For the estimator's ``fit``.

        Returns
        -------
        self
        """
        if not is_classifier(self.estimator):
            raise ValueError(f"OpenSetClassifier wraps a classifier, not {self.estimator!r}.")
        for step in steps_before(self, X, inspect.currentframe()):
            if hasattr(step, "is_outlier"):
                raise ValueError(
                    f"{type(step).__name__} would mend a foreign body into product before "
                    "OpenSetClassifier sees it. Move it inside: "
                    f"OpenSetClassifier(make_pipeline({type(step).__name__}(), classifier))."
                )
        table, numbers = self._training_data(X, y)
        check_consistent_length(X, groups := groups_of(X, groups))
        fit_params = {**group_params(self.estimator, groups), **fit_params}
        self.estimator_ = fit_model(clone(self.estimator), X, column_or_1d(y), **fit_params)
        self.by_object_ = object_classifier(self.estimator_) is not None
        units = np.zeros(len(table), int)
        if groups is not None:
            units = pd.factorize(column_or_1d(groups), use_na_sentinel=False)[0]
            units = units[~X.masked] if isinstance(X, Pixels) else units
        if self.by_object_:
            pixels = as_images(self, table)
            self._fit_distance(*training_objects(self.estimator_, pixels, numbers, units))
            if pd.Series(pixels.image).groupby(numbers).nunique().max() == 1:
                self.threshold_ = with_unseen_batches(self.threshold_, self.centres_)
        else:
            self._fit_distance(*training_rows(self.estimator_, table, numbers, units))
        self.classes_, self.unknown_label_ = with_unknown(np.asarray(self.estimator_.classes_))
        return self

    def _fit_distance(self, X: Array, classes: Array, groups: Array, parts: Array) -> None:
        check_finite(X)
        X, classes = X.astype(float), np.unique(classes, return_inverse=True)[1]
        auto = isinstance(self.shrinkage, str)
        self.shrinkage_ = estimate_shrinkage(X, classes) if auto else float(self.shrinkage)
        self.origin_, self.whitening_, self.centres_ = fit_distance(X, classes, self.shrinkage_)
        distances = held_out_distances(X, classes, groups, parts, self.shrinkage_)
        if len(distances) < 2:
            what = "object" if self.by_object_ else "row or place"
            warnings.warn(
                f"OpenSetClassifier has only one {what} of each class, so it cannot tell how much "
                "a class varies, and will call nothing unknown. Train it on more.",
                stacklevel=2,
            )
            self.threshold_ = np.inf
        else:
            # Where classes have no spread at all, rounding must not make their own rows unknown.
            self.threshold_ = max(upper_limit(distances, self.false_alarm_rate), 0.1)

    def _distances(self, spectra: Array) -> Array:
        return distances_in_blocks(spectra, self.origin_, self.whitening_, self.centres_)

    def distance(self, X: ArrayLike) -> Array:
        """Return the distance of each row, or of its object, from the nearest class.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)

        Returns
        -------
        ndarray of shape (n_pixels,)
            A row is unknown if this is above ``threshold_``.
        """
        table = check_table(self, X, reset=False)
        if not self.by_object_:
            return self._distances(np.asarray(table))
        pixels, (snapshot, key) = as_images(self, table), snapshot_of(self)
        images = {
            n: like.images[n].derive(
                ObjectScores(self.estimator_, snapshot._distances, like), key, 1
            )
            for n, like in no_rows(pixels).items()
        }
        return replace(pixels, images=images, n_bands=1, computed=None).look_up()[0][:, 0]

    def score_samples(self, X: ArrayLike) -> Array:
        """Return minus the `distance`: lower is odder, as in scikit-learn."""
        return -self.distance(X)

    def predict(self, X: ArrayLike) -> Array:
        """Return the estimator's class for each row, or ``unknown_label_``."""
        rejected = self.distance(X) > self.threshold_
        labels = np.array(self.estimator_.predict(X), self.classes_.dtype)
        labels[rejected] = self.unknown_label_
        return labels

    @available_if(_gives_probabilities)
    def predict_proba(self, X: ArrayLike) -> Array:
        """Return a column for each of ``classes_``. An unknown row has 1 in that of its label."""
        distances = self.distance(X)
        return self._with_unknown(self.estimator_.predict_proba(X), distances)

    def _with_unknown(self, known: Array, distances: Array) -> Array:
        """Return probabilities of ``classes_``, from the estimator's and each row's distance."""
        shares = np.zeros((len(known), len(self.classes_)), known.dtype)
        shares[:, : known.shape[1]] = known
        shares[distances > self.threshold_] = self.classes_ == self.unknown_label_
        return shares

    def object_table(self, cubes: Any, **options: Any) -> pd.DataFrame:
        """List the objects with their class, or the unknown label, and their ``distance``.

        Parameters
        ----------
        cubes : Cube, 3-D array, a list of either, or Pixels
        **options
            As in `ObjectVote.object_table`.

        Returns
        -------
        DataFrame
        """
        pixels = cubes if isinstance(cubes, Pixels) else to_pixels(cubes)
        X = one_row_each(as_images(self, check_table(self, pixels, reset=False)))
        *leading, last = prediction_steps(self.estimator_)
        if not isinstance(last, ObjectClassifier):
            raise ValueError(
                "object_table needs an estimator that ends in ObjectVote or ObjectMean. For any "
                "other, pass the result of predict_map to the function object_table."
            )
        means = np.concatenate(
            [objects_of(self.estimator_, like).shares[1:] for like in no_rows(X).values()]
        )
        distances = self._distances(means)
        for step in leading:
            X = step.transform(X)
        table, rejected = last.object_table(X, **options), distances > self.threshold_
        labels = table["label"].to_numpy(self.classes_.dtype, copy=True)
        labels[rejected] = self.unknown_label_
        confidence = table["confidence"].mask(rejected, 1)
        return table.assign(label=labels, confidence=confidence, distance=distances)
