"""Read a table of spectra, with a label and a group for each."""

import codecs
import re
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from .._utils._advice import AdviceError, Keyword
from .._utils._files import PathLike
from ..core._blocks import Array
from ..core._classes import FEW_CODES, Target, check_target
from ._column_values import column_numbers, may_be_values
from ._library import read_library
from ._names import same_names
from ._sheet import MISSING, open_sheet, tidy
from ._table import Table, parse_table
from ._table_bands import unit_in
from ._table_numbers import to_number

LIBRARY_SUFFIXES = (".sli", ".hdr", ".lib", ".esl")


def read_spectra(
    path: PathLike,
    label: str | None = None,
    group: str | None = None,
    *,
    target: Target = "auto",
    bands: str | None = None,
    unit: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
) -> tuple[pd.DataFrame, Array | None, Array | None]:
    r"""Read spectra from a CSV file, an Excel workbook or an ENVI spectral library.

    Bands are the columns named by wavelength, such as ``1100``, ``X1100`` or ``1.1 µm``; other
    columns stay out of ``X``, numeric or not. A table with a column headed "wavelength"
    has a spectrum in each further column. An ambiguous table is refused, with the remedy.

    Parameters
    ----------
    path : path
        An ``.xlsx`` workbook, a library's ``.sli`` or ``.hdr`` file, or text separated by commas,
        semicolons, tabs or spaces.
    label, group : str, optional
        The columns that hold each spectrum's class or value, and the sample that it was measured
        on. Names that differ only in case or outer spaces take their first spelling.
    target : {"auto", "classes", "values"}, default="auto"
        What ``label`` holds. Values are floats, with NaN for a blank or "n/a", and other text among
        them is refused. ``"auto"`` leaves a full column of whole numbers as integers.
    bands : str, optional
        A regular expression that matches the whole name of each band, and no other column; or
        the name of the one column that lists the wavelengths.
    unit : {"nm", "um", "cm-1"}, optional
        The unit of a table's wavelengths, if their names and size don't tell.
    decimal : {".", ","}, optional
        The decimal mark, if the values don't tell.
    sheet : str, optional
        The name of a workbook's sheet. By default, the first.
    encoding : str, default="utf-8-sig"
        The encoding of a text file, or of a library's header.

    Returns
    -------
    X : DataFrame of shape (n_spectra, n_bands)
        Its columns are the wavelengths in nanometres, in the order of the file, or the bands'
        names if they are only numbered. Missing values are NaN.
    y : ndarray of shape (n_spectra,) or None
        The labels. Without ``label``: the names of the spectra in a library or in a table with a
        column for each, the class column of an Orange table, and otherwise None.
    groups : ndarray of shape (n_spectra,) or None

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sk_hsi import read_spectra
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "oils.csv")
    ...     _ = path.write_text("oil;fat;1100 nm;1104 nm\nsoy;80;0,25;0,26")
    ...     X, y, groups = read_spectra(path, label="oil")
    >>> X.columns.tolist(), X.to_numpy().tolist(), y.tolist()
    ([1100.0, 1104.0], [[0.25, 0.26]], ['soy'])
    """
    path = Path(path).expanduser()
    check_target(target)
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal is '.' or ',', not {decimal!r}.")
    if unit is not None and unit_in(unit) is None:
        raise ValueError(f"unit is 'nm', 'um' or 'cm-1', not {unit!r}.")
    try:
        re.compile(bands or "")
        codecs.lookup(encoding)
    except re.error as error:
        raise AdviceError(
            Keyword("bands", bands), f" is not a regular expression: {error}."
        ) from None
    except LookupError:
        raise ValueError(f"The encoding {encoding!r} is unknown.") from None
    library = _library_table(path, encoding) if path.suffix.lower() in LIBRARY_SUFFIXES else None
    try:
        if library is not None:
            return _split(library, label, group, target, decimal)
        with open_sheet(path, encoding, sheet) as rows:
            table = parse_table(rows, bands, unit and unit_in(unit), decimal)
            return _split(table, label, group, target, decimal)
    except ValueError as error:
        raise AdviceError(f"Cannot read {path}. ", error) from None


