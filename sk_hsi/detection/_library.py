"""Reference spectra: given ones on the bands of a table, and those of labelled rows."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import column_or_1d

from .._linalg._covariance import mean_spectrum
from ..core._blocks import Array, as_float, gather, sample_rows
from ..core._classes import class_numbers
from ..core._pixels import Pixels, Table
from ..core._record import wavelengths_of
from ..core._spectrum import band_spacing, describe_bands

# Spectra this many times brighter or darker than a scene's are in another unit, such as percent.
OTHER_UNIT = 50
PANDAS_LISTS = (pd.Series, pd.Index, pd.api.extensions.ExtensionArray)


def library_table(given: Any) -> pd.DataFrame:
    """Return one or several spectra as the rows of a table."""
    if isinstance(given, Mapping):
        return pd.DataFrame(dict(given)).T
    if isinstance(given, tuple) and len(given) == 3 and isinstance(given[0], pd.DataFrame):
        # What read_spectra returns.
        spectra, names, _ = given
        return spectra if names is None else spectra.set_axis(names)
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, Pixels):
        return pd.DataFrame(np.asarray(given), columns=given.wavelengths)
    table = pd.DataFrame(given)
    return table.T if np.ndim(given) == 1 else table


class LibraryMixin(BaseEstimator):
    """Stores a parameter that holds spectra as plain data, since a model file takes no pandas."""

    _library_parameter: str

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        given = state[self._library_parameter]
        if not isinstance(given, np.ndarray | Integral | None):
            table = library_table(state.pop(self._library_parameter))
            state["library"] = table.to_numpy(), table.index.tolist(), table.columns.tolist()
        return {k: np.asarray(v) if isinstance(v, PANDAS_LISTS) else v for k, v in state.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "library" in state:
            state = dict(state)
            state[self._library_parameter] = pd.DataFrame(*state.pop("library"))
        super().__setstate__(state)


def _on_bands(table: pd.DataFrame, X: Table, wavelengths: Array | None, name: str) -> Array:
    spectra, own = table.to_numpy(float), wavelengths_of(table)
    remedy = "Bring the spectra to the bands of X with SpectralResampler."
    if own is not None and wavelengths is not None and not np.array_equal(own, wavelengths):
        apart = abs(wavelengths[:, None] - own)
        if apart.min(axis=1).max() > band_spacing(wavelengths) / 4:
            raise ValueError(
                f"The wavelengths of {name} ({describe_bands(own)}) differ from those of X "
                f"({describe_bands(wavelengths)}). {remedy}"
            )
        return spectra[:, apart.argmin(axis=1)]
    if spectra.shape[1] == X.shape[1]:
        return spectra
    # Pixels leave out the bad bands of their cube.
    if isinstance(X, Pixels) and X.bands is not None:
        n_cube_bands = next(iter(X.images.values())).cube.shape[2]
        if spectra.shape[1] == n_cube_bands:
            return spectra[:, X.bands]
    raise ValueError(
        f"{name} has {len(spectra)} row(s) of {spectra.shape[1]} bands, but X has {X.shape[1]} "
        f"bands. Each row must be a spectrum. {remedy}"
    )


def library_spectra(table: pd.DataFrame, X: Table, wavelengths: Array | None, name: str) -> Array:
    """Return a library's spectra on the bands of ``X``, or refuse ones that cannot belong to it."""
    if table.empty:
        raise ValueError(f"{name} holds no spectrum.")
    spectra = np.array(_on_bands(table, X, wavelengths, name), order="C")
    if not np.isfinite(spectra).all():
        raise ValueError(f"{name} has NaN or infinity in bands that X has. Drop those from both.")
    sample = as_float(np.asarray(X[sample_rows(len(X), 1000)]))
    own, scene = abs(spectra).mean(), abs(sample).mean()
    if own and scene and not 1 / OTHER_UNIT < own / scene < OTHER_UNIT:
        raise ValueError(
            f"The values of {name} are about {own:.3g}, and those of X about {scene:.3g}. "
            "Multiply one of them so that both have the same unit."
        )
    return spectra


def class_means(X: Array, y: ArrayLike) -> tuple[Array, Array]:
    """Return the classes, and the mean spectrum of each."""
    numbers = class_numbers(y)
    classes = np.unique(column_or_1d(y))
    means = [mean_spectrum(gather(X, np.flatnonzero(numbers == n))) for n in range(len(classes))]
    return classes, np.array(means)
