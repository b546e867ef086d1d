"""Items and their vectors: the part of a model that answers `similar`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from i2v.errors import UnknownItemError
from i2v.filters import Filters, found_rows, other_spelling
from i2v.items import Items
from i2v.keys import Key, Keys
from i2v.search import row_norms

Ranking = list[tuple[Key, float]]


@dataclass(frozen=True, eq=False)
class VectorStore:
    """Never changed once a model has it, so what is derived from it can be cached."""

    items: Items
    vectors: np.ndarray  # float32 (items, size), read-only; zero where not items.learned

    def __post_init__(self) -> None:
        self.vectors.flags.writeable = False

    @cached_property
    def key_list(self) -> list[Key]:
        return self.items.keys.tolist()

    @cached_property
    def key_column(self) -> Any:
        """The keys as an Arrow array."""
        return self.items.keys.to_arrow()

    @cached_property
    def norms(self) -> np.ndarray:
        return row_norms(self.vectors)

    @cached_property
    def learned_flags(self) -> bytes:
        """`items.learned`, which is slower to index, and a last 0 for row -1."""
        return self.items.learned.tobytes() + b"\0"

    def row(self, key: Key) -> int:
        """The row of an item that has a learned vector."""
        try:
            row = self.items.keys.table.find(key)
        except (TypeError, UnicodeError) as error:
            raise UnknownItemError(str(error)) from None
        if row < 0:
            twin = other_spelling(self.items, key)
            raise UnknownItemError(
                f"the model has no item {key!r}" + ("" if twin is None else f", but {twin!r}")
            )
        if not self.items.learned[row]:
            reason = "it was never trained beside another item"
            if not self.items.counts[row]:
                reason = "it has no events, and no feature that a trained item has"
            raise UnknownItemError(f"{key!r} has no learned vector: {reason}")
        return row

    def rows(self, keys: Any = None) -> np.ndarray:
        """Like `row` for each key, as int32. None stands for every item that has a learned vector."""
        if keys is None:
            return self.items.learned.nonzero()[0].astype(np.int32)
        keys, rows = found_rows(self.items, keys, "items")
        if (lacking := (rows < 0) | ~self.items.learned[rows]).any():
            distinct = Keys()
            self.row(distinct.tolist(distinct.add(keys)[lacking][:1])[0])  # raises
        return rows

    def ranking(self, scores: np.ndarray, k: int, filters: Filters, without: Any = ()) -> Ranking:
        """The k best items that pass the filters, apart from the rows `without`."""
        allowed = filters.allowed(self.items)
        for row in without:
            allowed[row] = False
        return self.named(filters.best(scores, allowed, k), scores)

    def vectors_at(self, rows: np.ndarray) -> np.ndarray:
        """`vectors[rows]`, with no copy if they follow one another."""
        is_run = len(rows) and (np.diff(rows) == 1).all()
        return self.vectors[rows[0] : rows[-1] + 1] if is_run else self.vectors.take(rows, 0)

    def named(self, rows: np.ndarray, scores: np.ndarray) -> Ranking:
        """The key and the score of each of these rows."""
        return list(zip(self.items.keys.tolist(rows), scores[rows].tolist(), strict=True))
