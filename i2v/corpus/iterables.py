"""Sessions that are already in Python: lists, arrays, generators and list columns."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from i2v._core import KeyBuffer
from i2v.corpus.builder import SessionsBuilder
from i2v.corpus.sessions import Sessions
from i2v.corpus.text import read_sessions
from i2v.errors import InputError
from i2v.keys import is_arrow

BATCH_KEYS = 1 << 16


def as_sessions(source: Any) -> Sessions:
    """Encode whatever `fit` accepts: Sessions, a path, a list column, or any iterable of key sequences."""
    if isinstance(source, Sessions):
        return source
    if isinstance(source, str | os.PathLike):
        return read_sessions(source)
    if isinstance(source, Mapping) or hasattr(source, "columns"):
        raise InputError(
            f"a {type(source).__name__} is not sessions: pass its column of lists, or use read_events"
        )
    if hasattr(source, "to_arrow"):  # Polars
        source = source.to_arrow()
    elif hasattr(getattr(source, "dtype", None), "pyarrow_dtype"):  # pandas, backed by Arrow
        source = source.array.__arrow_array__()
    if is_arrow(source):
        return _encode_arrow(source)
    try:
        return encode_sequences(source)
    except KeyTypeError as error:
        raise InputError(str(error)) from None


class KeyTypeError(TypeError):
    """A session is no sequence, or a key is neither a string nor an integer."""


def encode_sequences(sequences: Iterable[Any], keep_empty: bool = False) -> Sessions:
    """Read an iterable once. An error raised by the iterable itself passes through unchanged."""
    builder = SessionsBuilder(keep_empty)
    iterator = iter(sequences)
    more = True
    while more:
        buffer = KeyBuffer()
        ends: list[int] = []
        more, error = buffer.fill(iterator, ends, BATCH_KEYS)
        if error:
            raise KeyTypeError(f"session {builder.sessions_read + len(ends)} (counting from 0): {error}")
        builder.add(builder.keys.table.look_up(*buffer.buffers(), True), np.array(ends, np.int64))
    return builder.finish()


def _encode_arrow(column: Any) -> Sessions:
    import pyarrow as pa
    import pyarrow.compute as pc

    if not hasattr(column.type, "value_field"):
        raise InputError(f"a column of sessions must hold lists, not {column.type}")
    builder = SessionsBuilder()
    for chunk in column.chunks if isinstance(column, pa.ChunkedArray) else [column]:
        for first in range(0, len(chunk), BATCH_KEYS):
            lists = chunk.slice(first, BATCH_KEYS)
            ends = np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())
            keys = lists.flatten()
            try:
                builder.add(builder.keys.add(keys), ends)
            except TypeError as error:
                place = np.searchsorted(ends, pc.index(keys.is_null(), True).as_py(), "right")
                raise InputError(
                    f"session {builder.sessions_read + place} (counting from 0): {error}"
                ) from None
    return builder.finish()
