"""Dividing sessions into a part to train on and a part to test on."""

from dataclasses import dataclass
from datetime import date
from numbers import Integral, Real
from typing import Any

import numpy as np

from i2v.corpus import Sessions, as_sessions
from i2v.corpus.builder import GrowingArray
from i2v.errors import InputError
from i2v.evaluation.ragged import groups, offsets_of, ranges
from i2v.events.database import open_database
from i2v.events.settings import Duration, microseconds
from i2v.events.times import moment

METHODS = ("auto", "time", "order", "random", "last")
TEST_SHARE = 0.1
_END_OF_TIME = int(np.iinfo(np.int64).max)


@dataclass(frozen=True, eq=False, repr=False)
class HeldOut(Sessions):
    """The test part of a split."""

    train: Sessions | None = None  # the other part
    given: np.ndarray | None = None  # int64 (sessions): leading events that are in `train`, and never targets
    horizon: int | None = None  # microseconds
    description: str = ""


def split(
    sessions: Any,
    test: Duration | None = None,
    *,
    method: str = "auto",
    at: str | date | float | None = None,
    horizon: Duration | None = None,
    ongoing: bool = False,
    seed: int = 1,
) -> tuple[Sessions, HeldOut]:
    """Return (train, test). Split by time, every event of `train` is earlier than every target of `test`.

    Args:
        sessions: Whatever `fit` takes.
        test: A share of the sessions (by default 0.1), a number of them, or a length of time such as "7d".
        method: "time" holds out the newest sessions, "order" the last ones and "random" any. "last" holds
            out the last event of every session that is no basket. "auto" is "time" if there are times,
            and else "order".
        at: The time of the cut, instead of `test`.
        horizon: Test only on this length of time after the cut. Alone, that much of the log's end.
        ongoing: Also test on the rest of the sessions that are under way at the cut, which is otherwise
            dropped. Use it where a session is a user's whole history.
        seed: For "random".
    """
    sessions = as_sessions(sessions)
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(map(repr, METHODS))}, not {method!r}")
    if not len(sessions.tokens):
        raise InputError("there are no sessions to split")
    if test is not None and (at is not None or method == "last"):
        raise InputError(f"test has no meaning beside {'at' if at is not None else 'the method last'}")
    is_period = test is not None and (not isinstance(test, Real) or isinstance(test, np.timedelta64))
    if method == "auto":
        method = "order" if sessions.times is None else "time"
    if method == "time" or is_period or ongoing or at is not None or horizon is not None:
        if sessions.times is None:
            raise InputError("a split by time needs times: read an event log, and name its time column")
        if method != "time":
            raise InputError(f"at, horizon, ongoing and a test period need the method 'time', not {method!r}")
        period = microseconds(test, "test") if is_period else None
        return _by_time(sessions, sessions.times, test, period, at, microseconds(horizon, "horizon"), ongoing)

    starts, ends = sessions.offsets[:-1], sessions.offsets[1:]
    if method == "last":
        held = ends - starts > 1
        if sessions.baskets is not None:
            held &= ~sessions.baskets
        if not held.any():
            raise InputError(
                "the method 'last' needs sessions with two events or more, and a basket has no last"
            )
        return _parts(sessions, ends - held, held, ends, "the last event of each session")
    count = _test_count(test, len(sessions))
    held = np.arange(len(sessions)) >= len(sessions) - count
    if method == "random":
        np.random.default_rng(abs(seed)).shuffle(held)
    which = (
        "at random" if method == "random" else "from the end of the input, which is taken to be the newest"
    )
    return _parts(sessions, np.where(held, starts, ends), held, ends, f"{count:,} sessions {which}")


def _test_count(test: Any, sessions: int) -> int:
    test = TEST_SHARE if test is None else test
    if isinstance(test, bool) or not (0 < test < 1 or (isinstance(test, Integral) and int(test) > 0)):
        raise InputError(
            f"test must be a share between 0 and 1, a number of sessions or a time like '7d', not {test!r}"
        )
    count = int(test) if isinstance(test, Integral) else max(1, round(test * sessions))
    if count >= sessions:
        raise InputError(f"test={test!r} leaves none of the {sessions:,} sessions to train on")
    return count


