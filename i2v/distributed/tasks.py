"""The tasks that use a worker's replica. One that finds another version than it expects fails.

A replica is too large to be a task's result, which Dask might copy or spill. It stays in the worker's process
for as long as the driver keeps the future of `open_replica`, and so is freed also if the driver dies.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from i2v.corpus import Sessions
from i2v.distributed.cluster import POLL_SECONDS, WorkerLostError
from i2v.distributed.replica import Changes, Replica
from i2v.distributed.rounds import Round
from i2v.distributed.shards import Vocabulary
from i2v.distributed.weights import replica_bytes
from i2v.errors import InputError
from i2v.machine import require_memory
from i2v.training import Progress
from i2v.training.layout import arithmetic
from i2v.version import __version__


@dataclass(frozen=True)
class Run:
    """What every replica of one fit shares."""

    name: str
    settings: SimpleNamespace
    n_rows: int
    software: str


class _Held(NamedTuple):
    replica: Replica
    lock: threading.Lock
    anchors: list[str]  # the keys of the tasks that opened it


_held: dict[tuple[str, str], _Held] = {}  # by worker and run: workers may share a process
_holding = threading.Lock()


def _this_task() -> tuple[Any, str]:
    from distributed import get_worker

    return (worker := get_worker()), worker.get_current_task()


def _is_wanted(worker: Any, key: str) -> bool:
    task = worker.state.tasks.get(key)
    return task is not None and task.state in ("executing", "memory") and worker.status.name != "closed"


def _require_wanted() -> None:
    """Dask lets a cancelled task run on. It must not touch a replica that the driver has since looked at."""
    if not _is_wanted(*_this_task()):
        raise WorkerLostError("the task was cancelled")


def _keep(worker: Any, name: tuple[str, str]) -> None:
    while name in _held:
        time.sleep(POLL_SECONDS)
        with _holding:
            if not any(_is_wanted(worker, key) for key in _held[name].anchors):
                del _held[name]
                return


@contextmanager
def _replica(run: Run, version: int | None = None) -> Iterator[Replica]:
    worker, _ = _this_task()
    if (held := _held.get((worker.address, run.name))) is None:
        raise WorkerLostError(f"the worker at {worker.address} has lost its replica")
    with held.lock:
        _require_wanted()
        if version not in (None, held.replica.version):
            raise WorkerLostError(f"the worker at {worker.address} is out of step")
        yield held.replica


def worker_threads(settings: SimpleNamespace) -> int:
    return settings.workers or _this_task()[0].state.nthreads


def software(deterministic: bool) -> str:
    """What all machines must have in common."""
    return f"i2v {__version__}" + (f" with {arithmetic()}" if deterministic else "")


def require_software(drivers: str, deterministic: bool) -> None:
    if (own := software(deterministic)) != drivers:
        raise InputError(f"the worker at {_this_task()[0].address} has {own}, and the driver {drivers}")


def require_worker_memory(run: Run) -> None:
    worker, _ = _this_task()
    size = replica_bytes(run.n_rows, run.settings.vector_size)
    purpose = f"a replica of {run.n_rows:,} items on the worker at {worker.address}"
    limit, share = worker.memory_manager.memory_limit, worker.memory_manager.memory_pause_fraction
    if limit and share and size > limit * share:
        raise MemoryError(
            f"{purpose} needs {size / 1e9:.2f} GB of memory, "
            f"and Dask pauses it at {limit * share / 1e9:.2f} GB"
        )
    require_memory(size, purpose)


def open_replica(run: Run) -> int:
    """The version of this worker's replica, which is made if there is none."""
    worker, key = _this_task()
    with _holding:
        if (name := (worker.address, run.name)) not in _held:
            require_software(run.software, run.settings.deterministic)
            _held[name] = _Held(
                Replica(run.settings, run.n_rows, worker_threads(run.settings)), threading.Lock(), []
            )
            threading.Thread(target=_keep, args=(worker, name), daemon=True).start()
        _held[name].anchors.append(key)
    with _replica(run) as replica:
        return replica.version


def begin(run: Run) -> None:
    with _replica(run) as replica:
        replica.begin()


def export_block(run: Run, version: int, rows: slice) -> list[np.ndarray]:
    with _replica(run, version) as replica:
        return replica.start.block(rows)


def load_block(run: Run, block: list[np.ndarray], rows: slice) -> None:
    with _replica(run) as replica:
        replica.load(block, rows)


def mark_loaded(run: Run, version: int) -> None:
    with _replica(run) as replica:
        replica.version = version


def train(
    run: Run, step: Round, index: int, mergers: int, shard: Sessions, vocabulary: Vocabulary
) -> list[Changes | Progress]:
    """The changes for each merger, and then the sums."""
    sums = [Progress()]
    with _replica(run, step.number) as replica:
        for progress in replica.train(step, index, shard, vocabulary):
            sums.append(progress)
            _require_wanted()
        return [*replica.changes(mergers), sums[-1]]


def merge(run: Run, version: int, changes: list[Changes]) -> Changes:
    with _replica(run, version) as replica:
        return replica.merged(changes)


def apply(run: Run, version: int, merged: list[Changes]) -> None:
    with _replica(run, version) as replica:
        replica.apply(merged)
