"""What a map is made from: a cube, a file, a capture, or a sensor's raw frame."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator

from ..core._cube import Cube, as_cube
from ..core._record import input_of
from ..core._values import Examples
from ..core._walk import walk
from ..core._xarray import cube_dims, files_of, is_data_array, plane_of
from ..io import read_cube
from ..io._captures import capture_at
from ..io._labels import open_plane
from ..io._raster import reading
from ..sensors._capture import describe_missing, open_capture
from ..sensors._reflectance import ReflectanceCalibrator

# Spectra with a typical value above this are not reflectance from 0 to 1.
MOST_REFLECTANCE = 2


def is_path(value: Any) -> bool:
    """Tell the name of a file from data."""
    return isinstance(value, str | os.PathLike)


def _takes_counts(model: BaseEstimator, by_file: bool) -> bool:
    """Tell whether a model calibrates its own input, or was not trained on reflectance.

    Where that is not known, a scene that is named ``by_file`` is taken as the file holds it.
    """
    if any(isinstance(part, ReflectanceCalibrator) for part in walk(model)):
        return True
    if (spectra := input_of(model).examples) is None:
        warnings.warn(
            "The model has no record of whether it was trained on counts or on reflectance, so it "
            f"is given {'counts' if by_file else 'reflectance'}. Name a capture's folder for "
            "reflectance, and its scene's header for counts.",
            stacklevel=1,
        )
        return by_file
    examples = Examples(spectra)
    if not examples.levels or examples.typical <= MOST_REFLECTANCE:
        return False
    warnings.warn(
        "The model was not trained on reflectance from 0 to 1, so captures are not calibrated.",
        stacklevel=1,
    )
    return True


def read_scene(
    path: Path,
    variable: str | None = None,
    encoding: str | None = None,
    model: BaseEstimator | None = None,
) -> Cube:
    """Open a cube, or a capture: in reflectance, unless it is for a model that takes counts."""
    if (capture := capture_at(path.expanduser())) is None:
        return read_cube(path, variable, encoding=encoding)
    by_file = path.expanduser().is_file()
    if model is None and capture.missing and by_file:
        warnings.warn(f"{describe_missing(capture)} Its counts are used as they are.", stacklevel=1)
    elif model is None or not _takes_counts(model, by_file):
        return open_capture(capture, encoding)
    cube = read_cube(capture.scene, encoding=encoding)
    cube.name = capture.name
    # No output may replace a reference either.
    cube.files += tuple(file.absolute() for file in capture.references.values())
    return cube


def open_source(
    source: Any, sensor: Any, model: BaseEstimator | None = None
) -> tuple[Any, Sequence[Path]]:
    """Return a cube, an array or a raw frame, and the files behind it."""
    if is_path(source):
        return _open_file(source, sensor, model)
    if not is_data_array(source):
        return source, getattr(source, "files", ())
    if sensor is not None and (source.ndim == 2 or source.sizes[cube_dims(source)[2]] == 1):
        return plane_of(source)[0], files_of(source)
    return source, files_of(source)


def _open_file(path: Any, sensor: Any, model: BaseEstimator | None) -> tuple[Any, Sequence[Path]]:
    """Return a cube, or the path of a raw frame, and the files behind it."""
    if sensor is None:
        cube = read_scene(Path(path), model=model)
        return cube, cube.files
    if Path(path).suffix.lower() != ".mat":
        with reading(path) as file:
            raster = open_plane(file)
        if raster.data.shape[2] == 1:
            return file, raster.files
    cube = read_cube(path)
    return cube, cube.files


def cube_for(source: Any, sensor: Any) -> Cube:
    """Demosaic a raw frame, or wrap an array."""
    if is_path(source):
        source = open_plane(source).data[:]
    shape = getattr(source, "shape", ())
    if sensor is not None and (len(shape) == 2 or shape[2:] == (1,)) and not is_data_array(source):
        return sensor.demosaic(source)
    if len(shape) == 2:
        raise ValueError(
            f"predict_map takes a cube of shape (rows, cols, bands), not {shape}. For a table "
            "use model.predict; for a raw mosaic frame, save the model with its sensor."
        )
    return as_cube(source)
