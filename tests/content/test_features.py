"""Features against plain Python."""

import math
import re
import unicodedata
from collections import Counter

import numpy as np
import pytest
from scipy import sparse

import i2v
from i2v import _core
from i2v.content.features import Features

TITLES = [
    "Red wool hat",
    "red  WOOL scarf!",
    "Café crème, 250g",
    "cafe creme",
    "无线蓝牙耳机",
    "蓝牙音箱",
    "Шерстяная шапка",
    "шапка",
    "a",
    "",
    None,
    "***",
]


def learned(**column):
    ((role, cells),) = column.items()
    catalog = i2v.read_catalog({"item": range(len(cells)), "c": cells}, item="item", **{role: "c"})
    features, matrix = Features.learn(catalog, np.arange(len(cells)), 1)
    np.testing.assert_array_equal(features.encode(catalog).toarray(), matrix.toarray())
    return features, matrix.toarray()


def words_of(title):
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", title or "").lower())
    return re.findall(r"\w+", plain)


def grams_of(title):
    return [
        word[at : at + n]
        for word in map("<{}>".format, words_of(title))
        for at in range(len(word))
        for n in ((1, 2) if ord(word[at]) >= 0x2E80 else (3, 4))
        if at + n <= len(word)
    ]


def cosines_by_rarity(bags):
    holders = Counter(token for bag in bags for token in set(bag))
    rows = np.array(
        [[(t in bag) * math.log((len(bags) + 1) / n) for t, n in holders.items()] for bag in bags]
    )
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return rows @ rows.T


def test_words_and_n_grams_of_any_script():
    features, matrix = learned(text=TITLES)
    for part, tokens in zip(np.split(matrix, features.ends[:1], axis=1), (words_of, grams_of), strict=True):
        np.testing.assert_allclose(part @ part.T, cosines_by_rarity(list(map(tokens, TITLES))), atol=1e-6)
    assert matrix[4] @ matrix[5] > 0 == matrix[4] @ matrix[6]


def test_labels_are_whole_and_a_label_that_all_have_is_no_feature():
    _, matrix = learned(categorical=[["all", "Toys"], ["all", "toys", "toys"], ["all", "toys cars"], ["all"]])
    np.testing.assert_allclose(matrix @ matrix.T, cosines_by_rarity([["t"], ["t"], ["c"], []]), atol=1e-6)


def test_numbers_are_close_by_rank_whatever_their_unit():
    prices = [*np.random.default_rng(0).lognormal(0, 3, 400).tolist(), None]
    _, matrix = learned(numeric=prices)
    np.testing.assert_allclose(matrix, learned(numeric=[p and p * 1000 for p in prices])[1], atol=1e-5)
    ranked = matrix[np.argsort(prices[:-1])]
    assert np.median((ranked[1:] * ranked[:-1]).sum(axis=1)) > 0.99
    assert not (ranked[100:] * ranked[:-100]).any() and not matrix[-1].any()


def test_vectors_are_close_if_they_were(shop):
    _, matrix = learned(vectors=[*shop.table["image"], None, [0.0] * 12])
    assert not matrix[-2:].any()
    cosines = matrix[:-2] @ matrix[:-2].T - 2 * np.eye(len(shop.keys))
    assert (shop.shelves[cosines.argmax(axis=1)] == shop.shelves).all()


@pytest.mark.parametrize("role", ["text", "categorical", "numeric", "vectors"])
def test_a_column_that_is_empty_or_constant_has_no_features(role):
    for cell in None, {"text": "x", "categorical": "x", "numeric": 1.0, "vectors": [1.0, 2.0]}[role]:
        assert not learned(**{role: [cell] * 5})[1].any()


def test_a_huge_cell_gives_a_bounded_number_of_features():
    long = " ".join(f"w{n}" + "xyz"[n % 3] * 300 for n in range(5000))
    assert 128 < np.count_nonzero(learned(text=[long, "a"])[1][0]) < 1000


@pytest.mark.parametrize("threads", [1, 3])
def test_closest_items_are_those_of_a_dense_product(threads):
    rng = np.random.default_rng(threads)
    items, queries = (rng.random((n, 40), np.float32) * (rng.random((n, 40)) < 0.05) for n in (700, 300))
    compressed = map(sparse.csr_array, (queries, items, items.T))
    rows, scores = _core.closest_by_content(*compressed, 9, threads)
    products = queries @ items.T
    np.testing.assert_allclose(scores, -np.sort(-products)[:, :9], atol=1e-6)
    np.testing.assert_allclose(np.take_along_axis(products, rows, 1), scores, atol=1e-6)


def test_a_rare_feature_is_found_beside_one_that_very_many_items_hold():
    items = np.zeros((100_000, 2), np.float32)
    items[:, 0], items[-1, 1] = 1, 1
    compressed = map(sparse.csr_array, (np.ones((1, 2), np.float32), items, items.T))
    rows, scores = _core.closest_by_content(*compressed, 3, 1)
    assert (rows.tolist(), scores.tolist()) == ([[99_999, 0, 1]], [[2, 1, 1]])
