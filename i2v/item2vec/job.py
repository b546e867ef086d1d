"""From Item2Vec's settings to a job for the trainer."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from i2v.corpus import Sessions
from i2v.errors import InputError
from i2v.objective import discard_probability
from i2v.training import Job, Lists, Table, category_sampler, noise_sampler


def baskets_of(sessions: Sessions, context: str) -> np.ndarray | None:
    """Which sessions are trained as baskets. Forward windows leave them so, since they have no forward."""
    if context == "basket":
        return np.ones(len(sessions), bool)
    return None if context == "window" else sessions.baskets


def make_job(
    settings: SimpleNamespace,
    sessions: Sessions,
    rows: np.ndarray,
    counts: np.ndarray,
    tables: tuple[Table, Table],
    met: np.ndarray,
    catalog: Any,
) -> Job:
    """`rows` is by token. `counts`, by row, decides subsampling and negatives."""
    discard = discard_probability(counts / counts.sum(), settings.sample, settings.sample_rule)
    return Job(
        sessions=sessions,
        rows=rows,
        keep=(1 - discard)[rows],
        inputs=tables[0],
        outputs=tables[1],
        window=settings.window,
        shrink_windows=settings.shrink_windows,
        forward_only=settings.context == "forward",
        skip_repeats=settings.skip_repeats,
        decay=settings.weight_decay,
        negative=settings.negative,
        noise=noise_sampler(counts, settings.ns_exponent),
        baskets=baskets_of(sessions, settings.context),
        purchases=_purchases(sessions, rows, settings),
        purchase_weight=settings.purchase_weight,
        met=met,
        kernel=settings.kernel,
        workers=settings.workers,
        deterministic=settings.deterministic,
        **_category_negatives(settings, sessions, rows, counts, catalog),
    )


def _purchases(sessions: Sessions, rows: np.ndarray, settings: SimpleNamespace) -> Lists | None:
    if sessions.purchased is None or not settings.global_context:
        if settings.purchase_weight != 1:
            raise InputError("purchase_weight needs global_context, and a log read with event= and purchase=")
        return None
    positions = np.flatnonzero(sessions.purchased)
    bought = rows[sessions.tokens[positions]]
    return Lists(np.searchsorted(positions[bought >= 0], sessions.offsets), bought[bought >= 0])


def _category_negatives(
    settings: SimpleNamespace, sessions: Sessions, rows: np.ndarray, counts: np.ndarray, catalog: Any
) -> dict[str, Any]:
    by_token = sessions.categories
    if settings.category is not None:
        if catalog is None:
            raise InputError(
                f"category={settings.category!r} names a column of a catalog, and none was given"
            )
        by_token = catalog.categories(settings.category, sessions.keys)
    elif catalog is not None and settings.content is False:
        raise InputError("with content=False a catalog serves only category negatives: give category=")
    if by_token is None and settings.category_negative:
        raise InputError("category_negative needs categories, from the log's category column or a catalog's")
    if by_token is None or settings.category_negative == 0:
        return {}
    categories = np.full(len(counts) + 1, -1, np.int32)  # the last is for row -1
    categories[rows] = by_token
    sampler, groups = category_sampler(counts, settings.ns_exponent, categories[:-1])
    return {
        "category_noise": sampler,
        "categories": groups,
        "category_negative": settings.category_negative or 1,
    }
