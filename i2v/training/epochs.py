"""A whole schedule, with its history, progress bar and checkpoints."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from i2v.training.checkpoint import Checkpoint
from i2v.training.trainer import Progress, Schedule

History = list[dict[str, Any]]


class EpochRunner(Protocol):
    """A Trainer, or a cluster of them."""

    events: int

    def run_epoch(self, schedule: Schedule, progress: Progress) -> Iterator[Progress]: ...


def run_epochs(
    trainer: EpochRunner,
    schedule: Schedule,
    show_progress: bool | None = None,
    checkpoint: Checkpoint | None = None,
) -> History:
    """Train to the end of the schedule, from the checkpoint if it exists."""
    start, history = checkpoint.restore() if checkpoint else (Progress(), [])
    with (
        _progress_bar(show_progress, trainer.events, schedule.epochs, start) as show,
        _deferred_signals(enabled=checkpoint is not None) as deliver,
    ):
        while start.epoch < schedule.epochs:
            for progress in trainer.run_epoch(schedule, start):
                show(progress)
                if checkpoint and deliver.pending and progress.position < trainer.events:
                    checkpoint.save(progress, history)
                    deliver()
            loss = progress.loss / progress.pairs if progress.pairs else 0.0
            history.append(
                {
                    "epoch": start.epoch + 1,
                    "loss": loss,
                    "events": progress.events,
                    "seconds": progress.seconds,
                }
            )
            start = Progress(start.epoch + 1)
            if checkpoint:
                checkpoint.save(start, history)
                deliver()
    return history


@contextmanager
def _progress_bar(
    wanted: bool | None, events: int, epochs: int, start: Progress
) -> Iterator[Callable[[Progress], None]]:
    if wanted is None:
        wanted = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not wanted:
        yield lambda progress: None
        return
    from tqdm import tqdm

    done = start.epoch * events + start.position
    with tqdm(total=events * epochs, initial=done, unit=" events", unit_scale=True, smoothing=0.1) as bar:

        def show(progress: Progress) -> None:
            loss = f", loss {progress.loss / progress.pairs:.3f}" if progress.pairs else ""
            bar.set_description(f"Epoch {progress.epoch + 1}/{epochs}{loss}", refresh=False)
            bar.update(progress.epoch * events + progress.position - bar.n)

        yield show


class _Signals:
    """Holds back Ctrl-C and SIGTERM. Calling it lets those that arrived take their usual course."""

    def __init__(self) -> None:
        self.pending: list[int] = []
        self.usual: dict[int, Any] = {}

    def hold(self, number: int, frame: object) -> None:
        self.pending.append(number)

    def __call__(self) -> None:
        while self.pending:
            number = self.pending.pop(0)
            self.pending[:] = [other for other in self.pending if other != number]
            signal.signal(number, self.usual[number])
            signal.raise_signal(number)
            signal.signal(number, self.hold)  # the program's own handler chose to go on


@contextmanager
def _deferred_signals(enabled: bool) -> Iterator[_Signals]:
    signals = _Signals()
    if enabled and threading.current_thread() is threading.main_thread():
        for stop in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(stop) not in (signal.SIG_IGN, None):
                signals.usual[stop] = signal.signal(stop, signals.hold)
    try:
        yield signals
        signals()
    finally:
        for number, handler in signals.usual.items():
            signal.signal(number, handler)
