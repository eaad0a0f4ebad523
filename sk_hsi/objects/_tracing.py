"""Find the belt in one image, without labels.

Spectra here are the means of a few ranges of bands, and NaN where a pixel has no data.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from scipy import ndimage
from scipy.spatial.distance import cdist

from ..core._blocks import Array

N_CANDIDATES = 48
# Two spectra are alike if they differ by this share of their length, beyond the noise.
ALIKE = 0.02
# How far the belt's brightness strays from the fitted light, as a share.
STRAY = 0.25
# What runs across an image is no belt if it covers less than this share of it, or if the shape of
# its spectrum changes from column to column by more than this angle, beyond the noise.
LEAST_SHARE, MOST_ANGLE = 0.15, 0.04


class BeltSample(NamedTuple):
    """What one image shows of the belt."""

    spectra: Array  # (cols, ranges): the belt in each column, under the median light
    light: Polynomial  # The logarithm of the light, by line
    pixels: Array  # (n, ranges): pixels of bare belt
    lines: Array  # (n,)
    columns: Array  # (n,)
    is_belt: bool  # Whether it is common and even enough to be one
    brightest: float


def length(spectra: Array) -> Array:
    """Return the Euclidean length of each spectrum."""
    return np.sqrt(np.einsum("...i,...i->...", spectra, spectra))


def direction(spectra: Array) -> Array:
    """Scale spectra to length 1, and leave zeros as they are."""
    return spectra / length(spectra).clip(1e-30)[..., None]


def _noise(spectra: Array) -> float:
    """Return the length of a pixel's noise, from steps down the columns, which have no stripes."""
    steps = length(np.diff(spectra, axis=0))
    steps = steps[np.isfinite(steps)]
    return float(np.quantile(steps, 0.15)) / np.sqrt(2) if len(steps) > 20 else 0.0


def _unlikeness(some: Array, others: Array, noise: float) -> Array:
    """Compare all pairs of spectra. Below 1 they are alike."""
    size = np.add.outer(length(some), length(others)) / 2
    return cdist(some, others) / (ALIKE * size + 2.5 * noise + 1e-30)


def _cheapest_path(columns: list[Array], noise: float) -> Array:
    """Pick a spectrum from each column by Viterbi's algorithm.

    The belt is common in its column, above all at the ends, and changes little to the next one.
    """
    candidates: list[Array] = []
    links = []
    for number, column in enumerate(columns):
        own = column[np.unique(np.linspace(0, len(column) - 1, N_CANDIDATES).astype(int))]
        alike = _unlikeness(own, own, noise) < 1
        cost = -alike.mean(axis=1) - alike[:, [0, -1]].mean(axis=1) / 2
        if number == 0:
            total = cost
        else:
            jumps = (_unlikeness(own, candidates[-1], noise) / 2 - 1).clip(0, 8)
            ways = total + jumps * len(columns) / 32
            links.append(ways.argmin(axis=1))
            total = cost + ways.min(axis=1)
        candidates.append(own)
    picks = [total.argmin()]
    for link in reversed(links):
        picks.append(link[picks[-1]])
    return np.array([own[pick] for own, pick in zip(candidates, picks[::-1], strict=True)])


def column_medians(values: Array, chosen: Array) -> Array:
    """Return the median of the chosen pixels in each column, or in the nearest that have any."""
    counts = chosen.sum(axis=0)
    known = np.flatnonzero(counts)
    ordered = np.sort(np.where(chosen[..., None], values, np.inf), axis=0)
    middle = ordered[(counts[known] - 1) // 2, known] + ordered[counts[known] // 2, known]
    return _in_all_columns(middle / 2, known, len(counts))


def _in_all_columns(spectra: Array, known: Array, n_cols: int) -> Array:
    return np.column_stack([np.interp(np.arange(n_cols), known, band) for band in spectra.T])


def _bare(spectra: Array, belt: Array, noise: float) -> tuple[Array, Array]:
    """Tell which pixels look like the belt, and how bright each is beside it."""
    unit, size = direction(belt), length(belt)
    along = np.einsum("lci,ci->lc", spectra, unit)
    across = length(spectra - along[..., None] * unit)
    same_shape = across <= 0.03 * size + 2.5 * noise
    same_size = abs(along - size) <= STRAY * size + 3 * noise
    return same_shape & same_size, (along + 3 * noise + 1e-30) / (size + 3 * noise + 1e-30)


def trace_belt(spectra: Array, lines: Array) -> BeltSample:
    """Find the belt in these lines of an image, some of whose pixels have data."""
    usable = np.isfinite(spectra[..., 0])
    known, noise = np.flatnonzero(usable.any(axis=0)), _noise(spectra)
    path = _cheapest_path([spectra[usable[:, col], col] for col in known], noise)
    belt = _in_all_columns(path, known, usable.shape[1])
    light, levelled = Polynomial([0.0]), spectra
    # Each round reaches further into the dim and the bright ends of the image.
    for _ in range(4):
        bare, gain = _bare(levelled, belt, noise)
        seen = np.flatnonzero(bare.any(axis=1))
        if len(seen) >= 16:
            by_line = column_medians(gain.T[..., None], bare.T)[seen, 0].clip(0.1)
            logs = np.log(by_line) + light(lines[seen])
            weights = np.sqrt(bare.sum(axis=1)[seen])
            light = Polynomial.fit(lines[seen], logs - np.median(logs), 2, w=weights)
            levelled = spectra / np.exp(light(lines).clip(-2, 2), dtype=np.float32)[:, None, None]
        belt = column_medians(levelled, bare)
    line, col = bare.nonzero()
    brightest = float(np.quantile(length(spectra[usable]), 0.99))
    shapes = direction(ndimage.median_filter(belt, (5, 1)))
    angle = np.median(length(shapes - direction(np.median(shapes, axis=0))))
    is_even = (angle - MOST_ANGLE) * np.median(length(belt)) <= noise / 2
    is_belt = bool(is_even and bare.sum() >= LEAST_SHARE * usable.sum())
    return BeltSample(belt, light, spectra[line, col], lines[line], col, is_belt, brightest)
