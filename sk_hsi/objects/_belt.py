"""A model of the bare belt, and how far a pixel is from it."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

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
# Changes of shape that are allowed even if no image shows them, as shares of the belt's spectrum:
# in any direction, and, on another day, as a slope or a bend across the bands and as an offset.
ANY_CHANGE, DRIFT, OFFSET = 0.03, 0.15, 0.3


class Belt(NamedTuple):
    """The belt in each column, or in a single one that stands for all."""

    shapes: Array  # (cols, ranges), of length 1
    limits: Array  # (cols, 4): the brightness, how far below and above it, and the scale of noise
    whitening: Array  # (ranges, ranges)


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


def _unseen_changes(belt: Array, brightest: float, drift: bool) -> Array:
    """Return the covariance that puts the changes which are always allowed at the limit."""
    least = max(ANY_CHANGE * length(belt), 0.005 * brightest, 1e-12)
    changes = [least * np.eye(len(belt))]
    if drift:
        ramp = np.linspace(-1, 1, len(belt))
        offset = np.full(len(belt), OFFSET * abs(belt).mean())
        smooth = np.array([DRIFT * ramp * belt, DRIFT * ramp**2 * belt, offset])
        changes.append(smooth - np.outer(smooth @ direction(belt), direction(belt)))
    stacked = np.concatenate(changes) / LIMIT
    return stacked.T @ stacked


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
    residual, column = np.concatenate(residuals), np.concatenate(columns)
    brightest = float(np.median([sample.brightest for sample in samples]))
    covariance = residual.T @ residual / len(residual)
    covariance += _unseen_changes(np.median(spectra, axis=0), brightest, drift)
    variances, axes = np.linalg.eigh(covariance)
    whitening = axes / np.sqrt(variances.clip(1e-12 * variances[-1])) / LIMIT
    # Calibration leaves more noise in the columns that get less light.
    scatter = np.bincount(column, length(residual @ whitening), len(size))
    scatter = ndimage.median_filter(scatter / np.bincount(column, minlength=len(size)).clip(1), 5)
    scale = np.maximum(scatter / 0.55, size / max(np.median(size), 1e-30)).clip(1)
    noise = max(np.concatenate(errors).std(), 0.001 * brightest, 1e-12) * scale
    dimmest, lightest = min(np.min(expected), 1), max(np.max(expected), 1)
    below = np.hypot(size * (1 - SHADOW * dimmest), 6 * noise)
    above = np.hypot(size * (GLARE * lightest - 1), 6 * noise)
    parts = shapes, np.column_stack([size, below, above, scale]), whitening.T
    return Belt(*(np.ascontiguousarray(part, np.float32) for part in parts))


@kernel
def _contrast(spectra: Array, shapes: Array, limits: Array, whitening: Array, out: Array) -> None:
    n_ranges = spectra.shape[2]
    residual = np.empty(n_ranges, np.float32)
    for line, col in np.ndindex(out.shape):
        own = col if len(shapes) > 1 else 0
        along = squares = np.float32(0)
        for i in range(n_ranges):
            along += spectra[line, col, i] * shapes[own, i]
        for i in range(n_ranges):
            residual[i] = spectra[line, col, i] - along * shapes[own, i]
        for axis in range(n_ranges):
            score = np.float32(0)
            for i in range(n_ranges):
                score += whitening[axis, i] * residual[i]
            squares += score * score
        excess = along - limits[own, 0]
        brightness = max(-excess / limits[own, 1], excess / limits[own, 2])
        out[line, col] = max(np.sqrt(squares) / limits[own, 3], brightness)


def contrast(strip: Strip, belt: Belt, light: Array | None = None) -> Array:
    """Return each pixel's distance from the belt: above 1 it is no belt, and 0 without data."""
    spectra, out = range_means(strip.values), np.empty(strip.state.shape, np.float32)
    if light is not None:
        spectra /= light[strip.lines, None, None]
    _contrast(spectra, *belt, out)
    return np.where(strip.usable, out, np.float32(0))
