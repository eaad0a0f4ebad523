"""Decision trees as plain arrays, and the compiled code that sends rows through them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._linalg._forest_growth import as_float32
from .._linalg._tree_arrays import Tree
from .._utils._threads import kernel
from ..core._blocks import MAX_TASKS, Array, float_dtype, map_rows, rows_per_block

# This many rows walk a tree together: their reads overlap, and their values stay in the cache.
TILE_ROWS = 512
# Rows that have reached a leaf are set aside after this many steps; doing so costs about one more.
STRIDE = 3
MAX_STRIDE = 64
# Fewer walks of one row through one tree than this take less time than waking a thread.
WALKS_PER_TASK = 16_000


class Trees(NamedTuple):
    """The nodes of all the trees of a forest, each after its parent.

    A row moves from a node to ``children[node]``, or to the node after that if its value in column
    ``features[node]`` is above ``thresholds[node]``. A leaf is its own child, with an infinite
    threshold, and its class probabilities are ``shares[outcomes[node]]``. ``shares`` starts
    with the identity, so the outcome of a pure leaf is its class. ``strides`` affects speed alone:
    it is the depth at which a good part of each tree's training rows have reached a leaf.
    """

    roots: Array
    strides: Array
    children: Array
    features: Array
    thresholds: Array
    outcomes: Array
    shares: Array


def _round_down(thresholds: Array) -> Array:
    """Return float32 thresholds that split float32 values just as these float64 ones do."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def from_stock(tree: Any, powers: Array) -> Tree:
    """Copy one of scikit-learn's ``Tree`` objects, undoing the bands' magnification."""
    splits = np.flatnonzero(tree.children_left >= 0)
    leaves = np.flatnonzero(tree.children_left < 0)
    left = 1 + 2 * np.arange(len(splits))
    place = np.zeros(tree.node_count, np.intp)
    place[tree.children_left[splits]], place[tree.children_right[splits]] = left, left + 1
    children = np.arange(tree.node_count, dtype=np.uint32)
    features, outcomes = np.zeros_like(children), np.zeros_like(children)
    thresholds = np.full(tree.node_count, np.inf)
    children[place[splits]] = left
    features[place[splits]] = tree.feature[splits]
    thresholds[place[splits]] = tree.threshold[splits]
    values = tree.value[leaves, 0]
    outcome = values.argmax(axis=1)
    mixed = (values != np.eye(values.shape[1])[outcome]).any(axis=1)
    outcome[mixed] = values.shape[1] + np.arange(mixed.sum())
    outcomes[place[leaves]] = outcome
    return Tree(
        children,
        features,
        _round_down(np.ldexp(thresholds, -powers[features])),
        outcomes,
        values[mixed],
        tree.compute_feature_importances(normalize=False),
        np.bincount(tree.compute_node_depths()[leaves] - 1, tree.n_node_samples[leaves]),
    )


def _first_stride(tree: Tree) -> int:
    arrived = tree.arrivals.cumsum()
    return min(int(arrived.searchsorted(0.35 * arrived[-1])), MAX_STRIDE)


def pack(trees: Sequence[Tree]) -> Trees:
    """Join trees end to end."""
    n_classes = trees[0].shares.shape[1]
    sizes = [len(tree.children) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.uint32)
    earlier_mixed = np.cumsum([0, *(len(tree.shares) for tree in trees[:-1])], dtype=np.uint32)
    outcomes = np.concatenate([tree.outcomes for tree in trees])
    return Trees(
        roots,
        np.array([_first_stride(tree) for tree in trees], np.uint32),
        np.concatenate([tree.children for tree in trees]) + roots.repeat(sizes),
        np.concatenate([tree.features for tree in trees]),
        np.concatenate([tree.thresholds for tree in trees]),
        np.where(outcomes < n_classes, outcomes, outcomes + earlier_mixed.repeat(sizes)),
        np.vstack([np.eye(n_classes), *(tree.shares for tree in trees)]),
    )


def check_trees(arrays: Any, n_features: int, n_classes: int) -> Trees:
    """Return trees from a file once it is certain that every walk stays inside them, and ends."""

    def require(condition: Any, fault: str) -> None:
        if not condition:
            raise ValueError(f"The saved forest is damaged: {fault}.")

    require(isinstance(arrays, dict) and set(arrays) == set(Trees._fields), "its arrays are wrong")
    native = {}
    for name, array in arrays.items():
        dtype = {"thresholds": np.float32, "shares": np.float64}.get(name, np.uint32)
        require(
            isinstance(array, np.ndarray)
            and np.can_cast(array.dtype, dtype, "equiv")
            and array.ndim == (2 if name == "shares" else 1)
            and array.size,
            f"its {name} have the wrong type or shape",
        )
        native[name] = np.ascontiguousarray(array, dtype)
    roots, strides, children, features, thresholds, outcomes, shares = trees = Trees(**native)
    n_nodes = len(children)
    require(
        len(features) == len(thresholds) == len(outcomes) == n_nodes and len(strides) == len(roots),
        "its arrays differ in length",
    )
    require(roots.max() < n_nodes and strides.max() <= MAX_STRIDE, "a tree starts out of range")
    nodes = np.arange(n_nodes)
    leaves = (children == nodes) & (thresholds == np.inf)
    splits = (children > nodes) & (children < n_nodes - 1) & np.isfinite(thresholds)
    require((leaves | splits).all(), "a node is neither a leaf nor a split into later nodes")
    require(features.max() < n_features, "a node reads a band that does not exist")
    require(
        outcomes.max() < len(shares)
        and shares.shape[1] == n_classes <= len(shares)
        and np.array_equal(shares[:n_classes], np.eye(n_classes))
        and ((shares >= 0) & (shares <= 1)).all()
        and np.allclose(shares.sum(axis=1), 1),
        "its leaves do not hold probabilities of its classes",
    )
    return trees


