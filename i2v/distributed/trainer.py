"""Epochs on a cluster, for the loop that one machine uses too. Here a lost worker's round is done again."""

import logging
import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

from i2v.distributed.cluster import Cluster, WorkerLostError
from i2v.distributed.crew import Crew
from i2v.distributed.rounds import plan_rounds
from i2v.distributed.shards import Shards
from i2v.distributed.tasks import Run
from i2v.distributed.weights import Weights
from i2v.errors import I2vError
from i2v.files import PathLike
from i2v.training import Progress, Schedule
from i2v.training.checkpoint import Checkpoint
from i2v.training.epochs import History

MOST_LOSSES = 5  # with no new round done between them
REPLACEMENT_SECONDS = 15  # to wait for a new worker, before the others take its shard

_log = logging.getLogger("i2v")


class ClusterTrainer:
    def __init__(self, cluster: Cluster, run: Run, shards: Shards) -> None:
        self.events = shards.events
        self.weights = Weights.zeros(run.settings, shards.n_rows)
        self.checkpoint: Checkpoint | None = None
        self._cluster, self._crew = cluster, Crew(cluster, run, shards, self.weights)
        self._rounds = plan_rounds(shards.events, shards.n_rows, len(shards.futures), run.settings)
        self._sums: dict[int, list[Progress]] = {}  # by round and shard
        self._fetched: int | None = None  # the version of `weights`
        self._attempt: Generator[None, None, None] | None = None
        self._losses = 0

    def run_epoch(self, schedule: Schedule, progress: Progress) -> Iterator[Progress]:
        """Yields a few times a second, with the end of the last merged round."""
        for step in self._rounds[self._version_at(progress) :]:
            started = time.perf_counter()
            for _ in self._reach(step.number + 1):
                yield progress
            sums = self._sums.pop(step.number)
            progress = replace(
                progress,
                position=step.end,
                seconds=progress.seconds + time.perf_counter() - started,
                **{
                    name: sum(getattr(own, name) for own in [progress, *sums])
                    for name in ("loss", "pairs", "events")
                },
            )
            yield progress
            if step.end == self.events:
                return

    def finish(self) -> Weights:
        while not self._fetch(len(self._rounds)):
            for _ in self._reach(len(self._rounds)):
                pass
        return self.weights

    def fetch(self, progress: Progress) -> bool:
        """Fill `weights` as they stood there, unless every replica has been lost."""
        version = self._version_at(progress)
        return version > 0 and self._fetch(version)

    def restored(self, progress: Progress) -> None:
        """`weights` have been filled from a checkpoint."""
        self._fetched = self._version_at(progress)

    def _version_at(self, progress: Progress) -> int:
        """The whole rounds before it. A checkpoint of another version of i2v may lie within a round."""
        return sum((step.epoch, step.end) <= (progress.epoch, progress.position) for step in self._rounds)

    def _reach(self, version: int) -> Iterator[None]:
        """Train until this many rounds are merged. If every replica was lost, that repeats earlier rounds."""
        while True:
            try:
                if (done := self._crew.muster(self._fall_back)) == version:
                    self._losses = 0
                    return
                self._attempt = self._crew.train(self._rounds[done], self._sums)
                yield from self._attempt
            except WorkerLostError as error:
                self._note(error)
                self._cluster.workers(self._crew.size, REPLACEMENT_SECONDS)

    def _note(self, loss: WorkerLostError) -> None:
        self._crew.forget()
        self._losses += 1
        if self._losses > MOST_LOSSES:
            raise I2vError(f"workers keep dying ({loss}): are they out of memory?") from None
        _log.warning("i2v: %s; its work will be done again", loss)

    def _fall_back(self) -> int:
        if self._fetched is None and self.checkpoint is not None:
            self.checkpoint.restore()
        return self._fetched or 0

    def _fetch(self, version: int) -> bool:
        if self._attempt is not None:
            self._attempt.close()  # a worker with one thread cannot send while it trains
        while self._fetched != version:
            self._fetched = None
            try:
                if not self._crew.download(version):
                    return False
                self._fetched = version
            except WorkerLostError as error:
                self._note(error)
        return True


class ClusterCheckpoint(Checkpoint):
    """The driver's file, so the machines need share no disk for it."""

    def __init__(self, path: PathLike, trainer: ClusterTrainer, identity: dict[str, Any]) -> None:
        super().__init__(path, list(trainer.weights.tables()), trainer.weights.met, identity)
        self._trainer = trainer

    def save(self, progress: Progress, history: History) -> None:
        if self._trainer.fetch(progress):
            super().save(progress, history)

    def restore(self) -> tuple[Progress, History]:
        progress, history = super().restore()
        self._trainer.restored(progress)
        return progress, history
