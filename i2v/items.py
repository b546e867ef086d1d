"""What a model knows of each item, apart from its vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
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
    learned: np.ndarray  # bool: it has a vector, from training with a different item or from its content
    last_seen: np.ndarray | None  # int64 microseconds since 1970, or NEVER; None without any times
    placed: np.ndarray | None = None  # bool: that vector is from its content alone; None if none is

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def trained(self) -> np.ndarray:
        """bool: trained with a different item at least once."""
        return self.learned if self.placed is None else self.learned & ~self.placed

    def with_placed(self, rows: np.ndarray) -> "Items":
        """These items, of which those in `rows` now have a vector from their content alone."""
        placed = self.learned & ~self.trained
        placed[rows] = True
        return replace(self, learned=self.learned | placed, placed=placed if placed.any() else None)

    def with_keys(self, keys: Keys) -> "Items":
        """These items, followed by those of the keys that are new, with no events."""
        return self._with_counts(keys, np.zeros(len(keys), np.int64), 0)[0]

    @classmethod
    def none(cls) -> "Items":
        return cls(Keys(), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, bool), None)

    def extended(self, sessions: Sessions, min_count: int) -> tuple["Items", np.ndarray]:
        """These items with the sessions' events added, and the int32 row of each token (-1 for none).

        New items follow the old ones, most frequent first and ties in order of appearance.
        """
        items, rows = self._with_counts(sessions.keys, sessions.counts, max(min_count, 1))
        if not len(items):
            raise InputError(
                f"no item occurs min_count={min_count} times"
                if sessions.counts.any()
                else "there are no sessions"
            )
        known = np.flatnonzero(rows >= 0)
        items.support[rows[known]] += _core.count_support(sessions.tokens, sessions.offsets, rows)[known]
        if sessions.times is not None:
            last_seen = np.full(len(items), NEVER) if items.last_seen is None else items.last_seen
            last_seen[rows[known]] = np.maximum(last_seen[rows[known]], _last_times(sessions)[known])
            items = replace(items, last_seen=last_seen)
        return items, rows

    def _with_counts(self, keys: Keys, counts: np.ndarray, least: int) -> tuple["Items", np.ndarray]:
        """A copy with these counts added, and each key's row. A new key needs a count of at least `least`."""
        rows = self.keys.find(keys) if len(self) else np.full(len(keys), -1, np.int32)
        new = np.flatnonzero((rows < 0) & (counts >= least))
        new = new[np.argsort(-counts[new], kind="stable")]
        rows[new] = np.arange(len(self), len(self) + len(new))
        all_keys, extra = Keys.from_buffers(*self.keys.buffers()), (0, len(new))
        all_keys.table.append(*keys.buffers(new))
        items = Items(
            all_keys,
            np.pad(self.counts, extra),
            np.pad(self.support, extra),
            np.pad(self.learned, extra),
            None if self.last_seen is None else np.pad(self.last_seen, extra, constant_values=NEVER),
            None if self.placed is None else np.pad(self.placed, extra),
        )
        items.counts[rows[rows >= 0]] += counts[rows >= 0]
        return items, rows

    def arrays(self) -> dict[str, np.ndarray]:
        data, offsets = self.keys.buffers()
        arrays = {"key_bytes": data, "key_offsets": offsets, "counts": self.counts}
        arrays |= {"support": self.support, "learned": self.learned}
        optional = {"last_seen": self.last_seen, "placed": self.placed}
        return arrays | {name: array for name, array in optional.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Items":
        keys = Keys.from_buffers(arrays["key_bytes"], arrays["key_offsets"])
        counts, support = (stored_array(arrays, name, np.int64, len(keys)) for name in ("counts", "support"))
        if min(counts.min(initial=0), support.min(initial=0)) < 0:
            raise ValueError("an item's count or support is negative")
        last_seen = stored_array(arrays, "last_seen", np.int64, len(keys)) if "last_seen" in arrays else None
        placed = stored_array(arrays, "placed", bool, len(keys)) if "placed" in arrays else None
        return cls(keys, counts, support, stored_array(arrays, "learned", bool, len(keys)), last_seen, placed)

    def to_arrow(self) -> Any:
        import pyarrow as pa

        last_seen = np.full(len(self), NEVER) if self.last_seen is None else self.last_seen
        return pa.table(
            {
                "item": self.keys.to_arrow(),
                "count": self.counts,
                "support": self.support,
                "last_seen": pa.array(last_seen, pa.timestamp("us", "UTC"), mask=last_seen == NEVER),
                "cold": (self.counts == 0) | (self.learned & ~self.trained),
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
