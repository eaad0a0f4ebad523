"""A sheet with a row for each cube, or for each object in a cube."""

import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from .._utils._files import PathLike
from .._utils._text import first_few
from ..core._classes import Target
from ..core._cube import Cube
from ._column_values import region_values
from ._cube_places import cubes_of_rows, file_column, place_of
from ._names import name_key
from ._shape_classes import class_column, column_texts
from ._sheet import read_sheet

OBJECT_COLUMN = re.compile(r"obj(ect)?[-_ ]?(id|number|no\.?|nr\.?|#)?")
# In place of an object's number, for a row that speaks of all the objects of its cube.
WHOLE_CUBE = 0


class CubeSheet:
    """A sheet, joined to some cubes. Its cells stay text, to be read as classes or otherwise.

    ``rows[cube][object]`` lists the positions of the rows about one object, or about `WHOLE_CUBE`.
    """

    def __init__(
        self,
        path: PathLike,
        cubes: Sequence[Cube],
        on: str | None,
        encoding: str | None,
        other_columns: Sequence[str] = (),
    ) -> None:
        self.path, self.table = Path(path).expanduser(), read_sheet(path, encoding=encoding)
        self.names = [place_of(cube).name for cube in cubes]
        self._taken = set(map(name_key, other_columns))
        numbered = [name for name in self._free() if OBJECT_COLUMN.fullmatch(name_key(name))][:1]
        self._taken.update(map(name_key, numbered))
        on = on or file_column(
            self.table.loc[:, self.table.columns.isin(self._free())], cubes, path
        )
        self._taken.add(name_key(on))
        owners, files = cubes_of_rows(self.table, on, cubes, path), self._cells(on, "on")
        objects = self._cells(numbered[0], "on") if numbered else [""] * len(files)
        self.rows: list[dict[int, list[int]]] = [defaultdict(list) for _ in cubes]
        for row, (owner, cell) in enumerate(zip(owners, objects, strict=True)):
            if owner >= 0:
                self.rows[owner][self._object_number(cell, row)].append(row)
        if absent := {
            file for file, owner in zip(files, owners, strict=True) if file and owner < 0
        }:
            warnings.warn(
                f"{path} names {len(absent):,} file(s) that are not among the cubes: "
                f"{first_few(sorted(absent))}",
                stacklevel=2,
            )

    def _free(self) -> list[str]:
        return [name for name in self.table if name_key(name) not in self._taken]

    def _cells(self, column: str, keyword: str) -> list[str]:
        return column_texts(self.table, column, self.path, keyword)

    def _object_number(self, cell: str, row: int) -> int:
        if cell and not re.fullmatch(r"0*[1-9][0-9]{0,8}", cell):
            raise ValueError(
                f"Row {self.table.index[row]} of {self.path} has the object {cell!r}. Objects are "
                "numbered from 1, as in objects.csv. For a whole file, leave the cell empty."
            )
        return int(cell) if cell else WHOLE_CUBE

    def _describe(self, cube: int, number: int) -> str:
        return f"object {number} of {self.names[cube]}" if number else self.names[cube]

    def label_column(self) -> str:
        """Return the heading that says "class" or "label", or the only one that is left."""
        return class_column(self.table, self.path, ["", *self._taken])

    def doubled(self) -> list[str]:
        """Describe the cubes and objects that have several rows."""
        return [
            self._describe(cube, number)
            for cube, objects in enumerate(self.rows)
            for number, rows in objects.items()
            if len(rows) > 1
        ]

    def values(self, column: str, target: Target) -> dict[str, float] | None:
        """Return the number that each cell of a column stands for, unless it holds classes."""
        cells, rows = self._cells(column, "column"), self.table.index
        numbers = region_values(cells, target, column, lambda n: f"Row {rows[n]} of {self.path}")
        return None if numbers is None else dict(zip(cells, numbers.tolist(), strict=True))

    def read(self, column: str, keyword: str) -> list[dict[int, str]]:
        """Return each cube's cells of a column, by object. Rows about one thing must agree."""
        cells = self._cells(column, keyword)
        found: list[dict[int, str]] = [{} for _ in self.rows]
        for cube, objects in enumerate(self.rows):
            for number, rows in objects.items():
                first, *others = [row for row in rows if cells[row]] or rows
                found[cube][number] = cells[first]
                for row in others:
                    if name_key(cells[row]) != name_key(cells[first]):
                        advice = "" if number else ", or number the objects in a column 'object'"
                        raise ValueError(
                            f"Rows {self.table.index[first]} and {self.table.index[row]} of "
                            f"{self.path} give {self._describe(cube, number)} the {column} "
                            f"{cells[first]!r} and {cells[row]!r}. Keep one row{advice}."
                        )
        return found
