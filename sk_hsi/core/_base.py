"""The step contract: what a pixelwise or a spatial step supplies, and what its base does."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from ._blocks import BLOCK_VALUES, Array, check_finite, float_dtype, gather
from ._convert import table_as_images
from ._image import MASKED, DerivedImages, Image, ImageFilter, Strip
from ._pixels import Columns, Pixels, Table
from ._sklearn import check_feature_names_in, fit_context, is_set_to_frames, wrap_output
from ._tags import SPATIAL, ImageTags
from ._validation import IMAGE_LOST_AT, check_table, without_masked


# scikit-learn's wrapper would turn Pixels into frames under its global setting too.
class Step(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """What pixelwise and spatial steps share."""

    _parameter_constraints: dict[str, Any] = {}
    _min_rows = 1

    @property
    def image_tags(self) -> ImageTags:
        """What the step does with the image; see `ImageTags`."""
        return ImageTags() if self._is_pixelwise() else SPATIAL

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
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
    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Any:
        """Learn from the rows of ``X`` and transform them."""
        return self._as_output(self._transform(self._learn(X, y)), X)

    def transform(self, X: ArrayLike) -> Any:
        """Transform each row of ``X``.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)

        Returns
        -------
        Pixels or ndarray
            One row for each row, in order: `Pixels` for `Pixels`, and an array otherwise.
        """
        return self._as_output(self._transform(check_table(self, X, reset=False)), X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the output columns."""
        check_is_fitted(self)
        return np.asarray(self._names(check_feature_names_in(self, input_features)), dtype=object)

    # What a step may override. The defaults suit one that learns nothing and keeps its bands.

    def _fit(self, X: Any, y: ArrayLike | None) -> None:
        """Learn from the unmasked rows, which are `Pixels` if the step needs the image."""

    def _n_outputs(self) -> int | None:
        """Return the number of output columns if they are new features, and None if bands."""
        return None

    def _columns(self, X: Pixels) -> Columns:
        """Describe the output columns."""
        if (n_outputs := self._n_outputs()) is None:
            return Columns(X.n_bands, X.wavelengths, X.bands)
        return Columns(n_outputs, None, None)

    def _names(self, input_names: Array) -> Array | list[str]:
        """Return the names of the output columns."""
        if (n_outputs := self._n_outputs()) is None:
            return input_names
        return [f"{type(self).__name__.lower()}{i}" for i in range(n_outputs)]

    def _used_columns(self) -> Array | None:
        """Return the only columns that the result depends on, or None for all."""
        return None

    def _map(self, X: Array) -> Array | tuple[Array, Array]:
        """Transform each row on its own; a step that masks also returns which rows it masks."""
        raise NotImplementedError

    def _reach(self) -> int | None:
        """Return how many lines above and below a pixel its result depends on; None for all."""
        return 0

    def _survey(self, image: Image) -> Any:
        """Measure, strip by strip, whatever ``_filter`` needs to know about the whole image."""

    def _filter(self, strip: Strip, survey: Any) -> Strip:
        """Transform a strip that includes ``_reach()`` lines of margin where there are any."""
        raise NotImplementedError

    def _works_line_by_line(self) -> bool:
        """Tell whether a fitted step needs no other line, and surveys only an image's width."""
        return self._reach() == 0 and type(self)._survey is Step._survey

    def _filter_stack(self, values: Array, state: Array) -> tuple[Array, Array]:
        """Transform small images of one shape at one go, as ``_survey`` and ``_filter`` would.

        Both arrays have the images on their first axis. A step need not supply this.
        """
        raise NotImplementedError

    # What the base class does with those.

    def _is_pixelwise(self) -> bool:
        raise NotImplementedError

    def _learn(self, X: ArrayLike, y: ArrayLike | None) -> Table:
        if y is None and self.__sklearn_tags__().target_tags.required:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        table = check_table(self, X, y, reset=True, min_rows=self._min_rows)
        if y is not None:
            check_consistent_length(table, y)
        self._fit(*without_masked(with_images(self, table), y))
        return table

    def _as_output(self, out: Table, X: ArrayLike) -> Any:
        """Apply ``set_output``. A frame notes that it has lost its image, for later steps."""
        if isinstance(out, Pixels) and not is_set_to_frames(self):
            return out
        frame = wrap_output("transform", np.asarray(out), X, self)
        had_image = isinstance(X, Pixels) or IMAGE_LOST_AT in getattr(X, "attrs", ())
        if had_image and isinstance(frame, pd.DataFrame):
            frame.attrs[IMAGE_LOST_AT] = f"{type(self).__name__} with set_output"
        return frame

    def _derive(self, X: Pixels) -> Pixels:
        """Describe the output, and record how to compute the images behind it."""
        snapshot, key = snapshot_of(self)
        n_bands, wavelengths, bands = self._columns(X)
        step: ImageFilter = MapOfRows(snapshot, n_bands) if self._is_pixelwise() else snapshot
        images = DerivedImages(X.touched_images(), step, key, n_bands)
        out = replace(X, images=images, n_bands=n_bands, wavelengths=wavelengths, bands=bands)
        out.computed = out.stack_shape = None
        return out

    def _transform(self, X: Table) -> Table:
        if self._is_pixelwise():
            return self._transform_rows(X)
        pixels = as_images(self, X)
        out = self._transform_images(pixels)
        return out if isinstance(X, Pixels) else np.require(out.values, float_dtype(X.dtype), "W")

    def _transform_images(self, X: Pixels) -> Pixels:
        out, shape = self._derive(X), X.stack_shape
        takes_stacks = type(self)._filter_stack is not Step._filter_stack
        if takes_stacks and shape and shape[1] * shape[2] * X.n_bands <= BLOCK_VALUES:
            values, state = self._filter_stack(X.values.reshape(*shape, -1), X.state.reshape(shape))
            out.computed, out.state = values.reshape(out.shape), state.reshape(-1)
        else:
            out = out.looked_up()
        out.stack_shape = shape
        return out

    def _transform_rows(self, X: Table) -> Table:
        if not isinstance(X, Pixels):
            return apply_map(self, X)[0]
        out = self._derive(X)
        if X.whole_strip is not None:
            # The rows share the strip of the derived image, which is computed when it is read.
            return out.looked_up() if self.image_tags.masks else out
        out.computed, out.state = map_usable(self, X.values, X.state, ~X.masked, out.n_bands)
        out.stack_shape = X.stack_shape
        return out

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class PixelwiseStep(Step, ABC):
    """The base of a step that maps each spectrum on its own.

    A subclass supplies ``_map(X)``, which gets an array of spectra and returns a row for each.
    It is never given masked or no-data pixels. The base checks the input, and carries the image
    through for later steps. These are optional:

    - ``_fit(X, y)`` learns. It assigns new arrays to attributes, and never changes one in place.
    - ``_n_outputs()`` returns the number of columns, if they are no longer the input's bands.
    - ``image_tags = ImageTags(masks=True)`` lets ``_map`` return ``(values, rows_to_mask)``.

    See Also
    --------
    check_step : Test a step against this contract.

    Examples
    --------
    >>> import numpy as np
    >>> import sk_hsi as hsi
    >>> class Brightness(hsi.PixelwiseStep):
    ...     def _map(self, X):
    ...         return X.mean(axis=1, keepdims=True)
    ...
    ...     def _n_outputs(self):
    ...         return 1
    >>> Brightness().fit_transform(hsi.to_pixels(np.ones((2, 3, 5))))
    <Pixels: 6 x 1 from 1 image(s)>
    """

    @abstractmethod
    def _map(self, X: Array) -> Array | tuple[Array, Array]: ...

    def _is_pixelwise(self) -> bool:
        return True


