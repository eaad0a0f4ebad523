"""Groups of pixels that must stay on one side of a split."""

import numpy as np
from scipy import ndimage

from ._blocks import Array

# Labels count as scattered points when fewer than this share of their neighbours are labelled.
# A 3 x 3 patch has two thirds.
SCATTERED = 0.6


def connected_regions(mask: Array) -> Array:
    """Label the regions of a mask from 1, joining pixels that share an edge or a corner."""
    return ndimage.label(mask, structure=np.ones((3, 3)))[0]


def default_block_size(shape: tuple[int, ...]) -> int:
    """Return the side of square blocks that cut an image into about 50."""
    return max(round(np.sqrt(shape[0] * shape[1] / 50)), 1)


def block_ids(row: Array, col: Array, n_cols: int, size: tuple[int, int]) -> Array:
    """Return the block of each position, counting blocks row by row."""
    return row // size[0] * -(-n_cols // size[1]) + col // size[1]


def _is_scattered(labelled: Array) -> bool:
    down, across = labelled[1:] & labelled[:-1], labelled[:, 1:] & labelled[:, :-1]
    ends = (labelled[1:], labelled[:-1], labelled[:, 1:], labelled[:, :-1])
    return bool(2 * (down.sum() + across.sum()) < SCATTERED * sum(end.sum() for end in ends))


def group_image(labelled: Array, kind: str, n_images: int) -> Array:
    """Return an image of group ids for one image's mask of labelled pixels."""
    if kind == "auto":
        kind = "image" if n_images > 1 else "block" if _is_scattered(labelled) else "object"
    if kind == "image":
        return np.zeros(labelled.shape, int)
    if kind == "object":
        return connected_regions(labelled)
    if kind == "block":
        size = default_block_size(labelled.shape)
        row, col = np.ogrid[: labelled.shape[0], : labelled.shape[1]]
        return block_ids(row, col, labelled.shape[1], (size, size))
    raise ValueError(
        f"groups must be 'auto', 'image', 'object', 'block' or an image of ids, not {kind!r}."
    )
