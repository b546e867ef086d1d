"""Files of every released format version must go on opening, whole. Never regenerate one: add a folder."""

import json
from pathlib import Path

import numpy as np
import pytest

import i2v

VERSIONS = sorted(Path(__file__).parent.glob("version-*"))
SESSIONS = [["tent", "stove", 7], ["stove", "pan"], ["é", 7, "tent"], ["alone"]] * 5


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def saved(request):
    return request.param, json.loads((request.param / "expected.json").read_text())


def test_the_current_version_has_its_files():
    assert f"version-{i2v.model_file.FORMAT_VERSION}" in [folder.name for folder in VERSIONS]


@pytest.mark.parametrize("mmap", [False, True])
def test_item2vec(saved, mmap):
    folder, expected = saved
    model = i2v.load(folder / "Item2Vec.i2v", mmap=mmap)
    assert model.keys == ["tent", "stove", 7, "pan", "é", "alone"] and "alone" not in model
    assert model.vectors.tolist() == expected["Item2Vec"] and len(model.history) == 2
    assert model.items["count"].to_pylist() == [10, 10, 10, 5, 5, 5]
    assert model.recommend(["pan"], 1)[0][0] == "stove"
    assert "new" in model.update([["new", "tent"]])


@pytest.mark.parametrize("kind", ["KeyedVectors", "Word2Vec", "Doc2Vec"])
def test_gensims_classes(saved, kind):
    folder, expected = saved
    model = i2v.load(folder / f"{kind}.i2v")
    vectors = getattr(model, "dv", getattr(model, "wv", model))
    assert type(model).__name__ == kind and vectors.vectors.tolist() == expected[kind]
    assert 7 in getattr(model, "wv", model).key_to_index


def test_a_checkpoint(saved, tmp_path):
    folder, expected = saved
    (tmp_path / "run").write_bytes((folder / "Checkpoint.i2v").read_bytes())
    settings = i2v.load(folder / "Item2Vec.i2v").state.trained_with  # whatever today's defaults are
    model = i2v.Item2Vec(**settings).fit(SESSIONS, checkpoint=tmp_path / "run")
    np.testing.assert_allclose(model.vectors, expected["Item2Vec"], atol=1e-5)
