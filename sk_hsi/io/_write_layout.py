"""What a raster that is about to be written holds, whatever its format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core._blocks import Array
from ._raster import Colour

# Takes the number of the first line, and values of shape (lines, cols, bands).
WriteLines = Callable[[int, Array], None]

UNLABELLED = "Unclassified"
# Both formats list a colour for every value from 0 up, and TIFF allows this many.
MAX_LEGEND = 2**16


@dataclass(frozen=True)
class Layout:
    """The size, type, bands, classes and place on the map of an output file."""

    shape: tuple[int, int, int]
    dtype: np.dtype[Any]
    nodata: float | None
    crs: str | None
    transform: Sequence[float] | None
    wavelengths: Array | None = None
    widths: Array | None = None
    good_bands: Array | None = None
    band_names: Sequence[str] | None = None
    class_names: dict[int, str] = field(default_factory=dict)
    colours: dict[int, Colour] = field(default_factory=dict)
    # Pairs of a stored value and the label that it stands for, one after the other.
    label_table: Sequence[int] = ()

    def legend(self) -> list[tuple[str, Colour]]:
        """List the name and colour of each value from 0 up; empty if the classes don't fit one."""
        if not self.colours or self.dtype.kind != "u" or max(self.colours) >= MAX_LEGEND:
            return []
        return [
            (
                self.class_names.get(value, UNLABELLED if value == self.nodata else str(value)),
                self.colours.get(value, (0, 0, 0)),
            )
            for value in range(max(self.colours) + 1)
        ]

    def place(self) -> dict[str, Any]:
        """Return the coordinates as arguments for ``rasterio.open``."""
        from rasterio import Affine

        transform = None if self.transform is None else Affine(*self.transform[:6])
        return {"crs": self.crs, "transform": transform}
