"""The steps of a fit: vocabulary, tables, epochs, co-visitations, final vectors."""

import warnings
from types import SimpleNamespace
from typing import Any

import numpy as np

from i2v import _core
from i2v.corpus import Sessions
from i2v.covisits import WIDTH, Covisits, reversibility
from i2v.errors import InputError
from i2v.files import PathLike
from i2v.item2vec.job import make_job
from i2v.item2vec.state import State
from i2v.items import Items
from i2v.machine import require_memory, thread_count
from i2v.store import VectorStore
from i2v.tables import aligned_zeros
from i2v.training import Schedule, Table
from i2v.training.checkpoint import Checkpoint
from i2v.training.epochs import run_epochs
from i2v.training.trainer import derive_seed

START_LENGTH = 0.8
_NOT_IN_RESULT = ("workers", "progress")
_OTHER_BYTES = 6 * WIDTH + 100  # for each item, beside its two rows


def model_bytes(items: int, vector_size: int) -> int:
    """About what a model takes, in memory and on disk."""
    return items * (2 * 4 * vector_size + _OTHER_BYTES)


def fit(settings: SimpleNamespace, sessions: Sessions, catalog: Any, checkpoint: PathLike | None) -> State:
    items, rows = Items.none().extended(sessions, settings.min_count)
    if len(sessions.tokens) <= len(sessions) and np.diff(sessions.offsets).max() < 2:
        example = sessions.keys.tolist([0])[0]
        raise InputError(f"no session has two events, so there is nothing to learn; one is [{example!r:.80}]")
    require_memory(
        model_bytes(len(items), settings.vector_size),
        f"a model of {len(items):,} items with vector_size {settings.vector_size}",
    )
    threads = thread_count(settings.workers)
    inputs, context = _first_tables(settings, len(items), threads)
    squares = np.zeros((2, len(items)), np.float32) if settings.optimizer == "adagrad" else None
    tables = [
        Table(values, None if squares is None else squares[i]) for i, values in enumerate((inputs, context))
    ]
    job = make_job(settings, sessions, rows, items.counts, (tables[0], tables[1]), items.learned, catalog)
    baskets = job.baskets
    recorded = {name: value for name, value in vars(settings).items() if name not in _NOT_IN_RESULT}
    history = run_epochs(
        job,
        Schedule(settings.epochs, settings.alpha, settings.min_alpha, settings.seed),
        settings.progress,
        None if checkpoint is None else Checkpoint(checkpoint, job, recorded),
    )
    del job
    if not items.learned.any():
        warnings.warn(
            "no item was trained beside a different one, so none has a learned vector", stacklevel=3
        )

    covisits = Covisits.count(sessions, rows, len(items), baskets, reversibility(sessions), threads)
    unlearned = np.flatnonzero(~items.learned)
    inputs[unlearned] = context[unlearned] = 0
    if settings.add_context:
        inputs += context
    if settings.smoothing:
        covisits.smooth(inputs, settings.smoothing, threads)
    return State(VectorStore(items, inputs), context, squares, covisits, recorded, history)


def _first_tables(settings: SimpleNamespace, n_rows: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """word2vec starts with small inputs and zero contexts. Where the two will be added, they start equal and
    longer, so that two items resemble each other as soon as they have met."""
    size, seed = settings.vector_size, derive_seed(settings.seed, "start")
    scales = (START_LENGTH * (3 / size) ** 0.5,) * 2 if settings.add_context else (1 / size, 0)
    inputs, context = aligned_zeros((n_rows, size)), aligned_zeros((n_rows, size))
    for table, scale in zip((inputs, context), scales, strict=True):
        _core.fill_uniform(table, 0, scale, seed, threads)
    return inputs, context
