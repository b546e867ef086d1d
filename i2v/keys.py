"""Item keys, kept as bytes in a native table so that millions of them need no Python objects."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from i2v._core import INTEGER_PREFIX, KeyBuffer, KeyTable
from i2v.errors import InputError

Key = str | int
Buffers = tuple[np.ndarray, np.ndarray]  # uint8 bytes end to end, and int64 offsets (n + 1)


class Keys:
    """Distinct strings and integers, numbered from 0 in order of arrival. `1` and `"1"` are two keys."""

    def __init__(self, keys: Any = ()) -> None:
        self.table = KeyTable()
        self.add(keys)

    @classmethod
    def from_buffers(cls, data: np.ndarray, offsets: np.ndarray) -> "Keys":
        keys = cls()
        keys.table.append(data, offsets)
        return keys

    def buffers(self, ids: ArrayLike | None = None) -> Buffers:
        return self.table.buffers(self._ids(ids))

    def __reduce__(self) -> tuple[Any, ...]:
        return Keys.from_buffers, self.buffers()

    def __len__(self) -> int:
        return len(self.table)

    def add(self, keys: Any) -> np.ndarray:
        """The int32 id of each key, adding those that are new. Takes an iterable, an Arrow array or Keys."""
        return self.table.look_up(*_spell(keys), True)

    def find(self, keys: Any) -> np.ndarray:
        """Like `add`, but an unknown key gets -1."""
        return self.table.look_up(*_spell(keys), False)

    def take(self, ids: ArrayLike) -> "Keys":
        """The keys with these distinct ids, numbered afresh."""
        return Keys.from_buffers(*self.buffers(ids))

    def tolist(self, ids: ArrayLike | None = None) -> list[Key]:
        return self.table.decode(self._ids(ids))

    def to_arrow(self) -> Any:
        """An Arrow array of int64 or uint64 if every key fits it, and else of strings."""
        import pyarrow as pa
        import pyarrow.compute as pc

        spelled = self.spelled()
        is_integer = pc.starts_with(spelled, INTEGER_PREFIX)
        if not pc.any(is_integer).as_py():
            return spelled.cast(pa.large_string())
        text = pc.if_else(is_integer, pc.binary_replace_slice(spelled, 0, 1, b""), spelled)
        text = text.cast(pa.large_string())
        if pc.all(is_integer).as_py():
            for integer in (pa.int64(), pa.uint64()):
                try:
                    return text.cast(integer)
                except pa.ArrowInvalid:
                    continue
        elif len(twins := pc.filter(counts := pc.value_counts(text), pc.greater(counts.field(1), 1))):
            raise InputError(
                f"the key {twins[0][0]} is both an integer and a string: one column cannot hold both"
            )
        return text

    def spelled(self) -> Any:
        """The stored bytes, as an Arrow binary array."""
        import pyarrow as pa

        data, offsets = self.buffers()
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
        return pa.Array.from_buffers(pa.large_binary(), len(self), buffers)

    def _ids(self, ids: ArrayLike | None) -> np.ndarray:
        return np.arange(len(self), dtype=np.int32) if ids is None else np.ascontiguousarray(ids, np.int32)


def is_arrow(value: object) -> bool:
    return type(value).__module__.startswith("pyarrow")


def _spell(keys: Keys | Iterable[Key]) -> Buffers:
    if isinstance(keys, Keys):
        return keys.buffers()
    if is_arrow(keys):
        return _spell_arrow(keys)
    if isinstance(keys, str | bytes):
        raise TypeError(f"expected a collection of keys, not the single {keys!r}")
    buffer = KeyBuffer()
    buffer.extend(keys)
    return buffer.buffers()


def _spell_arrow(array: Any) -> Buffers:
    import pyarrow as pa
    import pyarrow.compute as pc

    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if not len(array):
        return _spell([])
    if array.null_count:
        raise TypeError("a key must be a string or an integer, not null")
    if pa.types.is_integer(array.type):
        array = array.cast(pa.large_string()).cast(pa.large_binary())
        array = pc.binary_replace_slice(array, 0, 0, INTEGER_PREFIX)
    elif array.type in (pa.string(), pa.large_string(), pa.string_view()):
        array = array.cast(pa.large_string())
    else:
        raise TypeError(f"a key must be a string or an integer, not {array.type}")
    _, offset_buffer, data_buffer = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(array) + 1, 8 * array.offset)
    return np.frombuffer(data_buffer, np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]