class SpatialStep(Step, ABC):
    """The base of a step that works on whole images, a strip of lines at a time.

    A subclass supplies ``_filter(strip, survey)``, which gets a `Strip` and returns one of the same
    lines, and has a parameter ``image_shape``. It takes values only from ``strip.usable`` pixels.
    Besides the optional methods of `PixelwiseStep`, it may supply:

    - ``_reach()``, the lines of margin that a strip needs above and below, or None for all.
    - ``_survey(image)``, which goes through ``image.strips()`` once to measure the whole image.
      Its result is passed to ``_filter``.

    See Also
    --------
    check_step : Test a step against this contract.

    Examples
    --------
    >>> import numpy as np
    >>> import sk_hsi as hsi
    >>> class ImageScaler(hsi.SpatialStep):
    ...     def __init__(self, image_shape=None):
    ...         self.image_shape = image_shape
    ...
    ...     def _survey(self, image):
    ...         return max(s.values[s.usable].max(initial=0) for s in image.strips())
    ...
    ...     def _filter(self, strip, survey):
    ...         return strip._replace(values=strip.values / (survey or 1))
    >>> ImageScaler(image_shape=(1, 2)).fit_transform([[1.0], [4.0], [5.0], [10.0]]).ravel()
    array([0.25, 1.  , 0.5 , 1.  ])
    """

    _parameter_constraints = {"image_shape": [tuple, list, None]}

    @abstractmethod
    def _filter(self, strip: Strip, survey: Any) -> Strip: ...

    def _is_pixelwise(self) -> bool:
        return False


