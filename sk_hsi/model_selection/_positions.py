"""Where the rows of a table lie, for the splitters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter

from ..core._blocks import Array
from ..core._pixels import Pixels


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
