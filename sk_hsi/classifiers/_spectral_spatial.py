"""The default classifier for images."""

import copy
import inspect
import math
from collections.abc import Collection, Sequence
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
from ..core._base import as_images, with_images
from ..core._blocks import Array, check_finite, float_dtype
from ..core._classes import spread_over_classes
from ..core._image import MASKED, NO_DATA
from ..core._pixels import Pixels, Table
from ..core._sklearn import Interval, fit_context
from ..core._stock import check_callers_keep_image
from ..core._tags import SPATIAL, ImageTags
from ..core._validation import check_table
from ..reduction import MNF
from ..spatial import EdgePreservingFilter
from ..spatial._tiles import is_spread_out, rows_by_tile
from ._base import Classifier
from ._discriminant import fit_discriminant, validate_discriminant
from ._inner_folds import (
    are_scarce,
    group_numbers,
    holds_out_images,
    inner_folds,
    patches_of,
    pixels_around,
)
from ._kernel_ridge import fit_ridge, validate_ridge
from ._log_views import fit_logs, log_shape, texture
from ._members import Fitted, Member, blended_scores, member_weights, members_of

N_BAND_COMPONENTS = 40
# Members with less than this share of the greatest weight are left out.
LEAST_WEIGHT = 0.03
# The members are compared with at most this many centres, as the cost grows with its square.
TRIAL_CENTRES = 256
# Large images are learned from about this many pixels, in runs of this many lines.
IMAGE_SAMPLE, RUN_LINES = 2**17, 8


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


def as_spectra(X: Table) -> Table:
    """Return a plain table as finite floats, which `Pixels` are already."""
    if isinstance(X, Pixels):
        return X
    check_finite(X)
    return X.astype(float_dtype(X.dtype), copy=False)


def band_components(X: Array) -> tuple[Array, Array]:
    """Return a matrix and a mean that give the principal components of the scaled bands."""
    data = Covariance(X.shape[1]).add(X)
    scale, _, axes = scaled_eigh(data.matrix)
    return axes[:, ::-1][:, :N_BAND_COMPONENTS] / scale[:, None], data.mean


