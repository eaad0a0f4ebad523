"""Keep reduced references between calls, for as long as they are what was given."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..core._blocks import Array
from ..core._cube import Cube
from ..core._xarray import is_data_array

DarkAndGain = tuple[Array, Array]
# Outside the calibrators, so that using one changes neither its state nor its saved file.
_prepared: WeakKeyDictionary[object, "Prepared"] = WeakKeyDictionary()


class Prepared:
    """What was computed from some parameters, and what those held at the time."""

    def __init__(self, parameters: Sequence[object], content: list[bytes]) -> None:
        self.parameters, self.content = parameters, content
        self.results: dict[Hashable, DarkAndGain] = {}


def _content(parameter: Any) -> bytes:
    """Return enough of an array to show a change in place: its first line and first column."""
    values = (
        parameter.data if isinstance(parameter, Cube) or is_data_array(parameter) else parameter
    )
    if not isinstance(values, np.ndarray | list | pd.Series | pd.DataFrame):
        return b""
    values = np.asanyarray(values)
    return values.tobytes() if values.ndim < 3 else values[0].tobytes() + values[:, 0].tobytes()


def prepare_once(
    owner: object, parameters: Sequence[object], key: Hashable, compute: Callable[[], DarkAndGain]
) -> DarkAndGain:
    """Return the earlier result for this key, unless a parameter was replaced or changed."""
    known, content = _prepared.get(owner), [_content(one) for one in parameters]
    if (
        known is None
        or any(old is not new for old, new in zip(known.parameters, parameters, strict=True))
        or known.content != content
    ):
        known = _prepared[owner] = Prepared(parameters, content)
    if key not in known.results:
        known.results[key] = compute()
    return known.results[key]
