"""What a fitted model says about the cubes that it takes."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core._blocks import Array
from ..core._chain import prediction_steps
from ..core._convert import find_data
from ..core._cube import Cube
from ..core._spectrum import describe_bands, same_wavelengths
from ..core._validation import wavelengths_of

BAND_NOTES = ("saved_wavelengths_", "wavelengths_in_", "bands_in_", "n_cube_bands_in_")


class Legend(NamedTuple):
    """The name and the colour of each label, as far as they are known."""

    names: dict[Any, str]
    colours: dict[Any, Any]


def legend_of(model: Any, class_names: Any, colours: Any) -> Legend:
    """Return the given names and colours, or else those that were saved with the model."""
    tables = []
    for name, given in (("class_names", class_names), ("colours", colours)):
        table = getattr(model, f"{name}_", None) if given is None else given
        if not isinstance(table, Mapping | None):
            raise ValueError(f"{name} must be a dict with an entry for each label.")
        tables.append(dict(table or {}))
    return Legend(*tables)


def is_search(model: Any) -> bool:
    """Tell whether this is a fitted search, ours or scikit-learn's."""
    return hasattr(model, "cv_results_") and hasattr(model, "refit")


def winner(model: Any) -> Any:
    """Return a search's best estimator, and any other model as it is."""
    if not is_search(model):
        return model
    if not hasattr(model, "best_estimator_"):
        raise ValueError("The search has no best estimator: fit it with refit=True.")
    best = model.best_estimator_
    if getattr(model, "bands_in_", None) is not None and band_record(best) is None:
        # Stock steps forget the bands that the search saw.
        best = copy.copy(best)
        for name in ("wavelengths_in_", "bands_in_", "n_cube_bands_in_"):
            setattr(best, name, getattr(model, name))
    return best


def fitted_array(model: Any) -> Any:
    """Return an array that the model has learned, and that another fit would replace."""
    learned = (
        value
        for step in prediction_steps(model)[::-1]
        for name, value in getattr(step, "__dict__", {}).items()
        if name.endswith("_") and name not in BAND_NOTES and isinstance(value, np.ndarray)
    )
    return next(learned, None)


def band_notes(model: Any) -> dict[str, Any]:
    """Return what is noted of the bands on the model itself, unless a new fit has outdated it.

    scikit-learn's ``fit`` knows nothing of these attributes, and leaves them in place.
    """
    own = getattr(model, "__dict__", {})
    if "_as_loaded" in own and own["_as_loaded"] is not fitted_array(model):
        return {}
    return {name: own[name] for name in BAND_NOTES if name in own}


def _is_ours(model: Any) -> bool:
    return any(kind.__module__.startswith("sk_hsi.") for kind in type(model).__mro__)


def band_record(model: Any) -> Any:
    """Return the estimator that recorded which bands the model was trained on, or None."""
    first = prediction_steps(model)[0]
    for _, branch in getattr(first, "transformer_list", ()):
        first = band_record(branch) or first
    # Our estimators renew their own record when they are fitted.
    if hasattr(first, "bands_in_") and (first is not model or _is_ours(model)):
        return first
    return model if "bands_in_" in band_notes(model) else None


def trained_wavelengths(model: Any, given: ArrayLike | None = None) -> Array | None:
    """Return the wavelengths of a model's input, from whichever source knows them."""
    record = band_record(model)
    known = getattr(record, "wavelengths_in_", None)
    if known is None and hasattr(model, "feature_names_in_"):
        known = wavelengths_of(pd.DataFrame(columns=model.feature_names_in_))
    if given is None:
        return band_notes(model).get("saved_wavelengths_") if known is None else known
    given = np.array(given, float).reshape(-1)
    if len(given) < getattr(model, "n_features_in_", 0):
        raise ValueError(f"Got {len(given)} wavelengths for {model.n_features_in_} bands.")
    if len(given) == getattr(record, "n_cube_bands_in_", None):
        given = given[record.bands_in_]
    if known is not None and not same_wavelengths(known, given):
        raise ValueError(
            f"The given wavelengths ({describe_bands(given)}) differ from those that the model "
            f"was fitted on ({describe_bands(known)})."
        )
    return given if known is None else known


def _choose_bands(model: Any, cube: Cube) -> Array:
    n_bands, record = cube.shape[2], band_record(model)
    if record is not None and record.n_cube_bands_in_ == n_bands:
        return record.bands_in_
    expected = getattr(record or model, "n_features_in_", None)
    if expected == n_bands:
        return np.arange(n_bands)
    trained = trained_wavelengths(model)
    if trained is not None and len(trained) == expected and cube.wavelengths is not None:
        # Which bands were left out in training is better told by those than by this cube's gaps.
        found = np.flatnonzero(np.isin(cube.wavelengths, trained))
        if len(found) == expected and getattr(record, "bands_in_", None) is None:
            return found
    good = np.flatnonzero(find_data(cube)[1])
    if expected not in (None, len(good)):
        fitted = getattr(record, "n_cube_bands_in_", None) or expected
        bad = f" ({len(good)} of them good)" if len(good) < n_bands else ""
        raise ValueError(
            f"The cube has {n_bands} bands{bad}, but the model was fitted on {fitted}."
        )
    return good


def bands_for(model: Any, cube: Cube) -> Array:
    """Return the bands of a cube that the model takes, or refuse a cube with other bands."""
    bands, trained = _choose_bands(model, cube), trained_wavelengths(model)
    if trained is not None and cube.wavelengths is not None:
        given = cube.wavelengths[bands if len(trained) == len(bands) else slice(None)]
        if not same_wavelengths(trained, given):
            raise ValueError(
                f"The wavelengths of the cube ({describe_bands(given)}) differ from those that "
                f"the model was fitted on ({describe_bands(trained)})."
            )
    return bands
