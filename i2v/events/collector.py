"""Cleaning sessions as they stream past, and then laying them out in order of time."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from i2v.corpus.builder import GrowingArray
from i2v.events.bots import bot_sessions, bot_users, busy_users
from i2v.events.pipe import ahead
from i2v.events.runs import Columns, Run, changes
from i2v.events.settings import Rules

BOT_USER = "bot: user"
_SESSIONS_AT_ONCE = 1 << 15
_EVENTS_AT_ONCE = 1 << 20
_EVENT_TYPES = {"token": np.int32, "time": np.int64, "purchased": np.bool_}
_SESSION_TYPES = {"position": np.int64, "person": np.uint64, "basket": np.bool_, "tied": np.uint32}


class Collector:
    def __init__(self, rules: Rules, whole_users: bool = True) -> None:
        """Without `whole_users`, a user may have sessions elsewhere too, and is not judged here."""
        self.rules, self._whole_users = rules, whole_users
        self.excluded = 0  # events that never arrived, because of their item
        self.dropped: Counter[str] = Counter()
        self.shared_sessions = 0  # with several users
        self._arrays = {name: GrowingArray(type_) for name, type_ in (_EVENT_TYPES | _SESSION_TYPES).items()}
        self._offsets = GrowingArray(np.int64)
        self._offsets.append(np.zeros(1))
        self._bots, self._bot_events = GrowingArray(np.uint64), GrowingArray(np.int64)

    def add(self, run: Run) -> None:
        rules = self.rules
        if "person" in run.columns:
            self._settle_people(run)
        run = self._without_bots(run)
        if rules.collapse_repeats and len(run.opens):
            run = self._collapsed(run)
        if rules.min_dwell and len(run.opens):
            run = self._drop(run, _glances(run, rules.min_dwell), "short dwell")
        if rules.min_length > 1:
            run = self._drop(run, run.spread(run.lengths < rules.min_length), "short session")
        if rules.max_length:
            run = self._drop(run, run.spread(run.lengths > rules.max_length), "long session")
        if len(run.opens):
            self._store(run)

    def _drop(self, run: Run, events: np.ndarray, reason: str) -> Run:
        self.dropped[reason] += int(events.sum())
        return run.filter(~events)

    def _settle_people(self, run: Run) -> None:
        """Give all events of a session one user: some come from before the visitor signed in."""
        people = run.columns["person"]
        if (changes(people) & ~run.opens).any():
            run.columns["person"] = run.spread(np.maximum.reduceat(people, run.starts))
            strangers = run.sum((people != 0) & (people != run.columns["person"]))
            self.shared_sessions += int(np.count_nonzero(strangers))

    def _without_bots(self, run: Run) -> Run:
        bots = np.zeros(len(run.starts), bool)
        for reason, verdict in bot_sessions(run, self.rules):
            self.dropped[reason] += int(run.lengths[verdict & ~bots].sum())
            bots |= verdict
        if not bots.any():
            return run
        if "person" in run.columns:
            self._bots.append(run.columns["person"][run.starts[bots]])
            self._bot_events.append(run.lengths[bots])
        return run.filter(run.spread(~bots))

    def _collapsed(self, run: Run) -> Run:
        """The first of each string of repeats stays, and is a purchase if any of them was."""
        repeats = Run(run.columns, run.opens | changes(run.columns["token"]))
        if "purchased" in run.columns:
            run.columns["purchased"] = repeats.spread(repeats.sum(run.columns["purchased"]) > 0)
        return self._drop(run, ~repeats.opens, "repeat")

    def _store(self, run: Run) -> None:
        self._offsets.append(len(self._arrays["token"]) + run.starts + run.lengths)
        values = {name: run.columns[name] for name in _EVENT_TYPES if name in run.columns}
        values |= {name: run.columns[name][run.starts] for name in _SESSION_TYPES if name in run.columns}
        if self.rules.baskets is not None:
            values["basket"] = (run.lengths > 1) & self.rules.baskets
        elif "time" in run.columns:
            values["basket"] = (run.lengths > 1) & (run.steps == 1)
            values["tied"] = np.where(run.steps > 1, run.lengths - run.steps, 0)
        for name, array in values.items():
            self._arrays[name].append(array)

    def finish(self, key_count: int, threads: int) -> tuple[np.ndarray, dict[str, Any]]:
        """The old token of each new one; and token, offsets, tied and, if known, time, purchased, basket
        and person."""
        arrays = {name: array.finish() for name, array in self._arrays.items() if len(array)}
        offsets = self._offsets.finish()
        del self._arrays, self._offsets
        unwanted = self._unwanted_users(arrays.pop("person", None), offsets) if self._whole_users else None
        order = _by_start(arrays.get("time"), offsets, arrays.pop("position", offsets[:0]))
        if unwanted is not None:
            order = order[~unwanted[order]]
        result: dict[str, Any] = {
            name: arrays.pop(name)[order] for name in ("basket", "tied", "person") if name in arrays
        }
        result["tied"] = int(result["tied"].sum()) if "tied" in result else 0
        numbering = _Numbering(key_count)
        outputs = {name: GrowingArray(array.dtype) for name, array in arrays.items()}
        ends = GrowingArray(np.int64)
        ends.append(np.zeros(1))
        with ahead(
            _gather(arrays, order, offsets), threads if len(order) > _SESSIONS_AT_ONCE else 1
        ) as pieces:
            for columns, lengths in pieces:
                ends.append(len(outputs["token"]) + np.cumsum(lengths))
                for name, values in columns.items():
                    outputs[name].append(numbering.renumber(values) if name == "token" else values)
        result |= {name: output.finish() for name, output in outputs.items()}
        return numbering.old.finish(), {**result, "offsets": ends.finish()}

    def bots(self) -> tuple[np.ndarray, np.ndarray]:
        """The user and the length of each bot's session. No more can be added."""
        return self._bots.finish(), self._bot_events.finish()

    def _unwanted_users(self, people: np.ndarray | None, offsets: np.ndarray) -> np.ndarray | None:
        if people is None:
            return None
        verdicts = {BOT_USER: bot_users(*self.bots(), people, offsets)}
        if self.rules.max_user_events:
            verdicts["busy user"] = (
                busy_users(people, offsets, self.rules.max_user_events) & ~verdicts[BOT_USER]
            )
        for reason, verdict in verdicts.items():
            self.dropped[reason] += int((offsets[1:][verdict] - offsets[:-1][verdict]).sum())
        unwanted = np.logical_or.reduce(list(verdicts.values()))
        return unwanted if unwanted.any() else None


