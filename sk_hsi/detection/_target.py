"""Finding a known spectrum in a scene."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length

from .._linalg._covariance import Covariance
from .._linalg._linear import project
from .._linalg._rx import mahalanobis, triangular_whitening
from ..core._blocks import Array
from ..core._sklearn import StrOptions, fit_context
from ..core._tags import ImageTags
from ..core._validation import check_table, without_masked
from ._library import LibraryMixin, class_means, library_spectra, library_table


class TargetDetector(LibraryMixin, BaseEstimator):
    """Score how much each pixel looks like a known spectrum, against the scene's background.

    ``fit`` measures the mean and covariance of the background, for which the scene itself serves
    as long as the target is rare in it.

    Parameters
    ----------
    target : array-like of shape (n_bands,) or (n_targets, n_bands), or dict, optional
        The spectra to find, in the unit of ``X``. Bands are joined by wavelength where both sides
        have them. By default, the mean of each class of the ``y`` given to ``fit`` is a target; of
        two classes only the second is, such as True or 1.
    method : {"ace", "matched_filter"}, default="ace"
        The adaptive cosine estimator is the squared cosine, from 0 to 1, of the angle between
        pixel and target once the background is centred and whitened. The matched filter estimates
        the share of the pixel that the target fills: 0 at the background's mean, 1 at the target.

    Attributes
    ----------
    targets_ : ndarray of shape (n_targets, n_bands)
    mean_ : ndarray of shape (n_bands,)
        The mean of the background.

    References
    ----------
    Manolakis, Marden and Shaw, "Hyperspectral image processing for automatic target detection
    applications", Lincoln Laboratory Journal, 2003.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import TargetDetector
    >>> X, target = np.random.default_rng(0).normal(1, 0.1, (500, 20)), np.linspace(0, 2, 20)
    >>> X[42] = 0.7 * X[42] + 0.3 * target
    >>> int(TargetDetector(target).fit(X).decision_function(X).argmax())
    42
    """

    _parameter_constraints = {
        "target": ["array-like", Mapping, None],
        "method": [StrOptions({"ace", "matched_filter"})],
    }
    _library_parameter = "target"
    image_tags = ImageTags()

    def __init__(self, target: Any = None, method: str = "ace") -> None:
        self.target = target
        self.method = method

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Measure the background on the rows of ``X``.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : array-like of shape (n_pixels,), optional
            The classes of those rows, used only if there is no ``target``.

        Returns
        -------
        self
        """
        table = check_table(self, X, y, reset=True, min_rows=2)
        check_consistent_length(table, y)
        table, y = without_masked(table, y)
        values = np.asarray(table)
        if self.target is not None:
            library = library_table(self.target)
            # MATLAB files hold a spectrum as a column.
            library = library.T if library.shape[1] == 1 < values.shape[1] else library
            self.targets_ = library_spectra(library, table, self.wavelengths_in_, "target")
        elif y is not None:
            means = class_means(values, y)[1]
            self.targets_ = means[1:] if len(means) == 2 else means
        else:
            raise ValueError(
                "Without a target, TargetDetector requires y to be passed, but the target y is "
                "None. Give the spectrum to find, as in TargetDetector(spectrum)."
            )
        background = Covariance(values.shape[1]).add(values)
        self.mean_, self.whitener_ = background.mean, triangular_whitening(background.matrix)
        white = (self.targets_ - self.mean_) @ self.whitener_
        lengths = np.linalg.norm(white, axis=1)
        # A target at the background's mean has no direction, and scores 0 everywhere.
        lengths[lengths < 1e-6] = np.inf
        self.filters_ = self.whitener_ @ white.T / lengths ** (1 if self.method == "ace" else 2)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Return a score for each row, with a column for each of several targets.

        Higher is likelier.
        """
        values = np.asarray(check_table(self, X, reset=False))
        scores = project(values, self.filters_, self.mean_)
        if self.method == "ace":
            distances = mahalanobis(values, self.mean_, self.whitener_)[:, None]
            scores = np.minimum(scores**2 / np.where(distances > 0, distances, np.inf), 1)
        return scores[:, 0] if len(self.targets_) == 1 else scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.target is None
        return tags
