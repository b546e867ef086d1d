"""The log-probability of sentences under hierarchical softmax."""

import numpy as np

from i2v.training import Job, Lists

_GATHERED_VALUES = 1 << 20


def log_probabilities(job: Job, nodes: np.ndarray, paths: Lists) -> np.ndarray:
    """For each session, the sum over its known words and their whole windows."""
    sessions, vectors = job.sessions, job.inputs.values
    rows = job.rows[sessions.tokens]
    offsets = np.searchsorted(np.flatnonzero(rows >= 0), sessions.offsets)
    rows, lengths = rows[rows >= 0], np.diff(paths.offsets)
    reach = min(job.window, int(np.diff(offsets).max(initial=0)))
    steps = np.delete(np.arange(-reach, reach + 1), reach)
    depths = np.arange(lengths.max(initial=0))
    totals = np.zeros(len(sessions))
    block = max(1, _GATHERED_VALUES // (vectors.shape[1] * (len(steps) + len(depths) + 1)))
    for first in range(0, len(rows), block):
        centres = np.arange(first, min(first + block, len(rows)))
        words, session = rows[centres], np.searchsorted(offsets, centres, "right") - 1
        places = centres[:, None] + steps
        inside = (places >= offsets[session, None]) & (
            places < offsets[session + 1, None]
        )  # (centres, window)
        inputs = vectors[rows.take(places, mode="clip")]
        if job.model != "skip-gram":
            weights = inside / (np.maximum(inside.sum(1, keepdims=True), 1) if job.model == "mean" else 1)
            inputs, inside = weights.astype(inputs.dtype)[:, None] @ inputs, np.ones((len(words), 1), bool)
        on_path = depths < lengths[words, None]  # (centres, depth)
        entries = paths.values.take(paths.offsets[words, None] + depths, mode="clip")
        scores = (nodes[entries // 2] @ inputs.transpose(0, 2, 1)) * (2 * (entries % 2) - 1).astype(np.int8)[
            ..., None
        ]
        losses = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        np.subtract.at(totals, session, (losses * (on_path[:, :, None] & inside[:, None])).sum((1, 2)))
    return totals.astype(np.float32)
