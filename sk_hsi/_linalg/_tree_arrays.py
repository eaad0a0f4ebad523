"""What the code that grows a tree reads and writes."""

from typing import NamedTuple

import numpy as np

from ..core._blocks import Array
from ._lanes import LANES

MAX_BINS = 128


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
    """The working memory of a tree. Code that allocates nothing compiles faster.

    ``state`` is the random generator's. ``bands`` is shuffled as bands are drawn into ``drawn``,
    and ``values`` holds those bands for the node's rows, in which the k-th class that is present
    starts at ``class_starts[k]``. ``pending`` is the stack of nodes that are yet to be grown.
    """

    state: Array
    bands: Array
    drawn: Array
    class_starts: Array
    class_weights: Array
    pending: Array
    right_rows: Array
    values: Array
    histograms: Array
    sums: Array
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
    scratch = Scratch(
        state=np.array([seed], np.uint64),
        bands=np.arange(n_bands, dtype=np.intp),
        drawn=np.empty(LANES, np.intp),
        class_starts=np.zeros(n_classes + 1, np.intp),
        class_weights=np.empty(n_classes),
        pending=np.empty((n_rows, 4), np.intp),
        right_rows=np.empty(n_rows, np.uint32),
        values=np.empty((n_rows, LANES), np.float32),
        histograms=np.zeros(((n_classes + 1) * MAX_BINS, LANES), np.float32),
        sums=np.empty((2 * MAX_BINS, LANES), np.float32),
        lanes=np.empty((5, LANES), np.float32),
    )
    return tree, scratch
