"""Choose bands by their wavelengths."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..core._base import PixelwiseStep
from ..core._blocks import Array, map_rows
from ..core._pixels import Pixels
from ..core._spectrum import describe_bands, same_wavelengths
from ..core._threads import kernel
from ..core._validation import SHORTEST_WAVELENGTH


def column_wavelengths(step: Any, X: Any) -> Array | None:
    """Return the wavelengths of the columns in ``fit``: their own, or the step's parameter."""
    own = step.wavelengths_in_
    if step.wavelengths is None:
        return own
    given = np.array(step.wavelengths, float)
    numbered = isinstance(X, Pixels) and X.bands is not None
    if numbered and given.shape == next(iter(X.images.values())).cube.shape[2:]:
        given = given[X.bands]
    if given.shape != X.shape[1:] or not np.isfinite(given).all():
        raise ValueError(f"wavelengths must be {X.shape[1]} finite numbers, one for each band.")
    if own is not None and not same_wavelengths(own, given):
        raise ValueError(
            f"The wavelengths parameter ({describe_bands(given)}) differs from the wavelengths "
            f"of X ({describe_bands(own)})."
        )
    return given


def require_wavelengths(step: Any, X: Any) -> Array:
    """Return the wavelengths of the columns, or say how to supply them."""
    wavelengths = column_wavelengths(step, X)
    if wavelengths is None:
        raise ValueError(
            f"{type(step).__name__} needs wavelengths, and X has none. Pass Pixels of a Cube that "
            "has them, or a DataFrame whose columns are nanometres, or set wavelengths=."
        )
    return wavelengths


def in_ranges(name: str, ranges: Any, wavelengths: Array) -> Array:
    """Return which wavelengths lie in each of the closed ranges, as ``(n_ranges, n_bands)``."""
    problem = f"{name} must be (low, high) in nanometres or a list of such pairs, not {ranges!r}."
    try:
        ends = np.array(ranges, float, ndmin=2) if len(ranges) else np.empty((0, 2))
    except (TypeError, ValueError):
        raise ValueError(problem) from None
    if ends.shape[1:] != (2,):
        raise ValueError(problem)
    # None has become NaN, for which every comparison is false: an open end.
    low, high = ends.T[..., None]
    micrometres = (high < SHORTEST_WAVELENGTH).any() and wavelengths.min() >= SHORTEST_WAVELENGTH
    if micrometres or (low > high).any():
        raise ValueError(problem)
    return ~((wavelengths < low) | (wavelengths > high))


@kernel
def _copy_runs(X: Array, runs: Array, out: Array) -> None:
    for i in range(len(X)):
        done = 0
        for run in range(len(runs)):
            source, target = X[i, runs[run, 0] : runs[run, 1]], out[i, done:]
            for band in range(len(source)):
                target[band] = source[band]
            done += len(source)


class MaskedColumns(PixelwiseStep):
    """A step that keeps the columns that its mask ``support_`` marks."""

    support_: Array

    def get_support(self, indices: bool = False) -> Array:
        """Return a mask of the columns that are kept, or their numbers."""
        check_is_fitted(self, "support_")
        return np.flatnonzero(self.support_) if indices else self.support_.copy()

    def _map(self, X: Array) -> Array:
        keep = self.support_
        runs = np.flatnonzero(np.diff(keep, prepend=False, append=False)).reshape(-1, 2)
        return map_rows(lambda block, out: _copy_runs(block, runs, out), X, (int(keep.sum()),))

    def _columns(self, X: Pixels) -> tuple[int, Array | None, Array | None]:
        return X.columns_at(np.flatnonzero(self.support_))

    def _names(self, input_names: Array) -> Any:
        return input_names[self.support_]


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

    def _fit(self, X: Any, y: Any) -> None:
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
            numbered = isinstance(X, Pixels) and X.bands is not None
            size = self.n_cube_bands_in_ if numbered else X.shape[1]
            if np.asarray(self.bad_bands).dtype == bool or set(self.bad_bands) - set(range(size)):
                raise ValueError(f"bad_bands must be numbers from 0 to {size - 1}.")
            support &= ~np.isin(X.bands if numbered else np.arange(size), self.bad_bands)
        if not support.any():
            had = f"{X.shape[1]} bands" if known is None else describe_bands(known)
            raise ValueError(f"No band is left of the {had}.")
        self.support_ = support
        self.wavelengths_ = None if known is None else known[support]

    def _columns(self, X: Pixels) -> tuple[int, Array | None, Array | None]:
        n_bands, _, bands = super()._columns(X)
        return n_bands, self.wavelengths_, bands
