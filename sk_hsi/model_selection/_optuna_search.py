"""A search that lets Optuna choose which candidates are worth their time."""

import os
from collections.abc import Mapping
from numbers import Integral, Real
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._utils._progress import progress_bar
from ..core._sklearn import HasMethods, Interval, StrOptions
from ._base_search import BasePipelineSearch
from ._fingerprint import fingerprint
from ._guards import Split
from ._prefixes import Job, Result, first_twins, score_of
from ._pruning import on_every_fold
from ._space import Space
from ._study import Outcome, Trials, open_study, reading_study
from ._trials import TrialScorer, run_trial
from ._workers import Workers

# How many trials must have run every fold before any is pruned.
N_UNPRUNED = 5
# How many candidates are built before the first trial, to meet a mistake in the space early.
N_CHECKED = 50


def pruning_thresholds(outcomes: list[Outcome], n_folds: int) -> list[float]:
    """Return, for each fold, the mean score so far below which a trial stops.

    It is the median of the whole trials on the same folds, since folds differ more than candidates
    do. One fold is too little to go by, unless there are only two.
    """
    whole = [o.scores for o in outcomes if len(o.scores) == n_folds and np.isfinite(o.scores).all()]
    thresholds = np.full(n_folds, -np.inf)
    if len(whole) >= N_UNPRUNED:
        judged = slice(1 if n_folds > 2 else 0, -1)
        means = [[np.mean(scores[: fold + 1]) for fold in range(n_folds)] for scores in whole]
        thresholds[judged] = np.median(means, axis=0)[judged]
    return thresholds.tolist()


