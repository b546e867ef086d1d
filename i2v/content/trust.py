"""How much weight an item's content deserves beside its own vector."""

import numpy as np
from scipy import sparse

from i2v.search import divisors, row_norms, unit_rows
from i2v.training import Job

_TRUSTED_SHARE = 0.3  # of what the own vectors predict; content that predicts less gets less weight
_SAMPLED_EVENTS = 1 << 20


def trust(job: Job, withheld: np.ndarray, content: np.ndarray, seed: int) -> float:
    """From 0 to 1, by how well `content` predicts the partners of the `withheld` rows, which are ascending.

    Few epochs or events make every prediction poor. So the measure is the rows' own vectors, which are held
    back as much.
    """
    rows, partners = _pairs(job, withheld, np.random.default_rng(seed))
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


def _pairs(job: Job, wanted: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows of some events of the wanted rows, and of the next event or, in a basket, any other."""
    tokens, offsets = job.sessions.tokens, job.sessions.offsets
    places = rng.integers(len(tokens), size=min(len(tokens), _SAMPLED_EVENTS))
    places = np.sort(places[np.isin(job.rows, wanted)[tokens[places]]])
    session = np.searchsorted(offsets, places, "right") - 1
    starts, ends = offsets[session], offsets[session + 1]
    others = np.minimum(places + 1, ends - 1)
    if job.baskets is not None:
        others = np.where(job.baskets[session], rng.integers(starts, ends), others)
    rows, partners = job.rows[tokens[places]], job.rows[tokens[others]]
    usable = (partners != rows) & (partners >= 0)
    return rows[usable], partners[usable]
