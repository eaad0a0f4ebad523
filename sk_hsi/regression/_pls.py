"""Partial least squares regression."""

from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._linalg._linear import project
from .._linalg._pls_folds import pls_with_folds
from ..core._blocks import Array
from ..core._sklearn import Interval, StrOptions, fit_context
from ._base import Regressor, fold_numbers


class PLSRegressor(Regressor):
    """Partial least squares regression that chooses its number of components on grouped folds.

    For a given number, the fit is that of `~sklearn.cross_decomposition.PLSRegression` with the
    same ``scale``.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        ``"auto"`` takes the number with the least error in cross-validation. The errors of several
        targets are compared in units of each one's standard deviation.
    max_components : int, default=20
        The most that ``"auto"`` tries.
    cv : int, default=10
        The number of folds for ``"auto"``, or one for each group if there are fewer groups.
    scale : bool, default=False
        Whether to give each band and each target unit variance, as ``PLSRegression`` does by
        default. That helps with features in different units, but amplifies noisy bands.

    Attributes
    ----------
    n_components_ : int
        Fewer than ``n_components`` if the data hold no more.
    rmsecv_ : ndarray of shape (n_tried,) or (n_tried, n_targets)
        With ``"auto"``, the root mean squared error on the folds with 1, 2, ... components.
    mean_ : ndarray of shape (n_bands,)
    x_rotations_ : ndarray of shape (n_bands, n_components)
        The latent scores are ``(X - mean_) @ x_rotations_``.
    coef_ : ndarray of shape (n_targets, n_bands)
    intercept_ : ndarray of shape (n_targets,)
        As in ``PLSRegression``, the prediction is ``(X - mean_) @ coef_.T + intercept_``.
    vip_ : ndarray of shape (n_bands,)
        Variable importance in projection. The squares average 1, so a band above 1 counts for more
        than its share.
    target_shape_ : tuple
        The shape of one row of ``y``.

    References
    ----------
    Wold, Sjöström and Eriksson, "PLS-regression: a basic tool of chemometrics", Chemometrics and
    Intelligent Laboratory Systems 58, 2001.

    Dayal and MacGregor, "Improved PLS algorithms", J. Chemometrics 11, 1997.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import PLSRegressor
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> pls = PLSRegressor().fit(X, 10 + 2 * X[:, 1], groups=np.arange(100) // 5)
    >>> pls.predict([[0.0, 1.0, 0.0]]).round(3), int(pls.vip_.argmax())
    (array([12.]), 1)
    """

    _parameter_constraints = {
        "n_components": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "max_components": [Interval(Integral, 1, None, closed="left")],
        "cv": [Interval(Integral, 2, None, closed="left")],
        "scale": ["boolean"],
    }

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        max_components: int = 20,
        cv: int = 10,
        scale: bool = False,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.cv = cv
        self.scale = scale

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the regression to the rows that have a value and are not masked.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : array-like of shape (n_pixels,) or (n_pixels, n_targets)
            A row with NaN is unlabelled.
        groups : array-like of shape (n_pixels,), optional
            Rows that share a fold; by default the groups of `Pixels`. Short of two groups, the
            folds are made of blocks of the image, or of runs of adjacent rows of a table.

        Returns
        -------
        self
        """
        X, Y, groups = self._training_data(X, y, groups)
        if isinstance(self.n_components, str):
            most = min(self.max_components, X.shape[1], len(X) - 1)
            fit = pls_with_folds(X, Y, fold_numbers(groups, self.cv), most, self.scale)
            n_components = self._choose_count(fit.held_out, Y)
        elif (n_components := self.n_components) > X.shape[1]:
            raise ValueError(f"n_components={n_components}, but X has only {X.shape[1]} bands.")
        else:
            fit = pls_with_folds(X, Y, None, n_components, self.scale)
        latent = fit.latent.first(n_components)
        self.mean_, self.intercept_, self.vip_ = (
            fit.mean.copy(),
            Y.mean(axis=0),
            fit.vip(n_components),
        )
        self.n_components_, self.x_rotations_ = len(latent.rotations), latent.rotations.T
        self.coef_ = latent.coefficients
        return self

    def _choose_count(self, held_out: Array, Y: Array) -> int:
        squares = ((held_out - Y[:, None]) ** 2).mean(axis=0)
        self.rmsecv_ = self._shaped_as_y(np.sqrt(squares))
        variances = Y.var(axis=0)
        return int((squares / np.where(variances > 0, variances, 1)).sum(axis=1).argmin()) + 1

    def predict(self, X: ArrayLike) -> Array:
        """Return the value of each row, or one for each target."""
        values = project(self._spectra(X), self.coef_.T, self.mean_)
        values += self.intercept_.astype(values.dtype)
        return self._shaped_as_y(values)
