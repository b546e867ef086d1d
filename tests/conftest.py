import numpy as np
import pytest
from hypothesis import settings

from i2v._core import INSTRUCTION_SETS

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("quick")


@pytest.fixture(params=INSTRUCTION_SETS)
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("I2V_ISA", request.param)
    return request.param


@pytest.fixture(scope="session")
def shelves():
    """Makes sessions of integer keys that each stay on one shelf: item i is on shelf i // width."""

    def make(sessions=3000, shelves=20, width=10, length=6, seed=0):
        rng = np.random.default_rng(seed)
        return (
            rng.integers(shelves, size=(sessions, 1)) * width + rng.integers(width, size=(sessions, length))
        ).tolist()

    return make
