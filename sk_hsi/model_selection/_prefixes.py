"""Score many pipelines on one fold, fitting the steps that they start with only once."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from time import perf_counter
from traceback import format_exc
from typing import Any

import cloudpickle
import joblib
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..core._chain import is_skipped
from ..core._pixels import Pixels
from ..core._sklearn import (
    BaseScorer,
    MultimetricScorer,
    PassthroughScorer,
    check_method_params,
    score,
    take_rows,
)
from ._guards import Split

# What scikit-learn's own searches record for one candidate on one fold.
Result = dict[str, Any]


def is_result(value: Any, train_scores: bool) -> bool:
    """Tell whether what was read from a file has the form of a result."""

    def numbers(*values: Any) -> bool:
        return all(isinstance(v, float) or (isinstance(v, int) and abs(v) < 2**63) for v in values)

    if not isinstance(value, dict):
        return False
    scores = [value.get(key) for key in ("test_scores", "train_scores")[: 1 + train_scores]]
    return (
        numbers(value.get("fit_time"), value.get("score_time"))
        and all(numbers(*s.values()) and s if isinstance(s, dict) else numbers(s) for s in scores)
        and isinstance(value.get("fit_error", 0), str | None)
        and isinstance(value.get("score_error"), str | None)
    )


@dataclass
class Job:
    """What all the folds of a search share."""

    X: Any
    y: Any
    scorer: Any
    error_score: Any
    train_scores: bool = False
    fit_params: dict[str, Any] = field(default_factory=dict)
    score_weights: Any = None


class Candidate:
    """An unfitted estimator as a list of steps, each with a key that is equal for equal steps."""

    def __init__(self, estimator: Any, job: Job) -> None:
        self.estimator = estimator
        # Parameters that name no step are routed by the pipeline itself, so it stays whole.
        self.divided = isinstance(estimator, Pipeline) and not is_skipped(estimator.steps[-1][1])
        self.divided &= all("__" in name for name in job.fit_params)
        steps = estimator.steps if self.divided else [("", estimator)]
        self.steps = [(name, step) for name, step in steps if not is_skipped(step)]
        self.keys = [joblib.hash(cloudpickle.dumps(step)) for step in self.steps]

    def advance(self, stage: "Stage", params: dict[str, Any]) -> "Stage":
        """Fit the step that follows a stage, with its share of the fit parameters."""
        name, step = self.steps[len(stage.fitted)]
        prefix = f"{name}__" if name else ""
        own = {k.removeprefix(prefix): v for k, v in params.items() if k.startswith(prefix)}
        return stage.after(step, own, is_last=len(stage.fitted) + 1 == len(self.steps))

    def assemble(self, fitted: tuple[Any, ...]) -> Any:
        """Return the whole estimator, made of these fitted steps."""
        if not self.divided:
            return fitted[0]
        by_name = dict(zip(dict(self.steps), fitted, strict=True))
        pipeline = copy.copy(self.estimator)
        pipeline.steps = [(name, by_name.get(name, step)) for name, step in pipeline.steps]
        return pipeline


@dataclass
class Stage:
    """A fold's data after some fitted steps."""

    X: Any
    y: Any
    # The test rows, and the training rows too if they are scored. Samplers leave these alone.
    scored: list[Any]
    fitted: tuple[Any, ...] = ()
    fit_time: float = 0.0
    score_time: float = 0.0

    def private_copy(self) -> "Stage":
        """Protect tables from steps that work in place. `Pixels` are read-only already."""
        X, *scored = (
            t if isinstance(t, Pixels) else copy.deepcopy(t) for t in (self.X, *self.scored)
        )
        return replace(self, X=X, scored=scored)

    def after(self, step: Any, params: dict[str, Any], is_last: bool) -> "Stage":
        """Fit a step, and return the stage that follows."""
        step, X, y, scored, start = clone(step), self.X, self.y, self.scored, perf_counter()
        transforms = not is_last and not hasattr(step, "fit_resample")
        if is_last:
            step.fit(X, y, **params)
        elif not transforms:
            X, y = step.fit_resample(X, y, **params)
        elif hasattr(step, "fit_transform"):
            X = step.fit_transform(X, y, **params)
        else:
            X = step.fit(X, y, **params).transform(X)
        fitted_at = perf_counter()
        if transforms:
            scored = [step.transform(table) for table in scored]
        times = (self.fit_time + fitted_at - start, self.score_time + perf_counter() - fitted_at)
        return Stage(X, y, scored, (*self.fitted, step), *times)


