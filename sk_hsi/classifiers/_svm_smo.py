"""Sequential minimal optimisation (SMO) for pairs of classes whose kernel is in memory.

A row's coefficient is its dual variable times its label, which is +1 for the first class of a pair
and -1 for the second. Its residual is its label less its decision, without the intercept. Each step
moves weight from one coefficient to another, chosen as by Fan, Chen and Lin (JMLR 6, 2005). A pair
is solved when its gap is below the tolerance: the gap is the largest residual of a coefficient that
can rise, less the smallest residual of one that can fall.

The steps run in rounds. Within a round the residuals are float32, so that a scan takes twice as
many at a time. After it they are computed in float64, and only those can end the training.
"""

from typing import NamedTuple

import numpy as np

from .._utils._threads import kernel
from ..core._blocks import Array

# A scan keeps a row's number in the low bits of its score, so that one integer maximum, which
# vectorises, finds both. With this many rows, 9 bits of the score's mantissa remain.
MAX_ROWS = 2**14
# Compiled code cannot be interrupted, so it returns after scanning about this many values.
WORK_PER_CALL = 200_000_000
STEPS_PER_SHRINKING = 64
# A round ends at this share of its first gap, so that rows which were set aside too soon return.
GAP_PER_ROUND = 0.02


class Blocks(NamedTuple):
    """The float32 kernel within a first set of rows, to a second, back, and within the second."""

    first: Array
    cross: Array
    back: Array
    second: Array


class Pairs(NamedTuple):
    """The training state of some pairs of classes, whose rows lie end to end.

    Pair ``p`` has the rows from ``edges[2 * p]`` to ``edges[2 * p + 2]``, and its second class
    begins at ``edges[2 * p + 1]``. ``places`` are the rows' numbers in their `Blocks`.
    """

    edges: Array
    places: Array
    lower: Array
    upper: Array
    coefs: Array
    residuals: Array
    n_iter: Array


class Tags(NamedTuple):
    """The row numbers, and a mask of the bits above them. In int32 they keep a scan in int32."""

    numbers: Array
    high: np.int32


@kernel
def _read_line(blocks: Blocks, places: Array, split: int, row: int, out: Array) -> None:
    """Copy one row's kernel with all of ``places``, where the second class begins at ``split``."""
    place, later, later_out = places[row], places[split:], out[split:]
    to_first = blocks.first[place] if row < split else blocks.back[place]
    to_second = blocks.cross[place] if row < split else blocks.second[place]
    for k in range(split):
        out[k] = to_first[places[k]]
    for k in range(len(later)):
        later_out[k] = to_second[later[k]]


@kernel
def _update(
    values: Array, rises: Array, line_i: Array, line_j: Array, step: float, shift: float, tags: Tags
) -> int:
    """Apply a step to the residuals, and return the row with the largest that can rise."""
    best = np.int32(-(2**31))
    for k in range(len(line_i)):
        value = values[k] - (step * (line_i[k] - line_j[k]) + shift)
        values[k] = value
        bits = np.float32(value + rises[k]).view(np.int32)
        # Flipping the bits of a negative float makes the integers sort as the floats do.
        ordered = np.int32(bits ^ (np.int32(bits >> 31) & 0x7FFFFFFF))
        best = max(best, np.int32((ordered & tags.high) | tags.numbers[k]))
    return int(best & ~tags.high)


@kernel
def _partner(
    values: Array, falls: Array, diagonal: Array, line: Array, i: int, tags: Tags
) -> tuple[int, float]:
    """Return the row whose step with row ``i`` gains most, and the gap."""
    best, widest = np.int32(0), np.int32(0)
    top, own = values[i], diagonal[i]
    for k in range(len(line)):
        slope = top - values[k] + falls[k]
        curvature = max(own + diagonal[k] - np.float32(2) * line[k], np.float32(1e-12))
        # The floor keeps a gain that underflows ahead of the rows that gain nothing.
        gain = np.float32(slope * slope / curvature + np.float32(1e-37)).view(np.int32)
        tagged = np.int32((gain & tags.high) | tags.numbers[k])
        best = max(best, tagged if slope > 0 else np.int32(0))
        widest = max(widest, np.float32(slope).view(np.int32))
    return int(best & ~tags.high), float(np.int32(widest).view(np.float32))


