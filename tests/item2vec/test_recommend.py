import json
import pickle
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import i2v
from i2v.cli import main
from i2v.covisits import FULL_SHARE
from i2v.item2vec import recommender
from i2v.item2vec.trend import Trend


def shelves(count=1500, seed=0):
    """Sessions that stay on one of six shelves of ten items."""
    rng = np.random.default_rng(seed)
    return [(10 * rng.integers(6) + rng.integers(10, size=rng.integers(2, 8))).tolist() for _ in range(count)]


def fitted(sessions, **settings):
    return i2v.Item2Vec(**{"vector_size": 16, "workers": 1, "epochs": 10} | settings).fit(sessions)


def keys(ranking):
    return [key for key, _ in ranking]


@pytest.fixture(scope="module")
def model():
    return fitted([*shelves(), ["loner"], ["loner", "loner"]])


@pytest.mark.parametrize("blend", [True, False])
def test_recommends_the_shelf_of_the_session(model, blend):
    ranking = model.recommend([21, "unknown", 25], k=1000, blend=blend)
    assert set(keys(ranking[:8])) == set(range(20, 30)) - {21, 25}
    assert len(ranking) == 58
    scores = [score for _, score in ranking]
    assert scores == sorted(scores, reverse=True)
    assert sum(scores) == pytest.approx(1, abs=1e-4)
    assert model.recommend([21, 25], k=5, blend=blend) == ranking[:5]


def summing(values, total):
    return values * total / values.sum() if values.any() else values


def steps_of(state):
    """(items, items): the co-visitation lists as a matrix, and each list's trust."""
    lists = state.covisits
    step = np.zeros((len(lists.totals),) * 2)
    for row in range(len(step)):
        np.add.at(step[row], lists.neighbours[row], lists.shares[row] / FULL_SHARE)
    return step, lists.totals / (lists.totals + 100)


def naive_scores(model, session, exclude_seen, blend, basket):
    state, items = model.state, model.state.store.items
    events = [model.keys.index(key) for key in session]
    repeats = Counter(sorted(events) if basket else events[::-1][:64])
    rows, weights = list(repeats), np.zeros(len(items))
    for place, row in enumerate(row for row in rows if items.learned[row]):
        weights[row] = 1 if basket else state.habits.decay**place
    weights = summing(weights, 1)
    units = model.vectors / np.maximum(np.linalg.norm(model.vectors, axis=1, keepdims=True), 1e-30)
    cosines, new = units @ (weights @ units), items.learned.copy()
    new[events if exclude_seen else rows if blend else []] = False
    prior = np.maximum(items.support, 1) ** 0.5
    if not blend:
        return summing(np.exp(10 * cosines) * prior * new, 1), new
    step, trust = steps_of(state)
    doubt, lift = 1 - weights @ trust, state.trend.lift(items.counts)
    onward = weights * (1 - trust) @ step
    onward[(-onward).argsort(kind="stable")[96:]] = 0
    walk = weights * trust @ step + summing(onward @ step / prior, (onward @ step).sum())
    scores = summing(walk * np.exp(10 * doubt * cosines) * lift**0.5 * new, 1 - 0.8 * doubt)
    scores += summing(np.exp(10 * cosines) * prior * lift * new, 0.3 * doubt)
    scores = summing(scores + summing(items.counts * lift * items.learned, 0.5 * doubt) * new, 1)
    if not exclude_seen:
        odds = state.habits.return_odds(np.array(list(repeats.values()), int), basket)
        scores[rows], new[rows] = summing(odds * np.exp(2 * cosines[rows]), odds.sum()), True
    return summing(scores, 1), new


@pytest.fixture(scope="module")
def wide_state():
    """Lists that reach more items than a walk expands, a trend, and an item without a vector."""
    rng = np.random.default_rng(0)
    sessions = [(203 * rng.random(rng.integers(2, 30)) ** 2).astype(int).tolist() for _ in range(400)]
    state = fitted([*sessions, ["loner"]], vector_size=19).state
    recent = (state.store.items.counts * rng.random(len(state.store.items)) ** 3).astype(np.float32)
    return replace(state, trend=Trend(recent, 1e9, 0.8, 0))


