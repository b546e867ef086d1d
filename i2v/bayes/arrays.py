"""What both models need before they call C."""

from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

from i2v._bayes import ROW_STEP
from i2v.objective import discard_probability


def padded(size: int) -> int:
    """The width of a row in C."""
    return -(-size // ROW_STEP) * ROW_STEP


def keep_chances(counts: np.ndarray, settings: SimpleNamespace) -> np.ndarray:
    """float32, by row: the chance that an event survives word2vec's subsampling."""
    return (1 - discard_probability(counts / counts.sum(), settings.sample, "word2vec")).astype(np.float32)


def stretches(costs: np.ndarray, budget: float, least: int) -> Iterator[tuple[int, int]]:
    """Cuts tasks into ranges of about this cost, between which Python answers Ctrl-C and shows progress.

    `least` tasks a range keep every thread busy where single tasks exceed the budget.
    """
    ends, first = np.cumsum(costs, dtype=np.float64), 0
    while first < len(costs):
        end = int(np.searchsorted(ends, ends[first] - costs[first] + budget, "right"))
        yield first, (end := min(max(end, first + least), len(costs)))
        first = end
