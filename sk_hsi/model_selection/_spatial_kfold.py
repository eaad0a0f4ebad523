"""Cross-validation by blocks of ground."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, GroupKFold, StratifiedGroupKFold
from sklearn.utils import check_scalar
from sklearn.utils.multiclass import type_of_target

from ..core._blocks import Array
from ..core._groups import block_ids, default_block_size
from ..core._pixels import Pixels
from ._positions import near, require_positions, rows_by_image


def has_classes(y: Any) -> bool:
    """Tell class labels from numbers to regress on, and from no target."""
    return y is not None and type_of_target(y) in ("binary", "multiclass")


def group_dealer(y: Any, n_splits: int) -> Any:
    """Return the splitter of groups that heeds classes, if one has a row for every fold."""
    stratified = has_classes(y) and np.unique(y, return_counts=True)[1].max() >= n_splits
    return StratifiedGroupKFold if stratified else GroupKFold


def blocks_of(X: Pixels, size: int | None, buffer: int) -> Array:
    """Return the block of each row, numbered from 0. By default the rows span about 50."""
    if size is None:
        area = sum((np.ptp(X.row[r]) + 1) * (np.ptp(X.col[r]) + 1) for r in rows_by_image(X))
        # Blocks much smaller than the buffer would leave nothing to train on.
        size = max(default_block_size((area, 1)), 2 * buffer + 1)
    ids = block_ids(X.row, X.col, X.col.max() + 1, (size, size))
    return np.unique(X.image.astype(np.int64) << 40 | ids, return_inverse=True)[1]


class SpatialKFold(BaseCrossValidator):
    """Folds of square blocks, with a buffer between training and test pixels.

    Every row is tested once. Blocks are dealt so that each fold gets its share of each class. It
    reads positions from `Pixels`, and works as ``cv=`` anywhere in scikit-learn.

    Parameters
    ----------
    n_splits : int, default=5
    buffer : int, default=3
        Training pixels within this many rows and columns of a test pixel are left out. Make it at
        least the reach of the pipeline's spatial steps.
    block_size : int, optional
        The side of a block in pixels; by default such that there are about 50.
    random_state : int, RandomState or None, default=0

    References
    ----------
    Roberts et al., "Cross-validation strategies for data with temporal, spatial, hierarchical, or
    phylogenetic structure", Ecography, 2017.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import SpatialKFold, to_pixels
    >>> X = to_pixels(np.ones((1, 8, 3)))
    >>> folds = SpatialKFold(2, buffer=1, block_size=4).split(X)
    >>> sorted((train.tolist(), test.tolist()) for train, test in folds)
    [([0, 1, 2], [4, 5, 6, 7]), ([5, 6, 7], [0, 1, 2, 3])]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        buffer: int = 3,
        block_size: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_splits = check_scalar(n_splits, "n_splits", Integral, min_val=2)
        self.buffer = check_scalar(buffer, "buffer", Integral, min_val=0)
        if block_size is not None:
            check_scalar(block_size, "block_size", Integral, min_val=1)
        self.block_size = block_size
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds."""
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the training and the test rows of each fold. ``groups`` is not used."""
        pixels = require_positions(X, "SpatialKFold")
        blocks = blocks_of(pixels, self.block_size, self.buffer)
        if blocks.max() + 1 < self.n_splits:
            raise ValueError(
                f"The pixels lie in {blocks.max() + 1} block(s), too few for {self.n_splits} "
                "folds. Lower n_splits, buffer or block_size."
            )
        dealer = group_dealer(y, self.n_splits)
        folds = dealer(self.n_splits, shuffle=True, random_state=self.random_state)
        for _, test in folds.split(blocks, y, blocks):
            yield training_rows(pixels, test, self.buffer), test


def training_rows(X: Pixels, test: Array, buffer: int) -> Array:
    """Return the rows that lie further than ``buffer`` from every test row."""
    tested = np.zeros(len(X), bool)
    tested[test] = True
    train = np.flatnonzero(~near(X, tested, buffer))
    if not len(train):
        raise ValueError(f"A buffer of {buffer} leaves nothing to train on; use larger blocks.")
    return train
