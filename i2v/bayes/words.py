"""The first stage of Bayesian paragraph vectors: point estimates of the word tables."""

from types import SimpleNamespace

import numpy as np

from i2v import _core
from i2v.bayes.arrays import keep_chances
from i2v.corpus import Sessions
from i2v.items import Items
from i2v.machine import require_memory, thread_count
from i2v.tables import aligned_zeros
from i2v.training import Job, Lists, Schedule, Table, Trainer, noise_sampler
from i2v.training.epochs import History, run_epochs
from i2v.training.trainer import derive_seed

RATES = 0.05, 1e-4


def fit_words(
    settings: SimpleNamespace, documents: Sessions, items: Items, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, History]:
    """The tables u and v of the score u . (v + d), and the history. Marks the items that it learns.

    Each word u is predicted by the contexts v around it and, separately, by a point estimate of its
    document's d, which is then dropped.
    """
    size, n = settings.vector_size, len(documents)
    require_memory(
        4 * size * (2 * len(items) + n), f"fitting {len(items):,} words and {n:,} documents of size {size}"
    )
    words, contexts, paragraphs = (aligned_zeros((count, size)) for count in (len(items), len(items), n))
    for purpose, table in ("contexts", contexts), ("paragraphs", paragraphs):
        seed = derive_seed(settings.seed, purpose)
        _core.fill_uniform(table, 0, 1 / size, seed, thread_count(settings.workers))
    job = Job(
        sessions=documents,
        rows=rows,
        keep=keep_chances(items.counts, settings).astype(np.float64)[rows],
        inputs=Table(contexts),
        outputs=Table(words),
        window=settings.window,
        negative=settings.negative,
        noise=noise_sampler(items.counts, settings.ns_exponent),
        tag_table=Table(paragraphs),
        tags=Lists(np.arange(n + 1, dtype=np.int64), np.arange(n, dtype=np.int32)),
        tags_predict=True,
        baskets=documents.baskets,
        met=items.learned,
        workers=settings.workers,
        deterministic=True,
    )
    history = run_epochs(Trainer(job), Schedule(settings.epochs, *RATES, settings.seed), settings.progress)
    words[~items.learned] = contexts[~items.learned] = 0
    return words, contexts, history
