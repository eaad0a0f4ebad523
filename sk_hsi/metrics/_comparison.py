"""Compare two models that took the same test."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from ..core._blocks import Array
from ._intervals import (
    Interval,
    degrees_of_freedom,
    jackknife_variance,
    means_without_each,
    t_quantile,
)
from ._regression_report import RegressionReport, error_style
from ._report import AccuracyReport

Report = AccuracyReport | RegressionReport


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare_reports`. Print it, or take `to_dict` for JSON.

    Attributes
    ----------
    score : {"OA", "RMSEP"}
    unit : str
        What the score counts.
    difference : float
        The first report's score minus the second's.
    interval : named tuple of low, high and n_groups
        The 95% interval of the difference.
    p_value : float
        Two-sided. It is below 0.05 if the interval leaves out 0.

    Examples
    --------
    >>> from sk_hsi import compare_reports, regression_report
    >>> first = regression_report([1, 2, 3], [2, 3, 5], groups=["a", "b", "c"])
    >>> compare_reports(first, first).p_value
    1.0
    """

    score: str
    unit: str
    difference: float
    interval: Interval
    p_value: float

    def to_dict(self) -> dict[str, Any]:
        """Return everything as dicts, strings and numbers."""
        return asdict(self) | {"interval": self.interval._asdict()}

    def __repr__(self) -> str:
        low, high, n_groups = self.interval
        style = "+z.1%" if self.score == "OA" else "+" + error_style(high - low)
        return (
            f"{self.score} by {self.unit}, first minus second: {self.difference:{style}}\n"
            f"95% interval: {low:{style}} to {high:{style}}, from {n_groups:,} groups; "
            f"p = {self.p_value:.2g}"
        )


def _tested(report: Report) -> pd.DataFrame:
    """Return what a report tested, in an order that does not depend on its folds."""
    true = report.true if isinstance(report, AccuracyReport) else report.measured
    table = pd.DataFrame({"true": true, "group": report.groups})
    return table if report.rows is None else table.set_index(report.rows).sort_index()


def _check_same_test(first: Report, second: Report) -> None:
    if not isinstance(first, Report) or type(first) is not type(second):
        raise ValueError("Compare two accuracy reports, or two regression reports.")
    if first.groups is None or second.groups is None:
        raise ValueError(
            "A comparison needs groups, so make both reports with groups=. If the rows are "
            "independent, give each its own: groups=range(len(y))."
        )
    one, other = _tested(first), _tested(second)
    if not np.array_equal(one.index, other.index) or not np.array_equal(one["true"], other["true"]):
        raise ValueError(
            "The two reports tested different rows. Make both from the same X, y and cv."
        )
    if not one["group"].astype(object).equals(other["group"].astype(object)):
        raise ValueError("The two reports have different groups. Make both with the same groups.")


def _scores(report: Report, groups: Array) -> tuple[float, Array]:
    """Return a report's score, and its score without each of the numbered groups."""
    sizes = np.bincount(groups)
    if isinstance(report, AccuracyReport):
        hits = np.bincount(groups, weights=report.is_right)
        return report.overall_accuracy, means_without_each(hits, sizes)
    squares = np.bincount(groups, weights=(report.predicted - report.measured) ** 2)
    return report.rmsep, np.sqrt(means_without_each(squares, sizes))


def compare_reports(first: Report, second: Report) -> Comparison:
    """Test whether two models differ in overall accuracy or RMSEP, pairing them by group.

    Each group is left out of both reports in turn, and the spread of the differences gives a t
    test. Groups that are hard for both models do not widen the interval.

    Parameters
    ----------
    first, second : AccuracyReport or RegressionReport
        Of the same rows and groups, in any folds. If both headlines count objects, so does the
        comparison.

    Returns
    -------
    Comparison

    References
    ----------
    Efron and Tibshirani, "An introduction to the bootstrap", 1993, chapter 11: the jackknife.

    Bonett and Price, "Adjusted Wald confidence interval for a difference of binomial proportions
    based on paired data", Journal of Educational and Behavioral Statistics 37, 2012.

    Examples
    --------
    >>> from sk_hsi import accuracy_report, compare_reports
    >>> true, groups = [1, 2] * 10, range(20)
    >>> first = accuracy_report(true, true, groups=groups)
    >>> second = accuracy_report(true, [1] * 20, groups=groups)
    >>> compare_reports(first, second)
    OA by pixel, first minus second: +50.0%
    95% interval: +21.8% to +78.2%, from 20 groups; p = 0.0015
    """
    _check_same_test(first, second)
    if first.headline.unit == second.headline.unit:
        first, second = first.headline, second.headline
    both = np.concatenate([np.asarray(report.groups) for report in (first, second)])
    numbers = pd.factorize(both, use_na_sentinel=False)[0]
    groups, other_groups = np.split(numbers, [np.size(np.asarray(first.groups))])
    sizes = np.bincount(groups)
    if not np.array_equal(sizes, np.bincount(other_groups)):
        raise ValueError("The two reports count different objects. Make both with the same cv.")
    if len(sizes) < 2:
        raise ValueError("A comparison needs at least two groups among the tested rows.")
    score, without = _scores(first, groups)
    other_score, other_without = _scores(second, other_groups)
    difference, variance = score - other_score, jackknife_variance(without - other_without)
    of_classes = isinstance(first, AccuracyReport)
    if of_classes:
        # One more disagreement each way, or a handful of rows that all agree would be proof.
        variance += 2 / len(groups) ** 2
    degrees, error = degrees_of_freedom(sizes), variance**0.5
    p_value = 2 * stdtr(degrees, -abs(difference) / error) if error else difference == 0
    margin = t_quantile(degrees) * error
    interval = Interval(difference - margin, difference + margin, len(sizes))
    if of_classes:
        interval = interval._replace(low=max(interval.low, -1.0), high=min(interval.high, 1.0))
    name = "OA" if of_classes else "RMSEP"
    return Comparison(name, first.unit, difference, interval, float(p_value))
