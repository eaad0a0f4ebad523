"""A hyperspectral image and what is known about it."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._blocks import BLOCK_VALUES, Array, float_dtype, sum_blocks
from ._lines import CroppedLines
from ._units import MOST_MICROMETRES, bands_in_nanometres
from ._xarray import bands_of, cube_arguments, is_data_array, is_dataset, refuse_dataset
from ._xarray_out import cube_as_array

if TYPE_CHECKING:
    from xarray import DataArray


class Cube:
    """A hyperspectral image, in memory or on disk.

    ``np.asarray(cube)`` gives floats of shape ``(rows, cols, bands)`` in physical units, with NaN
    where there is no data. The array passed in is neither copied nor changed.

    ``cube[rows, cols]`` and ``cube[rows, cols, bands]`` take slices, and give a `Cube` that keeps
    its place on the map. Cropping reads and copies nothing.

    Parameters
    ----------
    data : array-like of shape (rows, cols, bands), or xarray.DataArray
        Stored values. Anything with ``shape`` and ``dtype`` that can be sliced by lines, such as a
        memory map, is read only when needed. A DataArray is taken by the names of its dimensions,
        and supplies the arguments that you leave out.
    wavelengths : array-like of shape (bands,), optional
        Band centres in nanometres, in the order of the data. As in a file, values that all lie
        below 100 are micrometres and are converted, and band numbers (1, 2, 3, ...) are dropped.
    widths : array-like of shape (bands,), optional
        Full widths at half maximum, in the unit of ``wavelengths``.
    bad_bands : array-like of int or bool, optional
        Bands that `Pixels` leaves out, by number or as a mask.
    nodata : float, optional
        The stored value that means "no data".
    gain, offset : float or array-like of shape (bands,), optional
        The physical value is ``stored * gain + offset``.
    crs : str, optional
        The coordinate reference system, as WKT.
    transform : tuple of 6 floats, optional
        ``(a, b, c, d, e, f)``: a pixel's top left corner lies at ``x = a * col + b * row + c``,
        ``y = d * col + e * row + f``.
    name : str, optional
        What to call the image in messages and reports.
    files : sequence of paths, optional
        The files that it was read from, which no output may replace.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import Cube
    >>> cube = Cube(np.array([[[100, 0]]], "uint16"), [550, 800], nodata=0, gain=0.01)
    >>> np.asarray(cube)
    array([[[ 1., nan]]], dtype=float32)
    >>> cube[:, :, 1:]
    <Cube of 1 x 1 pixels, 1 bands, 800-800 nm>
    """

    # Without this, Python would iterate by calling __getitem__ with 0, 1, 2, ...
    __iter__ = None
    # A crop's rows and columns are no longer those of its file.
    is_crop = False

    def __init__(
        self,
        data: Any,
        wavelengths: ArrayLike | None = None,
        *,
        widths: ArrayLike | None = None,
        bad_bands: ArrayLike | None = None,
        nodata: float | None = None,
        gain: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        crs: str | None = None,
        transform: Sequence[float] | None = None,
        name: str | None = None,
        files: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        if is_data_array(data):
            if wavelengths is None:
                wavelengths, own_widths = bands_of(data)
                widths = own_widths if widths is None else widths
            given: dict[str, Any] = {"bad_bands": bad_bands, "nodata": nodata, "gain": gain}
            given |= {"offset": offset, "crs": crs, "transform": transform, "name": name}
            stated = cube_arguments(data) | {k: v for k, v in given.items() if v is not None}
            stated["files"] += files
            Cube.__init__(self, wavelengths=wavelengths, widths=widths, **stated)
            return
        if isinstance(data, np.ma.MaskedArray):
            data = np.ma.filled(data.astype(float_dtype(data.dtype)), np.nan)
        elif isinstance(data, Cube) or not isinstance(getattr(data, "dtype", None), np.dtype):
            refuse_dataset(data)
            data = np.asarray(data)
        if len(data.shape) < 2 and data.dtype.kind in "OU":
            raise ValueError("A cube is an array of numbers. To open a file, use read_cube(path).")
        if len(data.shape) != 3 or 0 in data.shape:
            raise ValueError(
                f"A cube has shape (rows, cols, bands), all above 0: got {data.shape}."
            )
        if data.dtype.kind not in "biuf":
            raise ValueError(f"A cube holds real numbers, not {data.dtype}.")
        self.data = data
        self.wavelengths, self.widths = _in_nanometres(
            self._per_band("wavelengths", wavelengths), self._per_band("widths", widths)
        )
        self.bad_bands = self._band_numbers(bad_bands)
        self.nodata = nodata
        self.gain = self._per_band("gain", gain, spread=True)
        self.offset = self._per_band("offset", offset, spread=True)
        self.crs = crs
        self.transform = None if transform is None else tuple(map(float, transform[:6]))
        self.name = name
        self.files = tuple([Path(file).absolute() for file in files])

    def _per_band(self, name: str, values: ArrayLike | None, spread: bool = False) -> Array | None:
        if values is None:
            return None
        array = np.array(values, dtype=float)
        if spread and array.ndim == 0:
            array = np.full(self.shape[2], array)
        if array.shape != self.shape[2:]:
            hint = band_axis_hint(self.shape, n_bands=array.size)
            raise ValueError(f"The cube has {self.shape[2]} bands but {array.size} {name}.{hint}")
        if not np.isfinite(array).all():
            raise ValueError(f"The cube's {name} must be finite.")
        return array

    def _band_numbers(self, bands: ArrayLike | None) -> Array:
        if bands is None or not np.size(bands):
            return np.arange(0)
        try:
            return np.unique(np.arange(self.shape[2])[np.asarray(bands)])
        except IndexError as error:
            raise ValueError(f"bad_bands does not fit {self.shape[2]} bands: {error}") from None

    @property
    def shape(self) -> tuple[int, int, int]:
        """``(rows, cols, bands)``."""
        return tuple(self.data.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The float type of the physical values."""
        return float_dtype(self.data.dtype)

    @property
    def is_physical(self) -> bool:
        """Whether the stored values are the physical ones: no gain, offset or no-data value."""
        return self.nodata is None and self.gain is None and self.offset is None

    @property
    def good_bands(self) -> Array:
        """A mask of the bands that are not in ``bad_bands``."""
        bad = np.zeros(self.data.shape[2], bool)
        if len(self.bad_bands):
            bad[self.bad_bands] = True
        return ~bad

    def to_physical(self, stored: Array) -> Array:
        """Convert some stored spectra to physical units."""
        out = np.empty(stored.shape, self.dtype)
        self._convert(stored, out)
        return out

    def read(self, start: int | None = 0, stop: int | None = None) -> Array:
        """Return the lines from ``start`` up to ``stop`` in physical units."""
        start, stop, _ = slice(start, stop).indices(self.shape[0])
        stop, data = max(start, stop), self.data
        # Data that are cheap to read in blocks say so, and are converted while in the cache.
        block = getattr(data, "lines_per_read", None)
        if block is None or stop - start <= block:
            data, start, stop = np.asarray(data[start:stop]), 0, stop - start
            block = max(BLOCK_VALUES // (self.shape[1] * self.shape[2]), 1)
            if self.is_physical and data.dtype == self.dtype and data.flags.c_contiguous:
                return data
        out = np.empty((stop - start, *self.shape[1:]), self.dtype)
        target = out
        if isinstance(data, np.ndarray) and 0 < data.strides[0] < data.strides[1]:
            # In MATLAB's order a line is scattered through the whole cube, and a column is not.
            data, target = data.swapaxes(0, 1), out.swapaxes(0, 1)
            block = max(BLOCK_VALUES // max(target[0].size, 1), 1)

        def fill(lines: slice) -> None:
            self._convert(data[start + lines.start : start + lines.stop], target[lines])

        sum_blocks(fill, len(target), block)
        return out

    def _convert(self, stored: Array, out: Array) -> None:
        out[...] = stored
        if self.nodata is not None:
            # Compare in the stored type, unless the output holds every stored value exactly.
            exact = stored.dtype == out.dtype or (stored.dtype.kind != "f" and stored.itemsize < 4)
            with np.errstate(over="ignore"):
                np.copyto(out, np.nan, where=(out if exact else stored) == float(self.nodata))
        if self.gain is not None:
            out *= self.gain.astype(self.dtype)
        if self.offset is not None:
            out += self.offset.astype(self.dtype)

    def with_data(self, data: Any) -> "Cube":
        """Return a cube of other physical values, with the same bands and place on the map."""
        return Cube(
            data,
            self.wavelengths,
            widths=self.widths,
            bad_bands=self.bad_bands,
            crs=self.crs,
            transform=self.transform,
            name=self.name,
            files=self.files,
        )

    def to_xarray(self) -> "DataArray":
        """Read the physical values into a DataArray with the dimensions y, x and band.

        It has the coordinates ``wavelength``, ``fwhm`` and ``bbl`` (0 for a bad band), and
        rioxarray's map coordinates, as far as they are known. It needs the extra ``xarray``.
        """
        return cube_as_array(self)

    def __getitem__(self, key: slice | tuple[slice | EllipsisType, ...]) -> "Cube":
        rows, cols, bands = window = _window(key)
        crop = copy.copy(self)
        in_view = isinstance(self.data, np.ndarray)
        crop.data = self.data[window] if in_view else CroppedLines(self.data, window)
        if 0 in crop.shape:
            raise ValueError(f"This crop of a cube of shape {self.shape} is empty: {crop.shape}.")
        for name in ("wavelengths", "widths", "gain", "offset"):
            if (values := getattr(self, name)) is not None:
                setattr(crop, name, values[bands].copy())
        crop.is_crop = self.is_crop or crop.shape[:2] != self.shape[:2]
        crop.bad_bands = np.flatnonzero(~self.good_bands[bands])
        if self.transform is not None:
            kept = range(self.shape[0])[rows], range(self.shape[1])[cols]
            crop.transform = _cropped_transform(self.transform, *kept)
        return crop

    def __copy__(self) -> "Cube":
        # Several times faster than the default, which counts for many small cubes.
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.read(), dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        rows, cols, bands = self.shape
        span = ""
        if self.wavelengths is not None:
            span = f", {self.wavelengths.min():.0f}-{self.wavelengths.max():.0f} nm"
        return f"<Cube of {rows} x {cols} pixels, {bands} bands{span}>"


def _in_nanometres(centres: Array | None, widths: Array | None) -> tuple[Array | None, ...]:
    """Convert micrometres, and drop band numbers."""
    if centres is None or centres[0] >= MOST_MICROMETRES:
        return centres, widths
    return bands_in_nanometres(centres, widths, None)


def _window(key: object) -> tuple[slice, ...]:
    """Return a slice for each of the three axes."""
    parts: list[Any] = list(key) if isinstance(key, tuple) else [key]
    place = next((n for n, part in enumerate(parts) if part is ...), len(parts))
    rest = parts[place + 1 :]
    parts = parts[:place] + [slice(None)] * (3 - place - len(rest)) + rest
    if len(parts) > 3 or not all(isinstance(part, slice) for part in parts):
        raise TypeError(
            "A Cube is cropped with up to three slices, as in cube[10:50, 20:80]. For other "
            "indices, use np.asarray(cube). An estimator takes to_pixels(cube)."
        )
    return tuple(parts)


def _cropped_transform(transform: Sequence[float], rows: range, cols: range) -> tuple[float, ...]:
    """Return the transform under which each pixel that is kept has its centre where it was."""
    a, b, c, d, e, f = transform
    row, col = (kept.start + (1 - kept.step) / 2 for kept in (rows, cols))
    x, y = a * col + b * row + c, d * col + e * row + f
    return a * cols.step, b * rows.step, x, d * cols.step, e * rows.step, y


def band_axis_hint(
    shape: Sequence[int], *, n_bands: int | None = None, plane: Sequence[int] | None = None
) -> str:
    """Return a sentence to end an error with, if the bands seem not to be on the last axis.

    The evidence is the number of bands that is expected, or the shape of the cube's labels.
    """
    for axis, place in enumerate(("first", "in the middle")):
        others = (*shape[:axis], *shape[axis + 1 :])
        if shape[axis] == n_bands or (plane is not None and others == tuple(plane)):
            return (
                f" Its shape, {tuple(shape)}, seems to have the bands {place}, but a cube is "
                f"(rows, cols, bands): use np.moveaxis(array, {axis}, -1)."
            )
    return ""


def as_cube(cube: Any) -> Cube:
    """Wrap a 3-D array or a DataArray; leave a cube as it is."""
    return cube if isinstance(cube, Cube) else Cube(cube)


def is_several(cubes: Any) -> bool:
    """Tell a list of cubes from one cube."""
    return isinstance(cubes, list | tuple) and (
        not cubes or hasattr(cubes[0], "shape") or is_dataset(cubes[0])
    )


def as_cubes(cubes: Any) -> list[Cube]:
    """Turn one cube or several into a list of cubes."""
    if not is_several(cubes):
        return [as_cube(cubes)]
    if not cubes:
        raise ValueError("The list of cubes is empty.")
    return [as_cube(cube) for cube in cubes]
