"""How shoppers move through a session, learned from a bounded sample of the log."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from i2v.corpus import Sessions
from i2v.covisits import FULL_SHARE, WIDTH, Covisits, reversibility
from i2v.items import stored_array

_DEPTH_BITS = 6
DEPTH = 1 << _DEPTH_BITS  # events of a session that bear on its next one
DECAYS = np.linspace(0.3, 1, 15)

# Where the classes of a seen item begin: by recency from 0, by its events, by the session's distinct items.
_EDGES = np.array([1, 2, 3, 4, 6, 8, 12, 16, 32]), np.array([2, 3, 5]), np.array([2, 3, 5, 9, 17, 33])
_CLASSES = tuple(len(edges) + 1 for edges in _EDGES)
_PRIOR_CASES = 10  # a class with this few is half like the classes around it
_PRIOR_FIT = -20 * (DECAYS - 0.7) ** 2  # decides where a log has only a few long sessions
_UNLISTED_SHARE = 1e-3

SAMPLED_EVENTS = 1 << 20  # the last of the log
_SAMPLED_CASES = 1 << 15
_SAMPLED_PAIRS = 1 << 18
_SAMPLED_ITEMS = 1 << 16
_HELD_OUT_EVERY = 5


@dataclass(frozen=True, eq=False)
class Habits:
    """Sums, so that an update adds its own."""

    returns: np.ndarray  # int64 (2, *_CLASSES): how often such an item came next, and how often a new one did
    decay_fit: np.ndarray  # float64, by DECAYS: the log-likelihood of held-out events
    events: np.ndarray  # int64 (2): in ordered sessions, and in baskets
    backward: np.ndarray  # float64 (1): the co-visitation weight of an earlier event, beside 1 for a later

    @classmethod
    def learn(
        cls, sessions: Sessions, baskets: np.ndarray | None, old: "Habits | None" = None, threads: int = 1
    ) -> "Habits":
        backward = np.array([reversibility(sessions)]) if old is None else old.backward
        sample = _last_part(sessions, baskets)
        sums = [
            _count_returns(sample),
            _fit_decays(sample, backward[0], threads),
            count_events(sessions, baskets),
        ]
        if old is not None:
            sums = [sums[0] + old.returns, sums[1] + old.decay_fit, sums[2] + old.events]
        return cls(sums[0], sums[1], sums[2], backward)

    @property
    def mostly_baskets(self) -> bool:
        return bool(self.events[1] > self.events[0])

    @cached_property
    def decay(self) -> float:
        """What each distinct item of a session weighs, beside the one seen after it."""
        return float(DECAYS[np.argmax(self.decay_fit + _PRIOR_FIT)])

    def return_odds(self, repeats: np.ndarray, basket: bool) -> np.ndarray:
        """For a session's distinct items, latest first: the odds that each is next, against a new one."""
        n = len(repeats)
        rank, repeat, length = _classes(np.arange(n), repeats, n)
        ordered, unordered = self._odds
        if basket:
            return unordered[0, repeat, length] * DEPTH / max(n, DEPTH)
        return ordered[rank, repeat, length]

    @cached_property
    def _odds(self) -> tuple[np.ndarray, np.ndarray]:
        def odds(pooled: tuple[int, ...], prior: np.ndarray | float) -> np.ndarray:
            returned, moved_on = self.returns.sum(axis=pooled, keepdims=True)
            return (returned + _PRIOR_CASES * prior) / (moved_on + _PRIOR_CASES)

        overall = odds((1, 2, 3), 0.0)
        return odds((), odds((2,), odds((2, 3), overall))), odds((1,), overall)

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"habit_{name}": getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Habits":
        backward = stored_array(arrays, "habit_backward", np.float64, 1)
        if not 0 <= backward[0] <= 1:
            raise ValueError(f"habit_backward is {backward[0]}, which is no weight")
        return cls(
            stored_array(arrays, "habit_returns", np.int64, 2, *_CLASSES),
            stored_array(arrays, "habit_decay_fit", np.float64, len(DECAYS)),
            stored_array(arrays, "habit_events", np.int64, 2),
            backward,
        )


def count_events(sessions: Sessions, baskets: np.ndarray | None) -> np.ndarray:
    """int64 (2): in ordered sessions, and in baskets."""
    in_baskets = 0 if baskets is None else np.diff(sessions.offsets).sum(where=baskets)
    return np.array([len(sessions.tokens) - in_baskets, in_baskets], np.int64)


def _classes(*values: np.ndarray | int) -> tuple[np.ndarray, ...]:
    return tuple(np.asarray(e.searchsorted(value, "right")) for e, value in zip(_EDGES, values, strict=True))


def _last_part(sessions: Sessions, baskets: np.ndarray | None) -> Sessions:
    start = max(0, len(sessions.tokens) - SAMPLED_EVENTS)
    first = int(np.searchsorted(sessions.offsets, start, "right")) - 1
    offsets = np.maximum(sessions.offsets[first:] - start, 0)
    flags = np.zeros(len(offsets) - 1, bool) if baskets is None else baskets[first:]
    return Sessions(sessions.keys, sessions.tokens[start:], offsets, baskets=flags)


