import copy
import mmap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from i2v import InputError, utils
from i2v.models import Doc2Vec, KeyedVectors
from i2v.models.doc2vec import TaggedDocument

SMALL = {"min_count": 1, "vector_size": 16, "sample": 0, "workers": 1, "epochs": 3}
MODES = [
    {"dm": 0, "window": 0},
    {"dm": 0, "dbow_words": 1},
    {"dm": 0, "hs": 1, "negative": 0},
    {"dm": 1},
    {"dm": 1, "window": 0},
    {"dm_mean": 0, "window": 2},
    {"dm_concat": 1, "window": 1, "hs": 1},
]


@pytest.fixture(scope="module")
def documents(topics):
    """200 documents of 120 words; document i is about topic i % 20."""
    return [TaggedDocument([word for words in topics[i:2000:200] for word in words], [i]) for i in range(200)]


def tagged(*tags):
    return [TaggedDocument(["a", "b", "c"], each) for each in tags]


def train(model, corpus):
    return model.train(corpus, total_examples=len(corpus), epochs=2)


@pytest.mark.parametrize("kernel", ["tile", "classic"])
@pytest.mark.parametrize("mode", MODES, ids=str)
def test_every_mode_learns_and_infers(mode, kernel, documents, purity):
    model = Doc2Vec(documents, **SMALL | mode | {"epochs": 8}, kernel=kernel, compute_loss=True)
    assert purity(model.dv, lambda tag: tag % 20) > 0.9
    assert 0 < model.history[-1]["loss"] < model.history[0]["loss"]
    before = copy.deepcopy(model)
    corpus = [*documents[:39], TaggedDocument(["0-1", "unknown"], [])]
    vectors = model.infer_vectors(corpus)
    assert np.mean([model.dv.most_similar([v])[0][0] % 20 == i % 20 for i, v in enumerate(vectors)]) > 0.85
    np.testing.assert_array_equal(vectors, [model.infer_vector(document.words) for document in corpus])
    model.workers = 3
    np.testing.assert_array_equal(vectors[::-1], model.infer_vectors(words for words, _ in corpus[::-1]))
    for name in model._output_names():
        np.testing.assert_array_equal(getattr(model, name), getattr(before, name))
    np.testing.assert_array_equal(model.wv.vectors, before.wv.vectors)
    assert model.random.random() == before.random.random()


def test_inference_follows_its_seed_and_every_word(documents, tmp_path):
    model, words = Doc2Vec(documents, dm=0, **SMALL), documents[0].words
    vector = model.infer_vector(words)
    assert (model.infer_vector(words, seed=2) != vector).any()
    model.save(tmp_path / "model")
    mapped = Doc2Vec.load(tmp_path / "model", mmap="r")
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(mapped.infer_vector, [words] * 8)), [vector] * 8)
    assert not mapped.syn1neg.flags.writeable
    long = model.infer_vector(words * 90 + documents[1].words * 90)
    assert model.dv.most_similar([long])[0][0] % 20 == 1
    with pytest.warns(UserWarning, match="2 of 3 documents have no known word"):
        assert model.infer_vectors([["unknown"], words, []]).any(1).tolist() == [False, True, False]
    assert model.infer_vectors([]).shape == (0, 16)
    with pytest.raises(TypeError, match="list of words"):
        model.infer_vector("a string")
    with pytest.raises(TypeError, match="epochs"):
        model.infer_vector(words, steps=5)
    model.syn1neg[:] = np.nan
    with pytest.raises(InputError, match="NaN"):
        model.infer_vector(words)


def test_integer_words_can_be_inferred():
    model = Doc2Vec([TaggedDocument([5, 6, 7], ["x"])], **SMALL)
    assert model.similarity_unseen_docs([5, 6], np.array([5, 6])) == pytest.approx(1)


def test_the_first_vectors_are_gensims():
    gensim = pytest.importorskip("gensim")
    ours, theirs = (cls(**SMALL) for cls in (Doc2Vec, gensim.models.Doc2Vec))
    for model in ours, theirs:
        model.build_vocab(tagged(["x", 3], [np.int64(1), "y", "x"]))
    assert (ours.dv.index_to_key, ours.dv.key_to_index) == (theirs.dv.index_to_key, theirs.dv.key_to_index)
    np.testing.assert_array_equal(ours.dv.vectors, theirs.dv.vectors)
    assert [ours.dv.get_vecattr("x", name) for name in ("doc_count", "word_count")] == [2, 6]
    assert str(ours) == str(theirs) and set(vars(theirs)) <= set(vars(ours))


@pytest.mark.parametrize(
    ("first", "second", "keys"),
    [
        (["x", "y"], ["z", "x"], ["x", "y", "z"]),
        ([0, 1], [3], [0, 1, 2, 3]),
        (["x", 1], [3, "y", 0], [0, 1, "x", 3, "y"]),
        (["x"], [0, -5, ("a", 1)], ["x", 0, -5, ("a", 1)]),
        (["x"], [f"t{i}" for i in range(30_000)], ["x", *(f"t{i}" for i in range(30_000))]),
    ],
)
def test_an_update_appends_tags_and_trains_only_its_own(first, second, keys):
    model = Doc2Vec(tagged(*([tag] for tag in first)), dm=0, **SMALL)
    old = model.dv.vectors.copy()
    model.build_vocab(corpus := tagged(*([tag] for tag in second)), update=True)
    assert model.dv.index_to_key == keys
    np.testing.assert_array_equal(model.dv.vectors[: len(old)], old)
    before = model.dv.vectors.copy()
    train(model, corpus)
    assert set(np.flatnonzero((model.dv.vectors != before).any(1))) == set(map(model.dv.get_index, second))