def apply_map(step: Step, X: Array, width: int | None = None) -> tuple[Array, Array | None]:
    """Call a step's ``_map``, and check its result before compiled code can read it."""
    result, name = step._map(X), type(step).__name__
    values, mask = result if isinstance(result, tuple) else (result, None)
    values = np.ascontiguousarray(values, float_dtype(X.dtype))
    if values.ndim != 2 or len(values) != len(X):
        raise ValueError(f"{name} must return a row for each of {len(X)}, not {values.shape}.")
    if width not in (None, values.shape[1]):
        raise ValueError(
            f"{name} returned {values.shape[1]} columns where {width} were expected. A step that "
            "changes the number of columns must return the new number from _n_outputs()."
        )
    if np.may_share_memory(values, X):
        values = values.copy()
    if mask is not None:
        if not step.image_tags.masks:
            raise ValueError(f"{name} returned a mask without image_tags = ImageTags(masks=True).")
        mask = np.asarray(mask, bool).reshape(len(X))
        values[mask] = 0
    return values, mask


def map_usable(
    step: Step, X: Array, state: Array, usable: Array, width: int
) -> tuple[Array, Array]:
    """Map the usable rows and make the others zeros. Return the values and the new state."""
    if len(X) and usable.all():
        values, mask = apply_map(step, X, width)
        return values, state if mask is None else state | mask * MASKED
    values, rows = np.zeros((len(X), width), X.dtype), np.flatnonzero(usable)
    if len(rows):
        state = state.copy()
        values[rows], state[rows] = map_usable(
            step, gather(X, rows), state[rows], usable[rows], width
        )
    return values, state


@dataclass
class MapOfRows(ImageFilter):
    """Applies a pixelwise step to the strips of an image."""

    step: Step
    width: int

    def _filter(self, strip: Strip, survey: None) -> Strip:
        shape, usable = strip.state.shape, strip.usable.reshape(-1)
        values, state = map_usable(self.step, strip.table, strip.state.ravel(), usable, self.width)
        return Strip(values.reshape(*shape, -1), state.reshape(shape), strip.start)


def with_images(estimator: Any, X: Table) -> Table:
    """Give an estimator that uses the image `Pixels`, as far as its tags ask for them."""
    tags = estimator.image_tags
    if isinstance(X, Pixels) or not tags.uses_image:
        return X
    if tags.needs_image or getattr(estimator, "image_shape", None) is not None:
        return as_images(estimator, X)
    return X


def as_images(estimator: BaseEstimator, X: Table) -> Pixels:
    """Return `Pixels` for an estimator that cannot do without them, or name both remedies."""
    if isinstance(X, Pixels):
        return X
    if (image_shape := getattr(estimator, "image_shape", None)) is None:
        raise ValueError(
            f"{type(estimator).__name__} needs the image around each pixel, but X is a plain "
            "table. Pass Pixels (from to_pixels or labelled_pixels), or set "
            "image_shape=(rows, cols). In a pipeline, stock transformers and set_output return "
            "plain tables: put them last, or wrap them in Pixelwise. permutation_importance makes "
            "a plain table even of Pixels: use wavelength_reliance(model, X, y) instead."
        )
    check_finite(X)
    return table_as_images(X, image_shape)


def snapshot_of(estimator: BaseEstimator) -> tuple[Any, Hashable]:
    """Return a copy that refitting leaves alone, and a key that is equal for equal copies."""
    snapshot = copy.copy(estimator)
    # The snapshot keeps every attribute alive, so equal ids mean the same fitted state.
    return snapshot, (type(estimator), *map(id, vars(snapshot).values()))
