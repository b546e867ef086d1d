"""Arrays of the wrong type or shape raise an exception or are converted. C never reads them as they are."""

import copy
from dataclasses import replace

import numpy as np
import pytest

import i2v
from i2v import _core
from i2v._search import Batch
from i2v._word2vec_text import format_rows, parse_lines
from i2v.corpus import as_sessions
from i2v.keys import Keys
from i2v.models import Doc2Vec, Word2Vec
from i2v.models.doc2vec import TaggedDocument

SESSIONS = [[(n * step) % 23 for step in range(1, 8)] for n in range(40)]
DOCUMENTS = [TaggedDocument(words, [n]) for n, words in enumerate(SESSIONS)]
REFUSALS = (ValueError, TypeError, IndexError, RuntimeError, AttributeError)
REPEATABLE = {"vector_size": 12, "epochs": 1, "workers": 1, "min_count": 1, "sample": 0}


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(array.shape)


SAME_VALUES = {
    "wider type": lambda array: array.astype(np.int64 if array.dtype.kind in "bi" else np.float64),
    "other byte order": lambda array: array.astype(array.dtype.newbyteorder()),
    "by column": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "backwards in memory": lambda array: array[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
}
OTHER_SHAPES = {
    "narrow": lambda array: array[..., :-1].copy(),
    "long": lambda array: np.concatenate([array, array]),
    "three dimensions": lambda array: array.reshape(len(array), -1, 1),
    "scalar": lambda array: array.ravel()[:1].reshape(()),
}


def each(changes):
    return pytest.mark.parametrize("change", changes.values(), ids=changes)


@pytest.fixture(scope="module", params=["tile", "classic"])
def doc2vec(request):
    return Doc2Vec(DOCUMENTS, hs=1, kernel=request.param, **REPEATABLE)


def with_table(model, name, change):
    model = copy.deepcopy(model)
    owner, _, name = name.rpartition(".")
    owner = getattr(model, owner) if owner else model
    setattr(owner, name, change(getattr(owner, name)))
    return model


def trained(model):
    inferred = model.infer_vector(SESSIONS[1])
    model.train(DOCUMENTS, total_examples=len(DOCUMENTS), epochs=1)
    return np.vstack([inferred, model.wv.vectors, model.dv.vectors, model.syn1, model.syn1neg])


TABLES = ["wv.vectors", "dv.vectors", "syn1", "syn1neg"]


@each(SAME_VALUES)
def test_a_replaced_table_trains_like_the_original(doc2vec, change):
    expected = trained(copy.deepcopy(doc2vec))
    for name in TABLES:
        np.testing.assert_array_equal(trained(with_table(doc2vec, name, change)), expected, err_msg=name)


def test_a_read_only_table_is_not_written(doc2vec):
    model = with_table(doc2vec, "syn1neg", read_only)
    table = model.syn1neg
    trained(model)
    assert np.array_equal(table, doc2vec.syn1neg) and not np.array_equal(table, model.syn1neg)


@each(OTHER_SHAPES)
@pytest.mark.parametrize("name", TABLES)
def test_a_table_of_another_shape_is_refused(doc2vec, name, change):
    with pytest.raises(REFUSALS):
        with_table(doc2vec, name, change).train(DOCUMENTS, total_examples=len(DOCUMENTS), epochs=1)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda model: model.wv.key_to_index.update({1: 10**6}),
        lambda model: model.wv.key_to_index.update({1: -5}),
        lambda model: model.wv.expandos["point"][0].fill(10**6),
        lambda model: model.wv.expandos.update(code=model.wv.expandos["code"][:3]),
        lambda model: setattr(model.wv, "vectors_lockf", np.zeros(0)),
        lambda model: setattr(model, "cum_table", np.zeros(len(model.wv))),
        lambda model: setattr(model, "window", -1),
        lambda model: setattr(model, "negative", 2**40),
    ],
)
def test_an_index_or_size_out_of_range_is_refused(misuse):
    model = copy.deepcopy(Word2Vec(SESSIONS, hs=1, **REPEATABLE))
    misuse(model)
    with pytest.raises(REFUSALS):
        model.train(SESSIONS, total_examples=len(SESSIONS), epochs=1)


def test_a_callback_may_replace_every_table_between_epochs():
    class Replaces(i2v.models.callbacks.CallbackAny2Vec):
        def on_epoch_end(self, model):
            model.wv.vectors, model.syn1neg = model.wv.vectors.astype(float), read_only(model.syn1neg)

    settings = REPEATABLE | {"epochs": 3}
    replaced, plain = Word2Vec(SESSIONS, callbacks=[Replaces()], **settings), Word2Vec(SESSIONS, **settings)
    np.testing.assert_array_equal(replaced.wv.vectors, plain.wv.vectors)


