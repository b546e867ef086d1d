"""The log-probability of sentences under hierarchical softmax."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from i2v.machine import thread_count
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
    session_of = np.repeat(np.arange(len(sessions)), np.diff(offsets))

    def loss_of(centres: np.ndarray) -> np.ndarray:
        words, session = rows[centres], session_of[centres]
        places = centres[:, None] + steps  # (centres, window)
        inside = (places >= offsets[session, None]) & (places < offsets[session + 1, None])
        inputs, counted = vectors.take(rows.take(places, mode="clip"), 0), inside.astype(vectors.dtype)
        if job.model != "skip-gram":
            if job.model == "mean":
                counted /= np.maximum(counted.sum(1, keepdims=True), 1)
            inputs, counted = counted[:, None] @ inputs, np.ones_like(counted, shape=(len(words), 1))
        depths = np.arange(lengths[words].max())
        entries = paths.values.take(paths.offsets[words, None] + depths, mode="clip")  # (centres, depth)
        scores = nodes.take(entries >> 1, 0) @ inputs.transpose(0, 2, 1)  # (centres, depth, window)
        scores *= (2 * (entries & 1) - 1).astype(scores.dtype)[..., None]
        losses = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        return np.einsum("cdw,cw->cd", losses, counted).sum(1, where=depths < lengths[words, None])

    size = vectors.shape[1] * (len(steps) + lengths.max(initial=0) + 1)
    order = np.argsort(lengths[rows], kind="stable")  # so that a block's paths are about equally long
    blocks = (
        np.array_split(order, min(len(rows), 1 + len(rows) * size // _GATHERED_VALUES)) if len(rows) else []
    )
    with ThreadPoolExecutor(thread_count(job.workers)) as pool:
        losses = np.concatenate([[], *(pool.map if len(blocks) > 1 else map)(loss_of, blocks)])
    return (0 - np.bincount(session_of[order], losses, len(sessions))).astype(np.float32)
