"""The Item2Vec class."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from i2v import model_file
from i2v.corpus import as_sessions
from i2v.errors import InputError, UnknownItemError
from i2v.exclusive import changing
from i2v.files import PathLike, require_writable
from i2v.filters import Filters
from i2v.item2vec import fitting
from i2v.item2vec.alignment import aligned
from i2v.item2vec.recommender import Recommender
from i2v.item2vec.settings import Settings
from i2v.item2vec.state import State
from i2v.item_model import ItemModel
from i2v.keys import Key
from i2v.machine import thread_count
from i2v.store import Ranking


class Item2Vec(Settings, ItemModel):
    """Learns a vector for each item from sessions. docs/reference.md lists the settings.

    >>> model = Item2Vec(vector_size=16).fit([["tea", "pot"], ["nail", "hammer"]] * 50)
    >>> model.similar("tea", k=1)[0][0]
    'pot'
    """

    _state: State
    _recommender: Recommender

    def fit(self, sessions: Any, catalog: Any = None, checkpoint: PathLike | None = None) -> "Item2Vec":
        """Train from scratch. If it fails or is interrupted, the model stays as it was.

        Args:
            sessions: What `read_sessions` or `read_events` returned, the path of a sessions file, or any
                iterable of sequences of string or integer keys, which is read once.
            catalog: What `read_catalog` returned. Items are then learned with their content, and those of
                its items that have no events get vectors too.
            checkpoint: A file that is written after each epoch and on Ctrl-C or SIGTERM. If it exists,
                training goes on from it.
        """
        self.settings()
        if checkpoint is not None:
            require_writable(checkpoint)
        sessions = as_sessions(sessions)
        with changing(self):
            self._adopt(fitting.fit(self.resolved(len(sessions.tokens)), sessions, catalog, checkpoint))
        return self

    def update(self, new_sessions: Any, catalog: Any = None) -> "Item2Vec":
        """Go on training with sessions that the model has not seen, and add their new items.

        Old items keep their rows, and those that do not occur keep their vectors exactly. If it fails or is
        interrupted, the model stays as it was. The arguments are those of `fit`.
        """
        with changing(self):
            old = self.state
            self.settings()
            sessions = as_sessions(new_sessions)
            settings = self.resolved(int(old.store.items.counts.sum()) + len(sessions.tokens))
            self._adopt(fitting.update(settings, sessions, catalog, old))
        return self

    def add_items(self, catalog: Any) -> "Item2Vec":
        """Give each untrained item of the catalog a vector from its content. No other vector changes.

        A model that was fitted with a catalog needs the same columns. Any other takes the mean of the trained
        items closest in content, so the catalog must also have those. `catalog_summary` says what was done.
        """
        from i2v.item2vec.cold import with_items

        with changing(self):
            self._adopt(with_items(self.state, catalog, thread_count(self.workers)))
        return self

    def align_to(self, previous_model: ItemModel) -> "Item2Vec":
        """Rotate this model onto an earlier one, so that vectors stored from that one stay comparable.

        No cosine, neighbour or recommendation within this model changes.
        """
        if not isinstance(previous_model, ItemModel):
            raise InputError(f"align_to takes a model of items, not a {type(previous_model).__name__}")
        with changing(self):
            self._adopt(aligned(self.state, previous_model.store))
        return self

    def recommend(
        self,
        session: Iterable[Key],
        k: int = 10,
        exclude_seen: bool = True,
        among: Any = None,
        *,
        blend: bool = True,
        basket: bool | None = None,
        fallback: bool = False,
        **filters: Any,
    ) -> Ranking:
        """The k items most likely to come next, as (key, probability). Takes the filters of `similar`.

        Args:
            session: Item keys, oldest first. Unknown ones are skipped.
            exclude_seen: If False, the session's own items compete, by how often shoppers went back to one.
            blend: If False, rank by the vectors and each item's support, without co-visitations, trend or
                the habit of going back.
            basket: The order means nothing: predict the rest of the basket. By default so for a set, and
                if the model was trained mostly on baskets.
            fallback: If the model knows no item of the session, give what is popular now.

        Raises:
            UnknownItemError: The model knows no item of the session, and there is no fallback.
        """
        _ = self.state
        session = list(session) if hasattr(session, "__next__") else session
        if not fallback and not len(self._recommender.known_rows(session)):
            raise UnknownItemError(self._recommender.describe_unknown(session))
        chosen = Filters(among=among, **filters)
        return next(self._recommender.rankings([session], k, chosen, exclude_seen, blend, basket, fallback))

    def recommend_many(
        self,
        sessions: Iterable[Iterable[Key]],
        k: int = 10,
        exclude_seen: bool = True,
        among: Any = None,
        *,
        blend: bool = True,
        basket: bool | None = None,
        fallback: bool = False,
        **filters: Any,
    ) -> list[Ranking]:
        """`recommend` for each session, several times faster. Where that would raise, the list is empty."""
        _ = self.state
        chosen = Filters(among=among, **filters)
        return list(self._recommender.rankings(sessions, k, chosen, exclude_seen, blend, basket, fallback))

    def complements(
        self, key: Key, k: int = 10, among: Any = None, *, blend: bool = True, **filters: Any
    ) -> Ranking:
        """The k items most likely to be bought with this one, as (key, probability).

        `similar` finds items that could stand in for it. With `blend=False` only the context vectors and
        the counts rank them, without co-visitations. Takes the filters of `similar`.

        Raises:
            UnknownItemError: The item is unknown, or never met another item.
        """
        _ = self.state
        return self._recommender.complements(key, k, Filters(among=among, **filters), blend)

    def _adopt(self, state: State) -> None:
        self._state, self._store, self._recommender = state, state.store, Recommender(state)

    @property
    def state(self) -> State:
        _ = self.store  # which says so if the model is untrained
        return self._state

    @property
    def context_vectors(self) -> np.ndarray:
        """Read-only float32 (items, vector_size): the table that inputs are scored against."""
        return self.state.context

    @property
    def input_vectors(self) -> np.ndarray:
        """The input table: `vectors`, less `context_vectors` where they were added."""
        return self.state.inputs()

    @property
    def history(self) -> list[dict[str, Any]]:
        """For each epoch: its mean `loss` for a pair, the `events` trained on, and its `seconds`."""
        return [] if self._store is None else self._state.history

    @property
    def trained_with(self) -> dict[str, Any]:
        """The settings of the latest training, with their defaults filled in."""
        return self.state.trained_with

    @property
    def catalog_summary(self) -> dict[str, Any]:
        """What became of the latest catalog's items, and the weight that each field has learned."""
        return self.state.catalog_summary

    def save(self, path: PathLike) -> None:
        """Write one file, atomically. `i2v.load` reads it."""
        state = self.state  # another thread may adopt a new one meanwhile
        meta = {"settings": self.settings(), **state.meta()}
        model_file.write(path, model_file.Stored("Item2Vec", meta, state.arrays()))

    @classmethod
    def from_stored(cls, stored: model_file.Stored) -> "Item2Vec":
        model = cls(**stored.meta["settings"])
        model._adopt(State.restore(stored.meta, stored.arrays))
        return model
