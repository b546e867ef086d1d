import copyreg

import numpy as np
import pytest

from i2v.models import Doc2Vec, Word2Vec
from i2v.models.doc2vec import TaggedDocument

gensim = pytest.importorskip("gensim")

SETTINGS = {"min_count": 1, "vector_size": 16, "sample": 0, "workers": 1, "window": 2}


@pytest.mark.parametrize("mmap", [None, "r"])
@pytest.mark.parametrize("mode", [{"sg": 1}, {"hs": 1}, {"sg": 1, "hs": 1, "negative": 0}], ids=str)
def test_word2vec_answers_alike_and_trains_on(mode, mmap, topics, purity, tmp_path):
    theirs = gensim.models.Word2Vec(topics[:2000], epochs=2, **SETTINGS | mode)
    theirs.save(str(tmp_path / "model"), sep_limit=0 if mmap else 10**9)
    ours = Word2Vec.load(tmp_path / "model", mmap=mmap)
    assert dict(ours.wv.most_similar("0-1")) == pytest.approx(dict(theirs.wv.most_similar("0-1")), abs=1e-5)
    if ours.hs:  # gensim reads its logarithms from a table, and leaves out terms that lie beyond it
        assert np.median(np.abs(ours.score(topics[:20]) / theirs.score(topics[:20]) - 1)) < 0.03
    if ours.negative:
        np.testing.assert_allclose(ours.cum_table, theirs.cum_table, rtol=1e-6)
        predicted = [dict(model.predict_output_word(["0-1", "0-2"])) for model in (ours, theirs)]
        assert predicted[0] == pytest.approx(predicted[1], rel=1e-4)
    fresh = Word2Vec(topics[:2000], epochs=1, compute_loss=True, **SETTINGS | mode)
    ours.train(topics[:2000], total_examples=2000, epochs=1, compute_loss=True)
    assert ours.get_latest_training_loss() < 0.8 * fresh.get_latest_training_loss()
    more = [[*words, f"{i % 20}-new"] for i, words in enumerate(topics[2000:])]
    ours.build_vocab(more, update=True)
    ours.train(more, total_examples=ours.corpus_count, epochs=2)
    ours.save(tmp_path / "again")
    again = Word2Vec.load(tmp_path / "again")
    assert purity(again.wv) > 0.95 and again.wv.most_similar("3-new")[0][0].startswith("3-")


@pytest.mark.parametrize("mode", [{"dm": 0}, {"hs": 1, "negative": 0}, {"dm_concat": 1}], ids=str)
def test_doc2vec_infers_alike_and_trains_on(mode, topics, tmp_path):
    words = [[word for sentence in topics[i:2000:100] for word in sentence] for i in range(100)]
    documents = [TaggedDocument(each, [i if i < 50 else f"d{i}"]) for i, each in enumerate(words)]
    theirs = gensim.models.Doc2Vec(documents, **SETTINGS | mode)
    theirs.save(str(tmp_path / "model"), sep_limit=0)
    ours = Doc2Vec.load(tmp_path / "model", mmap="r")
    np.testing.assert_array_equal(ours.dv[[3, "d70"]], theirs.dv[[3, "d70"]])
    mine, other = ours.infer_vectors(words[:20]), np.array(list(map(theirs.infer_vector, words[:20])))
    lengths = [np.linalg.norm(vectors, axis=1) for vectors in (mine, other)]
    assert ((mine * other).sum(1) / lengths[0] / lengths[1]).mean() > 0.9
    assert lengths[0].mean() == pytest.approx(lengths[1].mean(), rel=0.15)
    more = [TaggedDocument(words[3], ["new"]), TaggedDocument(words[4], [50])]
    ours.build_vocab(more, update=True)
    ours.train(more, total_examples=2, epochs=10)
    assert ours.dv.similarity("new", 3) > ours.dv.similarity("new", 4)
    assert ours.dv.similarity(50, 4) > ours.dv.similarity(50, 3)
    np.testing.assert_array_equal(ours.dv["d50"], theirs.dv["d50"])


@pytest.mark.parametrize(
    "extra", [(), (getattr(np.random._pickle, "__bit_generator_ctor"),)], ids=["name", "function"]
)
def test_a_model_saved_under_numpy_1(tmp_path, monkeypatch, extra):
    """Its random state is pickled with other arguments than NumPy 2 gives."""

    def reduce(random):
        return (
            getattr(np.random._pickle, "__randomstate_ctor"),
            ("MT19937", *extra),
            random.get_state(legacy=False),
        )

    monkeypatch.setitem(copyreg.dispatch_table, np.random.RandomState, reduce)
    original = gensim.models.Word2Vec([["a", "b"]] * 5, vector_size=4)
    original.save(str(tmp_path / "model"))
    assert Word2Vec.load(tmp_path / "model").random.rand() == original.random.rand()
