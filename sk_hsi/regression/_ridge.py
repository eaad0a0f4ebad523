"""Kernel ridge regressions that choose their own strength on given folds."""

import numpy as np

from ..core._blocks import Array

# Spectra of a good instrument are nearly free of noise, and call for very little shrinkage.
STRENGTHS = 10.0 ** np.arange(-10, 1)


def matern_kernel(X: Array, centres: Array) -> Array:
    """Return ``(1 + d) * exp(-d)`` of the distances between rows and centres (Matérn 3/2)."""
    squares = (-2 * X) @ centres.T
    squares += np.einsum("ij,ij->i", X, X)[:, None]
    squares += np.einsum("ij,ij->i", centres, centres)
    # Rounding can take the square of a tiny distance below zero.
    distances = np.sqrt(np.abs(squares, out=squares), out=squares)
    decay = np.exp(-distances)
    distances += 1
    return np.multiply(distances, decay, out=decay)


def _on_every_row(kernel: Array, Y: Array, folds: list[Array]) -> tuple[Array, Array]:
    """Return weights and held-out predictions for each strength, from one decomposition."""
    values, vectors = np.linalg.eigh(kernel)
    inverses = 1 / (values.clip(0) + STRENGTHS[:, None])
    weights = vectors @ (inverses[..., None] * (vectors.T @ Y))
    held_out = np.empty_like(weights)
    for rows in folds:
        # A fold's errors follow from its block of the inverse (An, Liu and Venkatesh, 2007).
        blocks = vectors[rows] * inverses[:, None] @ vectors[rows].T
        held_out[:, rows] = Y[rows] - np.linalg.solve(blocks, weights[:, rows])
    return weights, held_out


def _on_centres(kernel: Array, centres: Array, Y: Array, folds: list[Array]) -> tuple[Array, Array]:
    """Do as `_on_every_row` in the span of some rows, which is Nyström's approximation."""
    values, vectors = np.linalg.eigh(kernel[centres])
    kept = values > 1e-13 * values[-1]
    basis = vectors[:, kept] / np.sqrt(values[kept])
    features = kernel @ basis

    def solve(xx: Array, xy: Array) -> Array:
        values, vectors = np.linalg.eigh(xx)
        return vectors @ (vectors.T @ xy / (values.clip(0) + STRENGTHS[:, None])[..., None])

    xx, xy = features.T @ features, features.T @ Y
    held_out = np.empty((len(STRENGTHS), *Y.shape))
    for rows in folds:
        own = features[rows]
        weights = solve(xx - own.T @ own, xy - own.T @ Y[rows])
        held_out[:, rows] = np.tensordot(weights, own, (1, 1)).swapaxes(1, 2)
    return basis @ solve(xx, xy), held_out


def tuned_ridge(kernel: Array, centres: Array, Y: Array, folds: Array) -> tuple[Array, Array]:
    """Return the centres' weights and the held-out predictions, at each column's best strength.

    ``kernel`` is between all rows and the rows ``centres``, and ``Y`` is centred. The prediction
    is ``(kernel + 1) @ weights``: the 1 gives the model an intercept.
    """
    rows = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    if len(centres) == len(Y):
        weights, held_out = _on_every_row(kernel + 1, Y, rows)
    else:
        weights, held_out = _on_centres(kernel + 1, centres, Y, rows)
    best, columns = ((held_out - Y) ** 2).sum(axis=1).argmin(axis=0), np.arange(Y.shape[1])
    return weights[best, :, columns].T, held_out[best, :, columns].T
