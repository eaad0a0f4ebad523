"""A model of the bare belt, and how far a pixel is from it."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage

from .._utils._threads import kernel
from ..core._blocks import Array, sample_rows
from ..core._image import Image, Strip
from ._tracing import BeltSample, direction, length, trace_belt

# Bands are averaged into this many ranges, which lowers both noise and cost.
N_RANGES = 16
SAMPLE_LINES, SAMPLE_PIXELS = 256, 10_000
# The belt's spectrum, at its own shape, is still belt between these multiples of its brightness.
SHADOW, GLARE = 0.5, 1.4
# Beyond this Mahalanobis distance, the shape of a spectrum is not the belt's.
LIMIT = 7.0
# Changes of shape that are allowed even if no image shows them. As shares of the belt's spectrum:
# one in any direction and, on another day, a slope or a bend across the bands.
ANY_CHANGE, DRIFT = 0.02, 0.08
# As shares of the brightest spectra, which set the stray light: the same, and an offset.
LEAST_CHANGE, OFFSET = 0.005, 0.04


class Belt(NamedTuple):
    """The belt in each column, or in a single one that stands for all."""

    shapes: Array  # (cols, ranges), of length 1
    limits: Array  # (cols, 4): the brightness, how far below and above it, and the scale of noise
    whitening: Array  # (ranges, ranges): to axes on which the limit in the dark is 1
    growth: Array  # (ranges,): what its square gains with the square of the brightness


@kernel
def _average_ranges(values: Array, out: Array) -> None:
    n_bands, n_ranges = values.shape[1], out.shape[1]
    edges = np.arange(n_ranges + 1) * n_bands // n_ranges
    for pixel in range(len(values)):
        for part in range(n_ranges):
            bands, total = values[pixel, edges[part] : edges[part + 1]], np.float32(0)
            for band in range(len(bands)):
                total += np.float32(bands[band])
            out[pixel, part] = total / np.float32(len(bands))


def range_means(values: Array) -> Array:
    """Average the bands of some lines into a few ranges."""
    lines, cols, n_bands = values.shape
    out = np.empty((lines * cols, min(n_bands, N_RANGES)), np.float32)
    _average_ranges(np.ascontiguousarray(values).reshape(-1, n_bands), out)
    return out.reshape(lines, cols, -1)


def sample_belt(image: Image) -> BeltSample | None:
    """Find the belt in an image, from lines all over it. Return None if it has no data."""
    lines = np.unique(np.linspace(0, image.shape[0] - 1, SAMPLE_LINES).round().astype(int))
    parts = []
    for strip in image.strips():
        own = lines[(lines >= strip.start) & (lines < strip.lines.stop)] - strip.start
        parts.append(np.where(strip.usable[..., None], range_means(strip.values), np.nan)[own])
    spectra = np.concatenate(parts)
    return trace_belt(spectra, lines) if np.isfinite(spectra).any() else None


def typical(samples: list[BeltSample]) -> list[BeltSample]:
    """Leave out a few images whose belt is unlike the others': product may have covered it."""
    spectra = np.array([np.median(sample.spectra, axis=0) for sample in samples])
    distances = length(spectra - np.median(spectra, axis=0))
    is_odd = distances > 5 * np.median(distances) + 0.1 * length(spectra)
    if 3 * is_odd.sum() > len(samples):
        return samples
    return [sample for sample, odd in zip(samples, is_odd, strict=True) if not odd]


def _unseen_changes(belt: Array, brightest: float, drift: bool) -> tuple[Array, Array]:
    """Return the changes that are always allowed: fixed ones, and those for each unit of light."""
    unit, ramp, each = direction(belt), np.linspace(-1, 1, len(belt)), np.eye(len(belt))
    fixed, growing = [max(LEAST_CHANGE * brightest, 1e-12) * each], [ANY_CHANGE * each]
    if drift:
        across = each - np.outer(unit, unit)
        fixed.append(OFFSET * brightest * direction(np.ones((1, len(belt)))) @ across)
        growing.append(DRIFT * np.array([ramp * unit, ramp**2 * unit]) @ across)
    return np.concatenate(fixed), np.concatenate(growing)


