"""Fully constrained least squares, and the purest pixels of a scene."""

import numpy as np

from .._linalg._covariance import Covariance, principal_axes
from .._linalg._linear import project
from .._utils._threads import kernel, take_threads
from ..core._blocks import Array, map_rows

# Gradients and pivots below this are rounding; the farthest endmember lies at 1 from their mean.
TOLERANCE = 1e-13


@kernel
def _solve(X: Array, centre: Array, axes: Array, gram: Array, out: Array) -> None:
    """Run Lawson and Hanson's active-set method on each row, with the sum held at one.

    The first ``n`` entries of ``used`` are the endmembers in use. ``factor`` is the Cholesky factor
    of their part of ``gram``, and grows by a row with each; its diagonal holds reciprocals.
    """
    count = len(gram)
    centred, factor = np.empty(len(centre)), np.empty((count, count))
    products, gradient, used = np.empty(count), np.empty(count), np.empty(count + 1, np.uint64)
    forward, ones = np.empty(count), np.empty(count)
    fractions, trial = np.empty(count), np.empty(count)
    for row in range(len(X)):
        for band in range(len(centre)):
            centred[band] = X[row, band] - centre[band]
        nearest = 0
        for k in range(count):
            total = 0.0
            for band in range(len(centre)):
                total += centred[band] * axes[k, band]
            products[k], gradient[k] = total, gram[k, k] - 2 * total
            nearest = k if gradient[k] < gradient[nearest] else nearest
        used[0], fractions[0], n, n_factored = nearest, 1.0, 1, 0
        # The method ends long before this limit, unless rounding makes it cycle.
        for _ in range(10 * count + 30):
            pivot = 1.0
            for i in range(n_factored, n):
                pivot, forward[i], ones[i] = gram[used[i], used[i]], products[used[i]], 1.0
                for j in range(i):
                    total = gram[used[i], used[j]]
                    for k in range(j):
                        total -= factor[i, k] * factor[j, k]
                    factor[i, j] = total = total * factor[j, j]
                    pivot -= total * total
                    forward[i] -= total * forward[j]
                    ones[i] -= total * ones[j]
                factor[i, i] = 1 / np.sqrt(max(pivot, TOLERANCE))
                forward[i] *= factor[i, i]
                ones[i] *= factor[i, i]
            if pivot < TOLERANCE:
                # The newest endmember is a mixture of the others, and adds nothing.
                break
            n_factored, missing, weight = n, 1.0, 0.0
            for i in range(n):
                missing -= ones[i] * forward[i]
                weight += ones[i] * ones[i]
            multiplier, step, leaving = missing / weight, 1.0, -1
            for i in range(n - 1, -1, -1):
                total = forward[i] + multiplier * ones[i]
                for j in range(i + 1, n):
                    total -= factor[j, i] * trial[j]
                trial[i] = total = total * factor[i, i]
                if total < 0 and fractions[i] <= step * (fractions[i] - total):
                    step, leaving = fractions[i] / (fractions[i] - total), i
            for i in range(n):
                fractions[i] = max(fractions[i] + step * (trial[i] - fractions[i]), 0.0)
            if leaving >= 0:
                n, n_factored = n - 1, leaving
                for i in range(leaving, n):
                    used[i], fractions[i] = used[i + 1], fractions[i + 1]
                continue
            for k in range(count):
                gradient[k] = -products[k] - multiplier
            for i in range(n):
                for k in range(count):
                    gradient[k] += gram[used[i], k] * fractions[i]
            for i in range(n):
                gradient[used[i]] = 0
            entering, steepest = -1, -TOLERANCE
            for k in range(count):
                if gradient[k] < steepest:
                    entering, steepest = k, gradient[k]
            if entering < 0:
                break
            used[n], fractions[n], n = entering, 0.0, n + 1
        for k in range(count):
            out[row, k] = 0
        for i in range(n):
            out[row, used[i]] = fractions[i]


def unmix(X: Array, endmembers: Array) -> Array:
    """Return the non-negative fractions that sum to one and best rebuild each row."""
    centre = endmembers.mean(axis=0)
    offsets = np.ascontiguousarray(endmembers - centre)
    size = (offsets**2).sum(axis=1).max() or 1
    # A constant changes no solution whose sum is fixed, and makes the matrix positive definite.
    gram, axes = offsets @ offsets.T / size + 1, offsets / size
    return map_rows(lambda block, out: _solve(block, centre, axes, gram, out), X, (len(gram),))


def purest_rows(X: Array, count: int) -> Array:
    """Return the numbers of the rows that span the largest simplex, by Winter's N-FINDR.

    Each corner in turn moves to the row that lies farthest from the flat through the others.
    """
    statistics = Covariance(X.shape[1]).add(X)
    axes = principal_axes(statistics.matrix, max(count - 1, 1))[1]
    places = project(X, axes.T, statistics.mean).astype(float)

    def distances(corners: list[int]) -> Array:
        if not corners:
            return np.linalg.norm(places, axis=1)
        origin = places[corners[0]]
        basis = np.linalg.qr((places[corners[1:]] - origin).T, mode="complete").Q
        return np.linalg.norm((places - origin) @ basis[:, len(corners) - 1 :], axis=1)

    corners: list[int] = []
    with take_threads():
        for _ in range(count):
            corners.append(int(distances(corners).argmax()))
        for _ in range(3 * count):
            corners = [*corners[1:], int(distances(corners[1:]).argmax())]
    return np.sort(corners)
