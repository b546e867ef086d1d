"""Making and growing the tables that get trained."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from i2v.machine import require_memory
from i2v.tables import ALIGNMENT, aligned_zeros

REAL = np.float32
_VALUES_AT_ONCE = 1 << 16  # they stay in the cache


def new_table(shape: tuple[int, ...], dtype: DTypeLike = REAL) -> np.ndarray:
    """Aligned zeros, or a MemoryError now rather than a kill later."""
    require_memory(math.prod(map(int, shape)) * np.dtype(dtype).itemsize, f"a table of the shape {shape}")
    return aligned_zeros(shape, dtype)


def trainable(table: np.ndarray, dtype: DTypeLike = REAL) -> np.ndarray:
    """The table itself if it is writable, aligned, contiguous and of this type, and else a copy that is."""
    if table.dtype == dtype and table.flags.carray and not table.ctypes.data % ALIGNMENT:
        return table
    copy = new_table(table.shape, dtype)
    copy[...] = table
    return copy


def prep_vectors(
    target_shape: tuple[int, int],
    prior_vectors: np.ndarray | None = None,
    seed: int | None = 0,
    dtype: DTypeLike = REAL,
) -> np.ndarray:
    """A table of `prior_vectors`, and beyond them gensim's draw from ±1/columns for the seed."""
    if prior_vectors is not None and prior_vectors.shape == target_shape:
        return prior_vectors
    table = new_table(target_shape, dtype)
    random, values = np.random.default_rng(seed), table.reshape(-1)
    for first in range(0, len(values), _VALUES_AT_ONCE):
        block = random.random(dtype=table.dtype, out=values[first : first + _VALUES_AT_ONCE])
        block *= 2
        block -= 1
        block /= target_shape[1]
    if prior_vectors is not None:
        rows, columns = np.minimum(prior_vectors.shape, target_shape)
        table[:rows, :columns] = prior_vectors[:rows, :columns]
    return table


def pseudorandom_weak_vector(
    size: int, seed_string: str | None = None, hashfxn: Callable[[Any], int] = hash
) -> np.ndarray:
    """A vector from ±0.5/size, decided by `hashfxn(seed_string)` if there is a string."""
    seed = hashfxn(seed_string) % 2**32 if seed_string else None
    return (np.random.Generator(np.random.SFC64(seed)).random(size).astype(REAL) - 0.5) / size
