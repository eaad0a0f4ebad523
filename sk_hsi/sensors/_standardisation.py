"""Piecewise direct standardisation, shrunk towards a correction of each band on its own."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array
from sklearn.model_selection import KFold

from ..core._blocks import Array

N_FOLDS = 5


class Setting(NamedTuple):
    """The bands in a window, the ridge penalty, and whether each band first gets its own gain."""

    window: int
    alpha: float
    gain: bool


def standardisations(
    new: Array, reference: Array, places: Array, windows: Sequence[int], alphas: Sequence[float]
) -> Iterator[tuple[Setting, csc_array, Array]]:
    """Yield each setting, with the matrix and offset that take ``new`` to ``reference``.

    The columns of ``new`` are in the order of their wavelengths, and ``places`` tells where each
    reference band lies among them, as a column number with a fraction.
    """
    n_bands, outputs = new.shape[1], np.arange(len(places))[:, None]
    means = new.mean(axis=0), reference.mean(axis=0)
    new, reference = new - means[0], reference - means[1]
    gram, cross = new.T @ new, new.T @ reference
    for window in windows:
        size = min(window, n_bands)
        starts = np.clip(np.round(places).astype(int) - size // 2, 0, n_bands - size)
        bands = starts[:, None] + np.arange(size)
        grams, crosses = gram[bands[:, :, None], bands[:, None]], cross[bands, outputs]
        nearby = np.maximum(1 - abs(bands - places[:, None]), 0)
        nearby /= nearby.sum(axis=1, keepdims=True)
        explained = np.einsum("bij,bj->bi", grams, nearby)
        variances, covariances = (explained * nearby).sum(axis=1), (crosses * nearby).sum(axis=1)
        ones = np.ones(len(places))
        slopes = np.divide(covariances, variances, out=ones.copy(), where=variances > 0)
        values, vectors = np.linalg.eigh(grams)
        total = values.sum(axis=1, keepdims=True)
        total[total <= 0] = np.inf
        columns = np.arange(len(places) + 1) * size
        for gain, alpha in product((False, True), alphas):
            gains = (slopes if gain else ones)[:, None]
            rest = np.einsum("bij,bi->bj", vectors, crosses - gains * explained)
            ridge = np.einsum("bij,bj->bi", vectors, rest / (values + alpha * total))
            weights = (gains * nearby + ridge).ravel()
            matrix = csc_array((weights, bands.ravel(), columns), (n_bands, len(places)))
            yield Setting(window, alpha, gain), matrix, means[1] - means[0] @ matrix


def cross_validate(
    new: Array, reference: Array, places: Array, windows: Sequence[int], alphas: Sequence[float]
) -> tuple[Setting, float]:
    """Return the setting that does best on held-out samples, and its root mean squared error.

    The error of the values is mostly baseline, which models ignore, so the error of the steps from
    band to band counts as much: the best setting has the least product of the two.
    """
    errors: dict[Setting, Array] = {}
    order = np.argsort(places, kind="stable")
    # Folds of consecutive rows keep repeated scans of a sample together.
    for train, test in KFold(min(N_FOLDS, len(new))).split(new):
        for setting, matrix, offset in standardisations(
            new[train], reference[train], places, windows, alphas
        ):
            error = (new[test] @ matrix + offset - reference[test])[:, order]
            steps = np.diff(error) if len(order) > 1 else error
            sums = np.array([np.square(error).sum(), np.square(steps).sum()])
            errors[setting] = errors.get(setting, 0) + sums
    best = min(errors, key=lambda setting: errors[setting].prod())
    return best, float(np.sqrt(errors[best][0] / reference.size))