class OptunaPipelineSearchCV(BasePipelineSearch):
    """`PipelineSearchCV` for spaces too large to try whole: Optuna chooses the candidates.

    No candidate is tried twice, poor ones stop after a few folds, and the steps that trials start
    with are fitted once a fold while they fit in ``cache_size``.

    Parameters
    ----------
    estimator : Pipeline
    space : dict or list of dict
        Any grid. A parameter may also take a ``range`` or a SciPy distribution, and a step's choice
        may be a pair, ``(estimator, its own space)``.
    n_trials : int, default=50
        How many candidates to try, counting those already in ``storage``.
    timeout : float, optional
        Seconds after which no new trial starts. Running trials and the refit still finish.
    prune : bool, default=True
        Stop a trial whose mean so far is below the median of the whole trials on the same folds.
    sampler : {"tpe", "random"} or an Optuna sampler, default="tpe"
    storage : path, optional
        A file in which to keep the study, so as to resume it or share it between processes: SQLite
        if it ends in ``.db``, ``.sqlite`` or ``.sqlite3``, and otherwise a journal. A resumed
        search first repeats the trials that failed.
    cache_size : float, default=1024
        Megabytes of transformed rows that each process may keep.
    random_state : int, RandomState or None, default=0
        Seeds a sampler given by name. The trials also depend on the number of workers.
    n_jobs : int, optional
        How many trials run at once.
    cv, max_per_group, progress, verbose, pre_dispatch, error_score, return_train_score
        As in `PipelineSearchCV`.
    scoring, refit
        As in `GridSearchCV`. With several metrics, ``refit`` names the one to maximise.

    Attributes
    ----------
    cv_results_ : dict
        As in `PipelineSearchCV`, a row for each trial. ``pruned`` tells which stopped early: they
        have NaN for the other folds and for the mean, and rank last.
    best_estimator_, best_index_, best_params_, best_score_, cv_, capped_rows_, untestable_classes_
        As in `PipelineSearchCV`.
    n_resumed_ : int
        How many fold scores were in ``storage`` already, not counting trials that failed.
    study_ : optuna.Study

    References
    ----------
    Akiba, Sano, Yanase, Ohta and Koyama, "Optuna: a next-generation hyperparameter optimization
    framework", KDD 2019.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.pipeline import make_pipeline
    >>> import sk_hsi as hsi
    >>> potatoes = hsi.make_potatoes(12, shape=(12, 12), n_bands=30, random_state=0)
    >>> X, y, groups = hsi.labelled_pixels(potatoes.cubes, potatoes.labels)
    >>> pipe = make_pipeline(hsi.SNV(), hsi.MNF(), GaussianNB())
    >>> space = {"mnf": ["passthrough", (hsi.MNF(), {"n_components": range(2, 20)})]}
    >>> search = hsi.OptunaPipelineSearchCV(pipe, space, n_trials=8, cv=3)
    >>> len(search.fit(X, y).leaderboard())
    8
    """

    _parameter_constraints = {
        **BasePipelineSearch._parameter_constraints,
        "space": [Mapping, list],
        "n_trials": [Interval(Integral, 1, None, closed="left")],
        "timeout": [Interval(Real, 0, None, closed="neither"), None],
        "prune": ["boolean"],
        "sampler": [StrOptions({"tpe", "random"}), HasMethods("sample_independent")],
        "storage": [str, os.PathLike, None],
        "cache_size": [Interval(Real, 0, None, closed="left")],
        "random_state": ["random_state"],
    }
    _prunes = True

    def __init__(
        self,
        estimator: Any,
        space: Any,
        *,
        n_trials: int = 50,
        timeout: float | None = None,
        prune: bool = True,
        sampler: Any = "tpe",
        storage: Any = None,
        cache_size: float = 1024,
        random_state: Any = 0,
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
        self.space = space
        self.n_trials = n_trials
        self.timeout = timeout
        self.prune = prune
        self.sampler = sampler
        self.storage = storage
        self.cache_size = cache_size
        self.random_state = random_state
        self.max_per_group = max_per_group
        self.progress = progress

    def _search(self, job: Job, splits: list[Split]) -> tuple[list[dict[str, Any]], list[Result]]:
        deadline = perf_counter() + (self.timeout or np.inf)
        space = Space(self.space)
        random = np.random.default_rng(0)
        for _ in range(int(min(N_CHECKED, 5 * space.size))):
            self._candidate(space.params(space.complete({}, random)), job)
        self.study_ = open_study(self.storage, self._fingerprints(job, splits, space))
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        with reading_study(self.storage):
            trials = Trials(self.study_, space, self.sampler, seed)
            self.n_resumed_ = trials.count_stored(job.train_scores)
        scorer = TrialScorer(job, splits, self._metric(), int(self.cache_size * 2**20))
        goal = int(min(self.n_trials, space.size))
        with (
            Workers(scorer, self.n_jobs, self.pre_dispatch) as workers,
            progress_bar("Searching", goal, self.progress) as advance,
        ):
            n_shown = 0
            while (n_taken := len(trials.taken())) < goal:
                advance(n_taken - n_shown)
                n_shown = n_taken
                self._run_round(trials, workers, min(workers.n_workers, goal - n_taken))
                if perf_counter() >= deadline:
                    break
        outcomes = trials.finished()
        if not outcomes:
            raise ValueError("Other processes took all of n_trials, and none has finished yet.")
        results = [r for one in outcomes for r in on_every_fold(one.results, len(splits))]
        tried = [space.params(outcome.decisions) for outcome in outcomes]
        self.twin_of_ = first_twins([self._candidate(params, job) for params in tried])
        return tried, results

    def _fingerprints(self, job: Job, splits: list[Split], space: Space) -> dict[str, str]:
        parts = {
            "data": job.data(),
            "folds": splits,
            "pipeline": self.estimator,
            "space": space.describe(),
            "scoring": (self.scoring, self._metric(), self.error_score, self.return_train_score),
        }
        return {} if self.storage is None else {k: fingerprint(v) for k, v in parts.items()}

    def _run_round(self, trials: Trials, workers: Workers, n_trials: int) -> None:
        """Run a trial on each worker. Waiting for all keeps the search independent of timing."""
        job, n_folds = workers.shared.job, self.n_splits_
        thresholds = pruning_thresholds(trials.finished() if self.prune else [], n_folds)
        running: dict[int, Any] = {}
        tasks = []
        try:
            while len(running) < n_trials and (trial := trials.ask()) is not None:
                running[trial.number] = trial
                candidate = self._candidate(trials.space.params(trial.params), job)
                tasks.append((trial.number, candidate, thresholds, workers.on_dask))
            for number, results in workers.run(run_trial, tasks):
                scores = [score_of(result, self._metric()) for result in results]
                trial = running.pop(number)
                trials.tell(trial, results, scores, len(scores) == n_folds)
                if self.verbose:
                    print(f"[Trial {number}] {trials.space.params(trial.params)}: {scores}")
        finally:
            for trial in running.values():
                trials.abandon(trial)

    def _choose(self, metric: str) -> None:
        if np.isnan(self.cv_results_[f"mean_test_{metric}"]).all():
            raise ValueError("No trial has a score on every fold. Try error_score='raise'.")
        super()._choose(metric)
        if self.cv_results_["pruned"][self.best_index_]:
            raise ValueError("refit chose a pruned trial. Skip NaN scores, as np.nanargmax does.")
