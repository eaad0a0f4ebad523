"""Forward selection of columns, from covariances alone."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.special import log_ndtr, logsumexp

from ..core._blocks import Array
from ._covariance import Covariance

# The share of each column's variance that counts as noise, so that copies of a column add nothing.
RIDGE = 1e-10


def select_forward(
    covariance: Array, effects: Array, loss: Callable[[Array], Array], count: int, clashes: Array
) -> Array:
    """Return up to ``count`` columns, each the one that lowers the loss most after those before it.

    ``loss`` gets ``e @ inv(covariance) @ e`` over the chosen columns and one more, for each row
    ``e`` of ``effects`` and each further column. Once a column is chosen, its part is taken out of
    all the others, so no matrix is inverted. ``clashes`` marks the pairs that exclude one another.
    """
    noise = RIDGE * (np.diag(covariance) + (effects**2).max(axis=0)) + np.finfo(float).tiny
    covariance, effects = covariance + np.diag(noise), effects.copy()
    explained, free = np.zeros((len(effects), 1)), np.ones(len(covariance), bool)
    chosen: list[int] = []
    while len(chosen) < count and free.any():
        variances = np.maximum(np.diag(covariance), noise)
        totals = explained + effects**2 / variances
        best = int(np.flatnonzero(free)[loss(totals[:, free]).argmin()])
        slopes = covariance[best] / variances[best]
        effects -= np.outer(effects[:, best], slopes)
        covariance -= np.outer(covariance[best], slopes)
        explained, free = totals[:, [best]], free & ~clashes[best]
        chosen.append(best)
    return np.array(chosen, int)


def class_problem(X: Array, classes: Array) -> tuple[Array, Array, Callable[[Array], Array]]:
    """Return the covariance, effects and loss for a linear discriminant.

    The loss is the sum of its errors between each two Gaussian classes. Unlike the spread of the
    class means, that gains little from a pair which is already far apart.
    """
    sizes = np.bincount(classes)
    each = [Covariance(X.shape[1]).add(X[classes == number]) for number in range(len(sizes))]
    within = sum(one.matrix * (one.count - 1) for one in each) / max(len(X) - len(sizes), 1)
    means = np.array([one.mean for one in each])
    first, second = np.array(list(combinations(range(len(sizes)), 2))).T
    weights = np.log(sizes[first] * sizes[second])[:, None] / 2

    def loss(squared_distances: Array) -> Array:
        return logsumexp(weights + log_ndtr(-np.sqrt(squared_distances) / 2), axis=0)

    return np.asarray(within), means[first] - means[second], loss


def value_problem(X: Array, Y: Array) -> tuple[Array, Array, Callable[[Array], Array]]:
    """Return the same for least squares. The loss is minus the sum of each target's R squared."""
    n_bands = X.shape[1]
    joint = Covariance(n_bands + Y.shape[1]).add(np.column_stack([X, Y])).matrix
    deviations = np.sqrt(np.diag(joint)[n_bands:].clip(np.finfo(float).tiny))
    effects = joint[n_bands:, :n_bands] / deviations[:, None]
    return joint[:n_bands, :n_bands], effects, lambda explained: -explained.sum(axis=0)
