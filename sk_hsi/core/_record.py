"""The record of a model's input: its bands, a few of its spectra, and its classes by name."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from ._blocks import Array
from ._legend import Legend
from ._pixels import Pixels
from ._spectrum import SHORTEST_WAVELENGTH
from ._tags import UNTAGGED, image_tags
from ._walk import members, parts, prediction_steps, walk

EXAMPLE_ROWS, EXAMPLE_IMAGES = 16, 8
# These treat each column on its own.
SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)


class ModelInput(NamedTuple):
    """What is known of a model's input. An estimator keeps each field as ``<field>_in_``."""

    n_features: int | None = None
    wavelengths: Array | None = None
    widths: Array | None = None
    # The numbers of the columns in the training cubes, and how many bands those had.
    bands: Array | None = None
    n_cube_bands: int | None = None
    # A few training spectra, which give the size and the shape of the values.
    examples: Array | None = None
    # The legend of the training labels, with which test labels are joined.
    class_names: dict[Any, str] | None = None
    colours: dict[Any, Any] | None = None


ATTRIBUTES = tuple(f"{field}_in_" for field in ModelInput._fields)
# scikit-learn's fit leaves our attributes in place. A record that was added to a fitted model
# therefore names an array that the model had learned, and holds only while the model has it.
NOTED_WITH = "_input_noted_with"
# In place of that array while the fit is under way. The first use of the record fills it in.
NOT_YET_FITTED = True


def wavelengths_of(X: object) -> Array | None:
    """Return the wavelengths of `Pixels`, or of a DataFrame whose columns are named by them."""
    if isinstance(X, Pixels):
        return X.wavelengths
    if not isinstance(X, pd.DataFrame) or X.columns.nlevels > 1:
        return None
    return _named_wavelengths(X.columns)


def _named_wavelengths(names: Array | pd.Index) -> Array | None:
    values = np.asarray(pd.to_numeric(names, errors="coerce"), float)
    return values if (values >= SHORTEST_WAVELENGTH).all() else None


def legend_for(X: object, y: object) -> Legend:
    """Return the legend that `Pixels` carry, if ``y`` is still the labels that it describes."""
    if isinstance(X, Pixels) and X.labels is not None and np.array_equal(X.labels, np.asarray(y)):
        return Legend(X.class_names, X.colours)
    return Legend({}, {})


