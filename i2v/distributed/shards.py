"""From parts with keys of their own to one vocabulary, and one shard of the corpus for each replica."""

from dataclasses import dataclass
from itertools import accumulate, groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from i2v.corpus import Sessions
from i2v.corpus.pieces import Piece, joined, piece_of
from i2v.distributed.cluster import Cluster, Future
from i2v.distributed.parts import Parts
from i2v.errors import InputError
from i2v.events.items import renumbered
from i2v.item2vec.fitting import nothing_to_learn
from i2v.item2vec.habits import SAMPLED_EVENTS
from i2v.keys import Keys

STRIPES = 16  # of the log in each shard, so that the shards go through time together

Tally = tuple[Keys, np.ndarray]  # and an int64 count for each


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Every key of the corpus, most frequent first. Token t has row t, if there are that many rows."""

    keys: Keys
    counts: np.ndarray  # int64 (keys)
    n_rows: int
    categories: np.ndarray | None  # int32 (keys)

    @property
    def rows(self) -> np.ndarray:
        rows = np.arange(len(self.keys), dtype=np.int32)
        rows[self.n_rows :] = -1
        return rows


class Stretch(NamedTuple):
    """Events of a part."""

    part: int
    start: int
    end: int


@dataclass
class Shards:
    vocabulary: Future
    futures: list[Future]  # of Sessions, with the vocabulary's keys
    homes: list[str]
    tail: Future  # of Sessions: the end of the log
    events: int
    n_keys: int
    n_rows: int


def make_shards(cluster: Cluster, parts: Parts, count: int, min_count: int) -> Shards:
    sizes = [extent.events for extent in parts.extents]
    if not any(sizes):
        raise InputError("there are no sessions")
    placed = list(zip(parts.futures, parts.homes, strict=True))
    tally = cluster.reduce(_add_tallies, [cluster.submit(_tally, part, near=home) for part, home in placed])
    has_pairs = any(extent.events > extent.sessions for extent in parts.extents)
    vocabulary = cluster.submit(_vocabulary, tally, min_count, has_pairs, parts.categories)
    numbers = [cluster.submit(_numbers, part, vocabulary, near=home) for part, home in placed]

    def assembled(stretches: list[Stretch], home: str) -> Future:
        pieces = []  # a task for each run of one part's stretches, since tasks cost more than small pieces
        for part, run in groupby(stretches or [Stretch(int(np.argmax(sizes)), 0, 0)], attrgetter("part")):
            spans = [(stretch.start, stretch.end) for stretch in run]
            pieces.append(
                cluster.submit(_pieces, parts.futures[part], numbers[part], spans, near=parts.homes[part])
            )
        return cluster.submit(_assemble, vocabulary, pieces, near=home)

    homes = cluster.spread(count)
    futures = [
        assembled(stripes(sizes, parts.in_order, index, count), home) for index, home in enumerate(homes)
    ]
    tail = assembled(_tail(sizes, parts.in_order), homes[0])
    n_keys, n_rows = cluster.result(cluster.submit(_size, vocabulary))
    return Shards(vocabulary, futures, homes, tail, sum(sizes), n_keys, n_rows)


def stripes(sizes: list[int], in_order: bool, shard: int, shards: int) -> list[Stretch]:
    """What a shard takes of parts with these numbers of events."""
    if in_order:
        cuts = [sum(sizes) * cut // (STRIPES * shards) for cut in range(STRIPES * shards + 1)]
        own = range(shard, STRIPES * shards, shards)
        return [stretch for cut in own for stretch in _between(sizes, cuts[cut], cuts[cut + 1])]
    return [
        Stretch(part, sizes[part] * stripe // STRIPES, sizes[part] * (stripe + 1) // STRIPES)
        for stripe in range(STRIPES)
        for part in range(shard, len(sizes), shards)
        if sizes[part]
    ]


def _between(sizes: list[int], start: int, end: int) -> list[Stretch]:
    """`start` and `end` count the events of all parts."""
    stretches = (
        Stretch(part, max(start - before, 0), min(end - before, size))
        for part, (size, before) in enumerate(zip(sizes, accumulate(sizes, initial=0), strict=False))
    )
    return [stretch for stretch in stretches if stretch.start < stretch.end]


def _tail(sizes: list[int], in_order: bool) -> list[Stretch]:
    total = sum(sizes)
    start = max(0, total - SAMPLED_EVENTS)
    if in_order:
        return _between(sizes, start, total)
    return [Stretch(part, size * start // total, size) for part, size in enumerate(sizes) if size]


def _tally(part: Sessions) -> Tally:
    return part.keys, part.counts


def _add_tallies(tallies: list[Tally]) -> Tally:
    """The keys stay in order of their first appearance."""
    keys = Keys()
    tokens = [keys.add(own) for own, _ in tallies]
    counts = np.zeros(len(keys), np.int64)
    for own, (_, own_counts) in zip(tokens, tallies, strict=True):
        counts[own] += own_counts
    return keys, counts


def _vocabulary(
    tally: Tally, min_count: int, has_pairs: bool, categories: tuple[Keys, np.ndarray] | None
) -> Vocabulary:
    keys, counts = tally
    if not (n_rows := int(np.count_nonzero(counts >= max(min_count, 1)))):
        raise InputError(f"no item occurs min_count={min_count} times")
    if not has_pairs:
        raise nothing_to_learn(keys)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    keys = keys.take(order)
    by_token = (
        None if categories is None else renumbered(np.append(categories[1], -1)[categories[0].find(keys)])
    )
    return Vocabulary(keys, counts[order], n_rows, by_token)


def _size(vocabulary: Vocabulary) -> tuple[int, int]:
    return len(vocabulary.keys), vocabulary.n_rows


def _numbers(part: Sessions, vocabulary: Vocabulary) -> np.ndarray:
    return vocabulary.keys.find(part.keys)


def _pieces(part: Sessions, numbers: np.ndarray, spans: list[tuple[int, int]]) -> list[Piece]:
    pieces = (piece_of(part, *span) for span in spans)
    return [piece | {"tokens": numbers.take(piece["tokens"])} for piece in pieces]


def _assemble(vocabulary: Vocabulary, runs: list[list[Piece]]) -> Sessions:
    return joined(vocabulary.keys, [piece for run in runs for piece in run], vocabulary.categories)


def sessions_between(shard: Sessions, start: int = 0, end: int | None = None) -> Sessions:
    """In arrays that the trainer can borrow, wherever the shard came from."""
    return Sessions(shard.keys, categories=shard.categories, **piece_of(shard, start, end))
