"""Splitting the body of a word2vec file into keys and values."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from i2v._word2vec_text import parse_lines

LONGEST_LINE = 1 << 26  # bytes
MOST_COLUMNS = LONGEST_LINE // 4


class Rows(NamedTuple):
    """Consecutive rows of a file."""

    keys: list[bytes]
    values: np.ndarray
    problem: str | None = None  # what is wrong with the row after these
    cut_short: bool = False  # whether that is the end of the file


def whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut only after newlines."""
    rest = b""
    for block in blocks:
        if end := block.rfind(b"\n") + 1:
            yield b"".join((rest, memoryview(block)[:end]))
            rest = block[end:]
        elif len(rest := rest + block) > LONGEST_LINE:
            rest += b"\0"  # no number or count ends like this, so the line will be refused
            break
    if rest:
        yield rest + b"\n"


def count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def count_values(line: bytes) -> int:
    """How many numbers end the line, after a key."""
    return len(list(takewhile(_is_number, line.split()[:0:-1])))


def text_rows(block: bytes, size: int, exact: bool) -> Rows:
    """Whole lines of `size` values each. Unless `exact`, the values are right only as float32."""
    lines = count_lines(block)
    if lines * 2 * size > len(block):  # some are blank or short: reserve no memory for them
        filled = list(filter(bytes.strip, block.split(b"\n")))
        full = list(takewhile(lambda line: len(line) > 2 * size, filled))
        rows = text_rows(b"\n".join([*full, b""]), size, exact)
        return (
            rows
            if rows.problem or full == filled
            else rows._replace(problem=_miscount(filled[len(full)], size))
        )
    values = np.empty((lines, size))
    keys, declined = parse_lines(block, values, exact)
    blank, problem = [], None
    for line in declined:
        if not keys[line].strip():
            blank.append(line)
        elif (row := _unusual_row(keys[line], size)) is not None:
            keys[line], values[line] = row
        else:
            keys, values, problem = keys[:line], values[:line], _miscount(keys[line], size)
            break
    if blank:
        kept = np.delete(np.arange(len(keys)), blank)
        keys, values = [keys[line] for line in kept], values[kept]
    return Rows(keys, values, problem)


def _unusual_row(line: bytes, size: int) -> tuple[bytes, list[float]] | None:
    """A row with tabs, doubled spaces, rare spellings of numbers, or spaces in its key."""
    key, *fields = line.strip().rsplit(None, size)
    if len(fields) == size - 1 and line.startswith(b" "):  # gensim writes the empty key
        key, fields = b"", [key, *fields]
    try:
        values = [float(field) for field in fields]
    except ValueError:
        return None
    words = key.split()
    # "iphone 12" before fractions is a key. Any other number there may be one value too many.
    if len(words) > 1 and _is_number(words[-1]) and (not words[-1].isdigit() or b"." not in b"".join(fields)):
        return None
    return (key, values) if len(values) == size else None


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _miscount(line: bytes, size: int) -> str:
    if b"\0" in line or "\ufffd" in line.decode(errors="replace").partition(" ")[2]:
        return "this is not text; if the file is binary, give binary=True"
    return (
        f"expected a key and {size} numbers, found {count_values(line)} numbers at the end of {line[:40]!r}"
    )


def binary_rows(blocks: Iterable[bytes], size: int) -> Iterator[Rows]:
    """Rows of a key, a space and `size` float32 values, with or without a newline after them."""
    width, rest = 4 * size, b""
    for block in blocks:
        data, start, keys, values = rest + block, 0, [], []
        last_space = len(data) - width - 1
        while 0 <= (space := data.find(b" ", start)) <= last_space:
            keys.append(data[start:space].lstrip(b"\n"))
            start = space + 1 + width
            values.append(data[space + 1 : start])
        yield Rows(keys, np.frombuffer(b"".join(values), "<f4").reshape(-1, size))
        if len(rest := data[start:]) > LONGEST_LINE + width:
            break
    if rest.strip():
        yield Rows(
            [],
            np.zeros((0, size)),
            "the row is cut short, or an earlier key has a space in it",
            cut_short=True,
        )
