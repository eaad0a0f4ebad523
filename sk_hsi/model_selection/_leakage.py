"""Measures of how much a split leaks through the positions of its pixels."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.utils import check_scalar

from ..core._blocks import Array
from ..core._pixels import Pixels
from ..core._positions import near, require_positions
from ..metrics._accuracy import commonest


def neighbour_overlap(X: Any, train: Any, test: Any, radius: int = 3) -> float:
    """Return the share of test pixels that have a training pixel nearby, in the same image.

    Parameters
    ----------
    X : Pixels
    train, test : array-like
        Row numbers, as a splitter yields them, or boolean masks.
    radius : int, default=3
        In rows and columns, like a splitter's ``buffer``: 3 looks at a window of 7 x 7.

    Returns
    -------
    float

    References
    ----------
    Liang et al., "On the sampling strategy for evaluation of spectral-spatial methods in
    hyperspectral image classification", IEEE TGRS, 2017.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import neighbour_overlap, to_pixels
    >>> neighbour_overlap(to_pixels(np.ones((1, 5, 3))), [0], [1, 2, 3, 4], radius=1)
    0.25
    """
    pixels = require_positions(X, "neighbour_overlap")
    check_scalar(radius, "radius", Integral, min_val=0)
    trained = np.zeros(len(pixels), bool)
    trained[train] = True
    close = near(pixels, trained, radius)[test]
    if not len(close):
        raise ValueError("There are no test pixels.")
    return float(close.mean())


def guess_from_coordinates(
    X: Pixels, y: Array, train: Array, test: Array, of_values: bool = False
) -> Array:
    """Give each test row the class or value of the nearest training pixel in its image.

    In an image with no training pixel it takes the commonest class, or the mean value, at the
    nearest position in the other images, which finds what always lies in one part of the frame.
    The images' order is never used, since a model cannot see it.
    """
    guess, seen = np.empty(len(test), y.dtype), np.isin(X.image[test], X.image[train])
    width = int(X.col.max()) + 1
    if seen.any():
        # The third coordinate sets images further apart than any two pixels of one image.
        places = np.c_[X.row, X.col, X.image * float(X.row.max() + width)]
        tree = KDTree(places[train], balanced_tree=False)
        guess[seen] = y[train][tree.query(places[test[seen]])[1]]
    if not seen.all():
        flat = X.row.astype(np.int64) * width + X.col
        known, position = np.unique(flat[train], return_inverse=True)
        tree = KDTree(np.column_stack(np.divmod(known, width)))
        nearest = tree.query(np.c_[X.row, X.col][test[~seen]])[1]
        if of_values:
            typical = np.bincount(position, y[train]) / np.bincount(position)
        else:
            classes, codes = np.unique(y[train], return_inverse=True)
            typical = classes[commonest(position, codes)]
        guess[~seen] = typical[nearest]
    return guess
