import argparse
import inspect
import shlex

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from i2v import InputError
from i2v.cli.catalog import add_catalog_options, catalog_from
from i2v.cli.inputs import add_input_options, describe, read_input
from i2v.events import read_events

LOG = "user,ts,sku,type\n1,0,a,view\n1,10,A,buy\n1,9000,-7,view\n2,5,b,view\n2,5,c,view\n,5,c,view\n"


@pytest.fixture
def parser(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text(LOG)
    (tmp_path / "log.jsonl").write_text('{"sku": 1, "user": 2}')
    (tmp_path / "map.csv").write_text("old,new\nA,a\nb,\n")
    (tmp_path / "twice.csv").write_text("old,new\nA,a\nA,b\n")
    (tmp_path / "lines.txt").write_text("a b\n\nc\td é\n", "utf-16")
    (tmp_path / "baskets.csv").write_text("a b,c\nd\n")
    pq.write_table(pa.table({"sku": [1], "user": [2]}), tmp_path / "log.parquet")
    parser = argparse.ArgumentParser()
    add_input_options(parser)
    return parser


@pytest.fixture
def read(parser):
    return lambda line: read_input(parser.parse_args(shlex.split(line)))


def test_every_setting_is_an_option(parser):
    text = parser.format_help()
    for name in inspect.signature(read_events).parameters.keys() - {"source", "workers"}:
        assert f"--{name.replace('_', '-')}" in text


def test_event_logs(read):
    log = "log.csv --item sku --user user --time ts "
    assert list(read(log)) == [["a", "A"], ["b", "c"], ["-7"]]
    assert list(read(log + "--gap none --exclude-items -7 c --exclude-items b")) == [["a", "A"]]
    assert list(read(log + "--item-map map.csv --collapse-repeats --max-rate none")) == [["a"], ["c"], ["-7"]]
    assert read(log + "--baskets --no-drop-bots").baskets.tolist() == [True, True, False]


def test_session_files(read):
    assert list(read("lines.txt --encoding utf-16")) == [["a", "b"], ["c", "d", "é"]]
    assert list(read(r"lines.txt --encoding utf-16 --separator '\t'")) == [["a b"], ["c", "d é"]]
    assert list(read("baskets.csv --separator ,")) == [["a b", "c"], ["d"]]


@pytest.mark.parametrize(
    "line, message",
    [
        ("log.csv", "--item.*'user', 'ts', 'sku', 'type'.*--separator"),
        ("log.csv --separator , --user user", "--user is for an event log"),
        ("baskets.csv", "give --separator"),
        ("log.jsonl", "--item.*'sku', 'user'$"),
        ("log.parquet", "--item.*'sku', 'user'$"),
        ("lines.txt --time ts", "--time is for an event log"),
        ("log.csv --item sku --user user --item-map twice.csv", "maps 'A' to both"),
    ],
)
def test_mistakes(read, line, message):
    with pytest.raises(InputError, match=message):
        read(line)


def test_the_account(read):
    assert describe(
        read("log.csv --item sku --user user --time ts --event type --purchase buy")
    ).splitlines() == [
        "Read 6 rows: kept 5, dropped 1",
        "  1  no user",
        "3 sessions (1 basket), 5 events (1 purchase), 5 items",
        "Note: 1 id spelled in more than one case, like 'a' and 'A'; --item-map joins them",
    ]
    assert describe(read("lines.txt --encoding utf-16")).startswith(
        "Read 3 rows: kept 2, dropped 1\n  1  empty\n"
    )


@pytest.mark.parametrize(
    "options, warning",
    [("--gap 30", "seconds; for minutes, write 30m"), ("--exclude-items a,b", "no row: it names 'a,b'")],
)
def test_likely_slips_get_a_warning(read, options, warning):
    with pytest.warns(UserWarning, match=warning):
        read(f"log.csv --item sku --user user --time ts {options}")


def test_catalog_options(parser, tmp_path, capsys):
    def catalog(options):
        return catalog_from(parser.parse_args(f"log.csv --item sku {options}".split()), None)

    add_catalog_options(parser)
    (tmp_path / "items.csv").write_text("code,price\na,2\nTotal,2\n")
    assert catalog("--catalog items.csv --catalog-item code").keys.tolist() == ["a"]
    assert "items.csv: dropped rows (total: 1)" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"no column 'sku'.*--catalog-item$"):
        catalog("--catalog items.csv")
    with pytest.raises(InputError, match=r"give --catalog$"):
        catalog("--catalog-item code")
