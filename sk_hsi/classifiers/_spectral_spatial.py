"""The default classifier for images."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils import check_random_state

from .._linalg._covariance import Covariance, scaled_eigh
from .._linalg._linear import project
from .._utils._threads import parallel_map
from ..core._base import as_images
from ..core._blocks import Array
from ..core._classes import spread_over_classes
from ..core._image import MASKED, NO_DATA
from ..core._pixels import Pixels
from ..core._sklearn import Interval, fit_context
from ..core._tags import SPATIAL
from ..core._validation import check_table
from ..reduction import MNF
from ..spatial import EdgePreservingFilter
from ..spatial._tiles import is_spread_out, rows_by_tile
from ._base import Classifier
from ._inner_folds import inner_folds
from ._kernel_ridge import (
    NARROW,
    WIDE,
    Kernel,
    Ridge,
    blend_weights,
    fit_ridge,
    ridge_scores,
    validate_ridge,
)

N_BAND_COMPONENTS = 40
# Members with less than this share of the greatest weight are left out.
LEAST_WEIGHT = 0.03
# The members are compared with at most this many centres, as the cost grows with its square.
TRIAL_CENTRES = 256
# Large images are learned from about this many pixels, in runs of this many lines.
IMAGE_SAMPLE, RUN_LINES = 2**17, 8

# A view, and a kernel or None for a linear model.
Member = tuple[str, Kernel | None]
FALLBACK = [("bands", WIDE), ("bands", NARROW)]


def member_weights(members: Sequence[Member], scores: Array, classes: Array) -> Array:
    """Weigh the members by their scores on the held-out rows."""
    if len(np.unique(classes)) < 2:
        # The folds cannot show that smoothing is safe, and it would erase small structures.
        return np.array([member in FALLBACK for member in members], float)
    hits = dict(zip(members, (scores.argmax(axis=2) == classes).sum(axis=1), strict=True))
    # The other kernels extrapolate badly, so each is used only if it beats the wide one.
    admitted = np.array([k == WIDE or hits[view, k] > hits[view, WIDE] for view, k in members])
    weights = np.zeros(len(scores))
    weights[admitted] = blend_weights(scores[admitted], classes)
    return weights


def view_name(scale: float) -> str:
    """Return the name of the components after smoothing at this scale."""
    return f"scale {scale:g}"


def sample_lines(X: Pixels) -> Pixels | None:
    """Return the usable pixels of evenly spaced runs of lines, or None if all should be used."""
    images = X.touched_images()
    step = sum(math.prod(image.shape) for image in images.values()) // IMAGE_SAMPLE
    if step < 4:
        return None
    places, n_lines = [], 0
    for number, image in images.items():
        lines = np.flatnonzero((n_lines + np.arange(image.shape[0])) // RUN_LINES % step == 0)
        places.append(np.meshgrid(number, lines, np.arange(image.shape[1]), indexing="ij"))
        n_lines += image.shape[0]
    numbers, row, col = np.hstack([np.reshape(p, (3, -1)) for p in places])
    sample = replace(X.at(int(numbers[0]), row, col), images=images, image=numbers).looked_up()
    usable = sample.state & (NO_DATA | MASKED) == 0
    if usable.sum() < IMAGE_SAMPLE // 4:
        return None
    return sample if usable.all() else sample[usable]


def band_components(X: Array) -> tuple[Array, Array]:
    """Return a matrix and a mean that give the principal components of the scaled bands."""
    data = Covariance(X.shape[1]).add(X)
    scale, _, axes = scaled_eigh(data.matrix)
    return axes[:, ::-1][:, :N_BAND_COMPONENTS] / scale[:, None], data.mean


class SpectralSpatialClassifier(Classifier):
    """A classifier that uses as much of the image around a pixel as the scene rewards.

    It needs no tuning. A linear and a kernel ridge classifier are fitted on each of several views
    of a pixel: its scaled bands, its `MNF` components, and those after `EdgePreservingFilter` at
    each scale; the bands also get a narrower kernel. Blocks or whole images of the training data
    are held out in turn, and the classifiers are blended in the way that predicts them best. Large
    fields thus get wide smoothing, and a town almost none.

    Label each class in several places. With one pixel or one small patch a class nothing can be
    held out, and only the bands are used.

    Smoothing works on up to 48 times the widest scale in lines at once, so a very wide image takes
    less memory with smaller ``scales``.

    The components and the guide are learned, without labels, from every pixel of the training
    images or, past half a million pixels, from evenly spaced lines.

    Parameters
    ----------
    scales : sequence of float, default=(3, 10, 30)
        The widths of the smoothing to choose among, in pixels.
    n_components : int, default=60
        The most `MNF` components to use.
    n_centres : int, default=800
        The most training pixels that the kernel is centred on. Prediction time grows with it.
        The blend is chosen with at most 256 of them.
    max_samples : int, default=20_000
        The most training pixels to use. A larger set is sampled, sparing the small classes.
    random_state : int, RandomState or None, default=0
    image_shape : (int, int), optional
        Lets it work on a plain table of row-major images.

    Attributes
    ----------
    classes_ : ndarray
    view_weights_ : dict of str to float
        Each view's share of the blend.

    References
    ----------
    The combination is ours. Its parts: Kang, Li and Benediktsson, IEEE Trans. Geosci. Remote
    Sens., 2014 (filtered features); Williams and Seeger, NeurIPS, 2000 (a kernel on a sample);
    Breiman, "Stacked regressions", Machine Learning, 1996 (the blend).

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> potatoes = hsi.make_potatoes(8, shape=(12, 12), n_bands=30, random_state=0)
    >>> X, y, groups = hsi.labelled_pixels(potatoes.cubes, potatoes.labels)
    >>> model = hsi.SpectralSpatialClassifier().fit(X, y)
    >>> list(model.view_weights_)
    ['bands', 'components', 'scale 3', 'scale 10', 'scale 30']
    """

    _parameter_constraints = {
        "scales": ["array-like"],
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "n_centres": [Interval(Integral, 1, None, closed="left")],
        "max_samples": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
        "image_shape": [tuple, list, None],
    }
    image_tags = SPATIAL

    def __init__(
        self,
        scales: Sequence[float] = (3, 10, 30),
        *,
        n_components: int = 60,
        n_centres: int = 800,
        max_samples: int = 20_000,
        random_state: Any = 0,
        image_shape: tuple[int, int] | None = None,
    ) -> None:
        self.scales = scales
        self.n_components = n_components
        self.n_centres = n_centres
        self.max_samples = max_samples
        self.random_state = random_state
        self.image_shape = image_shape

    def _fit_components(self, X: Pixels) -> None:
        sample = sample_lines(X)
        fit_on, X = ("images", X) if sample is None else ("rows", sample)
        self.mnf_ = MNF(min(self.n_components, X.n_bands), fit_on=fit_on)
        components = self.mnf_.set_output(transform="default").fit_transform(X)
        self.filter_ = EdgePreservingFilter(self.scales, fit_on=fit_on)
        self.filter_.set_output(transform="default").fit(components)

    def _views(self, X: Pixels, unused: Sequence[str] = ()) -> dict[str, Array]:
        views, components = {}, self.mnf_.transform(X)
        if "bands" not in unused:
            views["bands"] = project(np.asarray(X), *self.bands_)
        if "components" not in unused:
            views["components"] = np.asarray(components)
        if names := [view_name(scale) for scale in self.filter_.scales_]:
            smoothed = np.asarray(self.filter_.transform(components))
            views.update(zip(names, np.hsplit(smoothed, len(names)), strict=True))
        return views

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit each view, and weigh it on held-out ground.

        Parameters
        ----------
        X : Pixels, or array-like of shape (n_pixels, n_bands) with ``image_shape``
        y : array-like of shape (n_pixels,)

        Returns
        -------
        self
        """
        table, classes = self._training_data(X, y)
        rng = check_random_state(self.random_state)
        rows = spread_over_classes(classes, self.max_samples, rng)
        pixels, classes = as_images(self, table)[rows], classes[rows]
        self.bands_ = band_components(np.asarray(pixels))
        self._fit_components(pixels)

        views, targets = self._views(pixels), np.eye(len(self.classes_))[classes]
        folds = inner_folds(pixels, classes, rng)
        centres = spread_over_classes(classes, self.n_centres, rng)
        members: list[Member] = [(name, kernel) for kernel in (WIDE, None) for name in views]
        members.append(("bands", NARROW))

        few = centres[spread_over_classes(classes[centres], TRIAL_CENTRES, rng)]

        def validate(member: Member) -> tuple[float, Array]:
            name, kernel = member
            return validate_ridge(views[name], targets, few, kernel, folds)

        strengths, scores = zip(*parallel_map(validate, members), strict=True)
        tested = np.concatenate([rows for _, rows in folds])
        weights = member_weights(members, np.array(scores)[:, tested], classes[tested])
        kept = np.flatnonzero(weights >= LEAST_WEIGHT * weights.max())

        def fit_member(i: int) -> tuple[str, float, Ridge]:
            name, kernel = members[i]
            # With few centres the folds choose a stronger ridge than they would with all.
            strength = strengths[i] * len(few) / len(centres) if kernel else strengths[i]
            return (
                name,
                float(weights[i]),
                fit_ridge(views[name], targets, centres, kernel, strength),
            )

        self.members_ = parallel_map(fit_member, kept.tolist())
        self.view_weights_ = {
            name: sum(weight for own, weight, _ in self.members_ if own == name)
            / float(weights[kept].sum())
            for name in views
        }
        # Wide smoothing needs wide margins, so a map is spared the scales that got no weight.
        used = [scale for scale in self.filter_.scales_ if self.view_weights_[view_name(scale)]]
        self.filter_ = copy.copy(self.filter_)
        self.filter_.scales_ = np.array(used, float)
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability of each class for each row, in the order of ``classes_``."""
        pixels = as_images(self, check_table(self, X, reset=False))
        reach = self.filter_._reach()
        if not is_spread_out(pixels, reach):
            return self._probabilities(pixels)
        # The views are several times the size of the spectra, so they are held a tile at a time.
        out = np.empty((len(pixels), len(self.classes_)), pixels.dtype)
        for rows in rows_by_tile(pixels, reach):
            out[rows] = self._probabilities(pixels[rows])
        return out

    def _probabilities(self, X: Pixels) -> Array:
        views = self._views(X, [name for name, weight in self.view_weights_.items() if not weight])
        scores = sum(weight * ridge_scores(views[v], ridge) for v, weight, ridge in self.members_)
        return softmax(scores, axis=1)
