"""What the two Bayesian models have in common: their tables, their history and their file."""

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np

from i2v import model_file
from i2v.corpus import Sessions
from i2v.errors import InputError
from i2v.files import PathLike
from i2v.item_model import ItemModel
from i2v.items import Items, stored_array
from i2v.settings import CheckedSettings
from i2v.store import VectorStore
from i2v.training.epochs import History

Model = TypeVar("Model", bound="BayesianModel")


class BayesianModel(CheckedSettings, ItemModel):
    KIND: ClassVar[str]  # in the model file
    TABLES: ClassVar[tuple[str, ...]]  # beside the vectors, and of their shape

    def _adopt(
        self,
        items: Items,
        vectors: np.ndarray,
        tables: Mapping[str, np.ndarray],
        trained_with: Mapping[str, Any],
        history: History,
    ) -> None:
        for table in tables.values():
            table.flags.writeable = False
        recorded = {
            name: value for name, value in trained_with.items() if name not in ("workers", "progress")
        }
        self._tables, self._trained_with, self._history = tables, recorded, history
        self._store = VectorStore(items, vectors)

    def _table(self, name: str) -> np.ndarray:
        _ = self.store  # which says so if the model is untrained
        return self._tables[name]

    @property
    def context_vectors(self) -> np.ndarray:
        """Read-only float32 (items, vector_size): the table that `vectors` are scored against."""
        return self._table("context")

    @property
    def trained_with(self) -> dict[str, Any]:
        """The settings of the last fit, with their defaults filled in."""
        _ = self.store
        return dict(self._trained_with)

    @property
    def history(self) -> History:
        """For each epoch: its mean `loss` for a pair, the `events` trained on, and its `seconds`.

        Bayesian skip-gram adds the `elbo` after the sweep, and the distinct `pairs` of its sample.
        """
        return [] if self._store is None else self._history

    @classmethod
    def model_bytes(cls, items: int, vector_size: int) -> int:
        """About what the model takes, in memory and on disk."""
        return items * (4 * vector_size * (1 + len(cls.TABLES)) + 100)

    def save(self, path: PathLike) -> None:
        """Write one file, atomically. `i2v.load` reads it."""
        meta = {"settings": self.settings(), "trained_with": self.trained_with, "history": self.history}
        arrays = {"vectors": self.vectors, **self._tables, **self.store.items.arrays()}
        model_file.write(path, model_file.Stored(self.KIND, meta, arrays))

    @classmethod
    def from_stored(cls: type[Model], stored: model_file.Stored) -> Model:
        model, items = cls(**stored.meta["settings"]), Items.from_arrays(stored.arrays)
        trained_with = cls(**stored.meta["trained_with"]).settings()
        if None in (trained_with["sample"], trained_with["epochs"]) or not items.learned.any():
            raise ValueError("it holds no trained model")
        vectors, *tables = (
            stored_array(stored.arrays, name, np.float32, len(items), trained_with["vector_size"])
            for name in ("vectors", *cls.TABLES)
        )
        named = dict(zip(cls.TABLES, tables, strict=True))
        model._adopt(items, vectors, named, trained_with, list(stored.meta["history"]))
        return model


def require_pairs(by_item: np.ndarray, sessions: Sessions) -> None:
    """`by_item` is nonzero for the items that have a partner."""
    if not by_item.any():
        raise InputError(
            "no two different items occur together, so there is nothing to learn; "
            f"one item is {sessions.keys.tolist([0])[0]!r:.80}"
        )
