"""Grow one classification tree in compiled code, trying up to ``LANES`` bands at a time.

The best split is sought among the edges of equal bins of each band's ranks. The bins span only the
rows of the node, so they get finer with depth and any two different values can be parted.
"""

from typing import NamedTuple

import numpy as np

from .._utils._threads import kernel
from ..core._blocks import Array
from ._lanes import LANES, gather, load, splat, store, where_above

# Scoring a node's bins takes about as long as filling them if there are this many for each row
# of an average class.
BINS_PER_ROW = 2
MIN_BINS = 16
MAX_BINS = 128
# The rows of Scratch.lanes, which holds these for each of the bands that are being tried.
GAIN, BIN, LOW, HIGH, CUT = range(5)


class Rules(NamedTuple):
    """How a tree chooses its splits and when it stops, in numbers of bands and distinct rows."""

    random_splits: bool
    max_features: int
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_impurity_decrease: float


class Tree(NamedTuple):
    """The nodes of a tree, laid out as prediction reads them, with the root first.

    A leaf's outcome is its class or, if it is mixed, the number of classes plus its row in
    ``shares``. ``gains`` is the fall in impurity due to each band, and ``arrivals`` the number
    of rows whose leaf lies at each depth.
    """

    children: Array
    features: Array
    thresholds: Array
    outcomes: Array
    shares: Array
    gains: Array
    arrivals: Array


class Scratch(NamedTuple):
    """The working memory of a tree. Compiled code that allocates nothing compiles faster."""

    state: Array
    bands: Array
    drawn: Array
    class_ends: Array
    class_weights: Array
    pending: Array
    right_rows: Array
    values: Array
    histograms: Array
    sums: Array
    bins: Array
    lanes: Array


