"""Score many pipelines on one fold, fitting the steps that they start with only once."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from traceback import format_exc
from typing import Any

import cloudpickle
import joblib
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._utils._shared_work import SharedWork, offering
from ..core._blocks import Array
from ..core._pixels import Pixels
from ..core._routing import Sources, step_sources
from ..core._runner import Rows
from ..core._sklearn import (
    BaseScorer,
    PassthroughScorer,
    check_method_params,
    named_scorers,
    routing_enabled,
    score,
    take_fold,
    take_rows,
)
from ..core._training import Training
from ..core._walk import active_steps, may_mask
from ..preprocessing._bands import keeps_every_band
from ._guards import Split
from ._masked_scores import accuracy_with_masks, counting_masks

# What scikit-learn's own searches record for one candidate on one fold.
Result = dict[str, Any]


def _is_number(value: Any) -> bool:
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63)


def _is_score(value: Any) -> bool:
    if isinstance(value, dict):
        return len(value) > 0 and all(map(_is_number, value.values()))
    return _is_number(value)


def is_result(value: Any, train_scores: bool) -> bool:
    """Tell whether what was read from a file has the form of a result."""
    return (
        isinstance(value, dict)
        and _is_number(value.get("fit_time"))
        and _is_number(value.get("score_time"))
        and _is_score(value.get("test_scores"))
        and (not train_scores or _is_score(value.get("train_scores")))
        and "fit_error" in value
        and isinstance(value["fit_error"], str | None)
        and isinstance(value.get("score_error"), str | None)
    )


def error_of(result: Result) -> str | None:
    """Return the traceback of a failure to fit or to score, if there was one."""
    return result["fit_error"] or result.get("score_error")


def score_of(result: Result, metric: Any) -> float:
    """Return the score that the search maximises."""
    scores = result["test_scores"]
    if not isinstance(scores, dict):
        return float(scores)
    if not isinstance(metric, str) or metric not in scores:
        raise ValueError(
            f"With several metrics, refit must name one of {list(scores)} to maximise."
        )
    return float(scores[metric])


@dataclass
class Job:
    """What all the folds of a search share."""

    X: Any
    y: Any
    scorer: Any
    error_score: Any
    train_scores: bool = False
    fit_params: dict[str, Any] = field(default_factory=dict)
    score_params: dict[str, Any] = field(default_factory=dict)
    # Whether the data or the folds are only a sample of those that the search was given.
    is_sample: bool = False
    # For a last step that makes folds of its own.
    groups: Array | None = None

    def data(self) -> tuple[Any, ...]:
        """Return the data that the scores depend on, for a stored search's fingerprint."""
        data = self.X, self.y, self.fit_params
        # Without routing, the scorer's parameters follow from the fit parameters.
        return (*data, self.score_params) if routing_enabled() and self.score_params else data

    def scored_rows(self, split: Split) -> dict[str, Array]:
        """Return the test rows, and the training rows if they are scored too."""
        train, test = split
        return {"test": test, "train": train} if self.train_scores else {"test": test}


class Candidate:
    """An unfitted estimator as a list of steps, each with a key that is equal for equal steps.

    An estimator that cannot be divided into steps is a single step. Candidates of the same
    ``identity`` are twins: their scores cannot differ.
    """

    def __init__(self, estimator: Any, job: Job) -> None:
        self.estimator = estimator
        self.pairwise = get_tags(estimator).input_tags.pairwise
        sources = None
        if isinstance(estimator, Pipeline):
            sources = step_sources(estimator, job.fit_params, job.score_params)
        self.divided = sources is not None
        self.steps = active_steps(estimator) if self.divided else [("", estimator)]
        self.sources = sources or [{name: name for name in job.fit_params}]
        by_predictions = self.divided and _needs_only_predictions(job.scorer, job.score_params)
        if by_predictions and isinstance(job.X, Pixels):
            kept = [n for n, (_, step) in enumerate(self.steps[:-1]) if not keeps_every_band(step)]
            self.steps = [self.steps[n] for n in [*kept, -1]]
            self.sources = [self.sources[n] for n in [*kept, -1]]
        # A precomputed kernel is cut into other folds than a table, so the two share no step.
        self.keys = [
            (self.pairwise, tuple(own.items()), joblib.hash(cloudpickle.dumps(step)))
            for (_, step), own in zip(self.steps, self.sources, strict=True)
        ]
        # A user's own scorer sees the whole pipeline, with the names of its steps.
        self.identity = tuple(self.keys), None if by_predictions else tuple(dict(self.steps))

    def advance(self, stage: "Stage", work: SharedWork | None = None) -> "Stage":
        """Fit the step that follows a stage."""
        depth = len(stage.fitted)
        step = clone(self.steps[depth][1])
        with offering(step, work or SharedWork([step])):
            return stage.after(step, self.sources[depth], depth + 1 == len(self.steps))

    def assemble(self, fitted: tuple[Any, ...]) -> Any:
        """Return the whole estimator, made of these fitted steps."""
        if not self.divided:
            return fitted[0]
        by_name = dict(zip(dict(self.steps), fitted, strict=True))
        pipeline = copy.copy(self.estimator)
        pipeline.steps = [(name, by_name.get(name, step)) for name, step in pipeline.steps]
        return pipeline