def _needs_only_predictions(scorer: Any) -> bool:
    """Tell whether a scorer gives the same for the last step on transformed rows."""
    if isinstance(scorer, MultimetricScorer):
        return all(map(_needs_only_predictions, scorer._scorers.values()))
    return isinstance(scorer, BaseScorer | PassthroughScorer)


def _try_scorer(job: Job, *arguments: Any, **params: Any) -> tuple[Any, str | None]:
    """Return the scores, and the cause if any is ``error_score``: scikit-learn only warns of it."""
    cause = None
    try:
        scores = job.scorer(*arguments, **params)
    except Exception:
        if job.error_score == "raise":
            raise
        scores, cause = job.error_score, format_exc()
    if isinstance(job.scorer, MultimetricScorer):
        # In place of each metric that failed stands its traceback.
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
    for key, table, rows in zip(("test", "train"), stage.scored, split[::-1], strict=False):
        estimator, start = stage.fitted[-1], perf_counter()
        if not _needs_only_predictions(job.scorer):
            estimator, table = candidate.assemble(stage.fitted), take_rows(job.X, rows)
        y = [] if job.y is None else [take_rows(job.y, rows)]
        weights = job.score_weights
        params = {} if weights is None else {"sample_weight": take_rows(weights, rows)}
        result[f"{key}_scores"], cause = _try_scorer(job, estimator, table, *y, **params)
        result["score_error"] = result.get("score_error") or cause
        if key == "test":
            result["score_time"] = stage.score_time + perf_counter() - start
    return result


def failed(job: Job, cause: str) -> Result:
    """Return the record of a fit that raised."""
    several = isinstance(job.scorer, MultimetricScorer)
    scores = dict.fromkeys(job.scorer._scorers, job.error_score) if several else job.error_score
    times = {"fit_time": 0.0, "score_time": 0.0}
    return {"fit_error": cause, "test_scores": scores, "train_scores": scores, **times}


def branches(candidates: Mapping[int, Candidate], depth: int) -> list[dict[int, Candidate]]:
    """Group candidates by their step at this depth."""
    groups: dict[Any, dict[int, Candidate]] = defaultdict(dict)
    for number, candidate in candidates.items():
        groups[candidate.keys[depth], depth + 1 == len(candidate.keys)][number] = candidate
    return list(groups.values())


def first_stage(job: Job, split: Split) -> Stage:
    """Return a fold's rows before any step."""
    train, test = split
    scored = [take_rows(job.X, rows) for rows in (test, train)[: 1 + job.train_scores]]
    return Stage(
        take_rows(job.X, train), None if job.y is None else take_rows(job.y, train), scored
    )


def evaluate_fold(
    job: Job, candidates: Mapping[int, Candidate], split: Split
) -> Iterator[tuple[int, Result]]:
    """Yield each candidate's number and result.

    The tree of steps is walked depth first, so the only data held are those of the points at which
    the current path branches, however many candidates there are.
    """
    params = check_method_params(job.X, job.fit_params, split[0])
    waiting = [(first_stage(job, split), branches(candidates, 0))]
    while waiting:
        stage, siblings = waiting.pop()
        group = siblings.pop(0)
        if siblings:
            waiting.append((stage, siblings))
            stage = stage.private_copy()
        candidate, depth = next(iter(group.values())), len(stage.fitted)
        is_last = depth + 1 == len(candidate.steps)
        try:
            stage = candidate.advance(stage, params)
        except Exception:
            if job.error_score == "raise":
                raise
            cause = format_exc()
            yield from ((number, failed(job, cause)) for number in group)
            continue
        if is_last:
            yield from ((n, score_stage(job, one, stage, split)) for n, one in group.items())
        else:
            waiting.append((stage, branches(group, depth + 1)))
