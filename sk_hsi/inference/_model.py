"""What a fitted model says about the cubes that it takes."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from ..core._blocks import Array
from ..core._convert import find_data
from ..core._cube import Cube
from ..core._spectrum import describe_bands, same_wavelengths
from ..core._validation import wavelengths_of
from ..model_selection._guards import is_skipped


def winner(model: Any) -> Any:
    """Return a search's best estimator, and any other model as it is."""
    if not hasattr(model, "cv_results_") or not hasattr(model, "refit"):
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


def prediction_steps(model: Any) -> list[Any]:
    """Return the estimators that a pixel passes through when it is predicted, in order."""
    if hasattr(model, "best_estimator_"):
        return prediction_steps(model.best_estimator_)
    if not isinstance(model, Pipeline):
        return [model]
    active = [s for _, s in model.steps if not is_skipped(s) and not hasattr(s, "fit_resample")]
    return [inner for step in active for inner in prediction_steps(step)]


def band_record(model: Any) -> Any:
    """Return the estimator that recorded which bands the model was trained on, or None."""
    first = prediction_steps(model)[0]
    for _, branch in getattr(first, "transformer_list", ()):
        first = band_record(branch) or first
    return next((one for one in (first, model) if hasattr(one, "bands_in_")), None)


def trained_wavelengths(model: Any, given: ArrayLike | None = None) -> Array | None:
    """Return the wavelengths of a model's input, from whichever source knows them."""
    known = getattr(band_record(model), "wavelengths_in_", None)
    if known is None and hasattr(model, "feature_names_in_"):
        known = wavelengths_of(pd.DataFrame(columns=model.feature_names_in_))
    if known is None and given is not None:
        known = np.array(given, float).reshape(-1)
        if len(known) < getattr(model, "n_features_in_", 0):
            raise ValueError(f"Got {len(known)} wavelengths for {model.n_features_in_} bands.")
    return getattr(model, "wavelengths_", None) if known is None else known


def _choose_bands(model: Any, cube: Cube) -> Array:
    n_bands, record = cube.shape[2], band_record(model)
    if record is not None and record.n_cube_bands_in_ == n_bands:
        return record.bands_in_
    expected = getattr(record or model, "n_features_in_", None)
    if expected == n_bands:
        return np.arange(n_bands)
    good = np.flatnonzero(find_data(cube)[1])
    if expected not in (None, len(good)):
        trained = getattr(record, "n_cube_bands_in_", None) or expected
        bad = f" ({len(good)} of them good)" if len(good) < n_bands else ""
        raise ValueError(
            f"The cube has {n_bands} bands{bad}, but the model was fitted on {trained}."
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
