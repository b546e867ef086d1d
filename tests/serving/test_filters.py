"""`similar`, the table and the export, with each filter, against a naive oracle."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from i2v.errors import InputError, UnknownItemError

FILTERS = [
    {},
    {"among": [f"sku-{row}" for row in range(0, 400, 3)]},
    {"among": ["sku-0", "sku-1", "sku-10"]},
    {"exclude": {f"sku-{row}" for row in range(0, 400, 2)}},
    {"min_score": 0.4},
    {"min_support": 5},
    {"active_within": "4d"},
    {
        "among": [f"sku-{row}" for row in range(250)],
        "exclude": ["sku-48"],
        "min_score": 0,
        "min_support": 2,
        "active_within": "20d",
    },
]
QUERIES = ["sku-299", "sku-0", "sku-17", "sku-1"]


@pytest.mark.parametrize("filters", FILTERS)
@pytest.mark.parametrize("k", [1, 8, 1000])
def test_filters_apply_before_the_top_k(shop, naive, tmp_path, filters, k):
    table = shop.similar_table(k, items=QUERIES, **filters)
    expected = []
    for key in QUERIES:
        pairs = [(other, pytest.approx(score, abs=1e-6)) for other, score in naive(shop, key, k, **filters)]
        assert shop.similar(key, k, **filters) == pairs
        for rank, (other, score) in enumerate(pairs, 1):
            support = int(other[4:]) % 7
            expected.append(
                {"item": key, "rank": rank, "neighbour": other, "score": score, "support": support}
            )
    assert table.to_pylist() == expected
    shop.export(tmp_path / "n.parquet", k, items=QUERIES, **filters)
    assert parquet.read_table(tmp_path / "n.parquet") == table


def test_the_whole_table_has_every_learned_item_and_no_other(shop):
    table = shop.similar_table(3)
    learned = [key for key in shop.keys if key in shop]
    assert table["item"].to_pylist() == np.repeat(learned, 3).tolist()
    assert set(table["neighbour"].to_pylist()) <= set(learned) < set(shop.keys)


@pytest.mark.parametrize("arguments", [{"k": 0}, {"among": []}, {"items": []}, {"min_score": 1.5}])
def test_an_empty_table_keeps_its_columns(shop, arguments):
    table = shop.similar_table(**arguments)
    assert len(table) == 0 and table.schema == shop.similar_table(1).schema


@pytest.mark.parametrize("collect", [iter, tuple, np.array, pa.array, lambda keys: pa.chunked_array([keys])])
def test_keys_may_come_in_any_collection(shop, collect):
    table = shop.similar_table(items=collect(["sku-3", "sku-3"]), among=collect(["sku-4"]))
    assert table["item"].to_pylist() == ["sku-3"] * 2 and table["neighbour"].to_pylist() == ["sku-4"] * 2
    with pytest.raises(UnknownItemError, match="no item 'lost'"):
        shop.similar_table(items=collect(["sku-3", "sku-3", "lost"]))


def test_an_item_without_a_vector_has_no_neighbours(shop):
    with pytest.raises(UnknownItemError, match="'sku-10' has no learned vector"):
        shop.similar_table(items=["sku-10"])


@pytest.mark.parametrize(
    "arguments",
    [
        {"k": -1},
        {"k": 2.5},
        {"min_score": float("nan")},
        {"min_score": "high"},
        {"min_support": "2"},
        {"among": "sku-1"},
        {"exclude": [1.5]},
        {"active_within": "soon"},
    ],
)
def test_bad_arguments_are_named(shop, arguments):
    for query in (shop.similar_table, lambda **given: shop.similar("sku-1", **given)):
        with pytest.raises(InputError, match=f"^{next(iter(arguments))}"):
            query(**arguments)


def test_integer_keys_stay_integers_and_their_text_is_refused(model_of):
    model = model_of([[1, 0], [1, 1], [0, 1]], keys=[-(2**63), 7, 2**63 - 1])
    assert model.similar_table(1)["neighbour"].to_pylist() == [7, -(2**63), 7]
    with pytest.raises(InputError, match="it has '7', and the model 7"):
        model.similar_table(exclude=["7"])
