import os

import pytest

from i2v import machine


@pytest.fixture
def container(tmp_path, monkeypatch):
    def make(own_groups, files):
        for name, content in {"own": own_groups, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        machine._cpu_quota.cache_clear()

    monkeypatch.setattr(machine, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(16)), raising=False)
    yield make
    machine._cpu_quota.cache_clear()


@pytest.mark.parametrize(
    ("own_groups", "files", "threads"),
    [
        ("0::/\n", {"cpu.max": "max 100000"}, 16),
        ("0::/pod/app\n", {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "250000 100000"}, 3),
        ("0::/\n", {"cpu.max": "6400000 100000"}, 16),
        (
            "3:cpu,cpuacct:/docker/x\n",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("3:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_threads_respect_affinity_and_quotas(container, own_groups, files, threads):
    container(own_groups, files)
    assert machine.thread_count(None) == threads
    assert machine.thread_count(40) == 40


def test_memory_respects_the_container(container):
    container("0::/\n", {"memory.max": "2000000000"})
    with pytest.raises(MemoryError, match=r"a model needs 3\.00 GB"):
        machine.require_memory(3_000_000_000, "a model")
