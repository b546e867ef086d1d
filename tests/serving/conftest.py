import numpy as np
import pytest

from i2v.item_model import ItemModel
from i2v.items import Items
from i2v.keys import Keys
from i2v.store import VectorStore

DAY = 86_400_000_000


def model_of(vectors, keys=None, learned=None):
    """A model with these vectors. Row i has the support i % 7 and was last seen on day i % 50."""
    rows = np.arange(len(vectors))
    learned = np.ones(len(rows), bool) if learned is None else learned
    keys = Keys([f"sku-{row}" for row in rows] if keys is None else keys)
    model = ItemModel()
    model._store = VectorStore(
        Items(keys, rows + 1, rows % 7, learned, rows % 50 * DAY),
        np.array(vectors, np.float32) * learned[:, None],
    )
    return model


@pytest.fixture(name="model_of")
def model_of_fixture():
    return model_of


@pytest.fixture
def shop():
    """300 items, of which every eleventh has no learned vector."""
    return model_of(np.random.default_rng(0).standard_normal((300, 24)), learned=np.arange(300) % 11 != 10)


@pytest.fixture
def naive():
    def neighbours(model, key, k, among=None, exclude=(), min_score=-2, min_support=0, active_within="99d"):
        own = model[key].astype(float)
        scored = []
        for row, (other, vector) in enumerate(zip(model.keys, model.vectors.astype(float), strict=True)):
            passes = (among is None or other in among) and other not in exclude and row % 7 >= min_support
            if passes and other != key and vector.any() and 49 - row % 50 <= int(active_within[:-1]):
                scored.append((other, own @ vector / np.linalg.norm(own) / np.linalg.norm(vector)))
        return sorted((pair for pair in scored if pair[1] >= min_score), key=lambda pair: -pair[1])[:k]

    return neighbours
