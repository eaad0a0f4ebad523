"""95% intervals of pooled scores, from leaving out one group at a time.

Kish, "Survey sampling", 1965, for the effective number of groups. Korn and Graubard, "Confidence
intervals for proportions with small expected number of positive counts estimated from survey
data", Survey Methodology 24, 1998, for the interval of a share.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, chdtri, stdtrit

from ..core._blocks import Array

TAIL = 0.025


class Interval(NamedTuple):
    """A 95% confidence interval, and the number of groups that it rests on."""

    low: float
    high: float
    n_groups: int


def group_totals(values: Array, groups: Array) -> tuple[Array, Array]:
    """Return the sum of the values and the number of rows in each group."""
    numbers = pd.factorize(groups, use_na_sentinel=False)[0]
    return np.bincount(numbers, weights=values), np.bincount(numbers)


def means_without_each(sums: Array, sizes: Array) -> Array:
    """Return the pooled mean with each group left out in turn."""
    return (sums.sum() - sums) / (sizes.sum() - sizes)


def jackknife_variance(scores: Array) -> float:
    """Return the variance of a score, from its values with each group left out."""
    return float((len(scores) - 1) * scores.var())


def _effective_groups(sizes: Array) -> float:
    """Return how many equal groups these are worth: few, if a few hold most of the rows."""
    shares = sizes / sizes.sum()
    return float(1 / (shares @ shares))


def _unseen_share(sizes: Array) -> float:
    """Return how common a kind of group can be, and still be missed by one test in 20."""
    return 1 - (2 * TAIL) ** (1 / _effective_groups(sizes))


def degrees_of_freedom(sizes: Array) -> float:
    """Return those of a variance between the groups."""
    return max(_effective_groups(sizes) - 1, 1.0)


def t_quantile(degrees: float) -> float:
    """Return how many standard errors an interval reaches to each side."""
    return float(stdtrit(degrees, 1 - TAIL))


def _inflation(sizes: Array) -> float:
    """Return the factor on a variance that allows for its being estimated from few groups."""
    return (t_quantile(degrees_of_freedom(sizes)) / t_quantile(sizes.sum() - 1)) ** 2


def share_interval(is_right: Array, groups: Array | None) -> Interval | None:
    """Return the Clopper-Pearson interval of as many independent rows as would vary as much."""
    if groups is None:
        return None
    hits, sizes = group_totals(is_right, groups)
    if len(sizes) < 2:
        return None
    share, n = is_right.mean(), float(len(is_right))
    if variance := jackknife_variance(means_without_each(hits, sizes)):
        n = min(n, share * (1 - share) / variance)
    n /= _inflation(sizes)
    right, wrong = n * share, n * (1 - share)
    low = betaincinv(right, wrong + 1, TAIL) if right else 0
    high = betaincinv(right + 1, wrong, 1 - TAIL) if wrong else 1
    # However well the tested groups agree, unseen ones may be all wrong, or all right.
    unseen = _unseen_share(sizes)
    return Interval(float(min(low, 1 - unseen)), float(max(high, unseen)), len(sizes))


def rms_interval(errors: Array, groups: Array | None) -> Interval | None:
    """Return the chi-squared interval of as many independent errors as would vary as much."""
    if groups is None:
        return None
    squares, sizes = group_totals(errors**2, groups)
    if len(sizes) < 2:
        return None
    mean, n = np.mean(errors**2), float(len(errors))
    if mean and (variance := jackknife_variance(means_without_each(squares / mean, sizes))):
        n = min(n, 2 / variance)
    n = max(n / _inflation(sizes), 1)
    low, high = mean * n / chdtri(n, [TAIL, 1 - TAIL])
    # Squared errors are skewed: a test that misses the worst groups also finds too little spread.
    high = max(high, mean + _unseen_share(sizes) * ((squares / sizes).max() - mean))
    return Interval(float(np.sqrt(low)), float(np.sqrt(high)), len(sizes))
