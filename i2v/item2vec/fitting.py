"""The steps of a fit or an update: vocabulary, tables, epochs, co-visitations, final vectors."""

import warnings
from dataclasses import replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from i2v import _core
from i2v.corpus import Sessions
from i2v.covisits import WIDTH, Covisits
from i2v.errors import InputError
from i2v.files import PathLike
from i2v.filters import other_spelling
from i2v.item2vec.habits import Habits
from i2v.item2vec.job import baskets_of, make_job
from i2v.item2vec.state import State
from i2v.item2vec.trend import Trend
from i2v.items import Items
from i2v.keys import Keys
from i2v.machine import require_memory, thread_count
from i2v.store import VectorStore
from i2v.tables import aligned_zeros
from i2v.training import Job, Schedule, Table, Trainer
from i2v.training.checkpoint import Checkpoint, describe_data
from i2v.training.epochs import History, run_epochs
from i2v.training.trainer import derive_seed

if TYPE_CHECKING:
    from i2v.content.training import TowerTraining
    from i2v.item2vec.cold import ColdStart

Tables = tuple[np.ndarray, np.ndarray]  # input and context

START_LENGTH = 0.8
CONTENT_SHARE = (
    0.5  # of a cold item's vector stays when it is trained: about the part that content has in a fit
)
_FIXED_BY_FIT = ("vector_size", "optimizer", "add_context", "covisits")
_CHECKED_KEYS = 1000  # the most frequent new ones
_NOT_IN_RESULT = ("workers", "progress", "content")  # a checkpoint knows the last by its features
_OTHER_BYTES = 6 * WIDTH + 100  # for each item, beside its two rows


def model_bytes(items: int, vector_size: int) -> int:
    """About what a model takes, in memory and on disk."""
    return items * (2 * 4 * vector_size + _OTHER_BYTES)


def fit(settings: SimpleNamespace, sessions: Sessions, catalog: Any, checkpoint: PathLike | None) -> State:
    items, rows = Items.none().extended(sessions, settings.min_count)
    if len(sessions.tokens) <= len(sessions) and np.diff(sessions.offsets).max() < 2:
        raise nothing_to_learn(sessions.keys)
    cold = None
    if _uses_content(settings, catalog):
        from i2v.item2vec.cold import ColdStart  # which loads SciPy and Arrow

        cold = ColdStart(settings, items, catalog)
        items = cold.items
    state = _train(settings, sessions, items, rows, catalog, checkpoint, None, cold)
    warn_if_unlearned(items)
    return state


def _uses_content(settings: SimpleNamespace, catalog: Any) -> bool:
    """Unless told, not of a catalog that was read only for the column of category negatives."""
    if catalog is None or settings.content is not None:
        return catalog is not None and settings.content
    return settings.category is None or len(getattr(catalog, "columns", ())) > 1


def nothing_to_learn(keys: Keys) -> InputError:
    example = keys.tolist([0])[0]
    return InputError(f"no session has two events, so there is nothing to learn; one is [{example!r:.80}]")


def warn_if_unlearned(items: Items) -> None:
    if not items.learned.any():
        warnings.warn(
            "no item was trained beside a different one, so none has a learned vector", stacklevel=4
        )


def require_room(items: int, vector_size: int) -> None:
    require_memory(
        model_bytes(items, vector_size), f"a model of {items:,} items with vector_size {vector_size}"
    )


def recorded_settings(settings: SimpleNamespace) -> dict[str, Any]:
    """Those that affect the result."""
    return {name: value for name, value in vars(settings).items() if name not in _NOT_IN_RESULT}


def update(settings: SimpleNamespace, sessions: Sessions, catalog: Any, old: State) -> State:
    """A new State, which shares no array that training writes with the old one."""
    for name in _FIXED_BY_FIT:
        if (value := getattr(settings, name)) != old.trained_with[name]:
            raise InputError(
                f"the model was trained with {name}={old.trained_with[name]!r}: {value!r} needs a new fit"
            )
    if not len(sessions.tokens):
        raise InputError("there are no sessions")
    if (
        catalog is not None
        and settings.content is not False
        and (settings.content or old.tower or not settings.category)
    ):
        from i2v.item2vec.cold import with_items

        old = with_items(old, catalog, thread_count(settings.workers))
    known = old.store.items
    items, rows = known.extended(sessions, settings.min_count)
    new = np.flatnonzero((rows < 0) | (rows >= len(known)))
    for key in sessions.keys.tolist(new[np.argsort(-sessions.counts[new])[:_CHECKED_KEYS]]):
        if (twin := other_spelling(known, key)) is not None and sessions.keys.find([twin])[0] < 0:
            raise InputError(
                f"the sessions have the key {key!r} where the model has {twin!r}: "
                "give the ids the type that they had in training"
            )
    untrained = replace(items, learned=items.trained, placed=None)
    return _train(settings, sessions, untrained, rows, catalog, None, old, None)


