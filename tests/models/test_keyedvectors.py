import numpy as np
import pytest

from i2v import InputError
from i2v.models import KeyedVectors
from i2v.models.weights import trainable


def make(keys, size=4):
    kv = KeyedVectors(size)
    kv.add_vectors(keys, np.random.default_rng(0).normal(size=(len(keys), size)))
    return kv


def assert_neighbours_are_exact(kv, key):
    unit = {k: kv[k] / np.linalg.norm(kv[k]) for k in kv.index_to_key}
    naive = sorted(((k, unit[k] @ unit[key]) for k in unit if k != key), key=lambda pair: -pair[1])
    found = kv.most_similar([key], topn=3)
    assert [k for k, _ in found] == [k for k, _ in naive[:3]]
    np.testing.assert_allclose([s for _, s in found], [s for _, s in naive[:3]], atol=1e-5)


def test_dict_has_gensims_names_and_can_be_replaced():
    kv, other = make(list("abcde")), make(list("vwxyz1"))
    assert_neighbours_are_exact(kv, "a")
    names = "vector_size index_to_key next_index key_to_index vectors norms expandos mapfile_path"
    assert set(vars(kv)) == set(names.split())
    kv.__dict__ = dict(vars(other))
    assert_neighbours_are_exact(kv, "x")


def test_integer_keys_are_not_row_numbers():
    kv = make([7, 0, 9, "s"])
    assert [key in kv for key in (0, 1, 2, 3, np.int64(9))] == [True, False, False, False, True]
    assert kv.get_index(0) == 1
    with pytest.raises(KeyError):
        kv.most_similar(1)
    kv[1] = np.ones(4)
    assert kv.index_to_key == [7, 0, 9, "s", 1]
    assert_neighbours_are_exact(kv, 0)
    assert {key for key, _ in kv.most_similar_cosmul([0, 1], 7)} == {9, "s"}
    assert kv.vectors_for_all([2, 1, 0]).index_to_key == [1, 0]


def test_integers_are_rows_until_a_key_is_an_integer():
    kv = KeyedVectors(2, count=3)
    kv.add_vector("a", [1, 0])
    assert 0 in kv and 1 not in kv
    assert kv.add_vector(0, [1, 1]) == 1
    assert kv[0].tolist() == [1, 1] and 1 not in kv
    assert [key for key, _ in kv.most_similar("a")] == [0]  # nor is the free row a neighbour


def test_integer_tags_outside_key_to_index(tmp_path):
    kv = make([0, 1, "x"])
    del kv.key_to_index[0], kv.key_to_index[1]
    kv.set_vecattr("x", "count", 5)
    assert 1 in kv and 2 not in kv
    kv.save_word2vec_format(tmp_path / "v")
    assert KeyedVectors.load_word2vec_format(tmp_path / "v").index_to_key == ["0", "1", "x"]


def test_keys_equal_to_their_rows_are_written_once(tmp_path):
    make([0, 1, 2]).save_word2vec_format(tmp_path / "v")
    assert len((tmp_path / "v").read_text().splitlines()) == 4


def test_tuple_keys():
    kv = make([("a", 1), ("a", 2), "a", "b", "c"])
    assert kv[("a", 1)].shape == (4,) and kv[("a", "b")].shape == (2, 4)
    assert_neighbours_are_exact(kv, ("a", 2))
    assert kv.most_similar([("b", 3.0)])[0][0] == kv.most_similar("b")[0][0]


