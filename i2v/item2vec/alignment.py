"""Rotating one model onto another."""

from dataclasses import replace

import numpy as np

from i2v.errors import InputError
from i2v.item2vec.state import State
from i2v.machine import require_memory
from i2v.store import VectorStore
from i2v.tables import aligned_zeros

_ROWS_AT_ONCE = 1 << 10  # their products are summed in float32, and they stay in the cache


def aligned(state: State, target: VectorStore) -> State:
    """Both tables times the orthogonal matrix that brings the shared items closest to the target's."""
    items, vectors = state.store.items, state.store.vectors
    size = vectors.shape[1]
    if target.vectors.shape[1] != size:
        raise InputError(f"cannot align vector_size {size} to vector_size {target.vectors.shape[1]}")
    theirs = target.items.keys.find(items.keys)
    ours = np.flatnonzero((theirs >= 0) & items.learned & target.items.learned[theirs])
    if not len(ours):
        examples = (store.items.keys.tolist([0])[0] for store in (state.store, target))
        raise InputError(
            "cannot align models that share no learned item: one has keys like {!r:.60}, "
            "and the other like {!r:.60}".format(*examples)
        )
    require_memory(2 * vectors.nbytes, "aligning the model")
    agreement = np.zeros((size, size))
    for at in range(0, len(ours), _ROWS_AT_ONCE):
        rows = ours[at : at + _ROWS_AT_ONCE]
        agreement += vectors.take(rows, 0).T @ target.vectors.take(theirs[rows], 0)
    left, _, right = np.linalg.svd(agreement)
    rotation = (left @ right).astype(np.float32)
    vectors, context = (np.matmul(t, rotation, out=aligned_zeros(t.shape)) for t in (vectors, state.context))
    tower = state.tower and state.tower.rotated(rotation)
    return replace(state, store=VectorStore(items, vectors), context=context, tower=tower)
