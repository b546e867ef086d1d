"""How much more popular each item is at the end of a log than over all of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from i2v.corpus import Sessions
from i2v.items import stored_array

DAY = 86_400_000_000  # microseconds
_HORIZONS = 10  # the last ones of the log, each predicted from all before it
_HALF_LIVES = 2.0 ** np.arange(-2, 7)  # in horizons
_WEIGHTS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98])
_LEAST_GAIN = 0.01, 10  # of log-likelihood, for an event and in all: less may be chance
_PRIOR_EVENTS = 10  # so that a handful of recent events make no trend
_SAMPLED_EVENTS = 1 << 20
_SAMPLED_ITEMS = 1 << 12  # at least
_EVENTS_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class Trend:
    """An item's share of coming events is `weight` of its share of `recent`, and the rest of all time's."""

    recent: np.ndarray  # float32 (items): events, each halved for every half-life of its age
    half_life: float  # microseconds
    weight: float
    now: float  # microseconds since 1970

    @classmethod
    def learn(cls, sessions: Sessions, rows: np.ndarray, n_rows: int) -> "Trend | None":
        """None if the log has no times, or they do not help to predict it."""
        if sessions.times is None:
            return None
        rule = cls.chosen([Sample.of(sessions, sessions.counts)])
        return rule and rule.extended(sessions, rows, n_rows)

    @classmethod
    def chosen(cls, samples: list["Sample"]) -> "Trend | None":
        """The best rule for the log that these shards make up, with no events yet."""
        tokens, times, all_times = map(np.concatenate, zip(*samples, strict=True))
        choice = _choose(tokens, times, now := _end(all_times))
        return choice and cls(np.zeros(0, np.float32), *choice, now)

    def extended(self, sessions: Sessions, rows: np.ndarray, n_rows: int) -> "Trend":
        """With these events too. Without times, they count as having just happened."""
        now = self.now if sessions.times is None else max(self.now, _end(_thinned(sessions.times)))
        recent = np.zeros(n_rows + 1)  # the last is for row -1
        recent[rows] = self.recent_events(sessions, now)
        recent[: len(self.recent)] += self.recent * 0.5 ** ((now - self.now) / self.half_life)
        return Trend(recent[:-1].astype(np.float32), self.half_life, self.weight, now)

    def recent_events(self, sessions: Sessions, now: float) -> np.ndarray:
        """(tokens): these sessions' part of `recent`."""
        if sessions.times is None:
            return sessions.counts
        by_token = np.zeros(len(sessions.keys))
        for part in _parts(sessions):
            ages = np.maximum(now - sessions.times[part], 0) / self.half_life
            fresh = ages < 40
            np.add.at(by_token, sessions.tokens[part][fresh], np.exp2(-ages[fresh]))
        return by_token

    def lift(self, counts: np.ndarray) -> np.ndarray:
        """float32 (items): the share of coming events over that of past ones."""
        ratio = np.divide(
            self.recent * float(counts.sum()), counts, out=np.zeros(len(counts)), where=counts > 0
        )
        ratio = (ratio + _PRIOR_EVENTS) / (self.recent.sum(dtype=np.float64) + _PRIOR_EVENTS)
        return (1 - self.weight + self.weight * ratio).astype(np.float32)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"trend_recent": self.recent, "trend_rule": np.array([self.half_life, self.weight, self.now])}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], n_rows: int) -> "Trend | None":
        if "trend_recent" not in arrays:
            return None
        rule = stored_array(arrays, "trend_rule", np.float64, 3)
        return cls(stored_array(arrays, "trend_recent", np.float32, n_rows), *rule.tolist())


def _parts(sessions: Sessions) -> Iterator[slice]:
    return (slice(at, at + _EVENTS_AT_ONCE) for at in range(0, len(sessions.tokens), _EVENTS_AT_ONCE))


def _thinned(times: np.ndarray, events: int = 0) -> np.ndarray:
    """`events` are those of the whole log, if this is a shard of it."""
    return times[:: 1 + (events or len(times)) // _SAMPLED_EVENTS]


def _end(times: np.ndarray) -> float:
    """Just before the last event, so that a few wrong clocks do not make all else old."""
    return float(np.quantile(times, 0.998, method="lower"))


class Sample(NamedTuple):
    """All events of some items, since thinned counts look noisier, and the times of some events of all."""

    tokens: np.ndarray  # numbered afresh
    times: np.ndarray
    all_times: np.ndarray

    @classmethod
    def of(cls, sessions: Sessions, counts: np.ndarray) -> "Sample":
        """`counts` are by token, in the whole log of which the sessions may be a shard."""
        assert sessions.times is not None
        events = int(counts.sum())
        step = max(1, min(events // _SAMPLED_EVENTS, len(counts) // _SAMPLED_ITEMS))
        thinning = max(1, int(counts[::step].sum()) // _SAMPLED_EVENTS)
        tokens, times = [sessions.tokens[:0]], [sessions.times[:0]]
        for part in _parts(sessions):
            block = sessions.tokens[part]
            chosen = np.flatnonzero(block // step * step == block)[::thinning]
            tokens.append(block[chosen] // step)
            times.append(sessions.times[part][chosen])
        return cls(np.concatenate(tokens), np.concatenate(times), _thinned(sessions.times, events))


def _choose(tokens: np.ndarray, times: np.ndarray, now: float) -> tuple[float, float] | None:
    """The half-life and weight that best predict the last horizons: each a hundredth of the log, or a day."""
    if not len(times):
        return None
    middle, late = np.quantile(times, [0.5, 0.9])
    horizon = max(DAY, (now - late) / _HORIZONS)
    horizons = int(min(_HORIZONS, (now - middle) / horizon + 1e-6))
    if horizons < 1:
        return None
    size = int(tokens.max()) + 1
    ages = np.maximum(now - times, 0) / horizon
    periods = np.minimum(ages, horizons).astype(np.int64)  # the last holds all that is older
    cells = periods * size + tokens

    def by_period(weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(cells, weights, (horizons + 1) * size).reshape(-1, size)

    counts = by_period(None)
    earlier = np.cumsum(counts[::-1], axis=0)[::-1][1:]
    period, token = np.nonzero(counts[:-1] * earlier)  # no rule predicts an item's first event
    events = counts[period, token]
    usual = earlier[period, token] / earlier.sum(axis=1)[period]
    gains = np.zeros((len(_HALF_LIVES), len(_WEIGHTS)))
    for index, half_life in enumerate(_HALF_LIVES):
        recent = by_period(np.exp2(-np.minimum((ages - periods) / half_life, 500)))
        for at in range(horizons - 1, 0, -1):
            recent[at] += recent[at + 1] * 0.5 ** (1 / half_life)
        ratio = recent[period + 1, token] / recent.sum(axis=1)[period + 1] / usual
        gains[index] = [(events * np.log1p(weight * (ratio - 1))).sum() for weight in _WEIGHTS]
    if gains.max() < max(_LEAST_GAIN[0] * events.sum(), _LEAST_GAIN[1]):
        return None
    best = np.unravel_index(gains.argmax(), gains.shape)
    return float(_HALF_LIVES[best[0]] * horizon), float(_WEIGHTS[best[1]])
