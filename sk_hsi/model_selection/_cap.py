"""A limit on the training pixels of each group."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from ..core._blocks import Array
from ..core._classes import Target, has_classes, known_target, turns
from ..core._positions import groups_of

# The support vector machine's time grows with the square of this.
MAX_TRAINING_ROWS = 20_000


def group_limit(max_per_group: int | str | None, groups: Array) -> int | None:
    """Return the limit on each group's training rows, or None if no group is over it."""
    sizes = np.sort(pd.Series(groups).value_counts(dropna=False).to_numpy())
    if max_per_group == "auto":
        # The most that the larger groups may each keep, once the smaller ones are taken whole.
        left = MAX_TRAINING_ROWS - (sizes.cumsum() - sizes)
        max_per_group = max(int(np.max(left // np.arange(len(sizes), 0, -1))), 1)
    if max_per_group is None:
        return None
    limit = check_scalar(max_per_group, "max_per_group", Integral, min_val=1)
    return limit if limit < sizes[-1] else None


def draw_per_group(groups: Array, classes: Array, limit: int) -> Array:
    """Return the sorted numbers of at most ``limit`` rows of each group.

    Groups and classes are numbered from 0. The classes of a group take turns, so a small defect
    on a large potato is kept whole.
    """
    order = np.random.default_rng(0).permutation(len(groups))
    turn = turns((groups * (classes.max(initial=0) + 1) + classes)[order])
    order = order[turn < limit][np.argsort(turn[turn < limit], kind="stable")]
    return np.sort(order[turns(groups[order]) < limit])


def cap_rows(
    row_sets: list[Array], X: Any, y: Any, groups: Any, limit: int, target: Target = "auto"
) -> list[Array]:
    """Thin each set of row numbers to at most ``limit`` rows of each group."""
    if (groups := groups_of(X, groups)) is None:
        raise ValueError("max_per_group needs groups. Pass groups=, or use labelled_pixels.")
    by_class = has_classes(y, known_target(X) if target == "auto" else target)
    groups, classes = (
        pd.factorize(np.asarray(values).reshape(-1), use_na_sentinel=False)[0]
        for values in (groups, y if by_class else np.zeros(len(groups)))
    )
    every_row = np.arange(len(groups))
    return [
        every_row[rows][draw_per_group(groups[rows], classes[rows], limit)] for rows in row_sets
    ]
