"""From a fitted model and a cube to a map, in memory or on disk."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._utils._files import write_together
from ..core._blocks import Array, float_dtype
from ..core._classes import names_of
from ..core._cube import Cube, is_several
from ..core._pixels import Table
from ..core._record import quantity_of
from ..core._resample import resample_for
from ..core._runner import run_on_cube
from ..core._walk import prediction_steps, unknown_label
from ..core._xarray import is_data_array
from ..core._xarray_out import band_coordinates, map_as_array
from ._model import Legend, blank_output, labels_of, legend_of, winner
from ._sinks import Sink, label_file, memory_sink, value_file
from ._sources import cube_for, is_path, open_source
from ._store import load_model

if TYPE_CHECKING:
    from xarray import DataArray

METHODS = ("predict", "predict_proba", "decision_function", "score_samples", "transform")


def default_fill(labels: Array) -> str | int:
    """Return a value that is not a label: 0 if possible, and "" among strings."""
    if isinstance(labels[0], str):
        return ""
    return 0 if 0 not in labels else min(int(labels.min()), 0) - 1


def _dense(output: Any) -> Array:
    return output.toarray() if issparse(output) else np.asarray(output)


@dataclass
class Mapper:
    """A model, and how its maps are to be made."""

    model: BaseEstimator
    # What predict can return, if that is classes or clusters.
    labels: Array | None
    fill: Any
    legend: Legend
    progress: bool
    check_input: bool
    inputs: list[Path]

    def _label_fill(self) -> Any:
        if self.fill is not None and self.fill == unknown_label(self.model):
            raise ValueError(f"fill={self.fill!r} is the model's label for unknown. Leave it out.")
        return default_fill(np.asarray(self.labels)) if self.fill is None else self.fill

    def _label_sink(self, cube: Cube, path: Path | None, files: ExitStack) -> tuple[Any, Sink]:
        labels, fill = np.asarray(self.labels), self._label_fill()
        if path is not None:
            file = label_file(path, cube, labels, fill, self.legend, self.inputs)
            return path, files.enter_context(file)
        mixed = isinstance(fill, str) != isinstance(labels[0], str)
        dtype = object if mixed else np.promote_types(labels.dtype, np.min_scalar_type(fill))
        target = np.full(cube.shape[:2], fill, dtype)
        return target, memory_sink(target)

    def _band_names(self, method: str, width: int) -> list[str] | None:
        if method == "transform":
            return None
        if self.labels is not None and len(self.labels) == width:
            return names_of(self.labels, self.legend.names)
        if method == "predict" and width == 1:
            return [quantity_of(self.model) or method]
        return [method] if width == 1 else [f"{method} {n}" for n in range(width)]

    def _value_sink(
        self, cube: Cube, method: str, first: Table, path: Path | None, files: ExitStack
    ) -> tuple[Any, Sink]:
        width = int(np.prod(first.shape[1:]))
        if path is not None:
            file = value_file(path, cube, first, self._band_names(method, width), self.inputs)
            return path, files.enter_context(file)
        shape = () if width == 1 and method not in ("transform", "predict_proba") else (width,)
        if method == "predict_proba":
            target = np.full(cube.shape[:2] + shape, np.nan, np.float32)
        else:
            fill = np.nan if self.fill is None else self.fill
            target = np.full(cube.shape[:2] + shape, fill, float_dtype(first.dtype))
        return target, memory_sink(target)

    def _on_coordinates(
        self, values: Array, method: str, first: Table | None, like: "DataArray"
    ) -> "DataArray":
        third, along = "band", band_coordinates(getattr(first, "wavelengths", None))
        if method != "transform":
            by_class = self.labels is not None and self.labels.shape == values.shape[2:]
            third, along = ("class", {"class": self.labels}) if by_class else ("output", {})
        array = map_as_array(values, like, method, third, along)
        fill = self._label_fill() if first is None else self.fill
        if fill is not None and values.dtype.kind in "iuf" and method != "predict_proba":
            array.attrs["_FillValue"] = values.dtype.type(fill)
        return array

    def map(
        self, cube: Cube, outputs: Mapping[str, Any], like: "DataArray | None" = None
    ) -> list[Any]:
        """Return each method's map, or write it if ``outputs`` gives a path for it.

        The maps that are returned lie on the coordinates of ``like``, if it is given.
        """
        paths = {m: Path(p).expanduser() if is_path(p) else None for m, p in outputs.items()}
        strips = run_on_cube(self.model, cube, list(paths), self.progress, self.check_input)
        # How many values a pixel gets is known only once a strip has had a result.
        waiting = []
        for strip in strips:
            waiting.append(strip)
            if strip.outputs:
                break
        with ExitStack() as files:
            files.callback(strips.close)
            if any(paths.values()):
                files.enter_context(write_together())
            opened, firsts = [], {}
            for number, (method, path) in enumerate(paths.items()):
                if method == "predict" and self.labels is not None:
                    opened.append(self._label_sink(cube, path, files))
                    continue
                found = waiting[-1].outputs
                first = found[number] if found else blank_output(self.model, method, cube.shape[2])
                first = firsts[method] = first if hasattr(first, "dtype") else np.asarray(first)
                opened.append(self._value_sink(cube, method, first, path, files))
            for lines, known, results in chain(waiting, strips):
                for number, (_, take) in enumerate(opened):
                    take(lines, known, _dense(results[number]) if results else np.empty(0))
        return [
            target if like is None or path else self._on_coordinates(target, m, firsts.get(m), like)
            for (m, path), (target, _) in zip(paths.items(), opened, strict=True)
        ]


def _check_model(model: BaseEstimator, method: str, probabilities: bool) -> None:
    """Refuse a model that is not fitted, or that cannot give what is asked for."""
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, not {method!r}.")
    if not (steps := prediction_steps(winner(model))):
        return
    last = steps[-1]
    if "n_features_in_" not in vars(last):
        check_is_fitted(last)
    if not hasattr(last, method):
        offered = " or ".join(f"method={m!r}" for m in METHODS if hasattr(last, m))
        remedy = f"Use {offered}." if offered else "It cannot be applied to new pixels."
        raise ValueError(f"{type(last).__name__} has no {method}. {remedy}")
    if probabilities and method != "predict":
        raise ValueError(f"probabilities go with method='predict', not {method!r}.")
    if probabilities and not hasattr(last, "predict_proba"):
        raise ValueError("This model gives no probabilities: it has no predict_proba.")


def _one_each(value: Any, count: int, name: str) -> list[Any]:
    """Return a setting for each of several cubes."""
    if value is None or isinstance(value, bool):
        return [value] * count
    if is_path(value) or len(value) != count:
        raise ValueError(f"For a list of {count} cubes, {name} must be a list of {count} paths.")
    return list(value)


def _check_distinct(outputs: list[Any]) -> None:
    """Refuse outputs that would replace each other; ENVI files of one stem share a header."""
    paths = [Path(path).expanduser().resolve() for path in outputs if is_path(path)]
    files = [p if p.suffix.lower().startswith(".tif") else p.with_suffix("") for p in paths]
    if len(set(files)) < len(files):
        raise ValueError("Two of the outputs have the same name, so one would replace the other.")


def predict_map(
    model: Any,
    cube: Any,
    output: Any = None,
    *,
    method: str = "predict",
    probabilities: Any = False,
    fill: Any = None,
    class_names: Mapping[Any, str] | None = None,
    colours: Mapping[Any, Sequence[int]] | None = None,
    progress: bool = True,
    check_input: bool = True,
    resample: bool = False,
) -> Any:
    """Apply a fitted model to every pixel of a cube.

    The cube is read a strip of lines at a time, so with ``output`` it may be far larger than
    memory. The result does not depend on the strips. A cube that cannot be what the model was
    trained for is refused, with the likely cause.

    Parameters
    ----------
    model : fitted estimator, pipeline or search, or the path of a saved one
        A classifier, regressor, clusterer, outlier detector or transformer.
    cube : Cube, 3-D array, xarray.DataArray, path, or a list of those
        With the bands that the model uses. A model that was saved with its sensor also takes
        raw frames: 2-D arrays, or files of one band.
        The path of a capture is calibrated as in `read_capture`, unless the model takes counts.
    output : path, or a list with one for each cube, optional
        A GeoTIFF or ENVI file for the map. It appears once it is complete.
    method : str, default="predict"
        What to map: ``"predict"``, ``"predict_proba"``, ``"decision_function"``,
        ``"score_samples"`` or ``"transform"``.
    probabilities : bool, path, or a list with a path for each cube, default=False
        Also return, or write, each class's probability in the order of ``model.classes_``, with
        NaN where the map has ``fill``.
    fill : label or number, optional
        For no-data and masked pixels. Among labels it is by default 0; one below the lowest if 0
        is a label, and at most -1; and "" among strings. Among values it is NaN, as it always is in
        a file of values.
    class_names, colours : dict, optional
        The name and the (red, green, blue) of each label, for the files; by default those saved
        with the model.
    progress : bool, default=True
        Show a progress bar for a large cube, in a terminal or notebook.
    check_input : bool, default=True
        With False, values on another scale or in reverse order are taken as they are, and lost
        ranges of bands are interpolated.
    resample : bool, default=False
        Bring a cube from another camera to the model's bands, as `SpectralResampler` does.

    Returns
    -------
    map : ndarray of shape (rows, cols), or the path written
        It has a third axis for ``"transform"``, and wherever a pixel gets several values.
        A DataArray gives DataArrays, on its own coordinates.
    probabilities : ndarray of shape (rows, cols, n_classes), or the path written
        Only if asked for. For a list of cubes, the result is a list with an entry for each.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sk_hsi import predict_map
    >>> model = GaussianNB().fit([[0], [1], [8], [9]], [1, 1, 2, 2])
    >>> predict_map(model, np.array([[[0.5], [np.nan], [8.5]]]))
    array([[1, 0, 2]])
    >>> from sklearn.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0], [1], [8], [9]], [0, 2, 16, 18])
    >>> predict_map(model, np.array([[[0.5], [np.nan], [8.5]]]))
    array([[ 1., nan, 17.]])
    """
    model = load_model(model) if is_path(model) else model
    # No file has such a name, so it can only be the method, given by position.
    if isinstance(output, str) and output in METHODS:
        method, output = output, None
    _check_model(model, method, bool(probabilities))
    several = is_several(cube) or (isinstance(cube, list | tuple) and is_path(cube[0]))
    sources, outputs, shares = [cube], [output], [probabilities]
    if several:
        sources = list(cube)
        outputs = _one_each(output, len(cube), "output")
        shares = _one_each(probabilities, len(cube), "probabilities")
    elif any(isinstance(paths, list | tuple) for paths in (output, probabilities)):
        raise ValueError("For one cube, output and probabilities are each one path, not a list.")
    _check_distinct(outputs + shares)
    sensor = getattr(model, "sensor_", None)
    # Files are opened first, so that no output can replace one that is yet to be read.
    opened = [open_source(source, sensor, model) for source in sources]
    inputs = [file for _, files in opened for file in files]
    labels = labels_of(model) if method != "transform" else None
    legend = legend_of(model, class_names, colours)
    mapper, maps = Mapper(model, labels, fill, legend, progress, check_input, inputs), []
    for (source, _), path, share in zip(opened, outputs, shares, strict=True):
        wanted = {method: path, "predict_proba": share} if share else {method: path}
        scene = cube_for(source, sensor)
        scene = resample_for(model, scene) if resample else scene
        made = mapper.map(scene, wanted, source if is_data_array(source) else None)
        maps.append(tuple(made) if share else made[0])
    return maps if several else maps[0]