def _evenly(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def describe_input(X: object, y: object) -> ModelInput:
    """Return the record of training data. Only raw pixels and plain tables give examples."""
    if isinstance(X, Pixels) and X.is_raw and len(X):
        images = list(X.raw_images().values())
        cube, rows = images[0].cube, X[_evenly(len(X), EXAMPLE_ROWS)].values
        # Whole images show the belt as well, which no labelled row may do.
        summaries = [images[n].summary[:, X.bands] for n in _evenly(len(images), EXAMPLE_IMAGES)]
        examples = np.concatenate([rows, *summaries])
        widths = None if cube.widths is None else cube.widths[X.bands]
        examples = examples[np.isfinite(examples).all(axis=1)]
        record = ModelInput(X.n_bands, X.wavelengths, widths, X.bands, cube.shape[2], examples)
        names, colours = legend_for(X, y)
        return record._replace(class_names=names, colours=colours if X.painted else None)
    record = ModelInput(wavelengths=wavelengths_of(X))
    if isinstance(X, np.ndarray | pd.DataFrame) and X.ndim == 2:
        sample = np.asarray(X.take(_evenly(len(X), 2 * EXAMPLE_ROWS), axis=0))
        if sample.dtype.kind in "fiu":
            return record._replace(examples=sample.astype(float))
    return record


def forget_input(estimator: BaseEstimator) -> None:
    """Remove an estimator's record, but for ``n_features_in_``, which is scikit-learn's."""
    own = vars(estimator)
    for name in (NOTED_WITH, *ATTRIBUTES[1:]):
        own.pop(name, None)
    if "saved_wavelengths_" in own:
        own["saved_wavelengths_"] = None


def write_record(estimator: BaseEstimator, record: ModelInput) -> None:
    """Replace an estimator's record."""
    forget_input(estimator)
    vars(estimator).update(zip(ATTRIBUTES[1:], record[1:], strict=True))


def remember_input(estimator: BaseEstimator, X: object, y: object) -> None:
    """Record what an estimator is being fitted on."""
    write_record(estimator, describe_input(X, y))


def _learned_array(model: BaseEstimator) -> Array | None:
    """Return an array that the model has learned, and that another fit would replace."""
    learned = (
        value
        for step in prediction_steps(model)[::-1]
        for name, value in vars(step).items()
        if isinstance(value, np.ndarray)
        and name.endswith("_")
        and name not in (*ATTRIBUTES, "saved_wavelengths_")
    )
    return next(learned, None)


def tie_record_to_fit(model: BaseEstimator) -> None:
    """Let what is noted on a fitted model lapse when the model is fitted again."""
    vars(model)[NOTED_WITH] = _learned_array(model)


def note_record(model: BaseEstimator, record: ModelInput) -> None:
    """Add a record to a fitted model."""
    write_record(model, record)
    tie_record_to_fit(model)


def note_during_fit(estimator: BaseEstimator, record: ModelInput | None) -> None:
    """Replace or remove the record of a stock estimator that is being fitted."""
    forget_input(estimator)
    if record is not None:
        write_record(estimator, record)
        vars(estimator)[NOTED_WITH] = NOT_YET_FITTED


def note_input(model: BaseEstimator, X: object, y: object) -> None:
    """Record what a model was just fitted on, unless it has done so itself."""
    if _keeper(model) is None:
        note_record(model, describe_input(X, y))


def is_outdated(model: BaseEstimator) -> bool:
    """Tell whether a model was fitted again after a record was noted on it."""
    own = vars(model)
    if own.get(NOTED_WITH) is NOT_YET_FITTED:
        own[NOTED_WITH] = _learned_array(model)
    if NOTED_WITH in own and own[NOTED_WITH] is not _learned_array(model):
        return True
    bands = own.get("bands_in_")
    return bands is not None and len(bands) != own.get("n_features_in_", len(bands))


def without_outdated_record(model: BaseEstimator) -> BaseEstimator:
    """Return a model to store: a shallow copy that has no record but one that still holds."""
    outdated, model = is_outdated(model), copy.copy(model)
    if outdated:
        forget_input(model)
    vars(model).pop(NOTED_WITH, None)
    return model


def own_record(estimator: BaseEstimator) -> ModelInput:
    """Return the record that an estimator itself holds."""
    return ModelInput(*map(vars(estimator).get, ATTRIBUTES))


def has_record(estimator: BaseEstimator) -> bool:
    """Tell whether an estimator itself holds a record of its present fit."""
    return "bands_in_" in vars(estimator) and not is_outdated(estimator)


def _changes_camera(model: BaseEstimator) -> bool:
    """Tell whether a model has a step whose output stands for the spectra of another camera."""
    return any(getattr(step, "_changes_camera", False) for step in prediction_steps(model))


def _noted_within(model: BaseEstimator, *names: str) -> Any:
    """Return what a model that was trained for another camera, within this one, has noted."""
    return next(
        (note for part in walk(model) for name in names if (note := vars(part).get(name))), None
    )


def quantity_of(model: BaseEstimator) -> str | None:
    """Return the name of what a model predicts, if that was saved with it."""
    own = getattr(model, "quantity_", None)
    return own or (_noted_within(model, "quantity_") if _changes_camera(model) else None)


def _keeper(model: BaseEstimator, refitted: bool = False) -> BaseEstimator | None:
    """Return the estimator that knows most about a model's input, if any knows something.

    Within a model that was ``refitted``, only our own estimators have renewed their records.
    """
    has_own = has_record(model) and not (refitted and NOTED_WITH in vars(model))
    own = model if has_own else None
    if has_own and image_tags(model) is not UNTAGGED:
        return own
    refitted, is_chain = refitted or is_outdated(model), prediction_steps(model) != [model]
    found = []
    for part in parts(model) if is_chain else members(model):
        keeper = _keeper(part, refitted)
        # Only raw pixels have band numbers, so that is the model's input wherever it arrives.
        if keeper is not None and keeper.bands_in_ is not None:
            return keeper
        found.append(keeper)
        if is_chain and _changes_camera(part):
            break
    return found[0] if own is None and found else own


def input_of(model: BaseEstimator) -> ModelInput:
    """Return all that is known of the input of a fitted model."""
    keeper = _keeper(model)
    record = ModelInput() if keeper is None else own_record(keeper)
    if _changes_camera(model):
        record = record._replace(
            class_names=_noted_within(model, "class_names_", "class_names_in_"),
            colours=_noted_within(model, "colours_", "colours_in_"),
        )
    if record.n_features is None:
        record = record._replace(n_features=getattr(model, "n_features_in_", None))
    if record.wavelengths is None:
        saved: Any = vars(model).get("saved_wavelengths_")
        if saved is not None and not is_outdated(model):
            return record._replace(wavelengths=saved)
        if (names := getattr(model, "feature_names_in_", None)) is not None:
            return record._replace(wavelengths=_named_wavelengths(names))
    return record


def _column_steps(model: BaseEstimator) -> Iterator[BaseEstimator]:
    """Yield a model's steps, with the transformer of a `Pixelwise` in its place."""
    for step in prediction_steps(model):
        wrapped = vars(step).get("transformer_") if image_tags(step) is not UNTAGGED else None
        yield from [step] if wrapped is None else _column_steps(wrapped)


def used_columns(model: BaseEstimator) -> Array | None:
    """Return the only columns that a fitted model's result depends on, or None for all."""
    used = None
    for step in _column_steps(model):
        if isinstance(step, SCALERS):
            continue
        own = step._used_columns() if hasattr(step, "_used_columns") else None
        selects = own is None and hasattr(step, "get_support")
        if selects:
            own = step.get_support(indices=True)
        if own is not None:
            used = own if used is None else used[own]
        if not selects:
            break
    return used
