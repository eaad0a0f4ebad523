"""Partial least squares, from the covariances of spectra and targets."""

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
    with take_threads():
        rotations, targets = _components(
            xx / np.outer(x_scale, x_scale), xy / np.outer(x_scale, y_scale), n_components
        )
    return LatentVariables(rotations / x_scale, targets * y_scale)


def _components(xx: Array, xy: Array, n_components: int) -> tuple[Array, Array]:
    """Extract one component after another, deflating ``xy`` in place."""
    floor, variances = 1e-24 * np.vdot(xy, xy), np.diag(xx)
    rotations, loadings = np.zeros((2, n_components, len(xx)))
    targets = np.zeros((n_components, xy.shape[1]))
    for k in range(n_components):
        strengths, directions = np.linalg.eigh(xy.T @ xy)
        weight = xy @ directions[:, -1]
        weight *= fix_signs(weight[None])[0] / (np.linalg.norm(weight) or 1)
        rotation = weight - (loadings[:k] @ weight) @ rotations[:k]
        covariances = xx @ rotation
        variance = rotation @ covariances
        if strengths[-1] <= floor or variance <= 1e-12 * (variances @ rotation**2):
            return rotations[:k], targets[:k]
        rotations[k], loadings[k] = rotation, covariances / variance
        targets[k] = rotation @ xy / variance
        xy -= np.outer(covariances, targets[k])
    return rotations, targets
