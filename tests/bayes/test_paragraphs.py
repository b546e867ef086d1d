import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import softmax
from scipy.stats import spearmanr

import i2v
from i2v.bayes import paragraphs
from i2v.objective import discard_probability
from i2v.training import noise_sampler
from i2v.training.trainer import derive_seed


@pytest.fixture(scope="module")
def model(skewed):
    return i2v.BayesianParagraphVectors(vector_size=12, epochs=5).fit([*skewed, ["alone"]])


def same(a, b, rows=slice(None)):
    return all(np.array_equal(getattr(a, name)[rows], array) for name, array in vars(b).items())


def naive_pairs(model, document):
    """The feature, offset, label and weight of each pair."""
    given, counts = model.trained_with, model.store.items.counts
    keep = 1 - discard_probability(counts / counts.sum(), given["sample"], "word2vec")
    keep = keep.astype(np.float32).astype(np.float64)
    rows, window = [model.keys.index(key) for key in document if key in model], given["window"]
    due = np.floor(0.5 + given["negative"] * np.cumsum([0, *keep[rows]])).astype(int)
    sampler = noise_sampler(counts * model.store.items.learned, given["ns_exponent"])
    negatives = sampler.draw(due[-1], derive_seed(given["seed"], "inference"))
    pairs = []
    for place, row in enumerate(rows):
        contexts = [
            (model.context_vectors[other], keep[other] * (window + 1 - abs(place - at)) / window)
            for at, other in enumerate(rows)
            if 0 < abs(place - at) <= window
        ] or [(np.zeros(model.vectors.shape[1]), 1)]
        for word, label, weight in [(row, 1, keep[row])] + [
            (n, -1, 1) for n in negatives[due[place] : due[place + 1]]
        ]:
            x = model.vectors[word].astype(np.float64)
            pairs += [(x, x @ context, label, weight * share) for context, share in contexts]
    return map(np.array, zip(*pairs, strict=True))


def naive_posterior(model, document):
    x, b, y, w = naive_pairs(model, document)
    mean, covariance = np.zeros(x.shape[1]), np.eye(x.shape[1]) / model.prior_precision
    for _ in range(150):
        xi = np.sqrt((b + x @ mean) ** 2 + (x @ covariance * x).sum(axis=1))
        curvature = w * np.tanh(xi / 2) / (2 * xi)
        covariance = np.linalg.inv(np.eye(len(mean)) * model.prior_precision + x.T * curvature @ x)
        mean = covariance @ ((w * y / 2 - curvature * b) @ x)
    return mean, np.diag(covariance), np.linalg.slogdet(2 * np.pi * np.e * covariance)[1] / 2


@pytest.mark.parametrize(("size", "window"), [(1, 1), (7, 4), (16, 9), (33, 2), (100, 4)])
def test_inference_matches_the_oracle(skewed, instruction_set, size, window):
    given = {"vector_size": size, "window": window, "sample": 2e-3, "prior_precision": 3}
    model = i2v.BayesianParagraphVectors(**given, epochs=2, iterations=60).fit([*skewed, ["alone"]])
    documents = [[0], [3, "unknown", 3], ["alone", *skewed[0]], [key for s in skewed[:9] for key in s]]
    posterior = model.infer(documents)
    for index, document in enumerate(documents):
        mean, variance, entropy = naive_posterior(model, document)
        np.testing.assert_allclose(posterior.mean[index], mean, atol=2e-4)
        np.testing.assert_allclose(posterior.variance[index], variance, rtol=1e-3)
        assert posterior.entropy[index] == pytest.approx(entropy, abs=2e-4 * size)


def test_the_default_iterations_come_close(model, skewed):
    posterior = model.infer(skewed[:20])
    for index, document in enumerate(skewed[:20]):
        mean, variance, _ = naive_posterior(model, document)
        assert (abs(posterior.mean[index] - mean) < 0.2 * variance**0.5).all()
        np.testing.assert_allclose(posterior.variance[index], variance, rtol=0.05)


def test_posterior_means_agree_with_numerical_integration(skewed):
    model = i2v.BayesianParagraphVectors(vector_size=2, epochs=5, iterations=30, prior_precision=2).fit(
        skewed
    )
    grid = np.stack(np.meshgrid(*[np.linspace(-4, 4, 101)] * 2), axis=-1).reshape(-1, 2)
    posterior, largest = model.infer(skewed[:8]), 0
    for mean, document in zip(posterior.mean, skewed[:8], strict=True):
        x, b, y, w = naive_pairs(model, document)
        density = softmax(-np.logaddexp(0, -y * (b + grid @ x.T)) @ w - (grid**2).sum(axis=1))
        true = density @ grid
        deviation = np.sqrt(density @ (grid - true) ** 2)
        assert (abs(mean - true) < 0.2 * deviation).all()
        largest = max(largest, *abs(true) / deviation)
    assert largest > 1


