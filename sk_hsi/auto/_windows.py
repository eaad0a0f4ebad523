"""A part of large images that is enough to compare pipelines on.

A spatial step works on every pixel of an image, however few rows it is given. So a sample of rows
saves it nothing, and a sample of windows does.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..core._blocks import Array
from ..core._image import CubeImage
from ..core._pixels import Pixels
from ..core._workspace import STREAMED

# Wide beside the smoothing of the default classifier.
SIDE = 128
# A sample has at least this many values in its windows, and this many labelled pixels.
LEAST_VALUES, LEAST_ROWS = 2**24, 30_000
# It also has this many groups of each class in each fold, if there are so many.
LEAST_GROUPS = 2
# A sample up to this size is read once and held.
HELD_VALUES = 2**26


def _n_values(X: Pixels) -> int:
    return sum(image.shape[0] * image.shape[1] for image in X.raw_images().values()) * X.n_bands


def _windows_of(X: Pixels) -> tuple[Array, list[tuple[int, slice, slice]]]:
    """Return the window of each row, and each window's image, lines and columns."""
    shapes = np.ones((max(X.images) + 1, 2), np.int64)
    shapes[list(X.images)] = [image.shape for image in X.images.values()]
    # Equal windows, of SIDE or more, leave no sliver at the edge.
    sizes = -(-shapes // np.maximum(shapes // SIDE, 1))
    down, across = X.row // sizes[X.image, 0], X.col // sizes[X.image, 1]
    window, keys = pd.factorize(X.image.astype(np.int64) << 40 | down << 20 | across)
    places = []
    for key in keys.tolist():
        number, down, across = key >> 40, key >> 20 & 0xFFFFF, key & 0xFFFFF
        height, width = sizes[number].tolist()
        lines, cols = (
            slice(n * size, (n + 1) * size) for n, size in [(down, height), (across, width)]
        )
        places.append((number, lines, cols))
    return window, places


def _choose(window: Array, values: list[int], cells: Array, groups: Array) -> list[int]:
    """Take windows at random until there are enough, and then those that a cell still needs."""
    table = pd.DataFrame({"window": window, "cell": cells, "group": groups}).drop_duplicates()
    contents, n_rows = table.groupby("window"), np.bincount(window)
    found: dict[int, set[object]] = {cell: set() for cell in table["cell"].unique()}
    chosen, n_values, n_labelled = [], 0, 0
    for number in np.random.default_rng(0).permutation(len(values)).tolist():
        pairs = [*contents.get_group(number)[["cell", "group"]].itertuples(index=False)]
        needed = any(len(found[c]) < LEAST_GROUPS and g not in found[c] for c, g in pairs if c >= 0)
        if needed or n_values < LEAST_VALUES or n_labelled < LEAST_ROWS:
            chosen.append(number)
            n_values, n_labelled = n_values + values[number], n_labelled + n_rows[number]
            for cell, group in pairs:
                found[cell].add(group)
    return sorted(chosen)


def sample_windows(X: Pixels, cells: Array, groups: Array) -> tuple[Pixels, Array] | None:
    """Return the rows that lie in some windows, each window as an image, and those rows' numbers.

    ``cells`` numbers each row's pair of test fold and class, or is -1. The result is None unless
    the windows are at most half of the images.
    """
    if not X.is_raw or (total := _n_values(X)) <= 4 * LEAST_VALUES:
        return None
    images, (window, places) = X.raw_images(), _windows_of(X)
    crops = [images[number].cube[lines, cols] for number, lines, cols in places]
    values = [crop.shape[0] * crop.shape[1] * X.n_bands for crop in crops]
    chosen = _choose(window, values, cells, groups)
    if 2 * (n_values := sum(values[n] for n in chosen)) > total:
        return None
    cropped = {}
    for n in chosen:
        whole, crop = images[places[n][0]], crops[n]
        crop = crop.with_data(crop.read()) if n_values <= HELD_VALUES else crop
        cropped[n] = CubeImage(crop, whole.bands, STREAMED, whole.intact, whole.bridge_ranges)
    rows = np.flatnonzero(np.isin(window, chosen))
    corners = np.array([(lines.start, cols.start) for _, lines, cols in places])[window[rows]]
    sample = X[rows]
    row, col = sample.row - corners[:, 0], sample.col - corners[:, 1]
    return replace(
        sample, images=cropped, image=window[rows].astype(np.int32), row=row, col=col
    ), rows
