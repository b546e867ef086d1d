"""Exact search by cosine, for one query at a time."""

import numpy as np

_SAMPLE_STEP = 64


def row_norms(vectors: np.ndarray) -> np.ndarray:
    """The length of each row, with no temporary table."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.promote_types(vectors.dtype, np.float32)))


def unit(vector: np.ndarray) -> np.ndarray:
    """The vector at length 1. Zero stays zero."""
    norm = np.linalg.norm(vector)
    return vector / norm if norm > 0 else vector


def unit_rows(vectors: np.ndarray, norms: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A copy of some rows, at length 1. Zero stays zero."""
    some, lengths = vectors[rows], norms[rows, None]
    return np.divide(some, lengths, out=some, where=lengths > 0)


def cosines(vectors: np.ndarray, norms: np.ndarray, query: np.ndarray) -> np.ndarray:
    """The cosine of each row with the query, and 0 for a row of zeros."""
    scores = vectors @ unit(query).astype(norms.dtype, copy=False)
    return np.divide(scores, norms, out=scores, where=norms > 0)


def top_rows(scores: np.ndarray, k: int) -> np.ndarray:
    """The rows of the k best scores, best first and ties by row. A score of -inf or NaN is never chosen."""
    if k <= 0:
        return np.zeros(0, np.intp)
    rows = np.flatnonzero(scores >= _kth_best(scores[::_SAMPLE_STEP], k))  # a cheap lower bound
    rows = rows[scores[rows] >= _kth_best(scores[rows], k)]
    return rows[np.argsort(-scores[rows], kind="stable")[:k]]


def _kth_best(scores: np.ndarray, k: int) -> np.floating:
    lowest = np.finfo(scores.dtype).min
    return np.fmax(-np.partition(-scores, k - 1)[k - 1], lowest) if len(scores) >= k else lowest