@pytest.fixture
def wide(wide_state, instruction_set):
    model = i2v.Item2Vec()
    model._adopt(wide_state)
    return model


@pytest.mark.parametrize("exclude_seen, blend, basket", list(product([True, False], repeat=3)))
def test_recommend_follows_its_formula(wide, exclude_seen, blend, basket):
    long = [*range(40, 90), *range(30), *range(5)]
    for session in [], [7], ["loner"], [3, 14, "loner", 3, 5], list(range(0, 200, 17)), long, wide.keys:
        scores, listed = naive_scores(wide, session, exclude_seen, blend, basket)
        expected = {wide.keys[row]: scores[row] for row in np.flatnonzero(listed)}
        found = wide.recommend(session, 999, exclude_seen, blend=blend, basket=basket, fallback=True)
        assert dict(found) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("blend", [True, False])
def test_complements_follow_their_formula(wide, blend):
    items, (step, trust) = wide.state.store.items, steps_of(wide.state)
    for row in 0, 150:
        others = items.learned & (np.arange(len(items)) != row)
        scores = np.exp(wide.context_vectors.astype(float) @ wide.input_vectors[row]) * others
        share = 0.3 * (1 - trust[row]) if blend else 1
        scores = summing(scores * items.counts ** (wide.trained_with["ns_exponent"] / 2), share)
        scores = summing(scores + (1 - share) * step[row], 1)
        expected = {wide.keys[other]: scores[other] for other in np.flatnonzero(others)}
        assert dict(wide.complements(wide.keys[row], 999, blend=blend)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("row", [-1, 10**6])
def test_a_list_that_was_changed_to_name_no_item_is_refused(row):
    model = fitted(shelves(60))
    model.recommend([1])
    model.state.covisits.neighbours[:, 0] = row
    for ask in lambda: model.recommend([1]), lambda: model.complements(1):
        with pytest.raises(IndexError, match="does not exist"):
            ask()


def test_a_model_that_has_answered_can_be_pickled(model):
    ranking = model.recommend([1, 2])
    assert pickle.loads(pickle.dumps(model)).recommend([1, 2]) == ranking


@pytest.mark.parametrize("options", [{}, {"exclude_seen": False}, {"blend": False}, {"basket": True}])
def test_a_batch_agrees_with_single_queries(model, options, monkeypatch):
    monkeypatch.setattr(recommender, "_QUERIES_AT_ONCE", 4)
    sessions = [*shelves(9, seed=1), ["loner"], list(range(50)) * 3, [1, 2]]
    first, *batch, last = model.recommend_many(iter([[], *sessions, ["unknown"]]), k=70, **options)
    assert first == last == []
    for session, ranking in zip(sessions, batch, strict=True):
        assert dict(ranking) == pytest.approx(dict(model.recommend(session, k=70, **options)), rel=1e-3)


def test_filters_apply_before_the_top_k_and_change_no_score(model):
    everything = model.recommend([1], k=100, exclude_seen=False)
    among = [2, 33, 44, 55, "unknown"]
    expected = [(key, score) for key, score in everything if key in (2, 33, 55)]
    assert model.recommend([1], 3, False, iter(among), exclude=[44]) == expected
    assert model.recommend([1], 100, False, min_score=everything[4][1]) == everything[:5]
    assert model.recommend([1], min_support=10**6) == model.recommend([1], k=0) == []
    assert set(keys(model.complements(1, among=[1, 33, 44]))) == {33, 44}


def test_an_item_without_a_vector_is_only_ever_returned_to(model):
    assert keys(model.recommend(["loner"], k=1, exclude_seen=False)) == ["loner"]
    assert "loner" not in keys(model.recommend(["loner"], 100, False, exclude=["loner"]))
    again, other = model.recommend_many([["loner"], [1]], 100, exclude_seen=False)
    assert (len(again), len(other)) == (61, 60)
    assert len(model.recommend(["loner"], k=5)) == 5


def test_seen_items_are_excluded_however_long_ago(model):
    assert not {1, 2} & set(keys(model.recommend([1] + [2] * 500, k=100)))


def test_returns_rank_as_the_log_suggests():
    pairs = [[item, item + 100] for item in range(20)] * 30
    never, always = fitted(pairs), fitted([[a, b, a] for a, b in pairs])
    assert dict(never.recommend([3, 103], 100, exclude_seen=False))[3] == 0
    assert keys(never.recommend([3], 1, exclude_seen=False)) == [103]
    assert always.recommend([3, 103], 1, exclude_seen=False) == [(3, pytest.approx(1, abs=0.02))]


def test_a_basket_has_no_order(model):
    assert model.recommend([1, 21, 41], basket=True) == model.recommend([41, 1, 21], basket=True)
    assert model.recommend({1, 21, 41}) == model.recommend([41, 1, 21], basket=True)
    baskets = fitted(shelves(300), context="basket")
    assert (
        baskets.recommend([1, 21]) == baskets.recommend([21, 1]) != baskets.recommend([21, 1], basket=False)
    )


@pytest.mark.parametrize("blend", [True, False])
def test_complements_are_not_substitutes(blend):
    rng = np.random.default_rng(0)
    model = fitted(
        [
            [f"phone {kind} {rng.integers(4)}", f"case {kind} {rng.integers(4)}"]
            for kind in list(range(20)) * 100
        ],
        vector_size=64,
    )
    for kind in range(20):
        assert set(keys(model.complements(f"phone {kind} 0", 4, blend=blend))) == {
            f"case {kind} {n}" for n in range(4)
        }


def test_fallback_gives_what_is_popular():
    sessions = shelves(300) + [[7, 8]] * 50 + [[7, 9]] * 50
    model = fitted(sessions)
    for options in ({}, {"exclude_seen": False}, {"exclude_seen": False, "basket": True}, {"blend": False}):
        assert keys(model.recommend(["unknown"], 1, fallback=True, **options)) == [7]


def test_bad_queries_are_named(model):
    with pytest.raises(i2v.UnknownItemError, match="such as '21'; it has 21"):
        model.recommend(iter(["21"]))
    with pytest.raises(i2v.UnknownItemError, match="empty"):
        model.recommend([])
    with pytest.raises(i2v.UnknownItemError, match="no learned vector"):
        model.complements("loner")
    for session in ("loner", 21, None, [1.5], [[1]]):
        with pytest.raises(i2v.InputError, match="a session is a list of item keys"):
            model.recommend(session)
    with pytest.raises(i2v.InputError, match="k must be"):
        model.recommend_many([], k=-1)
    with pytest.raises(i2v.InputError, match="not been trained"):
        i2v.Item2Vec().recommend([1])


def test_a_saved_model_and_the_command_agree(model, tmp_path, capsys):
    path = str(tmp_path / "shop.i2v")
    model.save(path)
    for options, expected in [
        ("1 22 nothing --no-exclude-seen", model.recommend([1, 22], exclude_seen=False)),
        ("1 22 --basket --no-blend -k 3", model.recommend([1, 22], 3, basket=True, blend=False)),
        ("nothing --fallback", model.recommend([], fallback=True)),
        ("1 --complements", model.complements(1)),
    ]:
        assert main(["recommend", path, *options.split(), "--json"]) == 0
        output = capsys.readouterr()
        assert {row["item"]: row["score"] for row in json.loads(output.out)} == pytest.approx(dict(expected))
        assert ("'nothing'" in output.err) == ("nothing" in options)
    for options in ("nothing", "1 2 --complements"):
        assert main(["recommend", path, *options.split()]) == 2
        assert capsys.readouterr().err.count("\n") == 1
