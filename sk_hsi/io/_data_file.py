"""Find the raw data that a header describes, and check their size against it."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ._header import Header, data_file
from ._lazy import INTERLEAVES

AXIS_NAMES = ("lines", "samples", "bands")


def locate_data(header: Header, path: Path, size: int) -> Path:
    """Return the data file, given the path that was opened and the size that the header implies."""
    if path != header.path:
        return path
    return data_file(path, lambda file: file.stat().st_size == size)


def check_file_size(
    name: str, size: int, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], interleave: str
) -> None:
    """Refuse a file whose size shows that the header is wrong. Allow some trailing bytes."""
    expected = math.prod(shape) * dtype.itemsize
    extra = size - offset - expected
    # GDAL never writes a file of less than two bytes.
    if extra == 0 or (size, expected) == (2, 1):
        return
    sizes = (
        f"{name} has {size} bytes, but its header describes {offset + expected} ({shape[0]} lines "
        f"x {shape[1]} samples x {shape[2]} bands of {dtype.name}, at an offset of {offset})"
    )
    if extra < 0:
        raise ValueError(f"The data file is shorter than its header says: {sizes}.")
    if extra % expected == 0:
        raise ValueError(
            f"The data type is probably wrong: {sizes}, so there are {extra // expected + 1} "
            "times as many."
        )
    slowest, *faster = INTERLEAVES[interleave]
    for axis in faster:
        more, rest = divmod(extra, expected // shape[axis])
        if not rest:
            raise ValueError(
                f"The header's size is probably wrong: {sizes}. It would fit "
                f"{shape[axis] + more} {AXIS_NAMES[axis]}."
            )
    if extra >= expected // shape[slowest]:
        warnings.warn(f"{sizes}. The rest is not read.", stacklevel=2)
