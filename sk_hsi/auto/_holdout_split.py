"""Which groups a search must never see, and its folds of the rest."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..core._blocks import Array
from ..core._classes import Kind
from ..core._cube import Cube
from ..core._pixels import Pixels
from ..core._positions import beyond_buffer
from ..model_selection import SpatialKFold
from ..model_selection._block_splits import group_k_fold
from ..model_selection._guards import Split

HELD_SHARE = 1 / 4
# No class gives up more of its rows than this, so one that lies in a single group gives none.
MOST_HELD = 2 / 3
N_FOLDS = 3
WHOLE_GROUPS = "whole groups"


class TooFewGroupsError(ValueError):
    """The rows that a search may see do not make two folds."""


def held_out_rows(y: Array, groups: Array, seed: int) -> Array:
    """Mark whole groups that hold about a quarter of each class, and as many classes as can be."""
    classes, groups = pd.factorize(y)[0], pd.factorize(groups, use_na_sentinel=False)[0]
    shares = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(shares, (groups, classes), 1)
    shares /= shares.sum(axis=0)
    chosen, held = np.zeros(len(shares), bool), np.zeros(shares.shape[1])
    for group in np.random.default_rng(seed).permutation(len(shares)):
        more = held + shares[group]
        nearer = np.sum((more - HELD_SHARE) ** 2) < np.sum((held - HELD_SHARE) ** 2)
        adds_a_class = np.any(more[held == 0])
        if more.max() <= MOST_HELD and (nearer or adds_a_class):
            chosen[group], held = True, more
    return chosen[groups]


def _usable_folds(X: Any, y: Array | None, splits: Any, buffer: int) -> list[Split]:
    """Put a buffer around each fold's test rows, and test only the classes that it trains on."""
    folds = []
    for _, test in splits:
        tested = np.zeros(len(X), bool)
        tested[test] = True
        train = beyond_buffer(X, tested, buffer)
        if y is not None:
            known = pd.unique(y[train])
            test = test[np.isin(y[test], known) & (len(known) > 1)]
        if len(test) and len(train) > 1:
            folds.append((train, test))
    return folds


def _group_splits(y: Array | None, groups: Array, n_folds: int, seed: int) -> list[Split]:
    target: Kind = "values" if y is None else "classes"
    splitter = group_k_fold(y, n_folds, target, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter.split(groups, y, groups))


def search_folds(
    X: Any, y: Array | None, groups: Array, buffer: int, seed: int
) -> tuple[list[Split], str]:
    """Return folds of whole groups, or of blocks if those are too few; and which it is.

    ``y`` holds the classes, or is None for values.
    """
    folds, n_folds = [], min(len(pd.unique(groups)), N_FOLDS)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        if n_folds > 1:
            folds = _usable_folds(X, y, _group_splits(y, groups, n_folds, seed), buffer)
        if len(folds) > 1:
            return folds, WHOLE_GROUPS
        if isinstance(X, Pixels):
            blocks = SpatialKFold(N_FOLDS, buffer=buffer, random_state=seed)
            folds = _usable_folds(X, y, blocks.split(X, y), buffer)
    if len(folds) < 2:
        advice = "Measure more." if y is None else "Each class should lie in at least three."
        raise TooFewGroupsError(
            f"Too few groups are left to compare pipelines once some are held out. {advice}"
        )
    return folds, "square blocks, as the groups were too few"


def other_outer_folds(
    X: Any, y: Array | None, groups: Array, held: Array, buffer: int, seed: int
) -> list[Split]:
    """Return splits that test, in turn, the groups that are not among the ``held`` rows."""
    rest = np.flatnonzero(~pd.Series(groups).isin(groups[held]))
    if (n_folds := min(len(pd.unique(groups[rest])), N_FOLDS)) < 2:
        return []
    splits = _group_splits(None if y is None else y[rest], groups[rest], n_folds, seed)
    return _usable_folds(X, y, [(None, rest[test]) for _, test in splits], buffer)


class _ValuesWithGaps:
    """The values of a cube, read when needed, with no data at some pixels."""

    def __init__(self, cube: Cube, hidden: Array) -> None:
        self.cube, self.hidden, self.shape, self.dtype = cube, hidden, cube.shape, cube.dtype

    def __getitem__(self, lines: slice) -> Array:
        return np.where(
            self.hidden[lines, :, None], np.nan, self.cube.read(lines.start, lines.stop)
        )


def cubes_without(seen: Pixels, held: Pixels) -> list[Cube]:
    """Return the cubes in which ``seen`` lies, with no data at the pixels of ``held``."""
    cubes = []
    for number, image in seen.touched_images().items():
        cube, own = image.cube, held.image == number
        if own.any():
            hidden = np.zeros(cube.shape[:2], bool)
            hidden[held.row[own], held.col[own]] = True
            cube = cube.with_data(_ValuesWithGaps(cube, hidden))
        cubes.append(cube)
    return cubes
