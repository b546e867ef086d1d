"""All that a trained Item2Vec holds, and its form in the model file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from i2v.covisits import Covisits
from i2v.item2vec.habits import Habits
from i2v.item2vec.settings import Settings
from i2v.item2vec.trend import Trend
from i2v.items import Items, stored_array
from i2v.store import VectorStore

if TYPE_CHECKING:
    from i2v.content.tower import Tower

_READ_LATER = ("add_context", "covisits", "ns_exponent", "optimizer", "seed")  # by queries and updates


@dataclass(frozen=True, eq=False)
class State:
    store: VectorStore
    context: np.ndarray  # float32 (items, size), read-only
    squares: np.ndarray | None  # float32 (2, items): Adagrad's state for the input and context tables
    covisits: Covisits
    habits: Habits
    trend: Trend | None
    trained_with: dict[str, Any]  # the settings, with their defaults filled in
    history: list[dict[str, Any]]
    tower: "Tower | None" = None
    catalog_summary: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.context.flags.writeable = False

    def inputs(self, rows: Any = slice(None)) -> np.ndarray:
        vectors = self.store.vectors[rows]
        return vectors - self.context[rows] if self.trained_with["add_context"] else vectors

    def meta(self) -> dict[str, Any]:
        meta = {"trained_with": self.trained_with, "history": self.history}
        return meta | {"catalog": self.catalog_summary, "tower": self.tower and self.tower.meta()}

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"vectors": self.store.vectors, "context": self.context}
        arrays |= self.store.items.arrays() | self.covisits.arrays() | self.habits.arrays()
        arrays |= {} if self.trend is None else self.trend.arrays()
        arrays |= {} if self.tower is None else self.tower.arrays()
        return arrays if self.squares is None else arrays | {"squares": self.squares}

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> "State":
        Settings(**meta["trained_with"])  # which checks them
        if lacking := [name for name in _READ_LATER if meta["trained_with"].get(name) is None]:
            raise ValueError(f"it does not say which {lacking[0]} it was trained with")
        items = Items.from_arrays(arrays)
        shape = len(items), meta["trained_with"]["vector_size"]
        tower = None
        if meta.get("tower"):
            from i2v.content.tower import Tower  # which loads SciPy and Arrow

            tower = Tower.restore(meta["tower"], arrays, shape[1])
        return cls(
            VectorStore(items, stored_array(arrays, "vectors", np.float32, *shape)),
            stored_array(arrays, "context", np.float32, *shape),
            stored_array(arrays, "squares", np.float32, 2, len(items)) if "squares" in arrays else None,
            Covisits.from_arrays(arrays, len(items)),
            Habits.from_arrays(arrays),
            Trend.from_arrays(arrays, len(items)),
            dict(meta["trained_with"]),
            list(meta["history"]),
            tower,
            dict(meta.get("catalog", {})),
        )
