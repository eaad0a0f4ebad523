"""The weights that turn one camera's bands into another's."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import ndtr

from ._blocks import Array
from ._spectrum import GAP, runs_of

FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))
# Weights below this share of a band's largest are dropped, which keeps the matrix banded.
LEAST_WEIGHT = 1e-5
# In nanometres: less than any band's width, and more than any rounding error.
TINY = 1e-6
N_NAMED = 6
# The ratio of the longest step to the shortest, up to which bands count as evenly spaced.
MOST_UNEVEN = 1.6


class Bands(NamedTuple):
    """Centres in nanometres, in any order, and full widths at half maximum if they are known."""

    centres: Array
    widths: Array | None = None

    def at(self, which: Array) -> "Bands":
        """Return some of the bands."""
        return Bands(self.centres[which], None if self.widths is None else self.widths[which])

    def widths_or_spacing(self) -> Array:
        """Return the widths, taking a band of unknown width to reach its neighbours."""
        if self.widths is not None:
            return self.widths
        distinct, place = np.unique(self.centres, return_inverse=True)
        return _local_spacing(distinct)[place]


def _local_spacing(centres: Array) -> Array:
    """Return the usual step around each of some sorted centres, whatever gaps lie among them."""
    if len(centres) < 2:
        return np.zeros(len(centres))
    steps = np.pad(np.diff(centres), 1, "edge")
    # Where two detectors overlap, short steps alternate with long ones, so take the longer.
    longer = np.maximum(steps[:-1], steps[1:])
    # A gap makes two of these long, which must not be most of those that are compared.
    if len(centres) < 9:
        return np.minimum(longer, np.median(steps[1:-1]))
    return median_filter(np.pad(longer, 4, "median", stat_length=7), 9)[4:-4]


def _smoothed_interpolation(nodes: Array, centres: Array, sigmas: Array) -> Array:
    """Return each node's weight in a Gaussian mean of the straight lines between the nodes."""
    z = (nodes[:, None] - centres) / sigmas
    # The integral of the Gaussian's distribution function, up to each node.
    integral = sigmas * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
    share_below = np.diff(integral, axis=0) / np.diff(nodes)[:, None]
    return np.diff(share_below, axis=0, prepend=0, append=1)


def _cubic_interpolation(nodes: Array, centres: Array, variances: Array) -> tuple[Array, Array]:
    """Return weights for a slight blur of the cubic through four nodes, and where they hold.

    They do not beyond the ends, or among uneven steps, where a cubic would magnify noise.
    """
    weights = np.zeros((len(nodes), len(centres)))
    if len(nodes) < 4:
        return weights, np.zeros(len(centres), bool)
    first = np.clip(np.searchsorted(nodes, centres) - 2, 0, len(nodes) - 4)
    four = first[:, None] + np.arange(4)
    offsets = nodes[four] - centres[:, None]
    steps = np.diff(offsets)
    holds = (offsets[:, 0] <= 0) & (offsets[:, 3] >= 0)
    holds &= steps.max(axis=1) <= MOST_UNEVEN * steps.min(axis=1)
    # The weights have the first four moments of the Gaussian: 1, 0, its variance and 0.
    moments = np.zeros((holds.sum(), 4, 1))
    moments[:, 0, 0], moments[:, 2, 0] = 1, variances[holds]
    powers = offsets[holds, None] ** np.arange(4)[:, None]
    weights[four[holds], np.flatnonzero(holds)[:, None]] = np.linalg.solve(powers, moments)[..., 0]
    return weights, holds


def response_matrix(source: Bands, target: Bands) -> tuple[Array, list[tuple[float, float]]]:
    """Return weights of shape ``(n_source, n_target)``, and the ranges that the source covers.

    The column of a target band that is not covered holds zeros.
    """
    nodes, place, repeats = np.unique(source.centres, return_inverse=True, return_counts=True)
    widths = np.bincount(place, source.widths_or_spacing()) / repeats
    # Bands that touch have no gap between them, and bands far narrower than their steps have.
    spacing = np.clip(_local_spacing(nodes), widths / GAP, 2 * widths)
    gaps = np.flatnonzero(np.diff(nodes) > GAP * np.maximum(spacing[:-1], spacing[1:])) + 1
    reach = np.maximum(widths, spacing) / 2 + TINY
    wanted_widths = target.widths_or_spacing()
    weights, ranges = np.zeros((len(nodes), len(target.centres))), []
    for run in np.split(np.arange(len(nodes)), gaps):
        low, high = nodes[run[0]] - reach[run[0]], nodes[run[-1]] + reach[run[-1]]
        ranges.append((low, high))
        own_widths = np.interp(target.centres, nodes[run], widths[run])
        # A band that is known to be wider than the source's needs room on both sides.
        room = 0 if target.widths is None else np.maximum(target.widths - own_widths, 0) / 2
        inside = (low <= target.centres - room) & (target.centres + room <= high)
        centres = target.centres[inside]
        # The source's own response has blurred the spectrum already, and so does interpolation.
        missing = np.maximum(wanted_widths**2 - own_widths**2, 0)[inside] / FWHM_PER_SIGMA**2
        variances = missing - np.interp(centres, nodes[run], spacing[run]) ** 2 / 6
        sigmas = np.sqrt(np.maximum(variances, TINY**2))
        part = _smoothed_interpolation(nodes[run], centres, sigmas)
        # What the response has beyond the range is left out, not given to the end bands.
        part[0] -= ndtr((low - centres) / sigmas)
        part[-1] -= ndtr((centres - high) / sigmas)
        # Where straight lines alone would blur too much, a cubic takes their place.
        cubic, holds = _cubic_interpolation(nodes[run], centres, missing)
        part = np.where(holds & (variances < 0), cubic, part)
        part[abs(part) < LEAST_WEIGHT * part.max(axis=0)] = 0
        weights[:, inside] = 0
        weights[np.ix_(run, inside)] = part / part.sum(axis=0)
    return weights[place] / repeats[place, None], ranges


def _listed(ranges: list[tuple[float, float]]) -> str:
    ends = [(f"{round(low, 1):g}", f"{round(high, 1):g}") for low, high in ranges]
    named = [low if low == high else f"{low}-{high}" for low, high in ends]
    return ", ".join(named if len(named) <= N_NAMED else [*named[:N_NAMED], "..."]) + " nm"


def resampling_matrix(source: Bands, target: Bands, what: str, remedy: str) -> Array:
    """Return the weights, or refuse target bands that would have to be invented."""
    matrix, ranges = response_matrix(source, target)
    order = np.argsort(target.centres)
    centres, lacking = target.centres[order], matrix.sum(axis=0)[order] == 0
    if lacking.any():
        lost = [(centres[start], centres[stop - 1]) for start, stop in runs_of(lacking)]
        raise ValueError(
            f"The good bands of {what} cover {_listed(ranges)}, but not the {lacking.sum()} "
            f"band(s) wanted at {_listed(lost)}. Nothing is extrapolated, and no gap is bridged. "
            f"{remedy}"
        )
    return matrix