def test_sparse_integer_tags_are_keys():
    with pytest.warns(UserWarning, match="too sparse"):
        model = Doc2Vec(tagged([10**12], [7]), **SMALL)
    assert model.dv.index_to_key == [10**12, 7] and 0 not in model.dv
    assert model.dv.most_similar(7)[0][0] == 10**12


def test_a_tag_beyond_32_bit_offsets_is_trained(monkeypatch):
    rows, size = 2**20 + 1, 2**12
    try:  # untouched pages take no memory
        table = np.frombuffer(mmap.mmap(-1, 4 * rows * size), np.float32).reshape(rows, size)
    except OSError:
        pytest.skip("the system does not hand out 17 GB of address space")
    model = Doc2Vec(tagged([0]), dm=0, **SMALL | {"vector_size": size})
    model.dv.index_to_key, model.dv.vectors = list(range(rows)), table
    train(model, tagged([rows - 1]))
    assert table[-1].any() and not table[0].any()


def test_tags_that_are_not_trained_are_reported():
    with pytest.warns(UserWarning, match=r"9\d\d tags keep the vectors"):
        model = Doc2Vec([TaggedDocument(["a"], [i]) for i in range(1000)], dm=0, epochs=1, vector_size=8)
    with pytest.warns(UserWarning, match="such as 'new', have no vector"):
        train(model, [TaggedDocument(["a"] * 500, ["new", 3])])
    with pytest.warns(UserWarning, match="1 documents are skipped"):
        model = Doc2Vec(tagged([0, 1], [1], [0, 2]), dm_concat=1, dm_tag_count=2, **SMALL)
    assert model.layer1_size == model.syn1neg.shape[1] == 12 * 16
    with pytest.raises(InputError, match="several tags"):
        model.infer_vector(["a"])


def test_each_line_of_a_file_trains_its_own_tag(documents, write_lines):
    lines = [documents[0].words * 300, [], documents[1].words, documents[2].words]
    model, path = Doc2Vec(dm=0, **SMALL | {"workers": 2}), write_lines(lines)
    model.build_vocab(corpus_file=path)
    before = model.dv.vectors.copy()
    with pytest.warns(UserWarning, match="^1 tags keep"):
        assert model.train(corpus_file=path, total_words=model.corpus_total_words, epochs=2) is None
    assert (model.dv.vectors != before).any(1).tolist() == [True, False, True, True]


def test_the_constructor_heeds_every_setting(documents):
    def rule(word, count, min_count):
        return utils.RULE_DISCARD if word == "0-1" else utils.RULE_DEFAULT

    summed, mean = (Doc2Vec(documents[:20], dm_mean=m, trim_rule=rule, comment="c", **SMALL) for m in (0, 1))
    assert "0-1" not in summed.wv and summed.comment == "c" and summed.cbow_mean == 0
    assert (summed.dv.vectors != mean.dv.vectors).any()
    given = KeyedVectors(16)
    given.add_vectors(["y"], np.ones((1, 16)))
    given.vectors_lockf = np.zeros(1, np.float32)
    model = Doc2Vec(tagged(["x"], ["y"]), dv=given, **SMALL)
    assert model.dv.index_to_key == ["y", "x"] and (model.dv["y"] == 1).all()


@pytest.mark.parametrize("mode", [{}, {"dm_concat": 1}, {"dm": 0, "dbow_words": 1}], ids=str)
def test_locked_words_and_tags_stay(mode, documents):
    model = Doc2Vec(**SMALL | mode)
    model.build_vocab(documents[:20])
    for store in model.wv, model.dv:
        store.vectors_lockf = (np.arange(len(store)) != 1).astype(np.float32)
    before = copy.deepcopy(model)
    train(model, documents[:20])
    for now, then in (model.wv, before.wv), (model.dv, before.dv):
        assert (now.vectors == then.vectors).all(1)[:3].tolist() == [False, True, False]


def test_lookup_and_export(tmp_path):
    model = Doc2Vec(tagged([0, "a"], [1, "x"], ["x"]), **SMALL)
    np.testing.assert_array_equal(model[[0, "a", "x"]], [model.dv[0], model.wv["a"], model.dv["x"]])
    model.save_word2vec_format(tmp_path / "all", doctag_vec=True, fvocab=tmp_path / "counts")
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "all", tmp_path / "counts")
    assert loaded.index_to_key == ["c", "b", "a", "*dt_0", "*dt_1", "*dt_x", "*dt_a"]
    assert loaded.expandos["count"].tolist() == [3, 3, 3, 1, 1, 2, 1]
    np.testing.assert_array_equal(loaded["*dt_x"], model.dv["x"])
    with pytest.deprecated_call():
        assert model.docvecs is model.dv
    with pytest.raises(ImportError, match="TaggedDocument"):
        from i2v.models.doc2vec import LabeledSentence  # noqa: F401


@pytest.mark.parametrize("settings", [{"dm": 0}, {"dm": 1}, {"dm_concat": 1}, {"hs": 1, "negative": 0}])
def test_one_document_gets_the_same_bits_as_in_a_batch_whatever_its_length(settings):
    rng = np.random.default_rng(0)
    corpus = [TaggedDocument(rng.integers(30, size=20).tolist(), [tag]) for tag in range(50)]
    model = Doc2Vec(corpus, vector_size=8, epochs=2, sample=0.01, **settings)
    documents = [[0, *rng.integers(35, size=length).tolist()] for length in (0, 4, 127, 128, 300)]
    np.testing.assert_array_equal(list(map(model.infer_vector, documents)), model.infer_vectors(documents))
