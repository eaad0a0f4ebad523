"""The fractions of materials in each pixel."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from ..core._base import PixelwiseStep
from ..core._blocks import Array, map_rows
from ..core._pixels import Table
from ..core._sklearn import Interval
from ..core._validation import check_table
from ._library import LibraryMixin, class_means, library_spectra, library_table
from ._simplex import purest_rows, unmix


class LinearUnmixer(LibraryMixin, PixelwiseStep):
    """Split each spectrum into fractions of pure spectra, non-negative and summing to one.

    ``transform`` gives the fractions, by fully constrained least squares, and `residual` what they
    leave unexplained.

    Parameters
    ----------
    endmembers : array-like of shape (n_spectra, n_bands), dict or int, optional
        The pure spectra, in the unit of ``X``: a table, as from `read_spectra`, or a dict from
        name to spectrum. Bands are joined by wavelength where both sides have them. A count takes
        that many of the purest training rows, by N-FINDR. By default, each class of the ``y``
        given to ``fit`` has its mean spectrum.
    materials : array-like of shape (n_spectra,), optional
        The material of each spectrum in a table; by default its index. Every spectrum takes part
        in the mixture, and the fractions of those of one material are added up.

    Attributes
    ----------
    endmembers_ : ndarray of shape (n_spectra, n_bands)
    materials_ : ndarray of shape (n_materials,)
        The material of each column of fractions. Those of a library are in the order in which
        they first appear, and the classes of ``y`` are sorted.

    References
    ----------
    Heinz and Chang, "Fully constrained least squares linear spectral mixture analysis method for
    material quantification in hyperspectral imagery", IEEE TGRS, 2001.

    Winter, "N-FINDR: an algorithm for fast autonomous spectral end-member determination in
    hyperspectral data", Proc. SPIE 3753, 1999.

    Examples
    --------
    >>> from sk_hsi import LinearUnmixer
    >>> unmixer = LinearUnmixer({"soil": [0.2, 0.3, 0.4], "grass": [0.1, 0.1, 0.8]})
    >>> unmixer.fit_transform([[0.175, 0.25, 0.5]])
    array([[0.75, 0.25]])
    """

    _parameter_constraints = {
        "endmembers": ["array-like", Mapping, Interval(Integral, 2, None, closed="left"), None],
        "materials": ["array-like", None],
    }
    _library_parameter = "endmembers"

    def __init__(self, endmembers: Any = None, *, materials: ArrayLike | None = None) -> None:
        self.endmembers = endmembers
        self.materials = materials

    def _fit(self, X: Table, y: Any) -> None:
        is_library = not isinstance(self.endmembers, Integral | None)
        if self.materials is not None and not is_library:
            raise ValueError("materials names the spectra of a library. Give it as endmembers.")
        if is_library:
            table = library_table(self.endmembers)
            self.endmembers_ = library_spectra(table, X, self.wavelengths_in_, "endmembers")
            names = np.asarray(table.index if self.materials is None else self.materials)
        elif self.endmembers is None:
            names, self.endmembers_ = class_means(np.asarray(X), y)
        else:
            names, self.endmembers_ = np.arange(self.endmembers), self._purest(np.asarray(X))
        if names.shape != (len(self.endmembers_),) or pd.isna(names).any():
            raise ValueError(f"materials must name each of the {len(self.endmembers_)} spectra.")
        self.material_numbers_, self.materials_ = pd.factorize(names)

    def _purest(self, X: Array) -> Array:
        if self.endmembers > min(len(X), X.shape[1] + 1):
            raise ValueError(
                f"{len(X)} sample(s) of {X.shape[1]} feature(s) cannot give {self.endmembers} "
                "endmembers. Ask for fewer."
            )
        return X[purest_rows(X, self.endmembers)].astype(float)

    def _n_outputs(self) -> int:
        return len(self.materials_)

    def _names(self, input_names: Array) -> list[str]:
        return [str(name) for name in self.materials_]

    def _map(self, X: Array) -> Array:
        fractions = unmix(X, self.endmembers_)
        if len(self.materials_) == len(self.endmembers_):
            return fractions
        sums = np.eye(len(self.materials_), dtype=fractions.dtype)[self.material_numbers_]
        return np.minimum(fractions @ sums, 1)

    def residual(self, X: ArrayLike) -> Array:
        """Return the root mean square, over the bands, of each row less its mixture."""

        def fill(block: Array, out: Array) -> None:
            errors = unmix(block, self.endmembers_) @ self.endmembers_ - block
            out[:] = np.sqrt(np.einsum("ij,ij->i", errors, errors) / block.shape[1])

        return map_rows(fill, np.asarray(check_table(self, X, reset=False)), shape=())

    def score_samples(self, X: ArrayLike) -> Array:
        """Return the negative of `residual`, which `predict_map` can map. Lower fits worse."""
        return -self.residual(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.endmembers is None
        return tags
