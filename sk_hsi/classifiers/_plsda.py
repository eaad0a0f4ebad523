"""Partial least squares discriminant analysis."""

from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from .._linalg._covariance import Covariance
from .._linalg._linear import project
from .._linalg._pls import LatentVariables, partial_least_squares
from .._utils._shared_work import shared_work
from ..core._blocks import Array, map_rows, sample_rows
from ..core._sklearn import Interval, StrOptions, fit_context
from ..core._validation import check_table
from ._base import Classifier
from ._means import class_means

# The sharpness of the probabilities is one number, which this many rows settle.
CALIBRATION_ROWS = 2000


def softmax_sharpness(scores: Array, numbers: Array) -> float:
    """Return the factor on the scores under which their softmax fits the classes best.

    As in Platt's scaling, each label is doubted a little, so that the factor stays finite.
    """
    scores = np.subtract(scores.T, scores.max(axis=1), dtype=float, order="C")
    doubt = len(scores) / (len(numbers) + len(scores))
    wanted = (1 - doubt) * scores[numbers, np.arange(len(numbers))].mean() + doubt * scores.mean()
    sharpness = 1.0
    for _ in range(50):
        shares = softmax(sharpness * scores, axis=0)
        expected = (shares * scores).sum(axis=0)
        curvature = (shares * (scores - expected) ** 2).sum(axis=0).mean()
        step = (wanted - expected.mean()) / max(curvature, 1e-12)
        # Newton's step, kept within bounds so that the factor stays positive.
        sharpness += np.clip(step, -sharpness / 2, 4 * sharpness)
        if abs(step) < 1e-3 * sharpness:
            break
    return float(sharpness)


def wanted_components(setting: object, n_rows: int, n_bands: int, n_classes: int) -> int:
    """Return the number that ``n_components`` stands for. A neighbour's may still be invalid."""
    if isinstance(setting, Integral):
        return int(setting)
    needed = n_classes - 1
    return min(max(needed, min(needed + 10, n_rows // 5)), n_bands)


class ClassStatistics:
    """All that PLS-DA needs of the training rows, whatever its parameters."""

    def __init__(self, X: Array, numbers: Array) -> None:
        covariance, self.shares = Covariance(X.shape[1]).add(X), np.bincount(numbers) / len(X)
        self.mean, self._xx = covariance.mean, covariance.matrix
        if not np.isfinite(self._xx).all():
            raise ValueError("The covariance of X overflows. Scale the data.")
        unbiased = self.shares * len(X) / (len(X) - 1)
        self._xy = (class_means(X, numbers) - self.mean).T * unbiased
        self._y_variances = unbiased * (1 - self.shares)
        rows = sample_rows(len(X), CALIBRATION_ROWS)
        self.sample = X[rows], numbers[rows]
        self._fits: dict[tuple[int, bool], LatentVariables] = {}

    def latent_variables(self, n_components: int, scale: bool) -> LatentVariables:
        """Fit the regression on the indicators, once for each setting."""
        key = n_components, scale
        if key not in self._fits:
            variances = self._y_variances if scale else None
            self._fits[key] = partial_least_squares(self._xx, self._xy, n_components, variances)
        return self._fits[key]


class PLSDAClassifier(Classifier):
    """Partial least squares regression on one indicator for each class; the largest wins.

    The indicators are those that `~sklearn.cross_decomposition.PLSRegression` predicts. They are
    found from the covariances, so the cost of reading the rows does not grow with the components.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        ``"auto"`` is the ``n_classes - 1`` that it takes to tell the classes apart, plus up to ten
        for other variation while there are five rows for each component. It holds out no rows.
    scale : bool, default=False
        Whether to give each band and each indicator unit variance, as ``PLSRegression`` does by
        default. That helps with features in different units, but amplifies noisy bands.

    Attributes
    ----------
    classes_ : ndarray
    n_components_ : int
        Fewer than ``n_components`` if the data hold no more.
    mean_ : ndarray of shape (n_bands,)
    x_rotations_ : ndarray of shape (n_bands, n_components)
        The latent scores are ``(X - mean_) @ x_rotations_``.
    coef_ : ndarray of shape (n_classes, n_bands)
    intercept_ : ndarray of shape (n_classes,)
        The indicators are ``(X - mean_) @ coef_.T + intercept_``.
    sharpness_ : float
        The probabilities are the softmax of the indicators times this.

    References
    ----------
    Barker and Rayens, "Partial least squares for discrimination", J. Chemometrics 17, 2003.

    Dayal and MacGregor, "Improved PLS algorithms", J. Chemometrics 11, 1997: their second.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import PLSDAClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> plsda = PLSDAClassifier().fit(X, np.where(X[:, 0] > 0, "sound", "rot"))
    >>> plsda.predict([[2, 0], [-2, 0]]).tolist()
    ['sound', 'rot']
    """

    _parameter_constraints = {
        "n_components": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "scale": ["boolean"],
    }

    def __init__(self, n_components: int | str = "auto", *, scale: bool = False) -> None:
        self.n_components = n_components
        self.scale = scale

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the regression to the rows that are not masked.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : array-like of shape (n_pixels,)

        Returns
        -------
        self
        """
        table, numbers = self._training_data(X, y)
        n_rows, n_bands = table.shape
        if len(self.classes_) < 2:
            raise ValueError("PLSDAClassifier needs at least two classes, but y has 1 class.")
        size = n_rows, n_bands, len(self.classes_)
        n_components = wanted_components(self.n_components, *size)
        if n_components > n_bands:
            raise ValueError(f"n_components={n_components}, but X has only {n_bands} bands.")
        work = shared_work(self)
        most = min(max(wanted_components(s.n_components, *size) for s in work.steps), n_bands)
        statistics = work.get("statistics", lambda: ClassStatistics(np.asarray(table), numbers))
        latent = statistics.latent_variables(most, bool(self.scale)).first(n_components)
        self.mean_, self.intercept_ = statistics.mean.copy(), statistics.shares.copy()
        self.n_components_, self.x_rotations_ = len(latent.rotations), latent.rotations.T
        self.coef_ = latent.coefficients
        spectra, classes = statistics.sample
        self.sharpness_ = softmax_sharpness(self._indicators(spectra), classes)
        return self

    def _indicators(self, X: Array) -> Array:
        indicators = project(X, self.coef_.T, self.mean_)
        indicators += self.intercept_.astype(indicators.dtype)
        return indicators

    def decision_function(self, X: ArrayLike) -> Array:
        """Return each class's indicator; for two classes, the second less the first."""
        scores = self._indicators(np.asarray(check_table(self, X, reset=False)))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return probabilities that rank the classes as their indicators do."""
        scores = self._indicators(np.asarray(check_table(self, X, reset=False)))
        # NumPy reduces over a few classes far faster when each class is contiguous.
        return np.ascontiguousarray(softmax(self.sharpness_ * np.asfortranarray(scores), axis=1))

    def predict(self, X: ArrayLike) -> Array:
        """Return the class with the largest indicator."""
        table = np.asarray(check_table(self, X, reset=False))
        best = map_rows(lambda rows, out: self._indicators(rows).argmax(1, out), table, (), np.intp)
        return self.classes_[best]
