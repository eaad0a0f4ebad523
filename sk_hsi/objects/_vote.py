"""One class or value for each object."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.metrics import r2_score
from sklearn.utils import RegressorTags, Tags, column_or_1d

from .._utils._threads import kernel
from ..classifiers._wrapper import Evidence, ImageClassifier, Pooled, evidence_width
from ..core._base import as_images
from ..core._blocks import Array, read_only
from ..core._convert import to_pixels
from ..core._groups import connected_regions
from ..core._image import DerivedImage, Image, Strip
from ..core._pixels import Pixels
from ..core._sklearn import StrOptions
from ..core._tags import image_tags
from ..core._validation import check_table
from ..core._walk import walk
from ._table import object_table


class Votes(NamedTuple):
    """An image's objects, with id 0 for all that is none."""

    ids: Array  # (rows, cols)
    state: Array  # (rows, cols)
    shares: Array  # (n_objects + 1, n_classes), or one column of values


@kernel
def _add_rows(ids: Array, table: Array, sums: Array) -> None:
    for i in range(len(ids)):
        row, total = table[i], sums[ids[i]]
        for k in range(len(row)):
            total[k] += row[k]


def sum_by(ids: Array, table: Array, n_ids: int) -> Array:
    """Add up the rows of each id, in double precision."""
    sums, table = np.zeros((n_ids, table.shape[1])), np.ascontiguousarray(table)
    _add_rows(ids.astype(np.int32, copy=False), read_only(table), sums)
    return sums


def count_votes(evidence: Image, as_one: bool) -> Votes:
    """Average the evidence over each connected region, reading each strip once."""
    pieces, state = np.empty(evidence.shape, np.int32), np.empty(evidence.shape, np.uint8)
    sums, n_pieces = [], 0
    # An object may span strips, so its pieces are added up first and joined at the end.
    for strip in evidence.strips():
        local = connected_regions(strip.usable)
        sums.append(sum_by(local.reshape(-1), strip.table, local.max() + 1)[1:])
        pieces[strip.lines] = np.where(local, local + n_pieces, 0)
        state[strip.lines] = strip.state
        n_pieces += len(sums[-1])
    ids = np.sign(pieces) if as_one else connected_regions(pieces > 0)
    owners = np.zeros(n_pieces + 1, np.int32)
    owners[pieces] = ids
    totals = sum_by(owners[1:], np.concatenate(sums), ids.max() + 1)
    areas = np.bincount(ids.reshape(-1)).clip(1)
    return Votes(ids, state, (totals / areas[:, None]).astype(strip.values.dtype))


def _lacks_background(image: Image) -> bool:
    """Tell whether no step that finds objects had a part in an image."""
    while isinstance(image, DerivedImage):
        step = image.step
        inner = step.steps if isinstance(step, Evidence) else [getattr(step, "step", step)]
        if any(image_tags(part).finds_objects for one in inner for part in walk(one)):
            return False
        image = step.evidence if isinstance(step, Pooled) else image.parent
    return True


