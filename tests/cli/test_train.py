import json

import numpy as np
import pytest

import i2v
from i2v.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, shelves):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sessions.txt").write_text("\n".join(" ".join(map(str, row)) for row in shelves(500)))
    return tmp_path


def test_train_then_similar(capsys):
    assert (
        main(["train", "sessions.txt", "-o", "m.i2v", "--vector-size", "16", "--deterministic", "--json"])
        == 0
    )
    out, err = capsys.readouterr()
    assert json.loads(out)["learned"] == 200 and "500 sessions, 3,000 events" in err
    model = i2v.Item2Vec(16, deterministic=True).fit("sessions.txt")
    assert np.array_equal(i2v.load("m.i2v").vectors, model.vectors)
    assert main(["similar", "m.i2v", "17", "-k", "3", "--json"]) == 0
    assert [(row["item"], row["score"]) for row in json.loads(capsys.readouterr().out)] == model.similar(
        "17", 3
    )


def test_an_event_log_with_a_catalog_and_a_checkpoint(folder):
    (folder / "log.csv").write_text("SKU;visit\n" + "".join(f"00{n % 7};{n // 3}\n" for n in range(90)))
    (folder / "items.csv").write_text("sku,aisle\n" + "".join(f"00{n},{n % 2}\n" for n in range(7)))
    command = "train log.csv --item sku --session visit -o m.i2v --catalog items.csv --catalog-category aisle"
    assert main([*command.split(), "--checkpoint", "run", "--epochs", "2"]) == 0
    assert "006" in i2v.load("m.i2v") and (folder / "run").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train missing.txt -o m", "missing.txt: No such file"),
        ("train sessions.txt", "required: -o"),
        ("train sessions.txt -o no/m", "no/m: Cannot write"),
        ("train sessions.txt -o ./sessions.txt", "would be overwritten"),
        ("train sessions.txt -o m --checkpoint m", "would be overwritten"),
        ("train sessions.txt -o m --window 0", "window must be"),
        ("train sessions.txt -o m --epochs many", "invalid int"),
        ("train sessions.txt -o m --min-count 999", "min_count=999"),
        ("train sessions.txt -o m --encoding nonsense", "unknown encoding"),
        ("similar sessions.txt 1", "not an i2v model"),
        ("trian", "invalid choice"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(capsys, folder, command, message):
    assert main(command.split()) == 2
    out, err = capsys.readouterr()
    assert not out and err.count("i2v: ") == 1 and message in err.splitlines()[-1]
    assert [path.name for path in folder.iterdir()] == ["sessions.txt"]


@pytest.mark.parametrize(
    "command",
    [
        "train sessions.txt -o",
        "train sessions.txt -o m --checkpoint",
        "update m sessions.txt -o",
        "add m --catalog sessions.txt -o",
        "infer m sessions.txt -o",
        "export m --among sessions.txt -o",
        "report m sessions.txt -o",
        "word2vec -train sessions.txt -output",
        "word2vec -train m -read-vocab sessions.txt -output",
    ],
)
@pytest.mark.parametrize("spelling", ["~/sessions.txt", "link.txt"])
def test_no_command_overwrites_an_input_under_another_name(capsys, folder, monkeypatch, command, spelling):
    monkeypatch.setenv("HOME", str(folder))
    (folder / "m").touch()
    (folder / "link.txt").symlink_to("sessions.txt")
    assert main([*command.split(), spelling]) == 2
    assert "would be overwritten" in capsys.readouterr().err


def test_align_to_rotates_and_a_failure_loses_nothing(folder):
    train = ["train", "--vector-size", "16", "--workers", "1"]
    assert main([*train, "sessions.txt", "-o", "old"]) == 0
    assert main([*train, "sessions.txt", "-o", "new", "--seed", "2", "--align-to", "old"]) == 0
    old, new = i2v.load("old").vectors, i2v.load("new").vectors
    assert np.linalg.norm(old - new) < 0.7 * np.linalg.norm(old)  # unrelated directions give 1.4
    (folder / "other.txt").write_text("x y\n")
    assert main([*train, "other.txt", "-o", "old", "--align-to", "old"]) == 2
    assert np.array_equal(i2v.load("old").vectors, old) and "x" in i2v.load("old.unaligned")
