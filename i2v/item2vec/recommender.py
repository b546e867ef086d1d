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
from i2v.items import Items
from i2v.keys import Key, Keys
from i2v.store import Ranking

SHARPNESS = 10.0  # log-probability for each unit of cosine
POPULARITY = 0.5  # the exponent of an item's support
HALF_TRUST = 100.0  # an item's own list is believed by half when its pairs weigh this much
VECTOR_SHARE = 0.3  # of what the lists are not trusted with
POPULAR_SHARE = 0.5  # likewise
RETURN_SHARPNESS = 2.0  # among a session's own items
LISTED_TREND = 0.5  # the exponent of a listed item's lift: its list already holds some of the season
_NOTHING = 1e-30  # float32 cannot scale a smaller sum
_EXPANDED = 96  # listed items whose own lists are read
_SCORES_AT_ONCE = 1 << 26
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
        fallback: bool,
    ) -> Iterator[Ranking]:
        """A ranking for each session, in blocks that share one pass over the vectors."""
        checked_k(k)
        items = self._items
        permitted = filters.allowed(self._as_if_learned)
        allowed = permitted & items.learned
        returnable = permitted if blend else allowed  # a return needs no vector
        size = max(1, min(_QUERIES_AT_ONCE, _SCORES_AT_ONCE // len(items)))
        queries = (self._query(session, basket) for session in sessions)
        room = None
        while block := list(islice(queries, size)):
            room = self._mean_cosines(block, None if room is None else room[: len(block)])
            for query, cosines in zip(block, room, strict=True):
                if not len(query.seen) and not fallback:
                    yield []
                    continue
                if blend:
                    scores = self._blended(query, cosines, exclude_seen)
                else:
                    scores = self._by_vectors(cosines, self._prior, query.seen if exclude_seen else [], 1)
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
            scores -= top
        _scaled(np.exp(scores, out=scores), 1)
        if blend:
            neighbours, shares = state.covisits.neighbours[row], state.covisits.shares[row] / FULL_SHARE
            share = VECTOR_SHARE * (1 - self._trust[row])
            np.add.at(_scaled(scores, share), neighbours, (1 - share) * shares * items.learned[neighbours])
            _scaled(scores, 1)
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
        return Query(seen, rows, np.fromiter(repeats.values(), np.intp), _scaled(weights, 1), basket)

    def _mean_cosines(self, block: list[Query], out: np.ndarray | None) -> np.ndarray:
        """float32 (queries, items)."""
        vectors, scales = self._state.store.vectors, self._inverse_norms
        means = np.array([(query.weights * scales[query.rows]) @ vectors[query.rows] for query in block])
        cosines = (vectors @ means[0])[None] if len(block) == 1 else np.matmul(means, vectors.T, out=out)
        cosines *= scales
        return cosines

    def _by_vectors(self, cosines: np.ndarray, prior: np.ndarray, without: Any, total: float) -> np.ndarray:
        """A softmax that sums to `total`. Overwrites the cosines."""
        cosines *= SHARPNESS
        scores = np.exp(cosines, out=cosines)
        scores *= prior
        scores[without] = 0
        return _scaled(scores, total)

    def _blended(self, query: Query, cosines: np.ndarray, exclude_seen: bool) -> np.ndarray:
        """Overwrites the cosines."""
        seen = query.seen if exclude_seen else query.rows
        doubt = 1 - float(query.weights @ self._trust[query.rows])
        if not exclude_seen:
            odds = self._state.habits.return_odds(query.repeats, query.basket)
            odds = _scaled(odds * np.exp(RETURN_SHARPNESS * cosines[seen]), odds.sum())
        listed, shares = self._walk(query)
        shares *= np.exp(SHARPNESS * doubt * cosines[listed])
        if self._state.trend is not None:
            shares *= self._lift[listed] ** LISTED_TREND

        scores = self._by_vectors(cosines, self._trending_prior, seen, VECTOR_SHARE * doubt)
        scores += POPULAR_SHARE * doubt * self._popularity
        scores[seen] = -1
        shares *= self._items.learned[listed] & (scores[listed] >= 0)
        scores[seen] = 0
        np.add.at(scores, listed, _scaled(shares, 1 - (VECTOR_SHARE + POPULAR_SHARE) * doubt))
        _scaled(scores, 1)
        if not exclude_seen:
            scores[seen] = odds
            _scaled(scores, 1)
        return scores

    def _walk(self, query: Query) -> tuple[np.ndarray, np.ndarray]:
        """Rows, which may repeat, and float32 weights: one step along the lists, or two from a thin list."""
        lists = self._state.covisits
        trust = self._trust[query.rows, None]
        first = lists.neighbours[query.rows].ravel()
        shares = lists.shares[query.rows] * (query.weights[:, None] / FULL_SHARE)
        via, onward = first, (shares * (1 - trust)).ravel()
        if len(via) > _EXPANDED:
            via, places = np.unique(via, return_inverse=True)
            onward = np.bincount(places, onward).astype(np.float32)
            strongest = (-onward).argsort(kind="stable")[:_EXPANDED]
            via, onward = via[strongest], onward[strongest]
        listed = np.concatenate([first, lists.neighbours.take(via, 0).ravel()], dtype=np.intp)
        further = (lists.shares.take(via, 0) * (onward[:, None] / FULL_SHARE)).ravel()
        hubs = np.maximum(self._prior[listed[len(first) :]], 1)  # all paths meet them
        further = _scaled(further / hubs, further.sum())
        return listed, np.concatenate([(shares * trust).ravel(), further])

    @cached_property
    def _as_if_learned(self) -> Items:
        return replace(self._items, learned=np.ones(len(self._items), bool))

    @cached_property
    def _inverse_norms(self) -> np.ndarray:
        norms = self._state.store.norms
        return np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)

    @cached_property
    def _prior(self) -> np.ndarray:
        items, support = self._items, self._items.support
        if items.placed is not None and items.trained.any():  # a new item may do as well as a typical one
            support = np.where(items.placed, np.median(support[items.trained]), support)
        return (np.maximum(support, 1) ** POPULARITY * items.learned).astype(np.float32)

    @cached_property
    def _lift(self) -> np.ndarray:
        trend = self._state.trend
        return np.ones(len(self._items), np.float32) if trend is None else trend.lift(self._items.counts)

    @cached_property
    def _trending_prior(self) -> np.ndarray:
        return self._prior * self._lift

    @cached_property
    def _popularity(self) -> np.ndarray:
        return _scaled((self._items.counts * self._lift * self._items.learned).astype(np.float32), 1)

    @cached_property
    def _trust(self) -> np.ndarray:
        totals = self._state.covisits.totals
        return totals / (totals + np.float32(HALF_TRUST))

    @cached_property
    def _log_noise(self) -> np.ndarray:
        """A score is about the log of a probability over that of the negatives. Trained scores fall short of
        it, so only half of the negatives' is put back: all of it would let bestsellers fill every list."""
        logs = self._state.trained_with["ns_exponent"] / 2 * np.log(np.maximum(self._items.counts, 1))
        return np.where(self._items.trained, logs, -np.inf).astype(np.float32)


def _scaled(values: np.ndarray, total: float) -> np.ndarray:
    """The values, changed in place to sum to `total`. Zeros stay zeros."""
    if (now := float(values.sum())) > _NOTHING:
        values *= float(total) / now
    return values
