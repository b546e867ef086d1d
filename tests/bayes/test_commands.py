import json

import numpy as np
import pyarrow.csv as csv
import pyarrow.parquet as parquet
import pytest

import i2v
from i2v.cli import main


@pytest.fixture(scope="module")
def files(skewed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bayes")
    (folder / "s.txt").write_text("".join(" ".join(map(str, session)) + "\n" for session in skewed))
    (folder / "d.txt").write_text("0 1 2\n\nunknown\n21 20\n")
    (folder / "log.csv").write_text("visit,sku\na,0\na,1\na,2\nb,21\nb,20\n")
    for name, kind in ("i", "item2vec"), ("b", "bayesian-skip-gram"), ("p", "BayesianParagraphVectors"):
        options = ["--model", kind, "--vector-size", "8", "--epochs", "4", "--deterministic"]
        assert main(["train", str(folder / "s.txt"), "-o", str(folder / f"{name}.i2v"), *options]) == 0
    i2v.BayesianParagraphVectors(vector_size=8, epochs=4).fit(skewed).save(folder / "integers.i2v")
    return folder


@pytest.fixture
def run(files, monkeypatch, capsys):
    monkeypatch.chdir(files)

    def command(line, status=0):
        assert main(line.split()) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return command


def test_train_gives_what_python_gives(run):
    line = "train s.txt -o w.i2v --model bayesian-skip-gram --vector-size 8 --prior-precision 2 --start i.i2v"
    history = json.loads(run(f"{line} --json"))["history"]
    model = i2v.BayesianSkipGram(vector_size=8, prior_precision=2).fit("s.txt", start=i2v.load("i.i2v"))
    assert (i2v.load("w.i2v").vectors == model.vectors).all()
    assert history[-1]["elbo"] == model.history[-1]["elbo"]


def test_similar_with_caution(run):
    model = i2v.load("b.i2v")
    assert json.loads(run("similar b.i2v 0 -k 3 --caution 2 --json")) == [
        {"item": key, "score": score, "deviation": model.similarity("0", key)[1]}
        for key, score in model.similar("0", 3, caution=2)
    ]
    assert [run(f"similar {name}.i2v 0 -k 1").count("\t") for name in "ibp"] == [1, 2, 1]


@pytest.mark.parametrize("name", ["p", "integers"])
def test_infer_writes_a_row_for_each_line(run, name):
    expected = i2v.load("p.i2v").infer("d.txt")
    for suffix in "npz", "parquet", "csv.gz":
        result = json.loads(run(f"infer {name}.i2v d.txt -o out.{suffix} --json"))
        assert (result["rows"], result["unknown"]) == (4, 2)
    arrays, table, flat = np.load("out.npz"), parquet.read_table("out.parquet"), csv.read_csv("out.csv.gz")
    for column, values in vars(expected).items():
        assert (arrays[column] == values).all() and table[column].to_pylist() == values.tolist()
    np.testing.assert_allclose(flat["variance7"], expected.variance[:, 7], rtol=1e-6)


def test_infer_shows_the_items_of_a_logs_sessions(run):
    for suffix in "parquet", "csv":
        run(f"infer integers.i2v log.csv --item sku --session visit -o out.{suffix}")
    assert sorted(csv.read_csv("out.csv")["items"].to_pylist()) == ["0 1 2", "21 20"]
    table = parquet.read_table("out.parquet").to_pydict()
    assert table["mean"] == i2v.load("integers.i2v").infer(table["items"]).mean.tolist()


@pytest.mark.parametrize("name", "bp")
def test_export_and_report(run, files, name):
    run(f"export {name}.i2v -o vectors.npy")
    assert (np.load("vectors.npy") == i2v.load(f"{name}.i2v").vectors).all()
    assert "neighbours" in run(f"export {name}.i2v -o near.csv --neighbours 2")
    run(f"report {name}.i2v -o page.html")
    assert "learned vectors of 8 numbers" in (files / "page.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train s.txt -o x --model bayesian-skip-gram --alpha 1", "--alpha does not apply"),
        ("train s.txt -o x --model bayesian-skip-gram --iterations 1", "--iterations does not apply"),
        ("train s.txt -o x --prior-precision 1", "does not apply to --model item2vec"),
        ("train s.txt -o x --model bayesian-skip-gram --checkpoint c", "--checkpoint is for"),
        ("train s.txt -o x --start i.i2v", "--start is for"),
        ("train s.txt -o x --model bayesian-skip-gram --start i.i2v", "has vector_size 8"),
        ("train s.txt -o x --model glove", "invalid choice"),
        ("similar i.i2v 0 --caution 1", "--caution needs"),
        ("similar b.i2v 0 --caution -1", "caution must be"),
        ("infer b.i2v d.txt -o x.npz", "holds a BayesianSkipGram"),
        ("infer p.i2v d.txt -o x.json", "must end in"),
        ("infer p.i2v d.txt -o x.npz --iterations 0", "iterations must be"),
        ("infer p.i2v log.csv --item sku --session visit -o log.csv", "would be overwritten"),
        ("recommend b.i2v 0", "takes an Item2Vec"),
        ("update p.i2v s.txt -o x", "takes an Item2Vec"),
    ],
)
def test_mistakes_are_one_line(run, files, line, message):
    assert message in run(line, status=2) and not list(files.glob("x*"))