@kernel
def _round(
    blocks: Blocks,
    pairs: Pairs,
    pair: int,
    centre: float,
    tol: float,
    n_steps: int,
    shrinking: bool,
    cache: Array,
) -> int:
    """Take up to ``n_steps`` steps on one pair, update its residuals, and return the work done."""
    start, middle, stop = (
        pairs.edges[2 * pair],
        pairs.edges[2 * pair + 1],
        pairs.edges[2 * pair + 2],
    )
    lower, upper, coefs = pairs.lower, pairs.upper, pairs.coefs
    n, split = stop - start, middle - start
    power = 2
    while power < n:
        power *= 2
    numbers = np.empty(n, np.int32)
    before = np.empty(n)
    rows, slots, owners = np.empty(n, np.intp), np.empty(n, np.intp), np.empty(n, np.intp)
    places = np.empty(n, np.uint32)
    # In rises and falls, minus infinity bars a row whose coefficient is at that bound.
    values, diagonal = np.empty(n, np.float32), np.empty(n, np.float32)
    rises, falls = np.empty(n, np.float32), np.empty(n, np.float32)
    for k in range(n):
        row = start + k
        place = pairs.places[row]
        rows[k], slots[k], places[k], before[k] = row, -1, place, coefs[row]
        numbers[k], values[k] = k, pairs.residuals[row] - centre
        diagonal[k] = blocks.first[place, place] if k < split else blocks.second[place, place]
        rises[k] = 0 if coefs[row] < upper[row] else -np.inf
        falls[k] = 0 if coefs[row] > lower[row] else -np.inf
    tags = Tags(numbers, np.int32(-power))

    def line_of(k: int, keep: int, n_read: int) -> tuple[Array, int]:
        """Return a row's kernel with the active rows. A full cache drops its oldest line."""
        if slots[k] < 0:
            n_slots = len(cache) // n
            n_read += n_read % n_slots == keep
            slot = n_read % n_slots
            if n_read >= n_slots:
                slots[owners[slot]] = -1
            slots[k], owners[slot] = slot, k
            _read_line(blocks, places[:n], split, k, cache[slot * n : slot * n + n])
            n_read += 1
        return cache[slots[k] * n : slots[k] * n + n], n_read

    zero = np.float32(0)
    i = _update(values, rises, diagonal, diagonal, zero, zero, tags)
    n_read, work, taken = 0, 0, 0
    while taken < n_steps and work + 4 * n_read * n < WORK_PER_CALL:
        line_i, n_read = line_of(i, -1, n_read)
        j, gap = _partner(values, falls, diagonal, line_i, i, tags)
        if not gap > 0 or (taken and gap < tol):
            break
        line_j, n_read = line_of(j, slots[i], n_read)
        up, down = rows[i], rows[j]
        curvature = np.float64(diagonal[i]) + diagonal[j] - 2.0 * line_i[j]
        room_up, room_down = upper[up] - coefs[up], coefs[down] - lower[down]
        step = min((values[i] - values[j]) / max(curvature, 1e-12), min(room_up, room_down))
        coefs[up] = upper[up] if step == room_up else coefs[up] + step
        coefs[down] = lower[down] if step == room_down else coefs[down] - step
        falls[i], rises[i] = 0, 0 if coefs[up] < upper[up] else -np.inf
        rises[j], falls[j] = 0, 0 if coefs[down] > lower[down] else -np.inf
        # Only differences of residuals matter, and float32 is finest if those in play are near 0.
        shift = (values[i] + values[j] - step * (diagonal[i] - diagonal[j])) / 2
        i = _update(values, rises, line_i, line_j, np.float32(step), np.float32(shift), tags)
        work += n + 200
        taken += 1
        if shrinking and taken % STEPS_PER_SHRINKING == 1 and n > 128:
            # A row at a bound whose residual lies outside the gap is unlikely to move again.
            top, bottom, n_kept = values[i], np.float32(values[i] - 2 * gap), 0
            for k in range(n):
                n_kept += (values[k] + rises[k] >= bottom) | (values[k] - falls[k] <= top)
            if 2 * n_kept < n and values[i] + rises[i] >= bottom:
                n_kept, split, chosen = 0, 0, i
                for k in range(n):
                    if values[k] + rises[k] >= bottom or values[k] - falls[k] <= top:
                        i = n_kept if k == chosen else i
                        rows[n_kept], places[n_kept], slots[n_kept] = rows[k], places[k], -1
                        values[n_kept], diagonal[n_kept] = values[k], diagonal[k]
                        rises[n_kept], falls[n_kept] = rises[k], falls[k]
                        split += rows[k] < middle
                        n_kept += 1
                work += 4 * n_read * n
                n, n_read = n_kept, 0
    pairs.n_iter[pair] += taken

    residuals = pairs.residuals[start:stop]
    for k in range(stop - start):
        change = coefs[start + k] - before[k]
        if change != 0:
            if n == stop - start and slots[k] >= 0:
                line = cache[slots[k] * n : slots[k] * n + n]
            else:
                line = values
                _read_line(blocks, pairs.places[start:stop], middle - start, k, line)
            for other in range(len(residuals)):
                residuals[other] -= change * line[other]
    return work + 4 * n_read * n


