import csv
import io

import numpy as np
import pyarrow.parquet as parquet
import pytest

import i2v
from i2v import export
from i2v.errors import InputError
from i2v.export import numpy_files, tables
from i2v.files import open_input
from i2v.models import KeyedVectors
from i2v.neighbours import table

FORMULAS = [
    "=1+1",
    "+A1",
    "-2+3",
    "@SUM(1)",
    "\t=1",
    "\r=1",
    " =1",
    "\uff1d1",
    "-",
    "-1\n=2",
    "'=1+1",
    "-inf",
]
PLAIN = ["-9223372036854775808", "-1.5", "+49", "-1e5", "007", "a=b", "it's", "'tis", 'a,"b"\nc', "é"]


@pytest.fixture(autouse=True)
def many_small_parts(monkeypatch):
    monkeypatch.setattr(export, "_VALUES_AT_ONCE", 1000)
    monkeypatch.setattr(table, "_ROWS_AT_ONCE", 200)
    monkeypatch.setattr(tables, "_CELLS_AT_ONCE", 500)
    monkeypatch.setattr(numpy_files, "_BYTES_AT_ONCE", 1000)


def csv_rows(path):
    with open_input(path) as stream:
        text = io.StringIO(stream.read().decode(), newline="")
    return list(csv.reader(text, delimiter="\t" if ".tsv" in path.name else ","))


def read_vectors(path):
    if path.suffix == ".parquet":
        return parquet.read_table(path).to_pydict().values()
    if path.suffix == ".npz":
        return np.load(path)["keys"].tolist(), np.load(path)["vectors"]
    if path.suffix == ".npy":
        return np.load(path.with_suffix(".keys.npy")).tolist(), np.load(path)
    if "sv" in path.name.lower():
        _, *rows = csv_rows(path)
        return [row[0] for row in rows], [row[1:] for row in rows]
    loaded = KeyedVectors.load_word2vec_format(path, binary=".bin" in path.name)
    return loaded.index_to_key, loaded.vectors


@pytest.mark.parametrize(
    "suffix",
    ["parquet", "csv", "CSV", "tsv", "csv.gz", "csv.zst", "npy", "npz", "txt", "vec", "bin", "bin.gz"],
)
def test_vectors_come_back_exactly(shop, tmp_path, suffix):
    result = shop.export(path := tmp_path / f"v.{suffix}", min_support=1, exclude=["sku-1"])
    rows = [row for row in range(2, 300) if row % 7 and row % 11 != 10]
    keys, vectors = read_vectors(path)
    assert keys == [f"sku-{row}" for row in rows] and result["rows"] == len(rows)
    np.testing.assert_array_equal(np.array(vectors, np.float32), shop.vectors[rows])
    assert sorted(result["files"]) == sorted(map(str, tmp_path.iterdir()))


@pytest.mark.parametrize("suffix", ["parquet", "csv", "tsv.gz", "npy", "npz"])
def test_neighbours_come_back_exactly(shop, tmp_path, suffix):
    expected = shop.similar_table(4)
    path = tmp_path / f"n.{suffix}"
    assert shop.export(path, 4)["rows"] == len(expected)
    if suffix == "parquet":
        columns = parquet.read_table(path).to_pydict()
    elif suffix.startswith("np"):
        columns = np.load(path)
    else:
        columns = {name: cells for name, *cells in zip(*csv_rows(path), strict=True)}
    for name in expected.column_names:
        values = expected[name].to_numpy()
        assert np.array(columns[name]).astype(values.dtype).tolist() == values.tolist()
    assert list(tmp_path.iterdir()) == [path]


def test_csv_holds_no_formula_and_parquet_the_exact_text(model_of, tmp_path):
    texts = FORMULAS + PLAIN
    model = model_of(np.random.default_rng(0).standard_normal((len(texts), 3)), keys=texts)
    catalog = i2v.Catalog(model.store.items.keys, text={"title": model.store.items.keys.to_arrow()})
    guarded = [f"'{text}" for text in FORMULAS] + PLAIN
    model.export(tmp_path / "v.csv", catalog=catalog)
    assert [row[:2] for row in csv_rows(tmp_path / "v.csv")[1:]] == [[text, text] for text in guarded]
    model.export(tmp_path / "n.csv", 50, catalog=catalog)
    columns = {name: set(cells) for name, *cells in zip(*csv_rows(tmp_path / "n.csv"), strict=True)}
    assert all(
        columns[name] == set(guarded) for name in ("item", "neighbour", "item_title", "neighbour_title")
    )
    model.export(tmp_path / "v.parquet", catalog=catalog)
    columns = parquet.read_table(tmp_path / "v.parquet").to_pydict()
    assert columns["item"] == columns["title"] == texts


def test_integer_keys_get_titles_from_text_ids(model_of, tmp_path):
    model = model_of([[1, 0], [1, 1], [0, 2]], keys=[-(2**63), 7, 8])
    catalog = i2v.read_catalog({"id": ["8", "7", "9"], "name": ["Pot", "Tea", "Cup"]}, item="id", text="name")
    model.export(tmp_path / "n.csv", 1, catalog=catalog, items=[-(2**63), 8])
    rows = [(row[0], row[2], *row[5:]) for row in csv_rows(tmp_path / "n.csv")[1:]]
    assert rows == [("-9223372036854775808", "7", "", "Tea"), ("8", "7", "Pot", "Tea")]
    model.export(tmp_path / "v.npz")
    assert np.load(tmp_path / "v.npz")["keys"].tolist() == model.keys


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("a.xlsx", {}, "must end in"),
        ("a.parquet.gz", {}, "must end in"),
        ("a.bin", {"neighbours": 3}, "holds no neighbours"),
        ("a.npz", {"catalog": object()}, "holds no titles"),
        ("a.csv", {"catalog": "titles.csv"}, "text column"),
        ("a.csv", {"min_score": 0.5}, "no score"),
        ("a.csv", {"neighbours": 0}, "at least 1"),
        ("a.csv", {"among": []}, "nothing to export"),
        ("a.csv", {"neighbours": 3, "among": []}, "nothing to export"),
        ("a.csv", {"neighbours": 3, "min_score": 2}, "nothing to export"),
        ("a.parquet", {"neighbours": 3, "min_score": 2}, "nothing to export"),
        ("a.npy", {"neighbours": 3, "min_score": 2}, "nothing to export"),
    ],
)
def test_a_refusal_leaves_the_earlier_file(shop, tmp_path, name, arguments, message):
    (path := tmp_path / name).write_text("yesterday")
    with pytest.raises(InputError, match=message):
        shop.export(path, **arguments)
    assert path.read_text() == "yesterday" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", ["parquet", "csv", "npy", "npz"])
def test_an_interrupt_leaves_the_earlier_file(shop, tmp_path, monkeypatch, suffix):
    whole = table.NeighbourTable.batches

    def interrupted(self):
        yield from whole(self)
        raise KeyboardInterrupt

    monkeypatch.setattr(table.NeighbourTable, "batches", interrupted)
    (path := tmp_path / f"n.{suffix}").write_text("yesterday")
    with pytest.raises(KeyboardInterrupt):
        shop.export(path, 3)
    assert path.read_text() == "yesterday" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("key", "name"), [("a b", "v.txt"), ("a\0", "v.npy")])
def test_a_key_that_the_format_would_change_is_refused(model_of, tmp_path, key, name):
    with pytest.raises(InputError, match="key 'a"):
        model_of([[1], [2]], keys=[key, "c"]).export(tmp_path / name)
    assert not list(tmp_path.iterdir())
