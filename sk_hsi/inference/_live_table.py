"""The tables that a sorter returns, made with as little of pandas as can be."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..core._blocks import Array
from ..core._classes import names_of
from ..objects._measures import measure
from ..objects._tracker import AT_BORDER, Clumps
from ._live_model import Objects
from ._model import legend_of

Columns = dict[str, Array]
# From pandas 3 on, a table can be made from its blocks, which is several times as fast.
HAS_BLOCKS = hasattr(pd.api, "internals")


def _as_column(values: ArrayLike) -> Any:
    """Return values in the array that a table would hold them in."""
    column = pd.Series(values)
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


class TableMaker:
    """Lists objects in the columns of `object_table`, with the names of a model's classes."""

    def __init__(self, model: BaseEstimator, with_distances: bool) -> None:
        self.gives_values = not hasattr(model, "classes_")
        if not self.gives_values:
            names = names_of(model.classes_, legend_of(model, None, None).names)
            # Text is slow to convert to pandas' own type, so that is done once.
            self.classes, self.names = _as_column(model.classes_), _as_column(names)
        # The table of one pixel, less its row, has every column in its type.
        zero, shares = np.zeros(1, np.intp), np.ones((1, 1))
        objects = Objects(zero, zero, zero, shares, shares[0] if with_distances else None)
        columns = self._columns(objects, zero, zero, zero, first_id=1)
        self.empty = pd.DataFrame(columns).iloc[:0].copy()
        # pandas holds the numbers of one type in one block, and each column of text in its own.
        kinds: dict[Any, list[int]] = {}
        for place, dtype in enumerate(self.empty.dtypes):
            kinds.setdefault(dtype if isinstance(dtype, np.dtype) else place, []).append(place)
        self.blocks = [(self.empty.dtypes.iloc[own[0]], np.array(own)) for own in kinds.values()]
        self._lend_another()

    def _lend_another(self) -> None:
        self.lent = self.empty.copy()
        self.lent_columns = self.lent.columns

    def columns(self, clumps: Clumps, objects: Objects, first_id: int) -> Columns:
        """Return the columns for the objects that were found in some clumps."""
        line, place = objects.line, objects.place
        down, across = clumps.shifts.T
        at_border = clumps.state[line, place] & AT_BORDER
        return self._columns(objects, line + down[line], place + across[line], at_border, first_id)

    def _columns(
        self, objects: Objects, row: Array, col: Array, at_border: Array, first_id: int
    ) -> Columns:
        count = len(objects.shares)
        columns = {
            "image": np.zeros(count, int),
            "object": np.arange(first_id, first_id + count),
            **self._results(objects.shares),
            **measure(objects.ids, row, col, at_border),
        }
        if objects.distances is not None:
            columns["distance"] = objects.distances.astype(float)
        return columns

    def _results(self, shares: Array) -> Columns:
        if self.gives_values:
            return {"value": shares[:, 0].astype(float)}
        best = shares.argmax(axis=1)
        return {
            "label": self.classes.take(best),
            "name": self.names.take(best),
            "confidence": shares.max(axis=1).astype(float),
        }

    def join(self, parts: list[Columns]) -> pd.DataFrame:
        """Return one table, which the caller is free to change."""
        if not parts:
            # Even a copy takes a tenth of the time for a line, so one empty table serves until a
            # caller gives it other columns or rows.
            if self.lent.columns is not self.lent_columns or len(self.lent.index):
                self._lend_another()
            return self.lent
        tables = [self._table(columns) for columns in parts]
        return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)

    def _table(self, columns: Columns) -> pd.DataFrame:
        if not HAS_BLOCKS:
            return pd.DataFrame(columns, copy=False)
        values, blocks = list(columns.values()), []
        for dtype, places in self.blocks:
            if isinstance(dtype, np.dtype):
                blocks.append((np.array([values[place] for place in places], dtype), places))
            else:
                blocks.append((values[places[0]], places))
        index = pd.RangeIndex(len(values[0]))
        return pd.api.internals.create_dataframe_from_blocks(
            blocks, index, self.empty.columns.view()
        )
