"""Rows of large images, taken a tile of lines at a time by a filter with a wide reach."""

from collections.abc import Iterator

import numpy as np

from ..core._blocks import Array
from ..core._image import Image, Strip
from ..core._pixels import Pixels
from ..core._positions import rows_by_image


def is_spread_out(X: Pixels, reach: int) -> bool:
    """Tell whether rows lie in a large image, and are worth reading margins for.

    The rows of one low strip are not: a map asks for the next strip at once, and the two should
    share their margins.
    """
    images = list(X.touched_images().values())
    if not len(X) or X.whole_strip is not None or all(image.n_strips == 1 for image in images):
        return False
    lines = images[0].strip_lines
    return len(images) > 1 or lines >= 2 * reach or X.row.min() // lines < X.row.max() // lines


def rows_by_tile(X: Pixels, reach: int) -> Iterator[Array]:
    """Yield the row numbers in each tile, which is as high as four margins or a strip at most."""
    for rows in rows_by_image(X):
        lines = X.row[rows].astype(np.intp) - X.row[rows].min()
        height = int(lines.max()) + 1
        n_tiles = -(-height // max(4 * reach, X.images[int(X.image[rows[0]])].strip_lines))
        tiles = lines * n_tiles // height
        order = np.argsort(tiles, kind="stable")
        yield from np.split(rows[order], np.flatnonzero(np.diff(tiles[order])) + 1)


def read_tile(image: Image, start: int, stop: int) -> Strip:
    """Return what ``image.read`` does, without holding all the strips while they are joined."""
    start, stop = max(start, 0), min(stop, image.shape[0])
    numbers = range(start // image.strip_lines, (stop - 1) // image.strip_lines + 1)
    first = image.strip(numbers[0]).values
    values = np.empty((stop - start, *first.shape[1:]), first.dtype)
    state = np.empty(values.shape[:2], np.uint8)
    for number in numbers:
        part = image.strip(number).crop(start, stop)
        lines = slice(part.lines.start - start, part.lines.stop - start)
        values[lines], state[lines] = part.values, part.state
    return Strip(values, state, start)
