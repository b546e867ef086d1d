import doctest

import numpy as np
import pytest

import i2v
from i2v import objective

PAIRS = np.array([[6, 9, 3, 2, 4], [9, 4, 7, 3, 2], [3, 7, 2, 6, 3], [2, 3, 6, 2, 5], [4, 2, 3, 5, 8]])
PMI = np.log(PAIRS * PAIRS.sum() / np.outer(PAIRS.sum(1), PAIRS.sum(0)))


def test_worked_values():
    assert objective.pair_loss(2.0, [0.5, -1.0]) == pytest.approx(0.127 + 0.974 + 0.313, abs=1e-3)
    assert objective.noise_distribution([0.9, 0.09, 0.01], 0.75) == pytest.approx(
        [0.825, 0.147, 0.028], abs=1e-3
    )
    assert objective.discard_probability(1e-3, threshold=1e-5) == pytest.approx(0.9)
    assert objective.discard_probability(1e-3, 1e-5, rule="word2vec") == pytest.approx(0.89)
    assert objective.discard_probability([0, 1e-6, 0.5], threshold=0).tolist() == [0, 0, 0]
    assert objective.output_flops(128, outputs=2_000_000) == 512_000_000
    assert objective.output_flops(128, outputs=11) == 2_816
    assert doctest.testmod(objective) == (0, 4)


def test_extremes_stay_finite():
    assert objective.pair_loss(-1000, [1000]) == 2000
    assert objective.noise_distribution([1e300, 1e299], 5) == pytest.approx([1, 1e-5], rel=1e-4)
    with pytest.raises(i2v.InputError):
        objective.noise_distribution([0, 0])


def learned_scores(negative, **settings):
    """The table's pairs as two-item sessions, trained with nothing but the objective."""
    sessions = np.repeat(np.argwhere(np.ones_like(PAIRS)), 400 * PAIRS.ravel(), axis=0)
    plain = {"ns_exponent": 1, "sample": 0, "weight_decay": 0, "skip_repeats": False, "smoothing": 0}
    settings = {"optimizer": "sgd", "alpha": 0.002, "min_alpha": 0, "epochs": 40, "workers": 1, **settings}
    model = i2v.Item2Vec(16, negative=negative, **plain, **settings)
    model.fit(np.random.default_rng(0).permutation(sessions))
    order = np.argsort(model.keys)
    return model.input_vectors[order] @ model.context_vectors[order].T


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"workers": 2},
        {"deterministic": True},
        {"kernel": "classic", "epochs": 15},
        {"optimizer": "adagrad", "alpha": 0.1},
    ],
    ids=str,
)
def test_training_converges_to_shifted_pmi(settings):
    np.testing.assert_allclose(learned_scores(3, **settings), PMI - np.log(3), atol=0.02)


def test_more_negatives_shift_the_scores_by_the_log_of_the_ratio():
    np.testing.assert_allclose(learned_scores(2) - learned_scores(8), np.log(4), atol=0.03)


CORPORA = {
    "one item": [["a"] * 40] * 200,
    "tiny": [["a", "b"], ["b", "c", "a"]] * 2000,
    "skewed": np.random.default_rng(0).zipf(2.0, (1000, 12)).clip(max=500).tolist(),
}


@pytest.mark.filterwarnings("ignore:no item was trained")
@pytest.mark.parametrize("corpus", CORPORA)
@pytest.mark.parametrize("optimizer", ["sgd", "adagrad"])
@pytest.mark.parametrize("mode", [{"workers": 1}, {"workers": 4}, {"kernel": "classic"}], ids=str)
def test_vectors_stay_finite_at_any_rate(corpus, optimizer, mode):
    for alpha in 0.1, 1:
        model = i2v.Item2Vec(
            16, optimizer=optimizer, alpha=alpha, min_alpha=alpha, sample=0, epochs=2, **mode
        )
        model.fit(CORPORA[corpus])
        assert np.abs(model.vectors).max() < 1e3 and np.abs(model.context_vectors).max() < 1e3
        assert 0 <= model.history[-1]["loss"] < 1e5
