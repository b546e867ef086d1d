import copy
import io
import os
import pickle
import sys
import types
from collections import Counter, defaultdict
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from i2v import InputError, ModelFileError, model_file
from i2v.models import KeyedVectors
from i2v.utils import SaveLoad

KEYS = [
    "a",
    "1",
    1,
    2**70,
    ("x", (2, None)),
    frozenset([3]),
    b"\xff",
    1.5,
    np.int32(8),
    date(2020, 1, 2),
    "\ud800",
]
SENTENCES = [[f"w{(n * step) % 23}" for step in range(1, 8)] for n in range(60)]


def assert_same(one, other):
    assert type(one) is type(other) or isinstance(one, np.ndarray)
    if isinstance(one, np.ndarray) and one.dtype != object:
        np.testing.assert_array_equal(one, other, strict=True)
    elif isinstance(one, dict):
        assert_same(list(one.items()), list(other.items()))
    elif isinstance(one, list | tuple | np.ndarray):
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    else:
        assert one == other


def assert_same_vectors(one, other):
    for name in ("index_to_key", "key_to_index", "vectors", "expandos", "vector_size"):
        assert_same(getattr(one, name), getattr(other, name))


@pytest.fixture
def kv():
    kv = KeyedVectors(3)
    kv.add_vectors(KEYS, np.random.default_rng(0).normal(size=(len(KEYS), 3)))
    for row, key in enumerate(KEYS):
        kv.set_vecattr(key, "code", np.arange(row, dtype=np.uint8))
    kv.set_vecattr("a", "label", "text")
    kv.most_similar("a")
    return kv


@pytest.fixture
def bare_classes(monkeypatch):
    """Word2Vec and Doc2Vec with persistence and nothing else."""
    base, classes = SaveLoad, []
    for kind in ("Word2Vec", "Doc2Vec"):
        module = types.ModuleType(f"i2v.models.{kind.lower()}")
        members = {
            "__module__": module.__name__,
            "_after_load": lambda self: setattr(self, "rows", len(self.wv)),
        }
        classes.append(base := type(kind, (base,), members))
        setattr(module, kind, base)
        monkeypatch.setitem(sys.modules, module.__name__, module)
    return classes


@pytest.mark.parametrize("name", ["model", "model.gz", "model.bz2"])
def test_round_trip_keeps_keys_and_extra_attributes(tmp_path, kv, name):
    kv.notes = {
        "a": [Counter("aab"), defaultdict(int, x=1), {2}],
        3: (Path("p"), np.array(["s", "tt"]), np.inf),
    }
    kv.random = [np.random.RandomState(1), np.random.default_rng(2)]
    kv.save(tmp_path / name)
    loaded = KeyedVectors.load(tmp_path / name)
    assert_same_vectors(kv, loaded)
    assert_same(kv.notes, loaded.notes)
    assert [r.random() for r in kv.random] == [r.random() for r in loaded.random]
    assert [event["event"] for event in loaded.lifecycle_events] == ["saving", "loaded"]
    assert os.listdir(tmp_path) == [name]


def test_handles_pickles_and_copies(kv):
    kv.save(handle := io.BytesIO())
    handle.seek(0)
    for twin in (KeyedVectors.load(handle), copy.deepcopy(kv), pickle.loads(pickle.dumps(kv))):
        assert_same_vectors(kv, twin)
        assert twin.most_similar("a") == kv.most_similar("a")


def test_mapped_model_is_read_only_and_changes_go_to_a_copy(tmp_path, kv):
    kv.set_vecattr("a", "count", 1)
    kv.save(path := tmp_path / "model")
    mapped = KeyedVectors.load(path, mmap="r")
    assert not mapped.vectors.flags.writeable
    mapped["a"] = np.ones(3)
    mapped.set_vecattr("a", "count", 2)
    assert_same_vectors(kv, KeyedVectors.load(path))
    kv.save(tmp_path / "model.gz")
    with pytest.raises(OSError, match="cannot be mapped"):
        KeyedVectors.load(tmp_path / "model.gz", mmap="r")


