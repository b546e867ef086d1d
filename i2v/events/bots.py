"""Telling machines from shoppers. Sessions are judged by their steps, so a basket of any size counts once."""

from collections.abc import Iterator

import numpy as np

from i2v.events.runs import Run
from i2v.events.settings import Rules

QUICK_STEPS = 50  # a person can click quickly for a while
QUICK_TIME = 3_000_000  # microseconds; a database may stamp the lines of one order a little apart
PAUSE = 1_800_000_000  # microseconds; a long history is not a long sitting
_SESSIONS_AT_ONCE = 1 << 20


def bot_sessions(run: Run, rules: Rules) -> Iterator[tuple[str, np.ndarray]]:
    """Each reason, and the sessions to which it applies."""
    limits = [QUICK_STEPS if rules.max_rate else None, rules.max_steps, rules.max_repeats]
    suspects = run.steps > min((limit for limit in limits if limit), default=np.inf)
    if not suspects.any():
        return
    long = run.filter(run.spread(suspects))
    timed = "time" in run.columns
    for reason, test, limit in (
        ("bot: rate", _too_quick, timed and rules.max_rate),
        ("bot: length", _too_long, timed and rules.max_steps),
        ("bot: repetition", _too_repetitive, rules.max_repeats),
    ):
        if limit:
            verdict = np.zeros(len(suspects), bool)
            verdict[suspects] = test(long, limit)
            yield reason, verdict


def _waits(run: Run) -> np.ndarray:
    """(events): the time since the event before, and 0 at the start of a session."""
    return np.where(run.opens, 0, np.diff(run.columns["time"], prepend=0))


def _too_quick(run: Run, per_minute: float) -> np.ndarray:
    waits = _waits(run)
    # A step of several events counts as two, or a clock of whole seconds would hide every rate above 60.
    events = np.where(np.roll(run.new_time, 1), 1, 2)
    quick = (waits > 0) & (waits < events * 60e6 / per_minute)
    count = run.sum(quick)
    return (count >= QUICK_STEPS) & (2 * count > run.steps) & (run.sum(waits * quick) >= QUICK_TIME)


def _too_long(run: Run, steps: float) -> np.ndarray:
    sittings = Run(run.columns, run.opens | (_waits(run) > PAUSE))
    return run.sum(sittings.spread(sittings.steps > steps)) > 0


def _too_repetitive(run: Run, steps_per_item: float) -> np.ndarray:
    pairs = np.sort(np.cumsum(run.opens) << 32 | run.columns["token"])  # each session stays in its place
    return run.steps > steps_per_item * run.sum(np.diff(pairs, prepend=-1) != 0)


def bot_users(
    bots: np.ndarray, bot_events: np.ndarray, people: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """bool (kept sessions): the user has several bot sessions, and they hold most of the user's events.

    `bots` and `bot_events` describe the bot sessions; `people` and `offsets` the kept ones. User 0 is nobody.
    """
    users, inverse, sessions = np.unique(bots, return_inverse=True, return_counts=True)
    balance = np.bincount(inverse, bot_events, len(users))
    suspects = (sessions > 1) & (users != 0)
    users, balance = users[suspects], balance[suspects]
    verdict = np.zeros(len(people), bool)
    if len(users):
        for first in range(0, len(people), _SESSIONS_AT_ONCE):
            part = people[first : first + _SESSIONS_AT_ONCE]
            verdict[first : first + len(part)] = users[np.searchsorted(users[:-1], part)] == part
        own = np.flatnonzero(verdict)
        user = np.searchsorted(users, people[own])
        verdict[own] = (balance > np.bincount(user, offsets[own + 1] - offsets[own], len(users)))[user]
    return verdict


def busy_users(people: np.ndarray, offsets: np.ndarray, most_events: int) -> np.ndarray:
    """bool (kept sessions): the user has more than `most_events` events."""
    user = np.unique(people, return_inverse=True)[1]
    return (np.bincount(user, np.diff(offsets)) > most_events)[user] & (people != 0)
