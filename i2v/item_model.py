"""The base of every model of items."""

from typing import Any

import numpy as np

from i2v.errors import InputError
from i2v.files import PathLike
from i2v.filters import Filters
from i2v.keys import Key
from i2v.search import cosines
from i2v.store import Ranking, VectorStore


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
        store = self.store
        return store.vectors[store.row(key)]

    def __contains__(self, key: Key) -> bool:
        """Whether the item has a learned vector."""
        store = self._store or self.store
        try:
            return store.learned_flags[store.items.keys.table.find(key)] != 0
        except (TypeError, UnicodeError):
            return False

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
