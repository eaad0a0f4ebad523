"""Whether a cube's values can be of the kind that a model was trained on.

A few pixels stand for each image, and a few spectra for the training data. A dim lamp, a belt or
water is dark too, so darkness alone refuses a cube only when it is extreme. Spectra that have the
shape of training spectra at a small fraction of their size are what give another scale away.
"""

from collections.abc import Mapping

import numpy as np

from .._utils._advice import AdviceError, Keyword
from .._utils._text import number_ranges
from .._utils._threads import kernel
from ._blocks import BLOCK_VALUES, Array, read_only, sum_blocks
from ._cube import Cube
from ._spectrum import FILL_SIZE

SAMPLE_LINES, SAMPLE_COLUMNS = 4, 8
# A cube of up to this many values is read at one go.
SMALL_CUBE = 2**20
# Spectra have the same shape from this correlation up. In few bands, many do by chance.
SAME_SHAPE, CLOSE_SHAPE = 0.9, 0.95
BANDS_FOR_SHAPE, BANDS_FOR_ORDER = 6, 12
# How many times as bright or dark a cube may be, if it has a training shape and if it has not.
BRIGHTER_ALIKE, BRIGHTER = 4, 15
DARKER_ALIKE, DARKER = 30, 2000
# Training values in this range may be reflectance, of which a bright scene has up to its end.
REFLECTANCE = (0.01, 1.5)


def refusal(cause: str) -> AdviceError:
    """Return the error for input that is probably a mistake, and say how to insist."""
    return AdviceError(cause, " To go ahead all the same, use ", Keyword("check_input", False), ".")


def describe(cube: Cube, number: int | None = None) -> str:
    """Name a cube for a message."""
    return cube.name or ("the cube" if number is None else f"image {number}")


@kernel
def _summarise(spectra: Array, good: Array, out: Array) -> int:
    """Fill in the mean, the darkest and the brightest spectrum; return how many have data."""
    counts, n_pixels, n_whole = np.zeros(len(good)), 0, 0
    darkest, brightest, lowest, highest = 0, 0, np.inf, -1.0
    sums, all_good = np.zeros(len(good)), good.all()
    for i in range(len(spectra)):
        spectrum, total, n_present = spectra[i], 0.0, len(good)
        for band in range(len(good)):
            total += abs(spectrum[band])
        if all_good and total < FILL_SIZE:
            n_whole += 1
            for band in range(len(good)):
                sums[band] += spectrum[band]
        else:
            total, n_present = 0.0, 0
            for band in range(len(good)):
                present = good[band] & (abs(spectrum[band]) < FILL_SIZE)
                value = spectrum[band] if present else 0.0
                sums[band] += value
                counts[band] += present
                total += abs(value)
                n_present += present
        if n_present:
            n_pixels += 1
            if 0 < total / n_present < lowest:
                darkest, lowest = i, total / n_present
            if total / n_present > highest:
                brightest, highest = i, total / n_present
    for band in range(len(good)):
        count = counts[band] + n_whole
        out[0, band] = sums[band] / count if 2 * count >= max(n_pixels, 1) else np.nan
    for k, i in ((1, darkest), (2, brightest)):
        for band in range(len(good)):
            present = np.isfinite(out[0, band]) & (abs(spectra[i, band]) < FILL_SIZE)
            out[k, band] = spectra[i, band] if present else out[0, band]
    return n_pixels


