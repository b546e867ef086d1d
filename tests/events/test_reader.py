"""The options of read_events, and bots."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from i2v import InputError
from i2v.events import read_events

START = 1_700_000_000
SHOP = """user,ts,sku,type,Unit Price,qty,store,shelf
1,13/01/2024 10:00,a,view,"2,5",10,007,x
1,13/01/2024 10:30,A,View,0,9,7,y
1,13/01/2024 11:01,POST,cart,1,-1,7,
2,02/02/2024 09:00,a,cart,n/a,2,7,y
2,02/02/2024 09:00,12,BUY,"0,5",,7,z
NULL,02/02/2024 09:00,a,view,1,1,7,x
NULL,02/02/2024 09:01,b,view,1,1,7,x
"""


@pytest.fixture
def shop(tmp_path):
    (path := tmp_path / "shop.csv").write_text(SHOP)
    return lambda **options: read_events(path, **{"item": "sku", "user": "user", "time": "ts", **options})


@pytest.mark.parametrize(
    "options, expected, dropped",
    [
        ({}, "a A|POST|a 12", {}),
        ({"gap": "29m"}, "a|A|POST|a 12", {}),
        ({"gap": None}, "a A POST|a 12", {}),
        ({"time": None}, "a A POST|a 12", {}),
        ({"where": "QTY > 2 -- as numbers"}, "a A", {"where": 3}),
        ({"where": '"unit price" > 0'}, "a|POST|12", {"where": 2}),
        ({"where": '"Unit Price" = 1'}, "POST", {"where": 4}),
        ({"where": "store = '007' or sku like 'P%'"}, "a|POST", {"where": 3}),
        ({"where": "ts >= '2024-02-01'"}, "a 12", {"where": 3}),
        ({"since": "2024-01-13 10:30", "until": date(2024, 2, 2)}, "A|POST", {"outside the time range": 3}),
        ({"since": 1706745600, "until": "1806745600000"}, "a 12", {"outside the time range": 3}),
        ({"exclude_items": ["POST", 12]}, "a A|a", {"excluded item": 2}),
        ({"exclude_items": "A", "gap": "1h"}, "a|POST|a 12", {"excluded item": 1}),
        ({"item_map": {"A": "a", 12: 13, "POST": None}}, "a a|a 13", {"excluded item": 1}),
        ({"item_map": str.lower, "exclude_items": "post"}, "a a|a 12", {"excluded item": 1}),
        ({"item_map": str.upper, "collapse_repeats": True}, "A|POST|A 12", {"repeat": 1}),
        ({"event": "type", "keep_events": "view", "purchase": "buy"}, "a A|12", {"other event type": 2}),
        ({"min_dwell": "31m"}, "A|POST|a 12", {"short dwell": 1}),
        ({"min_length": 2}, "a A|a 12", {"short session": 1}),
        ({"max_length": 1}, "POST", {"long session": 4}),
        ({"max_user_events": 2}, "a 12", {"busy user": 3}),
    ],
)
def test_options(shop, options, expected, dropped):
    sessions = shop(**options)
    assert list(sessions) == [session.split() for session in expected.split("|")]
    assert sessions.summary["dropped"] == {"no user": 2, **dropped}
    assert sessions.summary["read"] == 7 == sessions.summary["kept"] + 2 + sum(dropped.values())
    assert sessions.counts.all()


def test_what_the_trainer_gets(shop):
    sessions = shop(event="type", purchase="buy", category="shelf", max_span="10m")
    assert sessions.keys.tolist() == ["a", "A", "POST", "12"]
    assert sessions.baskets.tolist() == [False, False, True]
    assert sessions.purchased.tolist() == [False, False, False, False, True]
    assert sessions.categories.tolist() == [0, 1, -1, 2]
    assert sessions.max_span == 600 * 10**6
    assert sessions.summary["case_twin_examples"] == [["a", "A"]]
    assert shop(category="shelf", item_map={"A": "a", "12": "POST"}).categories.tolist() == [0, 1]
    assert shop(category="shelf", item_map={"12": "a"}, where="sku <> 'a'").categories.tolist() == [0, -1, 1]
    assert shop(baskets=True).baskets.tolist() == [True, False, True]
    assert not shop(baskets=False).baskets.any()
    plain = shop(time=None)
    assert plain.times is plain.baskets is plain.purchased is plain.categories is None


def test_an_item_gets_its_commonest_category():
    log = {"sku": [1, 1, 1, 2, 3], "sid": [1] * 5, "market": ["de", "uk", "uk", "uk", "de"]}
    assert read_events(log, item="sku", session="sid", category="market").categories.tolist() == [1, 1, 0]


def test_options_match_integer_columns_by_spelling():
    log = {"sku": [1, 2, 3, 4], "sid": [1] * 4, "type": [1.0, 2.0, 1.0, np.nan], "qty": [1, 1, 1, np.nan]}
    sessions = read_events(
        log,
        item="sku",
        session="sid",
        exclude_items=["1"],
        item_map={"2": "3"},
        event="type",
        purchase="2",
        where="qty > 0",
    )
    assert list(sessions) == [[3, 3]]
    assert sessions.purchased.tolist() == [True, False]


def test_the_session_id_wins_and_the_user_stands_in():
    log = {"sku": list("abcde"), "sid": [1, 1, 1, None, None], "user": [None, "u", "v", "u", None]}
    sessions = read_events(log, item="sku", session="sid", user="user")
    assert list(sessions) == [["a", "b", "c"], ["d"]]
    assert sessions.summary == {
        "read": 5,
        "kept": 4,
        "dropped": {"no user or session": 1},
        "shared_sessions": 1,
    }


@pytest.mark.parametrize(
    "options, message",
    [
        ({"user": None}, "name the session column"),
        ({"purchase": "buy"}, "purchase needs the event column"),
        ({"time": None, "gap": "1h"}, "gap needs the time column"),
        ({"event": "type", "purchase": "order"}, "never holds 'order', but 'view', 'cart', 'buy'"),
        ({"where": "quantity > 0"}, "the columns are 'user', 'ts'"),
        ({"where": "store > 1"}, "'007', so that column is text"),
        ({"where": "qty >"}, "where='qty >'"),
        ({"where": "qty > 99"}, "all 7 rows were dropped"),
        ({"since": "01/02/2024"}, "since must be a time"),
        ({"until": 20240201}, "until must be a time"),
        ({"min_length": 0}, "min_length must be"),
        ({"baskets": "yes"}, "baskets must be"),
        ({"item": ["sku"]}, "named by a string"),
        ({"item_map": {"a": 1.5}}, "item_map: an id must be"),
        ({"encoding": "utf-9"}, "not an encoding"),
    ],
)
def test_mistakes(shop, options, message):
    with pytest.raises(InputError, match=message):
        shop(**options)


def dropped(times, items=None, **options):
    """What becomes of one visitor's events, in a log with one other row."""
    items = np.arange(len(times)) if items is None else items
    log = pd.DataFrame({"user": [0] + [1] * len(times), "sku": [0, *items], "ts": START + np.r_[0, times]})
    return read_events(log, item="sku", user="user", **{"time": "ts", **options}).summary["dropped"]


