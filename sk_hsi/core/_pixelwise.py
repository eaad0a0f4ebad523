"""Keep the image through any scikit-learn transformer."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, get_tags

from ._base import NewFeaturesMixin, PixelwiseStep
from ._blocks import Array, all_finite, as_float
from ._image import Strip
from ._pixels import Pixels
from ._sklearn import HasMethods
from ._validation import Table


class Pixelwise(NewFeaturesMixin, PixelwiseStep):
    """Apply a transformer that treats each row on its own, and keep `Pixels`.

    Masked pixels never reach the transformer, and become zeros.

    Parameters
    ----------
    transformer : scikit-learn transformer
        Fitted on the given rows, and applied to the rest of the image if a later step asks.

    Attributes
    ----------
    transformer_ : scikit-learn transformer
        The fitted clone.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.decomposition import PCA
    >>> from sk_hsi import Pixelwise, to_pixels
    >>> X = to_pixels(np.random.default_rng(0).random((4, 5, 8)))
    >>> Pixelwise(PCA(3)).fit_transform(X)
    <Pixels: 20 x 3 from 1 image(s)>
    """

    _parameter_constraints = {"transformer": [HasMethods(["fit", "transform"])]}

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def _fit(self, X: Any, y: Any) -> None:
        values = as_float(np.asarray(X))
        self.transformer_ = clone(self.transformer).fit(values, y)
        self.n_features_out_ = self._map(values[:1]).shape[1]

    def _map(self, X: Array) -> Array:
        values = as_float(X)
        out = np.ascontiguousarray(self.transformer_.transform(values), values.dtype)
        if not all_finite(out):
            raise ValueError(
                f"{type(self.transformer).__name__} in Pixelwise turned finite values into NaN or "
                "infinity, as the logarithm of zero does."
            )
        return out

    def _map_usable(self, X: Array, usable: Array) -> Array:
        # The zeros of a masked pixel may lie outside what the transformer accepts.
        if usable.all():
            return self._map(X)
        out = np.zeros((len(X), self.n_features_out_), X.dtype)
        if usable.any():
            out[usable] = self._map(X[usable])
        return out

    def _transform(self, X: Table) -> Table:
        if not isinstance(X, Pixels):
            return self._map(X)
        out = self._derive(X)
        out.computed = self._map_usable(np.asarray(X), ~X.masked)
        return out

    def _filter(self, strip: Strip, survey: Any) -> Strip:
        values = self._map_usable(strip.table, strip.usable.reshape(-1))
        return strip._replace(values=values.reshape(*strip.state.shape, -1))

    def _n_outputs(self) -> int:
        return self.n_features_out_

    def _names(self, input_names: Array) -> Any:
        # A pipeline has the method even when one of its steps cannot name its columns.
        with suppress(AttributeError):
            return self.transformer_.get_feature_names_out(input_names)
        return super()._names(input_names)

    def _columns(self, X: Pixels) -> tuple[int, Array | None, Array | None]:
        # Columns that keep their names, as through a scaler or a selector, are still bands.
        places = {f"x{i}": i for i in range(X.n_bands)}
        kept = [places.get(name, -1) for name in self._names(np.array(list(places), object))]
        return super()._columns(X) if -1 in kept else X.columns_at(kept)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = get_tags(self.transformer).target_tags.required
        return tags
