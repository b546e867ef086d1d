"""The mathematics of skip-gram with negative sampling, in plain NumPy. docs/method.md explains it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from i2v.errors import InputError

SUBSAMPLING_RULES = ("word2vec", "paper")


def pair_loss(positive: float, negatives: ArrayLike) -> float:
    """The loss of one pair, from its score and its negatives' scores.

    >>> round(pair_loss(2.0, [0.5, -1.0]), 3)
    1.414
    """
    return float(np.logaddexp(0, -positive) + np.logaddexp(0, np.asarray(negatives, np.float64)).sum())


def noise_distribution(counts: ArrayLike, exponent: float = 0.75) -> np.ndarray:
    """Each item's chance of being a negative: in proportion to count ** exponent, and 0 without a count.

    >>> noise_distribution([0.9, 0.09, 0.01], 0.75).round(3).tolist()
    [0.825, 0.147, 0.028]
    """
    counts = np.asarray(counts, np.float64)
    seen = counts > 0
    if not (seen.any() and np.isfinite(counts).all() and (counts >= 0).all() and np.isfinite(exponent)):
        raise InputError("counts must be finite, none negative and one positive, and the exponent finite")
    largest = counts.max() if exponent >= 0 else counts[seen].min()  # so that no power overflows
    weights = np.power(counts / largest, exponent, out=np.zeros_like(counts), where=seen)
    return weights / weights.sum()


def discard_probability(frequency: ArrayLike, threshold: float = 1e-5, rule: str = "paper") -> Any:
    """The chance that subsampling drops an event of an item with this share f of all events.

    The paper's rule is 1 - sqrt(t / f); word2vec.c and gensim use 1 - sqrt(t / f) - t / f. A threshold t of 0
    drops nothing.

    >>> round(discard_probability(1e-3, threshold=1e-5), 3)
    0.9
    """
    if rule not in SUBSAMPLING_RULES:
        raise InputError(f"the subsampling rule must be one of {SUBSAMPLING_RULES}, not {rule!r}")
    frequency = np.asarray(frequency, np.float64)
    if not (threshold >= 0 and (frequency >= 0).all()):
        raise InputError("frequencies and the threshold must not be negative")
    ratio = np.divide(
        threshold, frequency, out=np.ones_like(frequency), where=(frequency > 0) & (threshold > 0)
    )
    discard = np.maximum(0, 1 - np.sqrt(ratio) - (ratio if rule == "word2vec" else 0))
    return discard if frequency.ndim else float(discard)


def output_flops(vector_size: int, outputs: int) -> int:
    """The arithmetic that scores one input against `outputs` rows: all items for a softmax, or 1 + negative.

    >>> output_flops(128, outputs=2_000_000), output_flops(128, outputs=11)
    (512000000, 2816)
    """
    return 2 * vector_size * outputs
