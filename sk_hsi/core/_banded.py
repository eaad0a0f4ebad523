"""Products with a matrix in which each output band depends on a few neighbouring bands."""

import numpy as np

from ._blocks import Array

# So few columns span few rows, and are still enough for a matrix product to run at full speed.
TILE_COLUMNS = 16

Tiles = list[tuple[slice, slice, Array]]


def tiles_of(matrix: Array, dtype: np.dtype[np.floating]) -> Tiles:
    """Return the rows, columns and values of blocks that hold all of a matrix but its zeros."""
    tiles = []
    for start in range(0, matrix.shape[1], TILE_COLUMNS):
        columns = slice(start, start + TILE_COLUMNS)
        used = np.asarray(matrix[:, columns].any(axis=1))
        rows = slice(used.argmax(), len(used) - used[::-1].argmax())
        tiles.append((rows, columns, np.ascontiguousarray(matrix[rows, columns], dtype)))
    return tiles


def multiply(block: Array, tiles: Tiles, out: Array) -> None:
    """Write the product of some spectra and the matrix into ``out``."""
    for rows, columns, values in tiles:
        np.matmul(block[:, rows], values, out=out[:, columns])
