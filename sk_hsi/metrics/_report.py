"""The scores that follow from a confusion matrix, as numbers, text and plain data."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._utils._text import plain_data, plural
from ..core._blocks import Array
from ..core._classes import UNKNOWN
from ._intervals import Interval, share_interval
from ._sorting import Sorting, good_labels, sorting_table
from ._text import COORDINATES, aligned, cell, interval_notes, no_worse, split_notes, warning_notes

# Each score's heading and format.
SCORES = {
    "overall_accuracy": ("OA", ".1%"),
    "average_accuracy": ("AA", ".1%"),
    "kappa": ("Kappa", ".3f"),
}
BASELINES = {"coordinates": COORDINATES, "majority": "Majority class"}


def ratio(top: Any, bottom: Any) -> Array:
    return top / np.where(bottom, bottom, np.nan)


def fold_spread(fold_scores: pd.DataFrame) -> dict[str, float]:
    """Return each column's standard deviation, or NaN unless there are several folds."""
    spread = fold_scores.std(ddof=0)
    return {name: float(spread[name]) if len(fold_scores) > 1 else np.nan for name in fold_scores}


@dataclass(frozen=True, eq=False, repr=False)
class AccuracyReport:
    """How well a classifier did. Print it, or take `to_dict` for JSON.

    It comes from `accuracy_report`, `cross_val_report` or `holdout_report`. Scores are pooled over
    the folds. What is undefined is NaN, and what was not measured is None.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        Every label that is true or predicted, sorted.
    class_names : list of str
    confusion : ndarray of shape (n_classes, n_classes)
        Counts, with a row for each true class and a column for each predicted one.
    masked : ndarray of shape (n_classes,)
        How many of each true class got no class. They are errors, outside ``confusion``.
    caught : ndarray of shape (n_classes,)
        How many of each true class were called unknown by a model that never learned the class.
        They count as right, though they lie off the diagonal of ``confusion``.
    true, predicted : ndarray of shape (n_tested,)
        The labels of what was tested, fold after fold.
    is_masked, is_right : ndarray of bool, of shape (n_tested,)
        What got no class, so that ``predicted`` means nothing for it, and what counts as right.
    groups : ndarray of shape (n_tested,) or None
        The group of each or, if there are no groups, its object.
    rows : ndarray of shape (n_tested,) or None
        The number of each tested row in ``X``.
    unit : {"pixel", "spectrum", "object", "group"}
        What is counted.
    folds : list of AccuracyReport
    by_object : AccuracyReport or None
        The same, counting objects. A plain table has none, and there it counts the groups.
    decides_by_object : bool
        Whether the model gives each object one class.
    coordinates, majority : AccuracyReport or None
        What the same test gives to the class of the nearest training pixel, and to the best
        constant answer, which is the commonest tested class.
    overlap, radius : float and int, or None
        The share of test pixels with a training pixel within ``radius`` rows and columns.
    untestable_classes : list
        The labels that were tested by a model that had no training pixel of them.
    n_mixed : int
        How many objects or groups hold several true classes, and count once for each.
    legend : dict
        The name of every label of the model and the data, tested or not.
    good : list
        The labels that `with_good` chose.

    Examples
    --------
    >>> from sk_hsi import accuracy_report
    >>> accuracy_report(["rot", "sound", "sound", "sound"], ["rot", "rot", "sound", "sound"])
                    Tested     OA     AA  Kappa
    By pixel             4  75.0%  83.3%  0.500
    Majority class       4  75.0%  50.0%  0.000
    <BLANKLINE>
    Class  Tested  User's accuracy  Producer's accuracy     F1
    rot         1            50.0%               100.0%  66.7%
    sound       3           100.0%                66.7%  80.0%
    <BLANKLINE>
    Warning: Majority class: 75.0%, no worse than the model. Always guessing it does as well.
    """

    classes: Array
    class_names: list[str]
    confusion: Array
    masked: Array
    caught: Array
    true: Array
    predicted: Array
    is_masked: Array
    is_right: Array
    groups: Array | None = None
    rows: Array | None = None
    unit: str = "pixel"
    folds: list["AccuracyReport"] = field(default_factory=list)
    by_object: "AccuracyReport | None" = None
    coordinates: "AccuracyReport | None" = None
    majority: "AccuracyReport | None" = None
    overlap: float | None = None
    radius: int | None = None
    untestable_classes: list[Any] = field(default_factory=list)
    decides_by_object: bool = False
    n_mixed: int = 0
    legend: dict[Any, str] = field(default_factory=dict)
    good: list[Any] = field(default_factory=list)

    def with_good(self, *classes: object) -> "AccuracyReport":
        """Return a report that also gives product lost against defects passed, in `sorting`.

        Parameters
        ----------
        *classes : names or labels
            The classes that are product. All others are defects.

        Returns
        -------
        AccuracyReport

        Examples
        --------
        >>> from sk_hsi import accuracy_report
        >>> report = accuracy_report(["nut", "nut", "shell"], ["nut", "unknown", "shell"])
        >>> sorting = report.with_good("nut").sorting
        >>> sorting.product_lost, sorting.defects_passed
        (0.5, 0.0)
        """
        listed = [one for some in classes for one in np.array(some, object).reshape(-1)]
        return replace(self, good=good_labels(listed, self.legend))

    @property
    def sorting(self) -> Sorting | None:
        """Product lost and defects passed, in objects if there are any. It needs `with_good`."""
        if not self.good:
            return None
        counted, is_good = self.by_object or self, np.isin(self.classes, self.good)
        passed = counted.confusion[:, is_good].sum(axis=1) + counted.masked
        return Sorting(
            good=[self.legend[label] for label in self.good],
            unit=counted.unit,
            n_product=int(counted.support[is_good].sum()),
            n_lost=int((counted.support - passed)[is_good].sum()),
            n_defects=int(counted.support[~is_good].sum()),
            n_passed=int(passed[~is_good].sum()),
        )

    @property
    def headline(self) -> "AccuracyReport":
        """The report that leads: that of the objects for a model of objects, or else this one."""
        if not (self.decides_by_object and self.by_object):
            return self
        return replace(
            self.by_object,
            class_names=self.class_names,
            coordinates=self.coordinates and self.coordinates.by_object,
            majority=self.majority and self.majority.by_object,
            overlap=self.overlap,
            radius=self.radius,
            untestable_classes=self.untestable_classes,
        )

    @property
    def is_unknown(self) -> Array:
        """Which of the classes stands for "none of these"."""
        return np.array(self.class_names) == UNKNOWN

    @property
    def support(self) -> Array:
        """How many of each class were tested, masked ones included."""
        return self.confusion.sum(axis=1) + self.masked

    @property
    def precision(self) -> Array:
        """The share of each class's predictions that is right: the user's accuracy."""
        right = self.confusion.diagonal() + self.is_unknown * self.caught.sum()
        return ratio(right, self.confusion.sum(axis=0))

    @property
    def recall(self) -> Array:
        """The share of each class that was found: the producer's accuracy."""
        return ratio(self.confusion.diagonal() + self.caught, self.support)

    users_accuracy = precision
    producers_accuracy = recall

    @property
    def _n_predicted(self) -> Array:
        # What was caught counts as a prediction of its own class.
        return self.confusion.sum(axis=0) + self.caught - self.is_unknown * self.caught.sum()

    @property
    def f1(self) -> Array:
        """The harmonic mean of each class's precision and recall, or NaN if it was not tested."""
        return 2 * self.recall * ratio(self.support, self.support + self._n_predicted)

    @property
    def interval(self) -> Interval | None:
        """The 95% interval of OA, as low, high and n_groups. It needs two groups."""
        return share_interval(self.is_right, self.groups)

    @property
    def baseline_warnings(self) -> dict[str, str]:
        """A warning for each baseline that does as well as the model, by the baseline's title."""
        baselines = {title: getattr(self, name) for name, title in BASELINES.items()}
        return {
            title: no_worse(title, f"{other.overall_accuracy:.1%}")
            for title, other in baselines.items()
            if other and other.overall_accuracy >= self.overall_accuracy
        }

    @property
    def overall_accuracy(self) -> float:
        """OA, the share that is right."""
        return float((self.confusion.trace() + self.caught.sum()) / self.support.sum())

    @property
    def average_accuracy(self) -> float:
        """AA, the mean recall of the classes that were tested."""
        return float(np.nanmean(self.recall))

    @property
    def kappa(self) -> float:
        """Cohen's kappa."""
        total = self.support.sum()
        chance = (self.support / total) @ (self._n_predicted / total)
        return float(ratio(self.overall_accuracy - chance, 1 - chance))

    @property
    def scores(self) -> dict[str, float]:
        """OA, AA and kappa, by the names of their attributes."""
        return {name: getattr(self, name) for name in SCORES}

    @property
    def fold_scores(self) -> pd.DataFrame:
        """The three scores, with a row for each fold."""
        return pd.DataFrame([fold.scores for fold in self.folds], columns=list(SCORES), dtype=float)

    @property
    def spread(self) -> dict[str, float]:
        """Each score's standard deviation over the folds, as in scikit-learn's searches."""
        return fold_spread(self.fold_scores)

    @property
    def per_class(self) -> pd.DataFrame:
        """Each label's name, support, masked and caught counts, and scores."""
        keys = ["support", "masked", "precision", "recall", "caught"]
        keys += ["f1", "users_accuracy", "producers_accuracy"]
        columns = {key: getattr(self, key) for key in keys}
        return pd.DataFrame(
            {"name": self.class_names, **columns}, pd.Index(self.classes, name="label")
        )

    def to_dict(self) -> dict[str, Any]:
        """Return everything as dicts, lists, strings and numbers, with None for NaN."""
        related = {name: getattr(self, name) for name in ("by_object", *BASELINES, "sorting")}
        interval = self.interval
        return {
            "unit": self.unit,
            "n_tested": int(self.support.sum()),
            **plain_data(self.scores),
            "interval": interval._asdict() if interval else None,
            "spread": plain_data(self.spread),
            "folds": [plain_data(fold.scores) for fold in self.folds],
            "classes": [plain_data(row) for row in self.per_class.reset_index().to_dict("records")],
            "confusion": self.confusion.tolist(),
            **{name: other.to_dict() if other else None for name, other in related.items()},
            "overlap": self.overlap,
            "radius": self.radius,
            "untestable_classes": list(self.untestable_classes),
        }

    def _score_cells(self) -> list[str]:
        cells, spread = [f"{self.support.sum():,}"], self.spread
        for name, (_, style) in SCORES.items():
            margin = f" ± {cell(spread[name], style)}" if len(self.folds) > 1 else ""
            cells.append(cell(getattr(self, name), style) + margin)
        return cells

    def notes(self) -> list[str]:
        """Return the sentences that a reader of the scores needs."""
        counted = self.headline
        notes = interval_notes(f"OA by {counted.unit}", counted.interval, ".1%")
        notes += split_notes(len(self.folds), self.overlap, self.radius)
        if n_masked := counted.masked.sum():
            notes.append(
                f"{n_masked:,} test {plural(counted.unit, '(s)')} were masked, and count as errors."
            )
        if (units := self.by_object or self).n_mixed:
            notes.append(
                f"{units.n_mixed:,} {units.unit}(s) hold several classes, and count once for each."
            )
        if self.untestable_classes:
            unlearned = np.isin(self.classes, self.untestable_classes)
            names = np.array(self.class_names)[unlearned]
            notes.append(
                f"Tested without a training {self.unit} of their class: {'; '.join(names)}."
            )
            if counted.caught.any():
                notes.append(
                    f"{counted.caught.sum():,} of their {counted.support[unlearned].sum():,} "
                    f"{plural(counted.unit, '(s)')} were caught as unknown, and count as right."
                )
        return notes + warning_notes(counted.baseline_warnings)

    def __repr__(self) -> str:
        counted = self.headline
        reports = {f"By {one.unit}": one for one in (counted, self, self.by_object) if one}
        reports |= {title: getattr(counted, name) for name, title in BASELINES.items()}
        scores = [["", "Tested", *(heading for heading, _ in SCORES.values())]]
        scores += [[title, *report._score_cells()] for title, report in reports.items() if report]
        tested = "Tested" if counted is self else "Objects"
        classes = [["Class", tested, "User's accuracy", "Producer's accuracy", "F1"]]
        columns = counted.support, counted.precision, counted.recall, counted.f1
        for name, count, *shares in zip(self.class_names, *columns, strict=True):
            classes.append([name, f"{count:,}", *(cell(share, ".1%") for share in shares)])
        parts = (
            aligned(scores),
            aligned(classes),
            sorting_table(sorting) if (sorting := self.sorting) else "",
            "\n".join(self.notes()),
        )
        return "\n\n".join(filter(None, parts))
