"""The log-probability of sentences under hierarchical softmax."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from i2v._search import TreeLosses
from i2v.machine import thread_count
from i2v.training import Job
from i2v.training.layout import instruction_set

_PRODUCTS_AT_ONCE = 1 << 21  # for each node of a path: about a millisecond in all


def log_probabilities(job: Job) -> np.ndarray:
    """For each session, the sum over its known words and their whole windows."""
    assert job.tree is not None
    sessions, vectors = job.sessions, job.inputs.values
    rows = job.rows[sessions.tokens]
    offsets = np.searchsorted(np.flatnonzero(rows >= 0), sessions.offsets)
    rows, lengths = rows[rows >= 0], np.diff(offsets)
    kernel = instruction_set().encode()
    tree = TreeLosses(rows, offsets, vectors, job.tree.values, job.paths, job.window, job.model, kernel)
    window = min(2 * job.window, int(lengths.max(initial=0)))
    step = 1 + _PRODUCTS_AT_ONCE // max(1, window * vectors.shape[1])
    begins = range(0, len(rows), step)
    ends = [*begins[1:], len(rows)]
    with ThreadPoolExecutor(thread_count(job.workers)) as pool:
        losses = np.concatenate([[], *(pool.map if len(begins) > 1 else map)(tree.of, begins, ends)])
    return (0 - np.bincount(np.repeat(np.arange(len(lengths)), lengths), losses, len(lengths))).astype(
        np.float32
    )
