"""The folds on which `SpectralSpatialClassifier` weighs its views."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.utils import check_consistent_length, column_or_1d

from ..core._blocks import Array
from ..core._image import MASKED, NO_DATA
from ..core._pixels import Pixels, Table
from ..core._positions import blocks_of, groups_of, near
from ..core._validation import without_masked
from ._kernel_ridge import Fold

N_FOLDS = 5
BUFFER = 2
# A patch is never split if its class has at most FEW_PATCHES patches, and it spans fewer than
# SMALL_PATCH pixels, which is the widest default scale of smoothing.
FEW_PATCHES = 2
SMALL_PATCH = 30
# A table without groups is cut into this many runs of rows, since replicates are usually adjacent.
N_RUNS = 50
# With at most this many small patches a class, the blend is checked on some pixels around them.
SOME_PATCHES, N_AROUND = 10, 1000


def _linked(pairs: Array, n: int) -> Array:
    """Return the set of each of ``n`` items, where each pair joins two sets."""
    graph = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(n, n))
    return connected_components(graph, directed=False)[1]


def patches_of(X: Pixels, classes: Array) -> pd.DataFrame:
    """Describe the patch of each row: its ``id`` and ``side``, and the ``count`` of its class."""
    link = BUFFER + 1
    # Rows of different images or classes are set too far apart to be linked.
    places = np.c_[X.row, X.col, X.image * 2 * link, classes * 2 * link]
    pairs = KDTree(places).query_pairs(link, p=np.inf, output_type="ndarray")
    ids = pd.Series(_linked(pairs, len(X)))
    patches = pd.DataFrame({"row": X.row, "col": X.col}).groupby(ids)
    sides = (patches.transform("max") - patches.transform("min")).max(axis=1)
    return pd.DataFrame(
        {"id": ids, "side": sides, "count": ids.groupby(classes).transform("nunique")}
    )


def are_scarce(patches: pd.DataFrame, most: int = FEW_PATCHES) -> Array:
    """Tell which rows lie in a small patch of a class that has few."""
    return np.asarray((patches["side"] < SMALL_PATCH) & (patches["count"] <= most))


def pixels_around(X: Pixels, patches: pd.DataFrame, rng: np.random.RandomState) -> Pixels | None:
    """Return pixels near the labels, if those are some small patches and not scattered points."""
    are_points = len(X) <= 2 * patches["id"].nunique()
    if are_points or not are_scarce(patches, SOME_PATCHES).all():
        return None
    number = int(np.bincount(X.image).argmax())
    rows = rng.choice(np.flatnonzero(X.image == number), N_AROUND)
    shifts = rng.randint(-SMALL_PATCH, SMALL_PATCH + 1, (N_AROUND, 2))
    places = np.clip(
        np.c_[X.row[rows], X.col[rows]] + shifts, 0, np.subtract(X.images[number].shape[:2], 1)
    )
    around = X.at(number, *np.unique(places, axis=0).T.copy()).looked_up()
    usable = around.state & (NO_DATA | MASKED) == 0
    return around[usable] if usable.any() else None


def blocks_with_whole_patches(X: Pixels, classes: Array) -> Array:
    """Return each row's block, without splitting the small patches of a class that has few.

    Such a class can be recognised by its position alone, which widely smoothed features reveal.
    Testing one part of a patch against another would therefore favour the widest scale, even in
    a scene of small objects.
    """
    patches, blocks = patches_of(X, classes), pd.Series(blocks_of(X, None, BUFFER))
    return np.where(are_scarce(patches), blocks.groupby(patches["id"]).transform("first"), blocks)


def group_numbers(X: Any, groups: Any, rows: Array) -> Array | None:
    """Return the given groups, or those of `Pixels`, as numbers for some of the unmasked rows."""
    if (groups := groups_of(X, groups)) is None:
        return None
    check_consistent_length(X, groups)
    numbers = pd.factorize(column_or_1d(groups), use_na_sentinel=False)[0]
    # Labelled regions are the default groups of one image. Its map also fills in the regions that
    # are labelled in part, which blocks measure and whole regions do not.
    regions = X.objects if isinstance(X, Pixels) else None
    if regions is not None and (numbers == pd.factorize(regions)[0]).all():
        return None
    return without_masked(X, numbers)[1][rows]


def _units(X: Table, classes: Array, groups: Array | None) -> Iterator[Array]:
    """Yield the ways to divide the rows into units that stay whole, the strictest first."""
    if isinstance(X, Pixels):
        images = np.unique(X.image, return_inverse=True)[1]
        if groups is not None:
            # Images that share a group are held out together.
            pairs = np.c_[images, len(X) + groups]
            yield _linked(pairs, int(pairs.max()) + 1)[images]
        else:
            yield images
    if groups is not None:
        yield groups
    if isinstance(X, Pixels):
        yield blocks_with_whole_patches(X, classes)
    else:
        yield np.arange(len(X)) * N_RUNS // len(X)


def inner_folds(
    X: Table, classes: Array, rng: np.random.RandomState, groups: Array | None = None
) -> list[Fold]:
    """Hold out whole images, or else groups, or else blocks, each with a buffer.

    Images or groups are passed over unless most classes lie in several, as no other class can be
    tested. ``groups`` are numbered from 0.
    """
    for units in _units(X, classes, groups):
        if (pd.Series(units).groupby(classes).nunique() > 1).mean() > 0.5:
            break
    units = np.unique(units, return_inverse=True)[1]
    numbers = (rng.permutation(units.max() + 1) % N_FOLDS)[units]
    folds = []
    for number in np.unique(numbers):
        held = numbers == number
        left_out = near(X, held, BUFFER) if isinstance(X, Pixels) else held
        # A fold says nothing about a class that it cannot train on.
        tested = held & np.isin(classes, classes[~left_out])
        folds.append((np.flatnonzero(left_out), np.flatnonzero(tested)))
    return folds


def holds_out_images(X: Pixels, folds: list[Fold]) -> bool:
    """Tell whether no fold trains on an image that it leaves rows of out."""
    return all(np.isin(X.image, X.image[rows]).sum() == len(rows) for rows, _ in folds)
