"""Choose bands by their wavelengths."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core._columns import MaskedColumns
from ..core._pixels import Columns, Pixels, Table
from ..core._spectrum import describe_bands
from ..core._wavelengths import column_wavelengths, in_ranges, require_wavelengths


class BandSelector(MaskedColumns):
    """Keep or exclude ranges of wavelengths. The bands stay in their order.

    Parameters
    ----------
    keep : (low, high) or a list of them, optional
        In nanometres, ends included; ``None`` leaves an end open. By default every band. A range
        with no band in it is an error.
    exclude : (low, high) or a list of them, optional
        Taken out of what is kept.
    bad_bands : array-like of int, optional
        Also taken out, by their numbers in the cube or the table, from 0. Needs no wavelengths.
    wavelengths : array-like of shape (n_bands,), optional
        For input that does not carry its own, as `Pixels` and DataFrames can.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_bands,)
        Which columns are kept.
    wavelengths_ : ndarray or None
        Their wavelengths.

    Examples
    --------
    >>> from sk_hsi import BandSelector
    >>> step = BandSelector((450, None), exclude=(1350, 1450), wavelengths=[400, 900, 1400, 1600])
    >>> step.fit_transform([[1.0, 2.0, 3.0, 4.0]])
    array([[2., 4.]])
    """

    _parameter_constraints = {
        name: ["array-like", None] for name in ("keep", "exclude", "bad_bands", "wavelengths")
    }

    def __init__(
        self,
        keep: Any = None,
        *,
        exclude: Any = None,
        bad_bands: Any = None,
        wavelengths: Any = None,
    ) -> None:
        self.keep = keep
        self.exclude = exclude
        self.bad_bands = bad_bands
        self.wavelengths = wavelengths

    def _fit(self, X: Table, y: ArrayLike | None) -> None:
        everything = self.keep is None and self.exclude is None
        known: Any = (column_wavelengths if everything else require_wavelengths)(self, X)
        support = np.ones(X.shape[1], bool)
        if self.keep is not None:
            inside = in_ranges("keep", self.keep, known)
            if not inside.any(axis=1).all():
                raise ValueError(
                    f"A range in keep={self.keep!r} holds no band: X has {describe_bands(known)}."
                )
            support = np.any(inside, axis=0)
        if self.exclude is not None:
            support &= ~in_ranges("exclude", self.exclude, known).any(axis=0)
        if self.bad_bands is not None:
            numbers, size = np.arange(X.shape[1]), X.shape[1]
            if isinstance(X, Pixels) and X.bands is not None:
                numbers, size = X.bands, next(iter(X.images.values())).cube.shape[2]
            if np.asarray(self.bad_bands).dtype == bool or set(self.bad_bands) - set(range(size)):
                raise ValueError(f"bad_bands must be numbers from 0 to {size - 1}.")
            support &= ~np.isin(numbers, self.bad_bands)
        if not support.any():
            had = f"{X.shape[1]} bands" if known is None else describe_bands(known)
            raise ValueError(f"No band is left of the {had}.")
        self.support_ = support
        self.wavelengths_ = None if known is None else known[support]

    def _columns(self, X: Pixels) -> Columns:
        return super()._columns(X)._replace(wavelengths=self.wavelengths_)


def keeps_every_band(step: object) -> bool:
    """Tell whether a step is a `BandSelector` that was given nothing to select."""
    return type(step) is BandSelector and all(v is None for v in step.get_params().values())
