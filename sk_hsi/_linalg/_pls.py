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
        rotations, targets, _ = extract_components(
            lambda vectors: vectors @ xx, np.diag(xx)[None], xy[None], n_components
        )
    found = rotations[0].any(axis=1)
    return LatentVariables(rotations[0, found] / x_scale, targets[0, found] * y_scale)


def extract_components(
    covariance_times: Callable[[Array], Array], variances: Array, xy: Array, n_components: int
) -> tuple[Array, Array, Array]:
    """Return the rotations, target loadings and weights of several fits, deflating ``xy`` in place.

    Every array has the fits on its first axis, so that folds share each pass over the data.
    ``covariance_times`` multiplies one vector for each fit by that fit's covariance of the bands.
    Once a fit can explain no more, its components are zeros.
    """
    n_fits, n_bands, n_targets = xy.shape
    floor, running = 1e-24 * (xy**2).sum(axis=(1, 2)), np.ones(n_fits, bool)
    rotations, loadings, weights = np.zeros((3, n_fits, n_components, n_bands))
    targets = np.zeros((n_fits, n_components, n_targets))
    for k in range(n_components):
        strengths, directions = np.linalg.eigh(xy.swapaxes(1, 2) @ xy)
        weight = (xy @ directions[..., -1:])[..., 0]
        lengths = np.linalg.norm(weight, axis=1, keepdims=True)
        weight *= fix_signs(weight) / np.where(lengths > 0, lengths, 1)
        overlaps = weight[:, None] @ loadings[:, :k].swapaxes(1, 2)
        rotation = weight - (overlaps @ rotations[:, :k])[:, 0]
        covariances = covariance_times(rotation)
        variance = (rotation * covariances).sum(axis=1)
        running &= strengths[:, -1] > floor
        running &= variance > 1e-12 * (variances * rotation**2).sum(axis=1)
        if not running.any():
            break
        variance = np.where(running, variance, np.inf)[:, None]
        weights[running, k], rotations[running, k] = weight[running], rotation[running]
        loadings[:, k] = covariances / variance
        targets[:, k] = (rotation[:, None] @ xy)[:, 0] / variance
        xy -= covariances[..., None] * targets[:, None, k]
    return rotations, targets, weights
