"""The base of steps that give the spectra of another camera."""

import numpy as np

from ..core._banded import multiply, tiles_of
from ..core._base import PixelwiseStep
from ..core._blocks import Array, float_dtype, map_rows
from ..core._pixels import Columns, Pixels


class BandMap(PixelwiseStep):
    """A step that multiplies spectra by a banded ``matrix_``, and may add an ``offset_``."""

    # What later steps have recorded of their input does not describe the input of this one.
    _changes_camera = True

    matrix_: Array
    wavelengths_: Array | None

    def _map(self, X: Array) -> Array:
        dtype = float_dtype(X.dtype)
        tiles, offset = tiles_of(self.matrix_, dtype), getattr(self, "offset_", None)

        def fill(block: Array, out: Array) -> None:
            multiply(block, tiles, out)
            if offset is not None:
                out += offset.astype(dtype)

        return map_rows(fill, X, self.matrix_.shape[1:])

    def _n_outputs(self) -> int:
        return self.matrix_.shape[1]

    def _columns(self, X: Pixels) -> Columns:
        return Columns(self._n_outputs(), self.wavelengths_, None)

    def _names(self, input_names: Array) -> Array | list[str]:
        if self.wavelengths_ is None:
            return super()._names(input_names)
        return [np.format_float_positional(centre, 6, trim="-") for centre in self.wavelengths_]
