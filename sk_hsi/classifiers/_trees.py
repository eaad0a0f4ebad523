"""Decision trees as plain arrays, and the compiled code that sends rows through them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core._blocks import Array, as_float, map_rows
from ..core._threads import kernel


class Trees(NamedTuple):
    """The nodes of all the trees of a forest, each after its parent.

    A row moves from a node to ``children[node]``, or to the node after that if its value in column
    ``features[node]`` is above ``thresholds[node]``. A leaf is its own child, with an infinite
    threshold, and its class probabilities are ``shares[outcomes[node]]``.
    """

    roots: Array
    children: Array
    features: Array
    thresholds: Array
    outcomes: Array
    shares: Array


def _round_down(thresholds: Array) -> Array:
    """Return float32 thresholds that split float32 values just as these float64 ones do."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def pack(trees: Sequence[Any]) -> Trees:
    """Copy scikit-learn's ``Tree`` objects into arrays."""
    n_classes = trees[0].value.shape[2]
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])
    children = np.arange(roots[-1], dtype=np.uint32)
    features, outcomes = np.zeros_like(children), np.zeros_like(children)
    thresholds = np.full(roots[-1], np.inf)
    # All the pure leaves of a class share one row.
    shares, n_shares = [np.eye(n_classes)], n_classes
    for root, tree in zip(roots, trees, strict=False):
        splits = np.flatnonzero(tree.children_left >= 0)
        leaves = np.flatnonzero(tree.children_left < 0)
        left = root + 1 + 2 * np.arange(len(splits))
        place = np.full(tree.node_count, root)
        place[tree.children_left[splits]], place[tree.children_right[splits]] = left, left + 1
        children[place[splits]] = left
        features[place[splits]] = tree.feature[splits]
        thresholds[place[splits]] = tree.threshold[splits]
        values = tree.value[leaves, 0]
        outcome = values.argmax(axis=1)
        mixed = (values != shares[0][outcome]).any(axis=1)
        outcome[mixed] = n_shares + np.arange(mixed.sum())
        outcomes[place[leaves]] = outcome
        shares.append(values[mixed])
        n_shares += mixed.sum()
    starts = roots[:-1].astype(np.uint32)
    return Trees(starts, children, features, _round_down(thresholds), outcomes, np.vstack(shares))


@kernel
def _vote(X: Array, trees: Trees, votes: Array) -> None:
    roots, children, features, thresholds, outcomes, shares = trees
    nodes = np.empty(16, np.uint32)
    votes[:] = 0
    for root in roots:
        for start in range(0, len(X), 16):
            n = min(16, len(X) - start)
            nodes[:] = root
            moved = True
            while moved:
                moved = False
                for i in range(n):
                    node = nodes[i]
                    nodes[i] = children[node] + (X[start + i, features[node]] > thresholds[node])
                    moved |= nodes[i] != node
            for i in range(n):
                for k in range(shares.shape[1]):
                    votes[start + i, k] += shares[outcomes[nodes[i]], k]


def as_float32(X: Array) -> Array:
    """Round a table as scikit-learn's trees do, and refuse what is then not finite."""
    with np.errstate(over="ignore"):
        return as_float(X.astype(np.float32, copy=False))


def probabilities(trees: Trees, X: Array) -> Array:
    """Return the mean over the trees of each row's class probabilities."""

    def fill(block: Array, out: Array) -> None:
        _vote(as_float32(block), trees, out)
        out /= len(trees.roots)

    return map_rows(fill, X, trees.shares.shape[1:], np.float64)
