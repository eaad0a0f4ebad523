"""Find the header, the spectra and the other columns among the rows of a table."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from ..core._blocks import Array
from ._table_bands import Name, as_wavelengths, band_columns, in_order, unit_in
from ._table_rows import HEAD_ROWS, MISSING, Row, decimal_mark, to_number, to_numbers

# The heading of a first column that lists the bands, in a table with a column for each spectrum.
_AXIS = re.compile(r"\W*(wave|wv?l|lambda|λ|(nm|[uμµ]m|microns?|cm-1)\W*$)", re.IGNORECASE)
_WAVELENGTHS = re.compile(r"wave(length|number)s?(\W.*)?", re.IGNORECASE)
_BROKEN = re.compile(r"#[A-Z/0]+[!?]|-?inf(inity)?", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|mean|average", re.IGNORECASE)


class Table(NamedTuple):
    """Spectra, the name or wavelength of each band, and the other columns as text.

    ``places`` says where each spectrum is in the file. ``names`` is set if each has a name.
    """

    spectra: Array
    bands: Array | list[str]
    columns: list[tuple[str, list[str]]]
    places: list[str]
    decimal: str = "."
    names: list[str] | None = None


def tidy(text: str) -> str:
    """Remove differences that a reader cannot see."""
    return unicodedata.normalize("NFC", text.strip().strip("\0"))


def _tidy_all(cells: list[str]) -> list[str]:
    tidied = {cell: tidy(cell) for cell in set(cells)}
    return [tidied[cell] for cell in cells]


def parse_table(
    rows: Iterator[Row],
    read_plain: Callable[..., Any],
    bands: str | None,
    unit: str | None,
    decimal: str | None,
) -> Table:
    """Read a table with a spectrum in each row, or in each column after one of wavelengths.

    ``read_plain`` is `plain_body` for the same file.
    """
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise ValueError("It is empty.")
    filled = [len([*filter(str.strip, cells)]) for _, cells in head]
    full = np.median(filled[len(filled) // 2 :])
    for position, (number, cells) in enumerate(head):
        header, below = [tidy(cell) for cell in cells], head[position + 1 :]
        if 2 * filled[position] <= full:
            continue  # A title, or a detail of the export.
        body = chain(below, rows)
        if _lists_wavelengths(header, below):
            mark = decimal or decimal_mark(cell for _, cells in below for cell in cells)
            return _by_columns(header, body, unit or unit_in(header[0]), mark)
        if columns := band_columns(header, bands):
            values = (cells[i] for _, cells in below for i in columns if i < len(cells))
            mark = decimal or decimal_mark(values)
            return _by_rows(header, number, body, read_plain, columns, unit, mark)
        if filled[position] >= full > 2:
            break  # The table has begun, and a spectrum further down must not pass for a header.
    raise _no_header()


def _no_header() -> ValueError:
    return ValueError(
        "Found no header that names the bands by wavelength (such as 1100, X1100 or 1100 nm) or by "
        "number, and no first column headed 'wavelength'."
    )


def _lists_wavelengths(header: list[str], below: list[Row]) -> bool:
    if not _AXIS.match(header[0]) or len(below) < 2:
        return False
    numbers = [to_number(cells[0], ".") or to_number(cells[0], ",") for _, cells in below[:2]]
    return all(number is not None and number > 0 for number in numbers)


def _by_rows(
    header: list[str],
    header_row: int,
    body: Iterable[Row],
    read_plain: Callable[..., Any],
    bands: dict[int, Name],
    unit: str | None,
    decimal: str,
) -> Table:
    numbers = np.array([name.number for name in bands.values()])
    names = [header[i] for i in bands]
    # Without a header the first spectrum would pass for one, were its values not out of order.
    if all(name.pattern in ("#", "-#") for name in bands.values()):
        _refuse_repeats(numbers, hint=" Is the header missing?")
        if not in_order(numbers):
            raise ValueError(f"{_no_header()} The numbers {', '.join(names[:4])}... are unordered.")
    _refuse_repeats(numbers)
    units = {name.unit for name in bands.values()} - {None}
    if len(units) > 1:
        raise ValueError("The bands are named in more than one unit.")
    wavelengths = as_wavelengths(numbers, unit or next(iter(units), None))

    others: dict[int, list[str]] = {i: [] for i in range(len(header)) if i not in bands}
    plain = read_plain(header_row, len(header), bands) if decimal == "." else None
    if plain and not (plain[0] == numbers).all(axis=1).any():
        spectra, rows = plain[0], list(range(header_row + 1, header_row + 1 + len(plain[0])))
        others = dict(zip(others, map(_tidy_all, plain[1]), strict=True))
    else:
        found, rows = [], []
        for number, cells in _checked(header, body):
            if all(tidy(cells[i]) == header[i] for i in bands) and wavelengths is not None:
                raise ValueError(f"Row {number} repeats the header, as in joined files; remove it.")
            found.append(to_numbers([cells[i] for i in bands], decimal, number))
            rows.append(number)
            for i, column in others.items():
                column.append(tidy(cells[i]))
        spectra = np.array(found)
    if not rows:
        raise ValueError("It has a header but no spectra.")
    places = [f"Row {number}" for number in rows]
    for i, column in others.items():
        # The first column may be an index with no name, as pandas and R write.
        nameless = i and (header[i] in MISSING or _BROKEN.fullmatch(header[i]))
        if nameless and any(column) and {i - 1, i + 1} & bands.keys():
            raise ValueError(
                f"Column {i + 1} lies beside the bands and has values, but no name: {header[i]!r}."
            )
        if _WAVELENGTHS.fullmatch(column[0]):
            raise ValueError(
                f"{places[0]} holds wavelengths ({column[0]!r}), not a spectrum; make them the "
                "names of the bands in the header."
            )
        if _SUMMARY.fullmatch(column[-1]) and column.count(column[-1]) == 1:
            raise ValueError(f"{places[-1]} is a summary ({column[-1]!r}); remove it.")
    columns = [(header[i], column) for i, column in others.items() if header[i]]
    return Table(spectra, names if wavelengths is None else wavelengths, columns, places, decimal)


def _by_columns(header: list[str], body: Iterable[Row], unit: str | None, decimal: str) -> Table:
    rows = [to_numbers(cells, decimal, number) for number, cells in _checked(header, body)]
    values = np.array(rows).T
    numbers = values[0]
    if np.isnan(numbers).any():
        raise ValueError(f"A row has no value under {header[0]!r}.")
    _refuse_repeats(numbers, hint=" Each spectrum needs a row or a column of its own.")
    kept = [i for i in range(1, len(header)) if header[i] or not np.isnan(values[i]).all()]
    if not kept or any(_AXIS.match(header[i]) for i in kept):
        raise ValueError("It needs one column of wavelengths, and then one for each spectrum.")
    wavelengths = as_wavelengths(numbers, unit)
    names = [header[i] for i in kept]
    return Table(
        values[kept],
        [f"{number:g}" for number in numbers] if wavelengths is None else wavelengths,
        [("name", names)],
        [f"Column {i + 1}" for i in kept],
        names=names,
    )


def _checked(header: list[str], body: Iterable[Row]) -> Iterator[Row]:
    """Give each row the header's length; refuse one whose values may have slipped or been cut."""
    named = max(i for i, name in enumerate(header, start=1) if name)
    for number, cells in body:
        if len(cells) < named or any(map(str.strip, cells[len(header) :])):
            raise ValueError(f"Row {number} has {len(cells)} cells, but the header has {named}.")
        yield number, cells[: len(header)] + [""] * (len(header) - len(cells))


def _refuse_repeats(numbers: Array, hint: str = "") -> None:
    values, counts = np.unique(numbers, return_counts=True)
    if counts.max() > 1:
        raise ValueError(f"The band {values[counts.argmax()]:g} appears more than once.{hint}")
