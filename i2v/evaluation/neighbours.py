"""Exact neighbours of some items, as rows of the model."""

from typing import Any

import numpy as np

from i2v.item_model import ItemModel


def neighbour_rows(
    model: ItemModel, rows: np.ndarray, k: int, among: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The neighbours of these distinct learned rows, and their cosines. Both are (rows, k); -1 is none."""
    import pyarrow.compute as pc

    neighbours, cosines = np.full((len(rows), k), -1, np.int32), np.zeros((len(rows), k), np.float32)
    if len(rows):
        keys = model.store.items.keys
        allowed = None if among is None else keys.tolist(among)
        table = model.similar_table(k, items=keys.tolist(rows), exact=True, among=allowed)
        names = keys.to_arrow()

        def places(column: str, values: Any) -> np.ndarray:
            return pc.index_in(table[column], values).to_numpy()

        cells = places("item", names.take(rows)), table["rank"].to_numpy() - 1
        neighbours[cells], cosines[cells] = places("neighbour", names), table["score"].to_numpy()
    return neighbours, cosines
