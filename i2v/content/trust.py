"""How much weight an item's content deserves beside its own vector."""

import numpy as np
from scipy import sparse

from i2v.search import divisors, row_norms, unit_rows
from i2v.training import Job

_TRUSTED_SHARE = 0.3  # of what the own vectors predict; content that predicts less gets less weight
_EVEN_MEETINGS = 3  # with its usual partner, at which an item keeps half of its content
_EVENTS_FOR_TRUST, _EVENTS_FOR_SHARES = 1 << 20, 1 << 17  # sampled; of the first, only withheld rows' count


def trust(job: Job, withheld: np.ndarray, content: np.ndarray, seed: int) -> float:
    """From 0 to 1, by how well `content` predicts the partners of the `withheld` rows, which are ascending.

    Few epochs or events make every prediction poor. So the measure is the rows' own vectors, which are held
    back as much.
    """
    rng, tokens = np.random.default_rng(seed), job.sessions.tokens
    events = rng.integers(len(tokens), size=min(len(tokens), _EVENTS_FOR_TRUST))
    rows, partners = _pairs(job, events[np.isin(job.rows, withheld)[tokens[events]]], rng)
    judged, places, counts = np.unique(rows, return_inverse=True, return_counts=True)
    if len(judged) < 2:
        return 0.0
    inputs, contexts = (table.values for table in job.tables()[:2])
    shares = (1 / counts[places] / divisors(row_norms(contexts)[partners])).astype(np.float32)
    met = sparse.csr_array((shares, (places, partners)), (len(judged), len(contexts))) @ contexts
    met -= met.mean(axis=0)  # (judged, size): the mean direction of each one's partners

    def agreements(vectors: np.ndarray) -> np.ndarray:
        vectors = vectors - vectors.mean(axis=0)
        units = unit_rows(vectors, row_norms(vectors), np.arange(len(vectors)))
        return (units * met).sum(axis=1, dtype=np.float64)

    by_content = agreements(content[withheld.searchsorted(judged)])
    by_own = agreements(inputs[judged])
    beyond_chance = by_content.mean() - 2 * by_content.std() / len(judged) ** 0.5
    return float(np.clip(beyond_chance / max(_TRUSTED_SHARE * by_own.mean(), 1e-30), 0, 1))


def content_shares(job: Job, counts: np.ndarray, seed: int) -> np.ndarray:
    """How much of its content each row's final vector takes. Like a prior, it gives way to evidence.

    Events alone are no measure of that: a hundred place an item well where items keep to a few partners,
    and poorly where they have thousands. The measure is how often it has met its usual partner.
    """
    rng, events = np.random.default_rng(seed), len(job.sessions.tokens)
    sample = rng.choice(events, min(events, _EVENTS_FOR_SHARES), replace=False, shuffle=False)
    rows, partners = _pairs(job, sample, rng)
    pairs, repeats = np.unique(rows.astype(np.int64) << 32 | partners, return_counts=True)
    others = np.bincount(rows)[pairs >> 32] - 1  # for each pair: the sampled events of its row, less one
    # The chance that two events of an item have the same partner.
    chance = (repeats * (repeats - 1) / np.maximum(others, 1)).sum() / max(1, repeats[others > 0].sum())
    return (1 / (1 + counts * chance / _EVEN_MEETINGS)).astype(np.float32)


def _pairs(job: Job, places: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the events at these places, and of the next event or, in a basket, any other."""
    tokens, offsets, places = job.sessions.tokens, job.sessions.offsets, np.sort(places)
    session = np.searchsorted(offsets, places, "right") - 1
    starts, ends = offsets[session], offsets[session + 1]
    others = np.minimum(places + 1, ends - 1)
    if job.baskets is not None:
        others = np.where(job.baskets[session], rng.integers(starts, ends), others)
    rows, partners = job.rows[tokens[places]], job.rows[tokens[others]]
    usable = (partners != rows) & (rows >= 0) & (partners >= 0)
    return rows[usable], partners[usable]
