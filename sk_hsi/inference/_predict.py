"""From a fitted model and a cube to a map, in memory or on disk."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ..core._blocks import Array
from ..core._chain import require_classifier
from ..core._cube import Cube, is_several
from ._model import Legend, legend_of
from ._sinks import Sink, label_file, memory_sink, probability_file
from ._sources import cube_for, is_path, open_source
from ._store import load_model
from ._strips import predict_strips


def default_fill(classes: Array) -> Any:
    """Return a value that is not a class: 0 if possible, and "" among strings."""
    if isinstance(classes[0], str):
        return ""
    return 0 if 0 not in classes else min(int(classes.min()), 0) - 1


def _predict_one(
    model: Any,
    cube: Cube,
    output: Any,
    probabilities: Any,
    fill: Any,
    legend: Legend,
    progress: bool,
    inputs: list[Path],
) -> Any:
    classes = np.asarray(model.classes_)
    fill = default_fill(classes) if fill is None else fill
    sinks: dict[str, Sink] = {}
    with ExitStack() as files:
        if output is None:
            mixed = isinstance(fill, str) != isinstance(classes[0], str)
            dtype = object if mixed else np.promote_types(classes.dtype, np.min_scalar_type(fill))
            labels: Any = np.full(cube.shape[:2], fill, dtype)
            sinks["predict"] = memory_sink(labels)
        else:
            labels = Path(output).expanduser()
            file = label_file(labels, cube, classes, fill, legend, inputs)
            sinks["predict"] = files.enter_context(file)
        if is_path(probabilities):
            shares: Any = Path(probabilities).expanduser()
            file = probability_file(shares, cube, classes, legend.names, inputs)
            sinks["predict_proba"] = files.enter_context(file)
        elif probabilities:
            shares = np.full((*cube.shape[:2], len(classes)), np.nan, np.float32)
            sinks["predict_proba"] = memory_sink(shares)
        for lines, known, results in predict_strips(model, cube, list(sinks), progress):
            for take, values in zip(sinks.values(), results or [classes[:0]] * 2, strict=False):
                take(lines, known, values)
    return (labels, shares) if probabilities else labels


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
    probabilities: Any = False,
    fill: Any = None,
    class_names: Mapping[Any, str] | None = None,
    colours: Mapping[Any, Sequence[int]] | None = None,
    progress: bool = True,
) -> Any:
    """Classify every pixel of a cube.

    The cube is read and classified a strip of lines at a time, so with ``output`` it may be far
    larger than memory. The labels do not depend on the strips.

    Parameters
    ----------
    model : fitted classifier, pipeline or search, or the path of a saved one
    cube : Cube, 3-D array, path, or a list of those
        With the bands of the training cubes. A model that was saved with its sensor also takes
        raw frames: 2-D arrays, or files of one band.
    output : path, or a list with one for each cube, optional
        A GeoTIFF or ENVI file for the map, as in `write_labels`. It appears once it is complete.
    probabilities : bool, path, or a list with a path for each cube, default=False
        Also return, or write, each class's probability in the order of ``model.classes_``, with
        NaN where the map has ``fill``.
    fill : label, optional
        For no-data and masked pixels. By default 0; -1 if 0 is a class; and "" among strings.
    class_names, colours : dict, optional
        The name and the (red, green, blue) of each label, for the files; by default those saved
        with the model.
    progress : bool, default=True
        Show a progress bar for a large cube, in a terminal or notebook.

    Returns
    -------
    labels : ndarray of shape (rows, cols), or the path written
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
    """
    model = load_model(model) if is_path(model) else model
    require_classifier(model, "predict_map")
    if probabilities and not hasattr(model, "predict_proba"):
        raise ValueError("This model gives no probabilities: it has no predict_proba.")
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
    opened = [
        open_source(s, sensor) if is_path(s) else (s, getattr(s, "files", ())) for s in sources
    ]
    inputs = [file for _, files in opened for file in files]
    legend = legend_of(model, class_names, colours)
    maps = [
        _predict_one(model, cube_for(source, sensor), path, share, fill, legend, progress, inputs)
        for (source, _), path, share in zip(opened, outputs, shares, strict=True)
    ]
    return maps if several else maps[0]
