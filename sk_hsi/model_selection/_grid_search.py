"""An exhaustive search that shares the work of its candidates."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.model_selection import ParameterGrid
from sklearn.utils.parallel import Parallel, delayed

from ..core._progress import progress_bar
from ._base_search import BasePipelineSearch
from ._guards import Split
from ._prefixes import Candidate, Job, Result, branches, evaluate_fold

Batch = dict[int, Candidate]


def divide(candidates: Batch, n_parts: int) -> list[Batch]:
    """Cut the tree of steps as near to its root as gives about ``n_parts`` subtrees."""
    parts, depth = [candidates], 0
    while len(parts) < n_parts and all(depth < len(c.keys) for c in candidates.values()):
        parts, depth = [branch for part in parts for branch in branches(part, depth)], depth + 1
    return parts


def _run(job: Job, batch: Batch, fold: int, split: Split) -> list[tuple[int, int, Result]]:
    return [(number, fold, result) for number, result in evaluate_fold(job, batch, split)]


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
        to ``fit`` or carried by `Pixels`; without groups, `SpatialKFold`; and for a plain table
        without groups, an error.
    max_per_group : int, optional
        Train on at most this many pixels of each group, in the folds and in the refit. The draw is
        seeded, and a group's classes take turns in it. Every test pixel is still scored.
    n_jobs : int, optional
        Folds go to separate workers. With more workers than folds, the tree of steps is cut as
        well, and each part fits the shared trunk for itself.
    progress : bool, default=True
        Show a progress bar in a terminal or notebook.
    scoring, refit, verbose, pre_dispatch, error_score, return_train_score
        As in `GridSearchCV`.

    Attributes
    ----------
    cv_results_ : dict
        As in `GridSearchCV`, where times are those of the candidate run alone, and ``error`` holds
        the traceback of each candidate that failed.
    best_estimator_, best_index_, best_params_, best_score_
        As in `GridSearchCV`.
    cv_ : splitter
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
        self.progress = progress

    def _search(self, job: Job, splits: list[Split]) -> tuple[list[dict[str, Any]], list[Result]]:
        grid = list(ParameterGrid(self.param_grid))
        if not grid:
            raise ValueError("The grid has no candidates.")
        candidates = {number: self._candidate(params, job) for number, params in enumerate(grid)}
        results = {}
        with progress_bar("Searching", len(grid) * len(splits), self.progress) as advance:
            for number, fold, result in self._results(job, candidates, splits):
                results[number, fold] = result
                advance(1)
                if self.verbose:
                    print(f"[CV {fold + 1}/{len(splits)}] {grid[number]}: {result['test_scores']}")
        return grid, [results[key] for key in sorted(results)]

    def _results(
        self, job: Job, candidates: Batch, splits: list[Split]
    ) -> Iterator[tuple[int, int, Result]]:
        n_workers = effective_n_jobs(self.n_jobs)
        if n_workers == 1:
            for fold, split in enumerate(splits):
                yield from ((n, fold, r) for n, r in evaluate_fold(job, candidates, split))
            return
        parts = divide(candidates, -(-n_workers // len(splits)))
        parallel = Parallel(
            self.n_jobs, return_as="generator_unordered", pre_dispatch=self.pre_dispatch
        )
        for done in parallel(
            delayed(_run)(job, part, *fold) for fold in enumerate(splits) for part in parts
        ):
            yield from done
