"""The Dask side of `Workers`. Importing it imports Dask."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self
from uuid import uuid4

import cloudpickle
from distributed import Client, WorkerPlugin, as_completed, get_worker
from distributed.comm import get_address_host
from sklearn import config_context, get_config

from ._workers import Function, Keep, kept, run_task, threads_per_task

# How long to wait for the scheduler to answer, and then for its first worker.
WAIT_SECONDS = 10


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """Yield the default client, once the scheduler at this address has a worker."""
    try:
        client = Client(address, timeout=WAIT_SECONDS)
    except (OSError, ValueError) as error:
        raise OSError(
            f"No Dask scheduler answers at {address!r}. Give the address that `dask scheduler` "
            f"prints, as in tcp://host:8786. ({error})"
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except TimeoutError:
            raise OSError(
                f"The Dask scheduler at {address} has no worker. Start one with "
                f"`dask worker {address}`."
            ) from None
        yield client


class SharedData(WorkerPlugin):
    """Gives each worker the data once, also one that joins later or replaces a dead one.

    Scattered data would not do: Dask drops idle replicas, and loses the last with its worker.
    """

    def __init__(self, shared: Any, tasks_per_host: dict[str, int]) -> None:
        self.shared = shared
        self.tasks_per_host = tasks_per_host


def _publish(topic: str, result: Any) -> None:
    get_worker().log_event(topic, cloudpickle.dumps(result))


def _run(name: str, call: bytes) -> list[Any]:
    function, task, keep, config = cloudpickle.loads(call)
    worker = get_worker()
    plugin: Any = worker.plugins[name]
    n_tasks = plugin.tasks_per_host.get(get_address_host(worker.address), worker.state.nthreads)
    with config_context(**config):
        return run_task(function, plugin.shared, task, keep, threads_per_task(n_tasks))


class Cluster:
    """The cluster behind joblib's Dask backend, holding a search's data while it runs.

    Tasks go to the backend's client directly: through `joblib.Parallel`, their arguments would be
    scattered, and lost with a worker.
    """

    def __init__(self, backend: Any, shared: Any) -> None:
        self.backend, self.client = backend, backend.client
        self.shared = shared
        self.name = f"sk-hsi-{uuid4().hex}"

    def __enter__(self) -> Self:
        tasks_per_host: Counter[str] = Counter()
        for address, n_threads in self.client.nthreads().items():
            tasks_per_host[get_address_host(address)] += n_threads
        self.client.register_plugin(SharedData(self.shared, tasks_per_host), name=self.name)
        return self

    def __exit__(self, *error: Any) -> None:
        self.client.unregister_worker_plugin(self.name)

    def run(
        self, function: Function, tasks: Iterable[tuple[Any, ...]], keep: Keep | None
    ) -> Iterator[Any]:
        """Yield the tasks' results, as `Workers.run` does."""
        publish, futures = None, set()
        options = {"pure": False, **self.backend.submit_kwargs}
        try:
            if keep is not None:
                # Workers may be on other machines, so their results come here to be kept.
                publish = partial(_publish, self.name)
                self.client.subscribe_topic(self.name, lambda e: keep(cloudpickle.loads(e[1])))
            for task in tasks:
                # As bytes, so that Dask does not search the arguments for tasks of its own.
                call = cloudpickle.dumps((function, task, publish, get_config()))
                futures.add(self.client.submit(_run, self.name, call, **options))
            # A search that is itself a task gives up its thread while it waits.
            with self.backend.retrieval_context():
                for future in as_completed(futures, loop=self.client.loop):
                    results = future.result()
                    # Dask would compute it again if its worker died.
                    futures.remove(future)
                    future.release()
                    # A task's last events may arrive after it has ended.
                    yield from kept(results, keep)
        finally:
            self.client.cancel(list(futures))
            if publish is not None:
                self.client.unsubscribe_topic(self.name)
