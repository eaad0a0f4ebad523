"""Work through a table in blocks that fit the processor's cache.

Each block is converted to float and checked for NaN just before it is used, so neither costs a
pass through memory or a copy of the table.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._utils._threads import kernel, parallel_map

Array = NDArray[Any]

BLOCK_VALUES = 2**18
# The split into tasks ignores the number of threads, so sums are the same on every machine.
MAX_TASKS = 16


@cache
def float_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """Return the type that we compute in: float64 for float64, and float32 for the rest."""
    dtype = np.dtype(dtype)
    return np.dtype(np.float64 if dtype.kind == "f" and dtype.itemsize >= 8 else np.float32)


def read_only(array: Array) -> Array:
    """Return a view that cannot be written to."""
    view = array.view()
    view.setflags(write=False)
    return view


@kernel
def _all_below(values: Array, limit: float) -> bool:
    below, bound = True, values.dtype.type(limit)
    for i in range(len(values)):
        below &= abs(values[i]) < bound
    return below


def all_finite(values: Array, limit: float = np.inf) -> bool:
    """Tell whether a contiguous float array is free of NaN, and of sizes from ``limit`` up."""
    flat = read_only(values).reshape(-1)
    step = 2 * BLOCK_VALUES
    if flat.size <= 4 * step:
        return _all_below(flat, limit)
    parts = [flat[i : i + step] for i in range(0, flat.size, step)]
    return all(parallel_map(lambda part: _all_below(part, limit), parts))


def as_float(X: Array) -> Array:
    """Return ``X`` as a contiguous, finite, read-only float array, copying only if needed."""
    values = read_only(np.ascontiguousarray(X, dtype=float_dtype(X.dtype)))
    if X.dtype.kind == "f" and not all_finite(values):
        raise ValueError(
            "Input X contains NaN or infinity. A plain table must be finite; to_pixels and "
            "labelled_pixels accept cubes with missing values."
        )
    return values


def sum_blocks(function: Callable[[slice], Any], n_rows: int, block_rows: int) -> Any:
    """Call ``function`` on slices that cover the rows, in threads, and add up what it returns."""
    if n_rows <= block_rows:
        return function(slice(0, n_rows))

    def task(starts: range) -> Any:
        total = 0
        for start in starts:
            result = function(slice(start, min(start + block_rows, n_rows)))
            if result is not None:
                total += result
        return total

    starts = range(0, n_rows, block_rows)
    step = -(-len(starts) // MAX_TASKS)
    return sum(parallel_map(task, [starts[i : i + step] for i in range(0, len(starts), step)]))


def rows_per_block(n_columns: int) -> int:
    """Return how many rows make a block: enough for a matrix product to run at full speed."""
    return max(BLOCK_VALUES // max(n_columns, 1), 128)


def map_rows(
    function: Callable[[Array, Array], Any],
    X: Array,
    shape: tuple[int, ...] | None = None,
    dtype: DTypeLike | None = None,
    block_rows: int | None = None,
) -> Array:
    """Fill a new array by calling ``function(block, out)`` on each block of rows, in threads.

    This is how a `PixelwiseStep` runs at the speed of the built-in ones. Each block fits the
    processor's cache, and is a contiguous array of finite floats.

    Parameters
    ----------
    function : callable
        It writes the result for ``block`` into ``out``.
    X : ndarray of shape (n_rows, n_bands)
    shape : tuple of int, optional
        That of one output row; by default that of a row of ``X``.
    dtype : dtype, optional
        By default float64 for float64, and float32 for the rest.
    block_rows : int, optional
        How many rows make a block.

    Returns
    -------
    ndarray

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import map_rows
    >>> map_rows(lambda block, out: np.sqrt(block, out=out), np.array([[4, 9]]))
    array([[2., 3.]], dtype=float32)
    """
    shape = X.shape[1:] if shape is None else shape
    out = np.empty((len(X), *shape), float_dtype(X.dtype) if dtype is None else dtype)

    def fill(rows: slice) -> None:
        function(as_float(X[rows]), out[rows])

    if block_rows is None:
        block_rows = rows_per_block(X.shape[1])
        # Less than two blocks are done sooner than a second thread can be of help.
        block_rows = len(X) if len(X) < 2 * block_rows else block_rows
    sum_blocks(fill, len(X), block_rows)
    return out


def copy_rows(X: Array) -> Array:
    """Return a float copy of the table."""
    return map_rows(lambda block, out: np.copyto(out, block), X)


def check_finite(X: Array) -> None:
    """Raise if the table holds NaN or infinity."""
    if X.dtype.kind == "f":
        map_rows(lambda block, out: None, X, shape=(0,))


def gather(X: Array, rows: Array) -> Array:
    """Return ``X[rows]``, copied in threads."""
    if not X.flags.c_contiguous:
        return X[rows]
    out = np.empty((len(rows), *X.shape[1:]), X.dtype)

    def fill(part: slice) -> None:
        # Unlike the default, "wrap" writes straight into the output.
        np.take(X, rows[part], axis=0, out=out[part], mode="wrap")

    sum_blocks(fill, len(rows), 8 * rows_per_block(X.shape[-1]))
    return out


def sample_rows(n_rows: int, size: int, random_state: Any = 0) -> Array:
    """Return the sorted numbers of at most ``size`` rows, drawn at random."""
    if n_rows <= size:
        return np.arange(n_rows)
    if isinstance(random_state, np.random.RandomState):
        # As default_rng does itself from NumPy 2.2 on, so that a seed gives the same rows.
        random_state = random_state._bit_generator
    return np.sort(np.random.default_rng(random_state).choice(n_rows, size, replace=False))
