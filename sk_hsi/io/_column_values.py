"""Measured values in a column of a table, of a sheet or of shapes."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._utils._advice import AdviceError, Keyword
from ..core._blocks import Array
from ..core._classes import (
    AmbiguousTargetError,
    Target,
    check_target,
    kind_of_distinct,
    target_kind,
)
from ._sheet import MISSING
from ._table_numbers import DecimalMarkError, decimal_mark, to_number

NO_VALUE = {*(cell.lower() for cell in MISSING), "n.a.", "none"}


def _number(cell: str, decimal: str) -> float | None:
    if cell.lower() in NO_VALUE:
        return np.nan
    # Python would read 1_2 as 12.
    return None if "_" in cell else to_number(cell, decimal)


def may_be_values(numbers: ArrayLike, name: str) -> bool:
    """Tell whether numbers are anything but plain class codes."""
    try:
        return kind_of_distinct(np.unique(numbers), name) == "values"
    except AmbiguousTargetError:
        return True


def column_numbers(
    cells: Sequence[str],
    target: Target,
    name: str,
    place: Callable[[int], str],
    decimal: str | None = None,
) -> Array | None:
    """Return cells as floats, with NaN for no value; or None if they are the names of classes.

    Text among measurements is refused. ``place`` says where the cell of some number is.
    """
    check_target(target)
    if target == "classes":
        return None
    bare = {cell: cell.removesuffix("%").strip() for cell in cells}
    mark = decimal_mark(bare.values(), decimal)
    number_of = {cell: _number(text, mark) for cell, text in bare.items()}
    numbers = [n for n in number_of.values() if n is not None and not np.isnan(n)]
    texts = [cell for cell, number in number_of.items() if number is None]
    if not texts:
        return np.array([number_of[cell] for cell in cells], float)
    if target == "auto" and (len(numbers) < len(texts) or not may_be_values(numbers, name)):
        return None
    problem = (
        f"{place(cells.index(texts[0]))} has {texts[0]!r} for {name!r}, which is not a number. "
        "Write a number or leave the cell empty."
    )
    if target == "values":
        raise ValueError(problem)
    raise AdviceError(problem, " If these are classes, say ", Keyword("target", "classes"), ".")


def region_values(
    cells: Sequence[str], target: Target, name: str, place: Callable[[int], str]
) -> Array | None:
    """Return the value of each shape, object or tray; or None if the cells are classes."""
    try:
        numbers = column_numbers(cells, target, name, place)
    except DecimalMarkError as error:
        raise ValueError(
            f"{error.args[0]}. Write the column {name!r} with decimal points and without commas."
        ) from None
    if numbers is None:
        return None
    # Each region has several pixels, which are one group.
    regions = np.repeat(np.arange(len(numbers)), 2)
    return numbers if target_kind(numbers[regions], target, regions, name) == "values" else None
