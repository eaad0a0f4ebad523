"""Solve pairs of classes: on their whole kernel, or on one working set of rows after another."""

from typing import NamedTuple

import numpy as np

from ..core._blocks import Array
from ._svm_gram import Gram
from ._svm_smo import MAX_ROWS, Blocks, Pairs, advance, extremes, intercepts

SAMPLE_ROWS = 128


class Options(NamedTuple):
    """The solver's settings. ``cache_values`` is ``cache_size`` as a number of float32 values."""

    tol: float
    max_iter: int
    shrinking: bool
    cache_values: int

    @property
    def max_rows(self) -> int:
        """The most rows whose kernel is held at once."""
        return min(max(int((1.5 * self.cache_values) ** 0.5), 2 * SAMPLE_ROWS), MAX_ROWS)


def untrained(sizes: Array, places: Array, bounds: Array) -> Pairs:
    """Set up pairs from the sizes of their classes, two by two, and each row's value of ``C``."""
    labels = np.repeat(1.0 - 2 * (np.arange(len(sizes)) % 2), sizes)
    edges, limits = np.concatenate([[0], np.cumsum(sizes)]), labels * bounds
    lower, upper = np.minimum(limits, 0), np.maximum(limits, 0)
    n_iter = np.zeros(len(sizes) // 2, np.int64)
    return Pairs(
        edges, places.astype(np.uint32), lower, upper, np.zeros(len(labels)), labels, n_iter
    )


def solve_whole(gram: Gram, blocks: Blocks, pairs: Pairs, options: Options) -> None:
    """Train the pairs in place, on blocks that hold all of their kernel."""
    n_rows = int((pairs.edges[2::2] - pairs.edges[:-1:2]).max())
    cache = np.empty(max(min(n_rows**2, options.cache_values // 4), 2 * n_rows), np.float32)
    pair = 0
    while pair < len(pairs.n_iter):
        gram.check_cancelled()
        pair = advance(blocks, pairs, pair, options.tol, options.max_iter, options.shrinking, cache)
    if not np.abs(pairs.residuals).max() < 1e37:
        raise ValueError("The kernel times C overflows on X. Scale the data, or lower C.")


def _solve_part(
    gram: Gram, rows: Array, pair: Pairs, chosen: Array, options: Options, scale: float = 1
) -> Pairs:
    """Train the chosen rows of one pair, with their bounds scaled, while the others stay fixed."""
    split = np.searchsorted(chosen, pair.edges[1])
    part = Pairs(
        np.array([0, split, len(chosen)]),
        np.arange(len(chosen), dtype=np.uint32),
        pair.lower[chosen] * scale,
        pair.upper[chosen] * scale,
        pair.coefs[chosen],
        pair.residuals[chosen],
        pair.n_iter.copy(),
    )
    block = gram.block(rows[chosen])
    solve_whole(gram, Blocks(block, block, block, block), part, options)
    return part


def _sample(pair: Pairs) -> Array:
    """Return evenly spaced rows of both classes."""
    _, split, n_rows = pair.edges
    step = max(n_rows // SAMPLE_ROWS, 1)
    return np.concatenate([np.arange(0, split, step), np.arange(split, n_rows, step)])


def expected_support(gram: Gram, rows: Array, pair: Pairs, options: Options) -> float:
    """Estimate from a sample how many support vectors one pair will have."""
    chosen = _sample(pair)
    ratio = len(rows) / len(chosen)
    quick = options._replace(tol=0.1, max_iter=10 * SAMPLE_ROWS)
    part = _solve_part(gram, rows, pair, chosen, quick, ratio)
    n_support = np.count_nonzero(part.coefs)
    n_bounded = np.count_nonzero(np.abs(part.coefs) == part.upper - part.lower)
    # Rows inside the margin grow in step with the data, and rows on it more slowly.
    return float(n_bounded * ratio + (n_support - n_bounded) * ratio**0.5)


def _working_set(pair: Pairs, size: int) -> Array:
    """Return the rows that are most likely to move, which include both ends of the gap."""
    rising = np.where(pair.coefs < pair.upper, pair.residuals, -np.inf)
    falling = np.where(pair.coefs > pair.lower, -pair.residuals, -np.inf)
    intercept = intercepts(pair)[0]
    excess = np.maximum(rising - intercept, falling + intercept)
    # The rows that exceed the intercept most lie together, and training on them alone overshoots.
    # So those that exceed it are drawn at random, along with some that nearly do.
    draws = np.random.default_rng(pair.n_iter[0]).random(len(excess))
    urgency = np.minimum(excess, 0) + draws * excess[excess >= 0].mean()
    # Rows between their bounds must be able to give way to the others.
    free = np.flatnonzero(np.isfinite(rising + falling))
    if len(free) < 0.75 * size:
        urgency[free] = np.inf
    for side in (rising, falling):
        urgency[np.argpartition(side, -size // 64)[-size // 64 :]] = np.inf
    return np.sort(np.argpartition(urgency, -size)[-size:])


def solve_in_parts(gram: Gram, rows: Array, pair: Pairs, options: Options) -> None:
    """Train one pair in place, on one working set after another (Joachims, 1999).

    This takes little memory, and little time if there are few support vectors.
    """
    chosen, gap = _sample(pair), 2.0
    while True:
        aim = options._replace(tol=max(0.9 * options.tol, 0.01 * gap))
        part = _solve_part(gram, rows, pair, chosen, aim)
        changes = part.coefs - pair.coefs[chosen]
        moved = np.flatnonzero(changes)
        if not len(moved):
            return
        others = np.delete(np.arange(len(rows)), chosen)
        if len(others):
            pair.residuals[others] -= gram.times(rows[others], rows[chosen[moved]], changes[moved])
        pair.coefs[chosen], pair.residuals[chosen] = part.coefs, part.residuals
        pair.n_iter[:] = part.n_iter
        top, bottom = extremes(pair)
        gap = float(top[0] - bottom[0])
        if gap < options.tol or pair.n_iter[0] >= options.max_iter:
            return
        # At this size, a working set's kernel costs somewhat less than updating the other rows.
        size = max(int((len(moved) * len(rows) / 2) ** 0.5), SAMPLE_ROWS)
        chosen = _working_set(pair, min(size, options.max_rows, len(rows)))
