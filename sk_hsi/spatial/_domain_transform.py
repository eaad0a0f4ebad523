"""The recursive form of the domain transform filter (Gastal and Oliveira, 2011)."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .._utils._threads import kernel, parallel_map, thread_budget
from ..core._blocks import Array, read_only

N_PASSES = 3
BANDS_AT_ONCE = 16
# A sweep along one line waits for each result, so several lines are swept together.
LINES_AT_ONCE = 4
# At this many times the scale, a pixel's weight has fallen to the rounding of float32.
REACH = 8

# A value for each pair of neighbours: across (rows, cols - 1), and down (rows - 1, cols).
Links = tuple[Array, Array]


def guide_steps(guide: Array, usable: Array) -> Links:
    """Return how far apart neighbours lie in the guide: infinitely, if either is unusable."""

    def along(axis: int, linked: Array) -> Array:
        change = np.diff(guide, axis=axis)
        return np.where(linked, np.sqrt(np.einsum("ijk,ijk->ij", change, change)), np.inf)

    return along(1, usable[:, 1:] & usable[:, :-1]), along(0, usable[1:] & usable[:-1])


def feedback(steps: Links, scale: float, tolerance: float) -> Links:
    """Return, for each pass, the share of its neighbour's value that a pixel takes."""
    # Each pass is half as wide as the last, and their variances add up to the scale's square.
    widest = scale * math.sqrt(3 / (4**N_PASSES - 1)) * 2 ** (N_PASSES - 1)

    def along(step: Array) -> Array:
        shares = np.empty((N_PASSES, *step.shape), step.dtype)
        np.exp(-math.sqrt(2) / widest * (1 + scale / tolerance * step), out=shares[0])
        for n in range(N_PASSES):
            if n:
                np.square(shares[n - 1], out=shares[n])
            # Smaller shares are nothing, and their squares would be slow subnormal numbers.
            shares[n] *= shares[n] > 1e-18
        return shares

    return along(steps[0]), along(steps[1])


@intrinsic
def _pull(typing_context: Any, values: Any, pixel: Any, neighbour: Any, share: Any) -> Any:
    """Move a pixel's bands towards its neighbour's by a share, in a table of BANDS_AT_ONCE columns.

    It is written as vector instructions, since Numba does not vectorise so short a loop.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(values)(context, builder, arguments[0]).data
        vector = ir.VectorType(context.get_value_type(values.dtype), BANDS_AT_ONCE)
        pixels = builder.bitcast(data, vector.as_pointer())
        places = [builder.gep(pixels, [number]) for number in arguments[1:3]]
        own, other = (builder.load(place, align=1) for place in places)
        shares = vector(ir.Undefined)
        for band in range(BANDS_AT_ONCE):
            shares = builder.insert_element(shares, arguments[3], ir.IntType(32)(band))
        fused = ["contract"]
        change = builder.fmul(shares, builder.fsub(other, own), flags=fused)
        builder.store(builder.fadd(own, change, flags=fused), places[0], align=1)

    return types.none(values, types.intp, types.intp, values.dtype), generate


@kernel
def _put_bands(table: Array, first: int, work: Array) -> None:
    width = min(BANDS_AT_ONCE, table.shape[1] - first)
    for i in range(len(table)):
        spectrum = table[i, first:]
        for band in range(BANDS_AT_ONCE):
            work[i, band] = spectrum[band] if band < width else 0


@kernel
def _filter_bands(image: Array, first: int, across: Array, down: Array, work: Array) -> None:
    """Filter the bands from ``first`` on into ``work``, which has a row for each pixel."""
    n_lines, n_cols, n_bands = image.shape
    table = image.reshape(-1, n_bands)
    for n in range(N_PASSES):
        for top in range(0, n_lines, LINES_AT_ONCE):
            bottom = min(top + LINES_AT_ONCE, n_lines)
            if n == 0:
                _put_bands(table[top * n_cols : bottom * n_cols], first, work[top * n_cols :])
            for c in range(1, n_cols):
                for r in range(top, bottom):
                    _pull(work, r * n_cols + c, r * n_cols + c - 1, across[n, r, c - 1])
            for c in range(n_cols - 2, -1, -1):
                for r in range(top, bottom):
                    _pull(work, r * n_cols + c, r * n_cols + c + 1, across[n, r, c])
            # The downward sweep follows at once, while these lines are in the cache.
            for r in range(max(top, 1), bottom):
                for c in range(n_cols):
                    _pull(work, r * n_cols + c, (r - 1) * n_cols + c, down[n, r - 1, c])
        for r in range(n_lines - 2, -1, -1):
            for c in range(n_cols):
                _pull(work, r * n_cols + c, (r + 1) * n_cols + c, down[n, r, c])


@kernel
def _take_bands(work: Array, places: Array, first: int, out: Array) -> None:
    for i in range(len(places)):
        spectrum, result = work[places[i]], out[i, first : first + BANDS_AT_ONCE]
        for band in range(len(result)):
            result[band] = spectrum[band]


def domain_transform(image: Array, shares: Links, places: Array, out: Array) -> None:
    """Filter the image, and write the pixels with these row-major numbers to the rows of out."""
    image = read_only(np.ascontiguousarray(image))
    n_lines, n_cols, n_bands = image.shape

    def run(firsts: range) -> None:
        work = np.empty((n_lines * n_cols, BANDS_AT_ONCE), image.dtype)
        for first in firsts:
            _filter_bands(image, first, *shares, work)
            _take_bands(work, places, first, out)

    # One task for each thread, since filling fresh memory takes as long as a pass.
    firsts = range(0, n_bands, BANDS_AT_ONCE)
    n_tasks = min(thread_budget(), len(firsts))
    parallel_map(run, [firsts[task::n_tasks] for task in range(n_tasks)])
