import bz2
import gzip
import lzma
import re
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import i2v
from i2v.corpus import builder, text

CLEAN = "007 a sku-1\nb\na-key-longer-than-a-slot 007 é\n"
SESSIONS = [line.split() for line in CLEAN.splitlines()]
SPACES = "".join(filter(str.isspace, map(chr, range(0x3100))))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("text") / "sessions.txt"


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@given(st.text("ab\r\n\n  é€\x01\u200b" + SPACES, max_size=200), st.integers(3, 40), st.booleans())
def test_tokens_are_those_of_str_split_wherever_blocks_end(path, content, block, keep_empty):
    lines = re.split("\r\n|\r|\n", content)
    expected = [line.split() for line in (lines if lines[-1] else lines[:-1])]
    with mock.patch.object(text, "BLOCK_BYTES", block):
        sessions = text.tokenise_files([written(path, content)], keep_empty=keep_empty)
    assert list(sessions) == [keys for keys in expected if keys or keep_empty]


@given(st.text("ab,,\r\n \té\xa0", max_size=100), st.integers(3, 40), st.sampled_from(",\t"))
def test_a_separator_splits_and_the_keys_are_trimmed(path, content, block, separator):
    expected = [
        [key.strip() for key in line.split(separator) if key.strip()] for line in re.split("[\r\n]", content)
    ]
    with mock.patch.object(text, "BLOCK_BYTES", block):
        assert list(i2v.read_sessions(written(path, content), separator=separator)) == [
            keys for keys in expected if keys
        ]


def test_threads_change_nothing(path):
    rng = np.random.default_rng(0)
    lines = [
        [f"{n:0{n % 30}}" for n in rng.integers(30_000, size=size)]
        for size in (*rng.integers(1, 20, 5000), 50_000)
    ]
    written(path, "\r\n".join(map(" ".join, lines)))
    for workers in 1, 2, 7:
        sessions = i2v.read_sessions(path, workers=workers)
        assert list(sessions) == lines
        assert sessions.keys.tolist() == list(dict.fromkeys(key for line in lines for key in line))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("crlf.txt", CLEAN.replace("\n", "\r\n")),
        ("bom.txt", "\ufeff" + CLEAN),
        ("tabs.txt", CLEAN.replace(" ", "\t")),
        ("blank.txt", "\n \n" + CLEAN.replace("\n", " \n\n").rstrip()),
        ("s.txt.GZ", gzip.compress(("\ufeff" + CLEAN).encode())),
        ("s.bz2", bz2.compress(CLEAN.encode())),
        ("s.xz", lzma.compress(CLEAN.encode())),
        ("s.zst", pa.compress(CLEAN.encode(), "zstd", asbytes=True)),
    ],
    ids=lambda value: value if "." in str(value)[:8] and len(value) < 10 else "",
)
def test_ways_of_saving_change_nothing(tmp_path, name, content):
    assert list(i2v.read_sessions(written(tmp_path / name, content))) == SESSIONS


def test_folders_and_globs_keep_files_apart(tmp_path):
    for name, content in {
        "b.txt": "c d",
        "a.txt": "a b",
        "_SUCCESS": "x",
        ".a.txt.crc": "y",
        "empty.txt": "",
    }.items():
        written(tmp_path / name, content)
    for source in tmp_path, str(tmp_path / "*.txt"), [tmp_path / "a.txt", tmp_path / "b.txt"]:
        assert list(i2v.read_sessions(source)) == [["a", "b"], ["c", "d"]]
    with pytest.raises(FileNotFoundError, match="missing"):
        i2v.read_sessions(tmp_path / "missing*")


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_and_can_be_given(path, encoding):
    written(path, CLEAN.encode(encoding))
    with pytest.raises(i2v.InputError, match=f"line {1 if encoding == 'utf-16' else 3}.*encoding"):
        i2v.read_sessions(path)
    assert list(i2v.read_sessions(path, encoding=encoding)) == SESSIONS


@pytest.mark.parametrize("separator", [",", ", ", ";", "|", " | "])
def test_another_separator_is_not_taken_for_part_of_the_keys(path, separator):
    written(path, CLEAN.replace(" ", separator))
    with pytest.raises(i2v.InputError, match="separator"):
        i2v.read_sessions(path)
    assert list(i2v.read_sessions(path, separator=separator.strip())) == SESSIONS


def test_damaged_input_is_refused(tmp_path):
    with pytest.raises(i2v.InputError, match=r"cut\.gz cannot be decompressed"):
        i2v.read_sessions(written(tmp_path / "cut.gz", gzip.compress(CLEAN.encode() * 100)[:-20]))
    with pytest.raises(i2v.InputError, match="line 2: a key is longer"):
        i2v.read_sessions(written(tmp_path / "long.txt", "a b\n" + "x" * 3_000_000))


def test_a_corpus_too_large_for_memory_is_mapped_and_trains_the_same(path, shelves, monkeypatch):
    written(path, "\n".join(" ".join(map(str, session)) for session in shelves()))
    held = i2v.read_sessions(path)
    monkeypatch.setattr(text, "BLOCK_BYTES", 5000)
    monkeypatch.setattr(builder, "SMALL_BYTES", 1000)
    monkeypatch.setattr(builder, "available_memory", lambda: 40_000)
    mapped = i2v.read_sessions(path)
    assert isinstance(mapped.tokens, np.memmap) and not isinstance(held.tokens, np.memmap)
    models = [i2v.Item2Vec(8, epochs=1, workers=1).fit(sessions) for sessions in (held, mapped)]
    assert np.array_equal(models[0].vectors, models[1].vectors)
