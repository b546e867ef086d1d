import numpy as np
import pytest

from i2v import utils
from i2v.models import KeyedVectors, readers

gensim = pytest.importorskip("gensim")
datapath = pytest.importorskip("gensim.test.utils").datapath


@pytest.fixture(scope="module")
def both():
    path = datapath("euclidean_vectors.bin")
    return [cls.load_word2vec_format(path, binary=True) for cls in (KeyedVectors, gensim.models.KeyedVectors)]


def assert_close(ours, theirs):
    if isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair)
    elif isinstance(theirs, str):
        assert ours == theirs
    else:
        np.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=1e-5)
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype


QUERIES = [
    lambda kv: kv.most_similar(["war", ("peace", 0.5), kv["call"]], ["israel", ("good", 2)]),
    lambda kv: kv.most_similar(kv[["war", "call"]], clip_start=50, clip_end=900),
    lambda kv: kv.most_similar(5, topn=None, restrict_vocab=70),
    lambda kv: kv.most_similar_cosmul(["war", "call"], ["peace"]),
    lambda kv: kv.most_similar_cosmul("war", topn=None),
    lambda kv: kv.rank_by_centrality(["war", "peace", "call", "unknown!"], use_norm=False),
    lambda kv: kv.doesnt_match(["war", "peace", "call", "good"]),
    lambda kv: [kv.distances("war"), kv.distances(kv["war"], ["call", "good"]), kv.distance("war", "call")],
    lambda kv: [kv.n_similarity(["war", "call"], ["good"]), kv.relative_cosine_similarity("war", "call")],
    lambda kv: [kv.closer_than("war", "israel"), kv.rank("war", "good")],
    lambda kv: kv.get_mean_vector(["war", "unknown!", "good"], [1, 5, -2], post_normalize=True),
    lambda kv: [kv.get_normed_vectors(), kv.expandos["count"]],
    lambda kv: kv.evaluate_word_pairs(datapath("wordsim353.tsv"))[:1],
    lambda kv: kv.evaluate_word_pairs(datapath("simlex999.txt"), restrict_vocab=900, dummy4unknown=True)[2],
    lambda kv: kv.evaluate_word_pairs(datapath("simlex999.txt"))[1][0],
]


@pytest.mark.parametrize("query", QUERIES)
def test_queries(both, query):
    assert_close(*map(query, both))


def test_word_movers_distance(both):
    pytest.importorskip("ot")
    assert_close(*(kv.wmdistance(["war", "war", "call", "unknown!"], ["peace", "call"]) for kv in both))


@pytest.mark.parametrize("options", [{}, {"dummy4unknown": True, "case_insensitive": False}])
def test_analogies(both, options):
    ours, theirs = (kv.evaluate_word_analogies(datapath("questions-words.txt"), **options) for kv in both)
    assert ours == theirs and ours[0] > 0


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("options", [{}, {"binary": True}, {"write_header": False, "prefix": "*"}])
def test_files_are_the_same_bytes_and_go_both_ways(tmp_path, dtype, options):
    rng = np.random.default_rng(0)
    vectors, counts = rng.normal(size=(50, 7)) * 10.0 ** rng.integers(-7, 4, (50, 1)), rng.integers(1, 9, 50)
    classes = {"ours": KeyedVectors, "theirs": gensim.models.KeyedVectors}
    for name, cls in classes.items():
        kv = cls(7, dtype=dtype)
        kv.add_vectors([f"ключ{n}" for n in range(50)], vectors)
        kv.expandos["count"] = counts
        kv.save_word2vec_format(str(tmp_path / name), str(tmp_path / f"{name}.vocab"), **options)
        kv.save_word2vec_format(str(tmp_path / f"{name}.gz"), **options)
    for suffix in ("", ".vocab"):
        assert (tmp_path / f"ours{suffix}").read_bytes() == (tmp_path / f"theirs{suffix}").read_bytes()
    layout = {"binary": "binary" in options, "no_header": "prefix" in options, "datatype": dtype}
    ours, theirs = (
        cls.load_word2vec_format(str(tmp_path / f"{name}.gz"), str(tmp_path / f"{name}.vocab"), **layout)
        for cls, name in zip(classes.values(), reversed(classes), strict=True)
    )
    assert ours.key_to_index == theirs.key_to_index
    np.testing.assert_array_equal(ours.vectors, theirs.vectors, strict=True)
    np.testing.assert_array_equal(ours.expandos["count"], theirs.expandos["count"])


def test_first_vectors_and_order_of_the_vocabulary():
    ours, theirs = KeyedVectors(5), gensim.models.KeyedVectors(5)
    for kv in (ours, theirs):
        kv.index_to_key, kv.expandos["count"] = list("abcd"), np.array([1, 1, 1, 2])
        kv.sort_by_descending_frequency()
        kv.resize_vectors(seed=3)
    assert ours.index_to_key == theirs.index_to_key == list("dcba")
    np.testing.assert_array_equal(ours.vectors, theirs.vectors)


@pytest.mark.parametrize(
    ("module", "name", "file", "options"),
    [
        ("word2vec", "LineSentence", "lee_background.cor", {"max_sentence_length": 50, "limit": 99}),
        ("word2vec", "PathLineSentences", "PathLineSentences", {}),
        ("word2vec", "Text8Corpus", "head500.noblanks.cor.bz2", {"max_sentence_length": 777}),
        ("doc2vec", "TaggedLineDocument", "lee_background.cor", {}),
    ],
)
def test_readers(module, name, file, options):
    theirs = getattr(getattr(gensim.models, module), name)(datapath(file), **options)
    assert list(getattr(readers, name)(datapath(file), **options)) == list(theirs)


def test_tokenisers():
    text = "Šéf _x a_b 3D x2y İstanbul naïve ½ ²nd 日本語 " + "long" * 5
    for deacc in (False, True):
        assert utils.simple_preprocess(text, deacc) == gensim.utils.simple_preprocess(text, deacc)
        assert list(utils.tokenize(text.encode(), deacc=deacc)) == list(
            gensim.utils.tokenize(text, deacc=deacc)
        )
