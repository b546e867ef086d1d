"""The table of neighbours, a batch of rows at a time."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from i2v.errors import InputError
from i2v.filters import Filters, checked_k
from i2v.machine import require_memory
from i2v.neighbours.approximate import ApproximateSearch, approximate, cell_count, load_faiss
from i2v.neighbours.exact import ExactSearch, equal_parts

if TYPE_CHECKING:
    from i2v.store import VectorStore

EXACT_PAIRS = 10**10  # queries times candidates: a few seconds
_QUERIES_PER_CELL = 20  # fewer do not repay the clustering
_ROWS_AT_ONCE = 1 << 18
_KEPT_ROWS_AT_ONCE = 1 << 21  # Arrow's allocator wastes a sixth of smaller buffers
_SHORTEST = 1e-15  # below it, float32 products underflow
_NUMBER_BYTES = 8  # score and support


class NeighbourTable:
    """What `similar_table` returns, checked and planned but not yet searched.

    `titles` is an Arrow array with an entry for each key, and adds item_title and neighbour_title.
    """

    def __init__(
        self,
        store: "VectorStore",
        k: int,
        exact: bool | None,
        items: Any,
        filters: Filters,
        titles: Any = None,
    ) -> None:
        if exact not in (None, True, False):
            raise InputError(f"exact must be None, True or False, not {exact!r}")
        self.store, self.exact, self.titles = store, exact, titles
        self.keys = store.key_column
        self.queries = store.rows(items)
        self.candidates = filters.allowed(store.items).nonzero()[0].astype(np.int32)
        self.k = min(checked_k(k), len(self.candidates))
        self.floor = -np.inf if filters.min_score is None else filters.min_score
        self.agreement: float | None = None  # on the sample, once an approximate search has begun
        self.searched = 0  # queries
        kinds = {"item": self.keys.type, "rank": pa.int32(), "neighbour": self.keys.type}
        kinds |= {"score": pa.float32(), "support": pa.int32()}
        kinds |= {} if titles is None else {"item_title": titles.type, "neighbour_title": titles.type}
        self.schema = pa.schema(kinds)

    def read_all(self) -> Any:
        if self.floor == -np.inf:  # or the lists may be of any length
            row_bytes = _NUMBER_BYTES + 2 * self.keys.nbytes // len(self.keys)
            require_memory(len(self.queries) * self.k * row_bytes, "the table (export streams it instead)")
        return pa.Table.from_batches(self.batches(_KEPT_ROWS_AT_ONCE), self.schema)

    def batches(self, rows_at_once: int | None = None) -> Iterator[Any]:
        """Arrow record batches, in the order of the queries and then by rank."""
        if not self.k or not len(self.queries):
            return
        search = self._search()
        step = max(1, (rows_at_once or _ROWS_AT_ONCE) // self.k)
        full_ranks = np.empty((min(step, len(self.queries)), self.k), np.int32)
        full_ranks[:] = np.arange(1, self.k + 1)
        for queries in equal_parts(self.queries, -(-len(self.queries) // search.queries_at_once)):
            rows, scores = search.run(queries)
            self.searched += len(queries)
            for at in range(0, len(queries), step):
                some = slice(at, at + step)
                neighbours = rows[some].ravel()
                ranks = full_ranks.ravel()[: len(neighbours)]  # batches of full lists share this memory
                columns = [queries[some].repeat(self.k), ranks, neighbours, scores[some].ravel()]
                if neighbours.min() < 0:
                    columns = [column[neighbours >= 0] for column in columns]
                yield self._batch(*columns)

    def _search(self) -> ExactSearch | ApproximateSearch:
        vectors, norms = np.ascontiguousarray(self.store.vectors, np.float32), self.store.norms
        if not (usable := np.isfinite(norms) & ((norms == 0) | (norms > _SHORTEST))).all():
            (key,) = self.store.items.keys.tolist([usable.argmin()])
            raise InputError(f"the vector of {key!r} is too long, too short or not finite")
        search = ExactSearch(
            vectors, norms.astype(np.float32, copy=False), self.candidates, self.k, self.floor
        )
        if self.exact or (self.exact is None and self._is_small()):
            return search
        try:
            load_faiss()
        except InputError as error:
            if self.exact is not None:
                raise
            warnings.warn(f"searching exactly, which is slow at this size; {error}", stacklevel=2)
            return search
        chosen = approximate(search, self.queries)
        self.agreement = chosen.agreement if isinstance(chosen, ApproximateSearch) else None
        return chosen

    def _is_small(self) -> bool:
        queries, candidates = len(self.queries), len(self.candidates)
        return queries * candidates <= EXACT_PAIRS or queries <= _QUERIES_PER_CELL * cell_count(candidates)

    def _batch(self, items: np.ndarray, ranks: np.ndarray, neighbours: np.ndarray, scores: np.ndarray) -> Any:
        own, others = pa.array(items), pa.array(neighbours)
        support = pa.array(np.minimum(self.store.items.support.take(neighbours), 2**31 - 1).astype(np.int32))
        columns = [self.keys.take(own), pa.array(ranks), self.keys.take(others), pa.array(scores), support]
        if self.titles is not None:
            columns += [self.titles.take(own), self.titles.take(others)]
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)
