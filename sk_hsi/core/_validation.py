"""What every estimator checks about its input, and remembers of it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, validate_data

from ._blocks import Array
from ._cube import Cube
from ._pixels import Pixels
from ._spectrum import describe_bands, same_wavelengths

Table = Array | Pixels

# Column names below this are band numbers, not nanometres.
SHORTEST_WAVELENGTH = 100


def wavelengths_of(X: Any) -> Array | None:
    """Return the wavelengths of `Pixels`, or of a DataFrame whose columns are named by them."""
    if isinstance(X, Pixels):
        return X.wavelengths
    if not isinstance(X, pd.DataFrame) or X.columns.nlevels > 1:
        return None
    values = pd.to_numeric(X.columns, errors="coerce").to_numpy(float)
    return values if (values >= SHORTEST_WAVELENGTH).all() else None


def remember_bands(estimator: Any, X: Any) -> None:
    """Record which bands of what cube an estimator is being fitted on."""
    raw = isinstance(X, Pixels) and X.is_raw
    estimator.wavelengths_in_ = wavelengths_of(X)
    estimator.bands_in_ = X.bands if raw else None
    estimator.n_cube_bands_in_ = next(iter(X.images.values())).cube.shape[2] if raw else None


def match_bands(estimator: Any, X: Any) -> Any:
    """Take from raw `Pixels` the bands used in training, and refuse other wavelengths."""
    name = type(estimator).__name__
    if isinstance(X, Pixels) and X.is_raw and estimator.bands_in_ is not None:
        n_bands = next(iter(X.images.values())).cube.shape[2]
        if n_bands == estimator.n_cube_bands_in_:
            if X.bands is None or not np.array_equal(X.bands, estimator.bands_in_):
                X = X.with_bands(estimator.bands_in_)
        elif X.n_bands != len(estimator.bands_in_):
            raise ValueError(
                f"The cube has {n_bands} bands, but {name} was fitted on cubes of "
                f"{estimator.n_cube_bands_in_} bands."
            )
    trained, given = estimator.wavelengths_in_, wavelengths_of(X)
    if trained is not None and given is not None and not same_wavelengths(trained, given):
        raise ValueError(
            f"The wavelengths of X ({describe_bands(given)}) differ from those that {name} was "
            f"fitted on ({describe_bands(trained)})."
        )
    return X


def _needs_no_validation(estimator: Any, X: Any) -> bool:
    """Tell whether ``X`` is plainly what the estimator was fitted on."""
    return (
        (type(X) is Pixels or (type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiu"))
        and len(X) > 0
        and X.shape[1] == vars(estimator).get("n_features_in_")
        and "feature_names_in_" not in vars(estimator)
    )


def check_table(estimator: Any, X: Any, *, reset: bool, min_rows: int = 1) -> Table:
    """Validate ``X`` and return it as `Pixels` or a numeric array.

    The array is neither converted nor searched for NaN here: the functions in ``_blocks`` do both
    as they read it.
    """
    if isinstance(X, Cube) or getattr(X, "ndim", 2) == 3:
        raise ValueError(
            f"{type(estimator).__name__} takes a table with one row for each pixel, not a cube. "
            "Pass to_pixels(cube), or use predict_map for a map of classes."
        )
    if reset:
        remember_bands(estimator, X)
    else:
        # scikit-learn's checks take longer than most steps do on one line of a camera.
        if "n_features_in_" not in vars(estimator):
            check_is_fitted(estimator)
        X = match_bands(estimator, X)
        if _needs_no_validation(estimator, X):
            return X
    if not isinstance(X, Pixels):
        return validate_data(
            estimator, X, reset=reset, ensure_all_finite=False, ensure_min_samples=min_rows
        )
    if len(X) < min_rows:
        raise ValueError(f"X has {len(X)} sample(s); {type(estimator).__name__} needs {min_rows}.")
    return validate_data(estimator, X, reset=reset, skip_check_array=True)


def without_masked(X: Table, y: Any = None) -> tuple[Table, Any]:
    """Leave masked rows out of what is learned from."""
    if not isinstance(X, Pixels) or not X.masked.any():
        return X, y
    keep = ~X.masked
    if not keep.any():
        raise ValueError("Every training pixel is masked as background or badly exposed.")
    return X[keep], None if y is None else np.asarray(y)[keep]
