"""A worker's copy of the model. Its version is the number of rounds that are merged into it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from i2v import _core
from i2v.corpus import Sessions
from i2v.distributed.rounds import Round
from i2v.distributed.shards import Vocabulary, sessions_between
from i2v.distributed.weights import Weights
from i2v.item2vec.fitting import first_tables
from i2v.item2vec.job import make_job
from i2v.training import Job, Progress, Trainer

EMPTY = -1  # the version of a replica that holds no model


class Changes(NamedTuple):
    """Those of the rows that one worker merges."""

    records: list[list[np.ndarray]]  # by block: of the input and of the context table
    met: np.ndarray  # int32: rows that have now been trained with a different one


class Replica:
    def __init__(self, settings: SimpleNamespace, n_rows: int, threads: int) -> None:
        self.version = EMPTY
        self.start = Weights.zeros(settings, n_rows)  # as at the last merge: the same bits on every worker
        self._trained = Weights.zeros(settings, n_rows)
        self._in_step = False  # the two are equal
        self._settings, self._threads = settings, threads

    def begin(self) -> None:
        self.start = Weights.zeros(self._settings, n_rows := len(self.start.met))
        inputs, context = first_tables(self._settings, n_rows, self._settings.seed, self._threads)
        self.start = replace(self.start, inputs=inputs, context=context)
        self.version, self._in_step = 0, False

    def load(self, block: list[np.ndarray], rows: slice) -> None:
        self.version, self._in_step = EMPTY, False
        self.start.fill(block, rows)

    def train(self, step: Round, index: int, shard: Sessions, vocabulary: Vocabulary) -> Iterator[Progress]:
        """A round of the shard with this index. It starts from the last merge, whatever was trained since."""
        if not self._in_step:
            self._map(lambda rows: self._trained.fill(self.start.block(rows), rows), self.start.blocks())
        self._in_step = False
        sessions = sessions_between(shard, *step.events_of(len(shard.tokens)))
        if len(sessions.tokens):
            job = replace(job_of(self._settings, sessions, vocabulary, self._trained), workers=self._threads)
            yield from Trainer(job).run_epoch(step.schedule(self._settings, index), Progress())

    def changes(self, mergers: int) -> list[Changes]:
        """Blocks are dealt out in turn, since frequent items come first and change most."""

        def pack(rows: slice) -> list[np.ndarray]:
            tables = zip(self.start.tables(), self._trained.tables(), strict=True)
            return [_core.pack_changes(start, trained, rows.start, rows.stop) for start, trained in tables]

        packed = self._map(pack, self.start.blocks(at_least=4 * mergers))
        met = np.flatnonzero(self._trained.met & ~self.start.met).astype(np.int32)
        return [Changes(packed[merger::mergers], met[met % mergers == merger]) for merger in range(mergers)]

    def merged(self, changes: list[Changes]) -> Changes:
        """`changes` has an entry for each shard."""

        def merge(block: tuple[list[np.ndarray], ...]) -> list[np.ndarray]:
            tables = enumerate(self.start.tables())
            return [_core.merge_changes([own[index] for own in block], table) for index, table in tables]

        records = self._map(merge, zip(*(own.records for own in changes), strict=True))
        return Changes(records, np.concatenate([own.met for own in changes]))

    def apply(self, merged: list[Changes]) -> None:
        """`merged` has an entry for each merger, and names every row that this replica has changed."""

        def move(block: list[np.ndarray]) -> None:
            for arguments in zip(block, self.start.tables(), self._trained.tables(), strict=True):
                _core.apply_changes(*arguments)

        version, self.version = self.version, EMPTY
        self._map(move, [block for changes in merged for block in changes.records])
        for changes in merged:
            self.start.met[changes.met] = self._trained.met[changes.met] = True
        self.version, self._in_step = version + 1, True

    def _map(self, function: Callable[[Any], Any], blocks: Iterable[Any]) -> list[Any]:
        if self._threads == 1:
            return list(map(function, blocks))
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(function, blocks))


def job_of(settings: SimpleNamespace, sessions: Sessions, vocabulary: Vocabulary, weights: Weights) -> Job:
    counts = vocabulary.counts[: vocabulary.n_rows]
    return make_job(settings, sessions, vocabulary.rows, counts, weights.tables(), weights.met, None)
