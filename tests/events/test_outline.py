"""What is learnt of text before DuckDB sees it must change no result."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from i2v import InputError, read_catalog, read_events
from i2v.events.outline import Outline


@given(st.lists(st.none() | st.text(" .,+0aé\u2003\x7f", max_size=4)), st.integers(0, 9))
def test_an_outline_rules_out_no_cell(cells, middle):
    array = pa.array(cells, pa.large_string())
    outline = Outline.of(array[:middle]) | Outline.of(array[middle:])
    for cell in cells:
        assert cell is None or (outline.may_be(cell) and all(map(outline.may_hold, cell)))


def test_plain_ids_need_no_query():
    outline = Outline.of(pa.array(["x.1 ", "17", None, "85123A"], pa.large_string())[1:])
    assert not (
        outline.may_hold(".,+") or outline.may_be_padded or outline.may_be("") or outline.may_be("NA")
    )


def outcome(read, source):
    try:
        return read(source)
    except InputError as error:
        return str(error).replace(str(source), "the table")


def assert_same_from_parquet(read, columns, tmp_path):
    """Parquet goes straight to DuckDB, so every check is run on it."""
    pq.write_table(pa.table(columns), path := tmp_path / "table.parquet")
    assert outcome(read, columns) == outcome(read, path)


@pytest.mark.parametrize("cell", ["", "  ", " a", "a\xa0", r"\N", "NULL", "3.0", "3,0", "1.2e+18", '["a"]'])
def test_one_odd_cell_among_plain_ones(cell, tmp_path):
    def log(source):
        return list(read_events(source, item="x", session="x"))

    def catalog(source):
        read = read_catalog(source, item="id", text="x", categorical="x")
        return read.text["x"].to_pylist(), read.categorical["x"].to_pylist()

    for read in (log, catalog):
        assert_same_from_parquet(read, {"id": [1, 2, 3], "x": ["17", cell, "25"]}, tmp_path)


@pytest.mark.parametrize("zone", ["", "Z"])
@pytest.mark.parametrize(
    "time",
    [
        *("2024-02-01T09:05:00", "2024-02-01 09:05:00.25", "1969-12-31 23:59:59.5", "9999-12-31 23:59:59"),
        *("2024-02-01 09:05:00.1234567", "2024-02-01 09:05:00+05:30", "2024-02-01 09:05-0100"),
        *("2024-02-30 09:05:00", "2024-02-01 24:00:00", "0024-02-01 09:05:00", "2024-02-01 09", "NULL"),
    ],
)
def test_arrow_reads_iso_times_as_duckdb_does(time, zone, tmp_path):
    def times(source):
        return read_events(source, item="id", session="id", time="t").times.tolist()

    for last in {time, time + zone}:
        cells = [f"2024-01-01 00:00:00{zone}", None, last]
        assert_same_from_parquet(times, {"id": [1, 2, 3], "t": cells}, tmp_path)
