"""What a search does differently when the labels lie on objects on a belt or a tray."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from imblearn.pipeline import Pipeline
from scipy.ndimage import distance_transform_cdt
from scipy.spatial import KDTree
from sklearn.base import clone, is_classifier

from ..classifiers._wrapper import one_row_each
from ..core._blocks import Array
from ..core._groups import connected_regions
from ..core._image import MASKED, NO_DATA, is_usable
from ..core._pixels import Pixels
from ..core._positions import objects_of, rows_by_image
from ..core._tags import image_tags
from ..core._walk import active_steps, walk
from ..metrics._accuracy import commonest
from ..model_selection._guards import Split
from ..objects import ObjectFinder, ObjectVote, OpenSetClassifier
from ..objects._vote import ObjectClassifier

# Labels lie on objects if this share of every class does, which allows for masks drawn too wide,
# and if this share of the unlabelled pixels is belt.
ON_OBJECTS, BELT = 0.6, 0.5
# A scene with more labelled pixels than this shows too little belt.
MOST_LABELLED = 0.8
# Labels are classes of whole objects if this share of every class lies in objects that are mostly
# of that class and of one group, and if there are this many objects for each class.
IN_OWN_OBJECTS, LEAST_OBJECTS = 0.8, 3


@dataclass
class Objects:
    """The objects on which some labelled rows lie.

    Attributes
    ----------
    ids : ndarray
        The object of each row, numbered across the images; -1 for a row on the belt.
    depths : ndarray
        Each row's distance from the edge of its object.
    whole : bool
        Whether each object has one class or value, as against parts with several.
    """

    ids: Array
    depths: Array
    whole: bool

    def tested_once(self, folds: list[Split], y: Array) -> list[Split]:
        """Test only the innermost row of each object, so that a fold's score counts objects."""
        kept = []
        for train, test in folds:
            if len(rows := test[self.ids[test] >= 0]):
                rows = rows[_is_commonest(self.ids[rows], y[rows])]
                innermost = pd.Series(self.depths[rows], rows).groupby(self.ids[rows]).idxmax()
                kept.append((train, innermost.to_numpy()))
        return kept


def _is_commonest(ids: Array, values: Array) -> Array:
    """Tell which rows have the value that is commonest in their object."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    ids = pd.factorize(ids)[0]
    return codes == commonest(ids, codes)[ids]


def _found_objects(X: Pixels) -> tuple[Array, Array, float]:
    """Return each row's object and distance from its edge, and the belt's share of the rest."""
    with warnings.catch_warnings():
        # That a scene has no belt is an answer here, not a fault.
        warnings.simplefilter("ignore", UserWarning)
        found = ObjectFinder().fit_transform(one_row_each(X))
    ids, depths = np.empty(len(X), int), np.empty(len(X))
    n_objects, n_belt, n_pixels = 0, 0, 0
    for rows in rows_by_image(X):
        image = found.images[int(X.image[rows[0]])]
        state = np.concatenate([strip.state for strip in image.strips()])
        regions, places = connected_regions(is_usable(state)), (X.row[rows], X.col[rows])
        ids[rows] = np.where(regions[places], regions[places] + n_objects, -1)
        depths[rows] = distance_transform_cdt(np.pad(regions > 0, 1))[1:-1, 1:-1][places]
        n_objects += regions.max()
        n_belt += int(np.count_nonzero(state & MASKED))
        n_pixels += int(np.count_nonzero(state & NO_DATA == 0))
    return ids, depths, (n_belt - np.sum(ids < 0)) / max(n_pixels - len(X), 1)


def with_objects_apart(X: Pixels, rows: Array) -> Pixels:
    """Among some rows, divide each labelled region between the objects that are found in it.

    A mask shows objects that touch as one region. A region in which none is found stays one object.
    """
    regions, own = objects_of(X), X[rows]
    ids, places = _found_objects(own)[0], np.column_stack([own.row, own.col])
    # A few pixels of a neighbour make no object.
    is_found = (ids >= 0) & _is_commonest(ids, regions[rows])
    first_new = regions.max() + 1
    for members in pd.Series(ids).groupby(regions[rows]).indices.values():
        if len(found := members[is_found[members]]):
            nearest = KDTree(places[found]).query(places[members])[1]
            regions[rows[members]] = first_new + ids[found[nearest]]
    return replace(X, objects=regions)


def _least_share(marked: Array, y: Array) -> float:
    return float(pd.Series(marked).groupby(y).mean().min())


def objects_under(
    X: Any, y: Array, groups: Array, objects: bool | str, values: bool = False
) -> Objects | None:
    """Return the objects that the labels lie on, or None if these are not scans of objects."""
    if objects not in ("auto", "whole", True, False):
        raise ValueError(f"objects must be 'auto', 'whole', True or False, not {objects!r}.")
    if objects in ("whole", True) and not isinstance(X, Pixels):
        raise ValueError(f"objects={objects!r} needs images, but X is a plain table.")
    if objects is False or not isinstance(X, Pixels):
        return None
    images = X.touched_images().values()
    if objects == "auto":
        # These save looking at a land-cover scene, which may be large.
        area = sum(image.shape[0] * image.shape[1] for image in images)
        if any(image.cube.crs for image in images) or len(X) > MOST_LABELLED * area:
            return None
    ids, depths, belt = _found_objects(X)
    on_objects, classes = ids >= 0, np.zeros(len(y)) if values else y
    if _least_share(on_objects, classes) < ON_OBJECTS or (objects == "auto" and belt < BELT):
        if objects != "auto":
            raise ValueError(
                "Much of one class looks like the belt or the tray, so no objects can be found. "
                "Scan on one kind of background that is unlike every class."
            )
        return None
    ids_on, y_on = ids[on_objects], y[on_objects]
    own = _is_commonest(ids_on, y_on) & _is_commonest(ids_on, groups[on_objects])
    enough = len(pd.unique(ids_on)) >= LEAST_OBJECTS * len(pd.unique(classes))
    whole = objects == "whole" or (
        enough and _least_share(own, classes[on_objects]) >= IN_OWN_OBJECTS
    )
    return Objects(ids, depths, whole)


def for_objects(winner: Pipeline, whole: bool) -> tuple[Pipeline, list[str]]:
    """Return an unfitted model that masks the belt and, for whole objects, judges each one.

    The sentences say what was added to the winner.
    """
    steps, added = active_steps(clone(winner)), []
    if not any(image_tags(part).finds_objects for part in walk(winner)):
        steps.insert(0, ("object_finder", ObjectFinder()))
        added.append("The labels lie on objects, so an ObjectFinder masks the belt first.")
    if whole and not any(isinstance(part, ObjectClassifier) for part in walk(winner)):
        steps[-1] = steps[-1][0], ObjectVote(steps[-1][1])
        added.append("Each object has one label, so the results for its pixels are averaged.")
    if (
        whole
        and is_classifier(winner)
        and not any(isinstance(part, OpenSetClassifier) for part in walk(winner))
    ):
        # It must see the spectra before any step has repaired them.
        first = [steps.pop(0)] if image_tags(steps[0][1]).finds_objects else []
        steps = [*first, ("classifier", OpenSetClassifier(Pipeline(steps)))]
        added.append("An object that is like no class is called unknown, in the test as well.")
    return Pipeline(steps), added
