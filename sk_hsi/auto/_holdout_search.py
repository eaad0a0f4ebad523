"""Choose a pipeline, test it on groups that had no part in the choice, and train it on all."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from imblearn.pipeline import Pipeline
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_consistent_length, check_scalar, column_or_1d

from .._utils._files import PathLike
from .._utils._text import plural
from ..core._blocks import Array, check_finite
from ..core._classes import Target, known_target, names_of, require_classes, target_kind
from ..core._pixels import Pixels, unit_of
from ..core._positions import beyond_buffer, blocks_of, groups_of, several_groups
from ..core._routing import group_params
from ..core._sklearn import take_rows
from ..core._training import fit_model
from ..core._walk import active_steps
from ..model_selection._cap import cap_rows, group_limit
from ..model_selection._evaluate import report_on_folds
from ..model_selection._guards import Split
from ._comparison import Compared, Comparison
from ._holdout_split import TooFewGroupsError, held_out_rows, other_outer_folds
from ._objects import for_objects, objects_under, with_objects_apart
from ._outcome import SearchOutcome

MAX_CLASSES = 1000
FEW_GROUPS = 10


def _groups(X: Any, groups: Any, buffer: int, notes: list[str]) -> Array:
    if (groups := several_groups(X, groups)) is not None:
        return groups
    if not isinstance(X, Pixels):
        raise ValueError("A table needs groups that tell which rows come from the same sample.")
    notes.append("The labels form one group, so square blocks serve as the groups.")
    return blocks_of(X, None, buffer)


def _split_values(X: Any, y: Array, groups: Array, buffer: int, seed: int) -> tuple[Array, Array]:
    if not np.ptp(y):
        raise ValueError(f"Every value is {y[0]:g}, so there is nothing to predict.")
    held = held_out_rows(np.zeros(len(y)), groups, seed)
    train = beyond_buffer(X, held, buffer)
    if not held.any() or len(train) < 2:
        raise ValueError("Too few groups have values to hold some out and train on the rest.")
    return train, np.flatnonzero(held)


def _split_classes(X: Any, y: Array, groups: Array, buffer: int, seed: int) -> tuple[Array, Array]:
    if not 2 <= (n_classes := len(np.unique(y))) <= MAX_CLASSES:
        raise ValueError(f"The labels hold {n_classes:,} class(es), not 2 to {MAX_CLASSES:,}.")
    held = held_out_rows(y, groups, seed)
    train = beyond_buffer(X, held, buffer)
    if len(np.unique(y[held])) < 2:
        message = (
            f"Of the {len(pd.unique(groups))} groups, too few can be held out to test two classes "
            "and still leave a third of every class to train on. Label each class in more groups."
        )
        if isinstance(X, Pixels):
            message += (
                " Or, for a score that holds within these images only, set the groups to 'object' "
                "or 'block'."
            )
        raise ValueError(message)
    if len(np.unique(y[train])) < 2:
        raise ValueError(f"A buffer of {buffer} pixels leaves too little to train on.")
    return train, np.flatnonzero(held)


def _split_notes(
    y: Array, groups: Array, splits: list[Split], names: Mapping[Any, str] | None, units: str
) -> list[str]:
    """Say what was held out. ``names`` is None if ``y`` holds values."""
    tested = np.concatenate([test for _, test in splits])
    n_held = len(pd.unique(groups[tested]))
    held = f"{n_held:,} of {len(pd.unique(groups)):,} groups ({len(tested):,} {units})"
    if len(splits) > 1:
        notes = [
            f"The score is from {held}, in {len(splits)} nested folds: each was tested on the "
            "winner of a search that never saw it. The leaderboard and the model are from the "
            "first of these searches."
        ]
    else:
        notes = [f"The score is from {held}, held out before any pipeline was chosen or trained."]
        if n_between := len(y) - sum(map(len, splits[0])):
            notes.append(f"{n_between:,} pixels close to them were kept out of the search as well.")
    if n_held < FEW_GROUPS:
        notes.append("So few groups give a rough score.")
    if names is not None and len(untested := np.setdiff1d(y, y[tested])):
        listed = "; ".join(names_of(untested, names))
        notes.append(f"The score says nothing of classes that had no group to spare: {listed}.")
    return notes


def _checkpoint_of(checkpoint: PathLike | None, fold: int) -> PathLike | None:
    if checkpoint is None or fold == 0:
        return checkpoint
    path = Path(checkpoint)
    return path.with_name(f"{path.stem}.fold{fold + 1}{path.suffix}")


class _Chosen(NamedTuple):
    """A search on one split, and its winner as it is tested: fitted on the search's rows alone."""

    compared: Compared
    unfitted: Pipeline
    tested: Pipeline
    whole_objects: bool


