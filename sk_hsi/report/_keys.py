"""What the colours of a page stand for: classes, or ranges of value."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..core._blocks import Array
from ..inference._model import legend_of
from ..io._palette import class_colours
from ..metrics import AccuracyReport
from ..metrics._regression_report import error_style
from ._values import value_ranges

N_SHADES = 256


def _shades(places: Array) -> Array:
    """Return the colours of a map of values at places from 0 to 1."""
    from matplotlib import colormaps

    return colormaps["viridis"](places, bytes=True)[:, :3]


class ColourKey(NamedTuple):
    """The class or range of each row, and the names and colours of those."""

    labels: Array
    listed: list[Any]
    names: dict[Any, str]
    colours: dict[Any, Array]
    # The ends of the colour bar, for values.
    limits: tuple[float, float] | None = None

    def shades(self) -> list[Array]:
        """Return the colours that `codes` counts from 1."""
        if self.limits is None:
            return list(self.colours.values())
        return list(_shades(np.linspace(0, 1, N_SHADES)))

    def codes(self, y: Array) -> Array:
        """Return the number of the colour that a map gives to each class or value; 0 for none."""
        if self.limits is None:
            return pd.Index(list(self.colours)).get_indexer(y) + 1
        return np.nan_to_num(np.interp(y, self.limits, (1, N_SHADES))).round().astype(int)

    def ticks(self) -> list[str]:
        """Return the numbers under the colour bar."""
        low, high = self.limits or (0, 1)
        return [format(tick, error_style(high - low)) for tick in np.linspace(low, high, 5)]


def key_of_values(y: Array) -> ColourKey:
    """Colour values by one scale, from the lowest that was measured to the highest."""
    numbers, names = value_ranges(y)
    # The scale's last yellow is too pale for a line.
    colours = dict(zip(names, _shades(np.linspace(0, 0.9, len(names))), strict=True))
    margin = 0 if np.ptp(y) else 1
    limits = float(y.min() - margin), float(y.max() + margin)
    return ColourKey(numbers, [*names], names, colours, limits)


def key_of_classes(
    y: Array,
    model: BaseEstimator | None,
    accuracy: AccuracyReport | None,
    class_names: Mapping[object, str] | None,
    colours: Mapping[object, Sequence[int]] | None,
) -> ColourKey:
    """Name and colour every class of the data, the model and the test."""
    names, given = legend_of(model, class_names, colours)
    tested = (
        dict(zip(accuracy.classes.tolist(), accuracy.class_names, strict=True)) if accuracy else {}
    )
    present = sorted({*np.unique(y).tolist(), *tested, *getattr(model, "classes_", y[:0]).tolist()})
    names |= {key: tested.get(key, str(key)) for key in present if key not in names}
    palette = dict(zip(names, class_colours(len(names)), strict=True))
    palette |= {key: np.array(given[key], np.uint8) for key in names if key in given}
    return ColourKey(y, present, names, palette)
