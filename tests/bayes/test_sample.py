from dataclasses import replace

import numpy as np
import pytest

from i2v.bayes import sample as sampling
from i2v.corpus import as_sessions
from i2v.objective import discard_probability, noise_distribution


def naive_positives(sessions, keys, window, near=lambda session, a, b: True):
    row = {key: index for index, key in enumerate(keys)}
    weights = np.zeros((len(keys), len(keys)))
    for number, session in enumerate(sessions):
        kept = [(place, row[key]) for place, key in enumerate(session) if key in row]
        for i, (place, a) in enumerate(kept):
            for j, (other_place, b) in enumerate(kept):
                if a != b and abs(i - j) <= window and near(number, place, other_place):
                    weights[a, b] += (window + 1 - abs(i - j)) / window
    return weights


@pytest.mark.parametrize(("window", "min_count"), [(1, 1), (5, 1), (3, 4), (1000, 1)])
def test_positives_are_the_expected_pairs_of_shrinking_windows(frozen, skewed, window, min_count):
    sessions = [*skewed[:300], ["alone"], ["twice", "twice"]]
    _, items, sample, positive, _ = frozen(sessions, window=window, min_count=min_count, sample=0)
    np.testing.assert_allclose(positive, naive_positives(sessions, items.keys.tolist(), window), rtol=1e-6)
    np.testing.assert_allclose(sample.positives, positive.sum(axis=1), rtol=1e-6)


def test_events_further_apart_than_max_span_are_no_pair(frozen, skewed):
    sessions = as_sessions(skewed[:200])
    times = np.cumsum(np.random.default_rng(0).integers(10, size=len(sessions.tokens)))
    _, items, _, positive, _ = frozen(replace(sessions, times=times, max_span=9), sample=0, window=5)

    def near(session, a, b):
        return abs(times[sessions.offsets[session] + a] - times[sessions.offsets[session] + b]) <= 9

    np.testing.assert_allclose(
        positive, naive_positives(skewed[:200], items.keys.tolist(), 5, near), rtol=1e-6
    )


def test_order_means_nothing_in_a_basket(frozen):
    sessions = replace(as_sessions([list(range(10))] * 3000), baskets=np.ones(3000, bool))
    apart = ~np.eye(10, dtype=bool)
    assert (frozen(sessions, window=9, sample=0)[3][apart] == 3000).all()
    np.testing.assert_allclose(frozen(sessions, window=2, sample=0)[3][apart], 3000 * 17 / 45, rtol=0.1)


def test_frequent_items_are_thinned(frozen):
    sessions = [["hot", other] for other in range(500)] * 20
    _, items, sample, _, _ = frozen(sessions, sample=0.01)
    assert items.keys.tolist([0]) == ["hot"]
    kept = 1 - discard_probability(0.5, 0.01, "word2vec")
    assert sample.positives[0] == pytest.approx(10_000 * kept, rel=0.08)


@pytest.mark.parametrize(("count", "exponent"), [(1, 0.75), (4, 0), (2, -1)])
def test_negatives_are_symmetric_and_follow_the_noise(frozen, skewed, count, exponent):
    _, items, _, positive, negative = frozen([*skewed, ["alone"]], negative=count, ns_exponent=exponent)
    assert (positive == positive.T).all() and (negative == negative.T).all()
    own = positive.sum(axis=1)
    noise = noise_distribution(own, exponent)
    expected = count * own.sum() * np.outer(noise, noise) * ~np.eye(len(items), dtype=bool)
    assert not negative[expected == 0].any()
    np.testing.assert_allclose(negative.sum(axis=1), expected.sum(axis=1), rtol=0.05)
    unit = negative[negative > 0].min()
    chi_square = ((negative - expected)[expected > 0] ** 2 / (unit * expected[expected > 0])).mean()
    assert chi_square < 1.1  # no more structure than independent draws would have


def test_the_sample_depends_on_the_seed_and_not_on_threads_or_parts(frozen, skewed, monkeypatch):
    whole = frozen(skewed, workers=1)
    monkeypatch.setattr(sampling, "_PAIRS_AT_ONCE", 500)
    cut = frozen(skewed, workers=3)
    assert len(whole[2].parts) == 1 < len(cut[2].parts)
    assert (whole[3] == cut[3]).all() and (whole[4] == cut[4]).all()
    assert (frozen(skewed, seed=2)[4] != whole[4]).any()
