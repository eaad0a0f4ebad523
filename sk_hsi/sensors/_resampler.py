"""Bring spectra to the bands of another camera."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core._blocks import Array
from ..core._cube import Cube, as_cube
from ..core._pixels import Pixels, Table
from ..core._resample import LEAVE_OUT, bands_of_cube, known_bands, resample_cube
from ..core._responses import Bands, resampling_matrix
from ..core._spectrum import describe_bands, same_wavelengths
from ..core._units import MOST_MICROMETRES
from ._band_map import BandMap


def _given_bands(centres: ArrayLike, widths: ArrayLike | None, prefix: str = "") -> Bands:
    """Check a pair of parameters, and return them in nanometres."""
    centres = np.array(centres, float)
    if centres.ndim != 1 or not len(centres) or not (np.isfinite(centres) & (centres > 0)).all():
        raise ValueError(f"{prefix}wavelengths must be a list of positive numbers, in nanometres.")
    scale = 1000 if centres.max() < MOST_MICROMETRES else 1
    if widths is None:
        return Bands(centres * scale)
    widths = np.array(widths, float)
    if widths.shape not in ((), centres.shape) or not (np.isfinite(widths) & (widths > 0)).all():
        raise ValueError(
            f"{prefix}widths must be one positive number, or one for each of {len(centres)} bands."
        )
    return Bands(centres * scale, np.full(centres.shape, widths * scale))


class SpectralResampler(BandMap):
    """Give the spectra that a camera with other bands would have measured.

    Every band has a Gaussian response. A wanted band is a Gaussian mean of the interpolated
    spectrum, just wide enough to add the blur that the source's own bands lack. One that is no
    wider than those is interpolated, so resampling to the same bands changes nothing. Wavelengths
    may come in any order, and detectors may overlap.

    A wanted band outside the source's good bands, or in a gap between them, is an error.

    Parameters
    ----------
    wavelengths : array-like of shape (n_outputs,)
        The wanted centres in nanometres. As in a `Cube`, values all below 100 are micrometres.
    widths : float or array-like of shape (n_outputs,), optional
        Their full widths at half maximum, in the same unit. By default the distance between
        neighbouring bands.
    source_wavelengths : array-like of shape (n_bands,), optional
        For input that does not carry its own, as cubes, `Pixels` and DataFrames can.
    source_widths : float or array-like of shape (n_bands,), optional
        By default those of the cube, or else the distance between neighbouring bands.

    Attributes
    ----------
    matrix_ : ndarray of shape (n_bands, n_outputs)
        The weight of each band in each output. Every column sums to one.
    wavelengths_ : ndarray of shape (n_outputs,)
        The centres of the outputs, in nanometres.

    See Also
    --------
    CalibrationTransfer : Also corrects how the instruments respond.

    References
    ----------
    Schowengerdt, R. A. (2007). Remote Sensing: Models and Methods for Image Processing, 3rd
    edition, chapter 3. Academic Press.

    Examples
    --------
    >>> from sk_hsi import SpectralResampler
    >>> step = SpectralResampler([502, 512], source_wavelengths=[500, 510, 520])
    >>> step.fit_transform([[1.0, 2.0, 4.0]])
    array([[1.2, 2.4]])
    """

    _parameter_constraints = {
        "wavelengths": ["array-like"],
        "widths": ["array-like", float, int, np.number, None],
        "source_wavelengths": ["array-like", None],
        "source_widths": ["array-like", float, int, np.number, None],
    }

    def __init__(
        self,
        wavelengths: ArrayLike,
        widths: ArrayLike | None = None,
        *,
        source_wavelengths: ArrayLike | None = None,
        source_widths: ArrayLike | None = None,
    ) -> None:
        self.wavelengths = wavelengths
        self.widths = widths
        self.source_wavelengths = source_wavelengths
        self.source_widths = source_widths

    def _source(self, own: Bands | None, n_bands: int) -> Bands:
        """Return the bands of the input: its own, completed by the parameters."""
        centres = own.centres if own else None
        if self.source_wavelengths is None and centres is None:
            raise ValueError(
                "SpectralResampler needs wavelengths, and X has none. Pass Pixels of a Cube that "
                "has them, or a DataFrame whose columns are nanometres, or set source_wavelengths=."
            )
        stated: Any = centres if self.source_wavelengths is None else self.source_wavelengths
        given = _given_bands(stated, self.source_widths, "source_")
        if len(given.centres) != n_bands:
            raise ValueError(f"Got {len(given.centres)} source_wavelengths for {n_bands} bands.")
        if centres is not None and not same_wavelengths(centres, given.centres):
            raise ValueError(
                f"source_wavelengths ({describe_bands(given.centres)}) differ from the wavelengths "
                f"of X ({describe_bands(centres)})."
            )
        return own if own and given.widths is None else given

    def _cube_source(self, cube: Cube) -> Bands:
        needs_own = cube.wavelengths is not None or self.source_wavelengths is None
        return self._source(bands_of_cube(cube) if needs_own else None, cube.shape[2])

    def _fit(self, X: Table, y: ArrayLike | None) -> None:
        if isinstance(X, Pixels) and X.bands is not None:
            cubes = [image.cube for image in X.touched_images().values()]
            cube = next((one for one in cubes if one.wavelengths is not None), cubes[0])
            source = self._cube_source(cube).at(X.bands)
        else:
            centres = self.wavelengths_in_
            own = None if centres is None else known_bands(centres, self.widths_in_)
            source = self._source(own, X.shape[1])
        target = _given_bands(self.wavelengths, self.widths)
        self.matrix_ = resampling_matrix(source, target, "X", LEAVE_OUT)
        self.wavelengths_ = target.centres

    def _used_columns(self) -> Array:
        return np.flatnonzero(self.matrix_.any(axis=1))

    def resample(self, cube: Any) -> Cube:
        """Return a cube in the wanted bands. This needs no ``fit``, and takes any camera's cube.

        Parameters
        ----------
        cube : Cube, xarray.DataArray or 3-D array

        Returns
        -------
        Cube
            Its values are computed when they are read. It keeps its place on the map.
        """
        cube = as_cube(cube)
        target = _given_bands(self.wavelengths, self.widths)
        return resample_cube(cube, self._cube_source(cube), target)
