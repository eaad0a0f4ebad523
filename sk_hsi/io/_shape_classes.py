"""Find each shape's class or value, in its own file or in a sheet, and number the classes."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._utils._advice import AdviceError, Keyword
from .._utils._files import PathLike, brief
from ..core._blocks import Array
from ..core._classes import Target
from ._column_values import region_values
from ._names import name_key, same_names
from ._shape_base import ShapeFile
from ._sheet import read_sheet

CLASS_COLUMN = re.compile(r"label|class([_ ]?name)?")
ID_COLUMN = re.compile(r"(f|object|ogc_f)?id")
WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0*)?")
FRACTION = re.compile(r"-?[0-9]*\.[0-9]+(e-?[0-9]+)?")


def cell_texts(values: pd.Series) -> list[str]:
    """Return cells as stripped text: nothing for a missing value, and "7" for 7, 7.0 and "7.0"."""
    cells = [str(value).strip() for value in values.astype(object).where(values.notna(), "")]
    plain = {cell: whole[1] if (whole := WHOLE.fullmatch(cell)) else cell for cell in set(cells)}
    return [plain[cell] for cell in cells]


def examples(values: Sequence[str]) -> str:
    return ", ".join(value[:20] for value in list(filter(None, dict.fromkeys(values)))[:3])


def choose_column(problem: str, table: pd.DataFrame, keyword: str) -> AdviceError:
    """Return an error that lists a table's columns, with some values of each."""
    listed = "; ".join(
        f"{name} ({examples(cell_texts(cells))})" for name, cells in table[:200].items()
    )
    if not listed:
        return AdviceError(f"{problem} It has no columns at all.")
    return AdviceError(f"{problem} Choose with ", Keyword(keyword), f" from: {brief(listed)}.")


def column_texts(table: pd.DataFrame, name: str, source: object, keyword: str) -> list[str]:
    """Return the column of this name, or else the one that differs only in case."""
    found = [own for own in table if own == name]
    found = found or [own for own in table if name_key(own) == name_key(name)]
    if len(found) != 1:
        problem = "several columns" if found else "no column"
        raise choose_column(f"{source} has {problem} named {name!r}.", table, keyword)
    return cell_texts(table[found[0]])


def class_column(table: pd.DataFrame, source: object, taken: Collection[str] = ()) -> str:
    """Return the heading that is named like classes, or the only one that is no id or ``taken``."""
    others = [name for name in table if name_key(name) not in map(name_key, taken)]
    found = [name for name in others if CLASS_COLUMN.fullmatch(name_key(name))]
    found = found or [name for name in others if not ID_COLUMN.fullmatch(name_key(name))]
    if len(found) != 1:
        raise choose_column(f"Which column of {source} holds the class?", table, "column")
    return found[0]


class ShapeCells(NamedTuple):
    """A column's heading, its text for each shape and, unless those are classes, their values."""

    heading: str
    texts: list[str]
    values: Array | None


def _own_cells(files: Sequence[ShapeFile], column: str | None, target: Target) -> ShapeCells:
    texts, sources = list[str](), list[object]()
    for file in files:
        heading = column or class_column(file.table, file.sources[0], [""])
        texts += column_texts(file.table, heading, file.sources[0], "column")
        sources += [file.sources[0]] * len(file.table)

    def place(n: int) -> str:
        return f"Shape {n - sources.index(sources[n]) + 1} of {sources[n]}"

    return ShapeCells(heading, texts, region_values(texts, target, heading, place))


def _shared_column(files: Sequence[ShapeFile], rows: pd.DataFrame, sheet: PathLike) -> str:
    shared = set(map(name_key, rows)).intersection(*(map(name_key, file.table) for file in files))
    if len(shared) == 1:
        return shared.pop()
    source, table = files[0].sources[0], files[0].table
    if shared:
        both = table[[name for name in table if name_key(name) in shared]]
        raise choose_column(f"Which column joins {source} to {sheet}?", both, "on")
    raise ValueError(
        f"{source} and {sheet} share no column to join on. Give the sheet's ids the heading of "
        f"one of these: {brief(', '.join(table))}."
    )


def shape_cells(
    files: Sequence[ShapeFile],
    column: str | None,
    sheet: PathLike | None,
    on: str | None,
    target: Target,
    encoding: str | None,
) -> ShapeCells:
    """Return the label of every shape. Where it has none, the text is empty or the value NaN."""
    files = [file for file in files if len(file.geometries)]
    if sheet is None:
        if on is not None:
            raise AdviceError(Keyword("on"), " joins a sheet. Name it with ", Keyword("sheet"), ".")
        return _own_cells(files, column, target)
    rows = read_sheet(sheet, encoding=encoding)
    on = on or _shared_column(files, rows, sheet)
    ids = [text for file in files for text in column_texts(file.table, on, file.sources[0], "on")]
    row_ids = column_texts(rows, on, sheet, "on")
    column = column or class_column(rows, sheet, [on])
    classes = column_texts(rows, column, sheet, "column")
    numbers = region_values(classes, target, column, lambda n: f"Row {rows.index[n]} of {sheet}")
    one, several = ("class", "classes") if numbers is None else ("value", "values")
    keys = list(map(name_key, ids))
    wanted = set(keys) - {""}
    class_of: dict[str, str] = {}
    for row_id, name in zip(row_ids, classes, strict=True):
        if name and name_key(row_id) in wanted:
            first = class_of.setdefault(name_key(row_id), name)
            if name_key(first) != name_key(name):
                raise ValueError(
                    f"{sheet} gives {row_id!r} two {several}, {first!r} and {name!r}. Keep one row."
                )
    if not class_of:
        raise ValueError(
            f"No shape of {files[0].sources[0]} has a {one} in {sheet}. In the column {on!r} the "
            f"shapes have {examples(ids)}, and the sheet has {examples(row_ids)}."
        )
    texts = [class_of.get(key, "") for key in keys]
    if numbers is None:
        return ShapeCells(column, texts, None)
    value_of = dict(zip(classes, numbers.tolist(), strict=True))
    return ShapeCells(column, texts, np.array([value_of.get(text, np.nan) for text in texts]))


def number_classes(texts: Sequence[str], source: str) -> tuple[Array, dict[int, str], int]:
    """Return each shape's label, the names of the labels, and the label that means none."""
    texts = same_names(texts)
    classes = sorted(set(texts) - {""}, key=name_key)
    if not classes:
        raise AdviceError(f"No shape in {source} has a class. Try another ", Keyword("column"), ".")
    others = [name for name in classes if not WHOLE.fullmatch(name)]
    if not others:
        label_of, names = {name: int(name) for name in classes}, {}
        unlabelled = -1 if 0 in label_of.values() else 0
    elif all(map(FRACTION.fullmatch, others)):
        raise AdviceError(
            f"Classes are names or whole numbers, but those of {source} include "
            f"{examples(others)}. Choose another ",
            Keyword("column"),
            ".",
        )
    else:
        names, unlabelled = dict(enumerate(classes, 1)), 0
        label_of = {name: label for label, name in names.items()}
    labels = np.array([label_of.get(text, unlabelled) for text in texts], np.int64)
    return labels.astype(np.int32 if np.abs(labels).max() < 2**31 else np.int64), names, unlabelled