class _Seen(NamedTuple):
    """An entry for each distinct item before each sampled event (a case), latest first."""

    case: np.ndarray
    token: np.ndarray
    rank: np.ndarray
    repeats: np.ndarray
    target: np.ndarray  # the case's own token
    moved_on: np.ndarray  # bool: that token is new to the session


def _seen_before(sample: Sessions, chosen: np.ndarray) -> _Seen:
    """`chosen` marks the sessions to take cases from."""
    lengths = np.diff(sample.offsets)
    before = np.arange(len(sample.tokens)) - np.repeat(sample.offsets[:-1], lengths)
    positions = np.flatnonzero(np.repeat(chosen, lengths) & (before > 0))
    positions = np.random.default_rng(0).permutation(positions)[:_SAMPLED_CASES]
    depths = np.minimum(before[positions], DEPTH)
    cases = np.searchsorted(np.cumsum(depths), 2 * _SAMPLED_PAIRS, "right")
    positions, depths = positions[:cases], depths[:cases]
    case, firsts = np.repeat(np.arange(cases), depths), np.cumsum(depths) - depths
    back = np.arange(len(case)) - firsts[case]  # below DEPTH
    token = sample.tokens[positions[case] - 1 - back]
    entries = np.sort((case << 32 | token) << _DEPTH_BITS | back)  # several times faster than an argsort
    starts = np.flatnonzero(np.diff(entries >> _DEPTH_BITS, prepend=-1))
    repeats = np.zeros(len(case), np.int64)  # at each item's latest event
    repeats[firsts[case[starts]] + (entries[starts] & DEPTH - 1)] = np.diff(starts, append=len(case))
    latest = np.flatnonzero(repeats > 0)
    case, token = case[latest], token[latest]
    target = sample.tokens[positions][case]
    moved_on = np.ones(cases, bool)
    moved_on[case[token == target]] = False
    return _Seen(case, token, _place_in_run(case), repeats[latest], target, moved_on[case])


def _place_in_run(case: np.ndarray) -> np.ndarray:
    sizes = np.bincount(case)
    return np.arange(len(case)) - (np.cumsum(sizes) - sizes)[case]


def _count_returns(sample: Sessions) -> np.ndarray:
    seen = _seen_before(sample, np.ones(len(sample), bool))
    rank, repeat, length = _classes(*[np.arange(DEPTH + 1)] * 3)  # looked up, since searching is slow
    cells = np.ravel_multi_index(
        (rank[seen.rank], repeat[seen.repeats], length[np.bincount(seen.case)][seen.case]), _CLASSES
    )
    outcomes = seen.token == seen.target, seen.moved_on
    counts = [np.bincount(cells[outcome], minlength=np.prod(_CLASSES)) for outcome in outcomes]
    return np.array(counts, np.int64).reshape(2, *_CLASSES)


def _fit_decays(sample: Sessions, backward: float, threads: int) -> np.ndarray:
    """Predicts some sessions' new items from lists counted on the rest: the model's own have seen them."""
    assert sample.baskets is not None
    lengths = np.diff(sample.offsets)
    held_out = (np.arange(len(sample)) % _HELD_OUT_EVERY == 1) & ~sample.baskets
    if not (lengths[held_out] > 2).any():
        return np.zeros(len(DECAYS))
    offsets = np.concatenate([[0], np.cumsum(lengths[~held_out])])
    rest = Sessions(sample.keys, sample.tokens[np.repeat(~held_out, lengths)], offsets)
    frequent = np.argsort(-rest.counts, kind="stable")[:_SAMPLED_ITEMS]
    rows = np.full(len(rest.keys), -1, np.int32)
    rows[frequent] = np.arange(len(frequent))
    # One more list, which row -1 finds empty.
    lists = Covisits.count(rest, rows, len(frequent) + 1, sample.baskets[~held_out], backward, threads)

    seen = _seen_before(sample, held_out)
    case, token, rank, _, target, _ = (column[seen.moved_on][:_SAMPLED_PAIRS] for column in seen)
    listed = rows[token]
    pairs, places = np.divmod(np.flatnonzero(lists.neighbours.take(listed, 0) == rows[target, None]), WIDTH)
    shares = lists.shares[listed[pairs], places] / FULL_SHARE
    case, rank, sizes = case[pairs], rank[pairs], np.bincount(case)
    weights = DECAYS[:, None] ** np.arange(DEPTH)
    fit = np.zeros(len(DECAYS))
    for index, (by_rank, totals) in enumerate(zip(weights, weights.cumsum(1), strict=True)):
        predicted = np.bincount(case, by_rank[rank] * shares, len(sizes)) / totals[sizes - 1]
        fit[index] = np.log1p(predicted / _UNLISTED_SHARE).sum()
    return fit
