from collections import Counter

import numpy as np
import pytest

from i2v.corpus import as_sessions
from i2v.item2vec import habits
from i2v.item2vec.habits import DEPTH, Habits


def test_returns_match_a_naive_count():
    rng = np.random.default_rng(0)
    sessions = [rng.integers(rng.integers(2, 90), size=rng.integers(1, 100)).tolist() for _ in range(40)]
    found = Habits.learn(as_sessions(sessions), None).returns
    expected = np.zeros_like(found)
    for session in sessions:
        for at, target in enumerate(session):
            seen = Counter(session[max(0, at - DEPTH) : at][::-1])
            for rank, (item, repeats) in enumerate(seen.items()):
                values = zip(habits._EDGES, (rank, repeats, len(seen)), strict=True)
                cell = tuple((edges <= value).sum() for edges, value in values)
                expected[0][cell] += item == target
                expected[1][cell] += target not in seen
    assert np.array_equal(found, expected)


def test_decay_tells_a_walk_from_a_fixed_interest():
    rng = np.random.default_rng(0)
    walks = (rng.integers(300, size=(2000, 1)) + rng.integers(1, 30, size=(2000, 8)).cumsum(axis=1)) % 300
    shelves = 20 * rng.integers(30, size=(2000, 1)) + rng.integers(20, size=(2000, 8))
    noisy = np.where(rng.random(shelves.shape) < 0.4, rng.integers(600, size=shelves.shape), shelves)
    assert Habits.learn(as_sessions(walks.tolist()), None).decay < 0.5
    assert Habits.learn(as_sessions(noisy.tolist()), None).decay > 0.9
    assert Habits.learn(as_sessions([[1, 2]]), None).decay == pytest.approx(0.7)


def test_the_sample_is_bounded_even_inside_one_session(monkeypatch):
    monkeypatch.setattr(habits, "SAMPLED_EVENTS", 100)
    learned = Habits.learn(as_sessions([[1, 2], [3] * 5000]), np.array([True, False]))
    assert learned.returns.sum(axis=(1, 2, 3)).tolist() == [99, 0]
    assert learned.events.tolist() == [5000, 2]