def test_a_document_without_a_known_word_has_the_prior(model):
    posterior = model.infer([[], ["unknown", "alone"], [0, "unknown"], None])
    assert posterior.known.tolist() == [0, 0, 1, 0] and posterior.mean.shape == (4, 12)
    prior = [0, 1, 3]
    assert not posterior.mean[prior].any() and posterior.mean[2].any()
    np.testing.assert_allclose(posterior.variance[prior], 1 / model.prior_precision, rtol=1e-6)
    np.testing.assert_allclose(
        posterior.entropy[prior], 6 * np.log(2 * np.pi * np.e / model.prior_precision), 1e-6
    )
    assert model.infer([]).mean.shape == (0, 12) and same(posterior, model.infer([[]]), [0])


def test_means_tell_topics_apart_and_entropy_falls_with_length(model):
    rng = np.random.default_rng(1)
    shelves, lengths = rng.integers(12, size=300), rng.integers(5, 100, 300)
    posterior = model.infer(20 * s + rng.integers(10, size=n) for s, n in zip(shelves, lengths, strict=True))
    assert spearmanr(lengths, posterior.entropy)[0] < -0.9
    unit = posterior.mean / np.linalg.norm(posterior.mean, axis=1, keepdims=True)
    assert np.mean(shelves[(unit @ unit.T - 2 * np.eye(300)).argmax(axis=1)] == shelves) > 0.95


def test_a_posterior_depends_on_its_document_alone(model, skewed, monkeypatch):
    whole = model.infer(skewed[:200])
    assert same(whole, model.infer(skewed[:200][::-3]), slice(None, None, -3))
    monkeypatch.setattr(paragraphs, "_PRODUCTS_AT_ONCE", 1)
    assert same(whole, model.infer(skewed[:200]))


def test_the_same_bits_on_any_number_of_threads(shelves, instruction_set):
    documents = shelves(3000, length=40)  # enough for the trainer to use several lanes
    one, *others = (i2v.BayesianParagraphVectors(10, epochs=1, workers=n).fit(documents) for n in (1, 2, 5))
    for other in others:
        assert (one.vectors == other.vectors).all() and (one.context_vectors == other.context_vectors).all()
        assert same(one.infer(documents[:99]), other.infer(documents[:99]))


def test_every_kind_of_input_keeps_its_empty_rows(skewed, tmp_path):
    model = i2v.BayesianParagraphVectors(vector_size=4, epochs=1).fit([map(str, s) for s in skewed[:300]])
    documents = [[], ["0", "1"], [], ["20"], []]
    expected = model.infer(documents)
    (tmp_path / "d.txt").write_bytes(b"\xef\xbb\xbf\r\n0  1\r\n \r\n20\r\n\r\n")
    with_null = [*documents[:-1], None]
    for source in tmp_path / "d.txt", iter(documents), pa.array(with_null), pl.Series(with_null):
        assert same(expected, model.infer(source))
    assert same(expected, model.infer(pd.Series(with_null)))
    assert same(expected, model.infer(pd.Series(with_null).dropna().reindex(range(5))))  # which gives NaN
    for source, message in [
        (["0", "1"], "session 0"),
        ([[0, 1]], "the key 0 where the model has '0'"),
        (pd.DataFrame({"a": documents}), "not sessions"),
    ]:
        with pytest.raises(i2v.InputError, match=message):
            model.infer(source)


def test_a_huge_document_of_low_rank_stays_finite():
    given = {"vector_size": 64, "prior_precision": 0.001, "sample": 0}
    posterior = i2v.BayesianParagraphVectors(**given).fit([["a", "b"]] * 100).infer([["a", "b"] * 100_000])
    assert all(np.isfinite(array).all() for array in vars(posterior).values())
    assert (posterior.variance > 0).all() and (posterior.variance < 1001).all()


@pytest.mark.parametrize("mmap", [False, True])
def test_saving(model, skewed, tmp_path, mmap):
    expected = model.infer(skewed[:9])
    model.save(tmp_path / "m.i2v")
    for copy in i2v.load(tmp_path / "m.i2v", mmap), pickle.loads(pickle.dumps(model)):
        assert same(expected, copy.infer(skewed[:9])) and copy.history == model.history
        assert not same(expected, copy.fit(skewed[:500]).infer(skewed[:9]))


def test_progress(skewed, capsys):
    i2v.BayesianParagraphVectors(vector_size=4, epochs=2, progress=True).fit(skewed).infer(skewed[:7])
    shown = capsys.readouterr().err
    assert "Epoch 2/2" in shown and "documents" in shown
