"""Files and tables as people really have them."""

import bz2
import gzip
import json
import lzma
import subprocess
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from i2v import InputError
from i2v.events import database, read_events, text_files
from i2v.events.database import open_database

CSV = "sid,sku,note\n1,007,x\n2,1e5,x\n1,é b,x\n#2,85123A,x\n2,-3499919498720038879,x\n1,NA,x\n"
EXPECTED = [["007", "é b", "NA"], ["1e5", "-3499919498720038879"], ["85123A"]]
COLUMNS = {name: list(cells) for name, *cells in zip(*(r.split(",") for r in CSV.splitlines()), strict=True)}
JSONL = "".join(json.dumps(row) + "\n" for row in pa.table(COLUMNS).to_pylist())


def read(source, **options):
    return read_events(source, **{"item": "sku", "session": "sid", **options})


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.csv"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


VARIANTS = {
    "plain.csv": CSV,
    "tabs.tsv": CSV.replace(",", "\t"),
    "semicolons.csv": CSV.replace(",", ";"),
    "bars.txt": CSV.replace(",", "|"),
    "bom.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "line-ends.csv": CSV.replace("\n", "\r\n", 2).replace("x\n", "x\r", 1).rstrip(),
    "title.csv": 'Export,,\nsep=,\n\nsku,"unclosed\n' + CSV,
    "empty-rows.csv": CSV.replace("x\n", "x\n\n,,\n  \n", 2),
    "spaces.csv": CSV.replace(",", " , ").replace("sku", "SKU"),
    "quoted.csv": CSV.replace("007", '"007"').replace(",x", ',"a,""b""\nc"'),
    "joined.csv": CSV.replace("\n1,NA", "\n\ufeffsid,sku,note\n1,NA"),
    "it's [1]; --.csv": CSV,
    "log.csv.gz": gzip.compress(CSV.encode()),
    "log.csv.bz2": bz2.compress(CSV.encode()),
    "log.csv.xz": lzma.compress(CSV.encode()),
    "log.csv.zst": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "log.jsonl": JSONL,
    "loose.ndjson": "\ufeff\n" + JSONL.replace("\n", "\r\n\r\n").replace('"sid": "1"', '"sid": 1', 1),
    "integer.jsonl": JSONL.replace('"-3499919498720038879"', "-3499919498720038879"),
    "array.json": json.dumps(pa.table(COLUMNS).to_pylist(), indent=1),
    "log.jsonl.gz": gzip.compress(JSONL.encode()),
}


@pytest.mark.parametrize("staged_bytes", [0, 150, text_files.STAGED_BYTES])
@pytest.mark.parametrize("name", VARIANTS)
def test_every_variant_gives_the_same_sessions(name, staged_bytes, write, monkeypatch):
    monkeypatch.setattr(text_files, "STAGED_BYTES", staged_bytes)
    monkeypatch.setattr(database, "BATCH_ROWS", 2)
    sessions = read(write(VARIANTS[name], name))
    assert list(sessions) == EXPECTED
    assert sessions.summary["read"] == 6 + sum(sessions.summary["dropped"].values())


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252"])
def test_other_encodings_need_the_option(encoding, write):
    path = write(CSV.encode(encoding))
    assert list(read(path, encoding=encoding)) == EXPECTED
    with pytest.raises(InputError, match="give its encoding"):
        read(path)