def _glances(run: Run, min_dwell: int) -> np.ndarray:
    """bool (events): the session's next step came too soon. Its last step and its purchases always stay."""
    steps = Run(run.columns, run.new_time)
    brief = (np.diff(run.columns["time"][steps.starts]) < min_dwell) & ~run.opens[steps.starts[1:]]
    glances = steps.spread(np.append(brief, False))
    return glances & ~run.columns["purchased"] if "purchased" in run.columns else glances


def _by_start(times: np.ndarray | None, offsets: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The sessions by the time of their first event, and then by its place in the log."""
    if times is None:
        return np.argsort(positions)
    starts = times[offsets[:-1]]
    order = np.argsort(starts)  # several times faster than a stable sort; ties are settled below
    starts.sort()
    edges = np.unique(np.searchsorted(starts, starts[::_SESSIONS_AT_ONCE]))  # no tie crosses one
    for first, end in pairwise([*edges, len(order)]):
        ranks = np.cumsum(changes(starts[first:end]))
        if ranks[-1] < len(ranks):
            sessions = order[first:end]
            by_position = np.argsort(positions[sessions])
            # At most _SESSIONS_AT_ONCE ranks, so they fit the 16 bits for which NumPy has a radix sort.
            sessions[:] = sessions[
                by_position[np.argsort(ranks.astype(np.uint16)[by_position], kind="stable")]
            ]
    return order


def _gather(columns: Columns, order: np.ndarray, offsets: np.ndarray) -> Iterator[tuple[Columns, np.ndarray]]:
    """For a few of the ordered sessions at a time, their events and their lengths."""
    first = 0
    while first < len(order):
        sessions = order[first : first + _SESSIONS_AT_ONCE]
        starts = offsets[sessions]
        lengths = offsets[sessions + 1] - starts
        ends = np.cumsum(lengths)
        count = max(1, int(np.searchsorted(ends, _EVENTS_AT_ONCE)))
        shifts = (starts + lengths - ends)[:count]
        events = np.repeat(shifts, lengths[:count]) + np.arange(ends[count - 1])
        yield {name: values.take(events) for name, values in columns.items()}, lengths[:count]
        first += count


class _Numbering:
    """Numbers tokens in order of first appearance."""

    def __init__(self, key_count: int) -> None:
        self._new = np.full(key_count, -1, np.int32)
        self.old = GrowingArray(np.int32)

    def renumber(self, tokens: np.ndarray) -> np.ndarray:
        result = self._new.take(tokens)
        if len(unseen := np.flatnonzero(result < 0)):
            fresh = tokens[unseen]
            places = np.arange(len(fresh), dtype=np.int32)
            self._new[fresh] = len(fresh)
            np.minimum.at(self._new, fresh, places)  # for a moment, each token's first place
            fresh = fresh[self._new[fresh] == places]
            self._new[fresh] = len(self.old) + np.arange(len(fresh))
            self.old.append(fresh)
            result[unseen] = self._new[tokens[unseen]]
        return result
