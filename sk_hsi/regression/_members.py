"""The models that `SpectralRegressor` averages: three kinds on each pretreatment of the spectra."""

from typing import Any

import numpy as np

from .._linalg._pls_folds import pls_with_folds
from ..core._blocks import Array, map_rows
from ..core._spectrum import Runs
from ..preprocessing._savgol import savgol_matrix
from ..preprocessing._scatter import snv
from ._ridge import matern_kernel, tuned_ridge

MAX_COMPONENTS = 25
# The distance of a typical spectrum from the mean, in lengths of the kernel. So wide a kernel
# bends the fit gently, and goes on in a straight line beyond the training spectra.
RADIUS = 0.25
KINDS = ("pls", "ridge", "kernel")

# A pretreatment ("deriv", "window", "snv") and the models on it. Each model is a column of
# "linear", which weighs the bands, or of "kernel", which weighs the kernels with the "centres".
View = dict[str, Any]


def pretreatments(n_bands: int) -> list[View]:
    """Return the pretreatments to try: a derivative, if any, and then SNV or not."""
    window = min(max(n_bands // 9, 3), 15) | 1
    settings = [(0, 0, False)]
    if n_bands >= 5:
        settings += [(0, 0, True), (2, 2 * window + 1, True)]
        settings += [(deriv, window, scaled) for deriv in (1, 2) for scaled in (False, True)]
    return [dict(zip(("deriv", "window", "snv"), one, strict=True)) for one in settings]


def derivative(X: Array, view: View, runs: Runs) -> Array:
    """Return the view's Savitzky-Golay derivative of float64 spectra."""
    if not view["deriv"]:
        return X
    matrix = savgol_matrix(runs, view["window"], 2, view["deriv"], 1.0, X.dtype)
    # Without the offset a flat spectrum gives exact zeros, and SNV has no rounding to magnify.
    return map_rows(lambda block, out: matrix.apply(block - block[:, :1], out), X)


def _pretreat(X: Array, view: View, runs: Runs) -> Array:
    X = derivative(X, view, runs)
    return snv(X) if view["snv"] else X


def _tuned_pls(X: Array, y: Array, folds: Array) -> tuple[Array, Array]:
    fit = pls_with_folds(X, y[:, None], folds, min(MAX_COMPONENTS, *X.shape))
    held_out = fit.held_out[..., 0]
    best = int(((held_out - y[:, None]) ** 2).sum(axis=0).argmin())
    return fit.latent.first(best + 1).coefficients[0], held_out[:, best]


def fit_view(
    view: View, X: Array, Y: Array, folds: Array, centres: Array, runs: Runs
) -> tuple[View, Array]:
    """Fit each of `KINDS` to each column of a centred ``Y``.

    Returns the fitted view, and the held-out predictions of its models side by side.
    """
    X = _pretreat(X, view, runs)
    mean, spread = X.mean(axis=0), X.std(axis=0)
    X = X - mean
    varies = spread > 1e-9 * max(abs(mean).max(), spread.max())
    scale = np.divide(RADIUS, spread * np.sqrt(varies.sum()), np.zeros_like(mean), where=varies)
    coefficients, pls_held_out = zip(*(_tuned_pls(X * varies, y, folds) for y in Y.T), strict=True)
    X *= scale
    kernels = (X @ X[centres].T, matern_kernel(X, X[centres]))
    weights, held_out = zip(*(tuned_ridge(one, centres, Y, folds) for one in kernels), strict=True)
    fitted = {
        "mean": mean,
        "scale": scale,
        "centres": X[centres],
        "linear": np.column_stack([*coefficients, (X[centres] * scale).T @ weights[0]]),
        "kernel": weights[1],
        "offsets": np.r_[np.zeros(Y.shape[1]), np.hstack(weights).sum(axis=0)],
    }
    return view | fitted, np.column_stack([*pls_held_out, *held_out])


def keep_models(view: View, kept: Array) -> View:
    """Return a view with only the marked models, and without centres if none needs them."""
    linear, kernel = np.split(kept, [view["linear"].shape[1]])
    return view | {
        "centres": view["centres"] if kernel.any() else None,
        "linear": view["linear"][:, linear],
        "kernel": view["kernel"][:, kernel],
        "offsets": view["offsets"][kept],
    }


def predict_view(view: View, X: Array, runs: Runs) -> Array:
    """Return a column for each model of a view."""
    X = _pretreat(X, view, runs) - view["mean"]
    columns = [X @ view["linear"]]
    if view["centres"] is not None:
        columns.append(matern_kernel(X * view["scale"], view["centres"]) @ view["kernel"])
    return np.hstack(columns) + view["offsets"]
