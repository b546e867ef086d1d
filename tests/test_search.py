import numpy as np
import pytest

from i2v.search import cosines, row_norms, top_rows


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
