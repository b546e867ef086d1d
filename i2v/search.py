"""Exact search by cosine, for one query at a time."""

import math

import numpy as np

_SAMPLE_STEP = 64
_SORTED_WHOLE = 200  # scores


def row_norms(vectors: np.ndarray) -> np.ndarray:
    """The length of each row, with no temporary table."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.promote_types(vectors.dtype, np.float32)))


def unit(vector: np.ndarray) -> np.ndarray:
    """The vector at length 1. Zero stays zero."""
    norm = math.sqrt(vector.dot(vector)) if vector.dtype.char in "fd" else np.linalg.norm(vector)
    return vector / norm if norm > 0 else vector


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


def top_rows(scores: np.ndarray, k: int) -> np.ndarray:
    """The rows of the k best scores, best first and ties by row. A score of -inf or NaN is never chosen."""
    if k <= 0:
        return np.zeros(0, np.intp)
    if len(scores) <= _SORTED_WHOLE:
        rows = (-scores).argsort(kind="stable")[:k]
        return rows[scores[rows] > -np.inf]
    rows = _no_worse_than_kth(scores, scores[::_SAMPLE_STEP], k)  # a cheap lower bound
    best = scores[rows]
    if len(rows) > _SORTED_WHOLE:
        rows = rows[_no_worse_than_kth(best, best, k)]
        best = scores[rows]
    return rows[(-best).argsort(kind="stable")[:k]]


def _no_worse_than_kth(scores: np.ndarray, sample: np.ndarray, k: int) -> np.ndarray:
    """The rows that score at least the sample's kth best, and more than -inf."""
    if len(sample) >= k:
        negated = -sample  # so that NaN, which sorts last, is worst
        negated.partition(k - 1)
        if (kth := -negated[k - 1]) > -np.inf:
            return (scores >= kth).nonzero()[0]
    return (scores > -np.inf).nonzero()[0]
