"""The rows of Doc2Vec's tags.

Integer tags that count documents from 0 are their own rows, come first, and are not in `key_to_index`. Every
other tag is a key, in the order in which it was first seen.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from i2v.models.encoding import Encoded, words_at
from i2v.models.keyedvectors import KeyedVectors
from i2v.models.notices import warn
from i2v.training import Lists

_UNUSED_ROWS = 100_000  # integers stay row numbers while they waste no more rows than this,
_UNUSED_FOR_EACH = 10  # or than this many for each of them


@dataclass(frozen=True)
class TagCounts:
    tags: list[Any]
    documents: np.ndarray  # int64 (tags)
    words: np.ndarray  # int64 (tags)

    @classmethod
    def of(cls, tags: Encoded, document_offsets: np.ndarray) -> "TagCounts":
        lengths = np.repeat(np.diff(document_offsets), np.diff(tags.sessions.offsets))
        words = np.bincount(tags.sessions.tokens, lengths, len(tags.words)).astype(np.int64)
        return cls(words_at(tags.words), tags.sessions.counts, words)


def rows_of(store: KeyedVectors, tags: list[Any]) -> np.ndarray:
    """int32: each tag's row, or -1."""
    index, numbered = store.key_to_index, len(store) - len(store.key_to_index)
    return np.array(
        [tag if _is_number(tag) and tag < numbered else index.get(tag, -1) for tag in tags], np.int32
    )


def _is_number(tag: Any) -> bool:
    return (type(tag) is int or isinstance(tag, np.integer)) and bool(tag >= 0)


def add_tags(store: KeyedVectors, counts: TagCounts) -> None:
    """Append the tags that are new, and add to each tag's "doc_count" and "word_count". Old rows stay put."""
    new = [counts.tags[i] for i in np.flatnonzero(rows_of(store, counts.tags) < 0).tolist()]
    if not store.key_to_index and (numbers := list(filter(_is_number, new))):
        end = int(max(numbers)) + 1
        if end - len(store) - len(numbers) <= max(_UNUSED_ROWS, _UNUSED_FOR_EACH * len(numbers)):
            store.index_to_key.extend(range(len(store), end))
            new = [tag for tag in new if not _is_number(tag)] if len(numbers) < len(new) else []
        else:
            warn(
                f"integer tags up to {end - 1:,} are too sparse to be rows: use dv[tag], not dv.vectors[tag]"
            )
    store.key_to_index.update(zip(new, range(len(store), len(store) + len(new)), strict=True))
    store.index_to_key.extend(new)
    store.next_index = len(store)
    store.allocate_vecattrs(["doc_count", "word_count"], [int, int])
    rows = rows_of(store, counts.tags)
    store.expandos["doc_count"][rows] += counts.documents
    store.expandos["word_count"][rows] += counts.words


def tag_lists(store: KeyedVectors, tags: Encoded) -> Lists:
    """Each document's rows, without the tags that the store lacks."""
    names = words_at(tags.words)
    rows = rows_of(store, names)
    values, offsets = rows[tags.sessions.tokens], tags.sessions.offsets
    if len(unknown := np.flatnonzero(rows < 0)):
        warn(
            f"{len(unknown):,} tags, such as {names[unknown[0]]!r:.60}, have no vector and are not trained: "
            "add them with build_vocab(update=True)"
        )
        known = np.flatnonzero(values >= 0)
        values, offsets = values[known], np.searchsorted(known, offsets).astype(np.int64)
    return Lists(offsets, values)
