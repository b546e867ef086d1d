"""A bounded list of each item's strongest co-visitations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from i2v import _core
from i2v.corpus import Sessions
from i2v.items import stored_array
from i2v.search import row_norms

WIDTH = 32  # 196 bytes an item
FULL_SHARE = 65535
_SAMPLED_STEPS = 1 << 20
_BYTES_AT_ONCE = 1 << 25
_MERGED_AT_ONCE = 1 << 10


@dataclass(frozen=True, eq=False)
class Covisits:
    """Events within ten steps are a pair of weight 1 / distance. In a basket, an event's pairs sum to 4."""

    neighbours: np.ndarray  # int32 (items, width): rows, strongest first
    shares: np.ndarray  # uint16 (items, width): of the total, in units of 1 / FULL_SHARE; 0 ends the list
    totals: np.ndarray  # float32 (items): the weight of all its pairs with other items, listed or not

    @classmethod
    def count(
        cls,
        sessions: Sessions,
        rows: np.ndarray,
        n_rows: int,
        baskets: np.ndarray | None,
        backward: float,
        threads: int,
        width: int = WIDTH,
    ) -> "Covisits":
        """`backward` is the weight of an earlier event, beside 1 for a later one."""
        return cls(*_core.count_covisits(sessions, rows, n_rows, baskets, backward, width, threads))

    @classmethod
    def none(cls, n_rows: int) -> "Covisits":
        return cls(
            np.zeros((n_rows, 1), np.int32), np.zeros((n_rows, 1), np.uint16), np.zeros(n_rows, np.float32)
        )

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.arrays().values())

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"covisit_{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], n_rows: int) -> "Covisits":
        neighbours = stored_array(arrays, "covisit_neighbours", np.int32, n_rows, None)
        if neighbours.size and neighbours.view(np.uint32).max() >= n_rows:
            raise ValueError("a co-visitation names an item that does not exist")
        shares = stored_array(arrays, "covisit_shares", np.uint16, *neighbours.shape)
        return cls(neighbours, shares, stored_array(arrays, "covisit_totals", np.float32, n_rows))

    def merged(self, newer: "Covisits") -> "Covisits":
        """The strongest of both lists' summed weights. `newer` may have further rows."""
        extra = len(newer.totals) - len(self.totals)
        neighbours, shares = (np.pad(table, ((0, extra), (0, 0))) for table in (self.neighbours, self.shares))
        old_totals = np.pad(self.totals, (0, extra))
        totals = old_totals + newer.totals
        changed = np.flatnonzero(newer.totals)
        for rows in np.array_split(changed, 1 + len(changed) // _MERGED_AT_ONCE):
            fraction = (newer.totals[rows] / totals[rows])[:, None]
            neighbours[rows], shares[rows] = _strongest(
                np.hstack([neighbours[rows], newer.neighbours[rows]]),
                np.hstack([shares[rows] * (1 - fraction), newer.shares[rows] * fraction]),
                neighbours.shape[1],
            )
        return Covisits(neighbours, shares, totals)

    def smooth(self, vectors: np.ndarray, strengths: np.ndarray, threads: int) -> None:
        """Turn each vector toward its co-visited items' mean direction, keeping its length.

        The direction is that of the unit vector plus its strength times the mean of its neighbours' unit
        vectors. Rows go a block at a time, rarest first, so that no second table is needed.
        """
        norms = row_norms(vectors)
        scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        turning = np.flatnonzero(strengths)
        block = max(1, _BYTES_AT_ONCE // vectors[0].nbytes)
        for end in range(len(turning), 0, -block):
            rows: Any = turning[max(0, end - block) : end]
            if rows[-1] - rows[0] < len(rows):  # a slice copies nothing
                rows = slice(rows[0], rows[-1] + 1)
            turned = _core.mean_of_neighbours(
                self.neighbours[rows], self.shares[rows], vectors, scales, threads
            )
            turned *= (norms[rows] * strengths[rows])[:, None]
            turned += vectors[rows]
            lengths = row_norms(turned)
            turned *= (norms[rows] / np.where(lengths > 0, lengths, 1))[:, None]
            vectors[rows] = turned


def _strongest(neighbours: np.ndarray, shares: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Joins the entries of a list that name one row, of which there are at most two, and keeps the best."""
    neighbours, shares = _sorted_pairs(neighbours * (shares > 0), shares.astype(np.float32))
    twice = neighbours[:, 1:] == neighbours[:, :-1]  # empty entries name row 0, and come before its own
    shares[:, 1:] += shares[:, :-1] * twice
    shares[:, :-1] *= ~twice
    shares, reversed_rows = (table[:, : -width - 1 : -1] for table in _sorted_pairs(shares, ~neighbours))
    neighbours = ~reversed_rows  # so that lower rows won ties
    return neighbours * (shares > 0), np.clip(np.rint(shares), shares > 0, FULL_SHARE)


def _sorted_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorts each row of two 32-bit tables by their bits, as one table of 64: far faster than argsort."""
    pairs = first.view(np.uint32).astype(np.uint64) << 32 | second.view(np.uint32)
    pairs.sort(axis=1)
    return (pairs >> 32).astype(np.uint32).view(first.dtype), pairs.astype(np.uint32).view(second.dtype)


def reversibility(sessions: Sessions) -> float:
    """How well steps from b to a predict steps from a to b: 1 if order is arbitrary, near 0 if it is strict.

    It is the agreement between the two directions' counts over that between two halves of one direction's.
    """
    first = max(0, len(sessions.tokens) - _SAMPLED_STEPS)
    tokens = sessions.tokens[first:].astype(np.int64)
    is_step = np.ones(len(tokens) + 1, bool)  # into this event
    is_step[sessions.offsets[np.searchsorted(sessions.offsets, first) :] - first] = False
    is_step = is_step[1:-1] & (tokens[1:] != tokens[:-1])
    before, after = tokens[:-1][is_step], tokens[1:][is_step]
    pairs = np.minimum(before, after) << 32 | np.maximum(before, after) << 1 | (before < after)
    pairs, counts = np.unique(pairs, return_counts=True)
    counts = np.minimum(counts, 10)  # or a few bestsellers decide
    opposite = 2 * (counts[1:] * counts[:-1])[pairs[1:] >> 1 == pairs[:-1] >> 1].sum()
    prior = 10  # little evidence means no order
    return float(min(1, (opposite + prior) / ((counts * (counts - 1)).sum() + prior)))
