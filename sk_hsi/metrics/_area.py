"""Estimate a map's accuracy and the true area of its classes from a probability sample."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils._text import plain_data
from ..core._blocks import Array
from ..core._classes import names_of
from ._regression_report import error_style
from ._report import AccuracyReport, ratio
from ._text import aligned, cell

# The standard errors to each side of a 95% interval, rounded as in the paper.
Z = 1.96
SQUARE_METRES_IN_A_HECTARE = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class AreaReport:
    """The result of `area_report`. Print it, or take `to_dict` for JSON.

    Each estimate has a margin, and its 95% interval reaches that far to each side.

    Attributes
    ----------
    overall_accuracy, overall_accuracy_margin : float
        The share of the mapped area that is right.
    per_class : DataFrame
        By label: ``name``, ``mapped_hectares``, and the estimates ``hectares``, ``users_accuracy``
        and ``producers_accuracy``, each with a column such as ``hectares_margin``.
    proportions : ndarray of shape (n_classes, n_classes)
        The confusion matrix in shares of the mapped area, with a row for each true class.
    notes : list of str
        The sentences that a reader of the estimates needs.

    Examples
    --------
    >>> from sk_hsi import area_report
    >>> areas = area_report([[45, 5], [5, 45]], {"forest": 900, "cleared": 100})
    >>> areas.per_class["hectares"].round().to_dict()
    {'forest': 820.0, 'cleared': 180.0}
    """

    overall_accuracy: float
    overall_accuracy_margin: float
    per_class: pd.DataFrame
    proportions: Array
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return everything as dicts, lists, strings and numbers, with None for NaN."""
        return {
            "overall_accuracy": self.overall_accuracy,
            "overall_accuracy_margin": self.overall_accuracy_margin,
            "classes": plain_data(self.per_class.reset_index().to_dict("records")),
            "proportions": self.proportions.tolist(),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        hectares = error_style(self.per_class["mapped_hectares"].max() / 10)
        styles = {"hectares": hectares, "users_accuracy": ".1%", "producers_accuracy": ".1%"}
        rows = [["Class", "Mapped ha", "Estimated ha", "User's accuracy", "Producer's accuracy"]]
        for one in self.per_class.to_dict("records"):
            estimates = [
                f"{cell(one[key], style)} ± {cell(one[key + '_margin'], style)}"
                for key, style in styles.items()
            ]
            rows.append([one["name"], cell(one["mapped_hectares"], hectares), *estimates])
        overall = f"{self.overall_accuracy:.1%} ± {self.overall_accuracy_margin:.1%}"
        return "\n\n".join([f"Area-adjusted OA: {overall}", aligned(rows), "\n".join(self.notes)])


def _stratified(confusion: Array, mapped: Array) -> tuple[Array, float, dict[str, Array]]:
    """Return the proportions, the margin of OA and each class's estimates, by equations 1 to 11."""
    total, sampled = mapped.sum(), confusion.sum(axis=0)
    weights = mapped / total
    shares = confusion / np.maximum(sampled, 1)
    share_variances = shares * (1 - shares) / np.maximum(sampled - 1, 1)
    proportions, variances = weights * shares, weights**2 * share_variances
    areas, area_variances = proportions.sum(axis=1), variances.sum(axis=1)
    producers, own = ratio(proportions.diagonal(), areas), variances.diagonal()
    found_variances = (1 - producers) ** 2 * own + producers**2 * (area_variances - own)
    estimates = {
        "mapped_hectares": mapped,
        "hectares": total * areas,
        "hectares_margin": Z * total * np.sqrt(area_variances),
        "users_accuracy": ratio(confusion.diagonal(), sampled),
        "users_accuracy_margin": np.where(sampled, Z * np.sqrt(share_variances.diagonal()), np.nan),
        "producers_accuracy": producers,
        "producers_accuracy_margin": Z * ratio(np.sqrt(found_variances), areas),
    }
    return proportions, Z * float(np.sqrt(own.sum())), estimates


def _hectares_in(image: Array, pixel_area: float | None, no_data: set[Any]) -> dict[Any, float]:
    if image.ndim != 2:
        raise ValueError("mapped must be a dict of hectares by class, or a 2-D map of labels.")
    if pixel_area is None or not 0 < pixel_area < np.inf:
        raise ValueError("A map needs pixel_area, in square metres: 900 for pixels of 30 m.")
    counts = pd.Series(image.ravel()).value_counts().drop(list(no_data), errors="ignore")
    return dict((counts * float(pixel_area) / SQUARE_METRES_IN_A_HECTARE).items())


def _as_confusion(sample: ArrayLike, n_classes: int) -> Array:
    confusion = np.asarray(sample, float)
    if confusion.shape != (n_classes, n_classes):
        raise ValueError(
            f"The confusion matrix has shape {confusion.shape}, but mapped has {n_classes} "
            "classes. Give a row and a column for each, in the same order."
        )
    if not (np.isfinite(confusion) & (confusion >= 0) & (confusion == confusion.round())).all():
        raise ValueError("The confusion matrix must hold counts of sample points.")
    return confusion


def _check_strata(hectares: dict[Any, float], sampled: dict[Any, float], legend: Any) -> None:
    if not all(0 <= area < np.inf for area in hectares.values()) or not any(hectares.values()):
        raise ValueError("The mapped areas must be finite, at least 0, and not all 0.")
    if few := [label for label, area in hectares.items() if area and sampled.get(label, 0) < 2]:
        raise ValueError(
            f"Fewer than two sample points are mapped as {names_of(few[:10], legend)}. Sample "
            "every class of the map. If it is the map's label for no data, pass it as fill."
        )
    if absent := [label for label, n in sampled.items() if n and not hectares.get(label)]:
        raise ValueError(
            f"Sample points are mapped as {names_of(absent[:10], legend)}, which has no mapped "
            "area. Give the areas of the map that the sample tested."
        )


def _sample_notes(report: AccuracyReport) -> list[str]:
    notes, objects = [], report.by_object
    if n_masked := report.masked.sum():
        notes.append(f"{n_masked:,} point(s) have no class in the map, and are left out.")
    if objects and objects.unit == "object" and len(report.true) > 2 * len(objects.true):
        notes.append(
            f"Warning: the {len(report.true):,} pixels lie in {len(objects.true):,} patches, so "
            "they are not a random sample of points, and the intervals are too narrow."
        )
    return notes


def area_report(
    sample: AccuracyReport | ArrayLike,
    mapped: Mapping[Any, float] | ArrayLike,
    *,
    pixel_area: float | None = None,
    fill: object = None,
) -> AreaReport:
    """Estimate a map's accuracy by area, and each class's true area, with 95% intervals.

    The sample must be of single points, drawn at random from the whole map or from each of its
    classes. Polygons that were chosen by hand are no such sample.

    Parameters
    ----------
    sample : AccuracyReport, or array-like of shape (n_classes, n_classes)
        The map's test on the sample. A confusion matrix has a row for each true class, as in
        scikit-learn, in the order of ``mapped``. The paper prints its transpose.
    mapped : dict, or array-like of shape (rows, cols)
        The hectares that the map gives to each label or class name. With a report, it may be the
        map itself.
    pixel_area : float, optional
        The area of one of the map's pixels, in square metres. A map needs it.
    fill : label, optional
        The map's label for no data; by default 0 or "", unless that is a class.

    Returns
    -------
    AreaReport

    References
    ----------
    Olofsson et al., "Good practices for estimating area and assessing accuracy of land change",
    Remote Sensing of Environment 148, 2014.

    Examples
    --------
    >>> from sk_hsi import area_report
    >>> area_report([[45, 5], [5, 45]], {"forest": 900, "cleared": 100})
    Area-adjusted OA: 90.0% ± 7.6%
    <BLANKLINE>
    Class    Mapped ha  Estimated ha  User's accuracy  Producer's accuracy
    forest       900.0  820.0 ± 76.1     90.0% ± 8.4%         98.8% ± 1.0%
    cleared      100.0  180.0 ± 76.1     90.0% ± 8.4%        50.0% ± 21.1%
    <BLANKLINE>
    ± gives 95% intervals, if the 100 points are a random sample of each mapped class.
    """
    legend, notes = {}, []
    if isinstance(sample, AccuracyReport):
        labels, confusion = sample.classes.tolist(), sample.confusion
        legend, notes = sample.legend, _sample_notes(sample)
        if not isinstance(mapped, Mapping):
            no_data = {0, ""} - set(labels) if fill is None else {fill}
            mapped = _hectares_in(np.asarray(mapped), pixel_area, no_data)
    elif isinstance(mapped, Mapping):
        labels, confusion = list(mapped), _as_confusion(sample, len(mapped))
    else:
        raise ValueError("With a confusion matrix, mapped must be a dict of hectares by class.")
    label_of = {name: label for label, name in legend.items() if name not in legend}
    hectares = {label_of.get(key, key): float(area) for key, area in mapped.items()}
    _check_strata(hectares, dict(zip(labels, confusion.sum(axis=0), strict=True)), legend)
    areas = np.array([hectares.get(label, 0.0) for label in labels])
    proportions, margin, estimates = _stratified(confusion, areas)
    per_class = pd.DataFrame(
        {"name": names_of(labels, legend), **estimates}, pd.Index(labels, name="label")
    )
    design = (
        f"± gives 95% intervals, if the {confusion.sum():,.0f} points are a random sample of each "
        "mapped class."
    )
    return AreaReport(float(proportions.trace()), margin, per_class, proportions, [design, *notes])