@pytest.fixture(scope="module")
def sessions():
    plain = as_sessions(SESSIONS)
    events = np.arange(len(plain.tokens))
    return replace(
        plain,
        times=events * 10**6,
        max_span=3 * 10**6,
        baskets=np.arange(len(plain)) % 2 == 0,
        purchased=events % 5 == 0,
        categories=np.arange(len(plain.keys), dtype=np.int32) % 3,
    )


COLUMNS = ["tokens", "offsets", "times", "baskets", "purchased", "categories"]


def fitted(sessions, **changes):
    return i2v.Item2Vec(**REPEATABLE).fit(replace(sessions, **changes)).vectors


@each(SAME_VALUES)
def test_sessions_in_another_layout_are_refused_or_train_alike(sessions, change):
    expected = fitted(sessions)
    for name in COLUMNS:
        try:
            vectors = fitted(sessions, **{name: change(getattr(sessions, name))})
        except ValueError:
            assert change is not read_only
        else:
            np.testing.assert_array_equal(vectors, expected, err_msg=name)


@each(OTHER_SHAPES)
@pytest.mark.parametrize("name", COLUMNS)
def test_sessions_of_another_shape_are_refused(sessions, name, change):
    with pytest.raises(ValueError):
        replace(sessions, **{name: change(getattr(sessions, name))})


@pytest.mark.parametrize(("name", "value"), [("tokens", 10**6), ("tokens", -1), ("offsets", 10**6)])
def test_sessions_changed_after_their_check_are_checked_again(sessions, name, value):
    changed = replace(sessions, **{name: getattr(sessions, name).copy()})
    model = i2v.Item2Vec(**REPEATABLE).fit(changed)
    getattr(changed, name)[3] = value
    for train in model.fit, model.update:
        with pytest.raises((ValueError, IndexError)):
            train(changed)


def test_the_tables_of_an_item2vec_cannot_be_replaced_or_written(sessions):
    model = i2v.Item2Vec(**REPEATABLE).fit(sessions)
    for name in "vectors", "context_vectors":
        with pytest.raises(AttributeError):
            setattr(model, name, np.zeros((2, 2)))
        with pytest.raises(ValueError, match="read-only"):
            getattr(model, name)[0] = 1


def ints(*values):
    return np.array(values, np.int32)


TABLE, NORMS = np.ones((3, 4), np.float32), np.full(3, 2, np.float32)
BYTES, LISTS = np.frombuffer(b"ab", np.uint8), np.full((1, 2), 3, np.int32)


@pytest.mark.parametrize(
    "call",
    [
        lambda: Keys.from_buffers(BYTES, np.array([0, 3])),
        lambda: Keys.from_buffers(BYTES, np.array([0, 2, 1, 2])),
        lambda: Keys.from_buffers(BYTES, np.array([], np.int64)),
        lambda: Keys.from_buffers(None, None),
        lambda: Keys(["a"]).tolist([1]),
        lambda: Keys(["a"]).buffers([-1]),
        lambda: Keys([10**5000]),
        lambda: Keys().table.tokenise(b"a b", 32, True, 0),
        lambda: _core.check_corpus(None, np.array([0]), 1),
        lambda: _core.count_tokens(ints(2), 2),
        lambda: _core.count_support(ints(0, 1), np.array([0, 2]), ints(0)),
        lambda: _core.mean_of_neighbours(LISTS, LISTS.astype(np.uint16), TABLE, NORMS, 1),
        lambda: _core.fill_uniform(read_only(TABLE), 0, 1, 1, 1),
        lambda: _core.fill_uniform(TABLE.copy(), 4, 1, 1, 1),
        lambda: Batch(TABLE, NORMS[:2], ints(0), 1, 0, b"baseline"),
        lambda: Batch(TABLE, NORMS, ints(3), 1, 0, b"baseline"),
        lambda: Batch(TABLE, NORMS, ints(0), 0, 0, b"baseline"),
        lambda: Batch(TABLE.astype(float), NORMS, ints(0), 1, 0, b"baseline"),
        lambda: Batch(TABLE, NORMS, ints(0), 1, 0, b"baseline").scan(ints(1), ints(1)),
        lambda: Batch(TABLE, NORMS, ints(0), 1, 0, b"baseline").scan(ints(0), ints(-1)),
        lambda: format_rows(TABLE[:, ::2], False),
        lambda: parse_lines(b"a 1\n", np.empty((2, 1)), False),
        lambda: parse_lines(b"a 1\n", read_only(np.empty((1, 1))), False),
    ],
)
def test_the_extension_modules_check_their_own_arguments(call):
    with pytest.raises(REFUSALS[:3]):
        call()