CHANGES = {
    "add": lambda kv: kv.add_vectors(["new"], 100 * kv[["a"]]),
    "set": lambda kv: kv.__setitem__("b", kv["a"] / 100),
    "assign": lambda kv: setattr(kv, "vectors", kv[kv.index_to_key] * 9),
    "edit in place": lambda kv: kv.vectors.__setitem__(1, kv["a"] / 100),
    "sort": lambda kv: (kv.set_vecattr("f", "count", 3), kv.sort_by_descending_frequency()),
    "normalise": lambda kv: kv.unit_normalize_all(),
    "resize": lambda kv: (kv.set_keys([*kv.index_to_key, "new"]), kv.resize_vectors()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_norms_are_never_stale(change):
    kv = make(list("abcdefghijkl"))
    kv.most_similar("a")
    CHANGES[change](kv)
    assert_neighbours_are_exact(kv, "a")


def test_norms_follow_a_table_that_is_trained_through_an_old_reference():
    kv = make(list("abcdefgh"))
    table = kv.vectors
    kv.most_similar("a")
    norms = kv.norms
    kv.most_similar("b")
    assert kv.norms is norms
    table *= 3
    assert_neighbours_are_exact(kv, "a")


@pytest.mark.filterwarnings("error")
def test_zero_vectors_give_no_nan():
    kv = make(list("ab"))
    kv["zero"] = np.zeros(4)
    assert dict(kv.most_similar("a"))["zero"] == kv.similarity("a", "zero") == 0
    kv.unit_normalize_all()
    assert np.isfinite([*kv.get_normed_vectors().flat, *kv.distances("zero")]).all()


def test_add_vectors_with_extras_repeats_and_mistakes():
    kv = KeyedVectors(1)
    kv.add_vectors(["a", "b", "a"], [[1], [2], [3]], extras={"count": np.array([10, 20, 30])})
    kv.add_vectors(["b", "c"], [[4], [5]], extras={"name": ["x", "long"]}, replace=True)
    assert kv.vectors.tolist() == [[1], [4], [5]]
    assert kv.expandos["count"].tolist() == [10, 20, 0] and kv.get_vecattr("c", "name") == "long"
    for weights in ([[1]], [[1, 2]], [[1], [np.nan]]):
        with pytest.raises(InputError):
            kv.add_vectors(["d", "e"], weights)
    assert len(kv) == 3


def test_attributes_widen_rather_than_lose_a_value():
    kv = make(list("ab"))
    kv.allocate_vecattrs(["n"], [np.uint32])
    kv.set_vecattr("a", "n", 5)
    assert kv.expandos["n"].dtype == np.uint32
    kv.set_vecattr("b", "n", 0.5)
    assert kv.expandos["n"].tolist() == [5, 0.5]


def test_cosmul_honours_restrict_vocab():
    assert {key for key, _ in make(list("abcdef")).most_similar_cosmul("f", restrict_vocab=2)} == {"a", "b"}


@pytest.mark.parametrize("binary", [False, True])
def test_intersect_locks_shared_keys(tmp_path, binary):
    source, kv = make(["z", 1, "b"]), make(["b", "c", 1])
    source.save_word2vec_format(tmp_path / "v", binary=binary)
    kv.vectors_lockf = np.ones(1, np.float32)
    kv.intersect_word2vec_format(tmp_path / "v", binary=binary)
    np.testing.assert_array_equal(kv[["b", 1]], source[["b", 1]])
    assert kv.vectors_lockf.tolist() == [0, 1, 0]


def test_analogies_use_the_function_asked_for(tmp_path):
    kv = make([f"w{n}" for n in range(40)])
    triples = [[f"w{n + step}" for step in range(3)] for n in range(37)]
    lines = [f"{a} {b} {c} {kv.most_similar_cosmul([b, c], a)[0][0]}\n" for a, b, c in triples]
    (path := tmp_path / "questions").write_text(": all\n" + "".join(lines))
    assert kv.evaluate_word_analogies(path, similarity_function="most_similar_cosmul")[0] == 1
    assert kv.evaluate_word_analogies(path)[0] < 1


def test_old_names_point_to_new_ones():
    kv = make(["a"])
    with pytest.raises(AttributeError, match="index_to_key"):
        _ = kv.index2word
    with pytest.deprecated_call():
        assert kv.word_vec("a").tolist() == kv["a"].tolist()


def test_trainable_copies_only_when_it_must():
    table = make(list("ab")).vectors
    assert trainable(table) is table
    table.setflags(write=False)
    assert trainable(table).flags.writeable and (trainable(table) == table).all()


def test_normed_vectors_follow_a_change_through_an_old_reference():
    kv = make(list("abc"))
    table = kv.vectors
    kv.get_normed_vectors()
    table[1] *= 7
    np.testing.assert_allclose(kv.get_normed_vectors(), table / np.linalg.norm(table, axis=1)[:, None], 1e-6)
