"""Pictures of predicted values, and the ranges of value that stand in for classes."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._utils._text import plural
from ..core._blocks import Array, sample_rows
from ..metrics import RegressionReport
from ..metrics._regression_report import error_style
from ._figures import literal, new_figure

MAX_POINTS = 2000
N_VALUE_RANGES = 5
ACCENT = "#0b7169"


def value_ranges(y: Array) -> tuple[Array, dict[int, str]]:
    """Return the range of each value, numbered from 0, and the name of each range."""
    # The ranges share out the distinct values, so that one common value, such as 0, fills only one.
    distinct, ranks = np.unique(y, return_inverse=True)
    numbers = ranks * min(N_VALUE_RANGES, len(distinct)) // len(distinct)
    style = error_style(np.ptp(y))
    ends = pd.Series(y).groupby(numbers).agg(["min", "max"])
    return numbers, {
        number: " to ".join(dict.fromkeys([format(low, style), format(high, style)]))
        for number, low, high in ends.itertuples()
    }


class RegressionDisplay:
    """Predicted against measured values, with the line on which they are equal.

    If the report has objects or groups with one value each, their means are drawn over their
    pixels or rows. At most 2,000 points of each kind are drawn, and the scores cover all.

    Parameters
    ----------
    report : RegressionReport
    quantity : str, optional
        The name of what was measured, for the axes.

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : matplotlib Axes

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> report = hsi.regression_report([10, 12, 14, 16], [11, 12, 13, 18])
    >>> hsi.RegressionDisplay(report, "moisture (%)").plot().ax_.get_xlabel()
    'Measured moisture (%)'
    """

    def __init__(self, report: RegressionReport, quantity: str | None = None) -> None:
        self.report = report
        self.quantity = quantity

    def _scatter(self, report: RegressionReport, colour: str, size: float) -> None:
        rows = np.arange(len(report.measured))[sample_rows(len(report.measured), MAX_POINTS, 0)]
        alpha = 0.8 if len(rows) < 300 else 0.4
        for masked, marker in ((False, "o"), (True, "X")):
            if len(own := rows[report.masked[rows] == masked]):
                self.ax_.scatter(
                    report.measured[own],
                    report.predicted[own],
                    s=size,
                    color=colour,
                    marker=marker,
                    alpha=alpha,
                    linewidths=0,
                    label=f"Masked {plural(report.unit)}"
                    if masked
                    else plural(report.unit).title(),
                )

    def plot(self, figure: Any = None) -> Self:
        """Draw on a new figure, or on the one given."""
        report, counted = self.report, self.report.headline
        self.figure_ = new_figure(figure, (5, 5))
        self.ax_ = self.figure_.subplots()
        # A model of objects gives all of an object's pixels the same point.
        if report.by_object and counted is report:
            self._scatter(report, "0.65", 9)
        self._scatter(report.by_object or report, ACCENT, 22)
        ends = *self.ax_.get_xlim(), *self.ax_.get_ylim()
        limits = min(ends), max(ends)
        self.ax_.plot(limits, limits, color="0.4", linewidth=0.8, zorder=0)
        name = literal(self.quantity or "")
        self.ax_.set(xlim=limits, ylim=limits, aspect="equal")
        self.ax_.set(xlabel=f"Measured {name}".strip(), ylabel=f"Predicted {name}".strip())
        error, r2 = counted.formatted()["rmsep"], counted.formatted()["r2"]
        self.ax_.set_title(f"By {counted.unit}: RMSEP {error}, R² {r2}")
        if len(self.ax_.collections) > 1:
            self.ax_.legend(frameon=False, loc="upper left")
        return self
