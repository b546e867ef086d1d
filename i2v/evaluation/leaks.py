"""Noticing that a model was trained on the sessions that it is tested on."""

import numpy as np

from i2v.corpus import Sessions
from i2v.evaluation.ragged import ranges
from i2v.items import Items


def leak(items: Items, test: Sessions, given: np.ndarray | None, train: Sessions | None) -> str | None:
    """Why the model with these items seems to have seen the test, if it does. It keeps no sessions, so the
    evidence is its counts and times."""

    def by_row(sessions: Sessions, counts: np.ndarray) -> np.ndarray:
        found = np.zeros(len(items) + 1, np.int64)  # the last is for row -1
        found[items.keys.find(sessions.keys)] = counts
        return found[:-1]

    held = test.counts
    if given is not None:
        starts = test.offsets[:-1]
        held = held - np.bincount(test.tokens[ranges(starts, starts + given)], minlength=len(held))
    tested = by_row(test, held)
    if np.array_equal(items.counts, tested):
        return "its item counts are exactly those of the test sessions"
    if train is not None:
        unexplained = items.counts - by_row(train, train.counts)
        if not unexplained.any() and test is not train:
            return None
        if (unexplained >= tested).all():
            return (
                "beyond the training sessions, it has seen each item at least as often as the test holds it"
            )
    if items.last_seen is not None and test.times is not None:
        first = test.times[test.offsets[:-1] + (0 if given is None else given)].min()
        if items.last_seen.max() >= first:
            return "it was trained on events as late as those of the test"
    return None
