"""The probability of each item coming next. docs/recommending.md gives the formulas."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from i2v.covisits import FULL_SHARE
from i2v.errors import InputError
from i2v.filters import Filters, checked_k, other_spelling
from i2v.item2vec.habits import DEPTH
from i2v.item2vec.state import State
from i2v.keys import Key, Keys
from i2v.store import Ranking

SHARPNESS = 10.0  # log-probability for each unit of cosine
POPULARITY = 0.5  # the exponent of an item's support
HALF_TRUST = 100.0  # an item's own list is believed by half when its pairs weigh this much
TILT = 5.0  # like SHARPNESS, for the items that lists propose
VECTOR_SHARE = 0.2
_EXPANDED = 96  # listed items whose own lists are read
_SCORES_AT_ONCE = 1 << 25
_QUERIES_AT_ONCE = 256


class Query(NamedTuple):
    seen: np.ndarray  # the rows of all known events
    rows: np.ndarray  # the distinct ones that bear on the next event, latest first
    repeats: np.ndarray  # by rows: events
    weights: np.ndarray  # by rows, float32: they sum to 1, or to 0 if none has a vector
    basket: bool


class Recommender:
    """Answers queries from one State, and keeps a few numbers an item that it derives from it."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._items = state.store.items

    def known_rows(self, session: Any) -> np.ndarray:
        try:
            rows = self._items.keys.find(session)
        except (TypeError, UnicodeError) as error:
            raise InputError(f"a session is a list of item keys: {error}") from None
        return rows[rows >= 0]

    def describe_unknown(self, session: Any) -> str:
        keys = Keys(session).tolist()
        if not keys:
            return "the session is empty"
        twin = other_spelling(self._items, keys[0])
        hint = "" if twin is None else f"; it has {twin!r}"
        return f"the model knows no item of the session, such as {keys[0]!r:.80}{hint}"

    def rankings(
        self,
        sessions: Iterable[Any],
        k: int,
        filters: Filters,
        exclude_seen: bool,
        blend: bool,
        basket: bool | None,
    ) -> Iterator[Ranking]:
        """A ranking for each session, in blocks that share one pass over the vectors."""
        checked_k(k)
        items = self._items
        permitted = filters.allowed(replace(items, learned=np.ones(len(items), bool)))
        allowed = permitted & items.learned
        returnable = permitted if blend else allowed  # a return needs no vector
        size = max(1, min(_QUERIES_AT_ONCE, _SCORES_AT_ONCE // len(items)))
        queries = (self._query(session, basket) for session in sessions)
        while block := list(islice(queries, size)):
            for query, cosines in zip(block, self._mean_cosines(block), strict=True):
                if not len(query.seen):
                    yield []
                    continue
                scores = self._new_items(query, cosines, blend, exclude_seen)
                if blend and not exclude_seen:
                    self._add_returns(scores, query)
                usual = allowed[query.seen]
                allowed[query.seen] = False if exclude_seen else returnable[query.seen]
                best = filters.best(scores, allowed, k)
                allowed[query.seen] = usual
                yield list(zip(items.keys.tolist(best), scores[best].tolist(), strict=True))

    def complements(self, key: Key, k: int, filters: Filters, blend: bool) -> Ranking:
        state, items = self._state, self._items
        row = state.store.row(key)
        scores = state.context @ state.inputs(row)
        scores += self._log_noise
        scores[row] = -np.inf
        if np.isfinite(top := scores.max()):
            np.exp(scores - top, out=scores)
            scores /= scores.sum()
        if blend:
            neighbours, shares = state.covisits.neighbours[row], state.covisits.shares[row] / FULL_SHARE
            scores *= VECTOR_SHARE * (1 - self._trust[row])
            np.add.at(scores, neighbours, shares * self._trust[row] * items.learned[neighbours])
            scores /= scores.sum() or 1
        return state.store.ranking(scores, k, filters, without=[row])

    def _query(self, session: Any, basket: bool | None) -> Query:
        seen = self.known_rows(session)
        if basket is None:
            basket = isinstance(session, Set) or self._state.habits.mostly_baskets
        repeats = Counter((np.sort(seen) if basket else seen[: -DEPTH - 1 : -1]).tolist())
        rows = np.fromiter(repeats, np.intp)
        weights = self._items.learned[rows].astype(np.float32)
        if not basket:
            weights *= self._state.habits.decay ** (np.cumsum(weights) - 1)
        weights /= weights.sum() or 1
        return Query(seen, rows, np.fromiter(repeats.values(), np.intp), weights, basket)

    def _mean_cosines(self, block: list[Query]) -> np.ndarray:
        """float32 (queries, items)."""
        vectors, scales = self._state.store.vectors, self._inverse_norms
        means = np.array([(query.weights * scales[query.rows]) @ vectors[query.rows] for query in block])
        cosines = (vectors @ means[0])[None] if len(block) == 1 else means @ vectors.T
        cosines *= scales
        return cosines

    def _new_items(self, query: Query, cosines: np.ndarray, blend: bool, exclude_seen: bool) -> np.ndarray:
        """Each item's probability, if the next one is new. Overwrites the cosines."""
        seen = query.seen if exclude_seen else query.rows
        if blend:
            listed, shares, trust = self._walk(query)
            shares *= np.exp(TILT * (1 - trust) * cosines[listed]) * self._lift[listed]
        cosines *= SHARPNESS
        scores = np.exp(cosines, out=cosines)
        scores *= self._trending_prior if blend else self._prior
        if blend or exclude_seen:
            scores[seen] = 0
        if blend:
            shares *= scores[listed] > 0
            scores *= VECTOR_SHARE / (scores.sum() or 1)
            np.add.at(scores, listed, shares * np.float32((1 - VECTOR_SHARE) / (shares.sum() or 1)))
        scores /= scores.sum() or 1
        return scores

    def _walk(self, query: Query) -> tuple[np.ndarray, np.ndarray, float]:
        """Rows, which may repeat, and float32 weights: one step along the lists, or two from a thin list."""
        lists = self._state.covisits
        trust = self._trust[query.rows, None]
        first = lists.neighbours[query.rows].ravel()
        shares = lists.shares[query.rows] * (query.weights[:, None] / FULL_SHARE)
        via, onward = first, (shares * (1 - trust)).ravel()
        if len(via) > _EXPANDED:
            via, places = np.unique(via, return_inverse=True)
            onward = np.bincount(places, onward).astype(np.float32)
            strongest = np.argsort(-onward, kind="stable")[:_EXPANDED]
            via, onward = via[strongest], onward[strongest]
        second = lists.shares[via] * (onward[:, None] / FULL_SHARE)
        return (
            np.concatenate([first, lists.neighbours[via].ravel()], dtype=np.intp),
            np.concatenate([(shares * trust).ravel(), second.ravel()]),
            float(query.weights @ trust[:, 0]),
        )

    def _add_returns(self, scores: np.ndarray, query: Query) -> None:
        odds = self._state.habits.return_odds(query.repeats, query.basket)
        scores[query.rows] = odds
        scores /= scores.sum() or 1

    @cached_property
    def _inverse_norms(self) -> np.ndarray:
        norms = self._state.store.norms
        return np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)

    @cached_property
    def _prior(self) -> np.ndarray:
        return (np.maximum(self._items.support, 1) ** POPULARITY * self._items.learned).astype(np.float32)

    @cached_property
    def _lift(self) -> np.ndarray:
        trend = self._state.trend
        return np.ones(len(self._items), np.float32) if trend is None else trend.lift(self._items.counts)

    @cached_property
    def _trending_prior(self) -> np.ndarray:
        return self._prior * self._lift

    @cached_property
    def _trust(self) -> np.ndarray:
        totals = self._state.covisits.totals
        return totals / (totals + np.float32(HALF_TRUST))

    @cached_property
    def _log_noise(self) -> np.ndarray:
        """Training fits scores to the log of a probability over that of the negatives; this undoes it."""
        logs = self._state.trained_with["ns_exponent"] * np.log(np.maximum(self._items.counts, 1))
        return np.where(self._items.learned, logs, -np.inf).astype(np.float32)
