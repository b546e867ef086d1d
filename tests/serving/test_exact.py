import numpy as np
import pytest

from i2v._core import INSTRUCTION_SETS
from i2v._search import Batch
from i2v.errors import InputError
from i2v.neighbours import exact
from i2v.neighbours.exact import ExactSearch
from i2v.search import row_norms, top_rows

SHAPES = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "one cone": lambda rng, shape: 1 + 0.05 * rng.standard_normal(shape),
    "spikes": lambda rng, shape: rng.choice([-1, 1], shape) * rng.lognormal(0, 4, shape),
    "signs": lambda rng, shape: rng.choice([-1, 1], shape) * rng.choice([1e-12, 1, 1e12], (shape[0], 1)),
    "parallel": lambda rng, shape: np.ones(shape) * rng.integers(-1, 2, (shape[0], 1)),
}


@pytest.fixture(params=INSTRUCTION_SETS)
def every_kernel(request, monkeypatch):
    monkeypatch.setenv("I2V_ISA", request.param)


def run(vectors, queries, k, candidates=None, floor=-np.inf):
    candidates = np.arange(len(vectors)) if candidates is None else candidates
    search = ExactSearch(vectors, row_norms(vectors), np.array(candidates, np.int32), k, floor)
    return search.run(np.array(queries, np.int32))


def true_cosines(vectors, queries):
    units = vectors / np.maximum(np.linalg.norm(vectors.astype(float), axis=1, keepdims=True), 1e-300)
    return units[queries] @ units.T


@pytest.mark.parametrize("size", [1, 2, 7, 33, 100, 128, 301])
@pytest.mark.parametrize("shape", SHAPES)
def test_screening_loses_no_neighbour(every_kernel, shape, size):
    rng = np.random.default_rng(size)
    vectors = SHAPES[shape](rng, (2500, size)).astype(np.float32)
    queries, candidates = rng.permutation(2500)[:43], rng.permutation(2500)[:2301]
    rows, scores = run(vectors, queries, 9, candidates)
    truth = np.where(np.isin(np.arange(2500), candidates), true_cosines(vectors, queries), -np.inf)
    truth[np.arange(43), queries] = -np.inf
    np.testing.assert_allclose(scores, -np.sort(-truth)[:, :9], atol=3e-6)
    np.testing.assert_allclose(scores, np.take_along_axis(truth, rows, 1), atol=3e-6)
    assert all(len(set(line)) == 9 for line in rows.tolist())


@pytest.mark.parametrize("size", [64, 128, 1000, 70_000])
def test_the_bound_holds_when_every_rounding_errs_one_way(every_kernel, size):
    for excess in np.linspace(0, 1, 23):
        vectors = np.ones((2, size), np.float32)
        vectors[:, 0] += excess * np.sqrt(size) / 2  # moves the fraction that all the others lose
        vectors[1, 1] = 0
        score = true_cosines(vectors, [0])[0, 1]
        assert run(vectors, [0, 1], 1, floor=score - 1e-4)[0].tolist() == [[1], [0]]


def test_ties_go_by_row_in_any_order_of_candidates(every_kernel):
    rows, _ = run(np.ones((200, 5), np.float32), [1], 4, np.arange(200)[::-1])
    assert rows.tolist() == [[0, 2, 3, 4]]


@pytest.mark.parametrize("k", [1, 15, 16, 31, 32, 63, 64])
def test_a_first_limit_leaves_k_neighbours_beside_the_query(every_kernel, k):
    """The k + 1 nearest rows, the query among them, fill as many lanes and stand far above the rest."""
    vectors = np.random.default_rng(k).standard_normal((200, 64), np.float32)
    for close in (k, k + 1):
        table = vectors.copy()
        table[:close] += 9
        truth = true_cosines(table, [0])[0]
        assert run(table, [0], k)[0][0].tolist() == (-truth).argsort()[1 : k + 1].tolist()


@pytest.mark.skipif("avx512" not in INSTRUCTION_SETS, reason="needs AVX-512")
@pytest.mark.parametrize("size", [7, 16, 24, 100])
def test_avx512_gives_the_bits_of_avx2(monkeypatch, size):
    vectors, found = np.random.default_rng(0).standard_normal((500, size), np.float32), []
    for name in "avx512", "avx2":
        monkeypatch.setenv("I2V_ISA", name)
        found.append(run(vectors, range(50), 5))
    np.testing.assert_array_equal(*found)


def test_threads_and_steps_do_not_change_the_result(monkeypatch):
    vectors = np.random.default_rng(0).standard_normal((1500, 32), np.float32)
    alone = run(vectors, range(100), 5)
    monkeypatch.setattr(exact, "thread_count", lambda: 7)
    monkeypatch.setattr(exact, "_PRODUCTS_FOR_A_THREAD", 1)
    monkeypatch.setattr(exact, "_PRODUCTS_AT_ONCE", 1)
    np.testing.assert_array_equal(run(vectors, range(100), 5), alone)


def test_an_interrupt_stops_every_thread():
    vectors, one = np.ones((2, 4), np.float32), np.zeros(1, np.int32)

    def interrupted():
        raise KeyboardInterrupt
        yield

    def endless():
        while True:
            yield one, one

    with pytest.raises(KeyboardInterrupt):
        ExactSearch(vectors, row_norms(vectors), one, 1).scan([(one, interrupted()), (one, endless())])


def test_rows_are_checked_before_they_reach_c():
    vectors, one = np.ones((2, 4), np.float32), np.zeros(1, np.int32)
    batch = Batch(vectors, row_norms(vectors), one, 1, -1, b"baseline")
    for queries, rows in [(one + 1, one), (one, one + 2), (one, one - 1)]:
        with pytest.raises(IndexError):
            batch.scan(queries, rows)


@pytest.mark.parametrize("value", [np.nan, 1e30, 1e-21])
def test_a_vector_beyond_float32_is_named(model_of, value):
    with pytest.raises(InputError, match="'sku-1' is too long"):
        model_of([[1, 0], [value, 0]]).similar_table()


@pytest.mark.parametrize("k", [0, 1, 10, 5000])
def test_top_rows_is_a_stable_sort(k):
    scores = np.random.default_rng(k).choice([-np.inf, np.nan, *range(50)], 3000).astype(np.float32)
    expected = sorted(np.flatnonzero(np.isfinite(scores)), key=lambda row: -scores[row])[:k]
    assert top_rows(scores, k).tolist() == expected
