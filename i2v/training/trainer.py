"""Running a job, in slices short enough that Ctrl-C and progress bars get their turn."""

import hashlib
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from i2v import _core
from i2v.errors import InputError
from i2v.tables import aligned_zeros
from i2v.training.job import Job, Lists, Table
from i2v.training.layout import lay_out

SLICE_SECONDS = 0.2


def derive_seed(seed: int, *purpose: object) -> int:
    """64 bits that depend on a seed of any size and on what they are for."""
    text = " ".join(map(str, (int(seed), *purpose)))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


@dataclass(frozen=True)
class Schedule:
    """Epochs over which the learning rate moves linearly."""

    epochs: int
    start_rate: float
    end_rate: float
    seed: int

    def __post_init__(self) -> None:
        if not (math.isfinite(self.start_rate) and math.isfinite(self.end_rate)):
            raise InputError(f"learning rates must be finite, not {self.start_rate} and {self.end_rate}")

    def rate(self, epoch: int) -> float:
        """The rate as this epoch, counted from 0, begins."""
        return self.start_rate + (self.end_rate - self.start_rate) * epoch / self.epochs


@dataclass(frozen=True)
class Progress:
    """A place in a schedule from which training can go on, and the sums of its epoch so far."""

    epoch: int = 0
    position: int = 0  # events of the corpus passed in this epoch
    loss: float = 0.0
    pairs: float = 0.0
    events: int = 0  # those that survived the vocabulary and subsampling
    seconds: float = 0.0


class Trainer:
    """Checks a job once, and borrows its arrays for as long as it lives."""

    def __init__(self, job: Job) -> None:
        self.events = len(job.sessions.tokens)
        self._native = _core.Trainer(job, lay_out(job))

    def run_epoch(self, schedule: Schedule, progress: Progress) -> Iterator[Progress]:
        """Train the rest of an epoch. Yields, with no thread running, after each slice of it."""
        epoch = progress.epoch
        plan = derive_seed(schedule.seed, "epoch", epoch), schedule.rate(epoch), schedule.rate(epoch + 1)
        while True:
            started = time.perf_counter()
            so_far = progress.loss, progress.pairs, progress.events
            position, sums = self._native.run(*plan, SLICE_SECONDS, progress.position, so_far)
            if not math.isfinite(sums[0]):
                raise InputError("the loss is not finite: the vectors hold NaN or huge values")
            progress = Progress(epoch, position, *sums, progress.seconds + time.perf_counter() - started)
            yield progress
            if position == self.events:
                return


def infer_tags(job: Job, schedule: Schedule) -> np.ndarray:
    """A vector for each session, as its one tag, with the job's tables frozen.

    Each depends on that session's events, the tables and the schedule alone.
    """
    n = len(job.sessions)
    vectors = aligned_zeros((n, job.inputs.values.shape[1]))
    changes: dict[str, Any] = {
        "inputs": Table(job.inputs.values, frozen=True),
        "outputs": job.outputs and Table(job.outputs.values, frozen=True),
        "tree": job.tree and Table(job.tree.values, frozen=True),
        "model": "none" if job.tags_predict else job.model,
        "tag_table": Table(vectors),
        "tags": Lists(np.arange(n + 1, dtype=np.int64), np.arange(n, dtype=np.int32)),
        "wants_loss": False,
    }
    job = Job(**vars(job) | changes)  # `replace` would add a twentieth to the time of one short document
    native = _core.Trainer(job, lay_out(job, inference=True))
    plan = derive_seed(schedule.seed, "inference"), schedule.start_rate, schedule.end_rate
    session = 0
    while session < n:
        session = native.infer(*plan, schedule.epochs, SLICE_SECONDS, session)
    return vectors
