from pathlib import Path

import pytest

from i2v.cli import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.txt").write_text("".join(f"{i % 9} {i % 9 + 10} {i % 4 + 20}\n" for i in range(200)))
    Path("new.txt").write_text("1 11 20\n2 12\n")
    Path("c.csv").write_text("item,title\n1,Blue teapot\n")
    Path("other.json").write_text('{"k": 20, "tasks": {"next": {"methods": {}}}, "notes": []}')
    assert main(["train", "s.txt", "-o", "m.i2v", "--vector-size", "8"]) == 0


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("-o r.html", "Not measured"),
        ("-o r.html --catalog c.csv", "Blue teapot"),
        ("s.txt -o r.html", "a new one with its settings"),
        ("-o r.html s.txt", "a new one with its settings"),
        ("s.txt -o r.html --held-out new.txt", "3 cases from 2 sessions"),
    ],
)
def test_the_page_says_where_its_figures_are_from(options, text):
    assert main(["report", "m.i2v", *options.split()]) == 0
    assert text in Path("r.html").read_text("utf-8")


def test_stored_results_are_shown(capsys):
    capsys.readouterr()
    assert main(["evaluate", "s.txt", "-k", "3", "--vector-size", "8", "--json"]) == 0
    Path("e.json").write_text(capsys.readouterr().out)
    assert main(["report", "m.i2v", "-o", "r.html", "--results", "e.json"]) == 0
    page = Path("r.html").read_text("utf-8")
    assert "Recall@3" in page and "from e.json" in page and "co-visitation" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o m.i2v", "would be overwritten"),
        ("s.txt -o s.txt", "would be overwritten"),
        ("-o r.html --results m.i2v", "is not what"),
        ("-o r.html --results other.json", "is not what"),
        ("-o r.html --held-out new.txt", "also needs INPUT"),
        ("s.txt -o r.html --results other.json", "not both"),
        ("-o r.html --catalog c.csv --catalog-title name", "titles: --catalog-title"),
    ],
)
def test_mistakes_are_one_line_and_write_nothing(capsys, options, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    capsys.readouterr()
    assert main(["report", "m.i2v", *options.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