def _spread(size: int, count: int) -> slice:
    step = -(-size // count)
    return slice(step // 2, size, step)


def _sample(cube: Cube) -> Array:
    rows, cols, n_bands = cube.shape
    lines, columns = _spread(rows, SAMPLE_LINES), _spread(cols, SAMPLE_COLUMNS)
    if isinstance(cube.data, np.ndarray) or rows * cols * n_bands <= SMALL_CUBE:
        return cube.to_physical(np.asarray(cube.data[:])[lines, columns])
    return np.concatenate([cube.read(line, line + 1)[:, columns] for line in range(rows)[lines]])


@kernel
def _summarise_each(samples: Array, out: Array) -> None:
    good = np.ones(samples.shape[2], np.bool_)
    for i in range(len(samples)):
        _summarise(samples[i], good, out[i])


def summaries_of_stack(stack: Array) -> Array:
    """Return `summary_of` each image along the first axis of an array that misses no value."""
    n_images, rows, cols, n_bands = stack.shape
    samples = stack[:, _spread(rows, SAMPLE_LINES), _spread(cols, SAMPLE_COLUMNS)]
    out = np.empty((n_images, 3, n_bands))

    def fill(part: slice) -> None:
        block = np.ascontiguousarray(samples[part])
        _summarise_each(read_only(block).reshape(len(block), -1, n_bands), out[part])

    sum_blocks(fill, n_images, max(BLOCK_VALUES // samples[0].size, 1))
    return out


def summary_of(cube: Cube) -> Array:
    """Return the mean, darkest and brightest of a few spectra, with NaN in the bands they lack."""
    rows, cols, n_bands = cube.shape
    summary, good = np.zeros((3, n_bands)), cube.good_bands
    if _summarise(read_only(_sample(cube)).reshape(-1, n_bands), good, summary):
        return summary
    # The sample met no data, so the first lines that have any stand in.
    step = max(SMALL_CUBE // (cols * n_bands), 1)
    for start in range(0, rows, step):
        if _summarise(
            read_only(cube.read(start, start + step)).reshape(-1, n_bands), good, summary
        ):
            break
    return summary


@kernel
def _compare(spectrum: Array, examples: Array) -> tuple[float, float, float]:
    """Return the best correlation with an example, and the least and most level of those like it.

    A level is the mean size of the values. Bands in which the spectrum is NaN are left out.
    """
    known = np.isfinite(spectrum)
    n = max(known.sum(), 1)
    centred = np.where(known, spectrum - np.nansum(spectrum) / n, 0.0)
    length = np.sqrt((centred * centred).sum())
    correlations, levels = np.zeros(len(examples)), np.zeros(len(examples))
    for i in range(len(examples)):
        product = total = squares = size = 0.0
        for band in range(len(spectrum)):
            value = examples[i, band] * known[band]
            product += value * centred[band]
            total += value
            squares += value * value
            size += abs(value)
        scale = length * np.sqrt(max(squares - total * total / n, 0.0))
        correlations[i], levels[i] = product / scale if scale > 0 else 0.0, size / n
    best = correlations.max()
    least, most = np.inf, 0.0
    for i in range(len(examples)):
        if 1 - correlations[i] <= 2 * (1 - best) + 0.01:
            least, most = min(least, levels[i]), max(most, levels[i])
    return best, least, most


@kernel
def levels_of(spectra: Array) -> Array:
    """Return the mean size of each spectrum's values, less those that are NaN."""
    levels = np.zeros(len(spectra))
    for i in range(len(spectra)):
        total, count = 0.0, 0
        for band in range(spectra.shape[1]):
            known = np.isfinite(spectra[i, band])
            total += abs(spectra[i, band]) if known else 0.0
            count += known
        levels[i] = total / max(count, 1)
    return levels


@kernel
def plainly_sound(summaries: Array, bands: Array, examples: Array) -> Array:
    """Mark the images whose mean has every band, and the shape and level of an example."""
    sound, mean, n = np.zeros(len(summaries), np.bool_), np.empty(len(bands)), len(bands)
    for i in range(len(summaries)):
        for column in range(n):
            mean[column] = summaries[i, 0, bands[column]]
        if not np.isfinite(mean).all() or not mean.all():
            continue
        level = np.abs(mean).sum() / n
        # The means of the training images come last, and are the likeliest.
        for k in range(len(examples) - 1, -1, -1):
            correlation, own, _ = _compare(mean, examples[k : k + 1])
            if correlation > CLOSE_SHAPE and own / BRIGHTER_ALIKE < level < own * BRIGHTER_ALIKE:
                sound[i] = True
                break
    return sound


class Examples:
    """A few training spectra, with which images are compared."""

    def __init__(self, spectra: Array) -> None:
        self.spectra = np.array(spectra, float, order="C")
        self.levels = sorted(filter(None, levels_of(self.spectra).tolist()))

    @property
    def typical(self) -> float:
        """The median level."""
        return self.levels[len(self.levels) // 2]

    def _too_bright(self, level: float, darkest: float, alike: bool) -> bool:
        highest = self.levels[-1]
        if abs(self.spectra.sum()) < abs(self.spectra).sum() / 2:
            # Values around zero, such as derivatives, have no level to keep to.
            return level > DARKER * highest
        limit = (BRIGHTER_ALIKE if alike else BRIGHTER) * highest
        if REFLECTANCE[0] <= highest <= REFLECTANCE[1]:
            limit = max(BRIGHTER_ALIKE * highest, REFLECTANCE[1])
        # A glint or a foreign body is bright too, but leaves the other pixels as they were.
        return level > limit and (alike or darkest > highest)

    def scale_of(self, summary: Array) -> float | None:
        """Return about how many times as large an image's values are, if that is another scale."""
        level, darkest, brightest = levels_of(summary).tolist()
        if not brightest or not self.levels:
            return None
        # A small object on a black belt gives the mean its shape, but not its level.
        lit, highest = max(level, brightest / 3), self.levels[-1]
        if highest / DARKER_ALIKE <= lit and level <= BRIGHTER_ALIKE * highest:
            return None
        correlation, least, most = _compare(summary[0], self.spectra)
        alike = correlation > SAME_SHAPE and summary.shape[1] >= BANDS_FOR_SHAPE
        too_dark = (alike and lit < least / DARKER_ALIKE) or (
            brightest < min(self.typical / DARKER, self.levels[0] / 3)
        )
        if not (too_dark or self._too_bright(level, darkest, alike)):
            return None
        return (level or brightest) / ((least * most) ** 0.5 if alike and least else self.typical)

    def is_reversed(self, mean: Array, reversed_mean: Array) -> bool:
        """Tell whether a mean spectrum is like no example, and yet like one when it is reversed."""
        if (
            len(mean) < BANDS_FOR_ORDER
            or (forward := _compare(mean, self.spectra)[0]) > CLOSE_SHAPE
        ):
            return False
        backward, least, most = _compare(reversed_mean, self.spectra)
        much_better = backward > SAME_SHAPE and 1 - backward < (1 - forward) / 4
        return much_better and least / 3 < np.nanmean(mean) < 3 * most


def _scale_cause(cube: Cube, factor: float, other: str) -> str:
    rounded = float(f"{max(factor, 1 / factor):.1g}")
    size = f"about {rounded:,.0f} times {'larger' if factor > 1 else 'smaller'} than {other}"
    if factor > 1 and cube.data.dtype.kind != "f" and cube.gain is None:
        return (
            f"{size}, and are whole numbers. If they are raw counts, calibrate them with "
            "ReflectanceCalibrator. If they are stored with a scale factor, such as 10,000, state "
            "it in the header or as Cube(gain=)."
        )
    return (
        f"{size}. One of the two probably has another scale factor (such as 100 or 10,000), or "
        "holds raw counts where the other is calibrated."
    )


def check_scale(cube: Cube, summary: Array, bands: Array, examples: Examples) -> None:
    """Refuse a cube whose values in these bands have another scale."""
    if (factor := examples.scale_of(summary.take(bands, axis=1))) is not None:
        cause = _scale_cause(cube, factor, "those that the model was trained on")
        raise refusal(f"The values of {describe(cube)} are {cause}")


def check_order(cube: Cube, summary: Array, bands: Array, examples: Examples) -> None:
    """Refuse a cube whose spectra run backwards."""
    if examples.is_reversed(summary[0][bands], summary[0, ::-1][bands]):
        raise refusal(
            f"The spectra of {describe(cube)} match those of training only when read backwards, so "
            "its bands are probably in reverse order. Reverse them, or give the cube the "
            "wavelengths that it really has."
        )


def check_one_scale(cubes: Mapping[int, Cube], summaries: Array) -> None:
    """Refuse numbered training images of which some have another scale than the brightest."""
    levels = levels_of(np.ascontiguousarray(summaries[:, 0]))
    suspects = np.flatnonzero((levels > 0) & (levels < levels.max() / 20))
    if not len(suspects):
        return
    bright = np.flatnonzero(levels > levels.max() / 5)
    examples = Examples(np.nan_to_num(np.concatenate(summaries[bright[:16]])))
    names = [describe(cube, number) for number, cube in cubes.items()]
    for dark in suspects:
        if (factor := examples.scale_of(np.ascontiguousarray(summaries[dark]))) is not None:
            cube = list(cubes.values())[bright[0]]
            cause = _scale_cause(cube, 1 / factor, f"those of {names[dark]}")
            raise refusal(
                f"The images are not on one scale: the values of {names[bright[0]]} are {cause}"
            )


def describe_range(cube: Cube, bands: Array) -> str:
    """Name some of a cube's bands for a message."""
    text = f"bands {number_ranges(np.unique(bands).tolist())}"
    if cube.wavelengths is None:
        return text
    return f"{text} ({cube.wavelengths[bands].min():g} to {cube.wavelengths[bands].max():g} nm)"
