"""Cross-validation of partial least squares, for every number of components and fold at once."""

from collections.abc import Callable

import numpy as np

from .._utils._threads import take_threads
from ..core._blocks import Array
from ._covariance import mean_spectrum
from ._pls import extract_components

# With more rows for each band than this, it pays to form each fold's matrix of products.
TALL = 4


def _scatter_products(X: Array, held: Array) -> Callable[[Array], Array]:
    """Return what multiplies one vector for each fold by ``X.T @ X`` of the rows it trains on."""
    if len(X) <= TALL * X.shape[1]:
        return lambda vectors: (vectors @ X.T * ~held) @ X
    products = np.empty((len(held), X.shape[1], X.shape[1]))
    for rows, out in zip(held, products, strict=True):
        block = X[rows]
        np.matmul(block.T, block, out=out)
    np.subtract(products.sum(axis=0), products, out=products)
    return lambda vectors: (vectors[:, None] @ products)[:, 0]


def held_out_predictions(
    X: Array, Y: Array, folds: Array, n_components: int, scale: bool = False
) -> Array:
    """Predict each row from the other folds, with 1, 2, ... components.

    ``folds`` numbers each row's fold from 0. The result has the shape
    ``(n_rows, n_components, n_targets)``.
    """
    level = Y.mean(axis=0)
    X, Y = X - mean_spectrum(X), Y - level
    held = folds == np.arange(folds.max() + 1)[:, None]
    counts = (~held).sum(axis=1, keepdims=True)
    with take_threads():
        shares = ~held / counts
        x_means, y_means = shares @ X, shares @ Y
        x_squares = shares @ X**2
        variances = x_squares - x_means**2
        x_scale, y_scale = np.ones_like(x_means), np.ones_like(y_means)
        if scale:
            y_variances = shares @ Y**2 - y_means**2
            np.sqrt(variances, out=x_scale, where=variances > 1e-12 * x_squares)
            np.sqrt(y_variances, out=y_scale, where=y_variances > 0)
        xy = np.stack([shares * y @ X for y in Y.T], axis=2) - x_means[..., None] * y_means[:, None]
        scatter_times = _scatter_products(X, held)

        def covariance_times(vectors: Array) -> Array:
            vectors = vectors / x_scale
            offsets = x_means * (x_means * vectors).sum(axis=1, keepdims=True)
            return (scatter_times(vectors) / counts - offsets) / x_scale

        xy /= x_scale[..., None] * y_scale[:, None]
        rotations, targets, _ = extract_components(
            covariance_times, x_squares / x_scale**2, xy, n_components
        )
        predicted = np.empty((len(X), n_components, Y.shape[1]))
        for fold, rows in enumerate(held):
            axes = (rotations[fold] / x_scale[fold]).T
            scores = X[rows] @ axes - x_means[fold] @ axes
            steps = scores[..., None] * targets[fold] * y_scale[fold]
            predicted[rows] = level + y_means[fold] + steps.cumsum(axis=1)
    return predicted
