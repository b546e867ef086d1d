import json

import pytest

import i2v
from i2v.cli import main

SMALL = ["--vector-size", "8", "--epochs", "2", "--workers", "1"]
COLUMNS = ["--item", "sku", "--session", "visit", "--time", "at"]


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    """Ten visits on each of twenty days."""
    monkeypatch.chdir(tmp_path)
    rows = [
        f"{visit},{visit % 7}-{(visit * 5 + step) % 6},2024-03-{1 + visit // 10:02} 1{visit % 10}:0{step}"
        for visit in range(200)
        for step in range(3)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["visit,sku,at", *rows]))
    (tmp_path / "later.csv").write_text("\n".join(["visit,sku,at", *rows[-60:]]).replace("-03-", "-04-"))


def evaluated(capsys, *options):
    capsys.readouterr()
    assert main(["evaluate", "log.csv", *COLUMNS, *options, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_command_gives_the_library_s_figures(capsys):
    train, test = i2v.split(i2v.read_events("log.csv", item="sku", session="visit", time="at"))
    expected = i2v.evaluate(i2v.Item2Vec(vector_size=8, epochs=2, workers=1).fit(train), test, k=3)
    assert evaluated(capsys, "-k", "3", *SMALL) == expected.to_dict()
    assert main(["evaluate", "log.csv", *COLUMNS, "-k", "3", *SMALL]) == 0
    assert capsys.readouterr().out == f"{expected}\n"


@pytest.mark.parametrize(
    ("options", "cases"),
    [
        ("--test 0.25", 100),
        ("--test 7", 14),
        ("--test 2d", 40),
        ("--at 2024-03-10 --horizon 3d", 60),
        ("--split last", 200),
        ("--last-only", 20),
        ("--cases 9", 9),
        ("--held-out later.csv", 40),
    ],
)
def test_options_choose_the_cases(capsys, options, cases):
    assert evaluated(capsys, *options.split(), *SMALL)["tasks"]["next"]["cases"] == cases


def test_a_saved_model_is_scored_only_on_what_it_has_not_seen(capsys):
    for name, period in (("all.i2v", []), ("early.i2v", ["--until", "2024-03-19"])):
        assert main(["train", "log.csv", "-o", name, *COLUMNS, *period, *SMALL]) == 0
    fresh, early, everything = (
        evaluated(capsys, *options) for options in (SMALL, ["--model", "early.i2v"], ["--model", "all.i2v"])
    )
    assert everything["tasks"] == fresh["tasks"]
    assert "a new one with its settings" in everything["notes"][0]
    assert early["notes"] == fresh["notes"]
    assert "too good" in evaluated(capsys, "--model", "all.i2v", "--held-out", "log.csv")["notes"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--test lots", "test must be"),
        ("--held-out later.csv --test 0.2", "--test has no meaning"),
        ("--model m.i2v --window 3", "its own training settings"),
        ("--catalog-category kind", "give --catalog"),
        ("--cases some", "cases must be"),
    ],
)
def test_mistakes_are_one_line(capsys, options, message):
    assert main(["evaluate", "log.csv", *COLUMNS, *options.split()]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