def _train(
    settings: SimpleNamespace,
    sessions: Sessions,
    items: Items,
    rows: np.ndarray,
    catalog: Any,
    checkpoint: PathLike | None,
    old: State | None,
    cold: "ColdStart | None",
) -> State:
    """`items` has counted the sessions already. Only the rows of their items change."""
    require_room(len(items), settings.vector_size)
    threads = thread_count(settings.workers)
    history = [] if old is None else old.history
    seed = settings.seed if old is None else derive_seed(settings.seed, "update", len(history))
    new_share = np.zeros(len(items), np.float32)  # of each row's events
    counted = (rows >= 0) & (sessions.counts > 0)
    new_share[rows[counted]] = sessions.counts[counted] / items.counts[rows[counted]]
    present = new_share > 0

    # Before the tables exist, so that these samples add nothing to the peak of memory.
    baskets = baskets_of(sessions, settings.context)
    habits = Habits.learn(sessions, baskets, None if old is None else old.habits, threads)
    if old is None:
        trend = Trend.learn(sessions, rows, len(items))
        inputs, context = first_tables(settings, len(items), seed, threads)
    else:
        trend = old.trend and old.trend.extended(sessions, rows, len(items))
        inputs, context = _carried_tables(settings, old, present, items.learned, seed, threads)
        new_share[present & ~items.learned] = 1
    squares = np.zeros((2, len(items)), np.float32) if settings.optimizer == "adagrad" else None
    if squares is not None and old is not None and old.squares is not None:
        squares[:, : len(old.context)] = old.squares * old.store.items.trained

    # Absent items serve as negatives but stay put: nothing here would pull them back.
    locks = None if old is None or present.all() else present.astype(np.float32)
    tables = (
        Table(inputs, None if squares is None else squares[0]),
        Table(context, None if squares is None else squares[1], locks),
    )
    job = make_job(settings, sessions, rows, items.counts, tables, items.learned, catalog)
    training = None if cold is None else cold.training
    epochs = _run(job, training, settings, seed, checkpoint)
    del job
    history = history + [epoch | {"epoch": len(history) + epoch["epoch"]} for epoch in epochs]

    covisits = Covisits.none(len(items))
    if settings.covisits:
        covisits = Covisits.count(sessions, rows, len(items), baskets, habits.backward[0], threads)
    if old is not None:
        covisits = old.covisits.merged(covisits)
    if training is not None:
        training.add_content(inputs, threads)
    placed = np.flatnonzero([] if old is None or old.store.items.placed is None else old.store.items.placed)
    if old is not None:
        warmed, placed = placed[items.learned[placed]], placed[~items.learned[placed]]
        inputs[warmed] += CONTENT_SHARE * old.store.vectors[warmed]
    finish_vectors(settings, (inputs, context), items.learned, covisits, new_share, threads)
    tower, summary = (None, {}) if old is None else (old.tower, old.catalog_summary)
    if old is not None:
        inputs[placed], items = old.store.vectors[placed], items.with_placed(placed)
    elif cold is not None:
        items, tower, summary = cold.finish(inputs)
    store = VectorStore(items, inputs)
    recorded = recorded_settings(settings)
    return State(store, context, squares, covisits, habits, trend, recorded, history, tower, summary)


def _run(
    job: Job, training: "TowerTraining | None", settings: SimpleNamespace, seed: int, path: PathLike | None
) -> History:
    job = job if training is None else replace(job, content=training.content)
    checkpoint = None
    if path is not None:
        tables = job.tables() + ([] if training is None else [Table(training.field_weights)])
        checkpoint = Checkpoint(path, tables, job.met, recorded_settings(settings) | describe_data(job))
    schedule = Schedule(settings.epochs, settings.alpha, settings.min_alpha, seed)
    runner = Trainer(job) if training is None else training.start(job)
    return run_epochs(runner, schedule, settings.progress, checkpoint)


def finish_vectors(
    settings: SimpleNamespace,
    tables: Tables,
    learned: np.ndarray,
    covisits: Covisits,
    new_share: np.ndarray,
    threads: int,
) -> None:
    """Turn the trained inputs into the model's vectors, in place. `new_share` is of each row's events."""
    inputs, context = tables
    unlearned = np.flatnonzero(~learned)
    inputs[unlearned] = context[unlearned] = 0
    if settings.add_context:
        np.add(inputs, context, out=inputs, where=True if new_share.all() else new_share[:, None] > 0)
    if settings.smoothing:  # an old vector has been smoothed for its old events
        covisits.smooth(inputs, settings.smoothing * new_share, threads)


def first_tables(settings: SimpleNamespace, n_rows: int, seed: int, threads: int) -> Tables:
    """word2vec starts with small inputs and zero contexts. Where the two will be added, they start equal and
    longer, so that two items resemble each other as soon as they have met."""
    size = settings.vector_size
    scales = (START_LENGTH * (3 / size) ** 0.5,) * 2 if settings.add_context else (1 / size, 0)
    inputs, context = aligned_zeros((n_rows, size)), aligned_zeros((n_rows, size))
    for table, scale in zip((inputs, context), scales, strict=True):
        _core.fill_uniform(table, 0, scale, derive_seed(seed, "start"), threads)
    return inputs, context


def _carried_tables(
    settings: SimpleNamespace, old: State, present: np.ndarray, learned: np.ndarray, seed: int, threads: int
) -> Tables:
    """Longer copies of the old tables. An absent item's input is never read, so it keeps its final vector."""
    inputs, context = (aligned_zeros((len(present), settings.vector_size)) for _ in range(2))
    inputs[: len(old.context)], context[: len(old.context)] = old.store.vectors, old.context
    if settings.add_context:
        np.subtract(inputs, context, out=inputs, where=present[:, None])
    if len(fresh := np.flatnonzero(present & ~learned)):
        inputs[fresh], context[fresh] = first_tables(settings, len(fresh), seed, threads)
    return inputs, context
