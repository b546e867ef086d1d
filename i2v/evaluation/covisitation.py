"""The co-visitation baseline: counts for only those items that the test asks about."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from i2v.corpus import Sessions
from i2v.evaluation.cases import Lists
from i2v.evaluation.ragged import EVENTS_AT_ONCE, groups, offsets_of, ranges
from i2v.search import top_rows

REACH = 10  # events this close are a pair, of weight 1 / distance
RECENCY = 0.75  # the weight of a query's event, beside that of the one after it
MOST_PAIRS = 1 << 28  # counted; beyond it, the events of the most frequent items are sampled
MOST_ENTRIES = 1 << 25  # kept; beyond it, the longest lists lose their weakest partners
_PAIRS_AT_ONCE = 1 << 23
_QUERIES_AT_ONCE = 128


class Covisitation:
    """For each asked item, the share of its pairs that each partner has."""

    def __init__(
        self, train: Sessions, baskets: np.ndarray, asked: np.ndarray, backward: float, seed: int
    ) -> None:
        """`asked` holds distinct tokens of `train`. An earlier event weighs `backward`, and a later one 1."""
        self._train, self._baskets = train, baskets
        steps = np.arange(-REACH, REACH + 1)
        self._weights = np.where(steps < 0, backward, steps > 0) / np.maximum(abs(steps), 1)
        lengths = np.diff(train.offsets)
        reached = np.minimum(lengths, 2 * REACH + 1, where=~baskets, out=lengths.copy())
        self._pairs_per_event = float(lengths @ reached / len(train.tokens))
        del lengths, reached
        self._row = np.full(len(train.keys), -1, np.int32)
        self._row[asked] = np.arange(len(asked))
        self._tie_break = 1e-9 * train.counts / train.counts.max()

        counts = train.counts[asked]
        most = _level(counts, int(MOST_PAIRS / self._pairs_per_event))
        self.sampled_events = most if most < counts.max(initial=0) else None
        positions, found = self._occurrences(np.minimum(1, most / counts), np.random.default_rng(abs(seed)))
        self.longest_list: int | None = None
        blocks = [sp.csr_array((0, len(train.keys)))]
        width = MOST_ENTRIES // max(len(asked), 1)
        for shares in self._shares(positions, found):
            blocks.append(shares)
            if self.longest_list is not None:
                blocks[-1] = _strongest(shares, width)
            elif sum(block.nnz for block in blocks) > MOST_ENTRIES:
                self.longest_list = width
                blocks = [_strongest(block, width) for block in blocks]
        self._table = sp.vstack(blocks, format="csr")  # (asked, tokens)

    def rank(self, queries: Lists, recency: float, k: int) -> Iterator[tuple[list[int], list[int]]]:
        """For each query of asked tokens: its own items and up to k others, both best first."""
        scratch = np.zeros(len(self._row))
        for first in range(0, len(queries), _QUERIES_AT_ONCE):
            batch = queries[first : first + _QUERIES_AT_ONCE]
            lengths = np.array([len(query) for query in batch])
            weights = recency ** -(ranges(-lengths, 0 * lengths) + 1.0)
            rows = self._row[np.fromiter(chain.from_iterable(batch), np.int64)]
            mixed = _csr(weights, rows, lengths, self._table.shape[0]) @ self._table
            for query, (start, end) in zip(batch, pairwise(mixed.indptr.tolist()), strict=True):
                partners, seen = mixed.indices[start:end], np.array(list(dict.fromkeys(query)), np.int64)
                scratch[seen] = 0
                scratch[partners] = mixed.data[start:end]
                seen = seen[np.argsort(-scratch[seen] - self._tie_break[seen], kind="stable")]
                scratch[seen] = -np.inf
                best = top_rows(scratch[partners] + self._tie_break[partners], k)
                yield seen.tolist(), partners[best].tolist()

    def _occurrences(self, chances: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the asked items' events, item by item, and how many each has."""
        tokens = self._train.tokens
        chance = np.append(chances, 0).astype(np.float32)[self._row]
        found = []
        for first in range(0, len(tokens), EVENTS_AT_ONCE):
            part = tokens[first : first + EVENTS_AT_ONCE]
            kept = np.flatnonzero(rng.random(len(part), np.float32) < chance[part])
            found.append(self._row[part[kept]].astype(np.int64) * len(tokens) + first + kept)
        codes = np.concatenate(found)
        del found
        codes.sort()
        counts = np.diff(np.searchsorted(codes, np.arange(len(chances) + 1) * len(tokens)))
        return np.remainder(codes, len(tokens), out=codes), counts

    def _shares(self, positions: np.ndarray, counts: np.ndarray) -> Iterator[Any]:
        """The rows of the table, a block at a time."""
        firsts = offsets_of(counts)
        for items in groups(counts, max(1, int(_PAIRS_AT_ONCE / self._pairs_per_event))):
            at = positions[firsts[items.start] : firsts[items.stop]]
            rows = np.repeat(np.arange(items.stop - items.start), counts[items])
            order, sessions = np.argsort(at), np.empty_like(at)  # in order, the search stays in the cache
            sessions[order] = np.searchsorted(self._train.offsets, at[order], "right") - 1
            in_basket, n_rows = self._baskets[sessions], items.stop - items.start
            pairs = self._window_pairs(rows[~in_basket], at[~in_basket], sessions[~in_basket], n_rows)
            if in_basket.any():
                pairs += self._basket_pairs(rows[in_basket], sessions[in_basket], n_rows)
            pairs.data /= np.repeat(pairs.sum(axis=1), np.diff(pairs.indptr))
            yield pairs

    def _window_pairs(self, rows: np.ndarray, at: np.ndarray, sessions: np.ndarray, n_rows: int) -> Any:
        train = self._train
        starts = np.maximum(train.offsets[sessions], at - REACH)
        ends = np.minimum(train.offsets[sessions + 1], at + REACH + 1)
        near = ranges(starts, ends)
        weights = self._weights[near - np.repeat(at - REACH, ends - starts)]
        partners = _csr(weights, train.tokens[near], ends - starts, len(train.keys))
        return (
            _csr(np.ones(len(at)), np.arange(len(at)), np.bincount(rows, minlength=n_rows), len(at))
            @ partners
        )

    def _basket_pairs(self, rows: np.ndarray, sessions: np.ndarray, n_rows: int) -> Any:
        """All pairs. An event's partners weigh the same in any basket, or the few huge ones would decide."""
        train = self._train
        distinct, columns = np.unique(sessions, return_inverse=True)
        starts, ends = train.offsets[distinct], train.offsets[distinct + 1]
        tokens = train.tokens[ranges(starts, ends)]
        contents = _csr(np.ones(len(tokens)), tokens, ends - starts, len(train.keys))
        weights = 1 / (ends - starts)[columns]
        return _csr(weights, columns, np.bincount(rows, minlength=n_rows), len(distinct)) @ contents


def _csr(values: np.ndarray, columns: np.ndarray, lengths: np.ndarray, width: int) -> Any:
    """A column may be repeated within a row: a product adds such entries up."""
    offsets = offsets_of(lengths).astype(np.int32)
    return sp.csr_array((values, columns.astype(np.int32, copy=False), offsets), (len(lengths), width))


def _level(counts: np.ndarray, budget: int) -> int:
    """The highest cap on the counts under which they add up to no more than the budget, and at least 1."""
    ordered = np.sort(counts)
    levels = (budget - offsets_of(ordered)[:-1]) // np.arange(len(ordered), 0, -1)
    return max(1, int(levels.max(initial=0)))


def _strongest(table: Any, width: int) -> Any:
    """At most `width` entries of each row."""
    for row in np.flatnonzero(np.diff(table.indptr) > width):
        values = table.data[table.indptr[row] : table.indptr[row + 1]]
        values[np.argpartition(values, -width)[:-width]] = 0
    table.eliminate_zeros()
    return table.copy()  # which frees the rest
