"""A snapshot mosaic camera: the settings that turn its raw frames into cubes."""

import dataclasses
import os
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..core._blocks import Array, read_only
from ..core._cube import Cube, as_cube
from ..io import LabelImage
from ._demosaic import demosaic
from ._imec import read_calibration
from ._mosaic_plan import REFERENCES, check_settings, make_plan, wavelength_order, whole_numbers


@dataclass(frozen=True, eq=False, repr=False)
class MosaicSensor:
    """A sensor under a repeating pattern of filters, and how to correct its frames.

    `demosaic` crops a frame, subtracts the dark level, removes vignetting, divides by white,
    splits or interpolates, corrects crosstalk, and sorts the bands by wavelength. A sensor cannot
    be changed, so the one saved with a model makes the cubes that the model was trained on; use
    `replace` for a variant.

    Whatever is given for each filter is in the order of the pattern, row by row; ``wavelengths``
    and ``widths`` may also have its shape. A reference frame may be a stack, which is averaged.

    Parameters
    ----------
    pattern : int or (int, int)
        The rows and columns of filters in one cell of the mosaic.
    wavelengths, widths : array-like of shape (n_filters,), optional
        The filters' centres and full widths at half maximum, in nanometres.
    bad_bands : sequence of int, optional
        Filters to mark as bad bands in the cube.
    shape : (int, int), optional
        The rows and columns of the whole sensor. Without it, frames of any size are taken.
    area : (top, left, height, width), optional
        The active area, where the pattern starts. By default the whole sensor.
    method : {"split", "interpolate"}, default="split"
        A pixel for each cell, or a pixel for each sensor element by bilinear interpolation.
    dark : number, one for each filter, or frame, default=0
    flat : frame, optional
        An evenly lit surface. Each band is scaled to be as bright everywhere as at the centre.
        Not used with a ``white`` frame, which removes vignetting by itself.
    flat_degree : int, optional
        Use a polynomial of this degree fitted to ``flat``, which leaves out its noise and texture.
    white : number, one for each filter, or frame, optional
        The raw values of a white panel. With it, the cube is reflectance.
    white_dark : like ``dark``, optional
        The dark level at the white's exposure, if that differs.
    panel : number or one for each filter, default=1
        The reflectance of the panel.
    exposure_ratio : float, default=1
        The white's exposure time over the scene's.
    underexposed, saturated : number, optional
        A cell becomes no-data if its brightest raw value is at most ``underexposed``, or at least
        ``saturated``.
    matrix : str, False or array of shape (n_filters, n_filters), optional
        The crosstalk correction: a name in ``matrices``, none, or your own, with a row for each
        corrected band. By default the file's matrix if there is a ``white``, and otherwise none.
    matrices : dict, optional
        The calibration file's matrices by name, as set by `from_xml`.

    References
    ----------
    Winkens, Sattler and Paulus, "Hyperspectral terrain classification for ground vehicles",
    VISAPP 2017. Interpolation is our addition.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import MosaicSensor
    >>> sensor = MosaicSensor(2, [700, 500, 600, 800], dark=10, white=210, saturated=255)
    >>> cube = sensor.demosaic(np.array([[110, 30, 255, 30], [60, 210, 60, 210]], "uint8"))
    >>> cube
    <Cube of 1 x 2 pixels, 4 bands, 500-800 nm>
    >>> np.asarray(cube).round(2)
    array([[[0.1 , 0.25, 0.5 , 1.  ],
            [ nan,  nan,  nan,  nan]]], dtype=float32)
    """

    pattern: Any
    wavelengths: Any = None
    _: KW_ONLY
    widths: Any = None
    bad_bands: Any = ()
    shape: Any = None
    area: Any = None
    method: str = "split"
    dark: Any = 0.0
    flat: Any = None
    flat_degree: int | None = None
    white: Any = None
    white_dark: Any = None
    panel: Any = 1.0
    exposure_ratio: float = 1.0
    underexposed: float | None = None
    saturated: float | None = None
    matrix: Any = None
    matrices: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        own = vars(self)
        pattern = (self.pattern,) * 2 if np.ndim(self.pattern) == 0 else self.pattern
        own["pattern"] = whole_numbers("pattern", pattern, 2, lowest=1)
        own["bad_bands"] = tuple(np.ravel(self.bad_bands).tolist())
        own["dark"] = 0.0 if self.dark is None else self.dark
        for name, count, lowest in (("shape", 2, 1), ("area", 4, 0)):
            if own[name] is not None:
                own[name] = whole_numbers(name, own[name], count, lowest)
        # Copies, so that nothing the caller does later can change the sensor.
        for name in ("wavelengths", "widths", "panel", "matrix", *REFERENCES):
            if own[name] is not None and not isinstance(own[name], str | bool):
                values = _without_band_axis(own[name])
                if name in ("wavelengths", "widths") and values.shape == self.pattern:
                    values = values.ravel()
                if name in REFERENCES and values.ndim == 3:
                    values = values.mean(axis=0)
                own[name] = read_only(np.array(values, np.float32 if name in REFERENCES else float))
        check_settings(self)
        own["_plan"] = make_plan(self)

    @classmethod
    def from_xml(cls, path: str | os.PathLike[str], matrix: Any = None, **settings: Any) -> Self:
        """Make a sensor from an imec calibration file, of schema version 0, 1 or 3.

        Parameters
        ----------
        path : path
            At most 16 MiB.
        matrix : str, False or array, optional
            As for the class. The file's names are the keys of ``sensor.matrices``.
        **settings
            Other parameters of the class, which take precedence over the file.

        Returns
        -------
        MosaicSensor
        """
        settings = read_calibration(path) | settings
        try:
            return cls(**settings, matrix=matrix)
        except ValueError as error:
            raise ValueError(f"Cannot make a sensor from {path}: {error}") from None

    def replace(self, **settings: Any) -> Self:
        """Return a sensor like this one, with some settings changed."""
        return dataclasses.replace(self, **settings)

    @property
    def n_filters(self) -> int:
        """The number of filters in the pattern."""
        return self.pattern[0] * self.pattern[1]

    def _crop(self, frame: Any, name: str) -> Array:
        """Return the whole cells of a frame's active area."""
        frame = _without_band_axis(frame)
        if frame.ndim != 2 or frame.dtype.kind not in "iuf":
            raise ValueError(
                f"{name} must be a raw frame, a 2-D array of numbers: got shape {frame.shape} and "
                f"type {frame.dtype}."
            )
        if self.shape is not None:
            top, left, height, width = self.area or (0, 0, *self.shape)
            if frame.shape == self.shape:
                frame = frame[top : top + height, left : left + width]
            elif frame.shape != (height, width):
                raise ValueError(
                    f"{name} has shape {frame.shape}, which is neither the whole sensor, "
                    f"{self.shape}, nor its active area, {(height, width)}."
                )
        rows, cols = np.floor_divide(frame.shape, self.pattern) * self.pattern
        if not rows or not cols:
            raise ValueError(f"{name} is smaller than one {self.pattern} pattern: {frame.shape}.")
        return frame[:rows, :cols]

    def demosaic(self, frame: Any) -> Cube:
        """Turn a raw frame into a corrected cube.

        Parameters
        ----------
        frame : array-like of shape (rows, cols)
            The whole sensor, or its active area. A cube of one band, from `read_cube`, will do.

        Returns
        -------
        Cube
            Bands in order of wavelength, with NaN for no data. It is float64 for a float64 frame,
            and otherwise float32.
        """
        if self.matrix is None and self.white is not None and len(self.matrices) > 1:
            raise ValueError(
                f"The sensor has several correction matrices. Set matrix to one of "
                f"{list(self.matrices)}, or to False for none."
            )
        correction, description = vars(self)["_plan"]
        frame = self._crop(frame, "frame")
        for table in (correction.dark, correction.gain):
            size = tuple(np.multiply(table.shape[:2], self.pattern).tolist())
            if size not in (self.pattern, frame.shape):
                raise ValueError(f"The frame covers {frame.shape}, but the references {size}.")
        values = demosaic(frame, self.pattern, correction, self.method == "interpolate")
        return Cube(values, **description)

    def cube_labels(self, labels: ArrayLike) -> Array | LabelImage:
        """Bring labels that were drawn on a raw frame onto the pixels of its cube.

        They are cropped as the frame is, and each cell takes the label of its middle element. A
        `LabelImage` keeps its classes' names and colours.
        """
        shape = np.shape(labels)
        elements = self._crop(np.arange(np.prod(shape)).reshape(shape), "labels")
        tall, wide = self.pattern if self.method == "split" else (1, 1)
        middles = elements[tall // 2 :: tall, wide // 2 :: wide]
        if isinstance(labels, LabelImage):
            return _labels_at(labels, middles)
        return np.take(np.asarray(labels), middles)

    def mosaic(self, cube: Any) -> Array:
        """Simulate the frame that ideal filters would record of a scene.

        Each pixel of the scene covers one cell, or with ``method="interpolate"`` one element, so
        `demosaic` gives a cube that the scene's labels fit. No dark level, vignetting or crosstalk
        is added.

        Parameters
        ----------
        cube : Cube or 3-D array
            If it and the sensor have wavelengths, each filter takes the nearest band. Otherwise it
            needs one band for each filter, in the order that `demosaic` gives without a matrix.

        Returns
        -------
        ndarray of shape (rows, cols)
            The active area, less any incomplete cells.
        """
        cube, (height, width) = as_cube(cube), self.pattern
        if cube.wavelengths is not None and self.wavelengths is not None:
            bands = _nearest_bands(cube.wavelengths, self.wavelengths)
        elif cube.shape[2] == self.n_filters:
            bands = np.argsort(wavelength_order(self.wavelengths, self.n_filters))
        else:
            raise ValueError(
                f"The cube has {cube.shape[2]} bands and the sensor {self.n_filters} filters. "
                "Both need wavelengths to match them."
            )
        tall, wide = self.pattern if self.method == "split" else (1, 1)
        y, x = np.ogrid[: cube.shape[0] * tall, : cube.shape[1] * wide]
        frame = np.asarray(cube)[y // tall, x // wide, bands[y % height * width + x % width]]
        return self._crop(frame, "The simulated frame")

    def __getstate__(self) -> dict[str, Any]:
        return {setting.name: getattr(self, setting.name) for setting in dataclasses.fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Settings from a file pass the same checks as any others.
        MosaicSensor.__init__(self, **state)

    def __repr__(self) -> str:
        span = names = ""
        if self.wavelengths is not None:
            span = f", {self.wavelengths.min():.0f}-{self.wavelengths.max():.0f} nm"
        if self.matrices:
            names = f", matrices {list(self.matrices)}"
        return f"<MosaicSensor of {self.pattern[0]} x {self.pattern[1]} filters{span}{names}>"


def _without_band_axis(frame: Any) -> Array:
    """Return an array. A frame that was read from a file is a cube of one band."""
    values = np.asarray(frame)
    return values[..., 0] if values.shape[2:] == (1,) else values


def _labels_at(labels: LabelImage, places: Array) -> LabelImage:
    """Return the labels at some flat indices, with all that is known of their classes."""
    kept = ("class_names", "colours", "unlabelled", "files", "painted", "quantity")
    taken = LabelImage(
        np.take(np.asarray(labels), places),
        groups=None if labels.groups is None else labels.groups.take(places),
        blanked=None if labels.blanked is None else labels.blanked.take(places),
        **{name: getattr(labels, name) for name in kept},
    )
    taken.target, taken.nodata = labels.target, labels.nodata
    return taken


def _nearest_bands(scene: Array, filters: Array) -> Array:
    distances = np.abs(filters[:, None] - scene)
    spacing = np.ptp(scene) / max(len(scene) - 1, 1)
    if (missed := distances.min(axis=1) > spacing).any():
        raise ValueError(f"The cube has no band near the filter at {filters[missed][0]:g} nm.")
    return distances.argmin(axis=1)