def test_code_is_refused_by_name_unless_ignored(tmp_path, kv):
    kv.tokenizer = lambda text: text
    with pytest.raises(InputError, match=r"ignore=\['tokenizer'\]"):
        kv.save(tmp_path / "model")
    assert not os.listdir(tmp_path)
    kv.save(tmp_path / "model", ignore=["tokenizer"])
    assert KeyedVectors.load(tmp_path / "model").tokenizer is None


def test_nested_models_and_which_class_loads_which(tmp_path, kv, bare_classes):
    word2vec, doc2vec = bare_classes

    class Mine(doc2vec):
        pass

    model = Mine()
    model.wv, model.hashfxn = kv, len
    with pytest.warns(UserWarning, match="hashfxn"):
        model.save(path := tmp_path / "model")
    assert model_file.read(path).kind == "Doc2Vec"
    for loader, expected in [(Mine, Mine), (word2vec, doc2vec), (KeyedVectors, doc2vec), (SaveLoad, doc2vec)]:
        loaded = loader.load(path)
        assert type(loaded) is expected and loaded.rows == len(KEYS)
        assert_same_vectors(kv, loaded.wv)
    kv.save(path)
    with pytest.raises(AttributeError, match="KeyedVectors, which Word2Vec cannot load"):
        word2vec.load(path)
    model_file.write(path, model_file.Stored("Item2Vec", {"settings": {"a": 1, "b": 2}}, {}))
    with pytest.raises(ModelFileError, match="Item2Vec"):
        KeyedVectors.load(path)


def test_a_pickle_runs_nothing(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "model").write_bytes(pickle.dumps(MakesFolder()))
    with pytest.raises(ModelFileError, match=r"needs posix\.mkdir"):
        KeyedVectors.load(tmp_path / "model")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("content", [b"", b"1 2\na 1.0 2.0\n", b"PK", pickle.dumps({"a": 1})])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ModelFileError):
        KeyedVectors.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("name", "options", "mmap"),
    [
        ("model", {}, None),
        ("model", {"sep_limit": 0}, None),
        ("model", {"sep_limit": 0}, "r"),
        ("model.gz", {"sep_limit": 0}, None),
        ("model.bz2", {"pickle_protocol": 2}, None),
        ("model", {"pickle_protocol": 5}, None),
    ],
)
def test_models_that_gensim_saved(tmp_path, bare_classes, name, options, mmap):
    gensim = pytest.importorskip("gensim")
    tagged = [gensim.models.doc2vec.TaggedDocument(s, [n, f"t{n % 3}"]) for n, s in enumerate(SENTENCES)]
    numbered = [[np.int64(100 + int(word[1:])) for word in sentence] for sentence in SENTENCES]
    settings = {"vector_size": 4, "hs": 1, "epochs": 1, "workers": 1}
    originals = gensim.models.Word2Vec(numbered, **settings), gensim.models.Doc2Vec(tagged, **settings)
    for original, loader in zip(originals, bare_classes, strict=True):
        original.save(path := str(tmp_path / name), **options)
        loaded = loader.load(path, mmap=mmap)
        assert loaded.wv.vectors.flags.writeable == (mmap is None)
        loaded.save(tmp_path / "again")
        for model in (loaded, loader.load(tmp_path / "again")):
            assert type(model) is loader
            for part in {"wv", "dv"} & set(vars(original)):
                assert_same_vectors(getattr(original, part), getattr(model, part))
            for attribute in ("syn1", "syn1neg", "alpha", "raw_vocab", "corpus_count", "hashfxn"):
                assert_same(getattr(original, attribute), getattr(model, attribute))
            assert model.random.random() == copy.deepcopy(original.random).random()


def test_gensim_files_cut_short_or_from_gensim_3(tmp_path):
    gensim = pytest.importorskip("gensim")
    original = gensim.models.KeyedVectors(2)
    original.add_vectors(["a"], [[1, 2]])
    original.save(str(path := tmp_path / "model"))
    assert_same_vectors(original, KeyedVectors.load(path))
    whole = path.read_bytes()
    for length in range(0, len(whole), 11):
        path.write_bytes(whole[:length])
        with pytest.raises(ModelFileError):
            KeyedVectors.load(path)
    old = pytest.importorskip("gensim.test.utils").datapath("model-from-gensim-3.8.0.w2v")
    with pytest.raises(ModelFileError, match=r"needs gensim\.models\..*load it in gensim 4"):
        KeyedVectors.load(old)
