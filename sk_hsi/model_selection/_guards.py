"""What keeps a search honest: folds that do not leak, and pipelines that keep their images."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_consistent_length

from ..core._blocks import Array
from ..core._classes import Target, has_classes, known_target
from ..core._cube import Cube
from ..core._pixels import Pixels
from ..core._positions import groups_of
from ._block_splits import SpatialKFold, group_k_fold

Split = tuple[Array, Array]


def is_default_cv(cv: Any) -> bool:
    """Tell whether ``cv`` leaves the kind of folds for `safe_splits` to choose."""
    return cv is None or isinstance(cv, Integral)


def safe_splits(
    cv: Any, X: Any, y: Any, target: Target = "auto", **params: Any
) -> tuple[Any, list[Split]]:
    """Return the splitter and its folds. Unless ``cv`` names a splitter, none is random.

    ``target`` is what the estimator predicts. ``params``, such as ``groups``, go to the splitter.
    """
    groups = params.get("groups")
    if getattr(X, "ndim", 2) == 3 or isinstance(X, Cube):
        raise ValueError(
            "X must be a table with one row for each pixel, not a cube. Make X and y with "
            "labelled_pixels(cube, labels)."
        )
    check_consistent_length(X, y, groups)
    if target == "auto":
        target = known_target(X)
    elif isinstance(X, Pixels):
        X = replace(X, target=target)
    if is_default_cv(cv):
        groups = groups_of(X, groups)
        n_groups = 0 if groups is None else len(pd.unique(np.asarray(groups)))
        if n_groups > 1:
            n_splits = int(cv or min(n_groups, 5))
            cv = group_k_fold(y, n_splits, target)
        elif isinstance(X, Pixels):
            cv = SpatialKFold(int(cv or 5))
        else:
            example = "StratifiedKFold()" if has_classes(y, target) else "KFold(shuffle=True)"
            raise ValueError(
                "A random split of pixels overrates every model, and this table has no positions "
                "and fewer than two groups. Pass groups= or Pixels; if the rows really are "
                f"independent, say so with a splitter such as cv={example}."
            )
    cv = check_cv(cv)
    if get_routing_for_object(cv).consumes("split", ["groups"]):
        params["groups"] = groups_of(X, groups)
    splits = [(np.asarray(train), np.asarray(test)) for train, test in cv.split(X, y, **params)]
    if not splits:
        raise ValueError("The cross-validation gave no folds.")
    return cv, splits


def untestable_classes(y: Any, splits: list[Split], target: Target = "auto") -> Array:
    """Return the classes that some fold tests without having trained on them."""
    if not has_classes(y, target):
        return np.arange(0)
    names, classes = np.unique(np.asarray(y).reshape(-1), return_inverse=True)
    missed = np.zeros(len(names), bool)
    for split in splits:
        trained, tested = (np.bincount(classes[rows], minlength=len(names)) for rows in split)
        missed |= (tested > 0) & (trained == 0)
    return names[missed]
