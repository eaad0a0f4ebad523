"""Models on disk, without pickle."""

import copy
import io
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .. import __version__
from .._utils._files import PathLike, atomic_write, brief
from ..core._cube import Cube
from ..core._record import quantity_of, tie_record_to_fit, without_outdated_record
from ..core._units import to_nanometres
from ..core._walk import is_search
from ..core._xarray import is_data_array, with_three_dims
from ..sensors import MosaicSensor
from ._archive import read_archive, write_archive
from ._model import legend_of, trained_wavelengths, winner
from ._skops import skops_for, whole_skops
from ._stock_state import add_missing_parameters, without_cycles
from ._trust import UntrustedTypes, is_trusted, parts, type_name


def _portable(model: Any) -> Any:
    """Put each search's winner in its place, and the values of each cube in place of its file."""
    swaps: dict[int, Any] = {}
    for part in parts(model):
        if is_data_array(part) and part.ndim < 2:
            swaps[id(part)] = np.asarray(Cube(with_three_dims(part))).reshape(part.shape)
        elif isinstance(part, Cube) or is_data_array(part):
            cube = part if isinstance(part, Cube) else Cube(with_three_dims(part))
            swaps[id(part)] = Cube(np.asarray(cube), cube.wavelengths, bad_bands=cube.bad_bands)
        elif is_search(part):
            swaps[id(part)] = _portable(winner(part))
    return copy.deepcopy(model, swaps) if swaps else model


def save_model(
    model: Any,
    path: PathLike,
    *,
    class_names: Mapping[Any, str] | None = None,
    colours: Mapping[Any, Sequence[int]] | None = None,
    quantity: str | None = None,
    wavelengths: ArrayLike | None = None,
    sensor: MosaicSensor | None = None,
    trusted: Iterable[Any] = (),
) -> None:
    """Write a fitted model to one file, which `load_model` opens without running code from it.

    The file is read back before it takes its name, so a model that would not load is refused now.

    Parameters
    ----------
    model : fitted estimator, pipeline or search
        Of a search, here or inside a pipeline, the best estimator is saved.
    path : path
    class_names, colours : dict, optional
        The name and the (red, green, blue) of each label, for the maps that `predict_map` writes.
    quantity : str, optional
        What a regressor predicts, such as ``"moisture"``. It names the band of its maps.
    wavelengths : array-like, optional
        Those of the training data, in nanometres. Needed only if the model could not record them,
        as when it was fitted on a plain array.
    sensor : MosaicSensor, optional
        Lets `predict_map` take raw frames.
    trusted : list of types or their names, optional
        Types of your own that the model holds. `load_model` needs the same list.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sk_hsi import load_model, save_model
    >>> model = GaussianNB().fit([[0], [1], [8], [9]], [1, 1, 2, 2])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "belt.skhsi")
    ...     save_model(model, path, class_names={1: "sound", 2: "rot"})
    ...     load_model(path).class_names_
    {1: 'sound', 2: 'rot'}
    """
    model = winner(model)
    check_is_fitted(model)
    if not isinstance(sensor, MosaicSensor | None):
        raise ValueError(f"sensor must be a MosaicSensor, not {type(sensor).__name__}.")
    if not isinstance(quantity, str | None):
        raise ValueError(f"quantity must be a name, not {type(quantity).__name__}.")
    legend = legend_of(model, class_names, colours)
    notes = {
        "class_names_": legend.names or None,
        "colours_": legend.colours or None,
        "quantity_": quantity_of(model) if quantity is None else str(quantity),
        "wavelengths_": trained_wavelengths(model, wavelengths),
        "sensor_": getattr(model, "sensor_", None) if sensor is None else sensor,
        "versions_": {"sk_hsi": __version__, "scikit-learn": version("scikit-learn")},
    }
    content = {"model": without_cycles(_portable(without_outdated_record(model))), "notes": notes}
    inputs = [file for part in parts(model) if isinstance(part, Cube) for file in part.files]
    with atomic_write(path, inputs) as file:
        _write(content, file)
        _open(file, trusted, "The model")


def load_model(path: PathLike, *, trusted: Iterable[Any] = ()) -> Any:
    """Open a file that `save_model` wrote. Nothing is unpickled, and no code in it is run.

    Parameters
    ----------
    path : path
    trusted : list of types or their names, optional
        Further types that the file may hold.

    Returns
    -------
    estimator
        Ready to predict, with the attributes ``class_names_``, ``colours_``, ``quantity_``,
        ``sensor_`` and ``saved_wavelengths_`` (each None if unknown) and the ``versions_`` that
        saved it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sk_hsi import SNV, load_model, save_model
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "snv.skhsi")
    ...     save_model(SNV().fit([[1, 2, 3]]), path, wavelengths=[900, 1000, 1100])
    ...     load_model(path).saved_wavelengths_
    array([ 900., 1000., 1100.])
    """
    return _open(Path(path).expanduser(), trusted, str(path))


def _write(content: dict[str, Any], file: Path) -> None:
    dumped = io.BytesIO()
    try:
        whole_skops().dump(content, dumped)
    except RecursionError:
        raise ValueError(
            "The model cannot be saved: an object in it refers back to itself, or it nests too "
            "deeply. Leave that attribute out in the object's __getstate__."
        ) from None
    write_archive(dumped, file)


def _read(file: Path, trusted: Iterable[Any], name: str) -> Any:
    archive, names = read_archive(file)
    allowed = {*filter(is_trusted, names), *map(type_name, trusted)}
    skops = skops_for(names)
    try:
        return skops.load(archive, trusted=list(allowed))
    except skops.exceptions.UntrustedTypesFoundException:
        unknown = set(skops.get_untrusted_types(file=archive)) - allowed
        raise UntrustedTypes(sorted(unknown), name) from None


def _convert_micrometres(model: Any) -> None:
    """Convert wavelengths as `Cube` does, for a model of cubes that took them as they came."""
    for part in parts(model):
        for name in ("wavelengths_in_", "wavelengths_", "saved_wavelengths_"):
            values = getattr(part, "__dict__", {}).get(name)
            # Whole numbers count the bands.
            if isinstance(values, np.ndarray) and values.dtype.kind == "f" and (values % 1).any():
                setattr(part, name, to_nanometres(values, None))


def _open(file: Path, trusted: Iterable[Any], name: str) -> Any:
    # Imported late: it needs most of scikit-learn, as skops does.
    from ._stock_arrays import check_stock_arrays

    try:
        content = _read(file, trusted, name)
        if isinstance(content["model"], type) or not hasattr(content["model"], "fit"):
            raise BadZipFile
        add_missing_parameters(content)
        check_stock_arrays(content)
        model, notes = content["model"], content["notes"]
        # A band selector has wavelengths_ of its own: those that it keeps.
        notes["saved_wavelengths_"] = notes.pop("wavelengths_")
        vars(model).update({"quantity_": None} | notes)
        _convert_micrometres(model)
        tie_record_to_fit(model)
    except (FileNotFoundError, IsADirectoryError, PermissionError, UntrustedTypes):
        raise
    except BadZipFile:
        raise ValueError(f"{name} was not written by save_model, or is damaged.") from None
    except Exception as error:  # A damaged file can fail in any way inside skops.
        cause = brief(error).rstrip(".")
        if not isinstance(error, ValueError):
            cause = f"It is damaged, or needs other versions ({type(error).__name__}: {cause})"
        raise ValueError(f"{name} cannot be loaded. {cause}.") from error
    return model
