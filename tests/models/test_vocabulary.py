from collections import Counter

import numpy as np
import pytest

from i2v import InputError, utils
from i2v.models import Word2Vec

SMALL = {"min_count": 1, "vector_size": 8, "workers": 1}


def built(corpus, cls=Word2Vec, **settings):
    model = cls(**SMALL | settings)
    model.build_vocab(corpus)
    return model


def noise_shares(model):
    return np.bincount(model._noise().draw(100_000, 1), minlength=len(model.wv)) / 100_000


def spare_w3(word, count, min_count):
    return {"w3": utils.RULE_DISCARD, "w150": utils.RULE_KEEP}.get(word, utils.RULE_DEFAULT)


@pytest.mark.parametrize("rule", [None, spare_w3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"sorted_vocab": 0, "sample": 0},
        {"min_count": 4, "sample": 20, "ns_exponent": -0.5},
        {"max_final_vocab": 30, "seed": 7},
        {"max_vocab_size": 60},
        {"max_vocab_size": 9, "ns_exponent": 0},
    ],
)
def test_the_vocabulary_and_first_vectors_are_gensims(settings, rule):
    gensim = pytest.importorskip("gensim")
    rng = np.random.default_rng(0)
    corpus = [[f"w{n % 200}" for n in rng.zipf(1.2, rng.integers(0, 12))] for _ in range(300)]
    ours, theirs = (cls(**SMALL | settings) for cls in (Word2Vec, gensim.models.Word2Vec))
    assert ours.scan_vocab(corpus, trim_rule=rule) == theirs.scan_vocab(corpus, trim_rule=rule)
    assert list(ours.raw_vocab.items()) == list(theirs.raw_vocab.items())
    assert ours.prepare_vocab(trim_rule=rule) == pytest.approx(theirs.prepare_vocab(trim_rule=rule), abs=1)
    ours.prepare_weights()
    theirs.prepare_weights()
    assert list(ours.wv.key_to_index.items()) == list(theirs.wv.key_to_index.items())
    np.testing.assert_array_equal(ours.wv.vectors, theirs.wv.vectors)
    for name in "count", "sample_int":
        np.testing.assert_allclose(ours.wv.expandos[name], theirs.wv.expandos[name], rtol=1e-8)
    np.testing.assert_allclose(ours.cum_table, theirs.cum_table, rtol=1e-7)
    assert ours.estimate_memory() == theirs.estimate_memory()
    assert set(vars(theirs)) <= set(vars(ours))


def test_order_and_limits():
    assert built([list("abcdd")]).wv.index_to_key == list("dcba")
    assert built([list("abcdd")], sorted_vocab=0).wv.index_to_key == list("abcd")
    assert built([list("abcdd")], max_final_vocab=3).wv.index_to_key == ["d"]


def test_raw_counts_can_be_edited_kept_and_saved(tmp_path):
    model = Word2Vec(**SMALL)
    model.scan_vocab([list("aab")])
    model.save(tmp_path / "model")
    model = Word2Vec.load(tmp_path / "model")
    assert model.prepare_vocab(min_count=2, dry_run=True)["num_retained_words"] == 1
    assert (len(model.wv), model.min_count) == (0, 1)
    model.raw_vocab["c"] += 5
    model.prepare_vocab(keep_raw_vocab=True)
    assert model.wv.index_to_key == list("cab") and model.raw_vocab == {"a": 2, "b": 1, "c": 5}


def test_integer_words_get_their_own_noise():
    model = built([[2] * 100 + [0] * 10 + [1]])
    assert model.wv.index_to_key == [2, 0, 1]
    np.testing.assert_allclose(noise_shares(model), [0.827, 0.147, 0.026], atol=0.005)


def test_a_noise_table_of_the_users_is_drawn_from():
    model = built([list("aaab")])
    assert noise_shares(model)[0] > 0.6
    model.cum_table = np.array([1, 10], np.uint32)
    np.testing.assert_allclose(noise_shares(model), [0.1, 0.9], atol=0.005)


