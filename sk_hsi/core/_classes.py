"""Whether ``y`` holds classes or values, and samples of rows that spare the small classes."""

import re
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from .._utils._advice import AdviceError, Keyword
from ._blocks import Array, sample_rows
from ._pixels import Pixels

# The name, and among strings the label, of what is none of a model's classes.
UNKNOWN = "unknown"

Kind = Literal["classes", "values"]
Target = Literal["auto", "classes", "values"]

# Whole numbers look like codes if there are at most FEW_CODES, or if they count up to at most
# MAX_CODE and each stands for WELL_REPEATED samples on average.
FEW_CODES, MAX_CODE, WELL_REPEATED = 4, 25, 5
CLASS_HEADING = re.compile(
    r"class|code|categor|(?<!pheno)type|species|variet|cultivar|land.?(cov|use)"
)
QUANTITY_HEADING = re.compile(
    r"%|g/|percent|concentr|content|moisture|protein|richness"
    r"|(?<![a-z])(pct|ppm|conc|fat|brix|count)(?![a-z])"
)


class AmbiguousTargetError(AdviceError):
    """Whole numbers that may be classes or values. The first part states the question."""


def check_target(target: object) -> None:
    if target not in ("auto", "classes", "values"):
        raise ValueError(f"target must be 'auto', 'classes' or 'values', not {target!r}.")


def _look_like_codes(y: Array, groups: Array | None, heading: str) -> bool:
    codes, counts = np.unique(y, return_counts=True)
    if len(codes) <= 2:
        return True
    names_classes = bool(CLASS_HEADING.search(heading))
    if names_classes != bool(QUANTITY_HEADING.search(heading)):
        return names_classes
    if len(codes) <= FEW_CODES:
        return True
    if not -1 <= codes[0] <= 2 or codes[-1] > min(MAX_CODE, 2 * len(codes)):
        return False
    if codes[0] <= 1 and codes[-1] - codes[0] < len(codes) and counts.min() > 1:
        return True
    # The rows of one group repeat a measurement as much as they do a class.
    repeats = 0 if groups is None else pd.DataFrame({"y": y, "group": groups}).duplicated().sum()
    return bool(len(y) - repeats >= WELL_REPEATED * len(codes))


def target_kind(
    y: ArrayLike, target: Target = "auto", groups: ArrayLike | None = None, name: str | None = None
) -> Kind:
    """Tell classes from values to regress on, and ask if whole numbers may be either.

    ``name`` is the heading of the column, if there is one. NaN counts for nothing.
    """
    check_target(target)
    labels = np.asarray(y).ravel()
    known = ~pd.isna(labels)
    labels = labels[known]
    if labels.dtype.kind == "O":
        labels = pd.Series(labels).infer_objects().to_numpy()
    if target == "values" and labels.size and labels.dtype.kind not in "biuf":
        raise ValueError(f"Values are numbers, but these are text, such as {str(labels[0])!r}.")
    if target != "auto":
        return target
    if labels.dtype.kind not in "iuf":
        return "classes"
    if labels.dtype.kind == "f" and (labels != np.round(labels)).any():
        return "values"
    groups = None if groups is None else np.asarray(groups).ravel()[known]
    if _look_like_codes(labels, groups, str(name or "").casefold()):
        return "classes"
    codes = np.unique(labels)
    raise AmbiguousTargetError(
        f"The labels{f' in {name!r}' if name else ''} are {len(codes):,} different whole numbers, "
        f"from {codes[0]:.0f} to {codes[-1]:.0f}. Are they classes or measured values?",
        " Say ",
        Keyword("target", "classes"),
        " or ",
        Keyword("target", "values"),
        ".",
    )


def kind_of_distinct(numbers: ArrayLike, name: str | None) -> Kind:
    """Tell classes from values by the numbers that occur, however often."""
    # More numbers than any codes have need no repeats.
    repeats = WELL_REPEATED if np.size(numbers) <= 2 * MAX_CODE else 1
    return target_kind(np.repeat(numbers, repeats), name=name)


def known_target(X: object = None, estimator: object = None) -> Target:
    """Return what the estimator predicts, or else what the labels of the pixels are."""
    if hasattr(estimator, "__sklearn_tags__"):
        if is_regressor(estimator):
            return "values"
        if is_classifier(estimator):
            return "classes"
    return (X.target or "auto") if isinstance(X, Pixels) else "auto"


def has_classes(y: Any, target: Target = "auto") -> bool:
    """Tell class labels from numbers to regress on, and from no target, where nobody can be asked.

    Whole numbers that may be either are values if they are floats.
    """
    if y is None or type_of_target(y) not in ("binary", "multiclass"):
        return False
    y = np.asarray(y)
    if y.dtype.kind not in "iuf":
        return True
    try:
        return target_kind(y, target) == "classes"
    except AmbiguousTargetError:
        return y.dtype.kind != "f"


def require_classes(y: Any) -> Array:
    if not has_classes(y, "classes"):
        raise ValueError("y must hold the class of each row, as labelled_pixels returns it.")
    return column_or_1d(y)


def class_numbers(y: Any) -> Array:
    """Return each class as a number from 0, refusing targets that are not classes."""
    y = column_or_1d(y, warn=True)
    check_classification_targets(y)
    return np.unique(y, return_inverse=True)[1]


def sample_classes(classes: Array, size: int | None, random_state: Any) -> Array:
    """Return the sorted numbers of ``size`` rows, shared equally as far as each class has rows.

    Every class keeps a row, even if there are more classes than ``size``.
    """
    if size is None or len(classes) <= size:
        return np.arange(len(classes))
    counts, chosen = np.bincount(classes), []
    for i, number in enumerate(np.argsort(counts, kind="stable")):
        rows = np.flatnonzero(classes == number)
        chosen.append(rows[sample_rows(len(rows), max(size // (len(counts) - i), 1), random_state)])
        size -= len(chosen[-1])
    return np.sort(np.concatenate(chosen))


def turns(keys: Array) -> Array:
    """Count, for each key, the equal keys before it."""
    return pd.Series(keys).groupby(keys, sort=False).cumcount().to_numpy()


def spread_over_classes(classes: Array, size: int, rng: np.random.RandomState) -> Array:
    """Draw at most ``size`` rows, from each class in proportion to the root of its size."""
    order = rng.permutation(len(classes))
    turn = turns(classes[order]) / np.sqrt(np.bincount(classes))[classes[order]]
    return np.sort(order[np.argsort(turn, kind="stable")[:size]])


def all_names(labels: ArrayLike, class_names: Mapping[Any, str] | None) -> dict[Any, str]:
    """Return the given names, and the label as text for each of these labels that has none."""
    known = {label: str(name) for label, name in (class_names or {}).items()}
    return {label: str(label) for label in np.unique(labels).tolist()} | known


def names_of(labels: ArrayLike, class_names: Mapping[Any, str] | None) -> list[str]:
    """Return the name of each label, or the label as text where it has none."""
    return [str((class_names or {}).get(label, label)) for label in np.asarray(labels).tolist()]


def with_unknown(classes: Array) -> tuple[Array, str | int]:
    """Return the classes followed by a label for none of them, and that label."""
    if isinstance(classes[0], str):
        return classes if UNKNOWN in classes else np.append(classes, UNKNOWN), UNKNOWN
    # Unsigned and Boolean labels have no -1.
    signed = classes if classes.dtype.kind in "if" else classes.astype(np.int64)
    label = int(signed.min()) - 1 if -1 in signed else -1
    return np.append(signed, signed.dtype.type(label)), label
