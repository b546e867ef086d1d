"""Writing word2vec files."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from i2v._word2vec_text import format_rows
from i2v.errors import InputError
from i2v.files import PathLike, atomic_output, compressed
from i2v.word2vec_format.blocks import BLOCK_BYTES, convert_in_order

_ENDS_A_KEY = re.compile("[ \t\n\r\ud800-\udfff]")  # or, the last, has no UTF-8 form


def write(
    path: PathLike,
    keys: Sequence[Any],
    vectors: np.ndarray,
    *,
    binary: bool = False,
    header: bool = True,
    c_style: bool = False,
    order: np.ndarray | None = None,
    prefix: str = "",
    total: int | None = None,
    append: bool = False,
    workers: int | None = None,
) -> None:
    """Write a key and its vector on each row, atomically, and compressed if the suffix says so.

    Args:
        keys: One for each row of `vectors`, written as `str` spells it.
        header: False leaves out the first line, as GloVe does.
        c_style: Spell rows as word2vec.c does ("%f " values, a newline after a binary row).
        order: The rows to write; by default all, in order.
        prefix: Put before each key.
        total: The number of rows to announce, if more will be appended.
        append: Keep what the file holds.
        workers: Threads for text; by default all available cores.
    """
    if vectors.ndim != 2 or len(vectors) != len(keys) or not vectors.shape[1]:
        raise InputError(f"{len(keys):,} keys cannot be written with vectors of the shape {vectors.shape}")
    rows = np.arange(len(keys)) if order is None else order
    names = _spell(keys if order is None else [keys[row] for row in order.tolist()], prefix)
    step = max(1, BLOCK_BYTES // (8 * vectors.shape[1]))
    ending = (b"\n" if c_style else b"") if binary else (b" \n" if c_style else b"\n")

    def convert(start: int) -> bytes:
        block, block_names = vectors[rows[start : start + step]], names[start : start + step]
        if binary:
            with np.errstate(over="ignore"):
                block = block.astype("<f4", copy=False)
        if not (finite := np.isfinite(block)).all():
            raise InputError(f"the vector of {block_names[finite.all(1).argmin()]!r} is not finite")
        values = _binary_rows(block) if binary else _text_rows(block, c_style)
        return b"".join(
            [b"%b %b%b" % (n.encode(), v, ending) for n, v in zip(block_names, values, strict=True)]
        )

    with _output(path, append) as stream:
        if header:
            stream.write(b"%d %d\n" % (len(rows) if total is None else total, vectors.shape[1]))
        starts = range(0, len(rows), step)
        # Binary rows are only copied, under the GIL, so threads would gain nothing.
        for text in map(convert, starts) if binary else convert_in_order(convert, starts, workers):
            stream.write(text)


def write_counts(
    path: PathLike, keys: Sequence[Any], counts: Iterable[Any], *, prefix: str = "", append: bool = False
) -> None:
    """Write a vocabulary file: a key and its count on each line."""
    names = _spell(keys, prefix)
    with _output(path, append) as stream:
        stream.write("".join(f"{name} {count}\n" for name, count in zip(names, counts, strict=True)).encode())


def _spell(keys: Sequence[Any], prefix: str) -> list[str]:
    """The keys as text, if they will all read back as they are written."""
    names = [f"{prefix}{key}" for key in keys]
    if not all(names) or _ENDS_A_KEY.search("".join(names)):
        name = next(name for name in names if not name or _ENDS_A_KEY.search(name))
        raise InputError(
            f"the word2vec format cannot hold the key {name!r:.80}, which is empty, has white space or is "
            "not valid Unicode: rename it, or use another format"
        )
    if len(set(names)) < len(names):
        raise InputError(f"two keys would both be written as {Counter(names).most_common(1)[0][0]!r:.80}")
    return names


def _binary_rows(block: np.ndarray) -> list[bytes]:
    return np.ascontiguousarray(block).view(f"V{block[0].nbytes}").ravel().tolist()


def _text_rows(block: np.ndarray, fixed: bool) -> list[bytes]:
    texts = (
        format_rows(np.ascontiguousarray(block), fixed) if block.dtype == np.float32 else [None] * len(block)
    )
    spell: Any = "{:f}".format if fixed else str
    return [text or " ".join(map(spell, block[row])).encode() for row, text in enumerate(texts)]


@contextmanager
def _output(path: PathLike, append: bool) -> Iterator[IO[bytes]]:
    with atomic_output(path) as raw:
        if append and os.path.isfile(earlier_path := os.path.expanduser(path)):
            with open(earlier_path, "rb") as earlier:  # compressed streams may follow one another
                shutil.copyfileobj(earlier, raw)
        with compressed(raw, path, "wb") as stream:
            yield stream
