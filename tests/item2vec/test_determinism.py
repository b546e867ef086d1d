import hashlib
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import i2v
from i2v.corpus import as_sessions

RNG = np.random.default_rng(0)
EVENTS = {  # each long enough for rounds of several lanes
    "tiny": RNG.integers(4, size=(16_000, 9)),
    "skewed": RNG.zipf(1.4, (30_000, 9)).clip(max=20_000),
    "large": RNG.integers(400_000, size=(30, 9000)),
}
MODES = [
    {},
    {"optimizer": "sgd"},
    {"kernel": "classic", "negative": 1, "window": 1},
    {"context": "forward"},
    {"context": "basket"},
]


def digest(model):
    arrays = b"".join(array.tobytes() for array in model.state.arrays().values())
    return hashlib.sha256(arrays + repr([epoch["loss"] for epoch in model.history]).encode()).hexdigest()


def fit(sessions, **settings):
    return i2v.Item2Vec(**{"vector_size": 12, "epochs": 1, "deterministic": True, **settings}).fit(sessions)


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("vocabulary", EVENTS)
def test_any_number_of_workers_gives_the_same_bits(vocabulary, mode):
    sessions = as_sessions(EVENTS[vocabulary])
    assert len({digest(fit(sessions, workers=workers, **mode)) for workers in (1, 2, 3, 8)}) == 1


def test_so_it_does_with_every_shop_objective_at_once():
    sessions = as_sessions(EVENTS["skewed"])
    n = len(sessions.tokens)
    sessions = replace(
        sessions,
        purchased=np.arange(n) % 31 == 0,
        baskets=np.arange(len(sessions)) % 3 == 0,
        categories=np.arange(len(sessions.keys), dtype=np.int32) % 50 - 1,
        times=np.arange(n) ** 2 // 1000,
        max_span=900,
    )
    assert len({digest(fit(sessions, workers=workers, purchase_weight=3)) for workers in (1, 2, 3, 8)}) == 1
    assert digest(fit(sessions, seed=2)) != digest(fit(sessions))


@pytest.mark.parametrize("settings", ["deterministic=True", "workers=1"])
def test_files_lists_processes_and_hash_seeds_agree(tmp_path, settings):
    lists = EVENTS["skewed"].astype(str).tolist()
    (tmp_path / "sessions.txt").write_text("\n\n".join(map(" ".join, lists)))
    call = f"i2v.Item2Vec(12, epochs=1, {settings})"
    for hash_seed in "12":
        code = f"import i2v; {call}.fit('sessions.txt').save('{hash_seed}.i2v')"
        subprocess.run(
            [sys.executable, "-c", code],
            check=True,
            cwd=tmp_path,
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
        )
    assert (
        digest(i2v.load(tmp_path / "1.i2v"))
        == digest(i2v.load(tmp_path / "2.i2v"))
        == digest(eval(call).fit(lists))
    )


def test_it_learns_as_well_as_hogwild(shelves):
    model = fit(shelves(50_000, shelves=300), vector_size=32, epochs=2)
    assert (
        np.mean([other // 10 == key // 10 for key in range(0, 3000, 7) for other, _ in model.similar(key, 9)])
        > 0.99
    )
