"""Cross-validation by blocks of ground."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, GroupKFold, StratifiedGroupKFold
from sklearn.utils import check_random_state, check_scalar

from ..core._blocks import Array
from ..core._classes import Target, has_classes, known_target
from ..core._pixels import Pixels
from ..core._positions import beyond_buffer, blocks_of, require_positions


def group_k_fold(
    y: Any, n_splits: int, target: Target = "auto", **options: Any
) -> BaseCrossValidator:
    """Return a splitter of whole groups, stratified if some class has a row for every fold."""
    stratified = has_classes(y, target) and np.unique(y, return_counts=True)[1].max() >= n_splits
    splitter = StratifiedGroupKFold if stratified else GroupKFold
    return splitter(n_splits, **options)


class _BlockSplitter(BaseCrossValidator):
    """Tests whole blocks, and keeps a buffer around them out of training."""

    n_splits: int

    def __init__(self, block_size: int | None, buffer: int, random_state: Any) -> None:
        if block_size is not None:
            check_scalar(block_size, "block_size", Integral, min_val=1)
        self.block_size = block_size
        self.buffer = check_scalar(buffer, "buffer", Integral, min_val=0)
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits."""
        return self.n_splits

    def _blocks(self, X: Any) -> Array:
        return blocks_of(require_positions(X, type(self).__name__), self.block_size, self.buffer)

    def _training_rows(self, X: Pixels, test: Array) -> Array:
        tested = np.zeros(len(X), bool)
        tested[test] = True
        if not len(train := beyond_buffer(X, tested, self.buffer)):
            raise ValueError(
                f"A buffer of {self.buffer} leaves nothing to train on; use larger blocks."
            )
        return train


class SpatialKFold(_BlockSplitter):
    """Folds of square blocks, with a buffer between training and test pixels.

    Every row is tested once. Each fold gets blocks with about its share of each class or, for
    values, of the rows. It reads positions from `Pixels`, and works as ``cv=`` anywhere in
    scikit-learn.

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
        super().__init__(block_size, buffer, random_state)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the training and the test rows of each fold. ``groups`` is not used."""
        blocks = self._blocks(X)
        if blocks.max() + 1 < self.n_splits:
            raise ValueError(
                f"The pixels lie in {blocks.max() + 1} block(s), too few for {self.n_splits} "
                "folds. Lower n_splits, buffer or block_size."
            )
        folds = group_k_fold(
            y, self.n_splits, known_target(X), shuffle=True, random_state=self.random_state
        )
        for _, test in folds.split(blocks, y, blocks):
            yield self._training_rows(X, test), test


class SpatialShuffleSplit(_BlockSplitter):
    """Random draws of square blocks for training; the other blocks are tested.

    Blocks are drawn without regard to class, so a small class may lie wholly on one side. It reads
    positions from `Pixels`, and works as ``cv=`` anywhere in scikit-learn.

    Parameters
    ----------
    n_splits : int, default=10
    train_size : float, default=0.5
        The share that is drawn for training, of the blocks in which a row lies.
    block_size : int, optional
        The side of a block in pixels; by default such that there are about 50.
    buffer : int, default=3
        Training pixels within this many rows and columns of a test pixel are left out.
    random_state : int, RandomState or None, default=0

    References
    ----------
    Roberts et al., "Cross-validation strategies for data with temporal, spatial, hierarchical, or
    phylogenetic structure", Ecography, 2017.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import SpatialShuffleSplit, to_pixels
    >>> X = to_pixels(np.ones((1, 8, 3)))
    >>> next(SpatialShuffleSplit(block_size=4, buffer=1).split(X))
    (array([5, 6, 7]), array([0, 1, 2, 3]))
    """

    def __init__(
        self,
        n_splits: int = 10,
        *,
        train_size: float = 0.5,
        block_size: int | None = None,
        buffer: int = 3,
        random_state: Any = 0,
    ) -> None:
        self.n_splits = check_scalar(n_splits, "n_splits", Integral, min_val=1)
        self.train_size = check_scalar(
            train_size, "train_size", Real, min_val=0, max_val=1, include_boundaries="neither"
        )
        super().__init__(block_size, buffer, random_state)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the training and the test rows of each draw. ``y`` and ``groups`` are not used."""
        blocks = self._blocks(X)
        n_blocks = blocks.max() + 1
        if n_blocks < 2:
            raise ValueError("The pixels lie in one block. Lower buffer or block_size.")
        n_train = np.clip(round(self.train_size * n_blocks), 1, n_blocks - 1)
        rng = check_random_state(self.random_state)
        for _ in range(self.n_splits):
            test = np.flatnonzero(rng.permutation(n_blocks)[blocks] >= n_train)
            yield self._training_rows(X, test), test
