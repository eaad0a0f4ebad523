"""Ridge classifiers that cross-validate themselves cheaply, and their blend."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.special import log_softmax

from .._utils._threads import kernel as compiled
from ..core._blocks import Array, float_dtype, map_rows, sum_blocks


class Kernel(NamedTuple):
    """``exp(-gamma * d²)``, on columns that are scaled until their variances add up to 1."""

    gamma: float
    # Each column is first divided by this power of its deviation.
    scaling_power: float


# Partial scaling: columns of low variance count too, though less than those of high variance.
WIDE = Kernel(0.3, 0.3)
# For classes that lie close together along a column of high variance, such as brightness.
NARROW = Kernel(2, 0)
# For columns in different units.
EVEN = Kernel(0.3, 1)
RIDGES = (0.003, 0.03, 0.3, 3)
# A linear score grows without bound on an outlier, and would dominate the blend unless clipped.
SCORE_RANGE = (-0.5, 1.5)
# Pulls the blend towards equal weights, since a few folds cannot rank similar members.
BLEND_PENALTY = 5e-4
# A floor that avoids slow subnormal numbers.
LEAST_EXPONENT = -60

# The rows that a fold must not train on, and those of them that it tests.
Fold = tuple[Array, Array]
Ridge = dict[str, Array]


@compiled
def _exp_float32(values: Array) -> None:
    """Take the exponential in place, to float32's precision, several times faster than NumPy."""
    f = np.float32
    for i in range(len(values)):
        power = min(max(values[i], f(LEAST_EXPONENT)), f(0)) * f(1 / np.log(2))
        whole = np.rint(power)
        x = (power - whole) * f(np.log(2))
        tail = f(1 / 6) + x * (f(1 / 24) + x * (f(1 / 120) + x * f(1 / 720)))
        series = f(1) + x * (f(1) + x * (f(1 / 2) + x * tail))
        # These bits are those of the float 2 ** whole.
        values[i] = series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


def _feature_map(ridge: Ridge, dtype: DTypeLike) -> Callable[[Array], Array]:
    """Return the features: the kernel with each centre or, if linear, the scaled row and a 1."""

    def scaled(block: Array, n_ones: int) -> Array:
        out = np.ones((len(block), block.shape[1] + n_ones), dtype)
        mean, scale = (ridge[name].astype(block.dtype) for name in ("mean", "scale"))
        np.multiply(block - mean, scale, out=out[:, :-n_ones])
        return out

    if "centres" not in ridge:
        return partial(scaled, n_ones=1)
    centres = ridge["centres"].astype(dtype)
    # Two more columns let one product give the whole exponent, 2 x.c - x.x - c.c.
    right = np.c_[2 * centres, -np.ones(len(centres), dtype), -(centres**2).sum(axis=1)].T.copy()

    def features(block: Array) -> Array:
        left = scaled(block, n_ones=2)
        left[:, -2] = np.einsum("ij,ij->i", left[:, :-2], left[:, :-2])
        values = left @ right
        if values.dtype != np.float32:
            return np.exp(np.clip(values, LEAST_EXPONENT, 0, out=values), out=values)
        _exp_float32(values.reshape(-1))
        return values

    return features


def ridge_scores(X: Array, ridge: Ridge) -> Array:
    """Return a score for each class, near 1 for a row's own and near 0 for the others."""
    weights = ridge["weights"].astype(float_dtype(X.dtype))
    features = _feature_map(ridge, weights.dtype)

    def fill(block: Array, out: Array) -> None:
        np.matmul(features(block), weights, out=out)

    return map_rows(fill, X, weights.shape[1:], block_rows=256).clip(*SCORE_RANGE)


def _scaling(X: Array, power: float) -> Array:
    """Divide each column by a power of its deviation, and all so that their variances sum to 1."""
    spread = X.std(axis=0, dtype=float)
    if not spread.any():
        return np.zeros(len(spread))
    scale = np.maximum(spread, 1e-5 * spread.max()) ** -power
    return scale / np.linalg.norm(scale * spread)