@pytest.mark.parametrize(
    "content, name, message",
    [
        (
            "Title\n\n" + CSV + "\n3,a\n",
            "log.csv",
            r"log.csv: line 11 has 2 cells, and the header has 3: 3,a$",
        ),
        (CSV + "3,a,b,c\n", "log.csv", "line 8"),
        (CSV + '3,a,"b\n4,c,d\n', "log.csv", "unterminated quote"),
        ("Export\n" + CSV.replace("sku", "code"), "log.csv", "no column 'sku'.*'sid', 'code', 'note'"),
        (CSV.replace("note", "sku"), "log.csv", "2 columns named 'sku'"),
        (CSV + "3,5.01235E+12,x\n", "log.csv", "data row 7.*lost digits"),
        (CSV + "-3.4999194987200389e+18,a,x\n", "log.csv", "column 'sid'.*lost digits"),
        ("", "log.csv", "is empty"),
        ("sid,sku\n", "log.csv", "no rows"),
        ("sid,sku\n1,\n", "log.csv", r"all 1 rows were dropped \(no item: 1\)"),
        (gzip.compress(CSV.encode())[:-9], "log.csv.gz", "cannot be decompressed"),
        (JSONL + '{"sid": 1, "sku"\n', "log.jsonl", "log.jsonl: Malformed JSON"),
        (JSONL + '{"sid": 1, "SKU": "a"}\n', "log.jsonl", "more than one way"),
        (JSONL + '{"sid": 1, "sku": ["a", "b"]}\n', "log.jsonl", "not a single id"),
        (JSONL + '{"sid": 1, "sku": 1.2345678901234567e18}\n', "log.jsonl", "lost digits"),
        ("// Export\n" + JSONL, "log.jsonl", "Malformed JSON"),
        ("PK", "log.xlsx", "save it as"),
        (CSV, "log.parquet", "not readable as Parquet"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_gets_one_line_with_the_cause(content, name, message, write):
    with pytest.raises(InputError, match=message) as error:
        read(write(content, name))
    assert "\n" not in str(error.value)


def test_stray_quotes_in_tsv_hide_no_rows(write):
    path = write('sid\tsku\ttitle\n1\ta\t"Big mug\n1\tb\tx\n1\tc\tnail 5"\n', "log.tsv")
    with pytest.raises(InputError, match=r"spans whole rows.*quoted=False"):
        read(path)
    assert list(read(path, quoted=False)) == [["a", "b", "c"]]
    assert list(read(path, quoted=True)) == [["a"]]
    assert list(read(write('sid\tsku\ttitle\n1\t"a"\t"two\nlines"\n'))) == [["a"]]


def test_late_cells_and_keys_are_read_like_early_ones(write):
    assert read(write("sid,sku\n" + "1,7\n" * 30_000 + "2,007\n"), drop_bots=False)[-1] == ["007"]
    assert list(read(write('{"sid": 1}\n' * 30_000 + '{"sid": 2, "sku": 7}\n', "log.jsonl"))) == [["7"]]


def test_a_ragged_row_is_found_after_the_stream_has_begun(write):
    with pytest.raises(InputError, match=r"log.csv: line 2000002 has 1 cells, and the header has 2: 3$"):
        read(write("sid,sku\n" + "1,abcdefg\n" * 2_000_000 + "3\n"))


def test_a_folder_of_text_files_is_one_log(write, tmp_path):
    write("sid,sku\n1,17.0\n1,\n1,5.0\n", "logs/a.csv")  # pandas, after a gap made the column floats
    write("Day 2\nSKU;extra;sid\n17;x;1\n1.0;x;1\n", "logs/b.csv")
    write("", "logs/c.csv")
    write('{"sku": 5, "sid": 1}', "logs/d.jsonl")
    write("ignored", "logs/_SUCCESS")
    assert list(read(tmp_path / "logs")) == [["17", "5", "17", "1.0", "5"]]
    assert list(read(str(tmp_path / "logs/[ad].*"))) == [["17", "5", "5"]]
    write("sid,sku\n1,a\n1,1.23457E+18\n", "logs/e.csv")
    with pytest.raises(InputError, match=r"e.csv, data row 2"):
        read(tmp_path / "logs")


def test_parquet_parts_partitions_and_awkward_names(tmp_path, write):
    for day, skus in ((1, [5, 6]), (2, [7])):
        (tmp_path / f"day={day}").mkdir()
        pq.write_table(pa.table({"sku": skus, "sid": [1] * len(skus)}), tmp_path / f"day={day}" / "part-0")
    assert list(read(tmp_path)) == [[5, 6, 7]]
    assert list(read(tmp_path, where="day > 1")) == [[7]]
    odd = 'a"; DROP TABLE x; --'
    pq.write_table(pa.table({odd: ["o'x"], "sid": [1]}), path := tmp_path / "it's[1].parquet")
    pq.write_table(pa.table({odd: ["wrong"], "sid": [1]}), tmp_path / "it's1.parquet")
    for source in (
        path,
        write(gzip.compress(path.read_bytes()), "a.parquet.gz"),
        write(path.read_bytes(), "b.parquet.gz"),
    ):
        assert list(read(source, item=odd)) == [["o'x"]]
    with pytest.raises(InputError, match="files of one kind"):
        read([path, write(CSV)])


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns, dtype="category").set_index("sid"),
        pl.DataFrame,
        lambda columns: pl.LazyFrame(columns).cast({"sku": pl.Categorical}),
        pa.table,
        pa.record_batch,
        lambda columns: pa.table(columns).to_reader(),
        lambda columns: {name: np.array(cells) for name, cells in columns.items()},
    ],
)
def test_tables_in_memory(make):
    assert list(read(make(COLUMNS), item=" SKU ")) == EXPECTED


