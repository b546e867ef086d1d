"""Files whose checksums, if they have any, are right, and whose content is not. fuzz/ looks for more."""

import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import i2v
from i2v import InputError, ModelFileError, _pickle_scan, model_file, word2vec_format
from i2v.keys import Keys
from i2v.models import KeyedVectors
from i2v.word2vec_format import reading, rows

SAVED = Path(__file__).parents[1] / "saved" / "version-1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


def write_changed(path, kind, meta=None, **arrays):
    stored = model_file.read(SAVED / f"{kind}.i2v")
    model_file.write(path, model_file.Stored(kind, stored.meta | (meta or {}), {**stored.arrays, **arrays}))


@pytest.mark.parametrize(
    "key", [b"\xc3", b"\xed\xa0\x80", b"\xff", b"\xff-", b"\xff1x", b"\xff07", b"\xff-0"]
)
def test_a_key_that_cannot_be_decoded_or_found_is_refused_on_loading(path, key):
    offsets = np.array([0, 1, 2, 3, 4, 5, 5 + len(key)])
    write_changed(path, "Item2Vec", key_bytes=np.frombuffer(b"abcde" + key, np.uint8), key_offsets=offsets)
    with pytest.raises(ModelFileError, match="neither UTF-8 nor an integer"):
        i2v.load(path)


def test_every_real_key_passes_that_check():
    keys = ["", "é", "\0", "-0", "\U0010ffff", 0, -1, 10, -(10**200)]
    assert Keys.from_buffers(*Keys(keys).buffers()).tolist() == keys


@pytest.mark.parametrize("change", [{"ns_exponent": None}, {"ns_exponent": {}}, {"add_context": "no"}])
def test_the_settings_that_queries_read_are_checked_on_loading(path, change):
    settings = model_file.read(SAVED / "Item2Vec.i2v").meta["trained_with"]
    write_changed(path, "Item2Vec", {"trained_with": settings | change})
    with pytest.raises(ModelFileError, match=next(iter(change))):
        i2v.load(path)


@pytest.mark.parametrize(
    "meta",
    [
        {"identity": 1},
        {"history": ["a", "b"]},
        {"history": []},
        *(
            {"progress": {"epoch": 2} | change}
            for change in ({"position": 99}, {"loss": ""}, {"events": 0.5})
        ),
    ],
)
def test_a_checkpoint_with_impossible_progress(path, meta):
    write_changed(path, "Checkpoint", meta)
    sessions = [["tent", "stove", 7], ["stove", "pan"], ["é", 7, "tent"], ["alone"]] * 5
    with pytest.raises(ModelFileError):
        i2v.Item2Vec(**i2v.load(SAVED / "Item2Vec.i2v").state.trained_with).fit(sessions, checkpoint=path)


@pytest.mark.parametrize(
    ("name", "value"),
    [("counts", -1), ("support", -(2**32)), ("habit_backward", -1), ("habit_backward", np.nan)],
)
def test_a_number_outside_its_range(path, name, value):
    write_changed(
        path, "Item2Vec", **{name: np.full_like(model_file.read(SAVED / "Item2Vec.i2v").arrays[name], value)}
    )
    with pytest.raises(ModelFileError, match=name.removesuffix("s")):
        i2v.load(path)


def test_a_support_beyond_the_32_bits_of_the_neighbours_table(path):
    write_changed(path, "Item2Vec", support=np.full(6, 2**40))
    assert set(i2v.load(path).similar_table(2)["support"].to_pylist()) == {2**31 - 1}


def test_a_boolean_is_one_or_zero(path):
    write_changed(path, "Item2Vec", learned=np.full(6, 2, np.uint8).view(bool))
    with pytest.raises(ModelFileError, match="neither true nor false"):
        i2v.load(path)


def test_a_file_that_was_zipped_again_gives_aligned_arrays(path):
    with zipfile.ZipFile(SAVED / "Item2Vec.i2v") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
    assert all(array.flags.aligned for array in model_file.read(path, mmap=True).arrays.values())
    assert i2v.load(path, mmap=True).similar("tent") == i2v.load(SAVED / "Item2Vec.i2v").similar("tent")