def _prepare(X: Array, centres: Array, kernel: Kernel | None) -> tuple[Ridge, Array]:
    """Return a ridge without its weights, and the matrix of its penalty."""
    ridge = {"mean": X.mean(axis=0, dtype=float)}
    if kernel is None:
        ridge["scale"] = _scaling(X, 1)
        return ridge, np.eye(X.shape[1] + 1)
    ridge["scale"] = _scaling(X, kernel.scaling_power) * np.sqrt(kernel.gamma)
    ridge["centres"] = ((X[centres] - ridge["mean"]) * ridge["scale"]).astype(X.dtype)
    # Rounding in float32 could leave the penalty with a negative eigenvalue.
    penalty = _feature_map(ridge, float)(X[centres].astype(float))
    penalty[np.diag_indices_from(penalty)] += 1e-4
    return ridge, penalty


def column_products(features: Array, targets: Array) -> Array:
    """Return the products of all pairs of columns of the features, followed by the targets."""
    # The features are nearly collinear, so the sums and the solution need float64.
    columns = np.concatenate([features, targets], axis=1, dtype=float)
    return columns.T @ columns


def _solve(products: Array, penalty: Array, strength: float) -> Array:
    """Return the weights of a ridge from its `column_products`."""
    n = len(penalty)
    matrix = strength * penalty
    matrix += products[:n, :n]
    factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, products[:n, n:], check_finite=False)


def fit_ridge(
    X: Array, targets: Array, centres: Array, kernel: Kernel | None, strength: float
) -> Ridge:
    """Fit one-hot targets linearly, or on a kernel around the rows ``centres``."""
    ridge, penalty = _prepare(X, centres, kernel)
    features = _feature_map(ridge, np.float32)
    products = sum_blocks(
        lambda rows: column_products(features(X[rows]), targets[rows]), len(X), 2048
    )
    return {**ridge, "weights": _solve(products, penalty, strength)}


def validate_ridge(
    X: Array, targets: Array, centres: Array, kernel: Kernel | None, folds: Sequence[Fold]
) -> tuple[float, Array]:
    """Return the best of `RIDGES`, and under it each row's scores from the fold that tests it."""
    ridge, penalty = _prepare(X, centres, kernel)
    features = _feature_map(ridge, np.float32)(X)
    products = sum_blocks(lambda rows: column_products(features[rows], targets[rows]), len(X), 2048)
    held_out, errors = np.zeros((len(RIDGES), *targets.shape)), np.zeros(len(RIDGES))
    for left_out, tested in folds:
        # Subtracting the left-out rows from the sums is cheaper than summing the other rows.
        rest = products - column_products(features[left_out], targets[left_out])
        weights = np.hstack([_solve(rest, penalty, strength) for strength in RIDGES])
        scores = (features[tested] @ weights.astype(np.float32)).clip(*SCORE_RANGE)
        held_out[:, tested] = np.hsplit(scores, len(RIDGES))
        errors += ((held_out[:, tested] - targets[tested]) ** 2).sum(axis=(1, 2))
    best = errors.argmin()
    return RIDGES[best], held_out[best]


def blend_weights(scores: Array, classes: Array) -> Array:
    """Return the weights, none negative, under which the softmax of summed scores is likeliest.

    ``scores`` has the shape ``(n_members, n_rows, n_classes)``.
    """
    own = np.arange(len(classes)), classes

    def loss(weights: Array) -> tuple[float, Array]:
        logs = log_softmax(np.tensordot(weights, scores, 1), axis=1)
        errors = np.exp(logs)
        errors[own] -= 1
        slopes = np.tensordot(scores, errors) / len(classes) + 2 * BLEND_PENALTY * weights
        return BLEND_PENALTY * weights @ weights - logs[own].mean(), slopes

    # Above 0, so that the weights cannot all vanish when every member fails the folds.
    bounds = [(1e-3, None)] * len(scores)
    return minimize(loss, np.ones(len(scores)), jac=True, bounds=bounds).x
