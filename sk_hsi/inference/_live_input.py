"""From a camera's lines to strips in a model's bands."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ..core._blocks import Array, read_only
from ..core._cube import Cube, as_cube
from ..core._image import CubeImage, Strip
from ..core._match import camera_bands, match_images
from ..core._record import input_of, used_columns
from ..core._xarray import is_data_array
from ..objects._tracker import Store
from ..sensors._counts import LineCalibration
from ..sensors._reflectance import ReflectanceCalibrator

# The values of the first block are checked on at most this many lines.
CHECKED_LINES = 64


def as_lines(lines: Any) -> Array | Cube:
    """Return a line or a block as a 3-D array, or as a cube if it says more than its values."""
    if isinstance(lines, Cube):
        return lines
    if is_data_array(lines):
        return as_cube(lines if lines.ndim == 3 else lines.expand_dims("y"))
    lines = np.asanyarray(lines)
    if lines.ndim not in (2, 3) or lines.dtype.kind not in "iuf":
        raise ValueError(
            "lines must be numbers of shape (cols, bands) for one line, or (lines, cols, bands), "
            f"not {lines.dtype} of shape {lines.shape}."
        )
    lines = lines if lines.ndim == 3 else lines[None]
    return as_cube(lines) if isinstance(lines, np.ma.MaskedArray) and len(lines) else lines


class LineReader:
    """Calibrates lines and takes a model's bands, with all that it can settled on the first."""

    def __init__(
        self,
        model: BaseEstimator,
        calibrator: ReflectanceCalibrator | None,
        first: Array | Cube,
        check_input: bool,
        foreground_band: int | None,
    ) -> None:
        self.model, self.calibrator, self.check_input = model, calibrator, check_input
        first = as_cube(first)
        self.line_shape, self.dtype = first.shape[1:], first.dtype
        # Only what it says of the bands is kept, so that a tall block is not.
        self.like = first.with_data(np.zeros((1, *self.line_shape), self.dtype))
        self.image = self.match(first.read(0, CHECKED_LINES))
        self.bands = camera_bands(self.image)
        self.takes_all = np.array_equal(self.bands, np.arange(first.shape[2]))
        self.has_bad_bands = not self.image.cube.good_bands[self.image.bands].all()
        self.band = None if foreground_band is None else np.array([foreground_band])
        self.calibration: LineCalibration | None = None
        if calibrator is not None:
            whole = calibrator._for_lines(self.line_shape, dtype=self.dtype)
            self.calibration = own = whole.take(self.bands, axis=2)
            self.bad_columns = np.flatnonzero(np.isnan(own.gain).any(axis=1))
            self.in_bad_columns = own.take(self.bad_columns, axis=1)
            if self.band is not None:
                self.in_band = own.take(self.band, axis=2)

    def match(self, lines: Array) -> CubeImage:
        """Return some lines as `predict_map` would take them, or refuse them as it would."""
        # In floats, since an image of whole numbers would never look for missing values.
        cube = self.like.with_data(np.array(lines, self.dtype))
        if self.calibrator is not None:
            cube = self.calibrator.calibrate(cube)
            for reference in self.calibrator._references().values():
                if cube.wavelengths is None and reference.shape[2] == cube.shape[2]:
                    cube.wavelengths, cube.widths = reference.wavelengths, reference.widths
        image = CubeImage(cube, np.arange(cube.shape[2]), bridge_ranges=not self.check_input)
        record, used = input_of(self.model), used_columns(self.model)
        return match_images(record, used, [image], self.check_input)[0]

    def check(self, lines: Array | Cube) -> None:
        """Refuse lines of another shape than the first."""
        if lines.shape[1:] != self.line_shape:
            raise ValueError(
                f"Each line so far had the shape (cols, bands) = {self.line_shape}, but these have "
                f"{lines.shape[1:]}. Call flush() before a scan of another shape."
            )

    def read(self, lines: Array, start: int) -> tuple[Strip, Store | None]:
        """Return the strip for some lines, which may share their memory.

        If one band finds the foreground, the belt need not be calibrated in the others. Every band
        of the strip then holds that one, and the function that is returned gives true spectra.
        """
        if not self.takes_all:
            lines = lines.take(self.bands, axis=2)
        if self.calibration is None:
            return self.image.as_strip(np.ascontiguousarray(lines, self.dtype), start), None
        if lines.dtype.kind == "f" or self.has_bad_bands:
            return self.image.as_strip(self.calibration(lines), start), None
        # Counts can be missing only where a reference is bad.
        calibration, bad = self.calibration, self.bad_columns
        band = self.band if lines.dtype == np.uint16 else None
        values = calibration(lines) if band is None else self.in_band(lines.take(band, axis=2))
        state = np.zeros(lines.shape[:2], np.uint8)
        if len(bad):
            filled = self.image.as_strip(self.in_bad_columns(lines.take(bad, axis=1)), start)
            values[:, bad] = filled.values if band is None else filled.values[..., band]
            state[:, bad] = filled.state
        if band is None:
            return Strip(read_only(values), state, start), None

        def store(slots: Array, spectra: Array) -> None:
            calibration.into_table(lines, slots, spectra)
            if len(bad):
                own = slots[:, bad]
                spectra[own[own >= 0]] = filled.values[own >= 0]

        return Strip(np.broadcast_to(values, lines.shape), state, start), store
