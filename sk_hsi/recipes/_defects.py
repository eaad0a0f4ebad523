"""Measures of a camera's defects, from a bounded sample of its images."""

from collections.abc import Sequence

import numpy as np

from ..cleaning import ExposureFilter, SpikeRemover
from ..cleaning._dead import find_dead, repair_dead
from ..core._blocks import Array
from ..core._covariance import Covariance
from ..core._cube import Cube
from ..core._image import CubeImage, Strip
from ..reduction._noise import regression_noise

# The sample holds about this many values, from at most this many images.
SAMPLE_VALUES = 2**23
SAMPLE_IMAGES = 24
# An image that is too large gives this many evenly spaced strips of consecutive lines.
N_STRIPS = 8


def _spread(n: int, size: int) -> Array:
    """Return the middles of ``n`` equal parts of ``range(size)``, or all of it."""
    return ((np.arange(min(n, size)) + 0.5) * size / min(n, size)).astype(int)


def _sample_image(cube: Cube, budget: int) -> Cube:
    """Stack strips of an image, with a line of no data between those that do not touch."""
    rows, cols, n_bands = cube.shape
    lines = max(budget // (N_STRIPS * cols * n_bands), 4)
    width = min(max(budget // (N_STRIPS * lines * n_bands), 16), cols)
    across = slice((cols - width) // 2, (cols + width) // 2)
    if rows <= N_STRIPS * lines:
        starts, lines = np.arange(1), rows
    else:
        starts = _spread(N_STRIPS, rows) - lines // 2
    values = np.full((len(starts), lines + 1, width, n_bands), np.nan, np.float32)
    for strip, start in zip(values, starts.tolist(), strict=True):
        strip[:lines] = cube.read(start, start + lines)[:, across]
    return cube.with_data(values.reshape(-1, width, n_bands)[:-1])


def sample_images(cubes: Sequence[Cube]) -> list[Cube]:
    """Return parts of a few of the cubes, in memory."""
    chosen = _spread(SAMPLE_IMAGES, len(cubes))
    return [_sample_image(cubes[number], SAMPLE_VALUES // len(chosen)) for number in chosen]


def as_strip(cube: Cube, bands: Array) -> Strip:
    """Return the chosen bands of a cube, with scattered missing values filled."""
    return CubeImage(cube, bands).read(0, cube.shape[0])


def table(strips: Sequence[Strip]) -> Array:
    """Return the usable spectra."""
    return np.concatenate([strip.values[strip.usable] for strip in strips])


def without_dead(strips: Sequence[Strip]) -> tuple[list[Strip], Array]:
    """Return the strips repaired, and the share of each band's elements that are dead."""
    masks = [find_dead([strip], "auto") for strip in strips]
    repaired = [
        strip._replace(values=repair_dead(strip.values, strip.usable, mask))
        for strip, mask in zip(strips, masks, strict=True)
    ]
    return repaired, np.concatenate(masks).mean(axis=0)


def without_spikes(strips: Sequence[Strip]) -> tuple[list[Strip], Array]:
    """Return the strips repaired, and the share of each band's values that are spikes."""
    before = table(strips)
    step = SpikeRemover().fit(before)
    repaired = [s._replace(values=step.transform(s.table).reshape(s.values.shape)) for s in strips]
    return repaired, (table(repaired) != before).mean(axis=0)


def saturation(spectra: Array) -> float:
    """Return the share of spectra that the sensor clipped."""
    return float(ExposureFilter(low=None).fit(spectra).is_outlier(spectra).mean())


def band_noise(spectra: Array) -> tuple[Array, Array, Array]:
    """Return each band's mean, standard deviation, and deviation of noise."""
    data = Covariance(spectra.shape[1])
    data.add(spectra)
    return data.mean, np.sqrt(np.diag(data.matrix)), np.sqrt(np.diag(regression_noise(data)))


def scatter(strips: Sequence[Strip]) -> float:
    """Return the share of pixels whose brightness is far from that of both neighbours."""
    odd = total = 0
    for strip in strips:
        gain = np.where(strip.usable, strip.values.std(axis=2), np.nan)
        left, own, right = gain[:, :-2], gain[:, 1:-1], gain[:, 2:]
        odd += np.sum(own < 0.8 * np.minimum(left, right))
        total += int(np.isfinite(left + own + right).sum())
    return float(odd / max(total, 1))
