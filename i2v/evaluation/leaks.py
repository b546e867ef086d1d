"""Noticing that a model was trained on the sessions that it is tested on."""

import numpy as np

from i2v.corpus import Sessions
from i2v.evaluation.ragged import EVENTS_AT_ONCE, ranges
from i2v.items import Items

_TELLING_LENGTH = 5  # shorter sessions recur by chance, unless their times tell them apart
_TELLING_NUMBER = 20


def events_beyond(items: Items, train: Sessions) -> np.ndarray:
    """For each item of a model: how many more of its events the model has seen than `train` holds."""
    return np.maximum(items.counts - _by_row(items, train, train.counts), 0)


def leak(items: Items, test: Sessions, given: np.ndarray | None, train: Sessions | None) -> str | None:
    """Why the model with these items seems to have seen the test, if it does. A model keeps no sessions, so
    the evidence is its counts and times."""
    starts = test.offsets[:-1]
    held = test.counts
    if given is not None:
        held = held - np.bincount(test.tokens[ranges(starts, starts + given)], minlength=len(held))
    tested = _by_row(items, test, held)
    if np.array_equal(items.counts, tested):
        return "its item counts are exactly those of the test sessions"
    if train is not None:
        if not (beyond := events_beyond(items, train)).any():
            return None
        if (beyond >= tested).all():
            return "beyond the training sessions, it has seen each item as often as the test holds it"
    if items.last_seen is not None and test.times is not None:
        first = test.times[starts + (0 if given is None else given)].min()
        if items.last_seen.max() >= first:
            return "it was trained on events as late as those of the test"
    return None


def copied(test: Sessions, train: Sessions) -> str | None:
    """Why the training sessions seem to include the test, if they do."""
    timed = test.times is not None and train.times is not None
    ours = np.unique(_fingerprints(test, train.keys.find(test.keys), timed, 0, len(test)))
    if len(ours) < _TELLING_NUMBER:
        return None
    found, ids = np.zeros(len(ours), bool), np.arange(len(train.keys))
    for first in range(0, len(train), EVENTS_AT_ONCE):
        found |= np.isin(ours, _fingerprints(train, ids, timed, first, first + EVENTS_AT_ONCE))
    return f"{found.mean():.0%} of the longer ones are also training sessions" if found.mean() > 0.5 else None


def _fingerprints(sessions: Sessions, ids: np.ndarray, timed: bool, first: int, last: int) -> np.ndarray:
    """A hash of each longer session's length or start, and of five events from its first to its last."""
    offsets = sessions.offsets[first : last + 1]
    lengths = np.diff(offsets)
    telling = lengths >= (2 if timed else _TELLING_LENGTH)
    starts, lengths = offsets[:-1][telling], lengths[telling]
    hashes = sessions.times[starts] if timed and sessions.times is not None else lengths
    for quarter in range(5):
        hashes = hashes * 0x1E3779B97F4A7C15 + ids[sessions.tokens[starts + (lengths - 1) * quarter // 4]]
    return hashes


def _by_row(items: Items, sessions: Sessions, by_token: np.ndarray) -> np.ndarray:
    values = np.zeros(len(items) + 1, np.int64)  # the last is for row -1
    values[items.keys.find(sessions.keys)] = by_token
    return values[:-1]
