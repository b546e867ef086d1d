"""Exact search by cosine, for one query at a time."""

import math
from functools import cache

import numpy as np

from i2v import _search
from i2v.training.layout import instruction_set

_FLOAT32 = np.dtype(np.float32)
_LARGEST = np.finfo(np.float32).max


@cache
def _kernel() -> bytes:
    """Chosen once, since reading the environment takes as long as scaling a few rows."""
    return instruction_set().encode()


def row_norms(vectors: np.ndarray) -> np.ndarray:
    """The length of each row, with no temporary table."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.promote_types(vectors.dtype, np.float32)))


def unit(vector: np.ndarray) -> np.ndarray:
    """The vector at length 1. Zero stays zero."""
    norm = math.sqrt(vector.dot(vector)) if vector.dtype.char in "fd" else np.linalg.norm(vector)
    return vector / norm if norm > 0 else vector


def unit_table(vectors: np.ndarray) -> np.ndarray:
    """A copy with each row at length 1, in float32 or wider. Zero stays zero."""
    if vectors.dtype == _FLOAT32 and vectors.flags.c_contiguous and vectors.flags.aligned:
        return _search.unit_table(vectors, _kernel())
    return vectors / divisors(row_norms(vectors))[:, None]


def unit_rows(vectors: np.ndarray, norms: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A copy of some rows, at length 1. Zero stays zero."""
    some = vectors[rows]
    some /= divisors(norms[rows])[:, None]
    return some


def cosines(vectors: np.ndarray, norms: np.ndarray, query: np.ndarray) -> np.ndarray:
    """The cosine of each row with the query, and 0 for a row of zeros."""
    scores = vectors @ unit(query).astype(norms.dtype, copy=False)
    scores /= divisors(norms)
    return scores


def divisors(norms: np.ndarray) -> np.ndarray:
    """The norms, with 1 for 0: a masked division is several times slower."""
    zero = norms == 0
    return norms + zero if np.count_nonzero(zero) else norms


def top_rows(scores: np.ndarray, k: int, allowed: np.ndarray | None = None) -> np.ndarray:
    """The rows of the k best scores, best first and ties by row. A score of -inf or NaN is never chosen."""
    k = min(k, len(scores))
    if scores.dtype == _FLOAT32:
        return _search.top_rows(np.ascontiguousarray(scores), k, allowed)
    # Rounding keeps the order but makes ties, so float32 finds a few more rows, which are then sorted.
    eligible = scores > -np.inf if allowed is None else (scores > -np.inf) & allowed
    rounded = np.minimum(np.maximum(scores, -_LARGEST), _LARGEST).astype(np.float32)
    if len(rows := _search.top_rows(rounded, k, eligible)):
        rows = (eligible & (rounded >= rounded[rows[-1]])).nonzero()[0]
    return rows[(-scores[rows]).argsort(kind="stable")[:k]]
