"""Finding what is unlike the rest of a scene."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, product
from numbers import Integral, Real
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin

from .._linalg._covariance import Covariance, principal_axes
from .._linalg._linear import project
from .._linalg._rx import mahalanobis, triangular_whitening
from ..core._base import snapshot_of
from ..core._blocks import Array, sample_rows
from ..core._image import DerivedImages, Image, ImageFilter, Strip
from ..core._pixels import Pixels, Table
from ..core._sklearn import Interval, fit_context
from ..core._tags import ImageTags
from ..core._validation import check_table, without_masked
from ._contrast import contrasts_of, fit_contrasts, spatial_scores, trimmed_background

# The side of the squares in which an image is scored.
TILE = 512
# The spatial fit learns from at most this many rows, in tiles of about this many pixels in all.
FIT_ROWS, FIT_PIXELS = 50_000, 2**21


class Tile(NamedTuple):
    """A square of an image with its margin, which starts at ``top`` and ``left``."""

    top: int
    left: int
    usable: Array
    distances: Array
    contrasts: Array


@dataclass
class _Features(ImageFilter):
    """Reduces an image to its whitened components and its RX distance."""

    detector: "AnomalyDetector"

    def _filter(self, strip: Strip, survey: None) -> Strip:
        model, table = self.detector, strip.table
        squares = mahalanobis(table, model.mean_, model.whitener_)
        values = np.c_[project(table, model.components_.T, model.mean_), np.sqrt(squares)]
        return strip._replace(values=values.reshape(*strip.state.shape, -1))


@dataclass
class _Scores(ImageFilter):
    """Scores an image in fixed tiles, so that the result does not depend on its strips."""

    detector: "AnomalyDetector"

    def _survey(self, image: Image) -> Array:
        scores = np.empty(image.shape, image.cube.dtype)
        corners = list(product(range(0, image.shape[0], TILE), range(0, image.shape[1], TILE)))
        for (top, left), tile in zip(corners, self.detector._tiles(image, corners), strict=True):
            inside = self.detector._score_tile(tile)[top - tile.top :, left - tile.left :]
            scores[top : top + TILE, left : left + TILE] = inside[:TILE, :TILE]
        return scores

    def _filter(self, strip: Strip, survey: Array) -> Strip:
        return strip._replace(values=survey[strip.lines, :, None])


class AnomalyDetector(OutlierMixin, BaseEstimator):
    """Score how unlike the rest of the scene each pixel is, without labels.

    On a plain table this is the RX detector: the squared Mahalanobis distance from the training
    mean. On `Pixels` it looks for small patches, bright or dark, that differ from what surrounds
    them: RX is applied to area top-hats of the leading principal components, at three sizes, and
    joined with the top-hats of the distance over all bands.

    Parameters
    ----------
    contamination : float, default=0.01
        The share of training rows that ``predict`` calls anomalies. It does not change the scores.
    spatial : bool, default=True
        With False, `Pixels` get plain RX too, which suits anomalies of any size.
    max_area : int, default=400
        The size in pixels of the largest anomaly that the spatial score looks for.
    n_components : int, default=6
        How many principal components the spatial score uses.

    Attributes
    ----------
    spatial_ : bool
        Whether the score is spatial, as fixed by the input of ``fit``.
    offset_ : float
        The score below which a pixel is an anomaly.

    See Also
    --------
    RXDOutlierRemover : Repair outliers before training.

    References
    ----------
    Reed and Yu, "Adaptive multiple-band CFAR detection of an optical pattern with unknown
    spectral distribution", IEEE Trans. Acoustics, Speech, and Signal Processing, 1990.

    Kang, Zhang, Li, Li, Li and Benediktsson, "Hyperspectral anomaly detection with attribute and
    edge-preserving filters", IEEE TGRS, 2017. Only its use of area filters is followed.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import AnomalyDetector, predict_map, to_pixels
    >>> cube = np.random.default_rng(0).normal(1, 0.1, (30, 30, 8))
    >>> cube[4, 21, :4] = 0
    >>> model = AnomalyDetector().fit(to_pixels(cube))
    >>> scores = predict_map(model, cube, method="score_samples")
    >>> divmod(int(scores.argmin()), 30)
    (4, 21)
    """

    _parameter_constraints = {
        "contamination": [Interval(Real, 0, 0.5, closed="right")],
        "spatial": ["boolean"],
        "max_area": [Interval(Integral, 1, None, closed="left")],
        "n_components": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        contamination: float = 0.01,
        *,
        spatial: bool = True,
        max_area: int = 400,
        n_components: int = 6,
    ) -> None:
        self.contamination = contamination
        self.spatial = spatial
        self.max_area = max_area
        self.n_components = n_components

    @property
    def image_tags(self) -> ImageTags:
        """What the detector does with the image; see `ImageTags`."""
        return ImageTags(uses_image=bool(getattr(self, "spatial_", self.spatial)))

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the background from the rows of ``X``, which may hold a few anomalies.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : ignored

        Returns
        -------
        self
        """
        table = without_masked(check_table(self, X, reset=True))[0]
        self.spatial_ = bool(self.spatial) and isinstance(table, Pixels)
        if self.spatial and isinstance(table, Pixels):
            scores = self._fit_images(table[sample_rows(len(table), FIT_ROWS)])
        else:
            background = Covariance(table.shape[1]).add(np.asarray(table))
            self.mean_, self.whitener_ = background.mean, triangular_whitening(background.matrix)
            scores = self._score(table[sample_rows(len(table), FIT_ROWS)])
        self.offset_ = float(np.quantile(scores, self.contamination))
        return self

    def _fit_images(self, X: Pixels) -> Array:
        """Learn the background of the spectra and of their contrasts, and return some scores."""
        values = np.asarray(X)
        covariance = Covariance(X.n_bands).add(values).matrix
        variances, axes = principal_axes(covariance, self.n_components)
        # Components that hold only rounding are not magnified.
        variances = np.maximum(variances, 1e-6 * variances[0] or 1)
        self.components_ = axes / np.sqrt(variances)[:, None]
        self.mean_, self.whitener_ = trimmed_background(values)
        self.areas_ = np.ceil(self.max_area / np.array([16, 4, 1])).astype(int)
        tiles = list(self._training_tiles(X))
        contrasts = np.concatenate([tile.contrasts[:, *places] for tile, places in tiles], axis=1)
        self.backgrounds_ = [fit_contrasts(contrast) for contrast in contrasts]
        return np.concatenate([self._score_tile(tile)[places] for tile, places in tiles])

    def _training_tiles(self, X: Pixels) -> Iterator[tuple[Tile, tuple[Array, Array]]]:
        """Yield some of the tiles in which rows lie, each with the places of those rows."""
        keys = np.c_[X.image, X.row // TILE * TILE, X.col // TILE * TILE]
        corners, numbers = np.unique(keys, axis=0, return_inverse=True)
        images = self._feature_images(X)
        size = max(np.minimum(image.shape, TILE).prod() for image in X.touched_images().values())
        for n in sample_rows(len(corners), FIT_PIXELS // size):
            (image, top, left), rows = corners[n].tolist(), numbers.ravel() == n
            (tile,) = self._tiles(images[image], [(top, left)])
            yield tile, (X.row[rows] - tile.top, X.col[rows] - tile.left)

    def _feature_images(self, X: Pixels) -> DerivedImages:
        snapshot, key = snapshot_of(self)
        n_features = len(self.components_) + 1
        return DerivedImages(X.touched_images(), _Features(snapshot), key, n_features)

    def _tiles(self, features: Image, corners: list[tuple[int, int]]) -> Iterator[Tile]:
        # The margin holds the largest patch, unless that is long and thin.
        margin = math.ceil(2.5 * math.sqrt(self.areas_[-1]))
        for top, in_line in groupby(corners, key=lambda corner: corner[0]):
            strip = features.read(top - margin, top + TILE + margin)
            for _, left in in_line:
                cols = slice(max(left - margin, 0), left + TILE + margin)
                values, usable = strip.values[:, cols], strip.usable[:, cols]
                contrasts = contrasts_of(values, usable, self.areas_)
                distances = values[..., -1] / math.sqrt(self.n_features_in_)
                yield Tile(strip.start, cols.start, usable, distances, contrasts)

    def _score_tile(self, tile: Tile) -> Array:
        if not tile.usable.any():
            return np.zeros(tile.usable.shape)
        settings = self.areas_, self.backgrounds_
        return -spatial_scores(tile.distances, tile.contrasts, tile.usable, *settings)

    def _score(self, X: Table) -> Array:
        if not self.spatial_:
            return -mahalanobis(np.asarray(X), self.mean_, self.whitener_)
        if not isinstance(X, Pixels):
            raise ValueError(
                "This AnomalyDetector was fitted on Pixels and needs the image around each pixel, "
                "but X is a plain table. Pass Pixels (from to_pixels), or fit with spatial=False."
            )
        snapshot, key = snapshot_of(self)
        images = DerivedImages(self._feature_images(X), _Scores(snapshot), key, 1)
        scores = replace(X, images=images, n_bands=1, computed=None, stack_shape=None).values[:, 0]
        return np.where(X.masked, 0, scores)

    def score_samples(self, X: ArrayLike) -> Array:
        """Return a score for each row, which is at most 0. Lower is odder."""
        return self._score(check_table(self, X, reset=False))

    def decision_function(self, X: ArrayLike) -> Array:
        """Return the scores less ``offset_``, which are negative for anomalies."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Array:
        """Return -1 for each anomaly, and 1 for the other rows."""
        return np.where(self.decision_function(X) < 0, -1, 1)