def first_twins(candidates: Sequence[Candidate]) -> list[int]:
    """Return for each candidate the number of the first that is its twin, which may be its own."""
    firsts: dict[Hashable, int] = {}
    return [firsts.setdefault(one.identity, number) for number, one in enumerate(candidates)]


@dataclass
class Stage:
    """A fold's data after some fitted steps."""

    training: Training
    # The test rows, and the training rows too if they are scored. Samplers leave these alone.
    scored: list[Rows]
    fitted: tuple[Any, ...] = ()
    fit_time: float = 0.0
    score_time: float = 0.0

    def private_copy(self) -> "Stage":
        """Protect tables from steps that work in place. `Pixels` are read-only already."""

        def own(table: Any) -> Any:
            return table if isinstance(table, Pixels) else copy.deepcopy(table)

        scored = [rows._replace(table=own(rows.table)) for rows in self.scored]
        return replace(self, training=self.training._replace(X=own(self.training.X)), scored=scored)

    def after(self, step: Any, sources: Sources, is_last: bool) -> "Stage":
        """Fit a step, and return the stage that follows."""
        scored, start = self.scored, perf_counter()
        training = self.training.through(step, sources, is_last)
        fitted_at = perf_counter()
        if is_last:
            scored = [rows.unmasked_for(step) for rows in scored]
        elif not hasattr(step, "fit_resample"):
            scored = [rows.through(step) for rows in scored]
        times = (self.fit_time + fitted_at - start, self.score_time + perf_counter() - fitted_at)
        return Stage(training, scored, (*self.fitted, step), *times)


def _needs_only_predictions(scorer: Any, params: dict[str, Any]) -> bool:
    """Tell whether a scorer gives the same for the last step on transformed rows."""
    if scorers := named_scorers(scorer):
        return all(_needs_only_predictions(one, params) for one in scorers.values())
    if isinstance(scorer, PassthroughScorer):
        # The pipeline's own score method routes the metadata to its last step.
        return not (params and routing_enabled())
    return isinstance(scorer, BaseScorer) or scorer is accuracy_with_masks


def _try_scorer(job: Job, *arguments: Any, **params: Any) -> tuple[Any, str | None]:
    """Return the scores, and the cause if any is ``error_score``: scikit-learn only warns of it."""
    cause = None
    try:
        scores = job.scorer(*arguments, **params)
    except Exception:
        if job.error_score == "raise":
            raise
        scores, cause = job.error_score, format_exc()
    if named_scorers(job.scorer) and cause is None:
        # A metric that failed has its traceback in place of a score.
        causes = {name: value for name, value in scores.items() if isinstance(value, str)}
        scores |= dict.fromkeys(causes, job.error_score)
        cause = next(iter(causes.values()), None)
    if cause:
        warnings.warn(f"Scoring failed, so the score is {job.error_score}:\n{cause}", stacklevel=2)
    # scikit-learn checks that they are numbers.
    return score(None, None, None, lambda *_: scores, None), cause


