"""Choose a few bands that complement one another."""

import copy
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import type_of_target

from .._linalg._forward import class_problem, select_forward, value_problem
from ..core._blocks import Array, check_finite, map_rows, sample_rows
from ..core._classes import Target, class_numbers, has_classes, known_target, spread_over_classes
from ..core._columns import MaskedColumns
from ..core._pixels import Columns, Pixels, Table
from ..core._sklearn import Interval, StrOptions
from ..core._wavelengths import column_wavelengths, require_wavelengths

MOST_ROWS = 50_000
# Whole numbers with more distinct values than this are measurements.
MOST_CLASSES = 50


def kind_of_target(y: Any, known: Target) -> str:
    """Tell "classes" from "values", which may be whole numbers too."""
    type_of_target(y, "y", raise_unknown=True)
    if not has_classes(y, known):
        return "values"
    if known == "classes":
        return known
    labels = np.asarray(y).reshape(-1)
    is_varied = len(pd.unique(labels)) > max(min(len(labels) / 2, MOST_CLASSES), 2)
    return "values" if labels.dtype.kind in "iuf" and is_varied else "classes"


def box_filters(wavelengths: Array, width: float) -> tuple[Array, Array]:
    """Return the bands around which a filter has room, and a column of weights for each."""
    room = np.minimum(wavelengths - wavelengths.min(), wavelengths.max() - wavelengths)
    # The first and the last band reach half a step beyond their centres.
    half_step = np.ptp(wavelengths) / max(len(wavelengths) - 1, 1) / 2
    centres = np.flatnonzero(room + half_step >= width / 2)
    passed = abs(wavelengths[:, None] - wavelengths[centres]) <= width / 2 * (1 + 1e-9)
    return centres, passed / passed.sum(axis=0)


class WavelengthSelector(MaskedColumns):
    """Keep a few bands, each chosen for what it adds to those before it. They stay in their order.

    For classes, each new band is the one that most lowers the expected error of a linear
    discriminant; for values, the error of least squares. A band that says little alone is
    therefore chosen if it cancels shading or another disturbance in the others. A model that starts
    with this step needs only these bands of a cube.

    Parameters
    ----------
    n_bands : int, default=8
        If ``X`` has no more than this, all are kept.
    width : float, optional
        Choose filters of this width in nanometres, which do not overlap. Each gives the mean of
        the bands that lie within half the width of its centre.
    target : {"auto", "classes", "values"}, default="auto"
        What ``y`` holds. ``"auto"`` follows `Pixels`. On a table it takes as values floats that do
        not look like class codes, and integers with over 50 values or fewer than two rows for each.
    wavelengths : array-like of shape (n_features,), optional
        For input that does not carry its own, as `Pixels` and DataFrames can.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features,)
        Which columns are kept, or are the centres of filters.
    order_ : ndarray of shape (n_bands,)
        Their numbers in the order of choice. The first k are the choice for ``n_bands=k``.
    wavelengths_ : ndarray or None
        The wavelengths of the output columns.
    filters_ : ndarray of shape (n_features, n_bands) or None
        With ``width``, the output is ``X @ filters_``.
    target_ : {"classes", "values"}

    See Also
    --------
    wavelength_curve : The score against the number of bands.

    References
    ----------
    Whitney, "A direct method of nonparametric measurement selection", IEEE Trans. Computers, 1971.
    There each candidate is tried in a nearest-neighbour classifier; here a linear model is updated.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import WavelengthSelector
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> X[:, 2] = X[:, 1]
    >>> WavelengthSelector(2).fit(X, 2 * X[:, 1] > X[:, 4]).order_.tolist()
    [1, 4]
    """

    _parameter_constraints = {
        "n_bands": [Interval(Integral, 1, None, closed="left")],
        "width": [Interval(Real, 0, None, closed="neither"), None],
        "target": [StrOptions({"auto", "classes", "values"})],
        "wavelengths": ["array-like", None],
    }

    def __init__(
        self,
        n_bands: int = 8,
        *,
        width: float | None = None,
        target: str = "auto",
        wavelengths: Any = None,
    ) -> None:
        self.n_bands = n_bands
        self.width = width
        self.target = target
        self.wavelengths = wavelengths

    def _problem(self, X: Table, y: Any) -> tuple[Array, Array, Any]:
        """Return what `select_forward` needs, from a sample of the rows."""
        if self.target_ == "classes":
            y = class_numbers(y)
            if not y.any():
                raise ValueError("WavelengthSelector needs two classes, but y has one class.")
            rows = spread_over_classes(y, MOST_ROWS, np.random.RandomState(0))
        else:
            y = check_array(y, ensure_2d=False, dtype=float, input_name="y").reshape(len(X), -1)
            rows = sample_rows(len(X), MOST_ROWS)
        check_finite(spectra := np.asarray(X[rows]))
        return (class_problem if self.target_ == "classes" else value_problem)(spectra, y[rows])

    def _fit(self, X: Table, y: ArrayLike | None) -> None:
        known: Any = (column_wavelengths if self.width is None else require_wavelengths)(self, X)
        self.target_ = kind_of_target(y, known_target(X)) if self.target == "auto" else self.target
        covariance, effects, loss = self._problem(X, y)
        if self.width is None:
            clashes = np.eye(X.shape[1], dtype=bool)
            order, filters = select_forward(covariance, effects, loss, self.n_bands, clashes), None
        else:
            centres, filters = box_filters(known, self.width)
            clashes = abs(known[centres, None] - known[centres]) < self.width * (1 - 1e-9)
            covariance, effects = filters.T @ covariance @ filters, effects @ filters
            chosen = select_forward(covariance, effects, loss, self.n_bands, clashes)
            if len(chosen) < self.n_bands:
                raise ValueError(
                    f"After {len(chosen)} filters of {self.width:g} nm, there is no room for "
                    f"another between {known.min():g} and {known.max():g} nm. Lower n_bands or "
                    "width."
                )
            order, filters = centres[chosen], filters[:, np.sort(chosen)]
        self.order_, self.filters_ = order, filters
        self.support_ = np.isin(np.arange(X.shape[1]), order)
        self.wavelengths_ = None if known is None else known[self.support_]

    def _first(self, count: int) -> Self:
        """Return the fitted step as it would be with a lower ``n_bands``."""
        step, kept = copy.copy(self), np.isin(np.sort(self.order_), self.order_[:count])
        step.n_bands, step.order_ = count, self.order_[:count]
        step.support_ = np.isin(np.arange(len(self.support_)), step.order_)
        step.filters_ = None if self.filters_ is None else self.filters_[:, kept]
        step.wavelengths_ = None if self.wavelengths_ is None else self.wavelengths_[kept]
        return step

    def _map(self, X: Array) -> Array:
        if (filters := self.filters_) is None:
            return super()._map(X)

        def fill(block: Array, out: Array) -> None:
            np.matmul(block, filters.astype(block.dtype), out=out)

        return map_rows(fill, X, filters.shape[1:])

    def _used_columns(self) -> Array | None:
        return None if self.filters_ is None else np.flatnonzero(self.filters_.any(axis=1))

    def _columns(self, X: Pixels) -> Columns:
        return super()._columns(X)._replace(wavelengths=self.wavelengths_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
