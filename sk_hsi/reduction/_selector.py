"""A reducer that chooses its own number of components."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.decomposition import PCA, FastICA
from sklearn.manifold import Isomap
from sklearn.utils import Tags, get_tags

from ..core._base import PixelwiseStep, apply_map
from ..core._blocks import Array, as_float
from ..core._classes import Target, has_classes, known_target
from ..core._pixels import Table
from ..core._sklearn import HasMethods, Interval, StrOptions
from ..core._tags import ImageTags, image_tags
from ..metrics._separability import class_moments
from ._entropy import entropy_deviations
from ._ica import ICA
from ._mnf import MNF
from ._strategies import before_floor, differing_means, levelled_off, separability

SUPERVISED = ("signatures", "separability")


def has_classes_to_compare(y: Any, target: Target) -> bool:
    """Tell whether ``y`` holds classes to compare, and not nothing or a measured quantity."""
    y = np.squeeze(np.asarray(y))
    if y.ndim != 1:
        return False
    values = np.unique(y)
    return 1 < len(values) <= len(y) / 2 and has_classes(y, target)


def components_of(reducer: Any, X: Array) -> Array:
    """Apply a fitted reducer to a numeric table, keeping its float type."""
    if isinstance(reducer, PixelwiseStep):
        return apply_map(reducer, X)[0]
    values = as_float(X)
    return np.ascontiguousarray(reducer.transform(values), values.dtype)


def eigenvalues_of(reducer: Any) -> Array:
    """Return the eigenvalues that order a fitted reducer's components."""
    source = getattr(reducer, "kernel_pca_", reducer)
    for name in ("eigenvalues_", "explained_variance_"):
        if hasattr(source, name):
            return np.array(getattr(source, name), float)
    raise ValueError(f"{type(reducer).__name__} has no eigenvalues; choose another strategy.")


def fit_reducer(reducer: Any, n: int, X: Any, y: Any) -> Any:
    """Fit a clone with ``n`` components."""
    reducer = clone(reducer).set_params(n_components=n)
    if isinstance(reducer, PixelwiseStep):
        return reducer.fit(X, y)
    # In float32, the small eigenvalues that decide the cut would be lost in rounding.
    return reducer.fit(as_float(np.asarray(X)).astype(float, copy=False), y)


def cut_down(reducer: Any, n: int) -> Any:
    """Drop all but ``n`` components from one of our linear steps, which saves a second fit."""
    for name in {"components_", "mixing_"} & vars(reducer).keys():
        setattr(reducer, name, getattr(reducer, name)[:n].copy())
    reducer.n_components = reducer.n_components_ = n
    return reducer


