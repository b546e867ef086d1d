"""The objectives made for shops, each on data planted to need it."""

from dataclasses import replace

import numpy as np
import pytest

import i2v
from i2v.corpus import as_sessions

KERNELS = pytest.mark.parametrize(
    "mode", [{"workers": 1}, {"deterministic": True}, {"kernel": "classic", "workers": 1}], ids=str
)


def scores(model):
    """scores[i, j]: how well item i predicts item j, for keys 0 to n - 1."""
    order = np.argsort(model.keys)
    return model.input_vectors[order] @ model.context_vectors[order].T


def fit(sessions, **settings):
    return i2v.Item2Vec(**{"vector_size": 16, "epochs": 3, "smoothing": 0, **settings}).fit(sessions)


@KERNELS
def test_global_context_raises_the_rank_of_the_eventual_purchase(mode):
    """A first click, twelve unrelated ones, and then the purchase that belongs to the first."""
    rng = np.random.default_rng(0)
    first = rng.integers(30, size=(2000, 1))
    sessions = as_sessions(np.hstack([first, rng.integers(60, 200, (2000, 12)), first + 30]))
    sessions = replace(sessions, purchased=np.arange(len(sessions.tokens)) % 14 == 13)

    def mean_rank(**settings):
        table = scores(fit(sessions, **mode, **settings))[:30, 30:60]
        return (table >= table.diagonal()[:, None]).sum(axis=1).mean()

    assert mean_rank() < 2 and mean_rank(global_context=False) > 8


def test_purchase_weight_favours_what_buyers_did():
    sessions = as_sessions([[0, 1, 3], [0, 2, 3]] * 500 + [[4, 5, 6]] * 500)
    sessions = replace(sessions, purchased=(np.arange(4500) % 6 == 2) & (np.arange(4500) < 3000))
    plain, weighted = (
        scores(fit(sessions, purchase_weight=weight, workers=1, epochs=20))[0] for weight in (1, 5)
    )
    assert abs(plain[1] - plain[2]) < 0.3 and weighted[1] - weighted[2] == pytest.approx(np.log(5), abs=0.4)


@KERNELS
def test_category_negatives_raise_recall_within_a_category(mode):
    """Clicks stay in a market of 40 items, with a mild taste for one style of 5 there."""
    rng, shape = np.random.default_rng(0), (12_000, 5)
    style = rng.integers(320, size=(shape[0], 1))
    in_market = style // 8 * 40 + rng.integers(40, size=shape)
    events = np.where(rng.random(shape) < 0.3, style * 5 + rng.integers(5, size=shape), in_market)
    sessions = as_sessions(events)
    sessions = replace(sessions, categories=(np.array(sessions.keys.tolist()) // 40).astype(np.int32))

    def recall(**settings):
        model = fit(sessions, vector_size=64, epochs=5, smoothing=None, **mode, **settings)
        found = [other // 5 == key // 5 for key in model.keys for other, _ in model.similar(key, 4)]
        return np.mean(found)

    assert recall() > recall(category_negative=0) + 0.02


def test_categories_may_come_from_a_catalog(shelves):
    sessions = as_sessions(shelves(300))
    keys = sessions.keys.tolist()
    catalog = i2v.read_catalog(
        {"id": keys, "aisle": [f"a{key // 50}" for key in keys]}, item="id", categorical=["aisle"]
    )
    direct = replace(sessions, categories=catalog.categories("aisle", sessions.keys))
    model = i2v.Item2Vec(8, epochs=1, workers=1, category="aisle").fit(sessions, catalog=catalog)
    assert np.array_equal(model.vectors, i2v.Item2Vec(8, epochs=1, workers=1).fit(direct).vectors)
    assert not np.array_equal(model.vectors, i2v.Item2Vec(8, epochs=1, workers=1).fit(sessions).vectors)


@KERNELS
def test_forward_windows_learn_the_direction(mode):
    chains = [list(range(start, start + 3)) for start in range(0, 60, 3)] * 100
    forward, both = (scores(fit(chains, context=context, **mode)) for context in ("forward", "window"))
    first, second = np.arange(0, 60, 3), np.arange(1, 60, 3)
    assert (forward[first, second] - forward[second, first]).mean() > 1.5
    assert abs((both[first, second] - both[second, first]).mean()) < 0.5


@KERNELS
@pytest.mark.parametrize("size", [40, 9000], ids=["small", "longer than a lane"])
def test_the_order_within_baskets_leaves_no_trace(mode, size):
    """Invoices sorted by stock code, of items that have nothing to do with each other."""
    baskets = np.sort(np.random.default_rng(0).integers(300, size=(18_000 // size, size)), axis=1)

    def near_in_code(context):
        model = fit(baskets, context=context, window=5 if size == 40 else 60, epochs=1, negative=2, **mode)
        return np.mean([abs(other - key) <= 15 for key in model.keys for other, _ in model.similar(key, 5)])

    assert near_in_code("basket") < 0.14 and near_in_code("window") > 0.3  # chance is 0.1


def test_an_event_weighs_the_same_in_any_basket(monkeypatch):
    from i2v.training import Trainer

    pairs, run_epoch = [], Trainer.run_epoch

    def spy(*arguments):
        *_, end = run_epoch(*arguments)
        pairs.append(end.pairs / end.events)
        yield end

    monkeypatch.setattr(Trainer, "run_epoch", spy)
    for size in 2, 10, 1000:
        fit(np.arange(10_000).reshape(-1, size), context="basket", epochs=1)
    assert pairs == pytest.approx([pairs[0]] * 3, rel=1e-4)


def test_marked_baskets_and_ordered_sessions_mix():
    sessions = as_sessions([[0, 1, 2, 3], [4, 5, 6, 7]] * 500)
    table = scores(fit(replace(sessions, baskets=np.arange(1000) % 2 == 0), window=1, epochs=10, workers=1))
    assert abs(table[0, 3] - table[0, 1]) < 0.5 and table[4, 5] - table[4, 7] > 2


def test_events_far_apart_in_time_are_no_pair():
    sessions = as_sessions([[0, 1, 2, 3, 4]] * 300)
    model = fit(replace(sessions, times=np.tile([0, 1, 100, 101, 500], 300), max_span=10), workers=1)
    assert scores(model)[1, 0] - scores(model)[1, 2] > 2 and 4 not in model
