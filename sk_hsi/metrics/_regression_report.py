"""The scores of predicted values, as numbers, text and plain data."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._utils._text import plain_data, plural
from ..core._blocks import Array
from ._intervals import Interval, rms_interval
from ._report import fold_spread, ratio
from ._text import COORDINATES, aligned, cell, interval_notes, no_worse, split_notes, warning_notes

HEADINGS = {"rmsep": "RMSEP", "bias": "Bias", "r2": "R²", "rpd": "RPD"}
BASELINES = {"coordinates": COORDINATES, "training_mean": "Training mean"}


def error_style(error: float) -> str:
    """Return the format that gives an error three significant digits, for all values beside it."""
    magnitude = int(np.floor(np.log10(error))) if 0 < error < np.inf else 0
    return f"z,.{max(2 - magnitude, 0)}f" if magnitude > -7 else "z.2e"


@dataclass(frozen=True, eq=False, repr=False)
class RegressionReport:
    """How well a regressor did. Print it, or take `to_dict` for JSON.

    It comes from `regression_report`, `cross_val_report` or `holdout_report`. Scores are pooled
    over the folds. What is undefined is NaN, and what was not measured is None.

    Attributes
    ----------
    measured, predicted : ndarray of shape (n_tested,)
    masked : ndarray of bool, of shape (n_tested,)
        What got no value. It is scored as if the mean of the measured values had been predicted.
    groups : ndarray of shape (n_tested,) or None
        The group of each or, if there are no groups, its object.
    rows : ndarray of shape (n_tested,) or None
        The number of each tested row in ``X``.
    unit : {"row", "spectrum", "pixel", "object", "group"}
        What is counted.
    folds : list of RegressionReport
    by_object : RegressionReport or None
        The same for the mean prediction of each object or group, if each has one measured value.
    decides_by_object : bool
        Whether the model gives each object one value.
    coordinates, training_mean : RegressionReport or None
        What the same folds give to the value of the nearest training pixel, and to the mean of the
        training values.
    overlap, radius : float and int, or None
        The share of test pixels with a training pixel within ``radius`` rows and columns.

    Examples
    --------
    >>> from sk_hsi import regression_report
    >>> regression_report([10, 12, 14, 16], [11, 12, 13, 18])
            Tested  RMSEP  Bias     R²   RPD
    By row       4   1.22  0.50  0.700  2.11
    <BLANKLINE>
    Predicting the mean of the measured values gives an RMSEP of 2.24.
    """

    measured: Array
    predicted: Array
    masked: Array
    groups: Array | None = None
    rows: Array | None = None
    unit: str = "row"
    folds: list["RegressionReport"] = field(default_factory=list)
    by_object: "RegressionReport | None" = None
    coordinates: "RegressionReport | None" = None
    training_mean: "RegressionReport | None" = None
    overlap: float | None = None
    radius: int | None = None
    decides_by_object: bool = False

    def __post_init__(self) -> None:
        # Objects are compared with the same mean as their rows.
        if self.by_object and self.training_mean:
            by_object = replace(self.by_object, training_mean=self.training_mean.by_object)
            object.__setattr__(self, "by_object", by_object)

    @property
    def headline(self) -> "RegressionReport":
        """The report that leads: that of the objects for a model of objects, or else this one."""
        if not (self.decides_by_object and self.by_object):
            return self
        return replace(
            self.by_object,
            coordinates=self.coordinates and self.coordinates.by_object,
            overlap=self.overlap,
            radius=self.radius,
        )

    @property
    def rmsep(self) -> float:
        """The root mean squared error of prediction, in the units of the values."""
        return float(np.sqrt(np.mean((self.predicted - self.measured) ** 2)))

    @property
    def interval(self) -> Interval | None:
        """The 95% interval of the RMSEP, as low, high and n_groups. It needs two groups."""
        return rms_interval(self.predicted - self.measured, self.groups)

    @property
    def bias(self) -> float:
        """The mean of predicted minus measured: above 0, the model reads high."""
        return float(np.mean(self.predicted - self.measured))

    @property
    def _deviation(self) -> float:
        # Equal values can have a standard deviation of rounding errors.
        return float(self.measured.std()) if np.ptp(self.measured) else 0.0

    @property
    def r2(self) -> float:
        """R², the share of the measured values' variance that the errors do not take up."""
        return float(1 - ratio(self.rmsep, self._deviation) ** 2)

    @property
    def rpd(self) -> float:
        """RPD, the sample standard deviation of the measured values divided by the RMSEP."""
        if not self._deviation:
            return np.nan
        return float(self.measured.std(ddof=1)) / self.rmsep if self.rmsep else np.inf

    @property
    def rmsep_of_mean(self) -> float:
        """The error of predicting the training mean or, if that is unknown, the measured mean."""
        return self.training_mean.rmsep if self.training_mean else self._deviation

    @property
    def baseline_errors(self) -> dict[str, float]:
        """The RMSEP of each baseline that was measured, by its title."""
        errors = {COORDINATES: self.coordinates.rmsep} if self.coordinates else {}
        mean = BASELINES["training_mean"] if self.training_mean else "Measured mean"
        return errors | {mean: self.rmsep_of_mean}

    @property
    def baseline_warnings(self) -> dict[str, str]:
        """A warning for each baseline that does as well as the model, by the baseline's title."""
        return {
            title: no_worse(title, f"An RMSEP of {error:{self.value_style}}")
            for title, error in self.baseline_errors.items()
            if error <= self.rmsep
        }

    @property
    def scores(self) -> dict[str, float]:
        """RMSEP, bias, R² and RPD, by the names of their attributes."""
        return {name: getattr(self, name) for name in HEADINGS}

    @property
    def fold_scores(self) -> pd.DataFrame:
        """The four scores, with a row for each fold."""
        scores = [fold.scores for fold in self.folds]
        return pd.DataFrame(scores, columns=list(HEADINGS), dtype=float)

    @property
    def spread(self) -> dict[str, float]:
        """Each score's standard deviation over the folds, as in scikit-learn's searches."""
        return fold_spread(self.fold_scores.replace(np.inf, np.nan))

    @property
    def value_style(self) -> str:
        """The format of a value or an error, with as many decimals as the RMSEP deserves."""
        # A perfect fit has an error of rounding only, whose digits mean nothing.
        return error_style(max(self.rmsep, self.rmsep_of_mean / 1000))

    def formatted(self, value_style: str | None = None) -> dict[str, str]:
        """Return the four scores as text, with a dash for what is undefined."""
        style = value_style or self.value_style
        return {
            "rmsep": cell(self.rmsep, style),
            "bias": cell(self.bias, style),
            "r2": cell(self.r2, "z.3f"),
            "rpd": cell(self.rpd, ".3g" if self.rpd > 1000 else ".2f"),
        }

    def _summary(self) -> dict[str, Any]:
        scores = self.scores | {"rmsep_of_mean": self.rmsep_of_mean}
        interval = self.interval
        return {
            "unit": self.unit,
            "n_tested": len(self.measured),
            "n_masked": int(self.masked.sum()),
            **_finite(scores),
            "interval": _finite(interval._asdict()) if interval else None,
            "spread": _finite(self.spread),
            "folds": [_finite(fold.scores) for fold in self.folds],
            "by_object": self.by_object and self.by_object._summary(),
        }

    def to_dict(self) -> dict[str, Any]:
        """Return everything as dicts, lists, strings and numbers, with None for what is not finite.

        The baselines give their scores only, and not their values.
        """
        baselines = {name: getattr(self, name) for name in BASELINES}
        return self._summary() | {
            "by_object": self.by_object and self.by_object.to_dict(),
            **{name: other and other._summary() for name, other in baselines.items()},
            "overlap": self.overlap,
            "radius": self.radius,
            "measured": self.measured.tolist(),
            "predicted": self.predicted.tolist(),
            "masked": self.masked.tolist(),
            "groups": None if self.groups is None else list(map(str, self.groups.tolist())),
        }

    def notes(self) -> list[str]:
        """Return the sentences that a reader of the scores needs."""
        counted = self.headline
        notes = interval_notes(f"RMSEP by {counted.unit}", counted.interval, counted.value_style)
        notes += split_notes(len(self.folds), self.overlap, self.radius)
        if counted.training_mean is None:
            error = format(counted.rmsep_of_mean, counted.value_style)
            notes.append(f"Predicting the mean of the measured values gives an RMSEP of {error}.")
        if n_masked := counted.masked.sum():
            notes.append(
                f"{n_masked:,} test {plural(counted.unit, '(s)')} were masked, and count as "
                "predictions of the measured mean."
            )
        return notes + warning_notes(counted.baseline_warnings)

    def _score_cells(self, style: str) -> list[str]:
        margin = f" ± {cell(self.spread['rmsep'], style)}" if len(self.folds) > 1 else ""
        error, *others = self.formatted(style).values()
        return [f"{len(self.measured):,}", error + margin, *others]

    def __repr__(self) -> str:
        counted = self.headline
        reports = {f"By {one.unit}": one for one in (counted, self, self.by_object) if one}
        reports |= {title: getattr(counted, name) for name, title in BASELINES.items()}
        style = counted.value_style
        rows = [[title, *one._score_cells(style)] for title, one in reports.items() if one]
        parts = aligned([["", "Tested", *HEADINGS.values()], *rows]), "\n".join(self.notes())
        return "\n\n".join(filter(None, parts))


def _finite(scores: dict[str, float]) -> dict[str, Any]:
    return plain_data({name: np.nan if np.isinf(one) else one for name, one in scores.items()})
