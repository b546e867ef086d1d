import doctest
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import i2v
from i2v.item2vec import model as module
from i2v.item2vec.settings import default_epochs


@pytest.mark.parametrize("optimizer", ["adagrad", "sgd"])
@pytest.mark.parametrize("kernel", ["tile", "classic"])
def test_neighbours_are_on_the_same_shelf(shelves, kernel, optimizer):
    model = i2v.Item2Vec(24, epochs=4, sample=0, kernel=kernel, optimizer=optimizer).fit(shelves())
    assert all(other // 10 == key // 10 for key in model.keys for other, _ in model.similar(key, 9))
    assert [(epoch["epoch"], epoch["events"]) for epoch in model.history] == [
        (n, 18_000) for n in (1, 2, 3, 4)
    ]
    assert model.history[0]["loss"] > model.history[-1]["loss"] > 0


def test_the_docstring_example():
    assert doctest.testmod(module) == (0, 2)


def test_tables_and_counts_line_up_with_the_keys():
    model = i2v.Item2Vec(8, min_count=2).fit(
        [["b", "a", "a"], ["a", "c", "b"], ["a", "a"], ["rare", "c"], ["c"]]
    )
    assert model.items.select(["item", "count", "support"]).to_pydict() == {
        "item": ["a", "c", "b"],
        "count": [5, 3, 2],
        "support": [2, 1, 2],
    }
    for table in model.vectors, model.context_vectors, model.input_vectors:
        assert table.shape == (3, 8) and table.dtype == np.float32 and table.flags.c_contiguous
    np.testing.assert_allclose(model.input_vectors + model.context_vectors, model.vectors, atol=1e-6)
    assert np.array_equal(model["c"], model.vectors[1]) and "rare" not in model
    assert pickle.loads(pickle.dumps(model)).similar("a") == model.similar("a")


@pytest.mark.parametrize("optimizer", ["adagrad", "sgd"])
def test_an_item_that_never_met_another_has_no_vector(optimizer):
    model = i2v.Item2Vec(8, sample=0, optimizer=optimizer).fit([["a", "b"], ["alone"], ["echo", "echo"]] * 9)
    assert [key for key, _ in model.similar("a")] == ["b"]
    for key in "alone", "echo":
        assert key not in model and not model.vectors[model.keys.index(key)].any()
        with pytest.raises(i2v.UnknownItemError, match="no learned vector"):
            model.similar(key)


def test_nor_has_one_whose_only_partner_was_always_subsampled():
    model = i2v.Item2Vec(8, sample=1e-3, epochs=1).fit([["hot"] * 100] * 500 + [["hot", "shy"], ["a", "b"]])
    assert "shy" not in model and "a" in model


def test_subsampling_follows_the_chosen_rule():
    sessions = [["hot", "hot", "hot", "cold"]] * 20_000
    for rule, keep in ("paper", np.sqrt), ("word2vec", lambda ratio: np.sqrt(ratio) + ratio):
        model = i2v.Item2Vec(2, sample=0.05, sample_rule=rule, epochs=1).fit(sessions)
        assert model.history[0]["events"] == pytest.approx(
            60_000 * keep(0.05 / 0.75) + 20_000 * keep(0.2), rel=0.02
        )


@pytest.mark.parametrize(
    ("sessions", "settings", "message"),
    [
        ([], {}, "no sessions"),
        ([[], []], {}, "no sessions"),
        ([["a b"], ["c d"]], {}, "no session has two events.*a b"),
        ([["a", "b"]], {"min_count": 2}, "min_count=2"),
        ([["a", "b"]], {"category_negative": 1}, "needs categories"),
        ([["a", "b"]], {"purchase_weight": 5}, "purchase="),
    ],
)
def test_data_that_cannot_train_is_refused_and_the_model_is_kept(sessions, settings, message):
    model = i2v.Item2Vec(4).fit([["x", "y"]] * 2)
    vars(model).update(settings)
    with pytest.raises(i2v.InputError, match=message):
        model.fit(sessions)
    assert model.keys == ["x", "y"]


@pytest.mark.parametrize(
    "settings",
    [{"vector_size": 0}, {"window": 1.5}, {"negative": 0}, {"alpha": np.nan}, {"workers": -1}, {"epochs": 0},
     {"context": "bag"}, {"seed": None}, {"deterministic": "no"}, {"sample": -1}],
    ids=str,
)  # fmt: skip
def test_a_bad_setting_is_named(settings):
    with pytest.raises(i2v.InputError, match=f"{next(iter(settings))} must be"):
        i2v.Item2Vec(**settings)


def test_a_model_too_large_for_memory_is_refused_before_training():
    with pytest.raises(MemoryError, match="1,000,000 items with vector_size 65536 needs"):
        i2v.Item2Vec(65_536).fit(np.arange(1_000_000).reshape(1, -1))


def test_an_untrained_model_says_so():
    with pytest.raises(i2v.InputError, match="call fit"):
        i2v.Item2Vec().similar("a")


def test_a_window_longer_than_any_session_costs_nothing(shelves):
    assert i2v.Item2Vec(8, window=200_000, epochs=1).fit(shelves(50)).history[0]["events"] == 300


def test_more_events_get_fewer_epochs():
    assert [default_epochs(events) for events in (10, 10**6, 10**7, 5 * 10**8)] == [30, 20, 8, 2]


def test_the_progress_bar_shows_rate_and_time_left(shelves, capsys):
    i2v.Item2Vec(8, epochs=2, progress=True).fit(shelves())
    out, err = capsys.readouterr()
    assert not out and "Epoch 2/2, loss" in err and "<00:00" in err and "events/s" in err


def test_ctrl_c_stops_an_endless_fit(tmp_path):
    code = (
        "import i2v; i2v.Item2Vec(512, window=50, epochs=10**6, progress=True).fit([list(range(999)) * 300])"
    )
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, cwd=tmp_path) as process:
        process.stderr.read(1)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]


def test_import_loads_no_library_but_numpy(tmp_path):
    code = (
        "import sys, i2v; print(*{'scipy', 'pyarrow', 'duckdb', 'tqdm', 'psutil', 'pandas'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path).strip() == ""


def test_a_model_without_covisits_recommends_and_updates(shelves):
    model = i2v.Item2Vec(16, epochs=4, covisits=False).fit(shelves()).update(shelves(100, seed=1))
    assert not model.state.covisits.shares.any()
    assert all(key // 10 == 3 for key, _ in model.recommend([31, 32], 8) + model.complements(31, 8))
    with pytest.raises(i2v.InputError, match="smoothing needs covisits"):
        i2v.Item2Vec(covisits=False, smoothing=1).fit(shelves(9))
