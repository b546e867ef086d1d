"""Exact search for many queries."""

import numpy as np

from i2v.search import top_rows


def search(
    vectors: np.ndarray, norms: np.ndarray, queries: np.ndarray, candidates: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and cosines (queries, k) of the best candidates other than the query; -1 and -inf for none."""
    rows, scores = np.full((len(queries), k), -1, np.int32), np.full((len(queries), k), -np.inf, np.float32)
    scale = 1 / np.where(norms > 0, norms, 1)
    penalty = np.full(len(vectors), -np.inf, np.float32)
    penalty[candidates] = 0
    step = max(1, (1 << 24) // len(vectors))
    for start in range(0, len(queries), step):
        some = queries[start : start + step]
        for at, line in enumerate((vectors[some] * scale[some, None]) @ vectors.T, start):
            line *= scale
            line += penalty
            line[queries[at]] = -np.inf
            best = top_rows(line, k)
            rows[at, : len(best)], scores[at, : len(best)] = best, line[best]
    return rows, scores
