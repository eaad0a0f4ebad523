"""From a fitted model and a cube to a map, in memory or on disk."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..core._cube import is_several
from ..core._resample import resample_for
from ..core._walk import prediction_steps
from ..core._xarray import is_data_array
from ._mapper import CONFIDENCE, Mapper
from ._model import labels_of, legend_of, winner
from ._sources import cube_for, is_path, open_source
from ._store import load_model

METHODS = ("predict", "predict_proba", "decision_function", "score_samples", "transform")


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
    confidence: Any = False,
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
    confidence : bool, path, or a list with a path for each cube, default=False
        Also return, or write, the probability of the class that each pixel was given, with NaN
        where the map has ``fill``.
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
        Only if asked for.
    confidence : ndarray of shape (rows, cols), or the path written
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
    _check_model(model, method, bool(probabilities or confidence))
    several = is_several(cube) or (isinstance(cube, list | tuple) and is_path(cube[0]))
    sources, outputs, shares, layers = [cube], [output], [probabilities], [confidence]
    if several:
        sources = list(cube)
        outputs = _one_each(output, len(cube), "output")
        shares = _one_each(probabilities, len(cube), "probabilities")
        layers = _one_each(confidence, len(cube), "confidence")
    elif any(isinstance(paths, list | tuple) for paths in (output, probabilities, confidence)):
        raise ValueError(
            "For one cube, output, probabilities and confidence are each one path, not a list."
        )
    _check_distinct(outputs + shares + layers)
    sensor = getattr(model, "sensor_", None)
    # Files are opened first, so that no output can replace one that is yet to be read.
    opened = [open_source(source, sensor, model) for source in sources]
    inputs = [file for _, files in opened for file in files]
    labels = labels_of(model) if method != "transform" else None
    if confidence and labels is None:
        raise ValueError("confidence needs a model that gives each pixel one class.")
    legend = legend_of(model, class_names, colours)
    mapper, maps = Mapper(model, labels, fill, legend, progress, check_input, inputs), []
    for (source, _), path, share, layer in zip(opened, outputs, shares, layers, strict=True):
        asked = {"predict_proba": share, CONFIDENCE: layer}
        wanted = {method: path} | {name: target for name, target in asked.items() if target}
        scene = cube_for(source, sensor)
        scene = resample_for(model, scene) if resample else scene
        made = mapper.map(scene, wanted, source if is_data_array(source) else None)
        maps.append(tuple(made) if len(made) > 1 else made[0])
    return maps if several else maps[0]