def test_a_header_nested_too_deeply(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("i2v.json", "[" * 100_000)
    with pytest.raises(ModelFileError):
        i2v.load(path)


@pytest.mark.parametrize(
    "meta",
    [
        {"note": {"model": []}},
        {"note": {"scalar": ["u1", 10**30]}},
        {"note": {"scalar": ["(,", 1]}},
        {"note": {"UUID": 1}},
        {"note": {"dict": [[[]], [1]]}},
        {"index_to_key": []},
    ],
)
@pytest.mark.parametrize("load", [i2v.load, KeyedVectors.load])
def test_attributes_that_cannot_be_decoded(path, meta, load):
    write_changed(path, "KeyedVectors", meta)
    with pytest.raises(ModelFileError):
        load(path)


def test_a_negative_row_does_not_count_from_the_end(path):
    write_changed(path, "KeyedVectors", key_to_index=np.array([-1]))
    with pytest.raises(ModelFileError, match="row numbers"):
        i2v.load(path)


def doubling_tuples(levels):
    return b")\x94" + b"".join(b"h%c\x86\x94" % level for level in range(levels))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"})" + pickle.TUPLE1 * 1_000_000 + b"Ns.", "tuples"),  # its hash would overflow the stack
        (b"})" + (pickle.TUPLE1 + b"(e") * 100_000 + b"Ns.", "tuples"),
        (b"}" + doubling_tuples(80) + b"Ns.", "tuples"),  # or never end
        (b"N" + pickle.PUT + b"999999999\n.", "not one that gensim writes"),
        (pickle.FRAME + (3).to_bytes(8, "little") + b"\x8c\5hello.", "announces 5 bytes, and 1 follow"),
        (b"h\0.", "not there"),
        (b"cgensim.models", "cut short"),
    ],
    ids=range(7),
)
def test_a_pickle_that_would_crash_or_hang_the_unpickler(path, content, message):
    path.write_bytes(b"\x80\4" + content)
    with pytest.raises(ModelFileError, match=message):
        KeyedVectors.load(path)


@pytest.mark.parametrize("protocol", range(1, 6))
def test_ordinary_pickles_pass_that_check(protocol):
    cycle = ([],)
    cycle[0].append(cycle)
    pairs = [(number, str(number)) for number in range(30_000)]
    values = [
        pairs,
        pairs[-1],
        cycle,
        {2**70: {1.5}},
        frozenset([True]),
        bytearray(70_000),
        np.eye(3),
        "é" * 300,
    ]
    _pickle_scan.check(whole := pickle.dumps(values, protocol))
    with pytest.raises(ValueError):
        _pickle_scan.check(whole[:-1])


@pytest.mark.parametrize("name", ["model", "model.gz"])
def test_a_damaged_array_beside_gensims_pickle_is_named(tmp_path, name):
    original = pytest.importorskip("gensim").models.KeyedVectors(2)
    original.add_vectors(["a"], [[1, 2]])
    original.save(str(tmp_path / name), separately=["vectors"])
    (side,) = tmp_path.glob("*.np?")
    np.save(records := io.BytesIO(), np.zeros(1, "f4,f4"))
    whole = side.read_bytes()
    for content in b"", whole[:60] + b"('''" + whole[64:], whole[:-9], records.getvalue():
        side.write_bytes(content)
        with pytest.raises(ModelFileError, match=side.name):
            KeyedVectors.load(tmp_path / name)


def test_a_line_past_the_limit_is_refused_and_not_cut(path, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 16)
    monkeypatch.setattr(rows, "LONGEST_LINE", 32)
    for line in b"b 0." + b"1" * 99, b" " * 99:
        path.write_bytes(b"a 1\n" + line + b"\nc 3\n")
        for read in word2vec_format.read_counts, lambda path: word2vec_format.read(path, header=False):
            with pytest.raises(InputError, match="row 2"):
                read(path)


@pytest.mark.parametrize("digits", [19, 5000])
def test_a_count_beyond_64_bits(path, digits):
    path.write_bytes(b"a " + b"9" * digits)
    with pytest.raises(InputError, match="row 1"):
        word2vec_format.read_counts(path)


def test_the_row_of_an_undecodable_key_is_named_in_any_encoding(path):
    path.write_bytes(b"2 1\na 1\n\xef\xbb\xbf\xff 2\n")
    with pytest.raises(InputError, match="row 2"):
        word2vec_format.read(path, encoding="utf-8-sig")
