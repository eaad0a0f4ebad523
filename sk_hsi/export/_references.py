"""The references that are given with a model which was trained on reflectance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._utils._files import PathLike
from ..core._blocks import Array
from ..core._cube import Cube
from ..core._image import CubeImage
from ..core._match import find_bands, match_images
from ..core._record import ModelInput, input_of, used_columns
from ..core._walk import walk
from ..sensors import ReflectanceCalibrator, read_capture

Reference = Cube | ArrayLike | None
# Training spectra whose median is above this are counts, or reflectance on another scale.
MOST_REFLECTANCE = 5


class References(NamedTuple):
    """The terms of ``(counts - dark) * gain``, with the wavelengths and files on the gain."""

    dark: Array
    gain: Cube


def read_references(
    model: BaseEstimator, white: Reference, dark: Reference, capture: PathLike | None
) -> References | None:
    """Reduce the given references, if there are any, to one line."""
    given = [one for one in (white, dark) if one is not None]
    if not given and capture is None:
        return None
    if given and capture is not None:
        raise ValueError("Give a capture, or white and dark references, but not both.")
    if any(isinstance(part, ReflectanceCalibrator) for part in walk(model)):
        raise ValueError("The model calibrates with references of its own, so give no others.")
    record = input_of(model)
    typical = 0 if record.examples is None else np.median(abs(record.examples))
    if typical > MOST_REFLECTANCE and (white is not None or capture is not None):
        raise ValueError(
            f"The model was not trained on reflectance from 0 to 1, but on values near "
            f"{typical:.0f}. Export it without references, or train it on calibrated cubes."
        )
    if capture is not None:
        cubes = [read_capture(capture)]
        level, gain = cubes[0].data.dark, cubes[0].data.gain
    else:
        cubes = [one for one in given if isinstance(one, Cube)]
        calibrator = ReflectanceCalibrator(white, dark, layout="lines")
        level, gain = calibrator._dark_and_gain((), record.n_cube_bands or record.n_features or 1)
    described = Cube(gain, cubes[0].wavelengths if cubes else None)
    described.files = tuple(file for cube in cubes for file in cube.files)
    return References(level, described)


def model_bands(model: BaseEstimator, record: ModelInput, references: References) -> Array:
    """Return the camera's band for each column of the model, or refuse the references."""
    # The gains stand in for a scan: they have its bands, and NaN for its bad elements.
    n_bands, used = references.gain.shape[2], used_columns(model)
    image = CubeImage(references.gain, np.arange(n_bands))
    match_images(record._replace(examples=None), used, [image], what="the reference")
    # Any band will do for a column that the camera lacks and the model never reads.
    return find_bands(record, image, used, "the reference") % n_bands
