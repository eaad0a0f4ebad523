"""The spectra that `OpenSetClassifier` judges: those of rows, or the means of objects."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from ..core._blocks import Array
from ..core._classes import spread_over_classes
from ..core._image import Image, ImageFilter, Strip
from ..core._pixels import Pixels, Table
from ..core._positions import blocks_of, rows_by_image
from ..core._runner import masked_by
from ..core._walk import may_mask, members, prediction_steps
from ._vote import ObjectClassifier, Votes, count_votes

MOST_ROWS = 10_000


class Samples(NamedTuple):
    """Training spectra, with the number of each one's class, group and part of a group."""

    spectra: Array
    classes: Array
    groups: Array
    parts: Array


def object_classifier(model: BaseEstimator) -> ObjectClassifier | None:
    """Return the part of a fitted model that decides by object, if any does."""
    last = prediction_steps(model)[-1]
    if isinstance(last, ObjectClassifier):
        return last
    return next(filter(None, map(object_classifier, members(last))), None)


def no_rows(X: Pixels) -> dict[int, Pixels]:
    """Return, for each image in which a row lies, `Pixels` that know only it and its columns."""
    return {number: X.at(number, X.row[:0], X.row[:0]) for number in X.touched_images()}


@dataclass
class Unmasked(ImageFilter):
    """Derives an image with its own values, and the masks that a model would put on it."""

    model: BaseEstimator
    like: Pixels

    def _filter(self, strip: Strip, survey: None) -> Strip:
        (number,), masked = self.like.images, np.zeros(strip.state.shape, bool)
        row, col = strip.usable.nonzero()
        if len(row):
            masked[row, col] = masked_by(self.model, self.like.at(number, row + strip.start, col))
        return strip.with_mask(masked)


def objects_of(model: BaseEstimator, like: Pixels) -> Votes:
    """Return the objects that a model finds in one image, with the means of the model's input."""
    (image,) = like.images.values()
    if may_mask(model):
        image = image.derive(Unmasked(model, like), (Unmasked, id(model)), like.n_bands)
    decider: Any = object_classifier(model)
    return count_votes(image, as_one=decider.objects == "image")


@dataclass
class ObjectScores(ImageFilter):
    """Derives an image in which each pixel holds the score of its object's mean spectrum."""

    model: BaseEstimator
    score: Callable[[Array], Array]
    like: Pixels

    def _survey(self, image: Image) -> tuple[Array, Array]:
        ids, _, means = objects_of(self.model, self.like)
        return ids, np.append(0, self.score(means)[1:])

    def _filter(self, strip: Strip, survey: tuple[Array, Array]) -> Strip:
        ids, scores = survey
        return strip._replace(values=scores[ids[strip.lines], None])


def training_rows(model: BaseEstimator, X: Table, classes: Array, groups: Array) -> Samples:
    """Return a sample of the rows that a model does not mask."""
    rows = np.arange(len(X))
    if isinstance(X, Pixels):
        rows = rows[~masked_by(model, X)]
    rows = rows[spread_over_classes(classes[rows], MOST_ROWS, np.random.RandomState(0))]
    parts = blocks_of(X[rows], None, 0) if isinstance(X, Pixels) else rows
    return Samples(np.asarray(X[rows]), classes[rows], groups[rows], parts)


def training_objects(model: BaseEstimator, X: Pixels, classes: Array, groups: Array) -> Samples:
    """Return the objects in which rows lie. Each has the class of most of its rows."""
    likes, n_classes, found = no_rows(X), classes.max() + 1, []
    for rows in rows_by_image(X):
        ids, _, means = objects_of(model, likes[X.image[rows[0]]])
        owners = ids[X.row[rows], X.col[rows]]
        rows, owners = rows[owners > 0], owners[owners > 0]
        objects, first = np.unique(owners, return_index=True)
        counts = np.zeros((len(means), n_classes), int)
        np.add.at(counts, (owners, classes[rows]), 1)
        found.append((means[objects], counts[objects].argmax(axis=1), groups[rows[first]]))
    spectra, classes, groups = map(np.concatenate, zip(*found, strict=True))
    return Samples(spectra, classes, groups, np.arange(len(spectra)))
