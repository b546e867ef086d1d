"""word2vec and GloVe files, and their vocabulary files. Two bytes of options come before the file."""

import gzip
from contextlib import suppress

import numpy as np

from i2v import InputError, word2vec_format
from i2v._word2vec_text import format_rows, parse_lines
from i2v.word2vec_format import reading

BINARY, NO_HEADER, DOUBLES, LIMITED, LENIENT, GZIPPED, COUNTS, NUMBERS = (1 << bit for bit in range(8))


def seeds(_):
    rows = b"tent 0.5 -1.25e-3 7\n\xc3\xa9 a\t1 2  3.0000001192092896 \r\n\ntent .1 1E22 16777217\n"
    values = np.array([0.1, -3e-5, 999999.94], "<f4").tobytes()
    for options in 0, DOUBLES, LIMITED, LENIENT, GZIPPED:
        yield bytes([options, 0]) + b"3 3\n" + rows
        yield bytes([options | NO_HEADER, 0]) + rows
        yield bytes([options | BINARY, 0]) + b"2 3\ntent " + values + b"\nstove " + values
    yield bytes([COUNTS, 0]) + b"tent 12\nstove pan 3\n"
    yield bytes([NUMBERS, 2]) + b"0.1 -12.5e-3 0.000000000000000000012345678901"


def check(data, folder):
    if len(data) < 3:
        return
    options, size, content = data[0], data[1], data[2:]
    if options & NUMBERS:
        return check_numbers(content, 1 + size % 4, bool(options & DOUBLES))
    path = folder / ("vectors.gz" if options & GZIPPED else "vectors")
    path.write_bytes(gzip.compress(content, 0) if options & GZIPPED else content)
    if options & COUNTS:
        with suppress(InputError):
            np.array(list(word2vec_format.read_counts(path).values()), np.int64)
        return
    if (whole := read(path, options, len(content) + 3)) is None:
        return
    keys, vectors = whole
    assert len(set(keys)) == len(keys) == len(vectors) and np.isfinite(vectors).all()
    # The first block always holds the header.
    header = len(content) - len(content.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")[2])
    in_pieces = read(path, options, header + 3 + size)
    if in_pieces is not None or not options & BINARY:  # whether binary looks like text depends on the block
        assert in_pieces[0] == keys and in_pieces[1].tobytes() == vectors.tobytes()
    return


def read(path, options, block_bytes):
    reading.BLOCK_BYTES = block_bytes
    try:
        return word2vec_format.read(
            path,
            binary=bool(options & BINARY),
            header=bool(options & BINARY) or not options & NO_HEADER,
            errors="replace" if options & LENIENT else "strict",
            limit=2 if options & LIMITED else None,
            dtype=np.float64 if options & DOUBLES else np.float32,
            workers=1,
        )
    except InputError:
        return None
    except MemoryError as error:
        assert "is free" in str(error)
        return None


def check_numbers(content, count, exact):
    """The C code may decline, but what it does convert must be what Python and NumPy would."""
    line, values = content.partition(b"\n")[0], np.empty((1, count))
    if not parse_lines(b"key %b\n" % line, values, exact)[1]:
        dtype = np.float64 if exact else np.float32
        assert values.astype(dtype).tobytes() == np.array([*map(float, line.split())], dtype).tobytes()
    row = np.frombuffer(content[:16].ljust(16), np.float32)[:count]
    for fixed, spell in (False, str), (True, "{:f}".format):
        assert format_rows(row[None], fixed)[0] in (None, " ".join(map(spell, row)).encode())