@kernel
def advance(
    blocks: Blocks,
    pairs: Pairs,
    pair: int,
    tol: float,
    max_iter: int,
    shrinking: bool,
    cache: Array,
) -> int:
    """Train for a moment from this pair on, and return the first pair that is not finished.

    ``cache`` is float32 working space for at least two lines of any pair's kernel. A pair whose
    residuals overflow counts as finished.
    """
    work = 0
    while pair < len(pairs.n_iter) and work < WORK_PER_CALL:
        top, bottom, finite = -np.inf, np.inf, True
        for row in range(pairs.edges[2 * pair], pairs.edges[2 * pair + 2]):
            residual = pairs.residuals[row]
            finite &= abs(residual) < 1e37
            if pairs.coefs[row] < pairs.upper[row]:
                top = max(top, residual)
            if pairs.coefs[row] > pairs.lower[row]:
                bottom = min(bottom, residual)
        taken, gap = pairs.n_iter[pair], top - bottom
        if finite and gap >= tol and taken < max_iter:
            aim = max(0.99 * tol, GAP_PER_ROUND * gap)
            centre, n_steps = (top + bottom) / 2, max_iter - taken
            work += _round(blocks, pairs, pair, centre, aim, n_steps, shrinking, cache)
        if pairs.n_iter[pair] == taken:
            pair += 1
    return pair


def extremes(pairs: Pairs) -> tuple[Array, Array]:
    """Return the top and the bottom of each pair's gap."""
    rising = np.where(pairs.coefs < pairs.upper, pairs.residuals, -np.inf)
    falling = np.where(pairs.coefs > pairs.lower, pairs.residuals, np.inf)
    starts = pairs.edges[:-1:2]
    return np.maximum.reduceat(rising, starts), np.minimum.reduceat(falling, starts)


def intercepts(pairs: Pairs) -> Array:
    """Return each pair's mean residual between the bounds, or failing that the gap's middle."""
    free = (pairs.lower < pairs.coefs) & (pairs.coefs < pairs.upper)
    starts = pairs.edges[:-1:2]
    counts = np.add.reduceat(free, starts, dtype=np.intp)
    means = np.add.reduceat(pairs.residuals * free, starts) / np.maximum(counts, 1)
    return means if counts.all() else np.where(counts, means, np.mean(extremes(pairs), axis=0))
