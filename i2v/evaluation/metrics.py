"""From rankings to figures with confidence intervals."""

from itertools import chain

import numpy as np

from i2v.evaluation.cases import Cases, Lists
from i2v.evaluation.ragged import offsets_of
from i2v.evaluation.results import BANDS, BASELINES, Estimate, Scores, Task

_Z = 1.959964  # for 95%


def popularity_bands(counts: np.ndarray) -> np.ndarray:
    """Each item's index in BANDS, which have equal shares of the events; -1 for an item with none."""
    order = np.argsort(-counts, kind="stable")
    bands = np.empty(len(counts), np.int8)
    bands[order] = offsets_of(counts[order])[:-1] * len(BANDS) // counts.sum()
    return np.where(counts > 0, bands, -1)


class Scorer:
    """Scores rankings of one task's cases. A case weighs 1, which its targets share."""

    def __init__(self, cases: Cases, bands: np.ndarray, k: int) -> None:
        self._cases, self._k = cases, k
        self._known_items = np.count_nonzero(bands >= 0)
        self._is_known = bands >= 0
        sizes = np.array([len(targets) for targets in cases.targets])
        self._firsts = offsets_of(sizes)[:-1]
        self._ideal = np.cumsum(1 / np.log2(2 + np.arange(sizes.max())))[np.minimum(sizes, k) - 1]
        self._case_sessions = np.unique(cases.sessions, return_inverse=True)[1]
        # The rest is by target.
        self._targets = np.fromiter(chain.from_iterable(cases.targets), np.int64)
        self._sessions = np.repeat(self._case_sessions, sizes)
        self._weights = np.repeat(1 / sizes, sizes)
        self._is_repeat = np.isfinite(self._places(cases.queries))
        self._kinds = {"new": ~self._is_repeat, "repeat": self._is_repeat}
        self._kinds |= {name: bands[self._targets] == band for band, name in enumerate(BANDS)}
        self._kinds["cold"] = bands[self._targets] < 0

    def task(self, rankings: dict[str, Lists], has_vector: np.ndarray) -> Task:
        """`rankings` are by method, the model's first; `has_vector` is by item."""
        places = {name: self._places(lists) for name, lists in rankings.items()}
        methods = {name: self._scores(places[name], lists) for name, lists in rankings.items()}
        best = max(
            (name for name in methods if name in BASELINES), key=lambda name: methods[name].recall.value
        )
        gains = np.isfinite(next(iter(places.values()))).astype(float) - np.isfinite(places[best])
        return Task(
            cases=len(self._cases),
            sessions=int(self._case_sessions.max()) + 1,
            unknown_queries=float(np.mean([not has_vector[query].any() for query in self._cases.queries])),
            unknown_targets=float(np.average(~has_vector[self._targets], weights=self._weights)),
            repeats=float(np.average(self._is_repeat, weights=self._weights)),
            methods=methods,
            best_baseline=best,
            lead=difference(gains, self._weights, self._sessions),
        )

    def recalls(self, rankings: Lists) -> np.ndarray:
        return np.add.reduceat(np.isfinite(self._places(rankings)) * self._weights, self._firsts)

    def _places(self, rankings: Lists) -> np.ndarray:
        """Each target's place in its case's ranking, from 1, or infinity."""
        places = []
        for ranking, targets in zip(rankings, self._cases.targets, strict=True):
            places += [ranking.index(target) + 1 if target in ranking else np.inf for target in targets]
        return np.array(places, float)

    def _scores(self, places: np.ndarray, rankings: Lists) -> Scores:
        hits = np.isfinite(places)
        by_case = np.ones(len(self._cases)), self._case_sessions
        listed = np.zeros(len(self._is_known) + 1, bool)  # the last is for item -1
        listed[np.fromiter(chain.from_iterable(rankings), np.int64)] = True
        return Scores(
            recall=estimate(hits, self._weights, self._sessions),
            mrr=estimate(np.maximum.reduceat(1 / places, self._firsts), *by_case),
            ndcg=estimate(np.add.reduceat(1 / np.log2(1 + places), self._firsts) / self._ideal, *by_case),
            coverage=float(np.count_nonzero(listed[:-1] & self._is_known) / self._known_items),
            **{
                name: estimate(hits[kind], self._weights[kind], self._sessions[kind]) if kind.any() else None
                for name, kind in self._kinds.items()
            },
        )


def estimate(values: np.ndarray, weights: np.ndarray, sessions: np.ndarray) -> Estimate:
    """The weighted mean of values from 0 to 1. Wilson's interval, for as many independent trials as would
    have the same variance, holds up near 0 and 1."""
    mean, variance, n_sessions = _mean(values, weights, sessions)
    mean = min(mean, 1.0)
    spread = mean * (1 - mean)
    trials = spread / variance if variance > 1e-18 and spread > 0 else n_sessions
    pull = _Z**2 / trials
    centre, margin = mean + pull / 2, (pull * spread + pull**2 / 4) ** 0.5
    low, high = (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)
    return Estimate(mean, max(0.0, min(low, mean)), min(1.0, max(high, mean)))


def difference(gains: np.ndarray, weights: np.ndarray, sessions: np.ndarray) -> Estimate:
    """The weighted mean of paired differences from -1 to 1. Few sessions widen the interval."""
    mean, variance, n_sessions = _mean(gains, weights, sessions)
    margin = _Z * (variance + 2 / n_sessions**2) ** 0.5  # as if one more were won and one more lost
    return Estimate(mean, max(-1.0, mean - margin), min(1.0, mean + margin))


def _mean(values: np.ndarray, weights: np.ndarray, sessions: np.ndarray) -> tuple[float, float, int]:
    """The weighted mean, its variance if whole sessions are what is sampled, and their number."""
    mean = float(np.average(values, weights=weights))
    errors = np.bincount(sessions, weights * (values - mean)) / weights.sum()
    n = int(np.count_nonzero(np.bincount(sessions)))
    return mean, float(errors @ errors) * n / (n - 1) if n > 1 else 0.0, n
