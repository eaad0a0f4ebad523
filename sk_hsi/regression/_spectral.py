"""The default regressor."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit
from sklearn.utils import check_random_state

from .._utils._threads import parallel_map
from ..core._blocks import Array, map_rows, sample_rows
from ..core._sklearn import fit_context
from ..core._spectrum import unbroken_runs
from ._base import Regressor, fold_numbers
from ._members import KINDS, View, fit_view, keep_models, predict_view, pretreatments
from ._stacking import LEVELS, error_scale, held_out_errors, mean_and_variance, stacking_weights

# Up to this many rows the kernels are exact. Beyond, they are built around a sample of the rows.
MAX_EXACT_ROWS = 800
N_CENTRES = 400
MAX_ROWS = 8000
# Kernels take nearly all the time of a map, so only this many pretreatments keep theirs.
KERNEL_VIEWS = 3


def _sample_of_every_group(groups: Array, random: np.random.RandomState) -> Array:
    """Return at most `MAX_ROWS` rows, taken from the groups in turn so that small ones stay."""
    order = random.permutation(len(groups))
    turns = pd.Series(order).groupby(groups[order]).cumcount().to_numpy()
    return np.sort(order[np.argsort(turns, kind="stable")[:MAX_ROWS]])


def _from_roots(values: Array, is_root: Array, origin: Array) -> Array:
    return np.where(is_root, origin + np.maximum(values, 0) ** 2, values)


def _with_few_kernels(errors: Array, groups: Array, is_kernel: Array, views: Array) -> Array:
    """Mark the linear models, and the kernel models of the views in which those weigh most."""
    weights = sum(stacking_weights(one, groups) for one in errors)
    totals = np.bincount(views, weights * is_kernel)
    return ~is_kernel | np.isin(views, np.argsort(-totals, kind="stable")[:KERNEL_VIEWS])


class SpectralRegressor(Regressor):
    """Predict a quantity from a spectrum, with no settings to tune, and give an interval.

    It fits partial least squares, ridge and kernel ridge regression, to the values and to
    their square roots, on seven pretreatments of the spectra. Each is tuned on grouped folds, and
    the prediction is their average, weighted by how their held-out errors cancel.

    Parameters
    ----------
    random_state : int, RandomState or None, default=0
        Draws the 400 centres of the kernels if there are more than 800 rows, and the rows to learn
        from if there are more than 8,000.

    Attributes
    ----------
    rmsecv_ : float or ndarray of shape (n_targets,)
        The root mean squared error on the folds. They also tuned the models, so it is a little low.
    members_ : dict of ndarray
        For each model in the average: its ``target``, ``kind``, ``deriv``, ``window`` and ``snv``,
        whether it predicts the ``root``, and its ``weight``. `pandas.DataFrame` makes it a table.
    n_groups_ : int
        The number of groups that the folds were made of.
    target_shape_ : tuple
        The shape of one row of ``y``.

    References
    ----------
    Breiman, "Stacked regressions", Machine Learning 24, 1996.

    Vovk, "Cross-conformal predictors", Annals of Mathematics and Artificial Intelligence 74, 2015.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import SpectralRegressor
    >>> rng = np.random.default_rng(0)
    >>> fat = rng.uniform(5, 40, 80)
    >>> X = np.exp(-np.outer(fat, np.hanning(30)) / 50) + rng.normal(0, 0.01, (80, 30))
    >>> model = SpectralRegressor().fit(X[:60], fat[:60])
    >>> bool(model.score(X[60:], fat[60:]) > 0.99)
    True
    >>> model.predict_interval(X[60:], coverage=0.9).shape
    (20, 2)
    """

    _parameter_constraints = {"random_state": ["random_state"]}

    def __init__(self, *, random_state: Any = 0) -> None:
        self.random_state = random_state

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the models to the rows that have a value and are not masked.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : array-like of shape (n_pixels,) or (n_pixels, n_targets)
            A row with NaN is unlabelled.
        groups : array-like of shape (n_pixels,), optional
            Rows that share a fold, as in `PLSRegressor.fit`. The interval holds for new groups of
            this kind, so give the batch or the day if those will change.

        Returns
        -------
        self
        """
        self._fit(*self._training_data(X, y, groups))
        return self

    def _fit(self, X: Array, Y: Array, groups: Array) -> None:
        random = check_random_state(self.random_state)
        rows = _sample_of_every_group(groups, random)
        X, Y, groups = X[rows].astype(float, order="C"), Y[rows], pd.factorize(groups[rows])[0]
        is_exact = len(X) <= MAX_EXACT_ROWS
        centres = sample_rows(len(X), len(X) if is_exact else N_CENTRES, random)
        folds = fold_numbers(groups, 10 if is_exact else 5)
        self.runs_ = unbroken_runs(self.wavelengths_in_, X.shape[1])
        self.n_groups_, self.origins_ = int(groups.max()) + 1, np.minimum(Y.min(axis=0), 0)
        # A root evens out the errors of a concentration that is mostly low and sometimes high.
        columns = np.hstack([Y, np.sqrt(Y - self.origins_)])
        levels = columns.mean(axis=0)
        fits = parallel_map(
            lambda view: fit_view(view, X, columns - levels, folds, centres, self.runs_),
            pretreatments(X.shape[1]),
        )
        offsets = np.tile(levels, len(KINDS))
        views = [view | {"offsets": view["offsets"] + offsets} for view, _ in fits]
        self._stack(views, np.hstack([own + offsets for _, own in fits]), Y, groups, folds)

    def _stack(
        self, views: list[View], held_out: Array, Y: Array, groups: Array, folds: Array
    ) -> None:
        """Weigh the models, measure the errors of their average, and drop those of no weight."""
        n_targets = Y.shape[1]
        view, kind, root, target = np.indices((len(views), len(KINDS), 2, n_targets)).reshape(4, -1)
        errors = _from_roots(held_out, root == 1, self.origins_[target]) - Y[:, target]
        errors = errors.reshape(len(Y), -1, n_targets).transpose(2, 0, 1)
        is_kernel = kind[target == 0] == KINDS.index("kernel")
        allowed = _with_few_kernels(errors, groups, is_kernel, view[target == 0])
        weights = np.zeros((len(allowed), n_targets))
        weights[allowed] = np.transpose([stacking_weights(e[:, allowed], groups) for e in errors])
        measured = [held_out_errors(one[:, allowed], groups, folds) for one in errors]
        rmse, self.error_quantiles_ = map(np.array, zip(*measured, strict=True))
        self.rmsecv_ = self._shaped_as_y(rmse[None])[0]
        kept = weights.ravel() > 0
        self.views_ = [
            keep_models(one, own)
            for one, own in zip(views, np.split(kept, len(views)), strict=True)
            if own.any()
        ]
        members = {
            "target": target,
            "kind": np.array(KINDS)[kind],
            **{key: np.array([v[key] for v in views])[view] for key in ("deriv", "window", "snv")},
            "root": root == 1,
            "weight": weights.ravel(),
        }
        self.members_ = {name: column[kept] for name, column in members.items()}

    def _values_and_scales(self, X: ArrayLike) -> Array:
        """Return each target's prediction and the likely size of its error, on the last axis."""
        spectra = self._spectra(X)
        target, is_root, weights = (self.members_[key] for key in ("target", "root", "weight"))

        def fill(block: Array, out: Array) -> None:
            block = block.astype(float, copy=False)
            values = np.hstack([predict_view(view, block, self.runs_) for view in self.views_])
            values = _from_roots(values, is_root, self.origins_[target])
            for number, rmse in enumerate(np.ravel(self.rmsecv_)):
                own = target == number
                mean, variance = mean_and_variance(values[:, own], weights[own])
                out[:, number] = np.c_[mean, error_scale(rmse, variance)]

        return map_rows(fill, spectra, (len(self.origins_), 2), block_rows=256)

    def predict(self, X: ArrayLike) -> Array:
        """Return the value of each row, or one for each target."""
        return self._shaped_as_y(self._values_and_scales(X)[..., 0].copy())

    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> Array:
        """Return bounds that hold the measured value for about this share of rows of new groups.

        The width comes from the errors on held-out groups. It is larger for a spectrum on which
        the models disagree, and if there were few groups to learn from.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        coverage : float, default=0.9
            Between 0 and 1.

        Returns
        -------
        ndarray of shape (n_pixels, 2) or (n_pixels, n_targets, 2)
            The lower and the upper bound.
        """
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, as 0.9 does, not {coverage!r}.")
        values, scales = np.moveaxis(self._values_and_scales(X), -1, 0)
        # Few groups show only roughly how large errors get, which Student's t allows for.
        tail, n_groups = (1 + coverage) / 2, self.n_groups_
        widening = stdtrit(n_groups - 1, tail) / ndtri(tail) * np.sqrt(1 + 1 / n_groups)
        sizes = np.array([np.interp(coverage, LEVELS, one) for one in self.error_quantiles_])
        margins = scales * (widening * sizes).astype(scales.dtype)
        return np.stack([self._shaped_as_y(values + sign * margins) for sign in (-1, 1)], axis=-1)
