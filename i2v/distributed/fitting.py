"""A fit on a cluster, from the checks to the model."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from types import SimpleNamespace
from typing import Any

import numpy as np

from i2v._core import THREAD_LIMIT
from i2v.corpus import Sessions
from i2v.covisits import Covisits
from i2v.distributed import statistics, tasks
from i2v.distributed.cluster import Cluster, connect, require_dask
from i2v.distributed.replica import job_of
from i2v.distributed.shards import Shards, Vocabulary, make_shards, sessions_between
from i2v.distributed.sources import Source, source_of
from i2v.distributed.trainer import ClusterCheckpoint, ClusterTrainer
from i2v.distributed.weights import Weights, replica_bytes
from i2v.errors import InputError
from i2v.events.items import case_twins
from i2v.exclusive import changing
from i2v.files import PathLike, require_writable
from i2v.item2vec import Item2Vec, fitting
from i2v.item2vec.state import State
from i2v.machine import require_memory, thread_count
from i2v.store import VectorStore
from i2v.training import Schedule
from i2v.training.checkpoint import describe_data
from i2v.training.epochs import run_epochs


@dataclass(frozen=True)
class Corpus:
    """What the workers have read."""

    sessions: int
    baskets: int
    events: int
    purchases: int
    keys: int
    items: int  # the keys that occur `min_count` times
    summary: dict[str, Any]  # as that of Sessions


def fit(
    model: Item2Vec,
    sessions: Any,
    workers: int | None = None,
    client: Any = None,
    *,
    catalog: Any = None,
    checkpoint: PathLike | None = None,
    on_read: Callable[[Corpus], None] | None = None,
    **reading: Any,
) -> Item2Vec:
    """Train the model from scratch on a Dask cluster, and return it. If that fails, it stays as it was.

    Args:
        model: Its own `workers` setting is the number of threads on each worker: by default, the worker's.
        sessions: Files (a path, glob or folder, or several) that every machine sees at the same paths, or a
            Dask DataFrame of events, or a Dask Bag or Series of sessions: the workers read these themselves.
            Anything else that `Item2Vec.fit` or `read_events` takes is read here, and sent to them.
        workers: The number of shards, each trained by one worker. By default the client's workers, or
            without a client this machine's cores.
        client: A `distributed.Client`, or the address of a scheduler. Without one, `workers` processes are
            started on this machine, on loopback only, and stopped at the end.
        catalog: Not supported across machines, and refused.
        checkpoint: As for `Item2Vec.fit`. Only this machine reads and writes it.
        on_read: Called before training, with the account of what was read.
        **reading: The options of `read_events` if they include `item`, and else those of `read_sessions`.
    """
    require_dask()
    _refuse_unsupported(model, workers, catalog)
    if checkpoint is not None:
        require_writable(checkpoint)
    source = source_of(sessions, reading)
    _try_settings(model.resolved(1), source)
    with connect(client, workers, model.workers) as cluster:
        software = tasks.software(model.deterministic)
        _check_workers(cluster, tasks.require_software, software, model.deterministic)
        shards, corpus = _read(cluster, source, int(workers or len(cluster.workers())), model.min_count)
        if on_read is not None:
            on_read(corpus)
        run = tasks.Run(os.urandom(8).hex(), model.resolved(shards.events), shards.n_rows, software)
        _require_memory(cluster, run, shards)
        trainer = ClusterTrainer(cluster, run, shards)
        if checkpoint is not None:
            trainer.checkpoint = ClusterCheckpoint(
                checkpoint, trainer, _identity(cluster, shards, run.settings)
            )
        finish = _train(cluster, shards, trainer, run.settings)
    with changing(model):
        model._adopt(state := finish())
    fitting.warn_if_unlearned(state.store.items)
    return model


def _refuse_unsupported(model: Any, workers: Any, catalog: Any) -> None:
    if not isinstance(model, Item2Vec):
        raise InputError(f"only Item2Vec trains on a cluster, not {type(model).__name__}")
    if workers is not None and not (
        isinstance(workers, Integral) and not isinstance(workers, bool) and 1 <= int(workers) <= THREAD_LIMIT
    ):
        raise InputError(f"workers must be a whole number from 1 to {THREAD_LIMIT:,}, not {workers!r:.60}")
    if catalog is not None or model.category is not None or model.content:
        raise InputError(
            "a catalog is not supported across machines; category negatives can use a column of the log"
        )


def _try_settings(settings: SimpleNamespace, source: Source) -> None:
    """Settings that need a column which the log lacks are refused now, and not by the first round."""
    example = source.example()
    vocabulary = Vocabulary(example.keys, example.counts, len(example.keys), example.categories)
    job_of(settings, example, vocabulary, Weights.zeros(settings, vocabulary.n_rows))


def _check_workers(cluster: Cluster, check: Callable[..., None], *args: Any) -> None:
    cluster.results([cluster.submit(check, *args, near=worker) for worker in cluster.workers()])


def _read(cluster: Cluster, source: Source, count: int, min_count: int) -> tuple[Shards, Corpus]:
    parts = source.read(cluster, count)
    shards = make_shards(cluster, parts, count, min_count)
    if not parts.in_order:  # an event log, whose summary notes ids that differ only in case
        parts.summary |= cluster.result(cluster.submit(_case_twins, shards.vocabulary))
    sums = {
        name: sum(getattr(part, name) for part in parts.extents)
        for name in ("sessions", "baskets", "purchases")
    }
    return shards, Corpus(
        events=shards.events, keys=shards.n_keys, items=shards.n_rows, summary=parts.summary, **sums
    )


def _case_twins(vocabulary: Vocabulary) -> dict[str, Any]:
    return case_twins(vocabulary.keys)


def _require_memory(cluster: Cluster, run: tasks.Run, shards: Shards) -> None:
    size = run.settings.vector_size
    fitting.require_room(run.n_rows, size)
    if cluster.is_local:
        replicas = len(shards.homes)
        require_memory(
            fitting.model_bytes(run.n_rows, size) + replicas * replica_bytes(run.n_rows, size),
            f"a model of {run.n_rows:,} items with {replicas} replicas on this machine",
        )
    _check_workers(cluster, tasks.require_worker_memory, run)


def _identity(cluster: Cluster, shards: Shards, settings: SimpleNamespace) -> dict[str, Any]:
    described = cluster.results(statistics.on_each(cluster, shards, _describe, settings))
    identity = {"the number of shards": len(described)} | fitting.recorded_settings(settings) | described[0]
    for name in described[0]:
        if name.endswith(" digest"):
            identity[name] = hashlib.sha256("".join(own[name] for own in described).encode()).hexdigest()
    return identity | {"the number of events": shards.events}


def _describe(shard: Sessions, vocabulary: Vocabulary, settings: SimpleNamespace) -> dict[str, Any]:
    return describe_data(job_of(settings, sessions_between(shard), vocabulary, Weights.zeros(settings, 0)))


def _train(
    cluster: Cluster, shards: Shards, trainer: ClusterTrainer, settings: SimpleNamespace
) -> Callable[[], State]:
    """Returns the last step, which needs the cluster no more."""
    items = statistics.count_items(cluster, shards)
    habits = statistics.learn_habits(cluster, shards, settings.context)
    trend = None if items.last_seen is None else statistics.learn_trend(cluster, shards)
    schedule = Schedule(settings.epochs, settings.alpha, settings.min_alpha, settings.seed)
    history = run_epochs(trainer, schedule, settings.progress, trainer.checkpoint)
    weights = trainer.finish()
    covisits = Covisits.none(len(items))
    if settings.covisits:
        covisits = statistics.count_covisits(cluster, shards, settings, habits.backward[0])

    def finish() -> State:
        items.learned[:] = weights.met
        tables, all_new = (weights.inputs, weights.context), np.ones(len(items), np.float32)
        fitting.finish_vectors(settings, tables, items.learned, covisits, all_new, thread_count())
        store, recorded = VectorStore(items, weights.inputs), fitting.recorded_settings(settings)
        return State(store, weights.context, weights.squares, covisits, habits, trend, recorded, history)

    return finish