class SpectralSpatialClassifier(Classifier):
    """A classifier that uses as much of the image around a pixel as the scene rewards.

    It needs no tuning. Ridge classifiers and linear discriminants are fitted on several views of a
    pixel. The spectral views are its scaled bands, its `MNF` components, and the shape of its log
    spectrum. The spatial ones are the texture around it, and the components after
    `EdgePreservingFilter` at each scale. Whole images, groups or blocks of the training data are
    held out in turn, and the classifiers are blended in the way that predicts them best. Large
    fields thus get wide smoothing, and a town almost none.

    Only the spectral views are used on a plain table, if the labels are one or two small patches
    a class or are smoother than the scene around them, or if the spectra alone get 98% right and
    no whole image can be held out.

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
    filter_ : EdgePreservingFilter or None
        None if it was fitted on a plain table. Otherwise it needs images to predict as well.

    References
    ----------
    The combination is ours. Its parts: Kang, Li and Benediktsson, IEEE Trans. Geosci. Remote
    Sens., 2014 (filtered features); Williams and Seeger, NeurIPS, 2000 (a kernel on a sample);
    Breiman, "Stacked regressions", Machine Learning, 1996 (the blend); Friedman, "Regularized
    discriminant analysis", J. Am. Stat. Assoc., 1989.

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> potatoes = hsi.make_potatoes(8, shape=(12, 12), n_bands=30, random_state=0)
    >>> X, y, groups = hsi.labelled_pixels(potatoes.cubes, potatoes.labels)
    >>> model = hsi.SpectralSpatialClassifier().fit(X, y)
    >>> list(model.view_weights_)
    ['bands', 'components', 'shape', 'texture', 'scale 3', 'scale 10', 'scale 30']
    """

    _parameter_constraints = {
        "scales": ["array-like"],
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "n_centres": [Interval(Integral, 1, None, closed="left")],
        "max_samples": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
        "image_shape": [tuple, list, None],
    }
    # Our searches and reports pass their groups to the ``fit`` of an estimator that says so.
    takes_groups = True
    __metadata_request__fit = {"groups": True}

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

    @property
    def image_tags(self) -> ImageTags:
        """What the classifier does with the image, which ``fit`` settles; see `ImageTags`."""
        if not hasattr(self, "filter_"):
            return ImageTags(uses_image=True)
        return ImageTags() if self.filter_ is None else SPATIAL

    def _fit_views(self, X: Table) -> list[str]:
        """Learn what the views need, and return the names of those that the data allow."""
        spectra = np.asarray(X)
        self.bands_, self.logs_ = band_components(spectra), fit_logs(spectra)
        self.mnf_ = MNF(min(self.n_components, X.shape[1])).set_output(transform="default")
        self.filter_: EdgePreservingFilter | None = None
        names = ["bands", "components", "shape"] if self.logs_ else ["bands", "components"]
        if not isinstance(X, Pixels):
            self.mnf_.fit(X)
            return names
        sample = sample_lines(X)
        fit_on, X = ("images", X) if sample is None else ("rows", sample)
        components = self.mnf_.set_params(fit_on=fit_on).fit_transform(X)
        self.filter_ = EdgePreservingFilter(self.scales, fit_on=fit_on)
        self.filter_.set_output(transform="default").fit(components)
        if self.logs_:
            names.append("texture")
        return names + [view_name(scale) for scale in self.filter_.scales_]

    def _views(self, X: Table, names: Collection[str]) -> dict[str, Array]:
        views, components = {}, self.mnf_.transform(X)
        if "bands" in names:
            views["bands"] = project(np.asarray(X), *self.bands_)
        if "components" in names:
            views["components"] = np.asarray(components)
        if "shape" in names and self.logs_:
            views["shape"] = log_shape(np.asarray(X), self.logs_[0])
        if "texture" in names and self.logs_:
            views["texture"] = texture(as_images(self, X), *self.logs_)
        if self.filter_ is not None and len(scales := self.filter_.scales_):
            smoothed = np.hsplit(np.asarray(self.filter_.transform(components)), len(scales))
            views.update(zip(map(view_name, scales), smoothed, strict=True))
        return views

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit each view, and weigh it on held-out ground.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : array-like of shape (n_pixels,)
        groups : array-like of shape (n_pixels,), optional
            Rows that are held out together; by default the groups of `Pixels`. In place of the
            labelled regions of one image, blocks are held out.

        Returns
        -------
        self
        """
        # The tags follow the fitted filter, and an earlier fit must not bind this one.
        self.__dict__.pop("filter_", None)
        table, classes = self._training_data(X, y)
        if not isinstance(table, Pixels):
            check_callers_keep_image(inspect.currentframe())
        rng = check_random_state(self.random_state)
        rows = spread_over_classes(classes, self.max_samples, rng)
        table, classes = as_spectra(with_images(self, table))[rows], classes[rows]

        views = self._views(table, self._fit_views(table))
        members, targets = members_of(views), np.eye(len(self.classes_))[classes]
        folds = inner_folds(table, classes, rng, group_numbers(X, groups, rows))
        centres = spread_over_classes(classes, self.n_centres, rng)
        few = centres[spread_over_classes(classes[centres], TRIAL_CENTRES, rng)]

        def validate(member: Member) -> tuple[float, Array]:
            name, kind = member
            if isinstance(kind, str):
                return 0, validate_discriminant(views[name], targets, folds)
            return validate_ridge(views[name], targets, few, kind, folds)

        strengths, scores = zip(*parallel_map(validate, members), strict=True)
        tested = np.concatenate([rows for _, rows in folds])
        held_out, truth = np.array(scores)[:, tested], classes[tested]
        across_images = not isinstance(table, Pixels) or holds_out_images(table, folds)

        def blend(spatial: bool) -> tuple[list[Fitted], int]:
            """Fit the members that get weight, and count the errors of their blend in the folds."""
            weights = member_weights(
                members, held_out, truth, across_images=across_images, spatial=spatial
            )

            def fit_member(i: int) -> Fitted:
                (name, kind), weight = members[i], float(weights[i])
                if isinstance(kind, str):
                    return name, weight, fit_discriminant(views[name], targets)
                # With few centres the folds choose a stronger ridge than they would with all.
                strength = strengths[i] * len(few) / len(centres) if kind else strengths[i]
                return name, weight, fit_ridge(views[name], targets, centres, kind, strength)

            kept = np.flatnonzero(weights >= LEAST_WEIGHT * weights.max())
            wrong = np.tensordot(weights, held_out, 1).argmax(axis=1) != truth
            return parallel_map(fit_member, kept.tolist()), int(wrong.sum())

        patches = patches_of(table, classes) if isinstance(table, Pixels) else None
        spatial = patches is not None and not are_scarce(patches).all()
        self.members_, errors = blend(spatial)
        if spatial and (around := pixels_around(as_images(self, table), patches, rng)) is not None:
            # Two classifiers can disagree only where one of them errs. If they do so more often
            # than that around the labels, the labelled patches are smoother than the scene.
            spectral, spectral_errors = blend(spatial=False)
            nearby = self._views(around, views)
            ours, theirs = (
                blended_scores(nearby, m).argmax(axis=1) for m in (self.members_, spectral)
            )
            if (ours != theirs).mean() * len(truth) > errors + spectral_errors:
                self.members_ = spectral
        total = sum(weight for _, weight, _ in self.members_)
        self.view_weights_ = {
            name: sum(weight for own, weight, _ in self.members_ if own == name) / total
            for name in views
        }
        if self.filter_ is not None:
            # Wide smoothing needs wide margins, so a map is spared the scales that got no weight.
            used = [s for s in self.filter_.scales_ if self.view_weights_[view_name(s)]]
            self.filter_ = copy.copy(self.filter_)
            self.filter_.scales_ = np.array(used, float)
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability of each class for each row, in the order of ``classes_``."""
        table = check_table(self, X, reset=False)
        if self.filter_ is None:
            return self._probabilities(as_spectra(np.asarray(table)))
        pixels, reach = as_images(self, table), self.filter_._reach()
        if not is_spread_out(pixels, reach):
            return self._probabilities(pixels)
        # The views are several times the size of the spectra, so they are held a tile at a time.
        out = np.empty((len(pixels), len(self.classes_)), pixels.dtype)
        for rows in rows_by_tile(pixels, reach):
            out[rows] = self._probabilities(pixels[rows])
        return out

    def _probabilities(self, X: Table) -> Array:
        views = self._views(X, [name for name, _, _ in self.members_])
        return softmax(blended_scores(views, self.members_), axis=1)
