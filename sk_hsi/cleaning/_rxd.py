"""Outliers by Mahalanobis distance."""

import numpy as np

from .._linalg._covariance import Covariance
from .._linalg._rx import mahalanobis, triangular_whitening
from ..core._blocks import Array
from ._outlier_base import OutlierStep, cut_between


class RXDOutlierRemover(OutlierStep):
    """Flag and repair the pixels with the largest Mahalanobis distance to the training mean.

    A flagged pixel takes the mean of its unflagged neighbours, or on a plain table the nearest
    training inlier. A following `DropRows` takes it out of training. If ``fit`` is given ``y``,
    pixels that resemble a class which would be flagged unfairly often are spared.

    Parameters
    ----------
    contamination : float, default=0.02
        The share of training rows to flag. With few rows for the number of bands, unseen pixels
        score far higher than training ones, and the cut is raised to flag at most about five
        times this share of them. With fewer rows than bands nothing is flagged.
    image_shape : (int, int), optional
        Lets the step use neighbours on a plain table of row-major images.

    Attributes
    ----------
    threshold_ : float
        The cut on `outlier_scores`, which are squared distances.
    repair_ : {"neighbours", "inliers"}
        How pixels are repaired, as fixed by the input of ``fit``.

    References
    ----------
    Reed and Yu, "Adaptive multiple-band CFAR detection of an optical pattern with unknown
    spectral distribution", IEEE Trans. Acoustics, Speech, and Signal Processing, 1990.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import RXDOutlierRemover, to_pixels
    >>> cube = np.random.default_rng(0).normal(size=(10, 10, 3))
    >>> cube[4, 2] = 30
    >>> X = RXDOutlierRemover(0.01).fit_transform(to_pixels(cube))
    >>> X.row[X.flagged], X.col[X.flagged]
    (array([4]), array([2]))
    """

    def __init__(
        self, contamination: float = 0.02, *, image_shape: tuple[int, int] | None = None
    ) -> None:
        self.contamination = contamination
        self.image_shape = image_shape

    def _fit_scores(self, X: Array) -> None:
        statistics = Covariance(X.shape[1]).add(X)
        self.mean_, self.n_samples_ = statistics.mean, len(X)
        self.whitener_ = triangular_whitening(statistics.matrix)

    def _scores(self, X: Array) -> Array:
        return mahalanobis(X, self.mean_, self.whitener_)

    def _cut(self, scores: Array) -> float:
        n, lenient = self.n_samples_, cut_between(scores, min(5 * self.contamination, 0.5))
        room = (n - 1) ** 2 - n * lenient
        # What that row would have scored had it been left out of the fit.
        unseen = n**2 * (n - 2) * lenient / ((n - 1) * room) if room > 1e-3 * n**2 else np.inf
        return max(super()._cut(scores), unseen)
