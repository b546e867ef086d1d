import json

import pandas as pd
import pytest

import i2v
from i2v.cli import main

GUESSED = [
    ("text", "title"),
    ("categorical", "tags"),
    ("categorical", "noise_id"),
    ("numeric", "price"),
    ("vectors", "image"),
]


@pytest.fixture
def frame(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.txt").write_text("".join(" ".join(session) + "\n" for session in shop.sessions))
    frame = pd.DataFrame(shop.table).rename(columns={"noise": "noise_id"}).assign(empty=None)
    frame.to_csv("all.csv")
    frame[~shop.is_cold].to_csv("old.csv")
    frame[shop.is_cold].to_csv("new.csv")
    return frame


def run(command):
    assert main(command.split()) == 0


def test_columns_are_guessed_alike_from_every_source(frame):
    frame.to_parquet("all.parquet")
    frame.to_json("all.jsonl", orient="records", lines=True)
    for source in "all.csv", "all.parquet", "all.jsonl", frame:
        assert set(i2v.read_catalog(source, item="item", guess_columns=True).columns) == set(GUESSED)
    named = i2v.read_catalog("all.csv", item="item", categorical="title", guess_columns=True)
    assert not named.text and "title" in named.categorical
    with pytest.raises(i2v.InputError, match="row 3, column 'price': '4 EUR'"):
        i2v.read_catalog(
            {"item": [1, 2, 3], "price": ["1.5", "2.5", "4 EUR"]}, item="item", guess_columns=True
        )


@pytest.mark.parametrize("options", ["--catalog old.csv", "--catalog old.csv --catalog-text title", ""])
def test_train_then_add(shop, frame, capsys, options):
    run(f"train s.txt -o m.i2v --vector-size 16 --epochs 9 {options}")
    capsys.readouterr()
    run(f"add m.i2v --catalog {'new' if options else 'all'}.csv -o m.i2v --json")
    assert json.loads(capsys.readouterr().out)["catalog"]["placed by content"] == len(shop.cold)
    assert shop.on_own_shelf(i2v.load("m.i2v"), shop.cold) > 0.95


def test_other_commands_use_the_saved_models_columns(shop, frame, capsys):
    run("train s.txt -o m.i2v --vector-size 16 --epochs 3 --catalog old.csv --catalog-categorical tags")
    assert "300 trained" in capsys.readouterr().err
    run("update m.i2v s.txt -o m.i2v --catalog new.csv")
    assert "p0" in i2v.load("m.i2v")
    run("report m.i2v s.txt -o r.html --catalog all.csv")
    assert main(["evaluate", "s.txt", "--model", "m.i2v"]) == 2
    assert "give it with --catalog" in capsys.readouterr().err
    assert main(["add", "m.i2v", "--catalog", "new.csv", "-o", "new.csv"]) == 2
