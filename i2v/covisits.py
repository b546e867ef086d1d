"""A bounded list of each item's strongest co-visitations."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from i2v import _core
from i2v.corpus import Sessions
from i2v.items import stored_array
from i2v.search import row_norms

WIDTH = 32  # 196 bytes an item
FULL_SHARE = 65535
_SAMPLED_STEPS = 1 << 20
_BYTES_AT_ONCE = 1 << 25


@dataclass(frozen=True, eq=False)
class Covisits:
    """Events within ten steps are a pair of weight 1 / distance. In a basket, an event's partners weigh 4 in all."""

    neighbours: np.ndarray  # int32 (items, width): rows, strongest first
    shares: (
        np.ndarray
    )  # uint16 (items, width): of the item's total, in units of 1 / FULL_SHARE; 0 ends the list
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
    ) -> "Covisits":
        """`backward` is the weight of an earlier event, beside 1 for a later one."""
        return cls(*_core.count_covisits(sessions, rows, n_rows, baskets, backward, WIDTH, threads))

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"covisit_{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], n_rows: int) -> "Covisits":
        neighbours = stored_array(arrays, "covisit_neighbours", np.int32, n_rows, None)
        if neighbours.size and neighbours.view(np.uint32).max() >= n_rows:
            raise ValueError("a co-visitation names an item that does not exist")
        shares = stored_array(arrays, "covisit_shares", np.uint16, *neighbours.shape)
        return cls(neighbours, shares, stored_array(arrays, "covisit_totals", np.float32, n_rows))

    def smooth(self, vectors: np.ndarray, strength: float, threads: int, first_row: int = 0) -> None:
        """Turn each vector from `first_row` on toward its co-visited items' mean direction, keeping its length.

        The direction is that of the unit vector plus `strength` times the mean of its neighbours' unit vectors.
        Rows go a block at a time, rarest first, so that no second table is needed.
        """
        norms = row_norms(vectors)
        scales = np.divide(strength, norms, out=np.zeros_like(norms), where=norms > 0)
        block = max(1, _BYTES_AT_ONCE // vectors[0].nbytes)
        for end in range(len(vectors), first_row, -block):
            rows = slice(max(first_row, end - block), end)
            turned = _core.mean_of_neighbours(
                self.neighbours[rows], self.shares[rows], vectors, scales, threads
            )
            turned *= norms[rows, None]
            turned += vectors[rows]
            lengths = row_norms(turned)
            np.multiply(turned, (norms[rows] / np.where(lengths > 0, lengths, 1))[:, None], out=vectors[rows])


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
