import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow.parquet as parquet
import pytest
from scipy.stats import spearmanr

import i2v
from i2v import model_file
from i2v.bayes import sweeps

TABLES = ("vectors", "variances", "context_vectors", "context_variances")


@pytest.fixture(scope="module")
def model(skewed):
    return i2v.BayesianSkipGram(vector_size=20).fit([*skewed, ["alone"]])


def same(a, b):
    return a.keys == b.keys and all((getattr(a, name) == getattr(b, name)).all() for name in TABLES)


def test_neighbours_share_a_shelf(model):
    shared = [other // 20 == key // 20 for key in model.keys[:120] for other, _ in model.similar(key, 5)]
    assert np.mean(shared) > 0.98


def test_variance_falls_with_count(model):
    counts = model.items["count"].to_numpy()
    assert spearmanr(counts, model.variances.mean(axis=1))[0] < -0.9
    assert spearmanr(counts, model.items["uncertainty"].to_numpy())[0] < -0.8


def test_an_item_without_a_partner_has_the_prior(model):
    row = model.keys.index("alone")
    assert "alone" not in model and not model.vectors[row].any() and model.uncertainty[row] == np.inf
    np.testing.assert_allclose(model.variances[row], 1 / model.prior_precision, rtol=1e-6)
    for query in lambda: model.similarity(0, "alone"), lambda: model.similar("none", caution=1):
        with pytest.raises(i2v.UnknownItemError):
            query()


def test_similarity_has_the_moments_of_draws_from_the_posteriors(model):
    rows, rng = [3, 200], np.random.default_rng(0)
    a, b = (rng.normal(model.vectors[row], model.variances[row] ** 0.5, (200_000, 20)) for row in rows)
    products = (a * b).sum(axis=1) / np.linalg.norm(model.vectors[rows], axis=1).prod()
    first, second = (model.keys[row] for row in rows)
    mean, deviation = model.similarity(first, second)
    assert mean == pytest.approx(products.mean(), abs=0.005)
    assert deviation == pytest.approx(products.std(), rel=0.01)
    assert model.similarity(second, first) == pytest.approx((mean, deviation), abs=1e-6)
    assert model.similar(first, among=[second]) == [(second, pytest.approx(mean, abs=1e-6))]
    assert model.similarity(first, first) == (1, 0)


@pytest.mark.parametrize("filters", [{}, {"min_score": 0.3}, {"exclude": [1, 2]}, {"min_score": 2}])
@pytest.mark.parametrize(("k", "caution"), [(0, 1), (5, 0.5), (12, 4), (1000, 2)])
def test_the_cautious_ranking_is_exact(model, k, caution, filters):
    others = [key for key in model.keys if key in model and key not in [0, *filters.get("exclude", [])]]
    scores = {key: np.dot(model.similarity(0, key), [1, -caution]) for key in others}
    best = sorted((key for key in others if scores[key] >= filters.get("min_score", -np.inf)), key=scores.get)
    expected = [(key, pytest.approx(scores[key], abs=1e-5)) for key in best[::-1][:k]]
    assert model.similar(0, k, caution=caution, **filters) == expected


def test_caution_prefers_well_known_neighbours(model):
    counts = dict(zip(model.keys, model.items["count"].to_pylist(), strict=True))

    def rarest(caution):
        return np.mean(
            [min(counts[o] for o, _ in model.similar(k, 5, caution=caution)) for k in model.keys[:99]]
        )

    assert rarest(3) > 1.5 * rarest(0)
    for caution in -1, float("nan"), "1":
        with pytest.raises(i2v.InputError, match="caution must be"):
            model.similar(0, caution=caution)


def test_the_table_has_deviations(skewed):
    model = i2v.BayesianSkipGram(vector_size=8).fit([*skewed, ["text", 0]])
    for row in model.similar_table(3, items=[5, "text"]).to_pylist():
        keys = (key if key == "text" else int(key) for key in (row["item"], row["neighbour"]))
        assert (row["score"], row["deviation"]) == pytest.approx(model.similarity(*keys), rel=1e-4)
    assert model.similar_table(0).column_names[-1] == "deviation"


def test_the_same_bits_on_any_number_of_threads(skewed, instruction_set):
    one, *others = (i2v.BayesianSkipGram(epochs=3, workers=n).fit(skewed) for n in (1, 2, 7))
    for other in others:
        assert same(one, other) and one.history[-1]["elbo"] == other.history[-1]["elbo"]
    assert not same(one, i2v.BayesianSkipGram(epochs=3, seed=2).fit(skewed))


def test_starting_from_item2vec(skewed):
    start = i2v.Item2Vec(vector_size=20, deterministic=True).fit(skewed[::-1][:2000])
    before, sessions = start.vectors.copy(), [*skewed, ["new", 0]]
    warm, cold = (i2v.BayesianSkipGram(vector_size=20, epochs=1).fit(sessions, s) for s in (start, None))
    assert warm.history[0]["elbo"] > cold.history[0]["elbo"] and "new" in warm
    assert np.mean([np.corrcoef(warm[key], start[key])[0, 1] for key in warm.keys[:50]]) > 0.5
    assert (start.vectors == before).all()
    for size, given, data, message in [
        (8, start, skewed, "vector_size 20"),
        (20, cold, skewed, "trained Item2Vec"),
        (20, i2v.Item2Vec(), skewed, "not been trained"),
        (20, start, [["0", "1"]], "knows no item"),
    ]:
        with pytest.raises(i2v.InputError, match=message):
            i2v.BayesianSkipGram(vector_size=size).fit(data, start=given)


@pytest.mark.parametrize("mmap", [False, True])
def test_saving(model, tmp_path, mmap):
    model.save(tmp_path / "m.i2v")
    for copy in i2v.load(tmp_path / "m.i2v", mmap), pickle.loads(pickle.dumps(model)):
        assert same(model, copy) and copy.history == model.history and copy.settings() == model.settings()
        assert copy.similar(0, caution=1) == model.similar(0, caution=1)
        assert copy.trained_with == model.trained_with


def test_a_file_with_a_wrong_table_is_refused(model, tmp_path):
    model.save(path := tmp_path / "m.i2v")
    stored = model_file.read(path)
    model_file.write(path, replace(stored, arrays={**stored.arrays, "variances": model.variances[1:]}))
    with pytest.raises(i2v.ModelFileError, match="variances"):
        i2v.load(path)


def test_export_and_evaluation(skewed, tmp_path):
    model = i2v.BayesianSkipGram(vector_size=16).fit(skewed[:2500])
    model.export(tmp_path / "means.parquet", min_support=30)
    model.export_variances(tmp_path / "variances.parquet", min_support=30)
    means, variances = (
        parquet.read_table(tmp_path / f"{n}.parquet").to_pydict() for n in ("means", "variances")
    )
    rows = [model.keys.index(key) for key in means["item"]]
    assert 0 < len(rows) < len(model) and means["item"] == variances["item"]
    assert (means["vector"] == model.vectors[rows]).all() and (
        variances["vector"] == model.variances[rows]
    ).all()
    assert "similar" in i2v.evaluate(model, skewed[2500:], train=skewed[:2500]).tasks


@pytest.mark.parametrize("kind", ["BayesianSkipGram", "BayesianParagraphVectors"])
def test_bad_input_is_refused(kind):
    make = getattr(i2v, kind)
    for settings in {"vector_size": 1025}, {"prior_precision": 0}, {"window": 0}, {"negative": 1.5}:
        with pytest.raises(i2v.InputError, match=next(iter(settings))):
            make(**settings)
    for sessions, message in (
        ([], "no sessions"),
        ([["a"], ["b", "b"]], "nothing to learn"),
        (["ab"], "session 0"),
    ):
        with pytest.raises(i2v.InputError, match=message):
            make().fit(sessions)
    with pytest.raises(i2v.InputError, match="not been trained"):
        _ = make().context_vectors


def test_too_little_data_warns_and_stays_finite():
    with pytest.warns(UserWarning, match="prior outweighs the data"):
        model = i2v.BayesianSkipGram(epochs=400).fit([["a", "b", "c"], ["c", "d"]])
    assert np.isfinite(model.similarity("a", "b")).all() and len(model.similar_table(2)) == 8


def test_an_interrupted_fit_changes_nothing_and_a_new_one_everything(skewed, monkeypatch):
    model = i2v.BayesianSkipGram(epochs=2).fit(skewed[:300])
    before = model.uncertainty

    def interrupt(self):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sweeps.Sweeps, "measure", interrupt)
        model.fit(skewed)
    assert model.uncertainty is before and len(model) == len(before)
    assert len(model.fit(skewed).uncertainty) == len(model) > len(before)


def test_progress(skewed, capsys):
    i2v.BayesianSkipGram(epochs=3, progress=True).fit(skewed)
    assert "Epoch 3/3, loss" in capsys.readouterr().err


def test_importing_i2v_does_not_load_the_models():
    subprocess.run(
        [sys.executable, "-c", "import i2v, sys; assert 'i2v.bayes' not in sys.modules"], check=True
    )
