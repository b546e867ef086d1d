"""The parts, one at a time: `pytest bench/test_parts.py`. It needs no data."""

import numpy as np
import pytest

import i2v
from i2v import _core, objective
from i2v.corpus import as_sessions
from i2v.covisits import Covisits
from i2v.tables import aligned_zeros
from i2v.training import Job, Progress, Schedule, Table, Trainer, noise_sampler

ITEMS, SIZE, NEGATIVE = 2_000_000, 128, 10


@pytest.fixture(scope="module")
def lists():
    """200,000 sessions of ten events, each within a run of 40 ids."""
    rng = np.random.default_rng(1)
    return (
        (rng.integers(ITEMS // 40, size=(200_000, 1)) * 40 + rng.integers(40, size=(200_000, 10)))
        .astype(str)
        .tolist()
    )


@pytest.fixture(scope="module")
def sessions(lists):
    return as_sessions(lists)


def random_table(rows, size=SIZE):
    table = aligned_zeros((rows, size))
    _core.fill_uniform(table, 0, 0.1, 1, 2)
    return table


def test_tokenise_2m_events(benchmark, lists, tmp_path):
    (tmp_path / "sessions.txt").write_text("\n".join(map(" ".join, lists)))
    assert len(benchmark(i2v.read_sessions, tmp_path / "sessions.txt")) == len(lists)


def test_encode_2m_events_of_lists(benchmark, lists):
    assert len(benchmark(as_sessions, lists)) == len(lists)


def test_build_alias_table_of_2m_items(benchmark):
    assert benchmark(noise_sampler, np.arange(1, ITEMS + 1), 0.75).draw(10, 1).max() < ITEMS


def test_count_covisits_of_2m_events(benchmark, sessions):
    rows = np.arange(len(sessions.keys), dtype=np.int32)
    assert benchmark(Covisits.count, sessions, rows, len(rows), None, 1.0, 2).totals.any()


@pytest.mark.parametrize("size", [32, 100, 128, 300])
@pytest.mark.parametrize("isa", _core.INSTRUCTION_SETS)
def test_epoch_of_2m_events(benchmark, sessions, monkeypatch, isa, size):
    monkeypatch.setenv("I2V_ISA", isa)
    n = len(sessions.keys)
    inputs, outputs = Table(random_table(n, size)), Table(random_table(n, size))
    rows, noise = np.arange(n, dtype=np.int32), noise_sampler(sessions.counts, 0.75)
    trainer = Trainer(
        Job(sessions=sessions, rows=rows, inputs=inputs, outputs=outputs, negative=NEGATIVE, noise=noise)
    )
    slices = benchmark.pedantic(
        lambda: list(trainer.run_epoch(Schedule(1, 0.025, 0, 1), Progress())), rounds=2
    )
    assert slices[-1].events == len(sessions.tokens)


@pytest.mark.benchmark(group="one pair at 2M items, in plain NumPy")
@pytest.mark.parametrize("outputs", [ITEMS, 1 + NEGATIVE], ids=["full softmax", "negative sampling"])
def test_loss_and_gradient_of_one_pair(benchmark, outputs):
    table, vector, rng = random_table(ITEMS), random_table(1)[0], np.random.default_rng(1)

    def full_softmax():
        scores = table @ vector
        chances = np.exp(scores - scores.max())
        chances /= chances.sum()
        return -np.log(chances[0]), table[0] - chances @ table

    def negative_sampling():
        rows = table[rng.integers(ITEMS, size=outputs)]
        scores = rows @ vector
        return objective.pair_loss(scores[0], scores[1:]), rows[0] - 1 / (1 + np.exp(-scores)) @ rows

    benchmark.extra_info["flops"] = objective.output_flops(SIZE, outputs)
    loss, gradient = benchmark(full_softmax if outputs == ITEMS else negative_sampling)
    assert loss > 0 and gradient.shape == (SIZE,)
