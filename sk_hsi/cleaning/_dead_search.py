"""Find the elements of a line-scan detector that do not vary down the lines."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from .._utils._threads import kernel
from ..core._blocks import Array, read_only, sum_blocks
from ..core._image import Strip

# With fewer lines, a live element is too often constant by chance.
MIN_LINES = 8
# A dead element varies less than this share of what its surroundings predict.
QUIET = 0.05
NEIGHBOURS = 5
# It also varies less than this share of the median of the columns around it, which has no spikes.
QUIET_BESIDE_MEDIAN = 0.5
# That median takes the nearest N_AROUND columns that are not suspect, out of N_SEARCHED.
N_AROUND, N_SEARCHED = 7, 60
# The median is slow, and about this many lines tell well enough how much it varies.
MEDIAN_LINES = 64


def elements_of(mask: Array) -> Array:
    """Return the column and band of each marked element, many times faster than argwhere."""
    return np.stack(np.divmod(np.flatnonzero(mask), mask.shape[1]), axis=1)


@kernel
def _accumulate(
    values: Array, usable: Array, count: Array, sums: Array, levels: Array, columns: slice
) -> None:
    origins, last = levels[0], len(values) - 1
    # Four lines at a time, since updating the sums costs more than reading the image.
    for top in range(0, len(values), 4):
        for col in range(columns.start, columns.stop):
            for line in range(top, min(top + 4, last + 1)):
                if usable[line, col] and not count[col]:
                    for band in range(values.shape[2]):
                        for level in range(3):
                            levels[level, col, band] = values[line, col, band]
                count[col] += usable[line, col]
            # The column's first spectrum stands in for an unusable one, and changes nothing.
            origin = origins[col]
            a = values[top, col] if usable[top, col] else origin
            b = values[top + 1, col] if top + 1 <= last and usable[top + 1, col] else origin
            c = values[top + 2, col] if top + 2 <= last and usable[top + 2, col] else origin
            d = values[top + 3, col] if top + 3 <= last and usable[top + 3, col] else origin
            for k in range(len(origin)):
                p, q, r, s = a[k] - origin[k], b[k] - origin[k], c[k] - origin[k], d[k] - origin[k]
                sums[0, col, k] += (p + q) + (r + s)
                sums[1, col, k] += (p * p + q * q) + (r * r + s * s)
            for k in range(len(origin)):
                levels[1, col, k] = min(levels[1, col, k], a[k], b[k], c[k], d[k])
                levels[2, col, k] = max(levels[2, col, k], a[k], b[k], c[k], d[k])


def element_statistics(strips: Iterable[Strip]) -> tuple[Array, Array, Array, Array]:
    """Return each column's count of lines, and each element's deviation, minimum and maximum."""
    count = sums = levels = np.empty(0)
    for strip in strips:
        _, cols, n_bands = strip.values.shape
        if not len(count):
            count, sums = np.zeros(cols, np.int64), np.zeros((2, cols, n_bands))
            levels = np.zeros((3, cols, n_bands), strip.values.dtype)
        task = partial(_accumulate, read_only(strip.values), strip.usable, count, sums, levels)
        # Wide runs of columns read well, and their sums still fit the cache.
        step = max(min(2**13 // n_bands, 2**22 // strip.values[:, 0].size), 1)
        sum_blocks(task, cols, step)
    lines = np.maximum(count, 1)[:, None]
    variance = sums[1] / lines - (sums[0] / lines) ** 2
    return count, np.sqrt(np.maximum(variance, 0)), levels[1], levels[2]


@kernel
def _beside(values: Array, outside: float) -> Array:
    """Return the largest of the few columns to the left of each, and of those to the right."""
    sides = np.full((2, *values.shape), outside)
    for col in range(len(values)):
        for other in range(max(col - NEIGHBOURS, 0), min(col + NEIGHBOURS + 1, len(values))):
            if other != col:
                side = int(other > col)
                for band in range(values.shape[1]):
                    sides[side, col, band] = max(sides[side, col, band], values[other, band])
    return sides


@kernel
def _strays(lowest: Array, highest: Array, constant: Array, elements: Array) -> Array:
    """Tell which elements are constant, and above or below all that their neighbours show."""
    stray = np.empty(len(elements), np.bool_)
    for i, (col, band) in enumerate(elements):
        low, high = np.inf, -np.inf
        for other in range(max(col - NEIGHBOURS, 0), min(col + NEIGHBOURS + 1, len(lowest))):
            # A constant neighbour may be dead itself.
            if not constant[other, band]:
                low, high = min(low, lowest[other, band]), max(high, highest[other, band])
        stray[i] = constant[col, band] and not low <= lowest[col, band] <= high
    return stray


@kernel
def _accumulate_medians(
    values: Array, usable: Array, lines: Array, suspect: Array, elements: Array, moments: Array
) -> None:
    """Update the count, mean and squared deviations of the median around each element."""
    around = np.empty(N_AROUND)
    for line in lines:
        for i in range(len(elements)):
            col, band, n = elements[i, 0], elements[i, 1], 0
            for turn in range(2, N_SEARCHED + 2):
                if n == N_AROUND:
                    break
                other = col + turn // 2 * (1 if turn % 2 else -1)
                if 0 <= other < len(suspect) and usable[line, other] and not suspect[other, band]:
                    place, n = n, n + 1
                    while place and around[place - 1] > values[line, other, band]:
                        around[place] = around[place - 1]
                        place -= 1
                    around[place] = values[line, other, band]
            if n and usable[line, col]:
                step = (around[(n - 1) // 2] + around[n // 2]) / 2 - moments[i, 1]
                moments[i, 0] += 1
                moments[i, 1] += step / moments[i, 0]
                moments[i, 2] += step * step * (1 - 1 / moments[i, 0])


def _deviation_around(strips: Iterable[Strip], suspect: Array, elements: Array, step: int) -> Array:
    """Return how much the scene varies around these elements in every ``step``-th line."""
    moments = np.zeros((len(elements), 3))
    for strip in strips:
        lines = np.arange(-strip.start % step, len(strip.values), step)
        _accumulate_medians(
            read_only(strip.values), strip.usable, lines, suspect, elements, moments
        )
    return np.where(moments[:, 0] > 1, np.sqrt(moments[:, 2] / moments[:, 0].clip(1)), np.inf)


def find_dead(strips: Callable[[], Iterable[Strip]], threshold: float | str) -> Array:
    """Return a (cols, bands) mask of the elements that do not vary down the lines."""
    count, deviation, lowest, highest = element_statistics(strips())
    if threshold != "auto":
        return (deviation < threshold) & (count > 1)[:, None]
    dead, seen = np.zeros(deviation.shape, bool), count >= MIN_LINES
    if seen.sum() < 2:
        return dead
    deviation, lowest, highest = deviation[seen], lowest[seen], highest[seen]
    # The quieter side counts, so that the last column of a constant background is left alone.
    sides = _beside(deviation, -1.0)
    sides[0, 0] = sides[1, -1] = np.inf
    expected = np.minimum(*sides)
    relative = np.divide(deviation, expected, np.ones_like(deviation), where=expected > 0)
    quiet = relative < QUIET
    if not quiet.any():
        return dead
    # NumPy's sort is vectorised, and faster than its median.
    ordered, n = np.sort(relative), relative.shape[1]
    usual = (ordered[:, (n - 1) // 2] + ordered[:, n // 2]) / 2
    # A column that is quiet in every band is a strip of background if its neighbours show the
    # same level somewhere, and dead if they never do.
    stray = _strays(lowest, highest, deviation == 0, elements_of(quiet))
    sure = quiet.copy()
    sure[quiet] = stray
    quiet = sure | (quiet & (relative < QUIET * usual[:, None]))
    dead[seen] = quiet
    # A live element beside spiky neighbours also looks quiet, so compare it with their median.
    doubtful = dead.copy()
    doubtful[seen] &= ~sure
    if doubtful.any():
        step = max(count[doubtful.any(axis=1)].min() // MEDIAN_LINES, 1)
        around = _deviation_around(strips(), dead, elements_of(doubtful), step)
        dead[doubtful] = deviation[doubtful[seen]] < QUIET_BESIDE_MEDIAN * around
    return dead


@kernel
def may_have_dead(stack: Array, usable: Array) -> Array:
    """Rule out the whole images in which no element is quiet beside the liveliest of its band."""
    n_images, rows, cols, n_bands = stack.shape
    suspect = np.ones(n_images, np.bool_)
    sums, squares = np.empty(cols * n_bands), np.empty(cols * n_bands)
    for n in range(n_images):
        if not usable[n].all():
            continue
        lines, least, most = stack[n].reshape(rows, -1), np.full(n_bands, np.inf), np.zeros(n_bands)
        sums[:], squares[:], first = 0, 0, lines[0]
        for line in lines[1:]:
            for k in range(len(sums)):
                step = np.float64(line[k] - first[k])
                sums[k] += step
                squares[k] += step * step
        for col in range(cols):
            own_sums, own_squares = sums[col * n_bands :], squares[col * n_bands :]
            for band in range(n_bands):
                spread = own_squares[band] - own_sums[band] ** 2 * (1 / rows)
                least[band], most[band] = min(least[band], spread), max(most[band], spread)
        # The factor leaves room for rounding.
        suspect[n] = (least <= 1.1 * QUIET**2 * most).any()
    return suspect
