"""What a model knows of each item, apart from its vectors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from i2v import _core
from i2v.corpus import Sessions
from i2v.errors import InputError
from i2v.keys import Keys

NEVER = np.iinfo(np.int64).min  # NumPy's "not a time"
_EVENTS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Items:
    """Entry i of each array belongs to key i, and to row i of the model's tables."""

    keys: Keys
    counts: np.ndarray  # int64: events
    support: np.ndarray  # int64: sessions shared with a different item
    learned: np.ndarray  # bool: trained with a different item at least once
    last_seen: np.ndarray | None  # int64 microseconds since 1970, or NEVER; None without any times

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def none(cls) -> "Items":
        return cls(Keys(), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, bool), None)

    def extended(self, sessions: Sessions, min_count: int) -> tuple["Items", np.ndarray]:
        """These items with the sessions' events added, and the int32 row of each token (-1 for none).

        New items follow the old ones, most frequent first and ties in order of appearance.
        """
        counts = sessions.counts
        rows = self.keys.find(sessions.keys) if len(self) else np.full(len(counts), -1, np.int32)
        new = np.flatnonzero((rows < 0) & (counts >= max(min_count, 1)))
        new = new[np.argsort(-counts[new], kind="stable")]
        size = len(self) + len(new)
        if not size:
            raise InputError(
                f"no item occurs min_count={min_count} times" if counts.any() else "there are no sessions"
            )
        rows[new] = np.arange(len(self), size)
        keys = Keys.from_buffers(*self.keys.buffers())
        keys.table.append(*sessions.keys.buffers(new))

        def combined(old: np.ndarray, by_token: np.ndarray, rule: np.ufunc, start: int = 0) -> np.ndarray:
            values = np.full(size + 1, start, np.int64)  # the last is for row -1
            values[rows] = by_token
            rule(values[: len(old)], old, out=values[: len(old)])
            return values[:-1]

        last_seen = None
        if sessions.times is not None or self.last_seen is not None:
            old = np.zeros(0, np.int64) if self.last_seen is None else self.last_seen
            last_seen = combined(old, _last_times(sessions), np.maximum, NEVER)
        support = _core.count_support(sessions.tokens, sessions.offsets, rows)
        items = Items(
            keys,
            combined(self.counts, counts, np.add),
            combined(self.support, support, np.add),
            np.pad(self.learned, (0, len(new))),
            last_seen,
        )
        return items, rows

    def arrays(self) -> dict[str, np.ndarray]:
        data, offsets = self.keys.buffers()
        arrays = {"key_bytes": data, "key_offsets": offsets, "counts": self.counts}
        arrays |= {"support": self.support, "learned": self.learned}
        return arrays if self.last_seen is None else arrays | {"last_seen": self.last_seen}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Items":
        keys = Keys.from_buffers(arrays["key_bytes"], arrays["key_offsets"])
        counts, support = (stored_array(arrays, name, np.int64, len(keys)) for name in ("counts", "support"))
        last_seen = stored_array(arrays, "last_seen", np.int64, len(keys)) if "last_seen" in arrays else None
        return cls(keys, counts, support, stored_array(arrays, "learned", bool, len(keys)), last_seen)

    def to_arrow(self) -> Any:
        import pyarrow as pa

        last_seen = np.full(len(self), NEVER) if self.last_seen is None else self.last_seen
        return pa.table(
            {
                "item": self.keys.to_arrow(),
                "count": self.counts,
                "support": self.support,
                "last_seen": pa.array(last_seen, pa.timestamp("us", "UTC"), mask=last_seen == NEVER),
                "cold": self.counts == 0,
                "learned": self.learned,
            }
        )


def stored_array(arrays: Mapping[str, np.ndarray], name: str, dtype: Any, *shape: int | None) -> np.ndarray:
    """An array of a model file, which must have this type and shape. None allows any length."""
    array = arrays[name]
    if array.dtype != dtype or array.ndim != len(shape):
        raise ValueError(f"{name} has the wrong type or number of dimensions")
    if any(size not in (None, actual) for size, actual in zip(shape, array.shape, strict=True)):
        raise ValueError(f"{name} has the shape {array.shape}, not {shape}")
    return array


def _last_times(sessions: Sessions) -> np.ndarray:
    last = np.full(len(sessions.keys), NEVER)
    if sessions.times is not None:
        for first in range(0, len(sessions.tokens), _EVENTS_AT_ONCE):
            part = slice(first, first + _EVENTS_AT_ONCE)
            np.maximum.at(last, sessions.tokens[part], sessions.times[part])
    return last
