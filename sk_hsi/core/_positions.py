"""Where the rows of `Pixels` lie, and which lie near others."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import distance_transform_edt, maximum_filter
from sklearn.utils import column_or_1d

from ._blocks import Array
from ._groups import block_ids, connected_regions, default_block_size
from ._pixels import Pixels


def require_positions(X: Any, who: str) -> Pixels:
    """Refuse a table that does not know where its rows lie."""
    if not isinstance(X, Pixels):
        raise ValueError(
            f"{who} reads each row's position from Pixels, but X is a plain table. Make X with "
            "labelled_pixels, or split by groups with GroupKFold."
        )
    return X


def rows_by_image(X: Pixels) -> Iterator[Array]:
    """Yield the row numbers that lie in each image."""
    order = np.argsort(X.image, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(X.image[order])) + 1)


def near(X: Pixels, marked: Array, radius: int) -> Array:
    """Tell which rows lie within ``radius`` rows and columns of a marked one, in their image."""
    found = np.zeros(len(X), bool)
    for rows in rows_by_image(X):
        row, col, own = X.row[rows], X.col[rows], marked[rows]
        if own.any():
            plane = np.zeros((row.max() + 1, col.max() + 1), bool)
            plane[row[own], col[own]] = True
            found[rows] = maximum_filter(plane, 2 * radius + 1, mode="constant")[row, col]
    return found


def blocks_of(X: Pixels, size: int | None, buffer: int) -> Array:
    """Return the block of each row, numbered from 0. By default the rows span about 50."""
    if size is None:
        area = sum((np.ptp(X.row[r]) + 1) * (np.ptp(X.col[r]) + 1) for r in rows_by_image(X))
        # Blocks much smaller than the buffer would leave nothing to train on.
        size = max(default_block_size((area, 1)), 2 * buffer + 1)
    ids = block_ids(X.row, X.col, X.col.max() + 1, (size, size))
    return np.unique(X.image.astype(np.int64) << 40 | ids, return_inverse=True)[1]


def objects_of(X: Pixels) -> Array:
    """Return the object of each row, numbered from 0.

    Rows from `labelled_pixels` keep their shape or connected labelled region, however few of them
    are taken. Other rows form the connected regions of those that are not masked, and a masked row
    joins the nearest region.
    """
    if X.objects is not None:
        return pd.factorize(X.objects, sort=True)[0]
    ids, usable = np.zeros(len(X), np.int64), ~X.masked
    for rows in rows_by_image(X) if len(X) else ():
        row, col, own = X.row[rows], X.col[rows], usable[rows]
        plane = np.zeros((row.max() + 1, col.max() + 1), bool)
        plane[row, col] = own if own.any() else True
        if not own.all():
            nearest = distance_transform_edt(~plane, return_distances=False, return_indices=True)
            row, col = nearest[:, row, col]
        ids[rows] = connected_regions(plane)[row, col]
    return pd.factorize(X.image.astype(np.int64) << 32 | ids, sort=True)[0]


def beyond_buffer(X: Any, tested: Array, buffer: int) -> Array:
    """Return the rows that may train a model of which the marked rows are a test."""
    return np.flatnonzero(~(near(X, tested, buffer) if isinstance(X, Pixels) else tested))


def groups_of(X: Any, groups: Any) -> Any:
    """Return the given groups, or else any that the rows carry."""
    return X.groups if groups is None and isinstance(X, Pixels) else groups


def several_groups(X: Any, groups: Any) -> Array | None:
    """Return `groups_of` the rows, or None if they make fewer than two."""
    groups = groups_of(X, groups)
    if groups is None or len(pd.unique(groups := column_or_1d(groups))) < 2:
        return None
    return groups
