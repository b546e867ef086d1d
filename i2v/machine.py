"""How many cores and how much memory this process may really use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from i2v._core import THREAD_LIMIT
from i2v.errors import InputError

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's Linux control groups (version 1 or 2), and their parents, whose limits bind it too."""
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(path.lstrip("/"))
                yield from (CGROUP_ROOT / controllers / part for part in (group, *group.parents))


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in the named files, for each group that sets a limit ("max" and -1 set none)."""
    for group in _control_groups(controller):
        with suppress(OSError, ValueError):
            numbers = [int(word) for name in names for word in (group / name).read_text().split()]
            if numbers and min(numbers) > 0:
                yield numbers


@cache
def _cpu_quota() -> int:
    quotas = [*_limits("cpu", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([THREAD_LIMIT, *(math.ceil(quota / period) for quota, period in quotas)])


def thread_count(workers: int | None = None) -> int:
    """The threads to use: `workers`, or for None the cores that CPU affinity and container quotas allow."""
    if workers is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(cores, _cpu_quota())
    if not 1 <= workers <= THREAD_LIMIT:
        raise InputError(f"workers must be None or from 1 to {THREAD_LIMIT}, not {workers}")
    return int(workers)


def available_memory() -> int:
    """Bytes that this process can still allocate: within the machine, its container and `ulimit -v`."""
    import resource

    import psutil

    used = psutil.Process().memory_info()
    room = [psutil.virtual_memory().available + psutil.swap_memory().free]
    private = used.rss - getattr(used, "shared", 0)  # mapped files give way
    for (limit,) in (*_limits("memory", "memory.max"), *_limits("memory", "memory.limit_in_bytes")):
        room.append(limit - private)
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        room.append(limit - used.vms)
    return max(0, min(room))


def require_memory(size: int, purpose: str) -> None:
    """Refuse now what the system would later kill."""
    if size > 1 << 26 and size > (room := available_memory()):
        raise MemoryError(f"{purpose} needs {size / 1e9:.2f} GB of memory, and {room / 1e9:.2f} GB is free")
