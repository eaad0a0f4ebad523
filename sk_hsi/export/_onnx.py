"""Write a model as one ONNX graph."""

import json
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils.validation import check_is_fitted

from .. import __version__
from .._utils._files import PathLike, atomic_write
from ..core._blocks import Array
from ..core._classes import names_of
from ..core._record import input_of, quantity_of
from ..core._walk import prediction_steps
from ..inference._model import legend_of, trained_wavelengths, winner
from ._references import Reference, References, model_bands, read_references

if TYPE_CHECKING:
    from ._graph import Graph


def export_onnx(
    model: BaseEstimator,
    path: PathLike,
    *,
    white: Reference = None,
    dark: Reference = None,
    capture: PathLike | None = None,
    wavelengths: ArrayLike | None = None,
    class_names: Mapping[Any, str] | None = None,
) -> dict[str, Any]:
    """Write a fitted model as one ONNX graph, from spectra to labels and probabilities.

    The input, ``spectra``, is a float32 table with all the bands of the camera. The outputs are
    ``labels`` and then ``probabilities``; an SVM has ``scores`` and the spectral angle
    ``cosines`` in their place. A regressor has the one output ``values``. A step that no graph
    can hold raises a `ValueError` that names it. It needs the extra ``onnx``.

    The graph does not find objects. For a model that does, a warning and the metadata say what
    is left to the program that runs the graph.

    Parameters
    ----------
    model : classifier, regressor, pipeline or search
    path : str or Path
    white, dark : Cube or array-like, optional
        References, for a model that was trained on reflectance and is to be given counts. Their
        lines are averaged. If they have columns, the graph takes whole lines of pixels.
    capture : str or Path, optional
        A capture whose references to use instead, as `read_capture` does.
    wavelengths : array-like, optional
        The band centres in nanometres, for a model that was trained without them.
    class_names : dict, optional
        The name of each label. By default, the names that the model knows.

    Returns
    -------
    dict
        The metadata, which the file holds as JSON under the same keys.

    References
    ----------
    Open Neural Network Exchange, "ONNX Intermediate Representation", version 8, https://onnx.ai.

    Examples
    --------
    >>> import tempfile
    >>> import sk_hsi as hsi
    >>> model = hsi.PLSDAClassifier(1).fit([[1, 2], [2, 1], [1, 3]], ["nut", "shell", "nut"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     metadata = hsi.export_onnx(model, f"{folder}/nuts.onnx", wavelengths=[950, 1200])
    >>> metadata["class_names"], metadata["outputs"]
    (['nut', 'shell'], ['labels', 'probabilities'])
    """
    references = read_references(model, white, dark, capture)
    metadata = write_graph(model, path, references, wavelengths, class_names)
    if metadata["left_to_caller"]:
        tasks = " ".join(metadata["left_to_caller"])
        warnings.warn(f"The graph leaves work to its caller. {tasks}", stacklevel=2)
    return metadata


def write_graph(
    model: BaseEstimator,
    path: PathLike,
    references: References | None,
    wavelengths: ArrayLike | None = None,
    class_names: Mapping[Any, str] | None = None,
    inputs: Iterable[PathLike] = (),
) -> dict[str, Any]:
    """Do the work of `export_onnx`, without its warning and never over ``inputs``."""
    from ._calibration import calibrate
    from ._graph import Graph

    graph, steps = Graph(), prediction_steps(winner(model))
    check_is_fitted(steps[-1])
    record = input_of(model)._replace(wavelengths=trained_wavelengths(model, wavelengths))
    if getattr(model, "sensor_", None) is not None:
        graph.left_to_caller.append("Demosaic each frame: the graph takes spectra.")
    if references is None:
        n_bands = int(record.n_cube_bands or record.n_features or steps[0].n_features_in_)
        bands = np.arange(n_bands) if record.bands is None else record.bands
    else:
        n_bands, bands = references.gain.shape[2], model_bands(model, record, references)
        inputs = [*inputs, *references.gain.files]
    x = graph.columns(graph.cast(graph.add_input("spectra", np.float32, ["n", n_bands])), bands)
    if references is not None:
        positions = bands * 1.0 if record.wavelengths is None else record.wavelengths
        dark, gain = references.dark[..., bands], references.gain.data[..., bands]
        x = calibrate(graph, x, dark, gain, positions)
    metadata: dict[str, Any] = {"n_bands": n_bands, "bands": bands.tolist()}
    if references is not None and references.gain.wavelengths is not None:
        metadata["wavelengths"] = references.gain.wavelengths.tolist()
    elif record.wavelengths is not None:
        known = dict(zip(bands.tolist(), record.wavelengths.tolist(), strict=False))
        metadata["wavelengths"] = [known.get(band) for band in range(n_bands)]
    if is_regressor(steps[-1]):
        _add_values(graph, steps, x)
        if quantity := quantity_of(model):
            metadata["quantity"] = quantity
    else:
        classes = _add_labels(graph, steps, x)
        names = names_of(classes, legend_of(model, class_names, None).names)
        metadata |= {"classes": classes.tolist(), "class_names": names}
    metadata |= {
        "calibrates": graph.calibrates,
        "layout": graph.layout,
        "outputs": [output.name for output in graph.proto.output],
        "left_to_caller": graph.left_to_caller,
    }
    as_text = {key: json.dumps(value, ensure_ascii=False) for key, value in metadata.items()}
    with atomic_write(path, inputs) as file:
        file.write_bytes(graph.to_bytes(as_text, __version__))
    return metadata


def _add_labels(graph: "Graph", steps: list[BaseEstimator], x: str) -> Array:
    """Add a classifier and its outputs, and return its classes."""
    from ._models import classify

    if np.ndim(getattr(steps[-1], "classes_", [[]])[0]):
        raise ValueError(
            "The model must end in a classifier of one label or in a regressor, not in "
            f"{type(steps[-1]).__name__}."
        )
    decision, classes = classify(graph, steps, x), np.array(steps[-1].classes_.tolist())
    if classes.dtype.kind == "U":
        classes = classes.astype(object)
    rows = "n" if graph.objects is None else "n_objects"
    graph.add_output("labels", graph.op("Gather", classes, decision.winner), classes.dtype, [rows])
    scores = graph.cast(decision.scores, np.float32)
    graph.add_output(decision.kind, scores, np.float32, [rows, len(classes)])
    return classes


def _add_values(graph: "Graph", steps: list[BaseEstimator], x: str) -> None:
    from ._models import regress

    values = graph.cast(regress(graph, steps, x), np.float32)
    rows = "n" if graph.objects is None else "n_objects"
    graph.add_output("values", values, np.float32, [rows, "n_targets"])
