"""What a model counts beside its vectors: each shard counts its own, and the counts are added."""

import sys
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np

from i2v.corpus import Sessions
from i2v.covisits import WIDTH, Covisits
from i2v.distributed.cluster import Cluster, Future
from i2v.distributed.shards import Shards, Vocabulary, sessions_between
from i2v.distributed.tasks import worker_threads
from i2v.item2vec.habits import Habits, count_events
from i2v.item2vec.job import baskets_of
from i2v.item2vec.trend import Sample, Trend
from i2v.items import Items

_LISTED_AT_MOST = 1 << 25  # co-visitations of a shard, unless the model itself lists more


def on_each(cluster: Cluster, shards: Shards, function: Any, *args: Any) -> list[Future]:
    placed = zip(shards.futures, shards.homes, strict=True)
    return [cluster.submit(function, shard, shards.vocabulary, *args, near=home) for shard, home in placed]


def count_items(cluster: Cluster, shards: Shards) -> Items:
    """None of them is learned yet."""
    items = cluster.result(cluster.reduce(_add_items, on_each(cluster, shards, _items)))
    return Items.from_arrays({name: np.array(array) for name, array in items.arrays().items()})


def _items(shard: Sessions, vocabulary: Vocabulary) -> Items:
    zeros = np.zeros(vocabulary.n_rows, np.int64)
    keys = vocabulary.keys.take(np.arange(vocabulary.n_rows))
    return Items(keys, zeros, zeros, zeros != 0, None).extended(sessions_between(shard), sys.maxsize)[0]


def _add_items(shares: list[Items]) -> Items:
    def combined(name: str, rule: np.ufunc) -> Any:
        arrays = [getattr(items, name) for items in shares]
        return None if arrays[0] is None else reduce(rule, arrays)

    rules = {"counts": np.add, "support": np.add, "last_seen": np.maximum}
    return replace(shares[0], **{name: combined(name, rule) for name, rule in rules.items()})


def learn_habits(cluster: Cluster, shards: Shards, context: str) -> Habits:
    habits = cluster.submit(_habits, shards.tail, context)
    events = cluster.results(on_each(cluster, shards, _events, context))
    return replace(cluster.result(habits), events=np.sum(events, axis=0))


def _habits(tail: Sessions, context: str) -> Habits:
    return Habits.learn(tail := sessions_between(tail), baskets_of(tail, context))


def _events(shard: Sessions, vocabulary: Vocabulary, context: str) -> np.ndarray:
    return count_events(shard, baskets_of(shard, context))


def learn_trend(cluster: Cluster, shards: Shards) -> Trend | None:
    """For a log with times."""
    rule: Trend | None = cluster.result(cluster.submit(Trend.chosen, on_each(cluster, shards, _sample)))
    if rule is None:
        return None
    recent = cluster.result(cluster.reduce(sum, on_each(cluster, shards, _recent_events, rule)))
    return replace(rule, recent=recent.astype(np.float32))


def _sample(shard: Sessions, vocabulary: Vocabulary) -> Sample:
    return Sample.of(shard, vocabulary.counts)


def _recent_events(shard: Sessions, vocabulary: Vocabulary, rule: Trend) -> np.ndarray:
    return rule.recent_events(shard, rule.now)[: vocabulary.n_rows]


def count_covisits(cluster: Cluster, shards: Shards, settings: SimpleNamespace, backward: float) -> Covisits:
    """Each worker merges all shards' lists for some of the rows."""
    lists = list(zip(on_each(cluster, shards, _covisits, settings, backward), shards.homes, strict=True))
    cuts = [shards.n_rows * cut // len(lists) for cut in range(len(lists) + 1)]
    merged = [
        cluster.submit(_merged, [cluster.submit(_rows, own, *rows, near=at) for own, at in lists], near=home)
        for rows, home in zip(pairwise(cuts), shards.homes, strict=True)
    ]
    del lists
    return Covisits(*map(np.concatenate, zip(*map(_arrays, cluster.results(merged)), strict=True)))


def _covisits(
    shard: Sessions, vocabulary: Vocabulary, settings: SimpleNamespace, backward: float
) -> Covisits:
    shard, threads = sessions_between(shard), worker_threads(settings)
    baskets = baskets_of(shard, settings.context)
    # A partner that is weak in every shard may be strong in their sum, so lists are longer if that is cheap.
    width = min(4 * WIDTH, max(WIDTH, _LISTED_AT_MOST // vocabulary.n_rows))
    return Covisits.count(shard, vocabulary.rows, vocabulary.n_rows, baskets, backward, threads, width)


def _arrays(lists: Covisits) -> tuple[np.ndarray, ...]:
    return lists.neighbours, lists.shares, lists.totals


def _rows(lists: Covisits, first: int, end: int) -> Covisits:
    return Covisits(*(array[first:end] for array in _arrays(lists)))


def _merged(lists: list[Covisits]) -> Covisits:
    merged = reduce(Covisits.merged, lists)
    return Covisits(merged.neighbours[:, :WIDTH].copy(), merged.shares[:, :WIDTH].copy(), merged.totals)