@pytest.mark.parametrize(
    "cells, expected",
    [
        (pd.Series([17, None, -5]), [17, -5]),
        (pl.Series([17.0, float("nan"), 5.0]), [17, 5]),
        (pd.array([2**63 - 1, None, -(2**63)], "Int64"), [2**63 - 1, -(2**63)]),
        ([2**64 - 1, None, 1], [2**64 - 1, 1]),
        (np.array([2**64 - 1, 0, 1], np.uint64), [2**64 - 1, 0, 1]),
        (pd.Series([71053, "85123A", np.nan]), [71053, "85123A"]),
        ([Decimal(2**60 + 1), Decimal(2), None], [2**60 + 1, 2]),
        ([" a", "", "  "], [" a"]),
        ([b"ab", b"c", None], ["ab", "c"]),
        ([uuid.UUID(int=1), None, None], [str(uuid.UUID(int=1))]),
    ],
)
def test_ids_come_back_as_they_went_in(cells, expected):
    (session,) = read({"sku": cells, "sid": [1, 1, 1]})
    assert [(type(key), key) for key in session] == [(type(key), key) for key in expected]


@pytest.mark.parametrize(
    "source, message",
    [
        ({"sku": [1.0, 2.0**53], "sid": [1, 1]}, "data row 2.*too large to be exact"),
        ({"sku": np.float32([1, 2**24]), "sid": [1, 1]}, "too large to be exact"),
        ({"sku": [1, 2], "sid": [np.nan, -3.5e18]}, "column 'sid'.*too large to be exact"),
        ({"sku": ["a", 3.5e18], "sid": [1, 1]}, "too large to be exact"),
        ({"sku": ["\ud800"], "sid": [1]}, "broken text"),
        ({"sku": [1.5], "sid": [1]}, "not an id"),
        ({"sku": [[1]], "sid": [1]}, "not one string or integer"),
        ({"sku": [1, 2], "sid": [1]}, "differ in length"),
        ({"sku": "ab", "sid": [1, 1]}, "sequence of cells"),
        ({"sku": [], "sid": []}, "no rows"),
        (pl.DataFrame({"code": [1], "sid": [1]}), "its columns are 'code', 'sid'"),
        ([["a", "b"]], "not a table"),
    ],
)
def test_a_bad_table_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        read(source)


def test_no_reading_sees_another(tmp_path):
    def read_rewritten(number):
        for sku in range(number, number + 3):
            pq.write_table(pa.table({"sku": [sku], "sid": [1]}), path := tmp_path / f"{number}.parquet")
            assert list(read(path)) == list(read({"sku": [sku], "sid": [1]})) == [[sku]]

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(read_rewritten, range(6)))
    with open_database() as opened:
        assert opened.rows("SHOW ALL TABLES") == []


def test_a_table_is_read_after_one_that_spilled():
    with open_database(1) as opened:
        opened.execute("SET memory_limit = '20MB'; CREATE TEMP TABLE big AS FROM range(5000000)")
        assert any(opened.folder.rglob("*.tmp"))
    assert list(read(COLUMNS)) == EXPECTED and not opened.folder.exists()


@pytest.mark.parametrize("call", ["rows(sql)", "execute(sql)", "batches(sql).read_all()"])
def test_ctrl_c_ends_a_query_that_would_run_for_days(call):
    script = f"""
import os, signal, threading
from i2v.events.database import open_database
signal.signal(signal.SIGINT, signal.default_int_handler)
sql = "SELECT max(hash(range)) FROM range(1000000000000000)"
try:
    with open_database(2) as database:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        database.{call}
except KeyboardInterrupt:
    print("stopped")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120) == "stopped\n"


def test_duckdb_may_fetch_nothing_and_leaves_nothing(write, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with open_database() as opened:
        settings = (
            "current_setting('autoinstall_known_extensions'), current_setting('autoload_known_extensions')"
        )
        assert opened.row(f"SELECT {settings}") == (False, False)
    path = write(CSV + "ragged\n")
    with pytest.raises(InputError):
        read(path)
    assert list(tmp_path.iterdir()) == [path]
