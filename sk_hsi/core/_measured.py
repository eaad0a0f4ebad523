"""Tell images of measured values from images of classes, and mark their unlabelled pixels."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ._blocks import Array
from ._classes import MAX_CODE, Kind, Target, check_target, kind_of_distinct
from ._planes import Plane
from ._unlabelled import TOP_VALUES

# What programs write for no data, often without saying so. Anything beyond HUGE is one as well.
FILL_VALUES, HUGE = (-9999, -32768, -99999), 1e30


def _marks_of_no_value(plane: Plane, ignore: Any) -> list[Any]:
    is_given = ignore is not None and not isinstance(ignore, str)
    given = np.atleast_1d(ignore).tolist() if is_given else []
    return given if plane.nodata is None else [*given, plane.nodata]


def _is_fill(values: Array) -> Array:
    return np.isin(values, FILL_VALUES) | (np.abs(values, dtype=float) > HUGE)


def _numbers(plane: Plane, ignore: Any) -> Array:
    """Return the distinct numbers of a plane, without those that may stand for no class."""
    labelled = plane.labelled(_marks_of_no_value(plane, ignore))
    numbers = pd.unique(plane.values[labelled]).astype(float)
    blanks = [*TOP_VALUES, 0] if labelled.all() else TOP_VALUES
    return numbers[~np.isin(numbers, blanks) & ~_is_fill(numbers)]


def kind_of_planes(planes: Sequence[Plane], target: Target, ignore: Any) -> Kind:
    """Tell what some images hold, taken together. Integers are classes unless said otherwise."""
    check_target(target)
    if target != "auto":
        return target
    if any(plane.target == "values" for plane in planes):
        return "values"
    if any(plane.has_legend or plane.target == "classes" for plane in planes):
        return "classes"
    # Files that were read one at a time may each have had too few numbers to tell.
    read_apart = len({plane.files for plane in planes}) > 1
    in_doubt = [p for p in planes if p.values.dtype.kind in "fO" or (p.target and read_apart)]
    if not in_doubt:
        return "classes"
    numbers = np.unique(np.concatenate([_numbers(plane, ignore) for plane in in_doubt]))
    return kind_of_distinct(numbers, in_doubt[0].quantity)


def warn_if_many_classes(planes: Sequence[Plane], y: Array) -> None:
    """Say so if integers that nobody has called classes are too varied to look like them."""
    if any(plane.has_legend or plane.target for plane in planes):
        return
    if (count := len(pd.unique(y))) > MAX_CODE:
        warnings.warn(
            f"The {count:,} different integers in the labels are taken as classes. If they are "
            "measured values, say target='values', or --target values in a command.",
            stacklevel=3,
        )


def as_values(plane: Plane, ignore: Any) -> Plane:
    """Return a plane of floats, with NaN wherever there is no value."""
    if plane.has_legend:
        raise ValueError(f"{plane.title} holds named or coloured classes, and not values.")
    labelled = plane.labelled(_marks_of_no_value(plane, ignore))
    values = np.where(labelled, plane.values, np.nan).astype(float, copy=False)
    if np.isinf(values).any():
        raise ValueError(f"{plane.title} holds an infinite value. Mark unlabelled pixels with NaN.")
    if isinstance(ignore, str) and (fill := _is_fill(values)).any():
        warnings.warn(
            f"{values[fill][0]:g} in {plane.title} is taken to mean unlabelled.", stacklevel=2
        )
        values[fill] = np.nan
    return replace(plane, values=values, target="values", nodata=None, blanked=None)