def test_an_update_adds_small_integers_and_keeps_what_was_learned():
    model = Word2Vec([[10, 20, 30]] * 9, sample=0, **SMALL)
    model.wv.vectors_lockf = np.zeros(3, np.float32)
    vectors, outputs = model.wv.vectors.copy(), model.syn1neg.copy()
    model.build_vocab([[1, 0, 0, 10]], update=True)
    assert model.wv.index_to_key == [30, 20, 10, 1, 0] and model.corpus_count == 1
    assert model.wv.expandos["count"].tolist() == [9, 9, 10, 1, 2]
    assert model.wv.vectors_lockf.tolist() == [0, 0, 0, 1, 1]
    np.testing.assert_array_equal(model.wv.vectors[:3], vectors)
    np.testing.assert_array_equal(model.syn1neg, np.vstack([outputs, np.zeros((2, 8))]))


def test_subsampling_after_an_update_follows_all_counts():
    first, second = [["the"] * 5000 + list(range(2000))], [["the", *range(1000)]]
    updated, whole = built(first), built(first + second)
    updated.build_vocab(second, update=True)
    rates = [model.wv.get_vecattr("the", "sample_int") / 2**32 for model in (updated, whole)]
    assert rates[0] == rates[1] < 0.05


@pytest.mark.parametrize("carry_over", [False, True])
def test_small_updates_add_up_only_if_counts_are_carried_over(carry_over):
    model = built([["old"] * 5], min_count=5)
    model.build_vocab([["new"] * 2 + ["old"]], update=True, carry_over=carry_over)
    for _ in range(2):
        assert "new" not in model.wv
        model.build_vocab([["new"] * 2 + ["old"]], update=True)
    counts = dict(zip(model.wv.index_to_key, model.wv.expandos["count"], strict=True))
    assert counts == ({"old": 8, "new": 6} if carry_over else {"old": 8})


def test_an_update_keeps_the_tree(topics):
    model = Word2Vec(topics[:500], hs=1, negative=0, **SMALL)
    before, scores = [code.tolist() for code in model.wv.expandos["code"]], model.score(topics[:500])
    model.build_vocab([["x", "y", "z", "0-1"]], update=True)
    after = [code.tolist() for code in model.wv.expandos["code"]]
    assert sum(old != new for old, new in zip(before, after, strict=False)) == 1
    assert (model.score(topics[:500]) == scores).mean() > 0.9
    assert model.train([["x", "y", "z"]], total_examples=1, epochs=1) == (3, 3)


def test_a_second_build_starts_afresh():
    model = Word2Vec([list("abc")] * 9, sample=0, hs=1, **SMALL)
    model.build_vocab([list("xy")])
    np.testing.assert_array_equal(model.wv.vectors, built([list("xy")]).wv.vectors)
    assert model.syn1.shape == (2, 8) and not model.syn1neg.any()


def test_huge_counts_and_no_corpus_count():
    model = Word2Vec(sample=0, ns_exponent=1, hs=1, **SMALL)
    model.build_vocab_from_freq(Counter(a=3 * 2**40, b=2**40))
    assert model.wv.get_vecattr("a", "count") == 3 * 2**40
    np.testing.assert_allclose(noise_shares(model), [0.75, 0.25], atol=0.005)
    assert model.train([["a", "b"]] * 9000, total_examples=model.corpus_count, epochs=1) == (18000, 18000)


@pytest.mark.parametrize("count", [-1, float("nan"), "3", None, 10**30])
def test_bad_counts_are_refused(count):
    with pytest.raises(InputError, match="count"):
        Word2Vec().build_vocab_from_freq({"a": 5, "b": count})


def test_an_update_needs_a_vocabulary():
    with pytest.raises(RuntimeError, match="no vocabulary"):
        Word2Vec().build_vocab([["a"]], update=True)