def holdout_search(
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    space: Mapping[str, Any] | None = None,
    target: Target = "auto",
    objects: bool | str = "auto",
    nested: bool | str = "auto",
    n_trials: int | None = None,
    timeout: float | None = None,
    checkpoint: PathLike | None = None,
    max_per_group: int | str | None = "auto",
    buffer: int = 3,
    class_names: Mapping[Any, str] | None = None,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> SearchOutcome:
    """Search a space of pipelines, and score the winner on groups that the search never saw.

    Groups with about a quarter of each class are held out. The rest are diagnosed and searched in
    three folds. The winner is tested once on the held-out groups, then trained on all groups. If
    the groups are few, each is held out in turn, with another search. A labelled pixel that a
    pipeline masks is an error, in the search as in the test.

    Parameters
    ----------
    X : Pixels or array-like of shape (n_pixels, n_bands)
    y : array-like of shape (n_pixels,)
    groups : array-like of shape (n_pixels,), optional
        By default those that `Pixels` carries, or blocks if it has only one. A table needs them.
    space : dict, optional
        As from `read_space`; by default `default_space`. In that one, candidates are ranked on at
        most 10,000 test rows of each fold, and those far behind after a fold are pruned.
    target : {"auto", "classes", "values"}, default="auto"
        What ``y`` holds; "auto" asks if whole numbers could be either. For values, regressors are
        ranked by their root mean squared error, and rows with NaN are left out.
    objects : "auto", "whole" or bool, default="auto"
        Whether the labels lie on objects on a belt or a tray; "auto" looks at the images. If so,
        the model masks the belt. If each object also has one class, the model gives one class or
        "unknown" to each, and the default space is that for objects, scored by object.
        "whole" says that both hold.
    nested : "auto" or bool, default="auto"
        Whether the other groups are held out in turn too, each third with a search of its own.
        "auto" does so if fewer than ten groups are held out, as their score alone would depend
        much on the seed. The searches share the timeout, and each has a checkpoint of its own.
    n_trials : int, optional
    timeout : float, optional
        With either, Optuna samples the space, for so many trials or seconds. With neither, every
        candidate is tried.
    checkpoint : path, optional
        Keeps finished work, so that the same call can resume.
    max_per_group : int, "auto" or None, default="auto"
        The most training rows from each group. "auto" keeps their sum within 20,000. Held-out rows
        are never left out.
    buffer : int, default=3
        No training pixel lies within this many rows and columns of a test pixel in its image.
    class_names : dict, optional
    n_jobs : int, optional
    random_state : int, default=0
        For the split, the folds and every step that draws at random.

    Returns
    -------
    SearchOutcome

    References
    ----------
    Cawley and Talbot, "On over-fitting in model selection and subsequent selection bias in
    performance evaluation", JMLR, 2010.

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> potatoes = hsi.make_potatoes(12, shape=(12, 12), n_bands=20, random_state=0)
    >>> X, y, _ = hsi.labelled_pixels(potatoes.cubes, potatoes.labels)
    >>> space = {"pipeline": [{"scatter": ["none", "SNV"], "classifier": "PLSDAClassifier"}]}
    >>> outcome = hsi.holdout_search(X, y, space=space)
    >>> len(outcome.search.leaderboard()), outcome.accuracy.overlap
    (2, 0.0)
    """
    seed = check_scalar(random_state, "random_state", Integral, min_val=0, max_val=2**32 - 1)
    check_scalar(buffer, "buffer", Integral, min_val=0)
    if nested not in ("auto", True, False):
        raise ValueError(f"nested must be 'auto', True or False, not {nested!r}.")
    notes: list[str] = []
    units = plural(unit_of(X))
    check_consistent_length(X, y, groups)
    target = target_kind(y, known_target(X) if target == "auto" else target, groups_of(X, groups))
    values = target == "values"
    y = column_or_1d(y, dtype=float) if values else require_classes(y)
    labelled = np.flatnonzero(~pd.isna(y))
    if len(labelled) < len(y):
        notes.append(f"{len(y) - len(labelled):,} {units} have no value, and were left out.")
        X, y = take_rows(X, labelled), y[labelled]
        groups = None if groups is None else take_rows(groups, labelled)
    if not isinstance(X, Pixels):
        check_finite(np.asarray(X, float))
    groups = _groups(X, groups, buffer, notes)
    limit = group_limit(max_per_group, groups)
    if isinstance(X, Pixels):
        # A step that makes folds of its own reads the groups there.
        X = replace(X, groups=groups)
    splits = [(_split_values if values else _split_classes)(X, y, groups, buffer, seed)]
    held = splits[0][1]
    if len(pd.unique(groups[held])) < FEW_GROUPS if nested == "auto" else nested:
        splits += other_outer_folds(X, None if values else y, groups, held, buffer, seed)

    def trained(model: Pipeline, rows: Array) -> Pipeline:
        rows = rows if limit is None else cap_rows([rows], X, y, groups, limit, target)[0]
        params = group_params(model, groups[rows])
        return fit_model(clone(model), take_rows(X, rows), y[rows], **params)

    def choose(fold: int) -> _Chosen:
        train, test = splits[fold]
        seen = take_rows(X, train)
        found = objects_under(seen, y[train], groups[train], objects, values)
        compared = Comparison(
            X=seen,
            y=y[train],
            groups=groups[train],
            values=values,
            held_out=take_rows(X, test),
            n_trials=n_trials,
            timeout=None if timeout is None else timeout / len(splits),
            checkpoint=_checkpoint_of(checkpoint, fold),
            max_per_group=max_per_group,
            limit=limit,
            buffer=buffer,
            n_jobs=n_jobs,
            seed=seed,
        ).run(space, found)
        tested = compared.search.best_estimator_
        winner = Pipeline(active_steps(tested))
        if found is not None:
            winner, added = for_objects(winner, found.whole)
            tested = trained(winner, train) if added else tested
            compared.notes.extend(added)
        return _Chosen(compared, winner, tested, found is not None and found.whole)

    first = choose(0)
    models = {0: first.tested}
    for fold in range(1, len(splits)):
        # A fold that leaves too few groups to search is not tested, and the notes do not count it.
        with suppress(TooFewGroupsError):
            models[fold] = choose(fold).tested
    splits = [splits[fold] for fold in models]
    if first.whole_objects:
        X = with_objects_apart(X, np.concatenate([test for _, test in splits]))
    frozen = [FrozenEstimator(model) for model in models.values()]
    accuracy = report_on_folds(frozen, X, y, splits, groups, class_names)
    accuracy = replace(accuracy, rows=labelled[accuracy.rows])
    model = trained(first.unfitted, np.arange(len(y)))
    notes += _split_notes(y, groups, splits, None if values else class_names or {}, units)
    notes += first.compared.notes
    notes.append(
        "The final model is the winner trained again on all groups, held-out ones included, so it "
        "cannot be tested on these labels."
    )
    if limit is not None:
        notes.append(f"The winner was trained on at most {limit:,} {units} of each group.")
    search, diagnosis, _ = first.compared
    folds = [(labelled[train], labelled[test]) for train, test in splits]
    return SearchOutcome(model, accuracy, search, *folds[0], diagnosis, limit, notes, folds)
