from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest

from i2v.corpus import as_sessions
from i2v.evaluation import covisitation
from i2v.evaluation.baselines import baseline_rankings, repeat_share
from i2v.evaluation.cases import Cases
from i2v.evaluation.covisitation import Covisitation


def corpus(seed, n=150):
    rng = np.random.default_rng(seed)
    train = as_sessions([(rng.zipf(1.3, rng.integers(1, 16)) % 60).tolist() for _ in range(n)])
    return train, np.split(train.tokens, train.offsets[1:-1]), rng.random(n) < 0.3


def naive_shares(sessions, baskets, backward):
    pairs = defaultdict(Counter)
    for session, is_basket in zip(sessions, baskets, strict=True):
        for i, a in enumerate(session):
            for j, b in enumerate(session):
                if is_basket:
                    pairs[a][b] += 1 / len(session)
                elif 0 < abs(i - j) <= 10:
                    pairs[a][b] += (1 if j > i else backward) / abs(i - j)
    return {a: {b: weight / row.total() for b, weight in row.items()} for a, row in pairs.items()}


@pytest.mark.parametrize(("seed", "backward", "recency"), [(0, 1, 0.75), (1, 0.3, 0.75), (2, 1, 1)])
def test_covisitation_equals_naive_counts(monkeypatch, seed, backward, recency):
    monkeypatch.setattr(covisitation, "_PAIRS_AT_ONCE", 500)
    monkeypatch.setattr(covisitation, "EVENTS_AT_ONCE", 100)
    train, sessions, baskets = corpus(seed)
    shares = naive_shares(sessions, baskets, backward)
    rng = np.random.default_rng(seed)
    asked = np.sort(rng.choice(len(train.keys), 30, replace=False))
    queries = [rng.choice(asked, rng.integers(0, 5)).tolist() for _ in range(200)]
    counted = Covisitation(train, baskets, asked, backward, 1)
    assert counted.sampled_events is None and counted.longest_list is None
    for query, (seen, others) in zip(queries, counted.rank(queries, recency, 5), strict=True):
        scores = Counter()
        for age, item in enumerate(reversed(query)):
            scores.update({other: share * recency**age for other, share in shares.get(item, {}).items()})
        best = sorted((score for item, score in scores.items() if item not in query), reverse=True)[:5]
        assert [scores[item] for item in others] == pytest.approx(best)
        assert [scores[item] for item in seen] == pytest.approx(
            sorted(map(scores.__getitem__, set(query)))[::-1]
        )


def test_past_its_limits_covisitation_keeps_the_strongest_partners(monkeypatch):
    monkeypatch.setattr(covisitation, "MOST_PAIRS", 2 * 400)
    monkeypatch.setattr(covisitation, "MOST_ENTRIES", 6)
    train = as_sessions([["a", "b"]] * 3000 + [["a", "c"]] * 1000 + [["a", i] for i in range(500)])
    counted = Covisitation(train, np.zeros(len(train), bool), train.keys.find(["a", 0]), 1, 1)
    assert (counted.sampled_events, counted.longest_list) == (399, 3)
    (_, frequent), (_, rare) = counted.rank([[0], train.keys.find([0]).tolist()], 1, 10)
    assert train.keys.tolist(frequent[:2]) == ["b", "c"] and len(frequent) == 3
    assert train.keys.tolist(rare) == ["a"]


@pytest.mark.parametrize(
    ("timed", "period", "trending"), [(False, None, "dab"), (True, None, "dab"), (True, 8, "cda")]
)
@pytest.mark.parametrize("exclude_seen", [False, True])
def test_popularity_and_trending(timed, period, trending, exclude_seen):
    train = as_sessions([list("aaaaaaaeabbbbbbccccccddd")])
    train = replace(train, times=np.arange(24)) if timed else train
    tasks = {"next": Cases(1, [train.keys.find(["e"]).tolist()], [[0]], [0])}
    rankings, _ = baseline_rankings(
        tasks, train.counts, train, np.zeros(1, bool), k=3, exclude_seen=exclude_seen, trending=period, seed=1
    )
    found = {name: "".join(train.keys.tolist(lists[0])) for name, lists in rankings["next"].items()}
    seen = "" if exclude_seen else "e"
    assert (found["popularity"], found["trending"]) == ((seen + "abc")[:3], (seen + trending)[:3])


def test_repeats_are_counted_within_ordered_sessions():
    sessions = as_sessions([list("abab"), list("ab"), list("ccc")])
    assert repeat_share(sessions, np.array([False, False, True])) == 2 / 4
