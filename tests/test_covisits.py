from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest

from i2v import covisits
from i2v.corpus import as_sessions
from i2v.covisits import FULL_SHARE, WIDTH, Covisits, reversibility


def random_sessions(seed, items=25, count=200, longest=25):
    rng = np.random.default_rng(seed)
    return as_sessions([rng.integers(items, size=rng.integers(1, longest)).tolist() for _ in range(count)])


def counted(sessions, rows=None, baskets=None, backward=1.0, threads=1, n_rows=None):
    rows = np.arange(len(sessions.keys)) if rows is None else rows
    return Covisits.count(sessions, rows.astype(np.int32), n_rows or len(rows), baskets, backward, threads)


def naive_weights(sessions, rows, baskets, backward):
    weights = defaultdict(Counter)
    for session in range(len(sessions)):
        places = range(*sessions.offsets[session : session + 2])
        for i, j in ((i, j) for i in places for j in places):
            a, b = rows[sessions.tokens[i]], rows[sessions.tokens[j]]
            if a == b or min(a, b) < 0:
                continue
            if baskets[session]:
                weights[a][b] += 4 / (len(places) - 1)
            elif abs(i - j) <= 10 and abs(sessions.times[i] - sessions.times[j]) <= sessions.max_span:
                weights[a][b] += (1 if j > i else backward) / abs(i - j)
    return weights


def listed(lists, row):
    weights = lists.shares[row] / FULL_SHARE * lists.totals[row]
    entries = [(n, w) for n, w in zip(lists.neighbours[row].tolist(), weights, strict=True) if w]
    assert len(dict(entries)) == len(entries)
    assert (np.diff(weights) <= 0).all()
    return dict(entries)


def assert_strongest(lists, row, expected):
    found = listed(lists, row)
    assert found == pytest.approx({other: expected[other] for other in found}, rel=0.01, abs=0.01)
    assert list(found.values()) == pytest.approx(sorted(expected.values())[::-1][:WIDTH], rel=0.01, abs=0.01)


@pytest.mark.parametrize(("items", "backward", "max_span"), [(20, 1, 999), (70, 0.3, 999), (70, 1, 12)])
def test_counts_match_a_naive_count(items, backward, max_span):
    rng = np.random.default_rng(items)
    sessions = random_sessions(items, items)
    sessions = replace(sessions, times=rng.integers(6, size=len(sessions.tokens)).cumsum(), max_span=max_span)
    rows, baskets = rng.permutation(items) - 1, rng.random(len(sessions)) < 0.3
    lists, expected = (
        counted(sessions, rows, baskets, backward),
        naive_weights(sessions, rows, baskets, backward),
    )
    for row in range(items):
        assert lists.totals[row] == pytest.approx(sum(expected[row].values()), rel=0.01)
        assert_strongest(lists, row, expected[row])


def test_frequent_items_are_sampled_alike_on_any_threads():
    sessions = as_sessions([["hub", "a"], ["hub", "a"], ["hub", "a"], ["hub", "b"]] * 20_000)
    one, two = counted(sessions), counted(sessions, threads=2)
    assert listed(one, 0) == pytest.approx({1: 60_000, 2: 20_000}, rel=0.1)
    for name, array in one.arrays().items():
        assert np.array_equal(array, two.arrays()[name])


def test_an_event_weighs_the_same_in_a_huge_basket():
    lists = counted(as_sessions([list(range(500))]), baskets=np.ones(1, bool))
    assert lists.totals == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize("items", [10, 80])
def test_merging_keeps_the_strongest_sums(items, monkeypatch):
    monkeypatch.setattr(covisits, "_MERGED_AT_ONCE", 7)
    old = counted(random_sessions(1, items))
    later = random_sessions(2, items, count=10)
    newer = counted(later, rows=items + 2 - np.arange(len(later.keys)), n_rows=items + 3)
    merged = old.merged(newer)
    for row in range(items + 3):
        expected = Counter(listed(newer, row)) + Counter(listed(old, row) if row < items else {})
        assert_strongest(merged, row, expected)
    assert merged.totals == pytest.approx(np.pad(old.totals, (0, 3)) + newer.totals)


@pytest.mark.parametrize("size", [1, 7, 100])
@pytest.mark.parametrize("every", [1, 3])
def test_smoothing_matches_a_naive_one(size, every):
    rng = np.random.default_rng(size)
    lists = counted(random_sessions(3, 60), n_rows=62)
    before = rng.standard_normal((62, size), np.float32)
    before[6] = 0
    strengths = rng.uniform(0.1, 2, 62).astype(np.float32) * (np.arange(62) % every == 0)
    after = before.copy()
    lists.smooth(after, strengths, threads=2)
    norms = np.linalg.norm(before, axis=1)
    units = before / np.maximum(norms, 1e-30)[:, None]
    for row in range(62):
        weights = listed(lists, row)
        mean = sum(weight * units[other] for other, weight in weights.items()) / (sum(weights.values()) or 1)
        direction = units[row] + strengths[row] * mean
        assert after[row] == pytest.approx(direction / np.linalg.norm(direction) * norms[row], abs=1e-4)
    assert np.array_equal(after[strengths == 0], before[strengths == 0])


def test_reversibility_tells_strict_order_from_none():
    assert reversibility(as_sessions([[i, i + 1] for i in range(100)] * 5)) < 0.05
    assert reversibility(random_sessions(4)) > 0.9


def test_a_stored_list_may_not_name_a_missing_item():
    arrays = counted(random_sessions(5)).arrays()
    arrays["covisit_neighbours"][0, 0] = 25
    with pytest.raises(ValueError, match="does not exist"):
        Covisits.from_arrays(arrays, 25)
