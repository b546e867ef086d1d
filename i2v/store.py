"""Items and their vectors: the part of a model that answers `similar`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from i2v.errors import InputError, UnknownItemError
from i2v.files import PathLike
from i2v.filters import Filters, found_rows, other_spelling
from i2v.items import Items
from i2v.keys import Key, Keys
from i2v.search import cosines, row_norms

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
    def norms(self) -> np.ndarray:
        return row_norms(self.vectors)

    def row(self, key: Key) -> int:
        """The row of an item that has a learned vector."""
        try:
            row = int(self.items.keys.find([key])[0])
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
            return np.flatnonzero(self.items.learned).astype(np.int32)
        keys, rows = found_rows(self.items, keys, "items")
        if (lacking := (rows < 0) | ~self.items.learned[rows]).any():
            distinct = Keys()
            self.row(distinct.tolist(distinct.add(keys)[lacking][:1])[0])  # raises
        return rows

    def ranking(self, scores: np.ndarray, k: int, filters: Filters, without: Any = ()) -> Ranking:
        """The k best items that pass the filters, apart from the rows `without`. Overwrites `scores`."""
        allowed = filters.allowed(self.items)
        allowed[np.asarray(without, np.intp)] = False
        rows = filters.best(scores, allowed, k)
        return list(zip(self.items.keys.tolist(rows), scores[rows].tolist(), strict=True))


class ItemModel:
    """The queries that need nothing but a vector for each item."""

    _store: VectorStore | None = None
    __iter__ = None  # or Python would iterate by asking for the keys 0, 1, 2...

    @property
    def store(self) -> VectorStore:
        if self._store is None:
            raise InputError("the model has not been trained: call fit first")
        return self._store

    @property
    def keys(self) -> list[Key]:
        """The item of each row."""
        return self.store.key_list

    @property
    def vectors(self) -> np.ndarray:
        """Read-only float32 (items, vector_size). An item without a learned vector has a row of zeros."""
        return self.store.vectors

    @property
    def items(self) -> Any:
        """An Arrow table with a row for each key: item, count, support, last_seen, cold and learned."""
        return self.store.items.to_arrow()

    def __len__(self) -> int:
        return 0 if self._store is None else len(self._store.items)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: Key) -> np.ndarray:
        return self.vectors[self.store.row(key)]

    def __contains__(self, key: Key) -> bool:
        """Whether the item has a learned vector."""
        try:
            self.store.row(key)
        except UnknownItemError:
            return False
        return True

    def similar(self, key: Key, k: int = 10, among: Any = None, **filters: Any) -> Ranking:
        """The k other items whose `vectors` have the highest cosine with this item's, as (key, cosine).

        Takes the filters `among`, `exclude`, `min_score`, `min_support` and `active_within`.

        Raises:
            UnknownItemError: The item is unknown, or never met another item.
        """
        store = self.store
        row = store.row(key)
        scores = cosines(store.vectors, store.norms, store.vectors[row])
        return store.ranking(scores, k, Filters(among=among, **filters), without=[row])

    def similar_table(
        self, k: int = 10, exact: bool | None = None, among: Any = None, items: Any = None, **filters: Any
    ) -> Any:
        """What `similar` gives for many items, as an Arrow table: item, rank, neighbour, score and support.

        Ranks start at 1, and the support is the neighbour's. The filters of `similar` choose the neighbours.

        Args:
            exact: False searches only near each item, with the effort that finds at least 95% of the exact
                neighbours of a sample; it needs faiss. None does so for large tables.
            items: Whose neighbours to find, in this order. By default, every item with a learned vector.

        Raises:
            UnknownItemError: One of `items` is unknown, or never met another item.
        """
        from i2v.neighbours import NeighbourTable

        return NeighbourTable(self.store, k, exact, items, Filters(among=among, **filters)).read_all()

    def export(
        self,
        path: PathLike,
        neighbours: int | None = None,
        *,
        catalog: Any = None,
        exact: bool | None = None,
        items: Any = None,
        **filters: Any,
    ) -> dict[str, Any]:
        """Write the learned vectors that pass the filters, or `similar_table(neighbours)`, a part at a time.

        Args:
            path: Its suffix chooses the format: .parquet, .csv, .tsv, .npy, .npz, or for vectors word2vec's
                .txt, .vec and .bin. An earlier file stays whole until the new one is.
            catalog: What `read_catalog` returned. Its first text column adds titles to Parquet and CSV.
            exact: As for `similar_table`.
            items: Whose vectors or neighbours to write, in this order.

        Returns:
            The `files` written, their `rows`, and an approximate search's `agreement` on its sample, or None.
        """
        from i2v.export import export

        return export(self.store, path, neighbours, catalog, exact, items, Filters(**filters))