STEPS = np.arange(2000)


@pytest.mark.parametrize(
    "times, items, reason",
    [
        (STEPS[:200] / 10, None, "bot: rate"),
        (STEPS[:900] // 10, None, "bot: rate"),  # a clock of whole seconds
        (np.r_[STEPS[:200] / 10, 1500], None, "bot: rate"),
        (STEPS * 20, None, "bot: length"),
        (STEPS[:200] * 60, STEPS[:200] % 2, "bot: repetition"),
    ],
)
def test_bots_are_dropped(times, items, reason):
    assert dropped(times, items) == {reason: len(times)}
    assert dropped(times, items, drop_bots=False) == {}


@pytest.mark.parametrize(
    "times, items, options",
    [
        (STEPS * 0, STEPS % 9, {}),  # a wholesaler's invoice
        (STEPS // 30 * 60, None, {}),  # an invoice a minute
        (STEPS[:300] / 1000, None, {}),  # lines stamped as they were stored
        (STEPS[:30] / 2, None, {}),  # opening tabs
        (STEPS[:500] * 4, None, {}),
        (STEPS * 86_400, None, {"gap": None}),  # a long history
        (STEPS, None, {"time": None}),
        (STEPS[:200] / 10, None, {"max_rate": 1000}),
    ],
)
def test_people_are_kept(times, items, options):
    assert dropped(times, items, **options) == {}


@pytest.mark.parametrize("options", [{}, {"session": "visit"}])
@pytest.mark.parametrize("user", [0, 7, "0"])
def test_a_user_numbered_zero_is_somebody(user, options):
    log = {"sku": [1, 2, 3, 4, 5], "who": [user] * 3 + [type(user)(9)] * 2, "visit": [1, 1, 1, 2, 2]}
    sessions = read_events(log, item="sku", user="who", max_user_events=2, **options)
    assert sessions.summary["dropped"] == {"busy user": 3}


def test_a_user_whose_events_are_mostly_a_bots_goes_entirely():
    burst, day = STEPS[:100] / 10, 86_400
    assert dropped(np.r_[burst, burst + day, 2 * day, 3 * day]) == {"bot: rate": 200, "bot: user": 2}
    assert dropped(np.r_[burst, 2 * day]) == {"bot: rate": 100}
    assert dropped(np.r_[burst, burst + day, 2 * day + STEPS[:300] * 60]) == {"bot: rate": 200}
