import sys

import numpy as np
import pytest

from i2v.errors import InputError
from i2v.filters import Filters
from i2v.neighbours import NeighbourTable, approximate, table
from i2v.neighbours.exact import ExactSearch


@pytest.fixture
def clustered(model_of):
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((100, 16))
    return model_of(centres[rng.integers(0, 100, 6000)] + 0.6 * rng.standard_normal((6000, 16)))


@pytest.fixture
def faiss():
    return pytest.importorskip("faiss")


@pytest.fixture
def without_faiss(monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)


def scored_pairs(found):
    item, neighbour, score = (found[name].to_pylist() for name in ("item", "neighbour", "score"))
    return dict(zip(zip(item, neighbour, strict=True), score, strict=True))


@pytest.mark.parametrize("filters", [{}, {"min_support": 3}, {"min_score": 0.85}])
def test_agreement_is_as_promised_and_as_reported(faiss, clustered, monkeypatch, filters):
    monkeypatch.setattr(approximate, "_QUERIES_AT_ONCE", 1000)
    planned = NeighbourTable(clustered.store, 10, False, None, Filters(**filters))
    found, truth = (
        scored_pairs(planned.read_all()),
        scored_pairs(clustered.similar_table(10, True, **filters)),
    )
    shared = found.keys() & truth.keys()
    assert 0.95 <= len(shared) / len(truth) < 1
    assert all(found[pair] == truth[pair] for pair in shared)
    assert min(found.values()) >= filters.get("min_score", -1) - 1e-7
    assert all(int(key[4:]) % 7 >= filters.get("min_support", 0) for _, key in found)
    if "min_score" not in filters:
        assert len(found) == 60_000
        assert planned.agreement == pytest.approx(len(shared) / len(truth), abs=0.01)


def test_vectors_without_clusters_are_searched_exactly(faiss, model_of):
    model = model_of(np.random.default_rng(0).standard_normal((2000, 128)))
    assert model.similar_table(5, exact=False) == model.similar_table(5, exact=True)


@pytest.mark.parametrize("candidates", [1, 2, 5, 40])
def test_few_candidates(faiss, clustered, candidates):
    among = clustered.keys[:candidates]
    assert len(clustered.similar_table(2, False, among)) == len(clustered.similar_table(2, True, among))


def test_identical_vectors(faiss, model_of):
    assert len(model_of(np.ones((1500, 8))).similar_table(3, exact=False)) == 4500


def test_lists_are_full_when_the_nearest_cells_are_small(faiss, clustered):
    rows = np.arange(6000, dtype=np.int32)
    search = ExactSearch(clustered.vectors, clustered.store.norms, rows, 60)
    cells = approximate.Cells(search)
    assert min(map(len, cells.members)) < 60
    assert approximate.ApproximateSearch(cells, 1, 0).run(rows)[0].min() >= 0


def test_size_chooses_the_search(faiss, clustered, monkeypatch):
    truth = clustered.similar_table(exact=True)
    assert clustered.similar_table() == truth
    monkeypatch.setattr(table, "EXACT_PAIRS", 1000)
    assert clustered.similar_table() == clustered.similar_table(exact=False) != truth


def test_a_missing_library_gets_the_install_command(without_faiss, shop, clustered, monkeypatch):
    with pytest.raises(InputError, match=r'pip install "i2v\[ann\]"'):
        shop.similar_table(exact=False)
    monkeypatch.setattr(table, "EXACT_PAIRS", 1000)
    with pytest.warns(UserWarning, match=r"searching exactly.*i2v\[ann\]"):
        assert clustered.similar_table() == clustered.similar_table(exact=True)
