"""Grow one classification tree in compiled code, trying up to ``LANES`` bands at a time.

The best split is sought among the edges of equal bins of each band's ranks. The bins span only the
rows of the node, so they get finer with depth and any two different values can be parted.
"""

import numpy as np
from numba.extending import register_jitable

from .._utils._threads import kernel
from ..core._blocks import Array
from ._lanes import LANES, add_at, gather, load, splat, store, where_above
from ._tree_arrays import Rules, Scratch, Tree

# Scoring costs a step for each bin and class, so a node gets bins by the size of its mean class.
BINS_PER_ROW = 2
MIN_BINS = 16
# The rows of Scratch.lanes, which holds these for each of the bands that are being tried.
GAIN, BIN, LOW, HIGH, CUT = range(5)

# A part of the kernel has no entry point from Python, which would take as long again to compile.
_part = register_jitable(error_model="numpy", forceinline=True)


@_part
def _uniform(state: Array) -> float:
    """Draw from [0, 1) with Knuth's 64-bit linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) * 2.0**-53


@_part
def _score(
    histograms: Array, n_classes: int, n_bins: int, min_rows: int, sums: Array, lanes: Array
) -> None:
    """Write each lane's largest fall in weighted Gini impurity, and its bin, into ``lanes``.

    ``histograms`` holds the bins of each class in turn, then those of the row counts if
    ``min_rows`` is above 1. It is left zeroed. A lane without an allowed split scores -1.
    """
    zero, last = splat(0), n_bins - 1
    # sums[b] is the weight up to bin b, and sums[n_bins + b] the sum of the squared excesses.
    for b in range(2 * n_bins):
        store(sums, b, zero)
    for k in range(n_classes):
        left = zero
        for b in range(n_bins):
            left = left + load(histograms, k * n_bins + b)
            store(histograms, k * n_bins + b, left)
            store(sums, b, load(sums, b) + left)
    total = load(sums, last)
    # Squaring a class's excess over its share, not its weight, keeps float32 accurate enough.
    for k in range(n_classes):
        share = load(histograms, k * n_bins + last) / total
        for b in range(n_bins):
            excess = load(histograms, k * n_bins + b) - share * load(sums, b)
            store(sums, n_bins + b, load(sums, n_bins + b) + excess * excess)
            store(histograms, k * n_bins + b, zero)
    none, n_left, n_rows, too_few = splat(-1), zero, zero, splat(min_rows - 1)
    counts = n_classes * n_bins
    if min_rows > 1:
        for b in range(n_bins):
            n_rows = n_rows + load(histograms, counts + b)
    best_gain, best_bin, rounding = none, zero, total * splat(1e-7)
    for b in range(last):
        left = load(sums, b)
        spread = left * (total - left) / total
        gain = where_above(spread, rounding, load(sums, n_bins + b) / spread, zero)
        if min_rows > 1:
            n_left = n_left + load(histograms, counts + b)
            store(histograms, counts + b, zero)
            gain = where_above(n_left, too_few, gain, none)
            gain = where_above(n_rows - n_left, too_few, gain, none)
        best_bin = where_above(gain, best_gain, splat(b), best_bin)
        best_gain = where_above(gain, best_gain, gain, best_gain)
    store(histograms, counts + last, zero)
    store(lanes, GAIN, best_gain)
    store(lanes, BIN, best_bin)


@_part
def _fill_bins(
    rows: Array,
    weights: Array,
    n_classes: int,
    n_bins: int,
    n_lanes: int,
    count: bool,
    scratch: Scratch,
) -> None:
    """Add the node's rows to equal bins, of which the first and the last are never empty."""
    low, one = load(scratch.lanes, LOW), splat(1)
    span = load(scratch.lanes, HIGH) - low
    scale = splat(n_bins - 0.5) / where_above(span, one, span, one)
    store(scratch.lanes, CUT, scale)
    for k in range(n_classes):
        for i in range(scratch.class_starts[k], scratch.class_starts[k + 1]):
            bins = (load(scratch.values, i) - low) * scale
            add_at(scratch.histograms, k * n_bins, bins, weights[rows[np.uint64(i)]], n_lanes)
            if count:
                add_at(scratch.histograms, n_classes * n_bins, bins, 1, n_lanes)


