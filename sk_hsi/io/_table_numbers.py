"""The numbers in a table's cells, with either decimal mark."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from .._utils._advice import AdviceError, Keyword
from ..core._blocks import Array
from ._sheet import MISSING

_SWAP_MARKS = str.maketrans(",.", ".,")
_WITH_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([,\s]\d{3})+(\.\d*)?")
_WITH_MARK = re.compile(r"[-+]?[\d.,\s]*([.,])\d+([eE][-+]?\d+)?")
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class DecimalMarkError(AdviceError):
    """A comma that may mark decimals or thousands. The first part says so."""


def decimal_mark(cells: Iterable[str], default: str | None = None) -> str:
    """Tell from some cells whether numbers have a decimal point or a decimal comma."""
    doubtful = None
    for cell in (cell.strip() for cell in cells if "." in cell or "," in cell):
        if (match := _WITH_MARK.fullmatch(cell)) and cell.count(match[1]) == 1:
            if not _EITHER_MARK.fullmatch(cell):
                return match[1]
            if match[1] == ",":
                doubtful = cell
    if doubtful and not default:
        raise DecimalMarkError(
            f"The comma in {doubtful!r} may mark decimals or thousands",
            "; pass ",
            Keyword("decimal", ","),
            " or '.'.",
        )
    return default or "."


def to_number(cell: str, decimal: str) -> float | None:
    """Read a cell as a number: NaN if the value is missing, and None if it is something else."""
    cell = cell.strip().replace("\N{MINUS SIGN}", "-")
    if cell in MISSING:
        return np.nan
    if decimal == ",":
        cell = cell.translate(_SWAP_MARKS)
    if _WITH_THOUSANDS.fullmatch(cell):
        cell = re.sub(r"[,\s]", "", cell)
    try:
        number = float(cell)
    except ValueError:
        return None
    return None if np.isinf(number) else number


def to_numbers(frame: pd.DataFrame, columns: list[int], decimal: str) -> Array:
    """Return some columns as floats. Those that pandas left as text are read cell by cell."""
    floats = frame
    if unparsed := [i for i, dtype in enumerate(frame.dtypes) if dtype.kind not in "fiu"]:
        floats = frame.copy()
        for i in unparsed:
            numbers = (to_number(str(cell), decimal) for cell in frame[i].tolist())
            floats[i] = [np.inf if number is None else number for number in numbers]
    values = floats.to_numpy(float)[:, columns]
    if (wrong := np.isinf(values)).any():
        row, column = np.argwhere(wrong)[0]
        raise ValueError(
            f"Row {frame.index[row]} has {str(frame.iloc[row, columns[column]])!r} among its "
            f"spectral values, which is not a finite number with the decimal mark {decimal!r}."
        )
    return values
