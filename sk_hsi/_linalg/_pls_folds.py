"""Partial least squares on all rows and without each fold, for every number of components."""

from typing import NamedTuple

import numpy as np

from .._utils._threads import parallel_map, take_threads
from ..core._blocks import Array
from ._pls import LatentVariables, extract_components

# With more rows for each band than this, it pays to form each fit's matrix of products.
TALL = 2
BLOCK_ROWS = 512


class FoldedFit(NamedTuple):
    """The fit to all rows, and what the fits without each fold predict for that fold."""

    mean: Array
    latent: LatentVariables
    # Each component's weights of the bands, and the variance of the targets that it explains.
    weights: Array
    explained: Array
    # With 1, 2, ... components, of shape (n_rows, n_components, n_targets).
    held_out: Array

    def vip(self, n_components: int) -> Array:
        """Return each band's variable importance in projection, in the first components."""
        weights, explained = self.weights[:n_components], self.explained[:n_components]
        return np.sqrt(len(self.mean) * explained @ weights**2 / (explained.sum() or 1))


class _Moments:
    """The moments of the rows of each fit: one fit without each fold, and a last with all rows."""

    def __init__(self, X: Array, Y: Array, folds: Array) -> None:
        self._is_tall = len(X) > TALL * X.shape[1]
        n_fits, n_bands = folds.max() + 2, X.shape[1]
        # Measuring from a point inside the data keeps a large offset from cancelling.
        self.origin = X[:: 1 + len(X) // 50].mean(axis=0, dtype=float)
        trains = folds != np.arange(n_fits)[:, None]
        counts = trains.sum(axis=1, keepdims=True)
        self._shares, ones_and_y = trains / counts, np.c_[np.ones(len(Y)), Y]
        if self._is_tall:
            self._xx = np.zeros((n_fits, n_bands, n_bands))
            sums = np.zeros((n_fits, ones_and_y.shape[1], n_bands))

            def add_fold(fold: int) -> None:
                members = np.flatnonzero(folds == fold)
                for rows in np.split(members, range(BLOCK_ROWS, len(members), BLOCK_ROWS)):
                    block = X[rows].astype(float, copy=False)
                    block -= self.origin
                    self._xx[fold] += block.T @ block
                    sums[fold] += ones_and_y[rows].T @ block

            parallel_map(add_fold, np.unique(folds).tolist())
            # Rows of no fold were counted in the last place, and stay in every fit.
            for part in (self._xx, sums):
                total = part.sum(axis=0)
                part[-1] = 0
                np.subtract(total, part, out=part)
                part /= counts[..., None]
            self.x_squares = np.diagonal(self._xx, axis1=1, axis2=2)
        else:
            self._X = X - self.origin
            with take_threads():
                sums = np.tensordot(self._shares[:, None] * ones_and_y.T, self._X, 1)
                self.x_squares = self._shares @ self._X**2
        if not np.isfinite(self.x_squares).all():
            raise ValueError("The covariance of X overflows. Scale the data.")
        self.x_means, self.y_means = sums[:, 0], self._shares @ Y
        self.xy = sums[:, 1:].swapaxes(1, 2) - self.x_means[..., None] * self.y_means[:, None]
        self.y_squares = self._shares @ Y**2

    def covariance_times(self, vectors: Array) -> Array:
        """Multiply one vector for each fit by that fit's covariance of the bands."""
        if self._is_tall:
            products = (vectors[:, None] @ self._xx)[:, 0]
        else:
            products = ((self._X @ vectors.T).T * self._shares) @ self._X
        return products - self.x_means * np.vecdot(self.x_means, vectors)[:, None]


def _deviations(means: Array, squares: Array) -> Array:
    """Return standard deviations, with 1 for a column that is constant but for rounding."""
    variances = squares - means**2
    return np.sqrt(np.where(variances > 1e-12 * squares, variances, 1))


def pls_with_folds(
    X: Array, Y: Array, folds: Array | None, n_components: int, scale: bool = False
) -> FoldedFit:
    """Fit all the folds at once, so that they share each pass over the data.

    ``folds`` numbers each row's fold from 0. Without it, nothing is held out.
    """
    folds = np.full(len(X), -1) if folds is None else folds
    level = Y.mean(axis=0)
    moments = _Moments(X, Y - level, folds)
    with take_threads():
        x_scale, y_scale = np.ones_like(moments.x_means), np.ones_like(moments.y_means)
        if scale:
            x_scale = _deviations(moments.x_means, moments.x_squares)
            y_scale = _deviations(moments.y_means, moments.y_squares)
        rotations, targets, weights, explained = extract_components(
            lambda vectors: moments.covariance_times(vectors / x_scale) / x_scale,
            moments.x_squares / x_scale**2,
            moments.xy / (x_scale[..., None] * y_scale[:, None]),
            n_components,
        )
        rotations /= x_scale[:, None]
        targets *= y_scale[:, None]
        means = moments.origin + moments.x_means
        held_out = np.zeros((len(X), n_components, Y.shape[1]))
        for fold in range(folds.max() + 1):
            coefficients = (rotations[fold, :, None] * targets[fold, ..., None]).cumsum(axis=0)
            intercepts = level + moments.y_means[fold] - coefficients @ means[fold]
            rows = np.flatnonzero(folds == fold)
            held_out[rows] = np.tensordot(X[rows], coefficients, (1, 2)) + intercepts
    found = rotations[-1].any(axis=1)
    latent = LatentVariables(rotations[-1, found], targets[-1, found])
    return FoldedFit(means[-1], latent, weights[-1], explained[-1], held_out)
