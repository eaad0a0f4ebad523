"""An Optuna study that never repeats a candidate, and holds the results of its trials as JSON."""

import copy
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._utils._files import brief
from ._checkpoint import OtherSearchError
from ._prefixes import Result, error_of, is_result
from ._space import Decisions, Space

STUDY_NAME = "sk_hsi"
SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
BUSY_SECONDS = 60


class Outcome(NamedTuple):
    """A finished trial, with its result and its score on each fold that it ran."""

    decisions: Decisions
    results: list[Result]
    scores: list[float]

    @property
    def failed(self) -> bool:
        """Whether fitting or scoring raised an error on any fold."""
        return any(map(error_of, self.results))


def _key(decisions: Decisions) -> frozenset[tuple[str, Any]]:
    return frozenset(decisions.items())


def _outcome(trial: Any) -> Outcome | None:
    if trial.state.name not in ("COMPLETE", "PRUNED"):
        return None
    return Outcome(trial.params, *trial.user_attrs["outcome"])


@contextmanager
def _quiet() -> Iterator[None]:
    from optuna import logging

    level = logging.get_verbosity()
    logging.set_verbosity(logging.WARNING)
    try:
        yield
    finally:
        logging.set_verbosity(level)


def _create(storage: Any) -> Any:
    import optuna

    with _quiet():
        return optuna.create_study(
            storage=storage, study_name=STUDY_NAME, direction="maximize", load_if_exists=True
        )


def _is_storage(path: Path, is_sqlite: bool) -> bool:
    """Tell whether a file is Optuna's, which would write into any other just as well."""
    if not is_sqlite:
        with path.open("rb") as file:
            return file.read(16).startswith(b'{"op_code"')
    with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as database:
        try:
            return ("studies",) in database.execute("select name from sqlite_master").fetchall()
        except (sqlite3.DatabaseError, UnicodeError):
            return False


def _drop_incomplete_record(path: Path) -> None:
    """Drop a record that was cut off as it was written.

    Optuna passes over a bad last line but writes after it, and then cannot read the file.
    """
    content = path.read_bytes() if path.exists() else b""
    if end := content.rfind(b"\n") + 1:
        json.loads(content[content.rfind(b"\n", 0, end - 1) + 1 : end])
    if end < len(content):
        os.truncate(path, end)


def _open_storage(path: Path, is_sqlite: bool) -> Any:
    """Open SQLite or a journal file. Unlike Optuna's other journals, neither reads a pickle."""
    from optuna.storages import JournalStorage, RDBStorage, journal

    if is_sqlite:
        # An address cannot hold every file name, so it only says that the database is a file.
        connect = partial(sqlite3.connect, path, timeout=BUSY_SECONDS, check_same_thread=False)
        return RDBStorage("sqlite:///study", engine_kwargs={"creator": connect})
    lock = journal.JournalFileOpenLock(str(path))
    lock.acquire()
    try:
        _drop_incomplete_record(path)
    finally:
        lock.release()
    return JournalStorage(journal.JournalFileBackend(str(path), lock))


@contextmanager
def reading_study(storage: Any) -> Iterator[None]:
    """Turn whatever Optuna raises on a damaged file into one clear error."""
    try:
        yield
    except Exception as error:
        if storage is None or isinstance(error, OSError | MemoryError):
            raise
        cause = f"{type(error).__name__}: {brief(error)}"
        raise ValueError(f"The study in {storage} is damaged, or locked ({cause}).") from error


def open_study(storage: Any, fingerprints: dict[str, str]) -> Any:
    """Return a new study, or the stored one if it has these fingerprints."""
    from optuna.storages.journal import JournalFileOpenLock

    if storage is None:
        return _create(None)
    name = str(storage).removeprefix("sqlite:///")
    if "://" in name or (name != str(storage) and Path(name).suffix not in SQLITE_SUFFIXES):
        raise ValueError(
            f"storage must be the path of an SQLite file, ending in one of {SQLITE_SUFFIXES}, or "
            "of a journal file."
        )
    path = Path(name).expanduser().absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    # Processes that start together would otherwise race to make the tables and claim the study.
    lock = JournalFileOpenLock(f"{path}.opening")
    lock.acquire()
    try:
        is_sqlite = path.suffix.lower() in SQLITE_SUFFIXES
        if path.exists() and path.stat().st_size and not _is_storage(path, is_sqlite):
            kind = "an SQLite" if is_sqlite else "a journal"
            raise ValueError(f"{path} is not {kind} file of Optuna's. Choose another storage.")
        with reading_study(path):
            study = _create(_open_storage(path, is_sqlite))
            if "fingerprints" not in study.user_attrs and not study.trials:
                study.set_user_attr("fingerprints", fingerprints)
            stored = dict(study.user_attrs.get("fingerprints", {}))
    finally:
        lock.release()
    if changed := [part for part, digest in fingerprints.items() if stored.get(part) != digest]:
        raise OtherSearchError(
            f"The study in {path} belongs to another search: it differs in its "
            f"{' and '.join(changed)}. Choose another storage, or delete this one."
        )
    return study


