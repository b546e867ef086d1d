"""`i2v similar` and `i2v export`."""

import json

import numpy as np
import pyarrow.parquet as parquet
import pytest

import i2v
from i2v.cli import main


@pytest.fixture(scope="module")
def trained():
    sessions = np.random.default_rng(0).integers(-10, 30, (300, 4)).tolist()
    return i2v.Item2Vec(vector_size=8, epochs=2).fit([*sessions, [99]])


@pytest.fixture
def model(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained.save("shop.i2v")
    return trained


def printed(capsys, command):
    assert main([*command.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def refusal(capsys, command):
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize("text", ["1\n2\n-3\n", '\ufeffsku\r\n"1"\r\n\r\n2;\r\n -3 \r\nunknown'])
def test_similar_takes_integer_keys_and_a_file_of_them(model, tmp_path, capsys, text):
    (tmp_path / "stock").write_bytes(text.encode())
    expected = [{"item": key, "score": score} for key, score in model.similar(-5, among=[1, 2, -3])]
    assert printed(capsys, "similar shop.i2v -5 --among stock") == expected and len(expected) == 3


@pytest.mark.parametrize(
    ("text", "message"), [("1\t5\n2\t0\n", "several columns"), ("1,5\n", "names no item")]
)
def test_a_table_is_not_taken_for_a_list_of_keys(model, tmp_path, capsys, text, message):
    (tmp_path / "stock").write_text(text)
    assert message in refusal(capsys, "similar shop.i2v 3 --exclude stock")


@pytest.mark.parametrize(("key", "message"), [("99", "no learned vector"), ("100", "no item '100'")])
def test_similar_names_an_item_that_it_cannot_answer_for(model, capsys, key, message):
    assert message in refusal(capsys, f"similar shop.i2v {key}")


def test_export_writes_the_table_with_titles(model, tmp_path, capsys):
    (tmp_path / "c.csv").write_text("sku,title\n" + "".join(f"{key},No. {key}\n" for key in range(-10, 30)))
    (tmp_path / "gone").write_text("4\n5\n")
    options = "--neighbours 3 --exclude gone --catalog c.csv --catalog-item sku"
    assert printed(capsys, f"export shop.i2v -o n.parquet {options}")["rows"] == 120
    written = parquet.read_table("n.parquet")
    assert written.select(range(5)) == model.similar_table(3, exclude=[4, 5])
    assert written["neighbour_title"].to_pylist() == [
        f"No. {key}" for key in written["neighbour"].to_pylist()
    ]


def test_export_writes_the_vectors_of_chosen_items(model, tmp_path, capsys):
    (tmp_path / "chosen").write_text("7\n-2\n")
    assert main(["export", "shop.i2v", "-o", "v.npy", "--items", "chosen"]) == 0
    assert capsys.readouterr().out == "v.npy, v.keys.npy: 2 vectors\n"
    np.testing.assert_array_equal(np.load("v.npy"), [model[7], model[-2]])


def test_export_overwrites_no_model_and_no_input(model, tmp_path, capsys):
    model.save("shop.bin")
    (tmp_path / "link.npz").symlink_to("shop.i2v")
    (tmp_path / "stock.txt").write_text("1\n")
    for target in ("shop.i2v", "shop.bin", "link.npz", "stock.txt"):
        before = (tmp_path / target).read_bytes()
        assert "would be overwritten" in refusal(capsys, f"export shop.i2v -o {target} --among stock.txt")
        assert (tmp_path / target).read_bytes() == before
