"""Files that a release wrote must go on opening, whole. Never regenerate one: add a folder."""

import json
from pathlib import Path

import numpy as np
import pytest

import i2v

FOLDER = Path(__file__).parents[1] / "saved" / "bayes-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
KEYS = ["tent", "stove", 7, "pan", "é", "pot", "alone"]


@pytest.mark.parametrize("mmap", [False, True])
def test_skip_gram(mmap):
    model, expected = i2v.load(FOLDER / "BayesianSkipGram.i2v", mmap), EXPECTED["BayesianSkipGram"]
    assert model.keys == KEYS and "alone" not in model and model.prior_precision == 2
    for name in "vectors", "variances", "context_vectors", "context_variances":
        assert getattr(model, name).tolist() == expected[name]
    assert model.history[-1]["elbo"] == expected["elbo"]
    assert model.similarity("tent", 7) == pytest.approx(expected["similarity"], rel=1e-5)


@pytest.mark.parametrize("mmap", [False, True])
def test_paragraph_vectors(mmap):
    model = i2v.load(FOLDER / "BayesianParagraphVectors.i2v", mmap)
    expected = EXPECTED["BayesianParagraphVectors"]
    assert model.keys == KEYS and model.vectors.tolist() == expected["vectors"]
    posterior = model.infer([["tent", 7, "é"], ["pan"], []])
    for name in "mean", "variance", "entropy":
        np.testing.assert_allclose(getattr(posterior, name), expected[name], atol=1e-4)
