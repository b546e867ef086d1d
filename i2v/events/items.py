"""From a log's item ids to tokens, through the caller's mapping and exclusions."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from i2v.errors import InputError
from i2v.events.cells import like_ids
from i2v.keys import Key, Keys

ItemMap = Mapping[Any, Key | None] | Callable[[Any], Key | None]
EXCLUDED = -1
_TWIN_EXAMPLES = 10


class ItemEncoder:
    """Python sees each distinct id once, and only if there is something to map."""

    def __init__(self, exclude: Iterable[Key], item_map: ItemMap | None, integers: frozenset[str]) -> None:
        self.keys = Keys()
        self._excluded = {_spelling(key, "exclude_items") for key in exclude}
        self._function = item_map if callable(item_map) else None
        self._mapping = {}
        if item_map is not None and not callable(item_map):
            if not hasattr(item_map, "items"):
                raise InputError(f"item_map must be a dict or a function, not {type(item_map).__name__}")
            self._mapping = {_spelling(old, "item_map"): new for old, new in item_map.items()}
        self._integers = integers
        self._raw = Keys()
        self._tokens = np.empty(0, np.int32)  # of each raw key

    def encode(self, ids: Any) -> np.ndarray:
        """The token of each id in an Arrow array, or EXCLUDED."""
        if not (self._excluded or self._function or self._mapping or self._integers):
            return self.keys.add(ids)
        raw = self._raw.add(ids)
        if new := [
            self._translate(key) for key in self._raw.tolist(np.arange(len(self._tokens), len(self._raw)))
        ]:
            tokens = np.full(len(new), EXCLUDED, np.int32)
            tokens[[key is not None for key in new]] = self.keys.add([key for key in new if key is not None])
            self._tokens = np.concatenate([self._tokens, tokens])
        return self._tokens[raw]

    def _translate(self, key: Key) -> Key | None:
        if key in self._integers:
            key = int(key)
        if str(key) in self._excluded:
            return None
        new = self._function(key) if self._function else self._mapping.get(str(key), key)
        if new is None or (spelled := _spelling(new, "item_map")) in self._excluded:
            return None
        if self._integers:
            return int(spelled) if spelled in self._integers else new
        return new if self._function else like_ids(spelled, isinstance(key, int))


def _spelling(key: object, option: str) -> str:
    if not isinstance(key, str | Integral):
        raise InputError(f"{option}: an id must be a string or an integer, not {key!r:.60}")
    return str(key)


def commonest_categories(counts: Any, encoder: ItemEncoder) -> np.ndarray:
    """int32 (encoder.keys), from an Arrow table of item, category and rows that is sorted by category."""
    tokens = encoder.encode(counts.column(0)).astype(np.int64)
    numbers = Keys().add(counts.column(1))
    kept = tokens != EXCLUDED
    pairs, inverse = np.unique((tokens << 32 | numbers)[kept], return_inverse=True)  # mapped ids add up
    rows = np.bincount(inverse, counts.column(2).to_numpy()[kept], len(pairs))
    pairs = pairs[np.argsort(-rows, kind="stable")]
    items, first = np.unique(pairs >> 32, return_index=True)
    categories = np.full(len(encoder.keys), -1, np.int32)
    categories[items] = pairs[first] & 0xFFFFFFFF
    return categories


def renumbered(categories: np.ndarray) -> np.ndarray:
    """The same categories, numbered from 0 without gaps. -1 stays."""
    result = np.full(len(categories), -1, np.int32)
    result[categories >= 0] = np.unique(categories[categories >= 0], return_inverse=True)[1]
    return result


def case_twins(keys: Keys) -> dict[str, Any]:
    """For the summary: how many ids have several spellings that differ only in case, and the first few."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from i2v._core import INTEGER_PREFIX

    spelled = keys.spelled()
    text = spelled.filter(pc.invert(pc.starts_with(spelled, INTEGER_PREFIX))).cast(pa.large_string())
    lower = pc.utf8_lower(text)
    if lower.equals(text) or pc.utf8_upper(text).equals(text):
        return {}
    groups = Keys().add(lower)
    twins = np.flatnonzero(np.bincount(groups) > 1)
    examples = [pc.filter(text, groups == group).to_pylist() for group in twins[:_TWIN_EXAMPLES]]
    return {"case_twins": len(twins), "case_twin_examples": examples} if examples else {}
