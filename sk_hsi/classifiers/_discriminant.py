"""Shrunk linear discriminants, which hold up better than kernels on spectra unlike any seen."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from .._linalg._linear import project
from ..core._blocks import Array, sum_blocks
from ._kernel_ridge import Fold, column_products

# The share by which the correlations within the classes are reduced.
SHRINKAGE = 0.1

Discriminant = dict[str, Array]


def _sums(X: Array, mean: Array, targets: Array) -> Array:
    return sum_blocks(lambda rows: column_products(X[rows] - mean, targets[rows]), len(X), 2048)


def _solve(products: Array, mean: Array, least_variance: Array) -> Discriminant:
    n = len(mean)
    sizes, sums = np.diag(products)[n:], products[:n, n:]
    centres = sums / np.maximum(sizes, 1)
    within = (products[:n, :n] - centres @ sums.T) / max(sizes.sum(), 1)
    variances = np.maximum(np.diag(within), least_variance)
    within *= 1 - SHRINKAGE
    np.fill_diagonal(within, variances)
    slopes = np.linalg.solve(within, centres)
    offsets = np.log(np.maximum(sizes, 1e-30)) - (centres * slopes).sum(axis=0) / 2
    return {"mean": mean, "slopes": slopes, "offsets": offsets}


def _prepare(X: Array, targets: Array) -> tuple[Array, Array, Array]:
    """Return the sums of all rows, their mean, and a floor for the variance within classes."""
    mean = X.mean(axis=0, dtype=float)
    products = _sums(X, mean, targets)
    variances = np.diag(products)[: len(mean)] / len(X)
    return products, mean, 1e-6 * variances + (1e-10 * variances.max() or 1.0)


def fit_discriminant(X: Array, targets: Array) -> Discriminant:
    """Fit one-hot targets with Gaussian classes that share a covariance."""
    return _solve(*_prepare(X, targets))


def discriminant_scores(X: Array, model: Discriminant) -> Array:
    """Return the probability of each class."""
    logits = project(X, model["slopes"], model["mean"])
    return softmax(logits + model["offsets"].astype(logits.dtype), axis=1)


def validate_discriminant(X: Array, targets: Array, folds: Sequence[Fold]) -> Array:
    """Return each row's scores from the fold that tests it."""
    products, mean, least_variance = _prepare(X, targets)
    held_out = np.zeros(targets.shape)
    for left_out, tested in folds:
        if len(tested):
            rest = products - _sums(X[left_out], mean, targets[left_out])
            held_out[tested] = discriminant_scores(X[tested], _solve(rest, mean, least_variance))
    return held_out
