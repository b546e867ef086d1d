"""Reading word2vec files."""

import codecs
import os
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from i2v.errors import InputError
from i2v.files import COMPRESSED_SUFFIXES, PathLike, open_input
from i2v.machine import require_memory
from i2v.tables import aligned_zeros
from i2v.word2vec_format.blocks import BLOCK_BYTES, convert_in_order
from i2v.word2vec_format.rows import (
    MOST_COLUMNS,
    Rows,
    binary_rows,
    count_lines,
    count_values,
    text_rows,
    whole_lines,
)


class TruncatedFileError(InputError, EOFError):
    """A file has fewer rows than its header announces."""


class KeyEncodingError(InputError, UnicodeDecodeError):
    """A key is not text in the given encoding."""

    def __str__(self) -> str:
        return self.reason


def read(
    path: PathLike,
    *,
    binary: bool = False,
    header: bool = True,
    encoding: str = "utf-8",
    errors: str = "strict",
    limit: int | None = None,
    dtype: DTypeLike = np.float32,
    workers: int | None = None,
) -> tuple[list[str], np.ndarray]:
    """The keys of a file and their vectors. Of rows with the same key, the first counts.

    Args:
        header: False for GloVe's text, which does not start with the numbers of rows and columns.
        encoding, errors: How keys are decoded, as in `bytes.decode`.
        limit: Read only this many rows.
        workers: Threads; by default all available cores.
    """
    if binary and not header:
        raise NotImplementedError("a binary word2vec file cannot be read without its header")
    if limit is not None and limit < 0:
        raise InputError(f"limit must not be negative, and is {limit}")
    path = os.path.expanduser(path)
    with open_input(path) as stream:
        body = next(blocks := _blocks(stream))
        if header:
            first, _, body = body.partition(b"\n")
        count, size = _announced_shape(path, first) if header else _measured_shape(path, limit)
        if size > MOST_COLUMNS:
            raise InputError(f"{path} has rows of {size:,} numbers, and the limit is {MOST_COLUMNS:,}")
        wanted = min(count, limit or count)
        limited = wanted == limit
        if binary:
            _refuse_text(path, body, size)
        if header:
            _require_room(path, wanted, size, binary)
        require_memory(wanted * size * np.dtype(dtype).itemsize, f"{path}, with {wanted:,} rows of {size:,},")
        if binary:
            parts = binary_rows(chain([body], blocks), size)
        else:
            lines = whole_lines(chain([body], blocks))
            parts = convert_in_order(
                partial(text_rows, size=size, exact=np.dtype(dtype) != np.float32), lines, workers
            )
        vectors = aligned_zeros((wanted, size), dtype)
        keys, more = _fill(vectors, parts, path, encoding, errors, stop_when_full=limited)
    if header and len(keys) < wanted:
        raise TruncatedFileError(
            f"{path} ends after {len(keys):,} of the {count:,} rows that its header announces"
        )
    if more and not limited:
        warnings.warn(f"{path} goes on after the {count:,} rows that its header announces", stacklevel=2)
    return _without_repeats(keys, vectors[: len(keys)], path)


