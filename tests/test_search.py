import numpy as np
import pytest

from i2v import _search
from i2v.search import cosines, row_norms, top_rows, unit_table


@pytest.mark.parametrize("size", [0, 1, 7, 200, 201, 700, 30_000])
@pytest.mark.parametrize("levels", [3, 10**6])
@pytest.mark.parametrize("barred", [0, 0.5, 0.999, 1])
def test_top_rows_agrees_with_a_sort(size, levels, barred):
    rng = np.random.default_rng(size)
    scores = rng.integers(-levels, levels, size).astype(np.float32)
    scores = np.where(rng.random(size) < barred, rng.choice(np.float32([-np.inf, np.nan]), size), scores)
    ranked = sorted(np.flatnonzero(scores > -np.inf).tolist(), key=lambda row: (-scores[row], row))
    for k in 0, 1, 10, 300, size + 1:
        assert top_rows(scores, k).tolist() == ranked[:k]


def test_a_row_of_zeros_has_the_cosine_zero():
    vectors = np.float32([[3, 4], [0, 0], [-2, 0]])
    np.testing.assert_allclose(cosines(vectors, row_norms(vectors), np.float32([5, 0])), [0.6, 0, -1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_top_rows_keeps_to_what_is_allowed_in_any_layout(dtype):
    rng = np.random.default_rng(0)
    scores, allowed = rng.integers(50, size=2000).astype(dtype)[::2], rng.random(1000) < 0.1
    ranked = sorted(np.flatnonzero(allowed).tolist(), key=lambda row: (-scores[row], row))
    for k in 1, 20, 10**30:
        assert top_rows(scores, k, allowed).tolist() == ranked[:k]


def test_top_rows_tells_apart_what_float32_cannot():
    scores = np.array([1, 1 + 1e-12, -1e300, np.nan, 1e300, -1e200, -np.inf, np.inf, 1e-300, 0])
    for k in range(11):
        assert top_rows(scores, k).tolist() == [7, 4, 1, 0, 8, 9, 5, 2][:k]


@pytest.mark.parametrize("size", [1, 3, 8, 15, 16, 17, 100, 128])
def test_unit_table_agrees_with_a_division(instruction_set, size):
    vectors = np.random.default_rng(size).standard_normal((7, size), np.float32)
    expected = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    vectors[2] = expected[2] = 0
    np.testing.assert_allclose(_search.unit_table(vectors, instruction_set.encode()), expected, rtol=1e-6)
    for table in vectors, np.asfortranarray(vectors), vectors.astype(float), vectors[:0]:
        np.testing.assert_allclose(unit_table(table), expected[: len(table)], rtol=1e-6)
