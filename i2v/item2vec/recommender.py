"""The probability of each item coming next. docs/recommending.md gives the formulas."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from i2v._search import Query, Shop
from i2v.errors import InputError
from i2v.filters import Filters, checked_k, other_spelling
from i2v.item2vec.habits import DEPTH
from i2v.item2vec.state import State
from i2v.items import Items
from i2v.keys import Key, Keys
from i2v.store import Ranking
from i2v.training.layout import instruction_set

# csrc/search/blend.c has the constants of the mixture.
POPULARITY = 0.5  # the exponent of an item's support
HALF_TRUST = 100.0  # an item's own list is believed by half when its pairs weigh this much
LISTED_TREND = 0.5  # the exponent of a listed item's lift: its list already holds some of the season
_SCORES_AT_ONCE = 1 << 26
_QUERIES_AT_ONCE = 256


class Recommender:
    """Answers queries from one State, and keeps a few numbers an item that it derives from it."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._items = state.store.items

    def __reduce__(self) -> tuple[Any, ...]:
        return Recommender, (self._state,)  # without what it has derived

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
        store, habits = self._state.store, self._state.habits
        permitted = filters.allowed(self._as_if_learned)
        allowed = permitted & self._items.learned
        returnable = permitted if blend else allowed  # a return needs no vector
        size = max(1, min(_QUERIES_AT_ONCE, _SCORES_AT_ONCE // len(allowed)))
        queries = (self._query(session, basket) for session in sessions)
        room = None
        while block := list(islice(queries, size)):
            room = self._products(block, None if room is None else room[: len(block)])
            for at, query in enumerate(block):
                scores, seen = room[at], query.seen.astype(np.intp)
                if not len(seen) and not fallback:
                    yield []
                    continue
                if not blend:
                    query.by_vectors(scores, exclude_seen)
                elif exclude_seen:
                    query.by_blend(scores, None)
                else:
                    query.by_blend(
                        scores, habits.return_odds(query.repeats(), query.basket).astype(np.float32)
                    )
                usual = allowed[seen]
                allowed[seen] = False if exclude_seen else returnable[seen]
                best = filters.best(scores, allowed, k)
                allowed[seen] = usual
                yield store.named(best, scores)

    def complements(self, key: Key, k: int, filters: Filters, blend: bool) -> Ranking:
        state = self._state
        row = state.store.row(key)
        scores = state.context @ state.inputs(row)
        self._shop.complements(row, blend, scores)
        return state.store.ranking(scores, k, filters, without=[row])

    def _query(self, session: Any, basket: bool | None) -> Query:
        habits = self._state.habits
        if basket is None:
            basket = isinstance(session, Set) or habits.mostly_baskets
        return Query(self._shop, self.known_rows(session), basket, DEPTH, habits.decay)

    def _products(self, block: list[Query], out: np.ndarray | None) -> np.ndarray:
        """float32 (queries, items)."""
        vectors = self._state.store.vectors
        if len(block) == 1:
            return (vectors @ block[0].mean)[None]
        return np.matmul(np.array([query.mean for query in block]), vectors.T, out=out)

    @cached_property
    def _as_if_learned(self) -> Items:
        return replace(self._items, learned=np.ones(len(self._items), bool))

    @cached_property
    def _shop(self) -> Shop:
        state, items = self._state, self._items
        norms, lists, prior = state.store.norms, state.covisits, self._prior()
        lift = np.ones(len(items), np.float32) if state.trend is None else state.trend.lift(items.counts)
        popularity = items.counts * lift * items.learned
        tables = state.store.vectors, lists.neighbours, lists.shares, items.learned
        vectors, neighbours, shares, learned = (np.require(table, None, ["C", "A"]) for table in tables)
        return Shop(
            vectors,
            neighbours,
            shares,
            learned,
            instruction_set().encode(),
            inverse_norms=np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0),
            trust=lists.totals / (lists.totals + np.float32(HALF_TRUST)),
            prior=prior,
            trending_prior=prior * lift,
            popularity=(popularity / (popularity.sum() or 1)).astype(np.float32),
            listed_lift=lift**LISTED_TREND,
            log_noise=self._log_noise(),
        )

    def _prior(self) -> np.ndarray:
        items, support = self._items, self._items.support
        if items.placed is not None and items.trained.any():  # a new item may do as well as a typical one
            support = np.where(items.placed, np.median(support[items.trained]), support)
        return (np.maximum(support, 1) ** POPULARITY * items.learned).astype(np.float32)

    def _log_noise(self) -> np.ndarray:
        """A score is about the log of a probability over that of the negatives. Trained scores fall short of
        it, so only half of the negatives' is put back: all of it would let bestsellers fill every list."""
        logs = self._state.trained_with["ns_exponent"] / 2 * np.log(np.maximum(self._items.counts, 1))
        return np.where(self._items.trained, logs, -np.inf).astype(np.float32)