def read_counts(path: PathLike, *, encoding: str = "utf-8", errors: str = "strict") -> dict[str, int]:
    """A vocabulary file: a key and its count on each line."""
    counts: dict[str, int] = {}
    with open_input(os.path.expanduser(path)) as stream:
        lines = (line for block in whole_lines(_blocks(stream)) for line in block.split(b"\n"))
        for row, line in enumerate(filter(bytes.strip, lines)):
            *key, count = line.strip().rsplit(None, 1)
            if not key or not _is_count(count):
                raise InputError(f"{path}, row {row + 1}: expected a key and a count, found {line[:40]!r}")
            counts.setdefault(_decode(key, row, path, encoding, errors)[0], int(count))
    return counts


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    yield stream.read(BLOCK_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
    yield from iter(partial(stream.read, BLOCK_BYTES), b"")


def _is_count(field: bytes) -> bool:
    return field.isdigit() and len(field) < 20 and int(field) < 2**63


def _announced_shape(path: PathLike, line: bytes) -> tuple[int, int]:
    fields = line.split()
    if len(fields) != 2 or not all(map(_is_count, fields)) or not int(fields[1]):
        raise InputError(
            f"{path} starts with {line[:40]!r}, not with its numbers of rows and columns; "
            "for a GloVe file, give no_header=True"
        )
    return int(fields[0]), int(fields[1])


def _measured_shape(path: PathLike, limit: int | None) -> tuple[int, int]:
    """At least as many rows as will be read, and the columns."""
    if not os.path.isfile(path):
        raise InputError(f"{path} has no header and so is read twice, which a pipe does not allow")
    with open_input(path) as stream:
        first = next(blocks := whole_lines(_blocks(stream)), b"")
        if not (size := count_values(first.partition(b"\n")[0])):
            raise InputError(f"{path} starts with {first[:40]!r}, not with a key and its numbers")
        count = length = 0
        for block in chain([first], blocks):
            count += sum(map(bool, map(bytes.strip, block.split(b"\n")))) if limit else count_lines(block)
            length += len(block)
            if limit and count >= limit:
                break
    return min(count, length // (2 * size) + 1), size


def _require_room(path: PathLike, count: int, size: int, binary: bool) -> None:
    if os.path.isfile(path) and Path(path).suffix.lower() not in COMPRESSED_SUFFIXES:
        length = os.path.getsize(path)
        if count * size * (4 if binary else 2) > length:
            raise TruncatedFileError(
                f"{path} announces {count:,} rows of {size:,}, and has only {length:,} bytes"
            )


def _refuse_text(path: PathLike, body: bytes, size: int) -> None:
    """Any bytes make float32 values, so text would load as nonsense."""
    rows = text_rows(body[: body.rfind(b"\n") + 1], size, exact=False)
    if rows.keys and not rows.problem and (len(rows.keys) > 1 or body.endswith(b"\n")):
        raise InputError(f"{path} is text: give binary=False")


def _fill(
    vectors: np.ndarray,
    parts: Iterable[Rows],
    path: PathLike,
    encoding: str,
    errors: str,
    stop_when_full: bool,
) -> tuple[list[str], bool]:
    """Copy rows until the table is full. Returns their keys, and whether more rows follow."""
    keys: list[str] = []
    more = False
    for part in parts:
        start, room = len(keys), len(vectors) - len(keys)
        keys += _decode(part.keys[:room], start, path, encoding, errors)
        with np.errstate(over="ignore", invalid="ignore"):
            vectors[start : len(keys)] = part.values[:room]
        if not (finite := np.isfinite(vectors[start : len(keys)])).all():
            row = start + int(finite.all(1).argmin())
            raise InputError(f"{path}, row {row + 1}: the vector of {keys[row]!r:.80} is not finite")
        if part.problem and (len(part.keys) < room or part.cut_short):
            raise (TruncatedFileError if part.cut_short else InputError)(
                f"{path}, row {len(keys) + 1}: {part.problem}"
            )
        more = more or bool(part.problem) or len(part.keys) > room
        if stop_when_full and len(keys) == len(vectors):
            break
    return keys, more


def _decode(keys: list[bytes], first_row: int, path: PathLike, encoding: str, errors: str) -> list[str]:
    decoded: list[str] = []
    try:
        decoded.extend(key.decode(encoding, errors) for key in keys)
        return decoded
    except UnicodeDecodeError as error:
        reason = (
            f"{path}, row {first_row + len(decoded) + 1}: the key {keys[len(decoded)][:40]!r} is not "
            f"{encoding}; give its encoding or unicode_errors='replace', unless the key before it has a space"
        )
        raise KeyEncodingError(error.encoding, error.object, error.start, error.end, reason) from None


def _without_repeats(keys: list[str], vectors: np.ndarray, path: PathLike) -> tuple[list[str], np.ndarray]:
    if len(set(keys)) == len(keys):
        return keys, vectors
    kept: dict[str, None] = {}
    for row, key in enumerate(keys):
        if key in kept:
            repeated = key
        else:
            vectors[len(kept)] = vectors[row]
            kept[key] = None
    message = (
        f"{path} repeats keys, such as {repeated!r:.80}: {len(keys) - len(kept):,} later rows are left out"
    )
    warnings.warn(message, stacklevel=3)
    return list(kept), vectors[: len(kept)]
