import copy
import json

import numpy as np
import pytest

import i2v
from i2v.cli import main
from i2v.covisits import Covisits


def shelves(count, seed, used=range(6), extra=()):
    """Sessions that stay on a shelf of ten items. The `extra` items lie on shelf 0."""
    rng = np.random.default_rng(seed)
    stock = [[f"{shelf}-{n}" for n in range(10)] + list(() if shelf else extra) for shelf in used]
    return [rng.choice(stock[rng.integers(len(stock))], 5).tolist() for _ in range(count)]


OLD = [*shelves(1500, 0), ["loner"]]
NEW = shelves(300, 1, range(3), ["new", "loner"])


def fitted(**settings):
    return i2v.Item2Vec(**{"vector_size": 16, "workers": 1, "epochs": 10} | settings).fit(OLD)


@pytest.fixture(scope="module")
def old():
    return fitted()


def cosines(a, b):
    return (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def assert_same(a, b):
    assert a.state.arrays().keys() == b.state.arrays().keys()
    for name, array in a.state.arrays().items():
        assert np.array_equal(array, b.state.arrays()[name]), name


@pytest.mark.parametrize(
    "settings",
    [{}, {"optimizer": "sgd"}, {"kernel": "classic"}, {"deterministic": True}, {"context": "basket"}],
)
def test_new_items_find_their_shelf_and_old_vectors_stay_comparable(settings):
    old = fitted(**settings)
    model = copy.copy(old).update(NEW)
    assert model.keys == [*old.keys, "new"]
    for key in ("new", "loner"):
        assert key not in old
        assert all(other[0] in "0nl" for other, _ in model.similar(key, 5) + model.recommend([key], 5))
    assert "new" in dict(model.recommend(["0-1"], 11))
    assert cosines(model.vectors[:60], old.vectors[:60]).min() > 0.9
    absent = [row for row, key in enumerate(old.keys) if key[0] in "345"]
    assert np.array_equal(model.vectors[absent], old.vectors[absent])
    assert np.array_equal(model.context_vectors[absent], old.context_vectors[absent])


def test_what_was_counted_carries_on(old):
    model, full = copy.copy(old).update(NEW), i2v.Item2Vec(vector_size=4, epochs=1).fit(OLD + NEW)
    assert model.items.sort_by("item").equals(full.items.sort_by("item"))
    assert np.array_equal(model.state.habits.returns, full.state.habits.returns)
    rows = full.store.items.keys.find(model.keys)
    assert model.state.covisits.totals == pytest.approx(full.state.covisits.totals[rows], rel=0.05)
    before, after = old.state.squares[0, :60], model.state.squares[0, :60]
    assert np.array_equal(after > before, [key[0] in "012" for key in old.keys[:60]])
    assert (after >= before).all()
    assert [epoch["epoch"] for epoch in model.history] == list(range(1, 21))


def test_many_small_updates_do_not_wear_the_model_down(old):
    model = copy.copy(old)
    for day in range(30):
        model.update(shelves(1 + day % 3 * 20, 100 + day))
    model.update([["0-1"]])
    assert cosines(model.vectors[:60], old.vectors[:60]).min() > 0.9
    assert all(other[0] == key[0] for key in old.keys[:60] for other, _ in model.similar(key, 9))


def test_the_same_bits_on_any_threads_and_from_a_mapped_file(tmp_path):
    model = fitted(deterministic=True)
    model.save(tmp_path / "shop.i2v")
    mapped = i2v.load(tmp_path / "shop.i2v", mmap=True)
    mapped.workers = 2
    mapped.update(NEW * 10).save(tmp_path / "shop.i2v")
    assert_same(i2v.load(tmp_path / "shop.i2v"), model.update(NEW * 10))


def test_a_failed_update_changes_nothing(old, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    model, saved = copy.copy(old), copy.deepcopy(old)
    monkeypatch.setattr(Covisits, "smooth", interrupt)  # the last step
    with pytest.raises(KeyboardInterrupt):
        model.update(NEW)
    assert_same(model, saved)
    assert (model.keys, model.history) == (saved.keys, saved.history)


def test_bad_updates_are_named(old):
    with pytest.raises(i2v.InputError, match="not been trained"):
        i2v.Item2Vec().update(NEW)
    with pytest.raises(i2v.InputError, match="no sessions"):
        copy.copy(old).update([])
    model = copy.copy(old)
    model.vector_size = 8
    with pytest.raises(i2v.InputError, match="vector_size=16"):
        model.update(NEW)
    for sessions in ([["1", "2"]], [["1", "sku"]]):
        with pytest.raises(i2v.InputError, match="key '1' where the model has 1"):
            i2v.Item2Vec(vector_size=4).fit([[1, 2, "sku"]] * 9).update(sessions)


def test_new_items_below_min_count_are_left_out():
    model = fitted(min_count=3)
    before = model.vectors
    assert np.array_equal(model.update([["rare", "rarer"]]).vectors, before)
    assert len(model.update([["0-1", "rare"]])) == 60


def test_the_command_updates_a_file_in_place(old, tmp_path, capsys):
    path, day = str(tmp_path / "shop.i2v"), tmp_path / "day.txt"
    old.save(path)
    day.write_text("\n".join(map(" ".join, NEW)))
    assert main(["update", path, str(day), "-o", str(day)]) == 2
    assert main(["update", path, str(day), "-o", path, "--epochs", "0"]) == 2
    assert main(["update", path, str(day), "-o", path, "--epochs", "3", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["added"] == 1
    model = i2v.load(path)
    assert ("new" in model, len(model.history), model.epochs) == (True, 13, 10)


def test_alignment_is_the_best_rotation_and_changes_no_answer(old):
    from scipy.linalg import orthogonal_procrustes

    retrained = i2v.Item2Vec(vector_size=16, workers=1, epochs=10, seed=2).fit(NEW + OLD)
    model = copy.copy(retrained).align_to(old)
    rows = model.store.items.keys.find(old.keys[:60])
    rotation, _ = orthogonal_procrustes(retrained.vectors[rows], old.vectors[:60])
    best = np.linalg.norm(retrained.vectors[rows] @ rotation - old.vectors[:60])
    assert np.linalg.norm(model.vectors[rows] - old.vectors[:60]) == pytest.approx(best, rel=1e-3)
    assert cosines(retrained.vectors[rows], old.vectors[:60]).mean() < 0.5
    assert cosines(model.vectors[rows], old.vectors[:60]).min() > 0.9
    for ask in (lambda m: m.similar("new", 99), lambda m: m.complements("new", 99, blend=False)):
        assert dict(ask(model)) == pytest.approx(dict(ask(retrained)), abs=1e-4)


def test_models_that_cannot_be_aligned_are_named(old):
    with pytest.raises(i2v.InputError, match="vector_size 4 to vector_size 16"):
        i2v.Item2Vec(vector_size=4, epochs=1).fit(NEW).align_to(old)
    with pytest.raises(i2v.InputError, match="share no learned item"):
        i2v.Item2Vec(vector_size=16).fit([[1, 2]]).align_to(old)
    with pytest.raises(i2v.InputError, match="not a str"):
        copy.copy(old).align_to("yesterday.i2v")
