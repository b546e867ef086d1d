"""A catalog's items join a model's, and content places those that training could not."""

import warnings
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from i2v.catalog import Catalog
from i2v.content.fallback import mean_of_closest
from i2v.content.features import Features, taken
from i2v.content.matching import check_spelling
from i2v.content.tower import Tower
from i2v.content.training import TowerTraining
from i2v.covisits import Covisits
from i2v.errors import InputError
from i2v.item2vec.state import State
from i2v.items import Items
from i2v.machine import require_memory
from i2v.store import VectorStore
from i2v.tables import aligned_zeros
from i2v.training.trainer import derive_seed


class ColdStart:
    """The steps that a catalog adds to a fit."""

    def __init__(self, settings: SimpleNamespace, seen: Items, catalog: Catalog) -> None:
        _require_catalog(catalog)
        listed = catalog.rows(seen.keys)
        check_spelling(seen.keys, catalog.keys)
        if len(unlisted := np.flatnonzero(listed < 0)):
            warnings.warn(
                f"the catalog lacks {len(unlisted):,} of the sessions' {len(seen):,} items, such as "
                f"{seen.keys.tolist(unlisted[:3])}, so those are learned without content",
                stacklevel=4,
            )
        seed = derive_seed(settings.seed, "content")
        features, matrix = Features.learn(catalog, listed[listed >= 0], seed)
        self.items = seen.with_keys(catalog.keys)
        self._catalog, self._matrix = catalog, taken(matrix, catalog.rows(self.items.keys))
        self.training = None
        if len(features):
            self.training = TowerTraining(features, self._matrix, self.items.counts, settings, seed)
        else:
            warnings.warn(
                "nothing in the catalog tells the sessions' items apart, so it is not used", stacklevel=4
            )

    def finish(self, vectors: np.ndarray) -> tuple[Items, Tower | None, dict[str, Any]]:
        """Fill the untrained rows of the final vectors. Returns the items, the tower and a summary."""
        items, tower, weights = self.items, None, {}
        if self.training is not None:
            tower = self.training.tower(vectors)
            weights = dict(zip(tower.features.field_names, self.training.field_weights.tolist(), strict=True))
            untrained = np.flatnonzero(~items.learned)
            items = _put(items, vectors, untrained, tower.place(self._matrix[untrained]))
        return items, tower, _summary(items, self._catalog) | {"field weights": weights}


def with_items(state: State, catalog: Catalog, threads: int) -> State:
    """A new State, in which each untrained item of the catalog has a vector from its content."""
    _require_catalog(catalog)
    known = state.store.items
    check_spelling(known.keys, catalog.keys)
    items = known.with_keys(catalog.keys)
    require_memory(2 * state.context[0].nbytes * len(items), f"the tables of {len(items):,} items")
    rows = items.keys.find(catalog.keys)
    is_trained = items.trained[rows]
    wanted = np.flatnonzero(~is_trained)
    if state.tower is not None:
        placed = state.tower.place(state.tower.features.encode(catalog.take(wanted)))
    elif is_trained.any():
        seed = derive_seed(state.trained_with["seed"], "content")
        _, matrix = Features.learn(catalog, np.flatnonzero(is_trained), seed)
        sources = np.where(known.trained, catalog.rows(known.keys), -1)
        placed = mean_of_closest(matrix[wanted], taken(matrix, sources), state.store, threads)
    else:
        raise InputError(
            "the model was trained without content, so new items are placed among the old ones that resemble "
            f"them: give a catalog that also has the old items, such as {known.keys.tolist([0])[0]!r:.80}"
        )
    vectors = _lengthened(state.store.vectors, len(items))
    items = _put(items, vectors, rows[wanted], placed)
    extra = (0, len(items) - len(known))
    return replace(
        state,
        store=VectorStore(items, vectors),
        context=_lengthened(state.context, len(items)) if extra[1] else state.context,
        squares=None if state.squares is None else np.pad(state.squares, ((0, 0), extra)),
        covisits=state.covisits.merged(Covisits.none(len(items))),
        trend=state.trend and replace(state.trend, recent=np.pad(state.trend.recent, extra)),
        catalog_summary=state.catalog_summary | _summary(items, catalog),
    )


def _require_catalog(catalog: Any) -> None:
    if not isinstance(catalog, Catalog):
        raise InputError(f"a catalog is what read_catalog returns, not a {type(catalog).__name__}")


def _lengthened(table: np.ndarray, rows: int) -> np.ndarray:
    longer = aligned_zeros((rows, table.shape[1]))
    longer[: len(table)] = table
    return longer


def _put(items: Items, vectors: np.ndarray, rows: np.ndarray, placed: np.ndarray) -> Items:
    """Write the vectors that are not zero into these rows, and mark them."""
    usable = placed.any(axis=1)
    vectors[rows[usable]] = placed[usable]
    return items.with_placed(rows[usable])


def _summary(items: Items, catalog: Catalog) -> dict[str, Any]:
    rows = items.keys.find(catalog.keys)
    if len(lacking := rows[~items.learned[rows]]):
        warnings.warn(
            f"{len(lacking):,} of the catalog's items, such as {items.keys.tolist(lacking[:3])}, have "
            "no vector: they were not trained, and share no feature with an item that was",
            stacklevel=5,
        )
    trained = int(items.trained[rows].sum())
    return {
        "items": len(catalog),
        "trained": trained,
        "placed by content": len(rows) - trained - len(lacking),
        "without a usable feature": len(lacking),
        "others in the model": len(items) - len(rows),
    }
