"""The Item2Vec class."""

from typing import Any

import numpy as np

from i2v import model_file
from i2v.corpus import as_sessions
from i2v.files import PathLike, require_writable
from i2v.item2vec import fitting
from i2v.item2vec.settings import Settings
from i2v.item2vec.state import State
from i2v.store import ItemModel


class Item2Vec(Settings, ItemModel):
    """Learns a vector for each item from sessions. docs/reference.md lists the settings.

    >>> model = Item2Vec(vector_size=16).fit([["tea", "pot"], ["nail", "hammer"]] * 50)
    >>> model.similar("tea", k=1)[0][0]
    'pot'
    """

    _state: State

    def fit(self, sessions: Any, catalog: Any = None, checkpoint: PathLike | None = None) -> "Item2Vec":
        """Train from scratch. If it fails or is interrupted, the model stays as it was.

        Args:
            sessions: What `read_sessions` or `read_events` returned, the path of a sessions file, or any
                iterable of sequences of string or integer keys, which is read once.
            catalog: What `read_catalog` returned, for the `category` setting.
            checkpoint: A file that is written after each epoch and on Ctrl-C or SIGTERM. If it exists,
                training goes on from it.
        """
        self.settings()
        if checkpoint is not None:
            require_writable(checkpoint)
        sessions = as_sessions(sessions)
        self._adopt(fitting.fit(self.resolved(len(sessions.tokens)), sessions, catalog, checkpoint))
        return self

    def _adopt(self, state: State) -> None:
        self._state, self._store = state, state.store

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

    def save(self, path: PathLike) -> None:
        """Write one file, atomically. `i2v.load` reads it."""
        meta = {"settings": self.settings(), **self.state.meta()}
        model_file.write(path, model_file.Stored("Item2Vec", meta, self.state.arrays()))

    @classmethod
    def from_stored(cls, stored: model_file.Stored) -> "Item2Vec":
        model = cls(**stored.meta["settings"])
        model._adopt(State.restore(stored.meta, stored.arrays))
        return model
