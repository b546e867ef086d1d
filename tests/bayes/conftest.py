import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import i2v
from i2v.bayes.sample import draw_sample
from i2v.corpus import as_sessions
from i2v.items import Items


@pytest.fixture(autouse=True)
def one_blas_thread():
    """The oracles multiply many small matrices, for which waking threads takes far longer than the work."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def frozen():
    """Makes the sample of a fit: its settings, items, sample, and dense positive and negative weights."""

    def make(sessions, **given):
        sessions = as_sessions(sessions)
        settings = i2v.BayesianSkipGram(**given).resolved(len(sessions.tokens))
        items, rows = Items.none().extended(sessions, settings.min_count)
        sample = draw_sample(settings, sessions, rows, items.counts)
        positive, negative = np.zeros((2, len(items), len(items)))
        for part in sample.parts:
            offsets, pairs = part.arrays()
            own = np.repeat(np.arange(part.first, part.end), np.diff(offsets))
            assert len(set(zip(own, pairs["row"], strict=True))) == len(pairs)
            positive[own, pairs["row"]], negative[own, pairs["row"]] = pairs["positive"], pairs["negative"]
        return settings, items, sample, positive, negative

    return make


@pytest.fixture(scope="session")
def skewed():
    """Sessions of 2 to 12 events on one of 12 shelves, with items from frequent to rare."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, 21) ** 1.5
    return [
        (20 * rng.integers(12) + rng.choice(20, rng.integers(2, 13), p=shares / shares.sum())).tolist()
        for _ in range(3000)
    ]