def _by_time(
    sessions: Sessions,
    times: np.ndarray,
    test: Any,
    period: int | None,
    at: Any,
    horizon: int | None,
    ongoing: bool,
) -> tuple[Sessions, HeldOut]:
    starts, ends = sessions.offsets[:-1], sessions.offsets[1:]
    first, last = int(times.min()), int(times.max())
    if test is None:
        period = horizon
    if at is not None:
        with open_database() as database:
            cut = moment(database, at, "at")
    elif period is not None:
        cut = last + 1 - period
    else:
        began = times[starts[starts < ends]]
        place = len(began) - _test_count(test, len(began))
        cut = int(np.partition(began, place)[place])
    if not first < cut <= last:
        raise InputError(
            f"a cut at {_spelled(cut)} leaves nothing to {'train' if cut <= first else 'test'} on: "
            f"the events run from {_spelled(first)} to {_spelled(last)}"
        )
    stop = _END_OF_TIME if horizon is None else cut + horizon
    middles, stops = (_first_at(times, starts, ends, limit) for limit in (cut, stop))
    continues = ongoing if sessions.baskets is None else ongoing & ~sessions.baskets
    held = (stops > middles) & (continues | (middles == starts))
    description = f"from {_spelled(cut)} to {_spelled(min(stop, last))} UTC"
    if not held.any():
        hint = "; ongoing tests on those under way" if (stops > middles).any() else ""
        raise InputError(f"no session starts {description}{hint}")
    return _parts(sessions, middles, held, stops, f"the sessions {description}", horizon)


def _first_at(times: np.ndarray, starts: np.ndarray, ends: np.ndarray, limit: int) -> np.ndarray:
    """The position of each session's first event at or after a time, or else its end."""
    last = len(times) - 1
    found = np.where(times[np.minimum(starts, last)] >= limit, starts, ends)
    across = np.flatnonzero((found > starts) & (times[ends - 1] >= limit))
    low, high = starts[across], ends[across] - 1  # bisected together: times[low] < limit <= times[high]
    while (high - low > 1).any():
        middle = (low + high) // 2
        is_before = times[middle] < limit
        low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
    found[across] = high
    return found


def _spelled(time: int) -> str:
    return str(np.datetime64(time, "us").astype("M8[s]")).replace("T", " ")


def _parts(
    sessions: Sessions,
    middles: np.ndarray,
    held: np.ndarray,
    stops: np.ndarray,
    description: str,
    horizon: int | None = None,
) -> tuple[Sessions, HeldOut]:
    """Each session trains up to its middle. Those that are `held` are tested from there to their stop."""
    starts = sessions.offsets[:-1]
    train = Sessions(**_take(sessions, middles > starts, middles))
    given = middles[held] - starts[held]
    fields = _take(sessions, held, stops)
    left_out = len(sessions.tokens) - len(train.tokens) - len(fields["tokens"]) + int(given.sum())
    if left_out:
        description += f", leaving out {left_out:,} events of sessions under way at the cut"
        description += "" if horizon is None else " or past the horizon"
    return train, HeldOut(
        **fields, train=train, given=given if given.any() else None, horizon=horizon, description=description
    )


def _take(sessions: Sessions, chosen: np.ndarray, stops: np.ndarray) -> dict[str, Any]:
    """The fields of a corpus of the chosen sessions, each up to its stop. It shares the keys."""
    starts, ends = sessions.offsets[:-1][chosen], stops[chosen]

    def events(values: np.ndarray | None) -> np.ndarray | None:
        if values is None:
            return None
        if np.array_equal(starts[1:], ends[:-1]):
            return values[starts[0] : ends[-1]]
        kept = GrowingArray(values.dtype)
        for group in groups(ends - starts):
            kept.append(values[ranges(starts[group], ends[group])])
        return kept.finish()

    return {
        "keys": sessions.keys,
        "offsets": offsets_of(ends - starts),
        "baskets": None if sessions.baskets is None else sessions.baskets[chosen],
        "categories": sessions.categories,
        "max_span": sessions.max_span,
        **{name: events(getattr(sessions, name)) for name in ("tokens", "times", "purchased")},
    }