class Trials:
    """Asks a study for candidates that nobody has tried, and tells it their results."""

    def __init__(self, study: Any, space: Space, sampler: Any, seed: int) -> None:
        self.study = study
        self.space = space
        self.sampler = sampler
        self.seed = seed
        if not isinstance(sampler, str):
            study.sampler = copy.deepcopy(sampler)
        self._n_earlier = len(study.get_trials(deepcopy=False))
        # The cause of a failure, such as a lack of memory, may have passed.
        self._retries = [outcome.decisions for outcome in self.finished() if outcome.failed]

    def finished(self) -> list[Outcome]:
        """Return what all processes have found so far, each candidate once."""
        outcomes: dict[Any, Outcome] = {}
        for trial in self.study.get_trials(deepcopy=False):
            if outcome := _outcome(trial):
                key = _key(trial.params)
                if key not in outcomes or outcomes[key].failed:
                    outcomes[key] = outcome
        return list(outcomes.values())

    def count_stored(self, train_scores: bool) -> int:
        """Return how many fold scores the study holds, having checked that each can be used."""
        outcomes = self.finished()
        for decisions, results, scores in outcomes:
            self.space.params(decisions)
            whole = all(is_result(result, train_scores) for result in results)
            if not (results and whole and np.array(scores, float).shape == (len(results),)):
                raise ValueError("a trial lacks its scores or times")
        return sum(len(outcome.results) for outcome in outcomes if not outcome.failed)

    def taken(self) -> set[Any]:
        """Return the candidates that are finished or under way."""
        trials = self.study.get_trials(deepcopy=False)
        return {_key(trial.params) for trial in trials if self._takes_its_candidate(trial)}

    def _takes_its_candidate(self, trial: Any) -> bool:
        if "started" not in trial.user_attrs:
            return False
        outcome = _outcome(trial)
        if trial.number < self._n_earlier:
            # An earlier trial that failed is repeated. One that still runs may have been killed.
            return outcome is not None and not outcome.failed
        return outcome is not None or trial.state.name == "RUNNING"

    def ask(self) -> Any:
        """Return a trial of a new candidate, or None if there is none left."""
        from optuna.samplers import RandomSampler, TPESampler

        if self._retries:
            self.study.enqueue_trial(self._retries.pop(0))
        while True:
            trial = self.study.ask()
            # A seed for each trial: a resumed or shared study must not replay the first draws.
            random = np.random.default_rng([self.seed, trial.number])
            if isinstance(self.sampler, str):
                kind = TPESampler if self.sampler == "tpe" else RandomSampler
                self.study.sampler = kind(seed=int(random.integers(2**32)))
            decisions, taken = self.space.suggest(trial), self.taken()
            if _key(decisions) not in taken:
                trial.set_user_attr("started", True)
                return trial
            # A sampler often suggests its best candidate again. Try a new one near it.
            self.abandon(trial)
            if len(taken) >= self.space.size:
                return None
            while _key(decisions) in taken:
                decisions = self.space.neighbour(decisions, random)
            self.study.enqueue_trial(decisions)

    def tell(self, trial: Any, results: list[Result], scores: list[float], is_whole: bool) -> None:
        """Record a trial. One that failed counts as pruned, since samplers ignore failures."""
        from optuna.trial import TrialState

        plain = json.loads(json.dumps([results, scores], default=float))
        trial.set_user_attr("outcome", plain)
        if is_whole and not np.isnan(np.mean(scores)):
            self._close(trial, values=np.mean(scores))
        else:
            trial.report(np.mean(scores), len(scores) - 1)
            self._close(trial, state=TrialState.PRUNED)

    def abandon(self, trial: Any) -> None:
        """Close a trial that will have no result."""
        from optuna.trial import TrialState

        self._close(trial, state=TrialState.FAIL)

    def _close(self, trial: Any, **outcome: Any) -> None:
        try:
            self.study.tell(trial, **outcome)
        except RuntimeError:
            # A sampler that has run out calls Study.stop, which raises outside Optuna's own loop.
            # The trial is stored all the same.
            if not self.study.get_trials(deepcopy=False)[trial.number].state.is_finished():
                raise
