from types import SimpleNamespace

import numpy as np
import pytest

import i2v

NAMES = ["anchor", "biscuit", "compass", "drummer", "elephant", "fjord"]
PER_SHELF = 60


@pytest.fixture(scope="session")
def shop():
    """Sessions stay on a shelf, which every column but `noise` tells. Every sixth item has no events."""
    rng = np.random.default_rng(0)
    shelves = np.repeat(np.arange(len(NAMES)), PER_SHELF)
    keys = [f"p{row}" for row in range(len(shelves))]
    is_cold = np.arange(len(keys)) % 6 == 0
    stock = [np.flatnonzero((shelves == shelf) & ~is_cold) for shelf in range(len(NAMES))]
    sessions = [[keys[row] for row in rng.choice(stock[n % len(NAMES)], 6)] for n in range(900)]
    centres = rng.standard_normal((len(NAMES), 12))
    table = {
        "item": keys,
        "title": [f"{rng.choice(['red', 'blue', 'big'])} {NAMES[shelf]}" for shelf in shelves],
        "tags": [[f"shelf {shelf}", str(rng.integers(3))] for shelf in shelves],
        "price": (3.0**shelves * rng.uniform(1, 1.5, len(keys))).tolist(),
        "image": (centres[shelves] + 0.3 * rng.standard_normal((len(keys), 12))).tolist(),
        "noise": rng.integers(80, size=len(keys)).astype(str).tolist(),
    }
    roles = {
        "title": "text",
        "tags": "categorical",
        "price": "numeric",
        "image": "vectors",
        "noise": "categorical",
    }
    shelf_of = dict(zip(keys, shelves.tolist(), strict=True))

    def catalog(*columns, rows=slice(None), **changed):
        named = {role: [name for name in columns if roles[name] == role] for role in roles.values()}
        cells = {name: np.array(values, object)[rows].tolist() for name, values in table.items()}
        return i2v.read_catalog(cells | changed, item="item", **named)

    def on_own_shelf(model, some):
        warm = [key for key, cold in zip(keys, is_cold, strict=True) if not cold]
        return np.mean([shelf_of[b] == shelf_of[a] for a in some for b, _ in model.similar(a, 5, among=warm)])

    def fit(*columns, **settings):
        model = i2v.Item2Vec(**{"vector_size": 16, "epochs": 9, "workers": 1} | settings)
        return model.fit(sessions, catalog(*columns) if columns else None)

    cold = [key for key, cold in zip(keys, is_cold, strict=True) if cold]
    return SimpleNamespace(**locals())
