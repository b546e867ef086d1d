import gzip

import numpy as np
import pytest

from i2v import InputError, word2vec_format
from i2v.word2vec_format import read, reading, write, writing


@pytest.fixture
def path(tmp_path):
    return tmp_path / "vectors.txt"


def hard_floats():
    """Random bits, the usual range, short decimals, and the neighbours of powers of two and ten."""
    rng = np.random.default_rng(0)
    anything = rng.integers(0, 2**32, 60_000, np.uint32).view(np.float32)
    edges = np.concatenate([2.0 ** np.arange(-149, 127), 10.0 ** np.arange(-44, 38), [0]]).astype(np.float32)
    parts = [
        anything[np.isfinite(anything)],
        rng.normal(size=40_000),
        rng.integers(-(2**20), 2**20, 20_000) / 2.0 ** rng.integers(0, 24, 20_000),
        rng.integers(-9999, 9999, 10_000) / 10.0 ** rng.integers(0, 9, 10_000),
        *(edges, -edges, np.nextafter(edges, np.float32(0)), np.nextafter(edges, np.float32(np.inf))),
    ]
    return np.concatenate([part.astype(np.float32) for part in parts])[:, None]


def test_values_are_spelled_as_numpy_does_and_read_back_bit_for_bit(path):
    values = hard_floats()
    write(path, range(len(values)), values)
    assert path.read_text().splitlines()[1:] == [f"{row} {value!s}" for row, value in enumerate(values[:, 0])]
    assert read(path)[1].tobytes() == values.tobytes()


def test_c_style_is_printf(path):
    values = hard_floats()
    write(path, range(len(values)), values, c_style=True)
    assert path.read_text().splitlines()[1:] == [f"{r} {v:f} " for r, v in enumerate(values[:, 0].tolist())]
    write(path, ["a"], np.ones((1, 1), np.float32), c_style=True, binary=True)
    assert path.read_bytes() == b"1 1\na \0\0\x80\x3f\n"


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_any_spelling_reads_as_python_reads_it(path, dtype):
    rng = np.random.default_rng(1)
    floats = rng.normal(size=2000).astype(np.float32)
    midpoints = (floats.astype(float) + np.nextafter(floats, np.float32(9))) / 2
    numbers = [*midpoints.tolist(), *rng.normal(size=2000).tolist()]
    texts = [format(n, spec) for n in numbers for spec in ("", ".18e", ".25f", ".3E", ".0f")]
    texts += ["+1", ".5", "5.", "1e-400", "0" * 30, "0." + "0" * 21 + "1", "1e+0003"]
    path.write_text("".join(f"k{row} {text}\n" for row, text in enumerate(texts)))
    expected = np.array([float(text) for text in texts]).astype(dtype)
    assert read(path, header=False, dtype=dtype)[1].tobytes() == expected.tobytes()


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz", ".zst"])
@pytest.mark.parametrize("layout", [{}, {"binary": True}, {"header": False}])
def test_round_trip_across_many_blocks(tmp_path, monkeypatch, suffix, layout):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 97)
    monkeypatch.setattr(writing, "BLOCK_BYTES", 200)
    keys = [f"é\u00a0{row}" for row in range(60)]
    vectors = np.random.default_rng(2).normal(size=(60, 13)).astype(np.float32)
    path = tmp_path / f"vectors{suffix}"
    write(path, keys[:25], vectors[:25], total=60, **layout)
    write(path, keys[25:], vectors[25:], append=True, **{**layout, "header": False})
    for limit in (None, 1, 31, 60, 99):
        found, table = read(path, limit=limit, **layout)
        assert found == keys[:limit]
        np.testing.assert_array_equal(table, vectors[:limit])


