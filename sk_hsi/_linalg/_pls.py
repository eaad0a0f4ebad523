"""Partial least squares, from the covariances of spectra and targets."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._utils._threads import take_threads
from ..core._blocks import Array
from ._linear import fix_signs


class LatentVariables(NamedTuple):
    """The components of a fit, one a line. The first few are the fit with that many components."""

    # The scores are the centred spectra times the transposed rotations.
    rotations: Array
    # The centred targets are predicted as the scores times these.
    target_loadings: Array

    def first(self, n_components: int) -> "LatentVariables":
        """Return the fit with at most this many components."""
        return LatentVariables(*(part[:n_components].copy() for part in self))

    @property
    def coefficients(self) -> Array:
        """The regression on the centred spectra, of shape ``(n_targets, n_bands)``."""
        return self.target_loadings.T @ self.rotations


def partial_least_squares(
    xx: Array, xy: Array, n_components: int, y_variances: Array | None = None
) -> LatentVariables:
    """Fit the second algorithm of Dayal and MacGregor (J. Chemometrics 11, 1997).

    ``xx`` is the covariance of the bands, and ``xy`` theirs with the targets. With
    ``y_variances``, bands and targets are scaled to unit variance; the result is in their own
    units either way. There are fewer components than asked for if no more can be explained.
    """
    x_scale, y_scale = np.ones(len(xx)), np.ones(xy.shape[1])
    if y_variances is not None:
        np.sqrt(np.diag(xx), out=x_scale, where=np.diag(xx) > 0)
        np.sqrt(y_variances, out=y_scale, where=y_variances > 0)
    xx, xy = xx / np.outer(x_scale, x_scale), xy / np.outer(x_scale, y_scale)
    with take_threads():
        rotations, targets, *_ = extract_components(
            lambda vectors: vectors @ xx, np.diag(xx)[None], xy[None], n_components
        )
    found = rotations[0].any(axis=1)
    return LatentVariables(rotations[0, found] / x_scale, targets[0, found] * y_scale)


def extract_components(
    covariance_times: Callable[[Array], Array], variances: Array, xy: Array, n_components: int
) -> tuple[Array, Array, Array, Array]:
    """Return the rotations, target loadings, weights and explained variances of several fits.

    Every array has the fits on its first axis, so that folds share each pass over the data.
    ``covariance_times`` multiplies one vector for each fit by that fit's covariance of the bands.
    Once a fit can explain no more, its components are zeros. ``xy`` is deflated in place.
    """
    n_fits, n_bands, n_targets = xy.shape
    floor, running = 1e-24 * (xy**2).sum(axis=(1, 2)), np.ones(n_fits, bool)
    rotations, loadings, weights = np.zeros((3, n_fits, n_components, n_bands))
    targets = np.zeros((n_fits, n_components, n_targets))
    score_variances = np.zeros((n_fits, n_components))
    for k in range(n_components):
        if n_targets == 1:
            weight = xy[..., 0]
        else:
            weight = (xy @ np.linalg.eigh(xy.swapaxes(1, 2) @ xy)[1][..., -1:])[..., 0]
        strength = np.vecdot(weight, weight)
        running &= strength > floor
        weight = weight / np.sqrt(np.where(running, strength, np.inf))[:, None]
        overlaps = np.vecdot(loadings[:, :k], weight[:, None])
        rotation = weight - (overlaps[:, None] @ rotations[:, :k])[:, 0]
        covariances = covariance_times(rotation)
        variance = np.vecdot(rotation, covariances)
        running &= variance > 1e-12 * np.vecdot(variances, rotation**2)
        if not running.any():
            break
        weights[:, k], rotations[:, k] = weight, rotation * running[:, None]
        score_variances[:, k], divisor = variance, np.where(running, variance, np.inf)[:, None]
        loadings[:, k] = covariances / divisor
        targets[:, k] = (rotation[:, None] @ xy)[:, 0] / divisor
        xy -= covariances[..., None] * targets[:, None, k]
    signs = fix_signs(weights.reshape(-1, n_bands)).reshape(n_fits, n_components, 1)
    explained = score_variances * (targets**2).sum(axis=2)
    return rotations * signs, targets * signs, weights * signs, explained
