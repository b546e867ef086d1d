import json
import math
from dataclasses import replace

import numpy as np
import pytest

import i2v
from i2v.corpus import as_sessions
from i2v.evaluation import Evaluation, Evaluator
from i2v.evaluation.metrics import difference, estimate

pytestmark = pytest.mark.filterwarnings("error")
K = 5


def shop(n, seed=0):
    """Sessions that keep to one of ten shelves of twelve items."""
    rng = np.random.default_rng(seed)
    return [(12 * rng.integers(10) + rng.integers(12, size=rng.integers(2, 9))).tolist() for _ in range(n)]


def fit(sessions, **settings):
    return i2v.Item2Vec(vector_size=16, epochs=3, workers=1, **settings).fit(sessions)


@pytest.fixture(scope="module")
def trained():
    train = shop(600)
    return fit(train), train, [*shop(60, seed=1), [1, 999, 2], [998, 999]]


def naive(cases, rank):
    """Recall, MRR and NDCG of (query, targets) cases."""
    figures = []
    for query, targets in cases:
        places = [place for place, (key, _) in enumerate(rank(query), 1) if key in targets]
        ideal = sum(1 / math.log2(1 + place) for place in range(1, min(K, len(targets)) + 1))
        gain = sum(1 / math.log2(1 + place) for place in places)
        figures.append([len(places) / len(targets), 1 / places[0] if places else 0, gain / ideal])
    return np.mean(figures, axis=0)


def figures(scores):
    return pytest.approx([scores.recall.value, scores.mrr.value, scores.ndcg.value])


@pytest.mark.parametrize("exclude_seen", [False, True])
def test_figures_equal_a_loop_over_single_queries(trained, exclude_seen):
    model, train, test = trained
    result = i2v.evaluate(model, test, K, train, exclude_seen=exclude_seen)
    cases = [(session[:i], [session[i]]) for session in test for i in range(1, len(session))]
    for name, blend in (("vectors alone", False), ("i2v", True)):

        def rank(query, blend=blend):
            return model.recommend_many([query], k=K, exclude_seen=exclude_seen, blend=blend)[0]

        assert naive(cases, rank) == figures(result["next"][name])
    task, repeats = result["next"], [case for case in cases if case[1][0] in case[0]]
    assert (task.cases, task.sessions) == (len(cases), len(test))
    assert (task.unknown_targets, task.unknown_queries) == pytest.approx((2 / len(cases), 1 / len(cases)))
    assert task.repeats == pytest.approx(len(repeats) / len(cases))
    assert task["i2v"].repeat.value == pytest.approx(naive(repeats, rank)[0])
    assert task["i2v"].new.value == pytest.approx(naive([c for c in cases if c not in repeats], rank)[0])
    assert task["i2v"].coverage == len({key for query, _ in cases for key, _ in rank(query)}) / len(model)
    best = max(task[name].recall.value for name in ("popularity", "trending", "co-visitation"))
    assert task.lead.value == pytest.approx(task["i2v"].recall.value - best)

    steps = [(query[-1], targets) for query, targets in cases if query[-1:] != targets]
    expected = naive(steps, lambda key: model.similar(key, K) if key in model else [])
    assert expected == figures(result["similar"]["i2v"])


def test_baskets_ask_for_their_rest_whatever_their_order(trained):
    model, train, test = trained
    evaluator = Evaluator(model, test, K, train, baskets=True)
    result, keys = evaluator.evaluate(model), as_sessions([*train, *test]).keys
    assert list(result.tasks) == ["basket", "similar"]
    asked = evaluator.tasks["basket"]
    cases = [(keys.tolist(q), keys.tolist(t)) for q, t in zip(asked.queries, asked.targets, strict=True)]
    assert [sorted(q + t) for q, t in cases] == [sorted(set(s)) for s in test if len(set(s)) > 1]
    assert {len(targets) - len(query) for query, targets in cases} == {0, 1}
    expected = naive(cases, lambda query: model.recommend_many([query], k=K, basket=True)[0])
    assert expected == figures(result["basket"]["i2v"])
    assert i2v.evaluate(model, [sorted(s) for s in test[:60]], K, train, baskets=True).tasks == (
        i2v.evaluate(model, test[:60], K, train, baskets=True).tasks
    )


