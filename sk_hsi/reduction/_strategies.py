"""Curves over ordered components, and where to cut them."""

import numpy as np
from scipy.special import fdtrc

from ..core._blocks import Array
from ..metrics._separability import ClassMoments, pairwise_bhattacharyya, pairwise_divergence

# Values this far below the largest are rounding.
ROUNDING = 1e-12
# Cohen's conventional "medium" effect: classes explain 6% of a component's variance.
MEDIUM_EFFECT = 0.06
SIGNIFICANCE = 0.01
# Separability has levelled off within this share of its peak.
LEVEL = 0.01


def before_knee(curve: Array) -> int:
    """Return how many values come before the logarithm of a falling curve flattens.

    The knee is the point farthest below the chord. A curve with none keeps all its values.
    """
    # Only eigenvalues are sure to be in order: a value counts for as much as any after it.
    envelope = np.maximum.accumulate(curve[::-1])[::-1]
    if envelope[0] <= 0:
        return 1
    logs = np.log(envelope.clip(ROUNDING * envelope[0]))
    sag = np.linspace(logs[0], logs[-1], len(logs)) - logs
    return int(sag.argmax()) or len(curve)


def class_shares(moments: ClassMoments) -> Array:
    """Return the share of each component's variance that lies between the class means."""
    counts, means = moments.counts, moments.means
    between = counts @ (means - counts @ means / counts.sum()) ** 2
    total = between + (counts - 1) @ np.einsum("cii->ci", moments.covariances)
    return np.divide(between, total, np.zeros_like(total), where=total > ROUNDING * total.max())


def last_differing(shares: Array, counts: Array) -> int:
    """Return the number of the last component in which class means differ.

    Among thousands of pixels any difference is significant, so it must be sizeable too, unless
    none is.
    """
    between, within = len(counts) - 1, max(counts.sum() - len(counts), 1)
    ratios = shares / between / ((1 - shares).clip(ROUNDING) / within)
    significant = fdtrc(between, within, ratios) < SIGNIFICANCE / len(shares)
    sizeable = significant & (shares >= MEDIUM_EFFECT)
    found = np.flatnonzero(sizeable if sizeable.any() else significant)
    return int(found[-1] if len(found) else shares.argmax()) + 1


def mean_separability(moments: ClassMoments, measure: str) -> Array:
    """Return the mean over class pairs, from 0 to 2, on the first 1, 2, ... components.

    Samples of one and the same Gaussian seem further apart with every component, by an amount
    that follows from the number of parameters. It is taken off, or noise would never level off.
    """
    first, second = np.triu_indices(len(moments.counts), 1)
    per_parameter = (1 / moments.counts[first] + 1 / moments.counts[second]) / 8
    curve = []
    for k in range(1, moments.means.shape[1] + 1):
        if measure == "jeffries_matusita":
            exponents = pairwise_bhattacharyya(moments.leading(k))
        else:
            exponents = pairwise_divergence(moments.leading(k)) / 8
        excess = exponents[first, second] - per_parameter * k * (k + 3) / 2
        curve.append(-2 * np.expm1(-excess.clip(0)).mean())
    return np.array(curve)


def levelled_off(curve: Array) -> int:
    """Return how many components bring a rising curve close to its peak."""
    return int(np.argmax(curve >= (1 - LEVEL) * curve.max())) + 1
