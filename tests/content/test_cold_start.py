import copy
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import i2v
from i2v.content import training
from i2v.content.trust import content_shares
from i2v.training.checkpoint import Checkpoint

EVERYTHING = "title", "tags", "price", "image", "noise"
WARM = np.arange(360) % 6 > 0


@pytest.fixture(scope="module")
def trained(shop):
    return shop.fit(*EVERYTHING)


@pytest.mark.parametrize("column", ["title", "tags", "price", "image"])
def test_each_kind_of_column_places_cold_items_in_both_ways(shop, column):
    least = 0.8 if column == "price" else 0.95
    assert shop.on_own_shelf(shop.fit(column), shop.cold) > least
    assert shop.on_own_shelf(shop.fit().add_items(shop.catalog(column)), shop.cold) > least


@pytest.mark.parametrize(
    "settings", [{"kernel": "classic"}, {"optimizer": "sgd", "sample": 0}, {"epochs": 1}]
)
def test_other_recipes_learn_content_too(shop, settings):
    assert shop.on_own_shelf(shop.fit("tags", **settings), shop.cold) > 0.8


def test_a_field_that_says_nothing_of_new_items_loses_its_weight(trained):
    weights = trained.catalog_summary["field weights"]
    assert weights["noise"] == min(weights.values()) < max(weights.values()) / 2


@pytest.mark.parametrize("context", ["window", "basket"])
@pytest.mark.parametrize("epochs", [1, 3, 12])
def test_the_weight_of_content_follows_its_worth_and_not_the_epochs(epochs, context):
    """With four events an item, own vectors are mostly noise at first."""
    rng = np.random.default_rng(0)
    shelves = np.arange(4000) // 20
    sessions = (20 * rng.integers(200, size=(4000, 1)) + rng.integers(20, size=(4000, 4))).tolist()

    def weight(right):
        labels = np.where(rng.random(4000) < right, shelves, rng.permutation(shelves))
        table = {"item": range(4000), "shelf": labels.astype(str)}
        catalog = i2v.read_catalog(table, item="item", categorical="shelf")
        model = i2v.Item2Vec(epochs=epochs, context=context, workers=1).fit(sessions, catalog)
        return model.catalog_summary["field weights"]["shelf"]

    assert weight(right=0.6) == 1
    assert 0.1 < weight(right=0.25) < 0.9
    assert weight(right=0) < 0.05