def score_stage(job: Job, candidate: Candidate, stage: Stage, split: Split) -> Result:
    """Return the record of a candidate whose last step is fitted."""
    result: Result = {"fit_error": None, "fit_time": stage.fit_time, "score_time": stage.score_time}
    if job.is_sample:
        result["sampled"] = True
    scored = zip(job.scored_rows(split).items(), stage.scored, strict=True)
    for (key, rows), (table, masked) in scored:
        estimator, start = stage.fitted[-1], perf_counter()
        if not _needs_only_predictions(job.scorer, job.score_params):
            estimator = candidate.assemble(stage.fitted)
            table, _ = take_fold(candidate.estimator, job.X, None, rows, split[0])
        y = [] if job.y is None else [take_rows(job.y, rows)]
        params = check_method_params(job.X, job.score_params, rows)
        estimator = counting_masks(estimator, masked, y[0] if y else None, job.y)
        result[f"{key}_scores"], cause = _try_scorer(job, estimator, table, *y, **params)
        result["score_error"] = result.get("score_error") or cause
        if key == "test":
            result["score_time"] = stage.score_time + perf_counter() - start
    return result


def failed(job: Job, cause: str) -> Result:
    """Return the record of a fit that raised."""
    metrics = named_scorers(job.scorer)
    scores = dict.fromkeys(metrics, job.error_score) if metrics else job.error_score
    times = {"fit_time": 0.0, "score_time": 0.0}
    return {"fit_error": cause, "test_scores": scores, "train_scores": scores, **times}


def branches(candidates: Mapping[int, Candidate], depth: int) -> list[dict[int, Candidate]]:
    """Group candidates by their step at this depth."""
    groups: dict[Any, dict[int, Candidate]] = defaultdict(dict)
    for number, candidate in candidates.items():
        groups[candidate.keys[depth], depth + 1 == len(candidate.keys)][number] = candidate
    return list(groups.values())


def _with_shared_work(
    candidates: Mapping[int, Candidate], depth: int
) -> list[tuple[dict[int, Candidate], SharedWork]]:
    """Return the `branches`, those of one class of step together and with the work they share."""
    kinds: dict[Any, list[dict[int, Candidate]]] = defaultdict(list)
    for group in branches(candidates, depth):
        first = next(iter(group.values()))
        step = first.steps[depth][1]
        # A step that masks would train on rows of its own.
        alone = len(kinds) if may_mask(step) else None
        kinds[type(step), tuple(first.sources[depth].items()), alone].append(group)
    found = []
    for groups in kinds.values():
        work = SharedWork([next(iter(group.values())).steps[depth][1] for group in groups])
        found += [(group, work) for group in groups]
    return found


def first_stage(job: Job, candidate: Candidate, split: Split) -> Stage:
    """Return a fold's rows before any step. Of a precomputed kernel, the training columns."""
    estimator, train = candidate.estimator, split[0]
    params = check_method_params(job.X, job.fit_params, train)
    X, y = take_fold(estimator, job.X, job.y, train)
    scored_rows = job.scored_rows(split).values()
    scored = [Rows.of(take_fold(estimator, job.X, None, rows, train)[0]) for rows in scored_rows]
    groups = None if job.groups is None else job.groups[train]
    return Stage(Training(X, y, params, groups), scored)


def evaluate_fold(
    job: Job, candidates: Mapping[int, Candidate], split: Split
) -> Iterator[tuple[int, Result]]:
    """Yield each candidate's number and result.

    The tree of steps is walked depth first, so the only data held are those of the points at which
    the current path branches, however many candidates there are.
    """
    waiting = []
    for pairwise in (False, True):
        if alike := {n: one for n, one in candidates.items() if one.pairwise == pairwise}:
            stage = first_stage(job, next(iter(alike.values())), split)
            waiting.append((stage, _with_shared_work(alike, 0)))
    while waiting:
        stage, siblings = waiting.pop()
        group, work = siblings.pop(0)
        if siblings:
            waiting.append((stage, siblings))
            stage = stage.private_copy()
        candidate, depth = next(iter(group.values())), len(stage.fitted)
        is_last = depth + 1 == len(candidate.steps)
        try:
            stage = candidate.advance(stage, work)
        except Exception:
            if job.error_score == "raise":
                raise
            cause = format_exc()
            yield from ((number, failed(job, cause)) for number in group)
            continue
        if is_last:
            yield from ((n, score_stage(job, one, stage, split)) for n, one in group.items())
        else:
            waiting.append((stage, _with_shared_work(group, depth + 1)))
