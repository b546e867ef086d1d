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
from i2v.neighbours.exact import ExactSearch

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
        self.keys = store.items.keys.to_arrow()
        self.queries = store.rows(items)
        self.candidates = np.flatnonzero(filters.allowed(store.items)).astype(np.int32)
        self.k = min(checked_k(k), len(self.candidates))
        self.floor = -np.inf if filters.min_score is None else filters.min_score
        self.agreement: float | None = None  # on the sample, once an approximate search has begun
        self.searched = 0  # queries
        nothing = np.zeros(0, np.int32)
        self.schema = self._batch(nothing, nothing, nothing, np.zeros(0, np.float32)).schema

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
        full_ranks = np.tile(np.arange(1, self.k + 1, dtype=np.int32), min(step, len(self.queries)))
        for queries in np.array_split(self.queries, -(-len(self.queries) // search.queries_at_once)):
            rows, scores = search.run(queries)
            self.searched += len(queries)
            for at in range(0, len(queries), step):
                some = slice(at, at + step)
                filled = rows[some] >= 0
                ranks = full_ranks[: filled.size]  # batches of full lists share this memory
                ranks = ranks if filled.all() else ranks[filled.ravel()]
                items = np.repeat(queries[some], filled.sum(1))
                yield self._batch(items, ranks, rows[some][filled], scores[some][filled])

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
        columns = {
            "item": self.keys.take(items),
            "rank": ranks,
            "neighbour": self.keys.take(neighbours),
            "score": scores,
            "support": pa.array(self.store.items.support[neighbours], pa.int32()),
        }
        if self.titles is not None:
            columns |= {
                "item_title": self.titles.take(items),
                "neighbour_title": self.titles.take(neighbours),
            }
        return pa.record_batch(columns)
