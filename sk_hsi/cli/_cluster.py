"""Map files on a Dask cluster, with the results and messages that mapping them here would give."""

import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from .._utils._partial import partial_folder
from ..io._finding import name_of
from ..model_selection._workers import Workers, cluster
from ._batch import BatchStopped
from ._companions import LAYERS, OBJECTS, layer_path, outdates_table
from ._mapping import MapJob
from ._output import one_line


class Outcome(NamedTuple):
    """What became of a file on a worker."""

    file: Path
    result: dict[str, Any]
    error: str | None
    warned: list[str]


class _WarningsByThread:
    """Collects each thread's warnings, where `warnings.catch_warnings` would mix them."""

    def __init__(self) -> None:
        self._lock, self._catching = threading.Lock(), ExitStack()
        self._lists: dict[int, list[Any]] = {}

    def _start(self) -> None:
        self._catching.enter_context(warnings.catch_warnings())
        show = warnings.showwarning

        def collect(message: Any, *args: Any, **kwargs: Any) -> None:
            if (own := self._lists.get(threading.get_ident())) is None:
                show(message, *args, **kwargs)
            else:
                own.append(message)

        warnings.showwarning = collect
        # The command leaves out repeats itself, in the order of the files.
        warnings.simplefilter("always", append=True)

    @contextmanager
    def record(self) -> Iterator[list[Any]]:
        """Yield a list that gets the warnings of this thread."""
        with self._lock:
            if not self._lists:
                self._start()
            own = self._lists[threading.get_ident()] = []
        try:
            yield own
        finally:
            with self._lock:
                del self._lists[threading.get_ident()]
                if not self._lists:
                    self._catching.close()


_warnings = _WarningsByThread()


def _map_file(job: MapJob, file: Path, target: Path, visible: list[Path]) -> Iterator[Outcome]:
    """Map a file on a worker, which must see the paths that are ``visible`` to the command."""
    for path in visible:
        if not path.exists():
            raise OSError(
                f"A worker of the cluster does not see {path}. The workers must reach the cubes "
                "and the output folder under the same paths as this machine, as on a shared "
                "drive. Put them there, or leave out --scheduler."
            )

    def describe(problem: Exception) -> str:
        """Name the outputs as the user did."""
        line = one_line(problem)
        for output in (
            target,
            *(layer_path(target, name) for name in LAYERS),
            job.folder / OBJECTS,
        ):
            stem = output.with_name(name_of(output))
            line = line.replace(str(job.base / stem), str(stem))
        return line

    result: dict[str, Any] = {}
    error = None
    with _warnings.record() as warned:
        try:
            result = job(file, target)
        except Exception as problem:
            error = describe(problem)
    yield Outcome(file, result, error, list(map(describe, warned)))


def _outcomes(
    workers: Workers, job: MapJob, plan: Mapping[Path, Path], mark: Path
) -> Generator[Outcome, None, None]:
    def task(file: Path) -> tuple[Path, Path, list[Path]]:
        visible = [path for path in (file.absolute(), mark) if path.exists()]
        return file, plan[file].expanduser(), visible

    # An earlier table of objects goes with the first map that outdates it, which is made alone.
    table, waiting = job.folder / OBJECTS, dict.fromkeys(plan)
    for file in plan:
        if outdates_table(file, plan[file].expanduser(), table):
            del waiting[file]
            yield from workers.run(_map_file, [task(file)])
    yield from workers.run(_map_file, map(task, waiting))


@contextmanager
def on_cluster(
    address: str, job: MapJob, plan: Mapping[Path, Path]
) -> Iterator[Callable[[Path, Path], dict[str, Any]]]:
    """Start the whole plan, and yield a stand-in for the job that waits for a file's result."""
    with ExitStack() as stack:
        stack.enter_context(cluster(address))
        # A worker that sees this new folder writes to the same disk, not just to the same name.
        mark = stack.enter_context(partial_folder(job.folder)).absolute()
        shared = replace(job, base=Path.cwd(), progress=False)
        workers = stack.enter_context(Workers(shared, n_jobs=-1))
        coming = stack.enter_context(closing(_outcomes(workers, job, plan, mark)))
        arrived: dict[Path, Outcome] = {}

        def wait_for(file: Path, target: Path) -> dict[str, Any]:
            while file not in arrived:
                try:
                    outcome = next(coming)
                except Exception as error:
                    raise BatchStopped(one_line(error)) from error
                arrived[outcome.file] = outcome
            outcome = arrived.pop(file)
            for message in outcome.warned:
                warnings.warn(message, stacklevel=1)
            if outcome.error is not None:
                raise ValueError(outcome.error)
            return outcome.result

        yield wait_for
