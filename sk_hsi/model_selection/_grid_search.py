"""An exhaustive search that shares the work of its candidates."""

import math
import os
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from .._utils._files import PathLike
from .._utils._progress import progress_bar
from ._base_search import BasePipelineSearch
from ._checkpoint import Checkpoint
from ._guards import Split
from ._prefixes import Candidate, Job, Result, branches, evaluate_fold, first_twins
from ._pruning import on_every_fold
from ._workers import Keep, Workers

Batch = dict[int, Candidate]
# By candidate and fold.
Results = dict[tuple[int, int], Result]


def divide(candidates: Batch, n_parts: int) -> list[Batch]:
    """Cut the tree of steps as near to its root as gives about ``n_parts`` subtrees."""
    parts, depth = [candidates], 0
    while len(parts) < n_parts and all(depth < len(c.keys) for c in candidates.values()):
        parts, depth = [branch for part in parts for branch in branches(part, depth)], depth + 1
    return parts


def _run(
    shared: tuple[Job, list[Split]], batch: Batch, fold: int
) -> Iterator[tuple[int, int, Result]]:
    job, splits = shared
    return ((number, fold, result) for number, result in evaluate_fold(job, batch, splits[fold]))


class PipelineSearchCV(BasePipelineSearch):
    """`GridSearchCV` for pipelines, with each shared prefix fitted once a fold and no leaky folds.

    Scores equal `GridSearchCV`'s on the same folds. Memory does not grow with the number of
    candidates. Given `Pixels`, it refuses a pipeline that loses the image before a step that would
    have used it.

    Parameters
    ----------
    estimator : Pipeline
        scikit-learn's or imbalanced-learn's. Any other estimator is one step.
    param_grid : dict or list of dict
    cv : int, splitter, iterable of splits or None, default=None
        None or a number of folds (by default 5) gives `StratifiedGroupKFold` on the groups passed
        to ``fit`` or carried by `Pixels` (for a regressor, `GroupKFold`); without groups,
        `SpatialKFold`; and for a plain table without groups, an error.
    max_per_group : int, optional
        Train on at most this many pixels of each group, in the folds and in the refit. The draw is
        seeded, and a group's classes take turns in it. Every test pixel is still scored.
    n_jobs : int, optional
        Folds go to separate workers. With more workers than folds, the candidates are divided
        as well, and each part fits the steps that they share for itself. Within
        ``joblib.parallel_config(backend="dask")`` the workers are the cluster's, unless this is 1.
    checkpoint : path, optional
        A file that takes each score as soon as it is known. A search that finds scores there
        computes only the rest, and tries again whatever failed. It refuses the scores of other
        data, folds, scoring or candidates.
    progress : bool, default=True
        Show a progress bar in a terminal or notebook.
    scoring, refit, verbose, pre_dispatch, error_score, return_train_score
        As in `GridSearchCV`.

    Attributes
    ----------
    cv_results_ : dict
        As in `GridSearchCV`, and ``error`` holds the traceback of each candidate that failed.
        Times include shared leading steps; other shared work counts for the first to need it.
    best_estimator_, best_index_, best_params_, best_score_
        As in `GridSearchCV`.
    cv_ : splitter
    n_resumed_ : int
        How many scores, one for each candidate and fold, came from the checkpoint.
    twin_of_ : list of int
        For each candidate, the first one whose scores cannot differ from its own. Such twins are
        fitted once.
    capped_rows_ : ndarray or None
        The rows that ``max_per_group`` left for the refit; None if no row was left out.
    untestable_classes_ : ndarray
        Classes that a fold tests without training on them, such as those in a single group.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.pipeline import make_pipeline
    >>> import sk_hsi as hsi
    >>> potatoes = hsi.make_potatoes(12, shape=(12, 12), n_bands=30, random_state=0)
    >>> X, y, groups = hsi.labelled_pixels(potatoes.cubes, potatoes.labels)
    >>> pipe = make_pipeline(hsi.SNV(), hsi.MNF(), GaussianNB())
    >>> search = hsi.PipelineSearchCV(pipe, {"mnf__n_components": [2, 5]}, cv=3).fit(X, y)
    >>> search.cv_
    StratifiedGroupKFold(n_splits=3, random_state=None, shuffle=False)
    """

    _parameter_constraints = {
        **BasePipelineSearch._parameter_constraints,
        "param_grid": [Mapping, list],
        "checkpoint": [str, os.PathLike, None],
    }

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        max_per_group: int | None = None,
        checkpoint: PathLike | None = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
        progress: bool = True,
    ) -> None:
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.param_grid = param_grid
        self.max_per_group = max_per_group
        self.checkpoint = checkpoint
        self.progress = progress

    def _search(self, job: Job, splits: list[Split]) -> tuple[list[dict[str, Any]], list[Result]]:
        grid = list(ParameterGrid(self.param_grid))
        if not grid:
            raise ValueError("The grid has no candidates.")
        candidates = {number: self._candidate(params, job) for number, params in enumerate(grid)}
        results: Results = {}
        keep = None
        if self.checkpoint is not None:
            checkpoint = Checkpoint(
                self.checkpoint,
                data=job.data(),
                folds=splits,
                scoring=(self.scoring, job.error_score, job.train_scores),
                candidates=[candidate.estimator for candidate in candidates.values()],
            )
            results, keep = checkpoint.resume(job.train_scores), checkpoint.add
        # Scores on a sample cannot be ranked beside exact ones, so a search keeps to one kind.
        if all("sampled" in result for result in results.values()):
            job, splits = self._sample(job, splits)
        results = {key: one for key, one in results.items() if ("sampled" in one) == job.is_sample}
        self.n_resumed_ = len(results)
        self.twin_of_ = first_twins(list(candidates.values()))
        distinct = {number: candidates[number] for number in sorted(set(self.twin_of_))}
        n_folds = len(splits)
        with progress_bar("Searching", len(distinct) * n_folds, self.progress) as advance:
            advance(sum(number in distinct for number, _ in results))
            for number, fold in self._fill(job, splits, distinct, results, keep):
                advance(1)
                if self.verbose:
                    scores = results[number, fold]["test_scores"]
                    print(f"[CV {fold + 1}/{n_folds}] {grid[number]}: {scores}")
        listed = []
        for number in self.twin_of_:
            run = takewhile(bool, (results.get((number, fold), {}) for fold in range(n_folds)))
            listed += on_every_fold(list(run), n_folds)
        return grid, listed

    def _sample(self, job: Job, splits: list[Split]) -> tuple[Job, list[Split]]:
        """Return the data and the folds on which the candidates are compared."""
        return job, splits

    def _next_round(
        self, numbers: list[int], splits: list[Split], results: Results
    ) -> dict[int, list[int]]:
        """Return the candidates to run next on each fold; nothing ends the search."""
        missing = {f: [n for n in numbers if (n, f) not in results] for f in range(len(splits))}
        return {fold: waiting for fold, waiting in missing.items() if waiting}

    def _fill(
        self, job: Job, splits: list[Split], candidates: Batch, results: Results, keep: Keep | None
    ) -> Iterator[tuple[int, int]]:
        """Add to ``results`` round by round, and yield the key of each new one."""
        next_round = partial(self._next_round, list(candidates), splits, results)
        if not next_round():
            return
        with Workers((job, splits), self.n_jobs, self.pre_dispatch) as workers:
            while waiting := next_round():
                n_parts = math.ceil(workers.n_workers / len(waiting))
                tasks = [
                    (part, fold)
                    for fold, numbers in waiting.items()
                    for part in divide({n: candidates[n] for n in numbers}, n_parts)
                ]
                for number, fold, result in workers.run(_run, tasks, keep):
                    results[number, fold] = result
                    yield number, fold
