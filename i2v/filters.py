"""The filters that every query, table and export takes. They apply before the top k."""

from collections.abc import Iterable
from dataclasses import dataclass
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
        if self.min_score is not None and np.isnan(self.min_score):
            raise InputError("min_score is not a number")

    def allowed(self, items: Items) -> np.ndarray:
        """A new bool array (items), by every filter but `min_score`. An item without a vector is never allowed."""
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
        """The rows of the k best allowed scores, best first. Overwrites the other scores."""
        np.putmask(scores, ~allowed, -np.inf)
        rows = top_rows(scores, checked_k(k))
        return rows if self.min_score is None else rows[scores[rows] >= self.min_score]


def checked_k(k: int) -> int:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 0:
        raise InputError(f"k must be a whole number from 0 up, not {k!r}")
    return int(k)


def _listed_rows(items: Items, keys: Any, name: str) -> np.ndarray:
    keys = list(keys) if hasattr(keys, "__next__") else keys
    try:
        rows = items.keys.find(keys)
    except TypeError as error:
        raise InputError(f"{name}: {error}") from None
    if len(rows) and rows.max() < 0:
        for key in Keys(keys).tolist():
            if (twin := other_spelling(items, key)) is not None:
                raise InputError(f"{name} names no item of the model: it has {key!r}, and the model {twin!r}")
    return rows[rows >= 0]


def other_spelling(items: Items, key: Key) -> Key | None:
    """The model's key that differs from this one in type alone: 123 for "123", or the reverse."""
    try:
        twin: Key = int(key) if isinstance(key, str) else str(key)
    except ValueError:
        return None
    return twin if str(twin) == str(key) and items.keys.find([twin])[0] >= 0 else None
