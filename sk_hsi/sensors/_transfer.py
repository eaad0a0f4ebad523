"""Make a new instrument's spectra look like those of a reference instrument."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from ..core._blocks import Array, check_finite, sample_rows
from ..core._pixels import Pixels
from ..core._record import wavelengths_of
from ..core._responses import Bands, resampling_matrix
from ..core._sklearn import Interval, fit_context
from ..core._validation import check_table
from ._band_map import BandMap
from ._standardisation import cross_validate, standardisations

WINDOWS = (3, 7, 15, 31)
ALPHAS = (1e3, 1, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8)
MIN_SAMPLES, MAX_TUNING_SAMPLES = 3, 500


def _order_and_places(
    new: Array | None, reference: Array | None, n_new: int, n_reference: int
) -> tuple[Array, Array]:
    """Return the order of the new bands, and where each reference band lies among them."""
    if new is None or reference is None:
        return np.arange(n_new), np.linspace(0, n_new - 1, n_reference)
    order = np.argsort(new, kind="stable")
    if np.array_equal(new, reference):
        return order, np.argsort(order).astype(float)
    # A window can predict a little beyond its bands, so each is taken to reach two steps away.
    source = Bands(new, 4 * Bands(new).widths_or_spacing())
    remedy = "Train the model without those bands, and leave them out of X_reference."
    resampling_matrix(source, Bands(reference), "X_new", remedy)
    return order, np.interp(reference, new[order], np.arange(n_new))


class CalibrationTransfer(BandMap):
    """Map a new instrument's spectra to a reference instrument, from samples measured on both.

    This is piecewise direct standardisation: each reference band is regressed on a window of the
    new instrument's bands around it, with an offset. Unlike the original, the regression is a ridge
    that shrinks towards the band at the same wavelength, with or without a gain, so a few samples
    add little noise. Cross-validation on the samples chooses among the settings.

    Put the fitted step before a fitted model: ``make_pipeline(transfer, model)``.

    Parameters
    ----------
    window : int, optional
        How many bands a window holds. By default the best of 3, 7, 15 and 31.
    alpha : float, optional
        The penalty, as a share of the variance in a window. By default the best from 1e-8 to 1000.

    Attributes
    ----------
    matrix_ : ndarray of shape (n_bands, n_reference_bands)
    offset_ : ndarray of shape (n_reference_bands,)
        The result is ``X @ matrix_ + offset_``.
    window_ : int
    alpha_ : float
        The settings that were used.
    cv_error_ : float
        The root mean squared difference from the reference spectra, on held-out samples.
    wavelengths_ : ndarray or None
        Those of the reference.

    See Also
    --------
    SpectralResampler : Changes the bands alone, and needs no samples.

    References
    ----------
    Wang, Y., Veltkamp, D. J. and Kowalski, B. R. (1991). Multivariate instrument standardization.
    Analytical Chemistry, 63(23), 2750-2756.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import CalibrationTransfer
    >>> reference = np.random.default_rng(0).random((12, 30))
    >>> new = 0.8 * reference + 0.1
    >>> transfer = CalibrationTransfer().fit(new[:10], reference[:10])
    >>> np.allclose(transfer.transform(new[10:]), reference[10:])
    True
    """

    _parameter_constraints = {
        "window": [Interval(Integral, 1, None, closed="left"), None],
        "alpha": [Interval(Real, 0, None, closed="neither"), None],
    }

    def __init__(self, window: int | None = None, alpha: float | None = None) -> None:
        self.window = window
        self.alpha = alpha

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X_new: ArrayLike, X_reference: ArrayLike) -> Self:
        """Learn from the same samples, in the same order, on both instruments.

        Parameters
        ----------
        X_new : Pixels or array-like of shape (n_samples, n_bands)
        X_reference : Pixels or array-like of shape (n_samples, n_reference_bands)
            Unless both carry wavelengths, their bands are taken to span one range evenly.

        Returns
        -------
        self
        """
        self._learn(X_new, X_reference)
        return self

    def _learn(self, X: ArrayLike, y: Any) -> Any:
        if np.ndim(y) != 2:
            raise ValueError(
                "CalibrationTransfer is fitted on two tables of spectra: fit(X_new, X_reference). "
                "In a pipeline that is to be fitted on labels, wrap it in FrozenEstimator."
            )
        table = check_table(self, X, reset=True, min_rows=MIN_SAMPLES)
        new, reference = np.asarray(table, float), check_array(y, input_name="X_reference")
        check_finite(new)
        if len(new) != len(reference):
            raise ValueError(
                f"X_new has {len(new)} rows and X_reference has {len(reference)}. They must hold "
                "the same samples, in the same order."
            )
        usable = np.ones(len(new), bool)
        for pixels in (table, y):
            if isinstance(pixels, Pixels):
                usable &= ~pixels.masked
        if usable.sum() < MIN_SAMPLES:
            raise ValueError(f"Fewer than {MIN_SAMPLES} samples are unmasked on both instruments.")
        self.wavelengths_ = wavelengths_of(y)
        named = isinstance(y, pd.DataFrame) and all(isinstance(name, str) for name in y.columns)
        self.reference_names_ = np.array(y.columns, object) if named else None
        self._standardise(new[usable], reference[usable].astype(float))
        return table

    def _standardise(self, new: Array, reference: Array) -> None:
        shape = new.shape[1], reference.shape[1]
        order, places = _order_and_places(self.wavelengths_in_, self.wavelengths_, *shape)
        new, some = new[:, order], sample_rows(len(new), MAX_TUNING_SAMPLES)
        windows = WINDOWS if self.window is None else [self.window]
        alphas = ALPHAS if self.alpha is None else [self.alpha]
        best, self.cv_error_ = cross_validate(new[some], reference[some], places, windows, alphas)
        self.window_, self.alpha_ = best.window, best.alpha
        for setting, matrix, offset in standardisations(
            new, reference, places, [best.window], [best.alpha]
        ):
            if setting == best:
                self.matrix_, self.offset_ = matrix.toarray()[np.argsort(order)], offset

    def _names(self, input_names: Array) -> Array | list[str]:
        names = self.reference_names_
        return super()._names(input_names) if names is None else names

    def _as_output(self, out: Any, X: ArrayLike) -> Any:
        # The reference's model was fitted on named columns, and checks them.
        if isinstance(X, pd.DataFrame) and self.reference_names_ is not None:
            return pd.DataFrame(out, X.index, self.reference_names_)
        return super()._as_output(out, X)
