import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from i2v import InputError
from i2v.catalog import read_catalog
from i2v.keys import Keys

COLUMNS = {
    "sku": ["007", "b", "c", None],
    "title": ['Mug, 5" "blue"', None, "NA", "Total"],
    "shelf": [3, None, 4, None],
    "tags": [["é", "x, y"], [], ["x, y"], None],
    "price": [2.5, None, 10, 12.5],
    "image": [[0.5, -1], None, [0, 2], None],
}
ROLES = {"text": "title", "categorical": ["shelf", "tags"], "numeric": ["price"], "vectors": ["image"]}


@pytest.mark.parametrize("kind", ["dict", "pandas", "polars", "csv", "european", "jsonl", "parquet"])
def test_every_source_gives_the_same_catalog(kind, tmp_path):
    frame, path = pd.DataFrame(COLUMNS), tmp_path / "catalog"
    source = {"dict": COLUMNS, "pandas": frame, "polars": pl.DataFrame(COLUMNS, strict=False)}.get(kind, path)
    if kind == "parquet":
        frame.to_parquet(path)
    elif kind == "jsonl":
        rows = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        frame.to_csv(path, **({"sep": ";", "decimal": ","} if kind == "european" else {}))
    catalog = read_catalog(source, item="SKU", **ROLES)
    assert catalog.keys.tolist() == ["007", "b", "c"]
    assert catalog.text["title"].to_pylist() == COLUMNS["title"][:3]
    assert catalog.categorical["shelf"].to_pylist() == [["3"], None, ["4"]]
    assert catalog.categorical["tags"].to_pylist() == [["é", "x, y"], None, ["x, y"]]
    assert catalog.numeric["price"].to_pylist() == [2.5, None, 10]
    assert catalog.vectors["image"].to_pylist() == COLUMNS["image"][:3]
    assert catalog.summary == {"read": 4, "kept": 3, "dropped": {"no item": 1}}


def test_matrices_mixed_cells_and_a_column_in_two_roles():
    source = {"id": [1, 2], "image": np.eye(2), "tags": ["a", ["b", 3]], "brand": ["x", "y"]}
    catalog = read_catalog(source, item="id", vectors="image", categorical=["tags", "brand"], text="brand")
    assert catalog.keys.tolist() == [1, 2]
    assert catalog.vectors["image"].to_pylist() == [[1, 0], [0, 1]]
    assert catalog.categorical["tags"].to_pylist() == [["a"], ["b", "3"]]
    assert catalog.text["brand"].to_pylist() == ["x", "y"]


def test_categories_and_titles_follow_the_keys():
    catalog = read_catalog(COLUMNS, item="sku", **ROLES)
    keys = Keys(["c", "unknown", "b", "007"])
    categories = catalog.categories("Tags", keys)
    assert categories.dtype == np.int32 and categories.tolist() == [1, -1, -1, 0]
    assert catalog.categories("shelf", Keys(["c"])).tolist() == [0]
    assert catalog.titles(keys).to_pylist() == ["NA", None, None, COLUMNS["title"][0]]
    assert read_catalog(COLUMNS, item="sku").titles(keys).to_pylist() == [None] * 4
    with pytest.raises(InputError, match="no column 'price'; its columns are 'shelf', 'tags'"):
        catalog.categories("price", keys)


def test_ids_of_another_type_are_an_error():
    catalog = read_catalog({"id": ["123"], "shelf": ["a"]}, item="id", categorical="shelf", text="shelf")
    for call in (catalog.titles, lambda keys: catalog.categories("shelf", keys)):
        with pytest.raises(InputError, match=r"like \['123'\], and theirs like \[123\]"):
            call(Keys([123]))


@pytest.mark.parametrize(
    "columns, roles, message",
    [
        ({"id": ["a", "b", "a", "c", "c"]}, {}, "several: 'a', 'c'$"),
        ({"id": [None]}, {}, "no row has an id"),
        ({"id": [1, 2], "x": ["1", "$2"]}, {"numeric": "x"}, r"data row 2, column 'x': '\$2'"),
        ({"id": [1, 2], "x": ["1", "1,234"]}, {"numeric": "x"}, "'1,234' is not a finite number"),
        ({"id": [1, 2], "x": ["1.234", "2,5"]}, {"numeric": "x"}, "'2,5' is not a finite number"),
        ({"id": [1], "x": [np.inf]}, {"numeric": "x"}, "not a finite number"),
        ({"id": [1, 2], "x": [[1, 2], [1]]}, {"vectors": "x"}, "data row 2.*does not have 2 numbers"),
        ({"id": [1], "x": [[1, np.nan]]}, {"vectors": "x"}, "not a list of finite numbers"),
        ({"id": [1], "x": ["[0.1 ... 0.2]"]}, {"vectors": "x"}, "not a list of finite numbers"),
        ({"id": [1], "x": [1.5]}, {"vectors": "x"}, "not a list of finite numbers"),
    ],
)
def test_mistakes(columns, roles, message):
    with pytest.raises(InputError, match=message):
        read_catalog(columns, item="id", **roles)


@pytest.mark.parametrize("a_list", [[], ['["x", " y"]']])
def test_labels_lose_spaces_and_float_tails_with_or_without_lists_in_their_column(a_list):
    cells = [" a", "b ", "\xa0c\u2003", "é", "3.0", " 4,0 ", "3.00", "v1.0", "10", " ", None, *a_list]
    table = {"id": list(range(len(cells))), "label": cells}
    labels = read_catalog(table, item="id", categorical="label").categorical["label"].to_pylist()
    expected = [[label] for label in ("a", "b", "c", "é", "3", "4", "3.00", "v1.0", "10")]
    assert labels == [*expected, None, None] + [["x", "y"]] * len(a_list)


@pytest.mark.parametrize("foot", ["Total,,,12.5", "GRAND TOTAL:,2,7,12.5\n,,,", "Summe,,,"])
def test_a_total_at_the_foot_of_each_file_is_no_item(foot, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"id,title,shelf,price\n{name},Mug,3,2.5\n{foot}\n")
    catalog = read_catalog(tmp_path, item="id", text="title", categorical="shelf", numeric="price")
    assert catalog.keys.tolist() == ["a", "b"] and catalog.numeric["price"].to_pylist() == [2.5, 2.5]
    assert catalog.summary["dropped"]["total"] == 2


@pytest.mark.parametrize(
    "columns",
    [
        {"id": ["Total", "a"], "price": [1.5, 2.5]},
        {"id": ["a", "Total"], "title": ["Mug", "Toothpaste"]},
        {"id": ["a", "Total"], "image": np.eye(2)},
        {"id": ["a", "Total-5"]},
    ],
)
def test_an_item_may_be_called_total(columns):
    assert read_catalog(columns, item="id", guess_columns=True).keys.tolist() == columns["id"]
