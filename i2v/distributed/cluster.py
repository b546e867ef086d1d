"""Submitting tasks to a Dask cluster, and waiting for them while workers come and go."""

import asyncio
import concurrent.futures
import itertools
import time
import warnings
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from operator import getitem
from typing import Any
from uuid import uuid4
from weakref import WeakSet

from i2v.distributed.local import local_client
from i2v.errors import I2vError, InputError
from i2v.machine import thread_count

Future = Any  # Dask's

INSTALL = 'pip install "i2v[dask]"'
POLL_SECONDS = 0.2
EMPTY_SECONDS = 600  # that a cluster may be without any worker
_MOMENT_SECONDS = 0.001
_FAN_IN = 8
_POLLS_A_WAKING = 5
_PREFIX = "i2v-"  # of the keys of tasks


class WorkerLostError(I2vError):
    """A worker that the tasks need is gone, or is not in the state that they expect."""


class Cluster:
    def __init__(self, client: Any, is_local: bool) -> None:
        self.client = client
        self.is_local = is_local  # started by i2v
        self._futures: WeakSet[Future] = WeakSet()

    def workers(self, wanted: int = 1, patience: float = 0) -> list[str]:
        """Their addresses. Waits `patience` seconds for the wanted number, and much longer for the first."""
        started = time.monotonic()
        while len(live := sorted(self.client.nthreads())) < wanted:
            waited = time.monotonic() - started
            if live and waited >= patience:
                break
            if waited >= EMPTY_SECONDS:
                raise I2vError(f"the cluster has had no worker for {EMPTY_SECONDS} s")
            time.sleep(POLL_SECONDS / 4)
        return live

    def spread(self, tasks: int) -> list[str]:
        """A worker for each task, in turn."""
        live = self.workers()
        return [live[task % len(live)] for task in range(tasks)]

    def submit(self, function: Callable[..., Any], *args: Any, near: str | None = None) -> Future:
        """A task that may run anywhere, and that Dask runs again if its result is lost."""
        where = {} if near is None else {"workers": [near], "allow_other_workers": True}
        return self._submit(function, args, where)

    def submit_on(self, worker: str, function: Callable[..., Any], *args: Any) -> Future:
        """A task that needs this worker's own state."""
        return self._submit(function, args, {"workers": [worker]})

    def split_on(self, worker: str, future: Future, length: int) -> list[Future]:
        """A future for each element of a list, in one message to the scheduler."""
        futures = self.client.map(
            getitem, [future] * length, range(length), key=f"{_PREFIX}split", pure=False, workers=[worker]
        )
        self._futures.update(futures)
        return futures

    def _submit(self, function: Callable[..., Any], args: tuple[Any, ...], where: dict[str, Any]) -> Future:
        name = getattr(function, "__name__", "get").strip("_")
        with warnings.catch_warnings():
            # Data in a task's arguments outlives a worker, unlike the scattered data that Dask recommends.
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self.client.submit(function, *args, key=f"{_PREFIX}{name}-{uuid4().hex}", **where)
        self._futures.add(future)
        return future

    def reduce(self, function: Callable[[list[Any]], Any], futures: list[Future]) -> Future:
        """Combine neighbours, a few at a time, until one is left."""
        while True:
            futures = [
                self.submit(function, futures[at : at + _FAN_IN]) for at in range(0, len(futures), _FAN_IN)
            ]
            if len(futures) == 1:
                return futures[0]

    def results(self, futures: Sequence[Future], needed: Collection[str] = ()) -> list[Any]:
        with closing(self.watch(futures, needed)) as waiting:
            while True:
                try:
                    next(waiting)
                except StopIteration as end:
                    return end.value

    def result(self, future: Future) -> Any:
        return self.results([future])[0]

    def watch(
        self, futures: Sequence[Future], needed: Collection[str] = (), also: Sequence[Future] = ()
    ) -> Generator[None, None, list[Any]]:
        """Yields a few times a second until it can return the results. Any other end gives them up.

        It waits for the futures in `also` too, whose results stay on the workers.

        Raises:
            WorkerLostError: One of the `needed` workers is gone. Dask would wait for it for ever.
        """
        from distributed import KilledWorker

        gathering = asyncio.run_coroutine_threadsafe(
            self._gather(list(futures), [*futures, *also]), self.client.loop.asyncio_loop
        )
        try:
            for polls in itertools.count(1):
                if concurrent.futures.wait([gathering], POLL_SECONDS).done:
                    break
                if gone := set(needed).difference(self.client.nthreads() if needed else self.workers()):
                    raise WorkerLostError(f"the worker at {min(gone)} is gone")
                if polls % _POLLS_A_WAKING == 0:
                    self.client.run_on_scheduler(_wake_stranded)
                yield
            return gathering.result()
        except BaseException as error:
            gathering.cancel()
            self.release([*futures, *also])
            if isinstance(error, KilledWorker):
                raise I2vError(
                    f"workers keep dying in the task {error.task}: are they out of memory?"
                ) from None
            if isinstance(error, concurrent.futures.CancelledError):
                raise I2vError("the cluster cancelled the work: was it shut down or restarted?") from error
            raise

    async def _gather(self, futures: list[Future], awaited: list[Future]) -> list[Any]:
        """Dask's own waiting logs a traceback for each future that is given up meanwhile."""
        started = time.monotonic()
        while True:
            failed = [future for future in awaited if future.status in ("error", "cancelled")]
            if failed or all(future.done() for future in awaited):
                return await self.client.gather(failed[:1] or futures, asynchronous=True)
            await asyncio.sleep(min(_MOMENT_SECONDS + (time.monotonic() - started) / 32, POLL_SECONDS / 4))

    def release(self, futures: Collection[Future] | None = None) -> None:
        """Give up tasks and results. By default all, or a traceback that is kept would keep them."""
        for future in list(self._futures if futures is None else futures):
            future.release()


def _wake_stranded(dask_scheduler: Any) -> None:
    """A task that is ready while no worker runs waits for its preferred one, even if it allows others.

    Dask has no public call that wakes it. The test that kills every worker covers this use of its internals.
    """
    stranded = [
        t.key for t in dask_scheduler.unrunnable if t.loose_restrictions and str(t.key).startswith(_PREFIX)
    ]
    if dask_scheduler.running:
        dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), f"{_PREFIX}waking")


def require_dask() -> None:
    try:
        import distributed  # noqa: F401
    except ImportError:
        raise I2vError(f"training on a cluster needs Dask: {INSTALL}") from None


@contextmanager
def connect(client: Any, workers: int | None, threads: int | None) -> Iterator[Cluster]:
    """`client` is a Client, a scheduler's address, or None for a new cluster of processes on this machine."""
    from distributed import Client

    opened: AbstractContextManager[Any]
    if client is None:
        workers = workers or max(1, thread_count() // (threads or 1))
        opened = local_client(workers, threads or max(1, thread_count() // workers))
    elif isinstance(client, str):
        try:
            opened = Client(client, set_as_default=False)
        except ValueError as error:
            raise InputError(f"{client!r} is not the address of a Dask scheduler: {error}") from None
    elif isinstance(client, Client) and not client.asynchronous and client.status == "running":
        opened = nullcontext(client)
    else:
        raise InputError(f"client must be an open, synchronous Dask Client or an address, not {client!r:.80}")
    with opened as connected:
        cluster = Cluster(connected, is_local=client is None)
        try:
            yield cluster
        finally:
            cluster.release()