@kernel
def _vote(X: Array, trees: Trees, enough: float, votes: Array) -> None:
    """Average the trees' probabilities; a row stops once a class has more than ``enough`` votes.

    All the rows take each step together and without a branch, since the processor cannot guess
    which way a row goes. Unsigned indices spare Numba its test for negative ones.
    """
    roots, strides, children, features, thresholds, outcomes, shares = trees
    n_classes = shares.shape[1]
    undecided = np.arange(len(X)).astype(np.uint32)
    rows, nodes = np.empty_like(undecided), np.empty_like(undecided)
    leaves = np.empty_like(undecided)
    n_undecided = len(X)
    votes[:] = 0
    for tree in range(len(roots)):
        n_walking, stride = n_undecided, int(strides[tree])
        for i in range(n_walking):
            rows[i], nodes[i] = undecided[i], roots[tree]
        while n_walking:
            for _ in range(stride - 1):
                for i in range(n_walking):
                    node = nodes[i]
                    nodes[i] = children[node] + (X[rows[i], features[node]] > thresholds[node])
            kept = 0
            for i in range(n_walking):
                row, node = rows[i], nodes[i]
                node = np.uint32(children[node] + (X[row, features[node]] > thresholds[node]))
                rows[np.uint64(kept)], nodes[np.uint64(kept)], leaves[row] = row, node, node
                kept += children[node] != node
            n_walking, stride = kept, STRIDE
        # Adding in the order of the trees gives scikit-learn's sums to the last bit.
        kept = 0
        for i in range(n_undecided):
            row = undecided[i]
            outcome = outcomes[leaves[row]]
            if outcome < n_classes:
                votes[row, outcome] += 1
                most = votes[row, outcome]
            else:
                most = 0.0
                for k in range(n_classes):
                    votes[row, k] += shares[outcome, k]
                    most = max(most, votes[row, k])
            undecided[np.uint64(kept)] = row
            kept += most <= enough
        n_undecided = kept
    for row in range(len(X)):
        for k in range(n_classes):
            votes[row, k] /= len(roots)


@kernel
def _probabilities(X: Array, trees: Trees, out: Array) -> None:
    for start in range(0, len(X), TILE_ROWS):
        _vote(X[start : start + TILE_ROWS], trees, np.inf, out[start : start + TILE_ROWS])


@kernel
def _winners(X: Array, trees: Trees, out: Array) -> None:
    # No class can catch up with one that has over half the votes. The excess covers rounding.
    majority = 0.500001 * len(trees.roots)
    votes = np.empty((min(len(X), TILE_ROWS), trees.shares.shape[1]))
    for start in range(0, len(X), TILE_ROWS):
        tile = X[start : start + TILE_ROWS]
        _vote(tile, trees, majority, votes[: len(tile)])
        for row in range(len(tile)):
            best, most = 0, 0.0
            for k in range(votes.shape[1]):
                best = k if votes[row, k] > most else best
                most = max(most, votes[row, k])
            out[start + row] = best


def _map(walk: Any, trees: Trees, X: Array, shape: tuple[int, ...], dtype: Any) -> Array:
    """Run a kernel on blocks small enough that even one line of a scan is shared among threads."""
    least = max(WALKS_PER_TASK // len(trees.roots), 128)
    n_blocks = min(max(len(X) // least, 1), MAX_TASKS)
    size = min(-(-len(X) // n_blocks), rows_per_block(X.shape[1]))
    single = as_float32 if float_dtype(X.dtype) == np.float64 else np.asarray
    return map_rows(lambda block, out: walk(single(block), trees, out), X, shape, dtype, size)


def probabilities(trees: Trees, X: Array) -> Array:
    """Return the mean over the trees of each row's class probabilities."""
    return _map(_probabilities, trees, X, trees.shares.shape[1:], np.float64)


def winners(trees: Trees, X: Array) -> Array:
    """Return the number of each row's most probable class: the first, if several tie."""
    return _map(_winners, trees, X, (), np.intp)