def allocate(n_rows: int, n_bands: int, n_classes: int, seed: int) -> tuple[Tree, Scratch]:
    """Return room for the largest tree that can grow on this many rows."""
    tree = Tree(
        children=np.empty(2 * n_rows, np.uint32),
        features=np.empty(2 * n_rows, np.uint32),
        thresholds=np.empty(2 * n_rows, np.float32),
        outcomes=np.empty(2 * n_rows, np.uint32),
        shares=np.empty((n_rows // 2, n_classes)),
        gains=np.zeros(n_bands),
        arrivals=np.zeros(n_rows, np.intp),
    )
    n_bins = min(MAX_BINS, max(BINS_PER_ROW * n_rows // 2, MIN_BINS))
    scratch = Scratch(
        state=np.array([seed], np.uint64),
        bands=np.arange(n_bands, dtype=np.intp),
        drawn=np.empty(LANES, np.intp),
        class_ends=np.zeros(n_classes + 1, np.intp),
        class_weights=np.empty(n_classes),
        pending=np.empty((n_rows, 4), np.intp),
        right_rows=np.empty(n_rows, np.uint32),
        values=np.empty((n_rows, LANES), np.float32),
        histograms=np.zeros(((n_classes + 1) * n_bins, LANES), np.float32),
        sums=np.empty((2 * n_bins, LANES), np.float32),
        bins=np.empty((1, LANES), np.uint32),
        lanes=np.empty((5, LANES), np.float32),
    )
    return tree, scratch


@kernel
def _uniform(state: Array) -> float:
    """Draw from [0, 1) with Knuth's 64-bit linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) * 2.0**-53


@kernel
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


@kernel
def _fill_bins(
    rows: Array, weights: Array, n_classes: int, n_bins: int, n_lanes: int, count: bool, s: Scratch
) -> None:
    """Add the node's rows to equal bins, of which the first and the last are never empty."""
    low, one = load(s.lanes, LOW), splat(1)
    span = load(s.lanes, HIGH) - low
    scale = splat(n_bins - 0.5) / where_above(span, one, span, one)
    store(s.lanes, CUT, scale)
    histograms, bins = s.histograms, s.bins
    for k in range(n_classes):
        first, counts = np.uint64(k * n_bins), np.uint64(n_classes * n_bins)
        for i in range(s.class_ends[k], s.class_ends[k + 1]):
            store(bins, 0, (load(s.values, i) - low) * scale)
            weight = weights[rows[np.uint64(i)]]
            for lane in range(n_lanes):
                histograms[first + bins[0, lane], lane] += weight
            if count:
                for lane in range(n_lanes):
                    histograms[counts + bins[0, lane], lane] += np.float32(1)


@kernel
def _fill_sides(rows: Array, weights: Array, n_classes: int, count: bool, s: Scratch) -> None:
    """Draw a threshold for each lane, and add the node's rows to the two bins that it makes."""
    for lane in range(LANES):
        low, high = np.float64(s.lanes[LOW, lane]), np.float64(s.lanes[HIGH, lane])
        drawn = np.float32(low + _uniform(s.state) * (high - low))
        s.lanes[CUT, lane] = drawn if low <= drawn < high else low
    cut, zero, one = load(s.lanes, CUT), splat(0), splat(1)
    n_right = zero
    for k in range(n_classes):
        left, right = zero, zero
        for i in range(s.class_ends[k], s.class_ends[k + 1]):
            above = where_above(load(s.values, i), cut, one, zero)
            weight = splat(weights[rows[np.uint64(i)]])
            left, right = left + (one - above) * weight, right + above * weight
            n_right = n_right + above
        store(s.histograms, 2 * k, left)
        store(s.histograms, 2 * k + 1, right)
    if count:
        store(s.histograms, 2 * n_classes, splat(len(rows)) - n_right)
        store(s.histograms, 2 * n_classes + 1, n_right)


@kernel
def _find_split(
    keys: Array, rows: Array, weights: Array, n_classes: int, rules: Rules, s: Scratch
) -> tuple[float, int, float]:
    """Return the gain, band and highest left key of the best split; the gain is -1 if none."""
    n_bands, bands, lanes = keys.shape[1], s.bands, s.lanes
    n_bins = min(max(BINS_PER_ROW * len(rows) // n_classes, MIN_BINS), MAX_BINS)
    n_bins = 2 if rules.random_splits else n_bins
    count = rules.min_samples_leaf > 1
    gain, band, cut = -1.0, 0, 0.0
    n_tried, any_varies = 0, False
    # As in scikit-learn, bands are drawn beyond max_features until one is not constant.
    while n_tried < (rules.max_features if any_varies else n_bands):
        n_lanes = min(
            (rules.max_features if n_tried < rules.max_features else n_bands) - n_tried, LANES
        )
        for i in range(n_tried, n_tried + n_lanes):
            other = i + int(_uniform(s.state) * (n_bands - i))
            bands[i], bands[other] = bands[other], bands[i]
        drawn = s.drawn
        for lane in range(LANES):
            drawn[lane] = bands[n_tried + min(lane, n_lanes - 1)]
        low, high = splat(np.inf), splat(-np.inf)
        for i in range(len(rows)):
            values = gather(keys, rows[i] * n_bands, drawn)
            store(s.values, i, values)
            low = where_above(low, values, values, low)
            high = where_above(values, high, values, high)
        store(lanes, LOW, low)
        store(lanes, HIGH, high)
        if rules.random_splits:
            _fill_sides(rows, weights, n_classes, count, s)
        else:
            _fill_bins(rows, weights, n_classes, n_bins, n_lanes, count, s)
        _score(s.histograms, n_classes, n_bins, rules.min_samples_leaf, s.sums, lanes)
        best = -1
        for lane in range(n_lanes):
            if lanes[LOW, lane] < lanes[HIGH, lane] and (
                n_tried < rules.max_features or not any_varies
            ):
                any_varies = True
                if lanes[GAIN, lane] > gain:
                    gain, best = lanes[GAIN, lane], lane
        if best >= 0:
            band = drawn[best]
            cut = lanes[CUT, best] if rules.random_splits else _last_rank(lanes, best)
        n_tried += n_lanes
    return gain, band, cut


@kernel
def _last_rank(lanes: Array, lane: int) -> float:
    """Return the highest rank that `_fill_bins` puts in a lane's best bin or below it."""
    scale, edge = lanes[CUT, lane], lanes[BIN, lane] + np.float32(1)
    steps = int(edge / scale) + 1
    while np.float32(steps) * scale >= edge:
        steps -= 1
    return lanes[LOW, lane] + steps


@kernel
def _partition(
    X: Array, keys: Array, rows: Array, band: int, cut: float, right_rows: Array
) -> tuple[int, float]:
    """Move the left rows to the front, in order; return their number and the gap's midpoint."""
    n_left, n_right = 0, 0
    for i in range(len(rows)):
        row = rows[i]
        rows[np.uint64(n_left)], right_rows[np.uint64(n_right)] = row, row
        goes_left = keys[row, np.uint64(band)] <= cut
        n_left += goes_left
        n_right += not goes_left
    below, above = rows[0], right_rows[0]
    highest, lowest = keys[below, band], keys[above, band]
    for i in range(n_left):
        key = keys[rows[i], np.uint64(band)]
        if key > highest:
            highest, below = key, rows[i]
    for i in range(n_right):
        rows[np.uint64(n_left + i)] = right_rows[i]
        key = keys[right_rows[i], np.uint64(band)]
        if key < lowest:
            lowest, above = key, right_rows[i]
    middle = np.float32((np.float64(X[below, band]) + np.float64(X[above, band])) / 2)
    return n_left, np.float64(middle if middle < X[above, band] else X[below, band])


@kernel
def grow(
    X: Array,
    keys: Array,
    y: Array,
    sample: Array,
    weights: Array,
    rules: Rules,
    tree: Tree,
    s: Scratch,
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
            s.class_weights[n_classes], s.class_ends[n_classes + 1] = weight, i
            node_weight += weight
            n_classes += 1
        all_weight = max(all_weight, node_weight)
        gain, band, cut = -1.0, 0, 0.0
        if n_classes > 1 and depth < rules.max_depth and len(rows) >= rules.min_samples_split:
            gain, band, cut = _find_split(keys, rows, weights, n_classes, rules, s)
        if gain >= rules.min_impurity_decrease * all_weight:
            n_left, middle = _partition(X, keys, rows, band, cut, s.right_rows)
            tree.children[node], tree.features[node], tree.outcomes[node] = n_nodes, band, 0
            tree.thresholds[node] = cut if rules.random_splits else middle
            tree.gains[band] += gain
            right = s.pending[n_pending]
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
                tree.shares[n_mixed, y[rows[s.class_ends[k]]]] = s.class_weights[k] / node_weight
            tree.outcomes[node] = tree.shares.shape[1] + n_mixed
            n_mixed += 1
        if n_pending == 0:
            return n_nodes, n_mixed
        n_pending -= 1
        right = s.pending[n_pending]
        node, start, stop, depth = right[0], right[1], right[2], right[3]