def _library_table(path: Path, encoding: str) -> Table:
    # By default only the names must be UTF-8: a stray byte in the description does no harm.
    spectra, wavelengths, names = read_library(path, None if encoding == "utf-8-sig" else encoding)
    numbered = [f"band {number}" for number in range(1, spectra.shape[1] + 1)]
    places = range(1, len(spectra) + 1)
    bands = numbered if wavelengths is None else wavelengths
    return Table(spectra, bands, [("name", list(names))], "Spectrum", places, names=list(names))


def _split(
    table: Table, label: str | None, group: str | None, target: Target, decimal: str | None
) -> tuple[pd.DataFrame, Array | None, Array | None]:
    if (empty := np.isnan(table.spectra).all(axis=1)).any():
        raise ValueError(f"{table.place(empty.argmax())} has no spectral values.")
    X = pd.DataFrame(table.spectra, columns=table.bands, copy=False)
    names = None if table.names is None else np.array(table.names)
    label = table.label if label is None else label
    if label is None and target == "values" and names is not None:
        label = "name"
    y = names if label is None else _labels(table, label, target, decimal)
    return X, y, None if group is None else _column(table, group)


def _labels(table: Table, name: str, target: Target, decimal: str | None) -> Array:
    """Return the values in the column with this name, or else its classes."""
    # A point is also what a table of whole numbers is given, so it settles nothing.
    decimal = "," if table.decimal == "," else decimal
    cells = _cells(table, name)
    numbers = column_numbers(cells, target, name, table.place, decimal)
    if numbers is None:
        classes = _column(table, name)
        # scikit-learn takes no fractions for classes.
        return np.array(cells) if classes.dtype.kind == "f" else classes
    if target == "values":
        return numbers
    spellings = set(cells) - MISSING
    # Long numbers are ids, and so are a few such as 1.1 and 1.10.
    are_ids = (abs(numbers) >= 2**53).any() or len(np.unique(numbers)) < len(spellings) <= FEW_CODES
    if are_ids or not may_be_values(numbers, name):
        return _column(table, name)
    return numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers


def _cells(table: Table, name: str) -> list[str]:
    name = tidy(str(name))
    found = [cells for heading, cells in table.columns if heading == name]
    found = found or [cells for heading, cells in table.columns if heading.lower() == name.lower()]
    if len(found) != 1:
        raise ValueError(
            f"It has {len(found) or 'no'} columns named {name!r}. Beside the bands it has "
            f"{[heading for heading, _ in table.columns]}."
        )
    return found[0]


def _column(table: Table, name: str) -> Array:
    """Return the classes or groups in the column with this name."""
    codes, cells = pd.factorize(np.array(_cells(table, name), object))
    if missing := [code for code, cell in enumerate(cells) if cell in MISSING]:
        place = table.place(np.argmax(codes == missing[0]))
        raise ValueError(f"{place} has no value for {name!r}: got {cells[missing[0]]!r}.")
    return _typed(same_names(cells), table.decimal)[codes]


def _typed(cells: list[str], decimal: str) -> Array:
    """Return cells as numbers or booleans if that keeps them apart, or else as text."""
    if all(cell.lower() in ("true", "false") for cell in cells):
        return np.array([cell.lower() == "true" for cell in cells])
    numbers = [*takewhile(lambda n: n is not None, (to_number(cell, decimal) for cell in cells))]
    # As numbers, samples 1.1 and 1.10 would merge, and Python would read 1_2 as 12.
    if len(numbers) < len(cells) or len(set(numbers)) < len(set(cells)) or "_" in "".join(cells):
        return np.array(cells)
    values = np.array(numbers)
    if not np.abs(values).max() < 2**53:
        return np.array(cells)
    return values if (values % 1).any() else values.astype(np.int64)
