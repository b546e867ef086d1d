"""A cluster of processes on this machine, which listens and connects on loopback only."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from typing import Any

from i2v.machine import available_memory

LOOPBACK = "127.0.0.1"

# Left out, the host is found by asking for a route to the internet, and HTTP opens on all interfaces.
_ADDRESSES = {
    "host": LOOPBACK,
    "protocol": "tcp://",
    "dashboard": False,
    "dashboard_address": f"{LOOPBACK}:0",
}
_CONFIG: dict[str, Any] = {
    "distributed.scheduler.contact-address": None,
    "distributed.scheduler.http.routes": [],  # one of them is a proxy
    "distributed.worker.http.routes": [],
    "distributed.deploy.lost-worker-timeout": "1000 days",  # or a worker that restarts slowly is given up
    # Training takes every core, and nobody reads what Dask measures of itself many times a second.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.worker.memory.monitor-interval": "1s",
    # The tables cannot be spilled, so a paused worker would never go on. Memory is checked beforehand.
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.terminate": False,
}


def dask_setup(worker: Any) -> None:
    """Dask calls this in each new worker. Ctrl-C is for the driver, which then needs the workers' tables."""
    os.setsid()


@contextmanager
def local_client(workers: int, threads: int) -> Iterator[Any]:
    """A client of a new cluster. A worker that dies is restarted, and all end when this process does."""
    import dask
    from distributed import Client, Nanny, Scheduler, SpecCluster

    worker = {
        "nthreads": threads,
        "memory_limit": available_memory() // workers,
        "preload": [__name__],
        "silence_logs": logging.CRITICAL,  # a task's error is raised in the driver
    }
    with (
        dask.config.set(_CONFIG),
        _environment_restored(),
        _main_script_hidden(),
        SpecCluster(
            scheduler={"cls": Scheduler, "options": _ADDRESSES | {"port": 0}},
            workers={name: {"cls": Nanny, "options": _ADDRESSES | worker} for name in range(workers)},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False, direct_to_workers=True) as client,
    ):
        client.wait_for_workers(workers)
        yield client


@contextmanager
def _environment_restored() -> Iterator[None]:
    """A nanny sets OMP_NUM_THREADS=1 and the like in its own process, which is the caller's."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """multiprocessing runs the caller's script again in each worker, unless its spec says `__main__`."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = main.__spec__, ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
