"""What counting alone recommends: popularity, trending and co-visitation."""

from collections.abc import Iterable
from itertools import chain, islice

import numpy as np

from i2v.corpus import Sessions
from i2v.evaluation.cases import LONGEST_QUERY, Cases, Lists
from i2v.evaluation.covisitation import RECENCY, Covisitation
from i2v.evaluation.ragged import EVENTS_AT_ONCE

TRENDING_SHARE = 0.1  # of the training events, unless a length of time is known
_BACKWARD_WITHOUT_REPEATS = 0.3  # purchase histories have a direction, and browsing has little
_SAMPLED_EVENTS = 1 << 20


def baseline_rankings(
    tasks: dict[str, Cases],
    counts: np.ndarray,
    train: Sessions | None,
    baskets: np.ndarray,
    *,
    k: int,
    exclude_seen: bool,
    trending: int | None,
    seed: int,
) -> tuple[dict[str, dict[str, Lists]], list[str]]:
    """Each task's rankings by each baseline, and notes on them. Without `train` there is only popularity.

    Where seen items are allowed they come first, since that is the best that simple counts can do.
    """
    is_known = counts > 0
    known = np.flatnonzero(is_known)
    popular = known[np.argsort(-counts[known], kind="stable")]
    charts = {"popularity": popular[: k + LONGEST_QUERY].tolist()}
    queries = {
        name: [[item for item in query if is_known[item]] for query in cases.queries]
        for name, cases in tasks.items()
    }
    covisitation, notes = None, []
    if train is None:
        notes.append(
            "The trending and co-visitation baselines need the training sessions, which were not given."
        )
    else:
        recent = _recent_counts(train, trending)[popular]
        charts["trending"] = popular[np.argsort(-recent, kind="stable")][: k + LONGEST_QUERY].tolist()
        asked = np.unique(np.fromiter((i for lists in queries.values() for q in lists for i in q), np.int64))
        backward = _BACKWARD_WITHOUT_REPEATS if exclude_seen else 1
        covisitation = Covisitation(train, baskets, asked, backward, seed)
        if events := covisitation.sampled_events:
            notes.append(f"Co-visitation sampled about {events:,} events of each item that has more.")
        if partners := covisitation.longest_list:
            notes.append(f"Co-visitation kept each item's {partners:,} strongest partners.")

    rankings = {}
    for task, lists in queries.items():
        repeats = task == "next" and not exclude_seen
        rankings[task] = {
            name: [_top(k, query[::-1], repeats, chart) for query in lists] for name, chart in charts.items()
        }
        if covisitation is not None:
            rankings[task]["co-visitation"] = [
                _top(k, seen, repeats, chain(others, charts["popularity"])) if seen else []
                for seen, others in covisitation.rank(lists, 1 if task == "basket" else RECENCY, k)
            ]
    return rankings, notes


def _top(k: int, seen: list[int], repeats: bool, candidates: Iterable[int]) -> list[int]:
    listed = dict.fromkeys(seen)
    skipped = 0 if repeats else len(listed)
    for item in candidates:
        if len(listed) >= skipped + k:
            break
        listed[item] = None
    return list(islice(listed, skipped, skipped + k))


def _recent_counts(train: Sessions, period: int | None) -> np.ndarray:
    """Each token's events in the last `period` microseconds, or else in the newest share of all events."""
    tokens, times = train.tokens, train.times
    if times is None:
        since = int(len(tokens) * (1 - TRENDING_SHARE))
    elif period is None:
        since = int(
            np.quantile(times[:: 1 + len(times) // _SAMPLED_EVENTS], 1 - TRENDING_SHARE, method="higher")
        )
    else:
        since = int(times.max()) - period
    counts = np.zeros(len(train.keys), np.int64)
    for first in range(since if times is None else 0, len(tokens), EVENTS_AT_ONCE):
        part = slice(first, first + EVENTS_AT_ONCE)
        recent = tokens[part] if times is None else tokens[part][times[part] >= since]
        counts += np.bincount(recent, minlength=len(counts))
    return counts


def repeat_share(sessions: Sessions, baskets: np.ndarray) -> float:
    """How often a step returns to an item of its own session, among the last million events or so."""
    first = max(0, len(sessions.tokens) - _SAMPLED_EVENTS)
    session = np.searchsorted(sessions.offsets, np.arange(first, len(sessions.tokens)), "right") - 1
    ordered = ~baskets[session]
    visits = np.sort(session[ordered] << 32 | sessions.tokens[first:][ordered])
    steps = np.count_nonzero(visits[1:] >> 32 == visits[:-1] >> 32)
    return float(np.count_nonzero(visits[1:] == visits[:-1]) / max(int(steps), 1))
