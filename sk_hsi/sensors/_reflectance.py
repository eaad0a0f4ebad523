"""From a camera's counts to reflectance, with white and dark references."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..core._base import SpatialStep, as_images
from ..core._blocks import Array, as_float, float_dtype, rows_per_block, sum_blocks
from ..core._cube import Cube, as_cube, is_several
from ..core._image import MASKED, Image, Strip
from ..core._pixels import Columns, Pixels, Table
from ..core._sklearn import Interval, StrOptions
from ..core._spectrum import describe_bands, fill_missing, same_wavelengths
from ..core._tags import ImageTags
from ._counts import CalibratedLines, LineCalibration, scale_counts
from ._gain import MIN_SIGNAL, reflectance_gain
from ._prepared import DarkAndGain, prepare_once
from ._references import as_reference, check_size, reduce_reference

REFERENCES = ("white", "dark", "white_dark")


class ReflectanceCalibrator(SpatialStep):
    """Turn counts into reflectance, with white and dark references.

    The result is ``(raw - dark) / (white - white_dark) * panel * exposure_ratio``, unclipped.

    An element is bad where white is close to dark or a reference is missing. `calibrate` gives
    NaN there. ``transform`` treats it as `to_pixels` treats NaN: a band that is bad everywhere is
    left out, and other bad elements are interpolated along the spectrum. A pixel with no good
    element becomes zeros and is masked.

    Parameters
    ----------
    white, dark : number, array-like or Cube, optional
        A spectrum ``(bands,)``, a line ``(cols, bands)``, or many lines or a frame ``(rows, cols,
        bands)``. Without ``dark`` nothing is subtracted; without ``white`` nothing is divided.
    white_dark : number, array-like or Cube, optional
        The dark reference at the white's exposure; by default ``dark``.
    panel : float or array-like of shape (bands,), default=1.0
        The reflectance of the white panel.
    exposure_ratio : float, default=1.0
        The white's exposure time divided by the scene's.
    layout : {"auto", "lines", "frame", "spectrum"}, default="auto"
        Average each reference over its lines, use it pixel by pixel, or average it into one
        spectrum. ``"auto"`` averages lines, but refuses a reference that may be a frame: a white
        whose lines differ in brightness by over 10%, or one that is as tall as the image and
        whose lines differ by more than noise.
    min_signal : float, default=0.01
        An element is bad if white minus dark is at most this share of its 99th percentile.
    image_shape : (int, int), optional
        Lets references other than spectra work on a plain table of row-major images.

    Attributes
    ----------
    dark_, gain_ : ndarray of shape (1 or rows, 1 or cols, bands)
        Reflectance is ``(raw - dark_) * gain_``. The gain of a bad element is NaN.
    columns_ : ndarray
        The columns of ``X`` that are kept.

    References
    ----------
    Geladi, Burger and Lestander, "Hyperspectral imaging: calibration problems and solutions",
    Chemometrics and Intelligent Laboratory Systems, 2004. The rule for bad elements is ours.

    Examples
    --------
    >>> from sk_hsi import ReflectanceCalibrator
    >>> step = ReflectanceCalibrator(white=[110, 10, 210], dark=10)
    >>> step.calibrate([[[60.0, 11.0, 60.0]]]).read()
    array([[[0.5 ,  nan, 0.25]]])
    >>> step.fit_transform([[60.0, 11.0, 60.0]])
    array([[0.5 , 0.25]])
    """

    _parameter_constraints = {
        **SpatialStep._parameter_constraints,
        **{name: ["array-like", Real, None] for name in REFERENCES},
        "panel": ["array-like", Interval(Real, 0, None, closed="neither")],
        "exposure_ratio": [Interval(Real, 0, None, closed="neither")],
        "layout": [StrOptions({"auto", "lines", "frame", "spectrum"})],
        "min_signal": [Interval(Real, 0, 1, closed="left")],
    }

    def __init__(
        self,
        white: Any = None,
        dark: Any = None,
        *,
        white_dark: Any = None,
        panel: Any = 1.0,
        exposure_ratio: float = 1.0,
        layout: str = "auto",
        min_signal: float = MIN_SIGNAL,
        image_shape: tuple[int, int] | None = None,
    ) -> None:
        self.white = white
        self.dark = dark
        self.white_dark = white_dark
        self.panel = panel
        self.exposure_ratio = exposure_ratio
        self.layout = layout
        self.min_signal = min_signal
        self.image_shape = image_shape

    def calibrate(self, cube: Any) -> Any:
        """Return a cube in reflectance, with NaN for bad elements. No ``fit`` is needed.

        The references are reduced at the first call, and again once a parameter has changed.

        Parameters
        ----------
        cube : Cube, 3-D array, or a list of either

        Returns
        -------
        Cube, or a list of them
            If the input is on disk, lines are calibrated as they are read.
        """
        if is_several(cube):
            return [self.calibrate(one) for one in cube]
        cube = as_cube(cube)
        dark, gain = self._prepare(cube.shape, cube.wavelengths, cube.dtype)
        lines = CalibratedLines(cube, dark, gain)
        out = cube.with_data(lines if cube.files or type(cube.data) is not np.ndarray else lines[:])
        doubtful = np.flatnonzero(np.isnan(gain[0, 0]))
        lost = doubtful[np.isnan(gain[..., doubtful]).all((0, 1))]
        out.bad_bands = np.union1d(cube.bad_bands, lost)
        out.files += tuple(file for given in self._references().values() for file in given.files)
        return out

    def _prepare(self, shape: tuple[int, ...], wavelengths: Any, dtype: DTypeLike) -> DarkAndGain:
        """Return the dark level and the gain for an image, or refuse the image."""
        # The image's height matters only if a reference has it too.
        heights = frozenset(cube.shape[0] for cube in self._references().values()) & {shape[0]}

        def compute() -> DarkAndGain:
            self._validate_params()
            dark, gain = self._dark_and_gain(heights, shape[2])
            return dark.astype(dtype), gain.astype(dtype)

        if hasattr(self, "gain_"):
            dark, gain = self.dark_, self.gain_
        else:
            parameters = [getattr(self, name) for name in self._parameter_constraints]
            dark, gain = prepare_once(
                self, parameters, (heights, shape[2], np.dtype(dtype)), compute
            )
        check_size(shape, dark, gain)
        self._line_up(gain.shape[2], shape[2], wavelengths)
        return dark, gain

    def _for_lines(
        self, line_shape: tuple[int, ...], wavelengths: Any = None, dtype: DTypeLike = np.float32
    ) -> LineCalibration:
        """Return a quick function that does `calibrate` on arrays of ``(cols, bands)`` lines."""
        dark, gain = self._prepare((1, *line_shape), wavelengths, dtype)
        return LineCalibration(dark, gain, line_shape, dtype)

    def _references(self) -> dict[str, Cube]:
        given = {name: getattr(self, name) for name in REFERENCES}
        return {name: as_reference(name, one) for name, one in given.items() if one is not None}

    def _dark_and_gain(self, heights: Collection[int], n_bands: int) -> tuple[Array, Array]:
        """Reduce the references. Those that are mere numbers are spread over ``n_bands``."""
        cubes, panel = self._references(), np.asarray(self.panel, float)
        if panel.ndim > 1 or not (np.isfinite(panel) & (panel > 0)).all():
            raise ValueError("panel must be a positive number, or one for each band.")
        counts = {name: cube.shape[2] for name, cube in cubes.items()} | {"panel": panel.size}
        counts = {name: n for name, n in counts.items() if not np.isscalar(getattr(self, name))}
        if len(set(counts.values())) > 1:
            raise ValueError(f"The references differ in their number of bands: {counts}.")
        found = {name: reduce_reference(name, c, self.layout, heights) for name, c in cubes.items()}
        for axis, what in enumerate(("rows", "columns")):
            sizes = {name: a.shape[axis] for name, a in found.items() if a.shape[axis] > 1}
            if len(set(sizes.values())) > 1:
                raise ValueError(f"The references differ in their number of {what}: {sizes}.")
        dark = found.pop("dark", np.zeros((1, 1, 1)))
        if "white" in found:
            gain = reflectance_gain(
                found["white"],
                dark,
                white_dark=found.get("white_dark"),
                panel=panel,
                exposure_ratio=self.exposure_ratio,
                min_signal=self.min_signal,
            )
        elif found or (panel != 1).any() or self.exposure_ratio != 1:
            raise ValueError("white_dark, panel and exposure_ratio need a white reference.")
        else:
            gain = np.where(np.isfinite(dark), 1.0, np.nan)
        if np.isnan(gain).mean() > 0.9:
            raise ValueError(
                "The white reference is no brighter than the dark in over 90% of the elements, or "
                "a reference is missing there. Are the two swapped?"
            )
        spread = np.ones(max(counts.values(), default=n_bands), np.float32)
        return dark * spread, gain * spread

    def _line_up(self, n_own: int, n_bands: int, wavelengths: Any, bands: Any = None) -> Array:
        """Return the band of the references for each column; ``bands`` proposes them."""
        if bands is None and n_own != n_bands:
            raise ValueError(f"The data have {n_bands} bands, but the references have {n_own}.")
        bands = np.arange(n_bands) if bands is None else bands
        for name, cube in self._references().items():
            if wavelengths is None or cube.wavelengths is None:
                continue
            if not same_wavelengths(cube.wavelengths[bands], wavelengths):
                raise ValueError(
                    f"The wavelengths of the {name} reference ({describe_bands(cube.wavelengths)}) "
                    f"differ from those of the data ({describe_bands(wavelengths)})."
                )
        return bands

    @property
    def image_tags(self) -> ImageTags:
        """What the step does with the image; see `ImageTags`."""
        sizes = [cube.shape[:2] for cube in self._references().values()]
        by_place = self.layout != "spectrum" and any(size != (1, 1) for size in sizes)
        return ImageTags(uses_image=by_place, needs_image=by_place, masks=True)

    def _fit(self, X: Table, y: ArrayLike | None) -> None:
        images = list(X.touched_images().values()) if isinstance(X, Pixels) else []
        numbers = X.bands if isinstance(X, Pixels) else None
        n_cube_bands = X.shape[1] if numbers is None else images[0].cube.shape[2]
        dark, gain = self._dark_and_gain([image.shape[0] for image in images], n_cube_bands)
        for image in images:
            check_size(image.shape, dark, gain)
        # References cover the camera's bands, of which Pixels may have kept only some.
        proposed = numbers if gain.shape[2] == n_cube_bands else None
        bands = self._line_up(gain.shape[2], X.shape[1], self.wavelengths_in_, proposed)
        good = np.flatnonzero(np.take(np.isfinite(gain).any((0, 1)), bands))
        if not len(good):
            raise ValueError("White is close to dark in every band of X.")
        self.dark_, self.gain_, self.columns_, self.bands_ = dark, gain, good, bands[good]
        known = self.wavelengths_in_
        self.positions_ = self.bands_ * 1.0 if known is None else known[good]

    def _reflectance(self, X: Array, row: Array, col: Array) -> tuple[Array, Array]:
        """Calibrate a table of pixels at these places, and say which have no good element."""
        dtype, order = float_dtype(X.dtype), np.argsort(self.positions_)
        out, empty = np.empty((len(X), len(order)), dtype), np.zeros(len(X), bool)
        # Of a frame, only the lines in use are converted.
        top, bottom = (row.min(), row.max() + 1) if len(row) else (0, 1)
        dark, gain = (
            (a[top:bottom] if len(a) > 1 else a).take(self.bands_, axis=2).astype(dtype, copy=False)
            for a in (self.dark_, self.gain_)
        )
        any_bad, all_kept = np.isnan(gain).any(), len(order) == X.shape[1]

        def fill(rows: slice) -> None:
            block = as_float(X[rows] if all_kept else X[rows].take(self.columns_, axis=1))
            scale_counts(block, row[rows] - top, col[rows], dark, gain, out[rows])
            if any_bad:
                empty[rows] = fill_missing(out[rows], self.positions_, order)

        sum_blocks(fill, len(X), rows_per_block(X.shape[1]))
        return out, empty

    def _transform(self, X: Table) -> Table:
        if self.gain_.shape[:2] == self.dark_.shape[:2] == (1, 1) and not isinstance(X, Pixels):
            return self._reflectance(X, *np.zeros((2, len(X)), np.intp))[0]
        pixels = as_images(self, X)
        for image in pixels.touched_images().values():
            self._survey(image)
        values, empty = self._reflectance(np.asarray(X), pixels.row, pixels.col)
        if not isinstance(X, Pixels):
            return values
        out = self._derive(X)
        out.computed, out.state = values, X.state | empty * MASKED
        return out

    def _survey(self, image: Image) -> None:
        check_size(image.shape, self.dark_, self.gain_)

    def _works_line_by_line(self) -> bool:
        return len(self.dark_) == len(self.gain_) == 1

    def _filter(self, strip: Strip, survey: None) -> Strip:
        shape = strip.state.shape
        row, col = np.indices(shape).reshape(2, -1)
        values, empty = self._reflectance(strip.table, row + strip.start, col)
        return strip._replace(values=values.reshape(*shape, -1)).with_mask(empty.reshape(shape))

    def _columns(self, X: Pixels) -> Columns:
        return X.columns_at(self.columns_)

    def _names(self, input_names: Array) -> Array | list[str]:
        return input_names[self.columns_]
