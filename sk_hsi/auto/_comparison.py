"""The comparison of a space's candidates, on the rows that a search may see."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import FitFailedWarning

from .._utils._files import PathLike
from ..core._blocks import Array
from ..core._pixels import Pixels
from ..core._routing import group_params
from ..core._walk import active_steps
from ..diagnosis._diagnose import Diagnosis, diagnose
from ..model_selection import OptunaPipelineSearchCV, PipelineSearchCV
from ..model_selection._base_search import AllFitsFailedError
from ..model_selection._checkpoint import OtherSearchError
from ..model_selection._guards import Split
from ..model_selection._masked_scores import accuracy_with_masks
from ._holdout_split import WHOLE_GROUPS, cubes_without, search_folds
from ._objects import Objects
from ._quick_search import QuickSearchCV
from ._space import as_distributions, as_grid, default_space, expand, last_stage, wants_diagnosis

# For a search that only its timeout ends.
MANY_TRIALS = 100_000


class Compared(NamedTuple):
    """A fitted search, the diagnosis that some candidates start with, and what was done."""

    search: Any
    diagnosis: Diagnosis | None
    notes: list[str]


def _search_notes(search: Any, n_folds: int, fold_kind: str) -> list[str]:
    errors = search.leaderboard()["error"]
    notes = [
        f"{len(errors):,} candidates were compared in {n_folds} folds of {fold_kind}. The "
        "winner's score there is optimistic."
    ]
    notes += getattr(search, "sampling_", [])
    if n_pruned := (errors == "pruned").sum():
        notes.append(f"{n_pruned:,} candidate(s) fell far behind, and were pruned.")
    if n_failed := (~errors.isin(["", "pruned"])).sum():
        notes.append(f"{n_failed:,} candidate(s) failed; the leaderboard gives each cause.")
    return notes


def _fit(search: Any, X: Any, y: Array, groups: Array) -> None:
    """Run the search. Failures go to its leaderboard, unless no candidate is left."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitFailedWarning)
        warnings.filterwarnings("ignore", "One or more of the test scores")
        try:
            search.fit(X, y, **group_params(search, groups))
        except AllFitsFailedError as error:
            cause = str(error).strip().splitlines()[-1]
            raise ValueError(f"Every candidate failed, the last with {cause}") from error
    if np.isnan(search.best_score_):
        cause = next(filter(None, search.leaderboard()["error"]), "")
        raise ValueError(f"Every candidate failed in some fold. {cause}")


@dataclass
class Comparison:
    """The rows that a search sees, those that are held out, and the options of `holdout_search`."""

    X: Any
    y: Array
    groups: Array
    values: bool
    held_out: Any
    n_trials: int | None
    timeout: float | None
    checkpoint: PathLike | None
    max_per_group: int | str | None
    limit: int | None
    buffer: int
    n_jobs: int | None
    seed: int

    def run(self, space: Mapping[str, Any] | None, objects: Objects | None) -> Compared:
        """Search a space, or the default one for these data."""
        if space is not None and (last := last_stage(space)) != self._last_stage():
            raise ValueError(
                f"The space ends in a {last}, but the labels need a {self._last_stage()}."
            )
        for_objects = default_space(objects=True, values=self.values)
        if objects is not None and objects.whole and space in (None, for_objects):
            try:
                return self._by_object(for_objects, objects)
            except OtherSearchError:
                # A stored search of these data may have compared pixel models. It goes on so.
                if space is not None:
                    raise
        default = default_space(isinstance(self.X, Pixels), values=self.values)
        space = default if space is None else space
        diagnosis = self._diagnosis(space)
        search = self._search(space, diagnosis, quick=space == default)
        if isinstance(search, QuickSearchCV) and not self.values:
            search._grouping = self.groups, self.max_per_group
        return self._fitted(search, diagnosis, *self._folds(self.groups))

    def _last_stage(self) -> str:
        return "regressor" if self.values else "classifier"

    def _by_object(self, space: Mapping[str, Any], objects: Objects) -> Compared:
        folds, kind = self._folds(self.groups)
        if kind != WHOLE_GROUPS:
            folds, kind = self._folds(objects.ids)[0], "whole objects, as the groups were too few"
        folds = objects.tested_once(folds, self.y)
        search = self._search(space, None, quick=True)
        return self._fitted(search, None, folds, f"{kind}, counting each object once")

    def _folds(self, groups: Array) -> tuple[list[Split], str]:
        return search_folds(self.X, None if self.values else self.y, groups, self.buffer, self.seed)

    def _diagnosis(self, space: Mapping[str, Any]) -> Diagnosis | None:
        if not wants_diagnosis(space):
            return None
        if not isinstance(self.X, Pixels):
            raise ValueError("The diagnosis needs images. For a table, take it out of the space.")
        return diagnose(cubes_without(self.X, self.held_out))

    def _search(self, space: Mapping[str, Any], diagnosis: Diagnosis | None, quick: bool) -> Any:
        diagnosed = [] if diagnosis is None else active_steps(diagnosis.make_pipeline())
        pipeline, branches = expand(space, diagnosed, self.seed)
        if self.n_trials is None and self.timeout is None:
            kind = QuickSearchCV if quick else PipelineSearchCV
            return kind(pipeline, as_grid(branches), checkpoint=self.checkpoint)
        return OptunaPipelineSearchCV(
            pipeline,
            as_distributions(branches),
            n_trials=MANY_TRIALS if self.n_trials is None else self.n_trials,
            timeout=self.timeout,
            storage=self.checkpoint,
            random_state=self.seed,
        )

    def _fitted(
        self, search: Any, diagnosis: Diagnosis | None, folds: list[Split], kind: str
    ) -> Compared:
        scoring = "neg_root_mean_squared_error" if self.values else accuracy_with_masks
        search.set_params(scoring=scoring, cv=folds, max_per_group=self.limit, n_jobs=self.n_jobs)
        _fit(search, self.X, self.y, self.groups)
        notes = _search_notes(search, len(folds), kind)
        if diagnosis is not None:
            found = ", ".join(diagnosis.defects).replace("_", " ") or "no defect"
            notes.insert(0, f"The diagnosis, without the held-out pixels, found: {found}.")
        return Compared(search, diagnosis, notes)