def fit_belt(samples: list[BeltSample], *, by_column: bool, drift: bool) -> Belt:
    """Model the belt of some images. With ``drift``, allow for the light of other days."""
    if by_column:
        spectra = np.median([sample.spectra for sample in samples], axis=0)
    else:
        spectra = np.median(np.concatenate([sample.spectra for sample in samples]), axis=0)[None]
    shapes, size = direction(spectra), length(spectra)
    residuals, columns, expected, errors = [], [], [], []
    for sample in samples:
        rows = sample_rows(len(sample.pixels), SAMPLE_PIXELS)
        pixels, own = sample.pixels[rows], sample.columns[rows]
        column = own if by_column else np.zeros_like(own)
        along = np.einsum("ni,ni->n", pixels, shapes[column])
        level = np.einsum("ni,ni->n", sample.spectra[own], shapes[column])
        level *= np.exp(sample.light(sample.lines[rows]))
        residuals.append(pixels - along[:, None] * shapes[column])
        columns.append(column)
        errors.append(along - level)
        expected.append(np.quantile(level / size[column].clip(1e-30), [0.02, 0.98]))
    residual, column = np.concatenate(residuals, dtype=float), np.concatenate(columns)
    brightest = float(np.median([sample.brightest for sample in samples]))
    fixed, growing = _unseen_changes(np.median(spectra, axis=0), brightest, drift)
    limit = LIMIT**2 * residual.T @ residual / len(residual) + fixed.T @ fixed
    limit += 1e-6 * np.trace(limit) * np.eye(len(limit))
    growth, whitening = linalg.eigh(growing.T @ growing, limit)
    # Calibration leaves more noise in the columns that get less light.
    scatter = np.bincount(column, length(residual @ whitening), len(size))
    scatter = ndimage.median_filter(scatter / np.bincount(column, minlength=len(size)).clip(1), 5)
    scale = (scatter * LIMIT / np.sqrt(N_RANGES)).clip(1)
    noise = max(np.concatenate(errors).std(), 0.001 * brightest, 1e-12) * scale
    dimmest, lightest = min(np.min(expected), 1), max(np.max(expected), 1)
    below = np.hypot(size * (1 - SHADOW * dimmest), 6 * noise)
    above = np.hypot(size * (GLARE * lightest - 1), 6 * noise)
    parts = shapes, np.column_stack([size, below, above, scale]), whitening.T, growth
    return Belt(*(np.ascontiguousarray(part, np.float32) for part in parts))


@kernel
def _contrast(
    spectra: Array, shapes: Array, limits: Array, whitening: Array, growth: Array, out: Array
) -> None:
    n_lines, n_cols, n_ranges = spectra.shape
    # With the columns last, the loops over the axes vectorise.
    residual = np.empty((n_ranges, n_cols), np.float32)
    work = np.empty((4, n_cols), np.float32)
    light, noise, score, squares = work[0], work[1], work[2], work[3]
    for line in range(n_lines):
        for col in range(n_cols):
            own, along = col if len(shapes) > 1 else 0, np.float32(0)
            for i in range(n_ranges):
                along += spectra[line, col, i] * shapes[own, i]
            for i in range(n_ranges):
                residual[i, col] = spectra[line, col, i] - along * shapes[own, i]
            size, below, above = limits[own, 0], limits[own, 1], limits[own, 2]
            out[line, col] = max((size - along) / below, (along - size) / above)
            light[col] = np.minimum(np.maximum(along, 0), size + above) ** 2
            noise[col] = limits[own, 3] ** 2
        squares[:] = 0
        for axis in range(n_ranges):
            score[:] = 0
            for i in range(n_ranges):
                weight, part = whitening[axis, i], residual[i]
                for col in range(n_cols):
                    score[col] += weight * part[col]
            rate = growth[axis]
            for col in range(n_cols):
                squares[col] += score[col] * score[col] / (noise[col] + rate * light[col])
        for col in range(n_cols):
            out[line, col] = max(out[line, col], np.sqrt(squares[col]))


def contrast(strip: Strip, belt: Belt, light: Array | None = None) -> Array:
    """Return each pixel's distance from the belt: above 1 it is no belt, and 0 without data."""
    spectra, out = range_means(strip.values), np.empty(strip.state.shape, np.float32)
    if light is not None:
        spectra /= light[strip.lines, None, None]
    _contrast(spectra, *belt, out)
    return np.where(strip.usable, out, np.float32(0))