class ObjectClassifier(ImageClassifier):
    """Averages something over each object, and gives all of its pixels one result.

    Around a regressor it is a regressor, and pools one column of values as it would probabilities.
    """

    _parameter_constraints = {
        **ImageClassifier._parameter_constraints,
        "objects": [StrOptions({"foreground", "regions", "image"})],
    }
    _wraps = "a classifier or a regressor"

    def __init__(
        self,
        estimator: Any,
        *,
        objects: str = "foreground",
        image_shape: tuple[int, int] | None = None,
    ) -> None:
        self.estimator = estimator
        self.objects = objects
        self.image_shape = image_shape

    def predict(self, X: ArrayLike) -> Array:
        """Return the class or the value of each row's object. A masked row's value is NaN."""
        if is_regressor(self):
            return self._pooled_rows(X, fill=np.nan)[:, 0]
        return super().predict(X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy, with masked rows as errors, or for values R² without them."""
        if not is_regressor(self):
            return super().score(X, y, sample_weight)
        values, measured = self.predict(X), column_or_1d(y, dtype=float)
        known = ~np.isnan(values + measured)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(measured[known], values[known], sample_weight=weights))

    def object_table(self, cubes: Any, *, spectra: bool = False) -> pd.DataFrame:
        """List the objects with their class and its mean probability, or with their value.

        Parameters
        ----------
        cubes : Cube, 3-D array, a list of either, or Pixels
            `Pixels` stand for the whole of their images. As the last step of a pipeline, it takes
            ``pipeline[:-1].transform(to_pixels(cubes))``.
        spectra : bool, default=False
            Add each object's mean spectrum in its cube.

        Returns
        -------
        DataFrame
            As from the function `object_table`, with images numbered from 0.
        """
        X = cubes if isinstance(cubes, Pixels) else to_pixels(cubes)
        pixels = as_images(self, check_table(self, X, reset=False))
        _, images = self._evidence(pixels, self.n_leading_)
        tables = []
        for number, evidence in images.items():
            ids, _, shares = self._survey(evidence)
            if is_regressor(self):
                plane, options = None, {"values": shares[ids, 0]}
            else:
                plane = shares.argmax(axis=1)[ids]
                options = {"confidence": shares.max(axis=1)[ids], "fill": None}
            options |= {"objects": ids, "image": number, "spectra": spectra}
            tables.append(object_table(plane, evidence.cube, **options))
        table = pd.concat(tables, ignore_index=True)
        return table if is_regressor(self) else table.assign(label=self.classes_[table["label"]])

    def _fit(self, X: Pixels, numbers: Array, leading: list[Any]) -> None:
        self._check_background(*self._evidence(X[:1], len(leading))[1].values())

    def _check_background(self, evidence: Image) -> None:
        if self.objects == "foreground" and _lacks_background(evidence):
            raise ValueError(
                f"{type(self).__name__} finds no objects, because nothing has masked the "
                "background. Put an ObjectFinder or a BackgroundRemover before it or in its "
                "estimator. If the background is no data, set objects='regions'; if each image is "
                "one object, objects='image'. For a scene without a background, use "
                "SpatialSmoother."
            )

    def _means(self, evidence: Image) -> Votes:
        self._check_background(evidence)
        return count_votes(evidence, as_one=self.objects == "image")

    def _decide(self, means: Array) -> Array:
        """Return each object's probabilities or value, from the mean evidence of its pixels."""
        return means

    def _survey(self, evidence: Image) -> Votes:
        votes = self._means(evidence)
        shares = np.zeros((len(votes.shares), evidence_width(self)), votes.shares.dtype)
        if len(shares) > 1:
            shares[1:] = self._decide(votes.shares[1:])
        return votes._replace(shares=shares)

    def _pool(self, features: Strip, survey: Votes) -> Strip:
        lines = features.lines
        return Strip(
            survey.shares.take(survey.ids[lines], axis=0), survey.state[lines], lines.start
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, BaseEstimator) and is_regressor(self.estimator):
            tags.estimator_type = "regressor"
            tags.classifier_tags, tags.regressor_tags = None, RegressorTags()
        return tags


class ObjectVote(ObjectClassifier):
    """Give all the pixels of an object one class: the one of highest mean probability.

    Objects are found in the image, never from labels or groups, and all their pixels vote whether
    or not they are among the rows. `object_table` lists them. Around a regressor it is a regressor,
    and an object gets the mean of its pixels' values.

    Parameters
    ----------
    estimator : classifier, regressor, pipeline or search
        If a classifier has no ``predict_proba``, each pixel has one vote.
    objects : {"foreground", "regions", "image"}, default="foreground"
        ``"foreground"`` takes the connected regions that an `ObjectFinder` or a
        `BackgroundRemover` leaves, before this step or inside ``estimator``. Without one it raises
        an error, since a whole scene would get one class. ``"regions"`` needs none, for cubes whose
        background is already no data.
        ``"image"`` takes all the usable pixels of an image as one object.
    image_shape : (int, int), optional
        Lets it work on a plain table of row-major images.

    Attributes
    ----------
    estimator_ : classifier or regressor
    classes_ : ndarray
        Only for a classifier.

    References
    ----------
    Kittler, Hatef, Duin and Matas, "On combining classifiers", IEEE Trans. Pattern Anal. Mach.
    Intell., 1998: the sum rule and the majority vote.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> import sk_hsi as hsi
    >>> cube, labels = np.zeros((3, 8, 2)), np.zeros((3, 8), int)
    >>> cube[1, 1:3], labels[1, 1:3] = (9, 1), 1
    >>> cube[1, 4:7], labels[1, 4:7] = (9, 5), 2
    >>> X, y, _ = hsi.labelled_pixels(cube, labels)
    >>> vote = hsi.ObjectVote(make_pipeline(hsi.BackgroundRemover(), hsi.SVMClassifier())).fit(X, y)
    >>> cube[1, 6] = (9, 1)
    >>> vote.object_table(cube)[["object", "label", "confidence", "pixels"]].round(2)
       object  label  confidence  pixels
    0       1      1        1.00       2
    1       2      2        0.67       3
    """