@pytest.mark.parametrize(
    "text",
    [
        b"2 2\na 1.5 2\nb 3 4",
        b"\xef\xbb\xbf2 2\r\na 1.5 2\r\nb 3 4\r\n",
        b"\n2\t2\na\t1.5\t2\n\n\n\n\n\n\n\n\n\n\n\n\nb  3   4 \n\n",
        b"2 2\n a 1.5 2 \n\nb 3 4\t\n",
    ],
)
@pytest.mark.filterwarnings("error")
def test_untidy_text_reads_the_same(path, text):
    for header in (True, False):
        path.write_bytes(text if header else text.lstrip().partition(b"\n")[2])
        keys, vectors = read(path, header=header)
        assert (keys, vectors.tolist()) == (["a", "b"], [[1.5, 2], [3, 4]])


def test_text_keys_may_hold_spaces(path):
    path.write_text("4 2\n 0.5 0.5\nnew york 1.0 2.0\niphone 12 3.0 4.0\n. . . 5 6\n")
    assert read(path)[0] == ["", "new york", "iphone 12", ". . ."]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "not with its numbers of rows"),
        (b"", {"header": False}, "not with a key"),
        (b"a 1 2\n", {}, "no_header=True"),
        (b"2 2\na 1.0 2.0\nb 3.0\n", {}, "row 2: expected a key and 2 numbers, found 1"),
        (b"1 2\na 1.0 2.0 3.0\n", {}, "row 1: .* found 3"),
        (b"1 2\na 1 2 3\n", {}, "row 1: .* found 3"),
        (b"1 2\na 1,5 2,5\n", {}, "row 1: expected"),
        (b"1 2\na 1.0 2.0\n", {"header": False}, "row 2: expected"),
        (b"1 2\na 1 nan\n", {}, "row 1: the vector of 'a' is not finite"),
        (b"1 2\na 1 1e39\n", {}, "not finite"),
        (b"1 2\na 1.0 2.0\n", {"binary": True}, "is text"),
        (b"1 1\na \0\0\x80\x3f", {}, "binary=True"),
        (b"1 2\nnew york \0\0\x80\x3f\0\0\x80\x3f", {"binary": True}, "key has a space"),
        (b"2 1\na 1\na\xe3\x81 2\n", {}, "row 2: .*unicode_errors"),
    ],
)
def test_bad_files_are_refused_with_the_cause(path, content, options, message):
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(path, **options)


def test_header_that_disagrees_with_the_rows(path, tmp_path):
    path.write_text("3 1\na 1.0\nb 2.0\n")
    with pytest.raises(EOFError, match="after 2 of the 3 rows"):
        read(path)
    path.write_text("1 1\na 1\nb 2\n")
    with pytest.warns(UserWarning, match="goes on after"):
        assert read(path)[0] == ["a"]
    path.write_text("1000000000 300\na 1\n")
    with pytest.raises(EOFError, match="announces 1,000,000,000 rows"):
        read(path)
    (packed := tmp_path / "v.gz").write_bytes(gzip.compress(b"1000000000000 300\na 1\n"))
    with pytest.raises(MemoryError, match="1,000,000,000,000 rows"):
        read(packed)


def test_first_of_repeated_keys_counts(path):
    path.write_text("3 1\na 1\na 2\nb 3\n")
    with pytest.warns(UserWarning, match="repeats keys, such as 'a'"):
        keys, vectors = read(path)
    assert (keys, vectors.tolist()) == (["a", "b"], [[1], [3]])


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("key", "value"), [("new york", 0), ("", 0), ("a\n", 0), ("\ud800", 0), ("1", 0), ("b", np.nan)]
)
def test_what_would_not_read_back_is_refused_and_the_old_file_stays(path, binary, key, value):
    path.write_text("old")
    with pytest.raises(InputError):
        write(path, [1, key], np.array([[0], [value]], np.float32), binary=binary)
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_counts(path):
    word2vec_format.write_counts(path, ["a", 7], [2**40, 1])
    assert word2vec_format.read_counts(path) == {"a": 2**40, "7": 1}
    path.write_text("a 1\nb\n")
    with pytest.raises(InputError, match="row 2"):
        word2vec_format.read_counts(path)
