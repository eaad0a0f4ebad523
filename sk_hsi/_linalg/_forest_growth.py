"""Grow the trees of a random forest, or extra trees, side by side."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight

from .._utils._threads import kernel, parallel_map
from ..core._blocks import Array, as_float
from ._lanes import LANES
from ._tree_arrays import Rules, Tree, allocate
from ._tree_growth import grow

# float32 holds every whole number up to this.
MAX_RANK = 2**24
# On fewer rows, a tree grows in less time than threads lose by waiting for the GIL.
MIN_THREADED_ROWS = 250


def as_float32(X: Array) -> Array:
    """Round a table as scikit-learn's trees do, and refuse what is then not finite."""
    try:
        with np.errstate(over="raise"):
            return as_float(X.astype(np.float32, copy=False))
    except FloatingPointError:
        raise ValueError("Input X contains a value too large for float32.") from None


@kernel
def _rank(values: Array, order: Array, out: Array) -> None:
    step = len(values) // MAX_RANK + 1
    rank, previous = 0, values[order[0]]
    for i in order:
        rank += values[i] > previous
        previous = values[i]
        out[i] = rank if step == 1 else rank // step


def band_ranks(X: Array) -> Array:
    """Return the rank of each value among the distinct values of its band, as float32."""
    ranks = np.empty_like(X)

    def rank_bands(first: int) -> None:
        bands = X[:, first : first + LANES].T.copy()
        for values in bands:
            _rank(values, values.argsort(), values)
        ranks[:, first : first + LANES] = bands.T

    parallel_map(rank_bands, range(0, X.shape[1], LANES))
    return ranks


def tree_rules(
    shape: tuple[int, ...],
    splitter: str,
    max_features: str | float | None = "sqrt",
    max_depth: int | None = None,
    min_samples_split: float = 2,
    min_samples_leaf: float = 1,
    min_impurity_decrease: float = 0.0,
) -> Rules:
    """Turn scikit-learn's parameters, which may be names or fractions, into numbers."""
    n_rows, n_bands = shape

    def n_of_rows(value: float) -> int:
        whole = isinstance(value, int | np.integer)
        return min(int(value) if whole else math.ceil(value * n_rows), n_rows + 1)

    if max_features is None:
        max_features = n_bands
    elif isinstance(max_features, str):
        max_features = math.sqrt(n_bands) if max_features == "sqrt" else math.log2(n_bands)
    elif not isinstance(max_features, int | np.integer):
        max_features *= n_bands
    return Rules(
        random_splits=splitter == "random",
        max_features=min(max(int(max_features), 1), n_bands),
        max_depth=int(min(max_depth or n_rows, n_rows)),
        min_samples_split=max(n_of_rows(min_samples_split), 2 * n_of_rows(min_samples_leaf)),
        min_samples_leaf=n_of_rows(min_samples_leaf),
        min_impurity_decrease=float(min_impurity_decrease),
    )


def _balancing(y: Array, weights: Array | None) -> Array:
    """Return for each row the factor that gives all the classes with any weight the same total."""
    totals = np.bincount(y, weights)
    mean = totals.sum() / np.count_nonzero(totals)
    return np.divide(mean, totals, out=np.zeros(len(totals)), where=totals > 0)[y]


@dataclass
class Sampler:
    """Gives each tree its weights for the rows, as scikit-learn 1.9 does.

    With ``bootstrap``, a row's weight sets its chance of being drawn, and the tree counts draws.
    """

    y: Array
    classes: Array
    bootstrap: bool
    max_samples: float | None = None
    class_weight: Any = None
    sample_weight: Array | None = None

    @cached_property
    def _weights(self) -> Array | None:
        weights = self.sample_weight
        if weights is not None and weights.ndim != 1:
            raise ValueError("Sample weights must be 1-D, with one number for each row.")
        if weights is not None and not weights.any():
            raise ValueError("Sample weights must contain at least one non-zero number.")
        if self.class_weight is None or self._balances_draws:
            return weights
        if isinstance(self.class_weight, str):
            factors = _balancing(self.y, weights)
        else:
            by_class = compute_class_weight(self.class_weight, classes=self.classes, y=self.classes)
            factors = by_class[self.y]
        weights = factors if weights is None else factors * weights
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise ValueError(
                "class_weight must be finite, not negative, and leave a row some weight."
            )
        return weights

    @property
    def _balances_draws(self) -> bool:
        return self.bootstrap and self.class_weight == "balanced_subsample"

    @cached_property
    def _n_draws(self) -> int:
        if self.max_samples is None:
            return len(self.y)
        if isinstance(self.max_samples, int | np.integer):
            return int(self.max_samples)
        total = len(self.y) if self._weights is None else self._weights.sum()
        return max(int(self.max_samples * total), 1)

    def weights(self, seed: int) -> Array:
        """Return the float32 weights of the tree with this seed."""
        n_rows, weights = len(self.y), self._weights
        if not self.bootstrap:
            if weights is None:
                return np.ones(n_rows, np.float32)
            return (weights / weights.max()).astype(np.float32)
        random = np.random.default_rng(seed)
        if weights is None:
            counts = np.bincount(random.integers(n_rows, size=self._n_draws), minlength=n_rows)
        else:
            counts = random.multinomial(self._n_draws, weights / weights.sum())
        if self._balances_draws:
            counts = counts * _balancing(self.y, counts)
        return counts.astype(np.float32)


def tree_seeds(random_state: Any, n_trees: int) -> list[int]:
    """Give each tree a seed of its own, so that it does not matter which thread grows it."""
    return check_random_state(random_state).randint(2**63, size=n_trees, dtype=np.uint64).tolist()


def grow_forest(
    X: Array,
    sampler: Sampler,
    rules: Rules,
    seeds: Sequence[int],
    ranks: Callable[[Array], Array] = band_ranks,
    map_trees: Callable[..., list[Tree]] | None = None,
) -> list[Tree]:
    """Grow a tree for each seed on a float32 table. Ctrl-C takes effect between trees."""
    # Numba would compile once more for a read-only table.
    X = np.require(X, requirements=["C", "A", "W"])
    keys = X if rules.random_splits else ranks(X)
    y = sampler.y.astype(np.uint32)
    by_class = np.argsort(y, kind="stable").astype(np.uint32)

    def grow_tree(seed: int) -> Tree:
        weights = sampler.weights(seed)
        sample = by_class.compress(weights.take(by_class) > 0)
        tree, scratch = allocate(len(sample), X.shape[1], len(sampler.classes), seed)
        n_nodes, n_mixed = grow(X, keys, y, sample, weights, rules, tree, scratch)
        nodes = (array[:n_nodes].copy() for array in tree[:4])
        arrivals = tree.arrivals[: (n_nodes + 1) // 2].copy()
        return Tree._make([*nodes, tree.shares[:n_mixed].copy(), tree.gains, arrivals])

    if map_trees is None and len(X) < MIN_THREADED_ROWS:
        return [grow_tree(seed) for seed in seeds]
    return (map_trees or parallel_map)(grow_tree, seeds)


def importances(trees: Sequence[Tree]) -> Array:
    """Return each band's share of the fall in impurity, averaged over the trees that split."""
    gains = np.array([tree.gains for tree in trees])
    totals = gains.sum(axis=1, keepdims=True)
    shares = gains / np.where(totals > 0, totals, 1)
    return shares.sum(axis=0) / max(np.count_nonzero(totals), 1)
