"""The two kinds of step: pixelwise and spatial."""

import copy
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from ._blocks import Array, check_finite, float_dtype
from ._convert import table_as_images
from ._image import NO_DATA, DerivedImages, Image, Strip
from ._pixels import Pixels
from ._sklearn import check_feature_names_in, fit_context
from ._validation import Table, check_table, without_masked


class Step(TransformerMixin, BaseEstimator):
    """What pixelwise and spatial steps share.

    ``_fit`` must assign new objects to its attributes and never change old ones in place: earlier
    outputs hold a shallow copy of the step.
    """

    _parameter_constraints: dict[str, Any] = {}
    _min_rows = 1
    _masks = False

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of ``X``.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : array-like of shape (n_pixels,), optional
            The classes of those rows, for the steps that use them.

        Returns
        -------
        self
        """
        table = self._learn(X, y)
        if not isinstance(table, Pixels):
            check_finite(table)
        return self

    @fit_context(prefer_skip_nested_validation=True)
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn from the rows of ``X`` and transform them."""
        return self._transform(self._learn(X, y))

    def transform(self, X: Any) -> Any:
        """Transform each row of ``X``.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)

        Returns
        -------
        Pixels or ndarray
            One row for each row, in order: `Pixels` for `Pixels`, and an array otherwise.
        """
        return self._transform(check_table(self, X, reset=False))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the output columns."""
        check_is_fitted(self)
        return np.asarray(self._names(check_feature_names_in(self, input_features)), dtype=object)

    def _learn(self, X: Any, y: Any) -> Table:
        if y is None and self.__sklearn_tags__().target_tags.required:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        table = check_table(self, X, reset=True, min_rows=self._min_rows)
        if y is not None:
            check_consistent_length(table, y)
        self._fit(*without_masked(self._with_images(table) if self._uses_image() else table, y))
        return table

    def _with_images(self, X: Table) -> Table:
        """Turn a table into `Pixels` if the step was given the shape of its images."""
        return with_images(self, X)

    def _derive(self, X: Pixels) -> Pixels:
        """Describe the output, and record how to compute the images behind it."""
        snapshot, key = snapshot_of(self)
        n_bands, wavelengths, bands = self._columns(X)
        images = DerivedImages(X.touched_images(), snapshot, key)
        return replace(
            X,
            # Prediction finds the masks among the images that have been derived.
            images=dict(images) if self._masks else images,
            n_bands=n_bands,
            wavelengths=wavelengths,
            bands=bands,
            computed=None,
        )

    def _transform(self, X: Table) -> Table:
        raise NotImplementedError

    # What a step may override. The defaults suit one that learns nothing and keeps its bands.

    def _fit(self, X: Any, y: Any) -> None:
        """Learn from the unmasked rows."""

    def _uses_image(self) -> bool:
        """Tell whether the step does better, or only works, with the image around a pixel."""
        return False

    def _columns(self, X: Pixels) -> tuple[int, Array | None, Array | None]:
        """Return the number of output columns, their wavelengths and their band numbers."""
        return X.n_bands, X.wavelengths, X.bands

    def _names(self, input_names: Array) -> Any:
        """Return the names of the output columns."""
        return input_names

    def _reach(self) -> int | None:
        """Return how many lines above and below a pixel its result depends on; None for all."""
        return 0

    def _survey(self, image: Image) -> Any:
        """Measure, strip by strip, whatever ``_filter`` needs to know about the whole image."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class NewFeaturesMixin:
    """For steps whose ``_n_outputs()`` columns are no longer bands."""

    def _n_outputs(self) -> int:
        raise NotImplementedError

    def _columns(self, X: Pixels) -> tuple[int, Array | None, Array | None]:
        return self._n_outputs(), None, None

    def _names(self, input_names: Array) -> Any:
        return [f"{type(self).__name__.lower()}{i}" for i in range(self._n_outputs())]


class PixelwiseStep(Step):
    """A step that maps each spectrum on its own. Subclasses supply ``_map``."""

    def _map(self, X: Array) -> Array:
        """Transform a numeric table, reading it through ``map_rows`` or ``as_float``."""
        raise NotImplementedError

    def _transform(self, X: Table) -> Table:
        if not isinstance(X, Pixels):
            return self._map(X)
        out = self._derive(X)
        if X.whole_strip is None:
            out.computed = self._map(np.asarray(X))
        return out

    def _filter(self, strip: Strip, survey: Any) -> Strip:
        has_data = (strip.state & NO_DATA == 0).reshape(-1)
        if has_data.all():
            values = self._map(strip.table)
        else:
            # Placeholders may lie outside what the step accepts, so they stay out of it.
            mapped = self._map(strip.table[has_data] if has_data.any() else self._stand_in(strip))
            values = np.zeros((len(has_data), mapped.shape[1]), mapped.dtype)
            values[has_data] = mapped
        return strip._replace(values=values.reshape(*strip.state.shape, -1))

    @staticmethod
    def _stand_in(strip: Strip) -> Array:
        """Return one row to map for an empty strip, only to learn the output's width."""
        return np.ones_like(strip.table[:1])


class SpatialStep(Step):
    """A step that works on whole images. Subclasses supply ``_filter`` and ``image_shape``."""

    _parameter_constraints = {"image_shape": [tuple, list, None]}
    _works_on_tables = False

    def _filter(self, strip: Strip, survey: Any) -> Strip:
        """Transform a strip that includes ``_reach()`` lines of margin where there are any."""
        raise NotImplementedError

    def _uses_image(self) -> bool:
        return True

    def _with_images(self, X: Table) -> Table:
        return with_images(self, X) if self._works_on_tables else as_images(self, X)

    def _transform(self, X: Table) -> Table:
        pixels = as_images(self, X)
        out = self._derive(pixels)
        out.computed, state = out.look_up()
        out.state = pixels.state | state
        if isinstance(X, Pixels):
            return out
        return np.require(out.computed, float_dtype(X.dtype), "W")


def with_images(estimator: Any, X: Table) -> Table:
    """Turn a table into `Pixels` if the estimator has an ``image_shape``."""
    image_shape = getattr(estimator, "image_shape", None)
    if isinstance(X, Pixels) or image_shape is None:
        return X
    check_finite(X)
    return table_as_images(X, image_shape)


def require_images(estimator: Any, X: Table) -> Pixels:
    """Refuse a plain table, naming both remedies."""
    if not isinstance(X, Pixels):
        raise ValueError(
            f"{type(estimator).__name__} needs the image around each pixel, but X is a plain "
            "table. Pass Pixels (from to_pixels or labelled_pixels), or set "
            "image_shape=(rows, cols). In a pipeline, stock transformers and set_output return "
            "plain tables: put them last, or wrap them in Pixelwise."
        )
    return X


def as_images(estimator: Any, X: Table) -> Pixels:
    """Return `Pixels` for an estimator that cannot do without them."""
    return require_images(estimator, with_images(estimator, X))


def snapshot_of(estimator: Any) -> tuple[Any, Hashable]:
    """Return a copy that refitting leaves alone, and a key that is equal for equal copies."""
    snapshot = copy.copy(estimator)
    # The snapshot keeps every attribute alive, so equal ids mean the same fitted state.
    return snapshot, (type(estimator), *map(id, vars(snapshot).values()))