def test_items_with_hundreds_of_events_lose_nothing_to_content():
    """Labels tell the shelf. Only the sessions tell which of a shelf's items go together."""
    rng = np.random.default_rng(0)
    items = np.arange(600)
    homes = rng.integers(600, size=(30_000, 1))
    widths = rng.choice([5, 30], size=(30_000, 6))
    sessions = (homes // widths * widths + rng.integers(widths)).tolist()
    labels = [[f"shelf {item // 30}", *map(str, rng.integers(40, size=3))] for item in items]
    catalog = i2v.read_catalog({"item": items, "tags": labels}, item="item", categorical="tags")

    def with_own_group(catalog):
        model = i2v.Item2Vec(epochs=2, workers=1).fit(sessions, catalog)
        return np.mean([b // 5 == a // 5 for a in items.tolist() for b, _ in model.similar(a, 4)])

    assert with_own_group(catalog) >= with_own_group(None) - 0.01 > 0.9


@pytest.mark.parametrize("context", ["window", "basket"])
@pytest.mark.parametrize("partners", [2, 10, 50])
def test_content_gives_way_to_meetings_with_the_usual_partner(partners, context, monkeypatch):
    """An item of the first kind is followed by one of a few of the second, whose sessions then end."""
    rng, found = np.random.default_rng(0), []
    monkeypatch.setattr(
        training, "content_shares", lambda *args: found.append(content_shares(*args)) or found[0]
    )
    first = rng.integers(50, size=20_000)
    sessions = np.stack([first, 50 + (first + rng.integers(partners, size=len(first))) % 50], axis=1).tolist()
    table = {"item": range(100), "shelf": [str(item % 7) for item in range(100)]}
    catalog = i2v.read_catalog(table, item="item", categorical="shelf")
    model = i2v.Item2Vec(vector_size=8, epochs=1, context=context).fit(sessions, catalog)
    meetings = model.items["count"].to_numpy() / partners
    np.testing.assert_allclose(found[0], 3 / (3 + meetings), rtol=0.05)


@pytest.mark.filterwarnings("ignore")
def test_useless_content_does_not_move_trained_items(shop):
    model = shop.fit("noise")
    assert model.catalog_summary["field weights"]["noise"] < 0.1
    assert shop.on_own_shelf(model, np.array(shop.keys)[WARM].tolist()) == 1


def test_cold_items_are_marked_and_served(shop, trained, tmp_path):
    assert {row["item"] for row in trained.items.to_pylist() if row["cold"]} == set(shop.cold)
    assert trained.catalog_summary["placed by content"] == len(shop.cold)
    own_shelf = set(shop.cold[:10])
    for query in "p0", "p1":
        assert {key for key, _ in trained.similar(query, 9, among=shop.cold)} <= own_shelf
        assert {key for key, _ in trained.recommend([query], 9, among=shop.cold)} <= own_shelf
        assert not dict(trained.complements(query)).keys() & shop.cold  # nothing was ever bought with them
    assert dict(trained.recommend(["p1"], 60)).keys() & own_shelf
    trained.export(tmp_path / "v.parquet")
    assert set(pq.read_table(tmp_path / "v.parquet")["item"].to_pylist()) == set(shop.keys)


def test_adding_to_a_loaded_model_gives_what_the_fit_would_have(shop, trained, tmp_path):
    model = i2v.Item2Vec(**trained.settings()).fit(shop.sessions, shop.catalog(*EVERYTHING, rows=WARM))
    model.save(tmp_path / "m.i2v")
    loaded = i2v.load(tmp_path / "m.i2v", mmap=True).add_items(shop.catalog(*EVERYTHING, rows=~WARM))
    np.testing.assert_array_equal(loaded.vectors[: len(model)], model.vectors)
    assert shop.on_own_shelf(loaded, shop.cold) == 1
    again = copy.copy(trained).add_items(shop.catalog(*EVERYTHING, rows=slice(None, None, -1)))
    np.testing.assert_array_equal(again.vectors, trained.vectors)
    loaded.save(tmp_path / "m.i2v")
    assert i2v.load(tmp_path / "m.i2v").items == loaded.items


def test_new_items_follow_a_rotation(shop, trained):
    model = copy.copy(trained).align_to(shop.fit(seed=5))
    np.testing.assert_allclose(
        copy.copy(model).add_items(shop.catalog(*EVERYTHING)).vectors, model.vectors, atol=1e-4
    )


def test_content_that_sells_brings_an_item_into_more_lists(shop):
    """Both kinds of item are on every shelf, and one sells ten times as well."""
    rng = np.random.default_rng(1)
    sells = np.arange(360) % 12 < 6
    weights = [np.where(sells[rows], 10, 1) / np.where(sells[rows], 10, 1).sum() for rows in shop.stock]
    sessions = [
        [shop.keys[row] for row in rng.choice(shop.stock[n % 6], 6, p=weights[n % 6])] for n in range(3000)
    ]
    tags = [[f"shelf {shelf}", f"sells {well}"] for shelf, well in zip(shop.shelves, sells, strict=True)]
    model = i2v.Item2Vec(vector_size=16, epochs=6, workers=1).fit(sessions, shop.catalog("tags", tags=tags))
    tower = model.state.tower
    expected = tower.features.encode(shop.catalog("tags", tags=tags)) @ tower.appeal
    assert expected[sells].min() > expected[~sells].max() + 1


@pytest.mark.parametrize("with_tower", [True, False])
def test_an_item_without_a_usable_feature_gets_no_vector(shop, with_tower):
    model = shop.fit(*["title"] * with_tower)
    table = {"item": [*shop.keys, "odd", "blank"], "title": [*shop.table["title"], "qqq", None]}
    with pytest.warns(
        UserWarning, match=r"2 of the catalog's items, such as \['odd', 'blank'\], have no vector"
    ):
        model.add_items(i2v.read_catalog(table, item="item", text="title"))
    assert "odd" not in model and not model.vectors[-2:].any()
    assert model.catalog_summary["without a usable feature"] == 2
    with pytest.raises(i2v.UnknownItemError, match="no feature"):
        model.similar("odd")


def test_an_item_seen_only_alone_is_placed_by_content(shop):
    model = i2v.Item2Vec(vector_size=16, epochs=5).fit([*shop.sessions, ["p0"]], shop.catalog("tags"))
    assert shop.on_own_shelf(model, ["p0"]) == 1
    assert model.items.to_pylist()[model.keys.index("p0")]["cold"]


def test_an_update_warms_the_cold_items_that_it_sees_and_leaves_the_rest(shop, trained):
    model = copy.copy(trained).update([["p0", "p1"], ["p6"]])
    cold = {row["item"] for row in model.items.to_pylist() if row["cold"]}
    assert cold == set(shop.cold) - {"p0"}
    for key in cold:
        np.testing.assert_array_equal(model[key], trained[key])
    assert shop.on_own_shelf(model, ["p0"]) == 1 and (model["p0"] != trained["p0"]).any()


@pytest.mark.parametrize("columns", [("tags",), ()])
def test_an_update_takes_new_items_from_a_catalog(shop, columns):
    model = i2v.Item2Vec(vector_size=16, epochs=9, workers=1)
    model.fit(shop.sessions, shop.catalog(*columns, rows=WARM) if columns else None)
    assert shop.on_own_shelf(model.update(shop.sessions[:6], shop.catalog("tags")), shop.cold) == 1


def test_deterministic_bits_do_not_depend_on_threads_or_interruption(shop, tmp_path, monkeypatch):
    sessions, catalog = shop.sessions * 15, shop.catalog(*EVERYTHING)  # enough events for several lanes

    def fit(workers, **more):
        model = i2v.Item2Vec(vector_size=16, epochs=6, deterministic=True, workers=workers)
        return model.fit(sessions, catalog, **more).vectors

    expected, save = fit(1), Checkpoint.save
    np.testing.assert_array_equal(fit(3), expected)

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    for _ in range(6):
        with pytest.raises(KeyboardInterrupt):
            fit(2, checkpoint=tmp_path / "c")
    np.testing.assert_array_equal(fit(2, checkpoint=tmp_path / "c"), expected)
    with pytest.raises(i2v.InputError, match="item features are different"):
        i2v.Item2Vec(vector_size=16, epochs=6, deterministic=True).fit(sessions, checkpoint=tmp_path / "c")


def test_evaluation_reports_cold_targets_apart(shop, trained):
    test = [[shop.keys[row + 1], shop.keys[row]] for row in range(0, 360, 6)] * 2 + [["p1", "p2"]]
    task = i2v.evaluate(trained, test, k=60, train=shop.sessions)["similar"]
    assert task["i2v"].cold.value > 0.9 and task["co-visitation"].cold.value == 0
    assert "cold" in task.table(60)[0]
    assert i2v.evaluate(trained, [["p1", "p2"]], train=shop.sessions)["similar"]["i2v"].cold is None


def numbered(keys):
    return i2v.read_catalog({"item": keys, "c": ["a", "b", "a"][: len(keys)]}, item="item", categorical="c")


@pytest.mark.filterwarnings("ignore")
def test_ids_that_do_not_match_are_reported():
    model, sessions = i2v.Item2Vec(vector_size=4, epochs=1), [[1, 2], [2, 3]]
    for keys in ["1", "2", "3"], [1, 2, "3"]:
        with pytest.raises(i2v.InputError, match="123 and '123' are two ids"):
            model.fit(sessions, numbered(keys))
    with pytest.warns(UserWarning, match=r"lacks 1 of the sessions' 3 items, such as \[3\]"):
        model.fit(sessions, numbered([1, 2]))
    with pytest.raises(i2v.InputError, match="123 and '123' are two ids"):
        model.add_items(numbered(["8", "9"]))
    model.fit([["7", "b"], ["b", "c"]], numbered(["7", "b", "c"]))
    for key in "007", "B", "7.0":
        with pytest.warns(UserWarning, match=f"catalog has '{key}' where the sessions have"):
            copy.copy(model).add_items(numbered([key]))


def test_mistakes_name_their_cause_and_change_nothing(shop, trained):
    mistakes = {
        "'title' as text": shop.catalog("tags"),
        "12 numbers in a cell": shop.catalog(*EVERYTHING, image=[[1.0, 2.0]] * 360),
        "what read_catalog returns": shop.table,
    }
    for cause, catalog in mistakes.items():
        before = trained.state
        with pytest.raises(i2v.InputError, match=cause):
            trained.add_items(catalog)
        assert trained.state is before
    with pytest.raises(i2v.InputError, match="also has the old items"):
        shop.fit().add_items(shop.catalog("tags", rows=~WARM))
    with pytest.raises(i2v.InputError, match="only ids"):
        i2v.Item2Vec().fit(shop.sessions, shop.catalog())
    with pytest.raises(i2v.InputError, match="content=False"):
        shop.fit("tags", content=False)


def test_a_catalog_read_only_for_category_negatives_adds_no_items(shop):
    assert "p0" not in shop.fit("tags", category="tags")
    assert "p0" not in shop.fit("tags", "title", category="tags", content=False)
    assert "p0" in shop.fit("tags", "title", category="tags")
    assert "p0" in shop.fit("tags", category="tags", content=True)


SAVED_CATALOG = {
    "item": ["a", "b", "c", "d", "new"],
    "title": ["Thé vert 绿茶", "Green teapot", "Steel nail", "Claw hammer", "the VERT pot 茶"],
    "tags": [["Tea"], ["Tea", "Gift"], ["DIY"], ["DIY"], ["gift"]],
    "price": [3.0, 20.0, 0.1, 12.0, 9.0],
    "image": [[1.0, 0.0], [0.9, 0.2], [0.0, 1.0], [0.1, 0.8], [1.0, 0.1]],
}


def test_a_saved_tower_still_reads_content_as_it_did():
    model = i2v.load(Path(__file__).parent.parent / "saved/version-1/item2vec-tower.i2v")
    table = SAVED_CATALOG | {"item": ["a", "b", "c", "d", "again"]}
    columns = {"text": "title", "categorical": "tags", "numeric": "price", "vectors": "image"}
    model.add_items(i2v.read_catalog(table, item="item", **columns))
    np.testing.assert_allclose(model["again"], model["new"], atol=1e-6)
