from dataclasses import replace

import numpy as np
import pytest

import i2v
from i2v.corpus import as_sessions
from i2v.item2vec import trend
from i2v.item2vec.trend import DAY, Trend

ITEMS = 200


def log(lifetime, days=100, seed=0):
    """Pairs of events. Item i comes out on day i / 2, and interest in it fades over `lifetime` days."""
    rng = np.random.default_rng(seed)
    when = np.repeat(np.sort(rng.uniform(0, days, 8000)), 2)
    items = (2 * (when - rng.exponential(lifetime, len(when)))).astype(int) % ITEMS
    return replace(as_sessions(items.reshape(-1, 2).tolist()), times=(when * DAY).astype(np.int64))


def learned(sessions):
    return Trend.learn(sessions, np.array(sessions.keys.tolist(), np.int32), ITEMS)


def test_the_half_life_follows_the_log():
    assert learned(log(2)).half_life < learned(log(40)).half_life / 3


def test_no_trend_without_evidence():
    assert learned(log(10**6)) is None
    assert learned(log(2, days=1)) is None
    assert learned(replace(log(2), times=None)) is None
    assert learned(replace(log(2), times=np.zeros(16_000, np.int64))) is None


def test_wrong_clocks_and_sampling_change_little(monkeypatch):
    sessions = log(5)
    usual = learned(sessions)
    sessions.times[[5, 900]] = 0, 40_000 * DAY
    monkeypatch.setattr(trend, "_SAMPLED_EVENTS", 4000)
    monkeypatch.setattr(trend, "_SAMPLED_ITEMS", 100)
    monkeypatch.setattr(trend, "_EVENTS_AT_ONCE", 1000)
    sampled = learned(sessions)
    assert 0.4 < sampled.half_life / usual.half_life < 2.5
    assert np.corrcoef(sampled.recent, usual.recent)[0, 1] > 0.9


def test_recent_counts_decay_and_carry_on():
    first = log(5)
    later = replace(log(5, days=3, seed=1), times=log(5, days=3, seed=1).times + 101 * DAY)
    found = learned(first).extended(later, np.array(later.keys.tolist(), np.int32), ITEMS + 1)
    expected = np.zeros(ITEMS + 1)
    for sessions in (first, later):
        for item, time in zip(sessions.keys.tolist(sessions.tokens), sessions.times, strict=True):
            expected[item] += 0.5 ** (max(found.now - time, 0) / found.half_life)
    assert found.recent == pytest.approx(expected, rel=0.02, abs=1e-6)


def test_recommendations_favour_what_is_current_after_loading(tmp_path):
    i2v.Item2Vec(vector_size=8, epochs=2, workers=1).fit(log(2)).save(tmp_path / "news.i2v")
    model = i2v.load(tmp_path / "news.i2v")
    assert all(key > 185 for key, _ in model.recommend([], 5, fallback=True))
    scores = dict(model.recommend([100], k=ITEMS))
    assert scores[196] > 20 * scores[150]
