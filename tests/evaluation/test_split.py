from datetime import datetime, timedelta

import numpy as np
import pytest

import i2v
from i2v.evaluation.ragged import groups, ranges

START = datetime(2024, 3, 1)


def log(rows, **options):
    """Rows are (session, item, hour)."""
    session, item, hours = map(list, zip(*rows, strict=True))
    table = {"s": session, "i": item, "t": [START + timedelta(hours=hour) for hour in hours]}
    return i2v.read_events(table, item="i", session="s", time="t", **options)


@pytest.mark.parametrize("ongoing", [False, True])
@pytest.mark.parametrize("horizon", [None, 12])
def test_a_split_by_time_equals_the_naive_one(ongoing, horizon):
    rng = np.random.default_rng(0)
    hours = [int(rng.integers(90)) + np.cumsum(rng.integers(1, 4, rng.integers(1, 9))) for _ in range(200)]
    rows = [(s, f"{s}@{hour}", hour) for s, session in enumerate(hours) for hour in session.tolist()]
    sessions = log(rows, baskets=False)
    train, test = i2v.split(sessions, at="2024-03-03", horizon=horizon and f"{horizon}h", ongoing=ongoing)

    def before(session, limit):
        return [item for item in session if int(item.split("@")[1]) < limit]

    stop = 48 + (horizon or 1000)
    tested = [s for s in sessions if before(s, stop) != before(s, 48) and (ongoing or not before(s, 48))]
    assert list(train) == [before(s, 48) for s in sessions if before(s, 48)]
    assert list(test) == [before(s, stop) for s in tested]
    given = test.given if ongoing else np.zeros(len(test), int)
    assert given.tolist() == [len(before(s, 48)) for s in tested]
    assert train.times.max() < test.times[test.offsets[:-1] + given].min()


@pytest.mark.parametrize("how", [{"test": 0.2}, {"test": 2}, {"test": "36h"}, {"horizon": timedelta(days=2)}])
def test_the_newest_are_held_out_whatever_the_order_of_the_rows(how):
    days = [3, 9, 0, 8, 1, 2, 7, 4, 5, 6]
    train, test = i2v.split(
        log([(d, f"{d}{x}", 24 * d + h) for d in days for h, x in enumerate("ab")]), **how
    )
    assert list(test) == [["8a", "8b"], ["9a", "9b"]]
    assert len(train) == 8


def test_sessions_of_one_time_stay_on_one_side():
    train, test = i2v.split(log([(s, item, s // 5) for s in range(20) for item in "ab"]), 2)
    assert (len(train), len(test)) == (15, 5)
    assert train.baskets.all() and test.baskets.all()


def test_without_times_the_last_or_random_sessions_are_held_out():
    sessions = [[i, i + 1] for i in range(100)]
    assert [list(part) for part in i2v.split(sessions)] == [sessions[:90], sessions[90:]]
    train, test = map(list, i2v.split(sessions, 0.3, method="random"))
    assert len(test) == 30 and test != sessions[70:] and sorted(train + test) == sessions
    assert test == list(i2v.split(sessions, 0.3, method="random")[1])
    assert test != list(i2v.split(sessions, 0.3, method="random", seed=2)[1])


def test_leaving_the_last_out_spares_baskets_and_single_events():
    rows = [(1, "a", 0), (1, "b", 1), (1, "c", 2), (2, "d", 3), (3, "e", 4), (3, "f", 4)]
    train, test = i2v.split(log(rows), method="last")
    assert list(train) == [["a", "b"], ["d"], ["e", "f"]]
    assert (list(test), test.given.tolist()) == ([["a", "b", "c"]], [2])


def test_a_model_learns_nothing_of_the_test():
    train, _ = i2v.split([["a", "b"]] * 9 + [["a", "new"]])
    assert i2v.Item2Vec(vector_size=4).fit(train).keys == ["a", "b"]


@pytest.mark.parametrize(
    ("timed", "how", "message"),
    [
        *((False, {"test": bad}, "test must be") for bad in (0, 1.0, -1, 2.5, True, float("nan"))),
        (False, {"test": 3}, "leaves none"),
        (False, {"test": "7d"}, "needs times"),
        (False, {"horizon": "1d"}, "needs times"),
        (False, {"method": "newest"}, "method must be"),
        (False, {"method": "last", "test": 0.5}, "no meaning"),
        (True, {"at": "2020-01-01"}, "nothing to train on: the events run from 2024-03-01 00:00:00"),
        (True, {"at": "2030-01-01"}, "nothing to test on"),
        (True, {"at": "soon"}, "at must be a time"),
        (True, {"at": "2024-03-01 04:30"}, "no session starts.*ongoing"),
        (True, {"horizon": "1h", "method": "random"}, "need the method 'time'"),
    ],
)
def test_impossible_splits_are_refused(timed, how, message):
    sessions = log([(hour // 2, hour, hour) for hour in range(6)])
    with pytest.raises(i2v.InputError, match=message):
        i2v.split(sessions if timed else list(sessions), **how)


def test_groups_cover_every_range_once():
    rng = np.random.default_rng(0)
    for _ in range(100):
        sizes = rng.integers(0, 12, rng.integers(0, 9))
        parts = list(groups(sizes, 7))
        assert [i for part in parts for i in range(len(sizes))[part]] == list(range(len(sizes)))
        assert all(sizes[part][:-1].sum() < 7 for part in parts)
        assert ranges(sizes, 2 * sizes).tolist() == [i for size in sizes for i in range(size, 2 * size)]
