"""read_events against plain pandas, on random logs and on real ones."""

from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from i2v.corpus import builder
from i2v.events import collector, database, grouping, read_events

DATA = Path(__file__).parents[3] / "shared" / "data"


def oracle(log, gap=1800, collapse=False, dwell=0, min_length=1):
    """The sessions as lists of (time, row, item, bought), and the dropped rows by reason."""
    log = log.reindex(columns=["item", "session", "user", "time", "buy"]).reset_index(drop=True)
    dropped = Counter()
    for reason, bad in [
        ("no item", log.item.isna()),
        ("no owner", log.session.isna() & log.user.isna()),
        ("no time", log.time.isna()),
    ]:
        dropped[reason] = int(bad[log.index].sum())
        log = log[~bad[log.index]]
    log = log.sort_values("time", kind="stable")
    by_user = log[log.session.isna()]
    visit = (by_user.groupby("user").time.diff() > gap).groupby(by_user.user).cumsum()
    groups = [*log.groupby("session").groups.values(), *by_user.groupby(["user", visit]).groups.values()]
    rows = dict(
        zip(log.index, zip(log.time, log.index, log.item, log.buy.eq(True), strict=True), strict=True)
    )
    sessions = []
    for group in groups:
        events = []
        for event in map(rows.get, group):
            if collapse and events and events[-1][2] == event[2]:
                events[-1] = (*events[-1][:3], events[-1][3] or event[3])
                dropped["repeat"] += 1
            else:
                events.append(event)
        if dwell:
            stays = [e for e in events if e[3] or not any(0 < later[0] - e[0] < dwell for later in events)]
            dropped["short dwell"] += len(events) - len(stays)
            events = stays
        if len(events) < min_length:
            dropped["short session"] += len(events)
        else:
            sessions.append(events)
    return sorted(sessions), +dropped


def assert_same(sessions, expected, dropped):
    events = [event for session in expected for event in session]
    assert list(sessions) == [[event[2] for event in session] for session in expected]
    assert sessions.times.tolist() == [event[0] * 10**6 for event in events]
    assert sessions.baskets.tolist() == [len(s) > 1 and s[0][0] == s[-1][0] for s in expected]
    assert sessions.keys.tolist() == list(dict.fromkeys(event[2] for event in events))
    summary = sessions.summary
    owner = {"no user": "no owner", "no session": "no owner", "no user or session": "no owner"}
    assert {owner.get(reason, reason): n for reason, n in summary["dropped"].items()} == dropped
    assert summary["kept"] == len(events) == summary["read"] - sum(dropped.values())


def random_log(seed, rows=600):
    random = np.random.default_rng(seed)

    def column(values, missing):
        return pd.Series(values).mask(random.random(rows) < missing)

    return pd.DataFrame(
        {
            "item": column([f"i{n}" for n in random.zipf(1.5, rows) % 40], 0.03),
            "session": column([f"s{n}" for n in random.integers(0, 60, rows)], 0.5),
            "user": column(random.integers(-10, 10, rows), 0.1),
            "time": column(1_700_000_000 + 600 * random.integers(0, 60, rows), 0.03),
            "buy": random.random(rows) < 0.1,
        }
    )


@pytest.mark.parametrize("seed", range(12))
def test_random_logs_in_tiny_batches(seed, monkeypatch):
    monkeypatch.setattr(database, "BATCH_ROWS", [1, 7, 64, 5000][seed % 4])
    monkeypatch.setattr(grouping, "PART_ROWS", [5000, 3, 50, 200, 50][seed % 5])
    monkeypatch.setattr(grouping, "_DEALT_AT_ONCE", 100)
    monkeypatch.setattr(grouping, "_SPOOL_BYTES", 5000)
    monkeypatch.setattr(collector, "_SESSIONS_AT_ONCE", 5)
    monkeypatch.setattr(collector, "_EVENTS_AT_ONCE", 9)
    owners = [["session"], ["user"], ["session", "user"]][seed % 3]
    log = random_log(seed)[["item", "time", "buy", *owners]]
    collapse, dwell, min_length = seed >= 6, 1200 * (seed % 5 > 2), 1 + seed % 2
    sessions = read_events(
        log,
        item="item",
        time="time",
        event="buy",
        purchase=True,
        collapse_repeats=collapse,
        min_dwell=dwell,
        min_length=min_length,
        **{owner: owner for owner in owners},
    )
    expected, dropped = oracle(log, 1800, collapse, dwell, min_length)
    assert_same(sessions, expected, dropped)
    assert sessions.purchased.tolist() == [event[3] for session in expected for event in session]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", None])
def test_ties_keep_the_order_of_the_rows_on_any_number_of_threads(suffix, tmp_path):
    rows = 300_000  # several of DuckDB's row groups
    random = np.random.default_rng(0)
    log = source = pd.DataFrame({"item": random.integers(0, 10**6, rows), "s": random.integers(0, 999, rows)})
    if suffix:
        source = tmp_path / f"log.{suffix}"
        options = {
            "csv": {},
            "parquet": {"row_group_size": 9999},
            "jsonl": {"orient": "records", "lines": True},
        }
        getattr(log, f"to_{suffix.removesuffix('l')}")(source, **options[suffix])
    expected = log.item.iloc[np.argsort(pd.factorize(log.s)[0], kind="stable")].tolist()
    for workers in (1, 4):
        sessions = read_events(source, item="item", session="s", workers=workers)
        assert [*map(int, sessions.keys.tolist(sessions.tokens))] == expected


@pytest.mark.parametrize("rows", [1, 2, 255, 256, 5000])
def test_stable_order_is_lexsort(rows):
    random = np.random.default_rng(rows)
    extremes = np.array([-(2**63), -1, 0, 2**62, 2**63 - 1])
    keys = [
        random.choice(extremes, rows),
        random.integers(-(2**63), 2**63 - 1, rows),
        random.integers(-3, 3, rows, np.int32),
        np.arange(rows) // 7,
        np.zeros(rows, np.int64),
    ]
    for some in permutations(keys, 3):
        np.testing.assert_array_equal(grouping.stable_order(some), np.lexsort(some))


def test_large_arrays_spill(monkeypatch):
    log = random_log(0)[["item", "time", "user"]]
    monkeypatch.setattr(builder, "SMALL_BYTES", 0)
    monkeypatch.setattr(builder, "available_memory", lambda: 0)
    sessions = read_events(log, item="item", user="user", time="time")
    assert isinstance(sessions.tokens, np.memmap) and isinstance(sessions.times, np.memmap)
    assert_same(sessions, *oracle(log))


@pytest.mark.skipif(not DATA.exists(), reason="needs the research data")
@pytest.mark.parametrize(
    "file, roles",
    [
        ("online-retail/invoices", {"item": "StockCode", "time": "InvoiceDate", "session": "InvoiceNo"}),
        ("online-retail/invoices", {"item": "StockCode", "time": "InvoiceDate", "user": "CustomerID"}),
        ("deskdrop/events", {"item": "contentId", "time": "timestamp", "session": "sessionId"}),
        ("deskdrop/events", {"item": "contentId", "time": "timestamp", "user": "personId"}),
    ],
)
def test_real_logs_lose_nothing_to_the_defaults(file, roles):
    path = DATA / f"{file}.csv.gz"
    log = pd.read_csv(path, dtype=str, usecols=roles.values()).rename(
        columns={v: k for k, v in roles.items()}
    )
    log["time"] = (log.time if "deskdrop" in file else pd.to_datetime(log.time).astype("M8[s]")).astype(
        "int64"
    )
    assert_same(read_events(path, **roles), *oracle(log))
