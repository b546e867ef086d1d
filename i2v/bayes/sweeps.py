"""Coordinate ascent on the evidence lower bound (ELBO) of Bayesian skip-gram."""

import math
import time
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

from i2v import _core
from i2v._bayes import Pairs
from i2v.bayes.arrays import padded
from i2v.bayes.sample import Sample
from i2v.errors import InputError
from i2v.machine import thread_count
from i2v.tables import aligned_zeros
from i2v.training import Progress, Schedule
from i2v.training.epochs import History, run_epochs
from i2v.training.layout import instruction_set
from i2v.training.trainer import derive_seed

MEAN, VARIANCE = 0, 1
STEPS = 2  # of conjugate gradients, for each row in each sweep
# A row goes this many times the way to its optimum, which hastens slow turns of both tables together.
# The last two sweeps go less far, and settle.
RELAXATION, LAST_RELAXATION = 1.8, 1.2
START_LENGTH = 0.3
START_VARIANCE = 0.01


def first_tables(settings: SimpleNamespace, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The items' and the contexts' posteriors, each float32 (rows, 2, padded size): means, then variances.

    The means are random, because zeros would stay zeros.
    """
    size = settings.vector_size
    items, contexts = (aligned_zeros((n_rows, 2, padded(size))) for _ in range(2))
    scale, seed = START_LENGTH * (3 / size) ** 0.5, derive_seed(settings.seed, "start")
    _core.fill_uniform(items.reshape(n_rows, -1), 0, scale, seed, thread_count(settings.workers))
    items[:, VARIANCE] = min(START_VARIANCE, 1 / settings.prior_precision)
    items[:, :, size:] = 0
    contexts[:] = items
    return items, contexts


def run_sweeps(settings: SimpleNamespace, sample: Sample, items: np.ndarray, contexts: np.ndarray) -> History:
    """Update both tables in place. The history has the ELBO after each sweep, and as a loss for each pair."""
    sweeps = Sweeps(settings, sample, items, contexts)
    history = run_epochs(sweeps, Schedule(settings.epochs, 0, 0, settings.seed), settings.progress)
    return [
        epoch | {"loss": -elbo / sweeps.weight, "elbo": elbo, "pairs": sweeps.pairs}
        for epoch, elbo in zip(history, [*sweeps.elbos[1:], sweeps.measure()], strict=True)
    ]


class Sweeps:
    """An update needs the bound of each pair, so a half-sweep measures the ELBO that the one before left."""

    def __init__(
        self, settings: SimpleNamespace, sample: Sample, items: np.ndarray, contexts: np.ndarray
    ) -> None:
        self.events, self.pairs = sample.events, sum(map(len, sample.parts))
        self.weight = float((1 + settings.negative) * sample.positives.sum())
        self.elbos: list[float] = []  # as each sweep began; the first lacks the divergence of the start
        self._settings, self._parts, self._tables = settings, sample.parts, (items, contexts)
        self._fit, self._divergences = np.zeros(len(items)), np.zeros((2, len(items)))

    def run_epoch(self, schedule: Schedule, progress: Progress) -> Iterator[Progress]:
        started, done = time.perf_counter(), 0
        relaxation = RELAXATION if progress.epoch < schedule.epochs - 2 else LAST_RELAXATION
        for side in 0, 1:
            divergence = self._divergences.sum()
            for part in self._parts:
                self._update(part, side, STEPS, relaxation)
                done += len(part)
                loss, weight = (-self.elbos[-1], self.weight) if len(self.elbos) > 1 else (0, 0)
                position = self.events * done // (2 * self.pairs)
                yield Progress(
                    progress.epoch, position, loss, weight, position, time.perf_counter() - started
                )
            if side == 0:
                self.elbos.append(self._elbo(divergence))

    def measure(self) -> float:
        """The ELBO now, after at least one sweep."""
        for part in self._parts:
            self._update(part, 0, steps=0, relaxation=0)
        return self._elbo(self._divergences.sum())

    def _elbo(self, divergence: float) -> float:
        if not math.isfinite(elbo := float(self._fit.sum() - divergence)):
            raise InputError("the ELBO is not finite: the vectors hold NaN or huge values")
        return elbo

    def _update(self, part: Pairs, side: int, steps: int, relaxation: float) -> None:
        settings = self._settings
        part.update(
            self._tables[side],
            self._tables[1 - side],
            settings.vector_size,
            settings.prior_precision,
            steps,
            relaxation,
            self._fit,
            self._divergences[side],
            thread_count(settings.workers),
            instruction_set().encode(),
        )
