"""Placing new items with no tower: the weighted mean of the items closest in content."""

from typing import Any

import numpy as np
from scipy import sparse

from i2v import _core
from i2v.content.features import scale_rows
from i2v.content.tower import typical_length, with_length
from i2v.store import VectorStore

CLOSEST = 32


def mean_of_closest(queries: Any, items: Any, store: VectorStore, threads: int) -> np.ndarray:
    """A vector for each query, or zeros if no item shares a feature with it.

    `queries` and `items` are as `Features.encode` gives them, and are overwritten. Row i of `items` is empty
    unless row i of the store is trained. An item's direction weighs as its cosine in content to the fourth.
    """
    holders = scale_rows(items).T.tocsr()
    rows, cosines = _core.closest_by_content(scale_rows(queries), items, holders, CLOSEST, threads)
    weights = np.square(np.square(cosines))
    np.divide(weights, store.norms[rows], out=weights, where=store.norms[rows] > 0)
    entries = weights.ravel(), rows.ravel(), np.arange(0, rows.size + 1, CLOSEST)
    sums = sparse.csr_array(entries, (len(rows), len(store.vectors))) @ store.vectors
    return with_length(sums, typical_length(store.norms[store.items.trained]))
