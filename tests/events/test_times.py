from datetime import date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from i2v import InputError
from i2v.events import read_events
from i2v.events.settings import microseconds

TIMES = [datetime(2024, 2, 1, 9, 5, tzinfo=timezone.utc), datetime(2024, 4, 13, 21, 30, tzinfo=timezone.utc)]
SECONDS = [int(time.timestamp()) for time in TIMES]


def seconds(cells, **options):
    log = {"sku": range(len(cells)), "sid": [1] * len(cells), "ts": cells}
    return (read_events(log, item="sku", session="sid", time="ts", **options).times / 1e6).tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", " %Y-%m-%d %H:%M ", "%Y/%m/%d %H:%M", "%Y%m%d%H%M%S"),
        *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%m/%d/%y %H:%M", "%d.%m.%Y %H:%M:%S", "%d.%m.%y, %H:%M"),
        *(
            "%d %b %Y %H:%M",
            "%B %d, %Y %I:%M %p",
            "%d-%b-%y %H:%M",
            "%Y-%m-%d %H:%M:%S UTC",
            "%Y%m%dT%H%M%SZ",
        ),
        *(
            "%d/%b/%Y:%H:%M:%S +0000",
            "%a, %d %b %Y %H:%M:%S GMT",
            "%Y-%m-%d %I:%M %p",
            "%d-%m-%Y %H:%M:%S.%f",
        ),
    ],
)
def test_spellings(spelling):
    assert seconds([time.strftime(spelling) for time in TIMES]) == SECONDS


@pytest.mark.parametrize(
    "cells",
    [
        TIMES,
        pd.Series(TIMES).dt.tz_convert("Asia/Kolkata"),
        np.array(SECONDS, "M8[s]"),
        pd.Series(np.array(SECONDS, "M8[s]")).dt.to_period("min"),
        np.array(SECONDS, "M8[s]").astype("M8[ns]"),
        *([second * unit for second in SECONDS] for unit in (1, 1.0, 10**3, 10**6, 10**9)),
        [f"{second}000" for second in SECONDS],
        [202402010905, 202404132130],
        ["2024-02-01 09:05:00", "2024-04-14 03:00:00+05:30"],  # the first offset comes late
        ["2024-02-01 10:05+01", "2024-04-13 17:30:00 -0400"],
        ["01/02/2024 10:05:00 +01:00", "13/04/2024 21:30"],
        ["2024-02-01T09:05:00Z", "13 April 2024 21:30"],
        [TIMES[0], "2024-04-13 21:30"],
    ],
)
def test_types_units_and_offsets(cells):
    assert seconds(cells) == SECONDS


def test_fractions_dates_and_gaps():
    assert seconds(["1706778300.25", "NULL", "", None]) == [1706778300.25]
    assert seconds(["01.02.2024 09:05:00,25", "0000-00-00 00:00:00"]) == [1706778300.25]
    assert seconds([date(2024, 2, 1), None]) == seconds([20240201]) == seconds(["01.02.2024"]) == [1706745600]
    assert seconds(["02/02/2024"]) == [1706832000]  # both readings agree
    assert seconds([3, 0, 1, np.nan]) == [0, 1, 3]


@pytest.mark.parametrize(
    "cells, message, time_format, expected",
    [
        (["01/02/2024 09:05"], "day or the month.*'%d/%m/%Y %H:%M'", "%d/%m/%Y %H:%M", SECONDS[0]),
        (["13/04/24 21:30"], "day or the year", "%d/%m/%y %H:%M", SECONDS[1]),
        (["24-04-13 21:30"], "day or the year", "%y-%m-%d %H:%M", SECONDS[1]),
        (["45323.378472222"], "spreadsheet", "excel", SECONDS[0]),
        ([5, 10**12], "unit is unclear", "ms", 0.005),
        (["2024_032 09h05"], "data row 1.*not a time", "%Y_%j %Hh%M", SECONDS[0]),
    ],
)
def test_what_is_ambiguous_needs_time_format(cells, message, time_format, expected):
    with pytest.raises(InputError, match=message):
        seconds(cells)
    assert seconds(cells, time_format=time_format)[0] == expected


@pytest.mark.parametrize(
    "cells, time_format, message",
    [
        (["13/04/2024", "04/13/2024"], None, "do not agree"),
        (["2024-02-01", "2024-02-30"], None, "data row 2.*'2024-02-30'"),
        (["2024-02-01", "infinity"], None, "'infinity' is not a time"),
        (["13/04/2024", "epoch"], None, "'epoch' is not a time"),
        (["1706778300", "soon"], None, "'soon' is not a time"),
        ([1706778300, float("inf")], None, "'inf' is not a time"),
        (["13/04/24"], "%d/%m/%Y", "does not fit"),  # not the year 24
        (["13/04/24"], "%Q", "time_format '%Q'"),
        ([True], None, "not times"),
    ],
)
def test_unreadable_times_are_errors(cells, time_format, message):
    with pytest.raises(InputError, match=message):
        seconds(cells, time_format=time_format)


def test_a_row_without_an_item_may_hold_anything():
    log = {"ts": ["2024-02-01", "Total"], "sku": ["a", None], "sid": [1, None]}
    assert read_events(log, item="sku", session="sid", time="ts").summary["dropped"] == {"no item": 1}


def test_durations():
    for duration in (
        "90m",
        "1h 30min",
        "1.5 hours",
        "5400",
        5400,
        timedelta(hours=1.5),
        np.timedelta64(90, "m"),
    ):
        assert microseconds(duration, "gap") == 5400 * 10**6
    for duration in ("", "soon", "3 months", "-5m", "1.2.3", -1, float("nan"), True, "1" * 100):
        with pytest.raises(InputError, match="gap must be a length of time"):
            microseconds(duration, "gap")
