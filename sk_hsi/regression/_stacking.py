"""Weights for an average of models, and the errors that it will make on new groups."""

import numpy as np
from scipy.optimize import nnls

from ..core._blocks import Array

# The pull towards equal weights is as strong as the evidence of this many independent rows.
PRIOR_ROWS = 10
# The weights of the models are made to sum to 1 by an equation that counts this much.
SUM_WEIGHT = 100
# The levels at which the distribution of the errors is kept.
LEVELS = np.linspace(0, 1, 1001)


def _independent_rows(errors: Array, groups: Array) -> float:
    """Return how many independent rows the errors are worth, since a group's tend to agree."""
    shared = sum((np.bincount(groups, column) ** 2).sum() for column in errors.T)
    return len(errors) / max(shared / (errors**2).sum(), 1)


def stacking_weights(errors: Array, groups: Array) -> Array:
    """Return the weights, none negative and summing to 1, that best cancel the models' errors."""
    n_models, least = errors.shape[1], (errors**2).sum(axis=0).min()
    if not least:
        exact = ~errors.any(axis=0)
        return exact / exact.sum()
    errors = errors / np.sqrt(least)
    # Each model has the same say in the count, however large its errors.
    penalty = PRIOR_ROWS / _independent_rows(errors / np.linalg.norm(errors, axis=0), groups)
    equations = [np.linalg.qr(errors, "r"), np.sqrt(penalty) * np.eye(n_models)]
    matrix = np.vstack([*equations, np.full(n_models, SUM_WEIGHT)])
    weights = nnls(matrix, np.r_[np.zeros(len(matrix) - 1), SUM_WEIGHT], maxiter=100 * n_models)[0]
    return weights / weights.sum()


def mean_and_variance(predictions: Array, weights: Array) -> tuple[Array, Array]:
    """Return the weighted mean of the models' predictions, and their variance about it."""
    mean = predictions @ weights
    return mean, (predictions - mean[:, None]) ** 2 @ weights


def held_out_errors(errors: Array, groups: Array, folds: Array) -> tuple[float, Array]:
    """Return the average's RMSE, and the quantiles of its errors in units of `error_scale`.

    Each fold is averaged with weights from the other folds. Each group counts the same.
    """
    mean, variance = np.empty((2, len(errors)))
    for fold in range(folds.max() + 1):
        held = folds == fold
        weights = stacking_weights(errors[~held], groups[~held])
        mean[held], variance[held] = mean_and_variance(errors[held], weights)
    rmse = float(np.sqrt(np.mean(mean**2)))
    sizes = abs(mean) / error_scale(rmse or 1, variance)
    shares = 1 / np.bincount(groups)[groups]
    return rmse, np.quantile(sizes, LEVELS, weights=shares, method="inverted_cdf")


def error_scale(rmse: float, variance: Array) -> Array:
    """Return the likely size of an error, which is larger where the models disagree."""
    return np.sqrt(rmse**2 / 4 + variance)
