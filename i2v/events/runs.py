"""Events in whole sessions, as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from i2v.events.grouping import stable_order

# (events): token, position, and where the log has them time, purchased and person
Columns = dict[str, np.ndarray]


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


def cut(rows: Any, gap: int | None) -> Run:
    """The sessions in an Arrow table that has all the rows of its owners. A row's owner is its `session`,
    or without one its `user`, whose events are split at long gaps."""
    import pyarrow.compute as pc

    names = set(rows.column_names)
    columns = {name: rows[name].to_numpy() for name in names - {"session", "user"}}
    owners = np.zeros(len(rows), np.int64)  # sessions count down from -1, and users up from 1
    for name, sign in (("session", -1), ("user", 1)):
        if name in names:
            numbers = pc.dictionary_encode(rows[name].combine_chunks()).indices
            owners += sign * (numbers.fill_null(-1).to_numpy() + 1)
    order = stable_order([*(columns[name] for name in ("position", "time") if name in names), owners])
    columns, owners = {name: values.take(order) for name, values in columns.items()}, owners.take(order)
    opens = changes(owners)
    if (
        "session" not in names
    ):  # all of a user's events are here, so the place of the first can stand for them
        users = Run(columns, opens)
        columns["person"] = users.spread(columns["position"][users.starts].astype(np.uint64) + 1)
    if gap is not None and "time" in names:
        opens[1:] |= (np.diff(columns["time"]) > gap) & (owners[1:] > 0)
    return Run(columns, opens)
