"""Score one candidate after another, keeping the steps that later ones are likely to start with."""

import math
import threading
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from time import perf_counter
from traceback import format_exc
from typing import Any
from uuid import uuid4

import numpy as np

from ..core._pixels import Pixels
from ._guards import Split
from ._prefixes import (
    Candidate,
    Job,
    Result,
    Stage,
    error_of,
    failed,
    first_stage,
    score_of,
    score_stage,
)

# Charged on top of each stage for its fitted step, so that tiny tables cannot pile up.
ENTRY_BYTES = 2**16
# What `Pixels` holds for each row besides its values.
ROW_BYTES = 40


def _n_bytes(table: Any) -> int:
    if isinstance(table, Pixels):
        return len(table) * (table.n_bands * table.dtype.itemsize + ROW_BYTES)
    return getattr(table, "nbytes", None) or 8 * math.prod(np.shape(table))


class StageCache:
    """Stages within a budget of memory. Those that save the least time for their size go first.

    Dropping the least recently used would not do: trials cycle through the folds, so that stage
    is the next one needed.
    """

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._stages: dict[Hashable, tuple[Stage, int, float]] = {}
        self._requests: Counter[Hashable] = Counter()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return StageCache, (self.max_bytes,)

    def longest(self, prefixes: Sequence[Hashable]) -> Stage | None:
        """Return the stage after the last of these prefixes that is held."""
        with self._lock:
            self._requests.update(prefixes)
            return next((self._stages[p][0] for p in prefixes[::-1] if p in self._stages), None)

    def offer(self, prefix: Hashable, stage: Stage, seconds: float) -> None:
        """Hold a stage, whose own step took ``seconds``, unless others save more time per byte."""
        tables = (stage.training.X, *(rows.table for rows in stage.scored))
        size = ENTRY_BYTES + sum(map(_n_bytes, tables))
        if size > self.max_bytes:
            return
        with self._lock:
            self._stages[prefix] = stage, size, seconds
            excess = sum(size for _, size, _ in self._stages.values()) - self.max_bytes
            while excess > 0:
                excess -= self._stages.pop(min(self._stages, key=self._seconds_saved_per_byte))[1]

    def _seconds_saved_per_byte(self, prefix: Hashable) -> float:
        _, size, seconds = self._stages[prefix]
        return self._requests[prefix] * seconds / size


class TrialScorer:
    """What a process needs in order to score trials."""

    def __init__(self, job: Job, splits: list[Split], metric: Any, cache_bytes: int) -> None:
        self.job = job
        self.splits = splits
        self.metric = metric
        self.cache = StageCache(cache_bytes)
        self.known: dict[Hashable, Result] = {}
        self.token = uuid4()
        self.is_copy = False

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "is_copy": True}

    def score_fold(self, candidate: Candidate, fold: int) -> Result:
        """Score a candidate on one fold, from the longest of its prefixes that is held."""
        job, split = self.job, self.splits[fold]
        if (twin := self.known.get((fold, candidate.identity))) is not None:
            return twin
        prefixes = [(fold, *candidate.keys[:depth]) for depth in range(1, len(candidate.keys))]
        stage = self.cache.longest(prefixes) or first_stage(job, candidate, split)
        try:
            for depth in range(len(stage.fitted), len(candidate.steps)):
                start = perf_counter()
                stage = candidate.advance(stage.private_copy())
                if depth < len(prefixes):
                    self.cache.offer(prefixes[depth], stage, perf_counter() - start)
        except Exception:
            if job.error_score == "raise":
                raise
            return failed(job, format_exc())
        result = score_stage(job, candidate, stage, split)
        if not error_of(result):
            self.known[fold, candidate.identity] = result
        return result

    def score_trial(self, candidate: Candidate, thresholds: Sequence[float]) -> list[Result]:
        """Score fold after fold, for as long as the mean so far reaches its threshold."""
        results = []
        for fold, threshold in enumerate(thresholds):
            results.append(self.score_fold(candidate, fold))
            mean = np.mean([score_of(result, self.metric) for result in results])
            if np.isnan(mean) or mean < threshold:
                break
        return results


# joblib's processes get a new copy of the scorer with each task. They keep the latest search's
# first copy, since that has the cache. Dask's workers hold one copy anyway, and free it at the end.
_FIRST_COPIES: dict[Any, TrialScorer] = {}


def run_trial(
    scorer: TrialScorer,
    number: int,
    candidate: Candidate,
    thresholds: Sequence[float],
    on_dask: bool,
) -> Iterator[tuple[int, list[Result]]]:
    """Yield a trial's number and results, in any process."""
    if scorer.is_copy and not on_dask:
        if scorer.token not in _FIRST_COPIES:
            _FIRST_COPIES.clear()
        scorer = _FIRST_COPIES.setdefault(scorer.token, scorer)
    yield number, scorer.score_trial(candidate, thresholds)