@_part
def _fill_sides(rows: Array, weights: Array, n_classes: int, count: bool, scratch: Scratch) -> None:
    """Draw a threshold for each lane, and add the node's rows to the two bins that it makes."""
    for lane in range(LANES):
        low, high = np.float64(scratch.lanes[LOW, lane]), np.float64(scratch.lanes[HIGH, lane])
        drawn = np.float32(low + _uniform(scratch.state) * (high - low))
        scratch.lanes[CUT, lane] = drawn if low <= drawn < high else low
    cut, zero, one = load(scratch.lanes, CUT), splat(0), splat(1)
    n_right = zero
    for k in range(n_classes):
        left, right = zero, zero
        for i in range(scratch.class_starts[k], scratch.class_starts[k + 1]):
            above = where_above(load(scratch.values, i), cut, one, zero)
            weight = splat(weights[rows[np.uint64(i)]])
            left, right = left + (one - above) * weight, right + above * weight
            n_right = n_right + above
        store(scratch.histograms, 2 * k, left)
        store(scratch.histograms, 2 * k + 1, right)
    if count:
        store(scratch.histograms, 2 * n_classes, splat(len(rows)) - n_right)
        store(scratch.histograms, 2 * n_classes + 1, n_right)


@_part
def _find_split(
    keys: Array, rows: Array, weights: Array, n_classes: int, rules: Rules, scratch: Scratch
) -> tuple[float, int, float]:
    """Return the gain, band and highest left key of the best split; the gain is -1 if none."""
    n_bands, bands, lanes = keys.shape[1], scratch.bands, scratch.lanes
    n_bins = min(max(BINS_PER_ROW * len(rows) // n_classes, MIN_BINS), len(scratch.sums) // 2)
    n_bins = 2 if rules.random_splits else n_bins
    count = rules.min_samples_leaf > 1
    gain, band, cut = -1.0, 0, 0.0
    n_tried, any_varies = 0, False
    # As in scikit-learn, bands are drawn beyond max_features until one is not constant.
    while n_tried < (rules.max_features if any_varies else n_bands):
        beyond = n_tried >= rules.max_features
        n_lanes = min((n_bands if beyond else rules.max_features) - n_tried, LANES)
        for i in range(n_tried, n_tried + n_lanes):
            other = i + int(_uniform(scratch.state) * (n_bands - i))
            bands[i], bands[other] = bands[other], bands[i]
        drawn = scratch.drawn
        for lane in range(LANES):
            drawn[lane] = bands[n_tried + min(lane, n_lanes - 1)]
        low, high = splat(np.inf), splat(-np.inf)
        for i in range(len(rows)):
            values = gather(keys, rows[i] * n_bands, drawn)
            store(scratch.values, i, values)
            low = where_above(low, values, values, low)
            high = where_above(values, high, values, high)
        store(lanes, LOW, low)
        store(lanes, HIGH, high)
        if rules.random_splits:
            _fill_sides(rows, weights, n_classes, count, scratch)
        else:
            _fill_bins(rows, weights, n_classes, n_bins, n_lanes, count, scratch)
        _score(scratch.histograms, n_classes, n_bins, rules.min_samples_leaf, scratch.sums, lanes)
        best = -1
        for lane in range(n_lanes):
            if lanes[LOW, lane] < lanes[HIGH, lane] and not (beyond and any_varies):
                any_varies = True
                if lanes[GAIN, lane] > gain:
                    gain, best = lanes[GAIN, lane], lane
        if best >= 0:
            band = drawn[best]
            cut = lanes[CUT, best] if rules.random_splits else _last_rank(lanes, best)
        n_tried += n_lanes
    return gain, band, cut


@_part
def _last_rank(lanes: Array, lane: int) -> float:
    """Return the highest rank that `_fill_bins` puts in a lane's best bin or below it."""
    scale, edge = lanes[CUT, lane], lanes[BIN, lane] + np.float32(1)
    steps = int(edge / scale) + 1
    while np.float32(steps) * scale >= edge:
        steps -= 1
    return lanes[LOW, lane] + steps


@_part
def _partition(keys: Array, rows: Array, band: int, cut: float, right_rows: Array) -> int:
    """Move the rows that go left to the front, keeping both sides in order, and count them."""
    n_left, n_right = 0, 0
    for i in range(len(rows)):
        row = rows[i]
        rows[np.uint64(n_left)], right_rows[np.uint64(n_right)] = row, row
        goes_left = keys[row, np.uint64(band)] <= cut
        n_left += goes_left
        n_right += not goes_left
    for i in range(n_right):
        rows[np.uint64(n_left + i)] = right_rows[i]
    return n_left


@_part
def _midpoint(X: Array, ranks: Array, rows: Array, n_left: int, band: int) -> float:
    """Return the threshold halfway between the two sides of a partition."""
    # The ranks are searched, not the values, because they are still in the cache.
    below, above, highest, lowest = rows[0], rows[0], -np.inf, np.inf
    for i in range(n_left):
        rank = ranks[rows[i], np.uint64(band)]
        below, highest = rows[i] if rank > highest else below, max(highest, rank)
    for i in range(n_left, len(rows)):
        rank = ranks[rows[i], np.uint64(band)]
        above, lowest = rows[i] if rank < lowest else above, min(lowest, rank)
    middle = np.float32((np.float64(X[below, band]) + np.float64(X[above, band])) / 2)
    return np.float64(middle if middle < X[above, band] else X[below, band])


@kernel
def grow(
    X: Array,
    keys: Array,
    y: Array,
    sample: Array,
    weights: Array,
    rules: Rules,
    tree: Tree,
    scratch: Scratch,
) -> tuple[int, int]:
    """Grow a tree, and return its numbers of nodes and of mixed leaves.

    ``sample`` lists the rows that have weight, sorted by class, and is reordered. ``keys`` is
    ``X`` for random splits, and otherwise the ranks of its values within each band.
    """
    n_nodes, n_mixed, n_pending, all_weight = 1, 0, 0, 0.0
    node, start, stop, depth = 0, 0, len(sample), 0
    while True:
        rows = sample[start:stop]
        n_classes, i, node_weight = 0, 0, 0.0
        while i < len(rows):
            label, weight = y[rows[i]], 0.0
            while i < len(rows) and y[rows[np.uint64(i)]] == label:
                weight += weights[rows[np.uint64(i)]]
                i += 1
            scratch.class_weights[n_classes], scratch.class_starts[n_classes + 1] = weight, i
            node_weight += weight
            n_classes += 1
        all_weight = max(all_weight, node_weight)
        gain, band, cut = -1.0, 0, 0.0
        if n_classes > 1 and depth < rules.max_depth and len(rows) >= rules.min_samples_split:
            gain, band, cut = _find_split(keys, rows, weights, n_classes, rules, scratch)
        if gain >= rules.min_impurity_decrease * all_weight:
            n_left = _partition(keys, rows, band, cut, scratch.right_rows)
            tree.children[node], tree.features[node], tree.outcomes[node] = n_nodes, band, 0
            tree.thresholds[node] = (
                cut if rules.random_splits else _midpoint(X, keys, rows, n_left, band)
            )
            tree.gains[band] += gain
            right = scratch.pending[n_pending]
            right[0], right[1], right[2], right[3] = n_nodes + 1, start + n_left, stop, depth + 1
            node, stop, depth = n_nodes, start + n_left, depth + 1
            n_nodes, n_pending = n_nodes + 2, n_pending + 1
            continue
        tree.children[node], tree.features[node], tree.thresholds[node] = node, 0, np.inf
        tree.outcomes[node] = y[rows[0]]
        tree.arrivals[depth] += len(rows)
        if n_classes > 1:
            for k in range(tree.shares.shape[1]):
                tree.shares[n_mixed, k] = 0
            for k in range(n_classes):
                tree.shares[n_mixed, y[rows[scratch.class_starts[k]]]] = (
                    scratch.class_weights[k] / node_weight
                )
            tree.outcomes[node] = tree.shares.shape[1] + n_mixed
            n_mixed += 1
        if n_pending == 0:
            return n_nodes, n_mixed
        n_pending -= 1
        right = scratch.pending[n_pending]
        node, start, stop, depth = right[0], right[1], right[2], right[3]
