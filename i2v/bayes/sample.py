"""The frozen sample of pairs that Bayesian skip-gram is fitted to."""

import math
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from i2v._bayes import PAIR, Pairs, PairSampler
from i2v.bayes.arrays import keep_chances, stretches
from i2v.bayes.model import require_pairs
from i2v.corpus import Sessions
from i2v.machine import require_memory, thread_count
from i2v.objective import noise_distribution
from i2v.training.trainer import derive_seed

_PAIRS_AT_ONCE = 1 << 20  # for each thread
_INDEX_BYTES = 12  # for each event, and 8 more with times
_FEWEST_NEGATIVES = 1 << 16  # a tiny corpus gets more and lighter ones, so that chance does not decide


@dataclass(frozen=True)
class Sample:
    """Symmetric: if row i lists j with some weights, j lists i with the same."""

    parts: list[Pairs]  # consecutive rows
    positives: np.ndarray  # float64 (rows): the weight of each row's positives
    events: int  # that survive subsampling, in expectation


def draw_sample(
    settings: SimpleNamespace, sessions: Sessions, rows: np.ndarray, counts: np.ndarray
) -> Sample:
    """`rows` is by token, and `counts` by row."""
    threads, keep = thread_count(settings.workers), keep_chances(counts, settings)
    event_bytes = _INDEX_BYTES + 8 * (sessions.max_span is not None)
    require_memory(event_bytes * len(sessions.tokens), "an index of the events")
    baskets = None if sessions.baskets is None else np.ascontiguousarray(sessions.baskets, np.uint8)
    seed = derive_seed(settings.seed, "sample")
    sampler = PairSampler(sessions, rows, keep[rows], len(counts), settings.window, baskets, seed, threads)
    for _, end in stretches(counts * settings.window, 8 * _PAIRS_AT_ONCE * threads, threads):
        positives = sampler.measure(end)
    require_pairs(positives, sessions)

    # Both ends of a negative follow the noise. Each is listed from both, so half as many are drawn.
    weight = settings.negative * positives.sum() / 2
    side = math.ceil(math.sqrt(max(weight, _FEWEST_NEGATIVES)))
    shares = np.cumsum(np.pad(noise_distribution(positives, settings.ns_exponent), (1, 0)))
    room = sampler.match(np.rint(shares / shares[-1] * side**2), side, weight / side**2)

    require_memory(int(room.sum()) * PAIR.itemsize, f"a sample of up to {room.sum():,} pairs")
    parts = [sampler.pairs(*part) for part in stretches(room, _PAIRS_AT_ONCE * threads, threads)]
    return Sample(parts, positives, round(float(counts @ keep.astype(np.float64))))
