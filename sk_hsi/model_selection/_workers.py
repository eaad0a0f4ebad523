"""Run a search's tasks here, on joblib's workers, or on the Dask cluster that joblib is set to."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, Self

from joblib import cpu_count, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from .._utils._threads import process_limit, thread_budget, within_budget

# Called as function(shared, *task), it yields its results one by one.
Function = Callable[..., Iterable[Any]]
Keep = Callable[[Any], None]


def _uses_dask() -> bool:
    return type(get_active_backend()[0]).__name__ == "DaskDistributedBackend"


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Set joblib, and so `Workers`, to the Dask scheduler at this address, if there is one."""
    if address is None:
        yield
        return
    try:
        from ._dask import connect
    except ImportError as error:
        raise ImportError("A Dask scheduler needs the extra 'dask' of sk-hsi.") from error
    with connect(address), parallel_config(backend="dask"):
        yield


def local_parallelism() -> AbstractContextManager[Any]:
    """Keep an estimator's own parallel loops off the cluster, which would need the data again."""
    return within_budget() if _uses_dask() else nullcontext()


def kept(results: Iterable[Any], keep: Keep | None) -> Iterator[Any]:
    """Pass each result to ``keep`` before the next is computed."""
    for result in results:
        if keep is not None:
            keep(result)
        yield result


def threads_per_task(n_tasks: int) -> int:
    """Return how many of this machine's cores each of ``n_tasks`` side by side may use."""
    return max(int(cpu_count()) // n_tasks, 1)


def run_task(
    function: Function, shared: Any, task: Iterable[Any], keep: Keep | None, n_threads: int
) -> list[Any]:
    """Run one task in a worker, on at most ``n_threads`` threads."""
    with process_limit(n_threads), within_budget(n_threads):
        return list(kept(function(shared, *task), keep))


class Workers:
    """A context in which tasks run on workers that all hold ``shared``.

    Dask workers are sent it once each. joblib's processes map its large arrays from one copy.

    Attributes
    ----------
    n_workers : int
        How many tasks run at once.

    Examples
    --------
    >>> def multiples(base, n):
    ...     yield base * n
    >>> with Workers(10, n_jobs=1) as workers:
    ...     sorted(workers.run(multiples, [(1,), (2,)]))
    [10, 20]
    """

    def __init__(self, shared: Any, n_jobs: int | None, pre_dispatch: Any = "2*n_jobs") -> None:
        self.shared = shared
        self.on_dask = n_jobs != 1 and _uses_dask()
        self.n_workers = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
        self._pre_dispatch = pre_dispatch
        self._stack = ExitStack()
        self._pool: Any = None

    def __enter__(self) -> Self:
        if self.on_dask:
            from ._dask import Cluster

            self._pool = self._stack.enter_context(Cluster(get_active_backend()[0], self.shared))
        elif self.n_workers > 1:
            options = {"return_as": "generator_unordered", "pre_dispatch": self._pre_dispatch}
            self._pool = self._stack.enter_context(Parallel(self.n_workers, **options))
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def run(
        self, function: Function, tasks: Iterable[tuple[Any, ...]], keep: Keep | None = None
    ) -> Iterator[Any]:
        """Yield, in any order, all that ``function(shared, *task)`` yields for each task.

        ``keep`` is called with each result as soon as it exists, without waiting for the end of its
        task. It runs on this machine, perhaps in another process, and may see a result twice.
        """
        if self.on_dask:
            yield from self._pool.run(function, tasks, keep)
        elif self.n_workers > 1:
            n_threads = min(threads_per_task(self.n_workers), thread_budget())
            run = delayed(run_task)
            calls = (run(function, self.shared, task, keep, n_threads) for task in tasks)
            for results in self._pool(calls):
                yield from results
        else:
            with local_parallelism():
                for task in tasks:
                    yield from kept(function(self.shared, *task), keep)