class ComponentSelector(PixelwiseStep):
    """Reduce spectra to as many components as a strategy finds worth keeping.

    Parameters
    ----------
    reducer : estimator, optional
        `MNF` (the default), `ICA`, `NWFE`, `LandmarkIsomap`, or scikit-learn's ``PCA``, ``FastICA``
        or ``Isomap``. Its own ``n_components`` is ignored, and `ICA` stands in for ``FastICA``.
        The first k independent components span the first k principal ones, so their number is
        chosen on those.
    strategy : {"auto", "eigenvalues", "entropy", "signatures", "separability"}, default="auto"
        ``"eigenvalues"`` cuts at the knee of their logarithm. ``"entropy"`` does so for the
        deviation of each component's local entropy, and needs images. ``"signatures"`` keeps up
        to the last component in which class means differ, and ``"separability"`` until the mean
        separability of class pairs levels off; both need ``y``. ``"auto"`` is ``"signatures"``
        if ``y`` holds classes, and else ``"eigenvalues"``.
    max_components : int, default=40
        The most that are kept, and how many are examined, except that all of a linear reducer's
        eigenvalues are. It should lie well beyond the cut.
    measure : {"transformed_divergence", "jeffries_matusita"}, default="transformed_divergence"
        For ``"separability"``.
    image_shape : (int, int), optional
        Lets the strategy and the reducer use images on a plain table of row-major images.

    Attributes
    ----------
    n_components_ : int
    curve_ : ndarray of shape (n_examined,)
        What the strategy decided from, for component 1, 2 and so on.
    strategy_ : str
        The strategy that was used.
    reducer_ : estimator
        Fitted, with ``n_components_`` components.

    References
    ----------
    Ibarrola-Ulzurrun, Marcello and Gonzalo-Martin, "Assessment of component selection strategies
    in hyperspectral imagery", Entropy, 2017. They read the curves by eye; the rules are ours.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import ComponentSelector
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 4)) @ rng.normal(size=(4, 50)) + rng.normal(0, 0.1, (2000, 50))
    >>> ComponentSelector().fit_transform(X).shape
    (2000, 4)
    """

    _parameter_constraints = {
        "image_shape": [tuple, list, None],
        "reducer": [HasMethods(["fit", "transform"]), None],
        "strategy": [StrOptions({"auto", "eigenvalues", "entropy", *SUPERVISED})],
        "max_components": [Interval(Integral, 1, None, closed="left")],
        "measure": [StrOptions({"transformed_divergence", "jeffries_matusita"})],
    }
    _min_rows = 2

    def __init__(
        self,
        reducer: Any = None,
        strategy: str = "auto",
        *,
        max_components: int = 40,
        measure: str = "transformed_divergence",
        image_shape: tuple[int, int] | None = None,
    ) -> None:
        self.reducer = reducer
        self.strategy = strategy
        self.max_components = max_components
        self.measure = measure
        self.image_shape = image_shape

    def _reducer(self) -> Any:
        if isinstance(self.reducer, FastICA):
            names = ("algorithm", "fun", "fun_args", "max_iter", "tol", "random_state")
            settings = {name: getattr(self.reducer, name) for name in names}
            return ICA(**{name: value for name, value in settings.items() if value is not None})
        return MNF() if self.reducer is None else self.reducer

    @property
    def image_tags(self) -> ImageTags:
        """What the step does with the image; see `ImageTags`."""
        needs_image = self.strategy == "entropy"
        uses_image = needs_image or image_tags(self._reducer()).uses_image
        return ImageTags(uses_image=uses_image, needs_image=needs_image)

    def _fit(self, X: Table, y: ArrayLike | None) -> None:
        reducer = self._reducer()
        if not hasattr(reducer, "n_components"):
            raise ValueError(f"{type(reducer).__name__} has no n_components to choose.")
        self.strategy_ = self.strategy
        if self.strategy == "auto":
            self.strategy_ = (
                "signatures" if has_classes_to_compare(y, known_target(X)) else "eigenvalues"
            )
        possible = max(min(X.shape[1], len(X) - 1), 1)
        most = min(self.max_components, possible)
        if isinstance(reducer, Isomap):
            # About half of its eigenvalues are negative, and it refuses to be asked for one.
            most = min(most, max(len(X) // 3, 1))
        ordered = PCA(random_state=0) if isinstance(reducer, ICA) else reducer
        # Our steps keep all their eigenvalues; PCA has only those that it is asked for.
        whole = self.strategy_ == "eigenvalues" and isinstance(ordered, PCA)
        fitted = fit_reducer(ordered, possible if whole else most, X, y)
        if (width := components_of(fitted, np.array(X[:1])).shape[1]) > fitted.n_components:
            raise ValueError(
                f"The reducer must give one column for each component, but {type(fitted).__name__} "
                f"gives {width} for n_components={fitted.n_components}."
            )
        self.curve_, n = self._choose(fitted, X, y)
        self.n_components_ = n = min(n, most)
        nested = isinstance(fitted, PixelwiseStep) and hasattr(fitted, "components_")
        self.reducer_ = cut_down(fitted, n) if nested else fit_reducer(reducer, n, X, y)

    def _choose(self, reducer: Any, X: Any, y: Any) -> tuple[Array, int]:
        if self.strategy_ not in SUPERVISED:
            if self.strategy_ == "entropy":
                curve = entropy_deviations(X, partial(components_of, reducer))
            else:
                curve = eigenvalues_of(reducer)[: max(len(X) - 1, 1)]
            return curve, before_floor(curve)
        moments = class_moments(components_of(reducer, np.asarray(X)), y)
        if len(moments.classes) < 2:
            raise ValueError(f"strategy={self.strategy!r} compares classes, but y has one class.")
        if self.strategy_ == "signatures":
            return differing_means(moments)
        curve = separability(moments, self.measure)
        return curve, levelled_off(curve)

    def _map(self, X: Array) -> Array:
        return components_of(self.reducer_, X)

    def _n_outputs(self) -> int:
        return self.n_components_

    def _names(self, input_names: Array) -> Array | list[str]:
        return [f"{type(self.reducer_).__name__.lower()}{i}" for i in range(self.n_components_)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.strategy in SUPERVISED or (
            hasattr(self.reducer, "__sklearn_tags__")
            and get_tags(self.reducer).target_tags.required
        )
        return tags
