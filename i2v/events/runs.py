"""Events in whole sessions, as arrays."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from i2v.events.items import EXCLUDED, ItemEncoder

Columns = dict[
    str, np.ndarray
]  # (events): token, position, and where the log has them time, purchased, person


@dataclass
class Run:
    """Consecutive sessions, none of them empty."""

    columns: Columns
    opens: np.ndarray  # bool (events): the first event of a session

    @cached_property
    def starts(self) -> np.ndarray:
        return np.flatnonzero(self.opens)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.opens))

    @cached_property
    def new_time(self) -> np.ndarray:
        """bool (events): the first event of a step, which is all that a session does at one time."""
        if "time" not in self.columns:
            return np.ones(len(self.opens), bool)
        return self.opens | changes(self.columns["time"])

    @cached_property
    def steps(self) -> np.ndarray:
        return self.sum(self.new_time)

    def sum(self, values: np.ndarray) -> np.ndarray:
        """(sessions) from (events)."""
        return np.add.reduceat(values, self.starts, dtype=np.int64)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """(events) from (sessions)."""
        return np.repeat(values, self.lengths)

    def filter(self, keep: np.ndarray) -> "Run":
        """Only the events that `keep` marks."""
        if keep.all():
            return self
        columns = {name: values[keep] for name, values in self.columns.items()}
        return Run(columns, changes(np.cumsum(self.opens)[keep]))


def changes(values: np.ndarray) -> np.ndarray:
    """Whether each value differs from the one before it. The first does."""
    result = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=result[1:])
    return result


class Cutter:
    """Cuts a stream of sorted rows into sessions: where the owner changes, and at a user's long gaps."""

    def __init__(self, encoder: ItemEncoder, gap: int | None) -> None:
        self.encoder, self.gap = encoder, gap
        self.rows = self.excluded = 0
        self._last_owner: dict[str, Any] = {}
        self._last_time = 0

    def runs(self, batches: Iterable[Any]) -> Iterator[Run]:
        unfinished: list[Run] = []  # the last session may go on in the next batch
        for batch in batches:
            if (run := self._cut(batch)) is None:
                continue
            if len(run.starts):
                last = run.starts[-1]
                if unfinished or last:
                    yield _joined([*unfinished, _slice(run, slice(last))])
                unfinished, run = [], _slice(run, slice(last, None))
            unfinished.append(run)
        if unfinished:
            yield _joined(unfinished)

    def _cut(self, batch: Any) -> Run | None:
        tokens = self.encoder.encode(batch["item"])
        self.rows += len(tokens)
        if not (kept := tokens != EXCLUDED).all():
            self.excluded += len(tokens) - int(kept.sum())
            batch, tokens = batch.filter(kept), tokens[kept]
        if not len(tokens):
            return None
        names = set(batch.schema.names)
        columns = {n: batch[n].to_numpy(zero_copy_only=False) for n in names - {"item", "session", "user"}}
        opens = np.zeros(len(tokens), bool)
        for name in names & {"session", "user"}:
            opens |= self._owner_changes(name, batch[name])
        if self.gap is not None and {"time", "user"} <= names:
            paused = np.diff(columns["time"], prepend=self._last_time) > self.gap
            opens |= paused & batch["user"].is_valid().to_numpy(zero_copy_only=False)
            self._last_time = columns["time"][-1]
        return Run({**columns, "token": tokens}, opens)

    def _owner_changes(self, name: str, ids: Any) -> np.ndarray:
        import pyarrow.compute as pc

        differs = pc.not_equal(ids[1:], ids[:-1])
        if ids.null_count:
            differs = pc.coalesce(differs, pc.xor(ids[1:].is_null(), ids[:-1].is_null()))
        first = name not in self._last_owner or self._last_owner[name] != ids[0].as_py()
        self._last_owner[name] = ids[-1].as_py()
        return np.concatenate([[first], differs.to_numpy(zero_copy_only=False)])


def _slice(run: Run, part: slice) -> Run:
    return Run({name: values[part] for name, values in run.columns.items()}, run.opens[part])


def _joined(runs: list[Run]) -> Run:
    columns = {name: np.concatenate([run.columns[name] for run in runs]) for name in runs[0].columns}
    return Run(columns, np.concatenate([run.opens for run in runs]))
