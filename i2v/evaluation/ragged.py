"""Lists of different lengths, stored end to end."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

EVENTS_AT_ONCE = 1 << 22


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Every position from each start up to its end."""
    offsets = offsets_of(ends - starts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], ends - starts)


def groups(sizes: np.ndarray, limit: int = EVENTS_AT_ONCE) -> Iterator[slice]:
    """Consecutive slices, in each of which all sizes but the last add up to less than `limit`."""
    offsets = offsets_of(sizes)
    firsts = np.searchsorted(offsets[:-1], np.arange(0, offsets[-1] + 1, limit))
    return (slice(*ends) for ends in pairwise(np.unique([*firsts, len(sizes)]).tolist()))
