"""The filters that every query, table and export takes. They apply before the top k."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from i2v.errors import InputError
from i2v.items import NEVER, Items
from i2v.keys import Key, Keys
from i2v.search import top_rows


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Which items may be returned.

    Attributes:
        among: Only these, such as the items in stock. Keys that the model lacks are ignored.
        exclude: None of these.
        min_score: None that score lower.
        min_support: Only items that shared at least this many sessions with another.
        active_within: Only items with an event this close to the model's last, such as "30d".
    """

    among: Iterable[Key] | None = None
    exclude: Iterable[Key] | None = None
    min_score: float | None = None
    min_support: int | None = None
    active_within: Any = None

    def __post_init__(self) -> None:
        for name in ("min_score", "min_support"):
            value = getattr(self, name)
            if value is not None and (not isinstance(value, Real) or value != value):
                raise InputError(f"{name} must be a number, not {value!r}")
        for name in ("among", "exclude"):
            if hasattr(keys := getattr(self, name), "__next__"):  # or a second query would find it empty
                object.__setattr__(self, name, list(keys))

    def allowed(self, items: Items) -> np.ndarray:
        """A new bool array (items), by every filter but `min_score`. Only learned items are ever allowed."""
        allowed = items.learned.copy()
        if self.among is not None:
            listed = np.zeros(len(items), bool)
            listed[_listed_rows(items, self.among, "among")] = True
            allowed &= listed
        if self.exclude is not None:
            allowed[_listed_rows(items, self.exclude, "exclude")] = False
        if self.min_support is not None:
            allowed &= items.support >= self.min_support
        if self.active_within is not None:
            from i2v.events.settings import microseconds

            if items.last_seen is None:
                raise InputError("active_within needs a model that was trained on events with times")
            since = int(items.last_seen.max()) - (microseconds(self.active_within, "active_within") or 0)
            allowed &= items.last_seen >= max(since, NEVER + 1)
        return allowed

    def best(self, scores: np.ndarray, allowed: np.ndarray, k: int) -> np.ndarray:
        """The rows of the k best allowed scores, best first."""
        rows = top_rows(scores, checked_k(k), allowed)
        return rows if self.min_score is None else rows[scores[rows] >= self.min_score]


def checked_k(k: int) -> int:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 0:
        raise InputError(f"k must be a whole number from 0 up, not {k!r}")
    return int(k)


def found_rows(items: Items, keys: Any, name: str) -> tuple[Any, np.ndarray]:
    """The keys of the argument `name`, in a form that can be read again, and the row of each or -1."""
    keys = list(keys) if hasattr(keys, "__next__") else keys
    try:
        return keys, items.keys.find(keys)
    except (TypeError, UnicodeError) as error:
        raise InputError(f"{name}: {error}") from None


def _listed_rows(items: Items, keys: Any, name: str) -> np.ndarray:
    keys, rows = found_rows(items, keys, name)
    if len(rows) and rows.max() < 0:
        distinct = Keys(keys).tolist()
        for key, twin in zip(distinct, other_spellings(items, distinct), strict=True):
            if twin is not None:
                raise InputError(f"{name} names no item of the model: it has {key!r}, and the model {twin!r}")
    return rows[rows >= 0]


def other_spelling(items: Items, key: Key) -> Key | None:
    """The model's key that differs from this one in type alone: 123 for "123", or the reverse."""
    return other_spellings(items, [key])[0]


def other_spellings(items: Items, keys: list[Key]) -> list[Key | None]:
    twins = [_in_other_type(key) for key in keys]
    known = (items.keys.find(twins) >= 0).tolist()
    return [
        twin if found and twin != key else None for key, twin, found in zip(keys, twins, known, strict=True)
    ]


def _in_other_type(key: Key) -> Key:
    try:
        twin: Key = int(key) if isinstance(key, str) else str(key)
    except ValueError:
        return key
    return twin if str(twin) == str(key) else key
