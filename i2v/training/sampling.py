"""The distributions that negatives are drawn from."""

import numpy as np

from i2v._core import Sampler
from i2v.objective import noise_distribution


def noise_sampler(counts: np.ndarray, exponent: float) -> Sampler:
    """Draws rows in proportion to count ** exponent."""
    weights = noise_distribution(counts, exponent)
    rows = np.flatnonzero(weights).astype(np.int32)
    return Sampler(weights[rows], rows, np.array([0, len(rows)], np.int64), len(counts))


def category_sampler(
    counts: np.ndarray, exponent: float, categories: np.ndarray
) -> tuple[Sampler | None, np.ndarray]:
    """The same within each category, and each row's group in it. A row alone in its category gets -1."""
    weights = noise_distribution(counts, exponent)
    rows = np.flatnonzero((categories >= 0) & (weights > 0))
    rows = rows[np.argsort(categories[rows], kind="stable")].astype(np.int32)
    sizes = np.unique(categories[rows], return_counts=True)[1]
    rows, sizes = rows[np.repeat(sizes > 1, sizes)], sizes[sizes > 1]
    groups = np.full(len(counts), -1, np.int32)
    groups[rows] = np.repeat(np.arange(len(sizes)), sizes)
    offsets = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
    return Sampler(weights[rows], rows, offsets, len(counts)) if len(rows) else None, groups
