"""Measures of a camera's defects, on one strip for each image. NaN means too little data."""

from collections.abc import Sequence

import numpy as np

from .._linalg._covariance import Covariance, principal_axes
from ..cleaning import ExposureFilter, SpikeRemover
from ..cleaning._dead import repair_dead
from ..cleaning._dead_search import MIN_LINES, find_dead
from ..core import Cube, to_pixels
from ..core._base import apply_map
from ..core._blocks import Array, sample_rows
from ..core._image import Strip
from ..reduction._noise import regression_noise

# The number of directions that hold most of a scene's spectra.
SCENE_RANK = 10
# Regression on the other bands leaves this share of a useless band's variance, or more,
# and that is this many times the median band's noise.
USELESS, LOUD = 0.98, 3
# With fewer bands, what the others cannot predict is the scene as much as it is noise.
MIN_BANDS = 12
# Fewer pixels in an image could follow a surface by chance.
MIN_PIXELS = 100


def table(strips: Sequence[Strip]) -> Array:
    """Return the usable spectra."""
    return np.concatenate([strip.values[strip.usable] for strip in strips])


def band_statistics(spectra: Array) -> tuple[Array, Array, Array]:
    """Return each band's mean, deviation, and deviation of noise: NaN if that cannot be told."""
    data = Covariance(spectra.shape[1])
    data.add(spectra)
    deviation = np.sqrt(np.diag(data.matrix))
    if not MIN_BANDS <= spectra.shape[1] < len(spectra) / 2:
        return data.mean, deviation, np.full_like(deviation, np.nan)
    return data.mean, deviation, np.sqrt(np.diag(regression_noise(data)))


def useless_bands(raw: Array, repaired: Array) -> Array:
    """Return which bands are constant or hold nothing but loud noise, unless all are."""
    _, deviation, noise = band_statistics(repaired)
    useless = (noise**2 > USELESS * deviation**2) & (noise > LOUD * np.median(noise))
    useless |= np.ptp(raw, axis=0) == 0
    return useless & ~useless.all()


def repair(strips: Sequence[Strip], wavelengths: Array | None) -> tuple[list[Strip], Array, Array]:
    """Return the strips repaired, and each band's shares of dead elements and of spikes."""
    dead = [find_dead([strip].copy, "auto") for strip in strips]
    mended = [
        strip._replace(values=repair_dead(strip.values, strip.usable, mask))
        for strip, mask in zip(strips, dead, strict=True)
    ]
    before = table(mended)
    # The wavelengths tell the step where the spectrum has gaps.
    step = SpikeRemover().fit(to_pixels(Cube(before[None], wavelengths)))
    repaired = [
        s._replace(values=apply_map(step, s.table)[0].reshape(s.values.shape)) for s in mended
    ]
    return repaired, np.concatenate(dead).mean(axis=0), (table(repaired) != before).mean(axis=0)


def saturation(raw: Array, repaired: Array) -> float:
    """Return the share of spectra that hold the highest value in three bands, spikes apart."""
    spectra = np.minimum(raw, repaired)
    if not np.ptp(spectra):
        return 0.0
    return float(ExposureFilter(None, max_clipped=0).fit(spectra).is_outlier(spectra).mean())


def _scene_axes(data: Covariance) -> Array:
    """Return the leading principal axes, as columns."""
    return principal_axes(data.matrix, min(SCENE_RANK, (len(data.mean) + 1) // 2))[1].T


def stripes(strips: Sequence[Strip]) -> Array:
    """Return each band's deviation of the pattern that stays the same down the columns.

    What varies down a column is free of stripes, and shows which spectra the scene is made of.
    A step between neighbouring columns that those cannot make is the detector's.
    """
    n_bands = strips[0].values.shape[2]
    within, steps, chance = Covariance(n_bands), [], []
    for strip in strips:
        count = strip.usable.sum(axis=0)
        means = strip.values.sum(axis=0, where=strip.usable[..., None], dtype=float)
        means /= np.maximum(count, 1)[:, None]
        within.add((strip.values - means.astype(strip.values.dtype))[strip.usable])
        pairs = (count[1:] >= MIN_LINES) & (count[:-1] >= MIN_LINES)
        steps.append(np.diff(means, axis=0)[pairs])
        chance.append(1 / count[1:][pairs] + 1 / count[:-1][pairs])
    if n_bands < MIN_BANDS or not sum(map(len, steps)):
        return np.full(n_bands, np.nan)
    axes = _scene_axes(within)
    outside = np.eye(n_bands) - axes @ axes.T
    power = np.mean((np.concatenate(steps) @ outside) ** 2, axis=0)
    expected = np.concatenate(chance).mean() * np.diag(outside @ within.matrix @ outside)
    return np.sqrt(np.maximum(power - expected, 0) / 2)


def scatter(strips: Sequence[Strip], noise: Array) -> float:
    """Return the deviation of the brightness that each pixel has to itself, noise apart.

    That is the nugget of the variogram, extrapolated from one and two pixels apart. Optics blur
    the scene's own detail, which therefore adds little to it.
    """
    parts = []
    for strip in strips:
        brightness = np.where(strip.usable, strip.values.mean(axis=2, dtype=float), np.nan)
        for plane in brightness, brightness.T:
            # Twice the semivariance at one pixel less that at two is this product.
            steps = np.diff(plane, axis=0)
            parts.append((-steps[1:] * steps[:-1]).ravel())
    nuggets = np.concatenate(parts)
    nuggets = nuggets[np.isfinite(nuggets)]
    if len(nuggets) < MIN_PIXELS or np.isnan(noise).any():
        return np.nan
    least = nuggets.mean() - 2 * nuggets.std() / np.sqrt(len(nuggets))
    return float(np.sqrt(max(least - np.mean(noise**2) / len(noise), 0)))


def shading(strip: Strip) -> float:
    """Return the relative deviation of the brightness that follows position and not material.

    The spectrum's shape stands for the material, and a quadratic surface for the light. What
    neither explains is taken off, since a patchwork of albedos fits some surface by chance.
    """
    brightness = strip.values.mean(axis=2, dtype=float)
    lit = strip.usable & (brightness > 0)
    if lit.sum() < MIN_PIXELS or strip.values.shape[2] < MIN_BANDS:
        return np.nan
    row, col = (axis[sample_rows(len(axis), 4000)] for axis in lit.nonzero())
    level = brightness[row, col, None]
    # Dark pixels have little but noise in their shape, and count for less.
    weight = level / np.sqrt(np.mean(level**2))
    shapes, data = strip.values[row, col] / level, Covariance(strip.values.shape[2])
    shapes -= np.average(shapes, axis=0, weights=weight[:, 0] ** 2)
    data.add(shapes * weight)
    y, x = row / lit.shape[0], col / lit.shape[1]
    material = np.c_[np.ones(len(row)), shapes @ _scene_axes(data)]
    target = np.log(weight) * weight

    def unexplained(design: Array) -> float:
        design = design * weight
        return float(np.mean((target - design @ np.linalg.lstsq(design, target, 1e-6)[0]) ** 2))

    rest = unexplained(np.c_[material, x, y, x * x, x * y, y * y])
    return float(np.sqrt(max(unexplained(material) - 2 * rest, 0)))