def test_baskets_are_known_from_the_log_or_the_model():
    sessions = as_sessions(shop(200))
    train, test = i2v.split(replace(sessions, baskets=np.arange(200) % 2 == 0))
    assert list(i2v.evaluate(fit(train), test).tasks) == ["next", "basket", "similar"]
    train, test = i2v.split(sessions)
    model = fit(train, context="basket")
    assert list(i2v.evaluate(model, test).tasks) == ["basket", "similar"]
    with pytest.raises(i2v.InputError, match="held out whole"):
        i2v.evaluate(model, i2v.split(sessions, method="last")[1])


def test_bands_follow_the_training_events():
    train = [list("ab")] * 10 + [list("ac")] * 10 + [list("bd")] * 5 + [list("ef")] * 5
    scores = i2v.evaluate(fit(train), [list(s) for s in ("fa", "fb", "fe", "fz")], 1, train)
    scores = scores["similar"]["popularity"]
    assert [band.value for band in (scores.recall, scores.head, scores.middle, scores.tail)] == [
        0.25,
        1,
        0,
        0,
    ]


def test_only_held_out_events_are_targets_and_cases_are_sampled(trained):
    train, test = i2v.split(shop(300), method="last")
    assert i2v.evaluate(fit(train), test)["next"].cases == 300
    model, train, test = trained
    assert i2v.evaluate(model, test, K, train, last_only=True)["next"].cases == len(test)
    sampled = i2v.evaluate(model, test, K, train, cases=50)
    assert sampled["next"].cases == 50 and "a random 50 of" in str(sampled)


def test_seen_items_return_only_where_training_has_repeats(trained):
    model, train, test = trained
    assert not Evaluator(model, test, K, train).exclude_seen
    assert Evaluator(model, test, K, [list(dict.fromkeys(session)) for session in train]).exclude_seen


def test_without_training_sessions_there_is_popularity_and_a_note(trained):
    model, train, test = trained
    result = i2v.evaluate(model, test, K)
    assert list(result["similar"].methods) == ["i2v", "popularity"] and "were not given" in str(result)
    assert result["next"]["i2v"].recall == i2v.evaluate(model, test, K, train)["next"]["i2v"].recall


def test_a_model_that_saw_the_test_is_named():
    sessions = as_sessions(shop(600))
    timed = replace(sessions, times=np.arange(len(sessions.tokens)))
    (train, test), last = i2v.split(sessions, 0.2), i2v.split(sessions, method="last")[1]
    everything = fit(sessions)
    for model, held, given, reason in [
        (everything, test, None, "beyond the training sessions"),
        (everything, last, None, "beyond the training sessions"),
        (everything, list(test), sessions, "100% of the longer ones"),
        (everything, sessions, None, "exactly those"),
        (fit(i2v.split(timed, 0.1)[0]), i2v.split(timed, 0.2)[1], None, "as late as"),
    ]:
        with pytest.warns(UserWarning, match=reason):
            assert "too good" in i2v.evaluate(model, held, K, given, cases=20).notes[0]
    assert "baselines have not" in str(i2v.evaluate(fit(list(sessions)[: len(train) + 5]), test))
    assert "too good" not in str(i2v.evaluate(fit(train, min_count=20), test))


def test_results_survive_json(trained):
    model, train, test = trained
    result = i2v.evaluate(model, test, K, train)
    assert Evaluation.from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False))) == result


def test_intervals_cover_the_truth_when_a_session_s_cases_agree():
    rng, covered = np.random.default_rng(0), []
    for _ in range(500):
        sessions = np.repeat(np.arange(200), rng.integers(1, 20, 200))
        hits = rng.random(len(sessions)) < rng.beta(0.3, 0.7, 200)[sessions]
        both = (method(hits, np.ones(len(hits)), sessions) for method in (estimate, difference))
        covered.append([found.low <= 0.3 <= found.high for found in both])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.025)
    assert estimate(np.zeros(10), np.ones(10), np.arange(10)).high == pytest.approx(0.2775, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": 0}, "k must be"),
        ({"cases": 0.5}, "cases must be"),
        ({"test": []}, "nothing to predict"),
        ({"test": [[1], [2]]}, "nothing to predict"),
        ({"test": [["1", "2"]]}, r"none of the test's items: these are like \['1', '2'\]"),
        ({"test": [["a", "b"]], "train": [["a", "b"]]}, "the model has none"),
        ({"train": []}, "train has no sessions"),
        ({"trending": "3d"}, "with times"),
        ({"model": i2v.Item2Vec()}, "not been trained"),
        ({"model": "shop.i2v"}, "not a str"),
    ],
)
def test_bad_requests_are_refused(trained, change, message):
    with pytest.raises(i2v.InputError, match=message):
        i2v.evaluate(**dict(zip(("model", "train", "test"), trained, strict=True)) | change)
