"""The settings of the two Bayesian models."""

import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from i2v._bayes import WIDEST_POSTERIOR, WIDEST_WINDOW
from i2v._core import THREAD_LIMIT
from i2v.item2vec.settings import default_epochs
from i2v.settings import CheckedSettings, setting

_LEAST_SAMPLE = 1e-4
_WELL_KNOWN = 1000  # events; thinning a rarer item would throw away what its posterior needs


def _vector_size(default: int) -> Any:
    return setting(default, int, "numbers in a vector", 1, WIDEST_POSTERIOR)


def _window(default: int) -> Any:
    return setting(default, int, "the greatest distance between the events of a pair", 1, WIDEST_WINDOW)


def _prior_precision(default: float) -> Any:
    return setting(default, float, "the prior of a vector is N(0, I / this)", 1e-3, 1e6)


def _ns_exponent(default: float) -> Any:
    return setting(default, float, "negatives follow count ** this", -10, 10)


@dataclass(eq=False, kw_only=True)
class _Shared(CheckedSettings):
    negative: int = setting(3, int, "negatives for each pair", 1, 100)
    sample: float | None = setting(
        None, float, "items above this share of events are thinned; 0 for none", 0, 1
    )
    min_count: int = setting(1, int, "items with fewer events are left out", 0, math.inf)
    seed: int = setting(1, int, "the source of every random choice", -math.inf, math.inf)
    workers: int | None = setting(None, int, "threads; by default all available cores", 1, THREAD_LIMIT)
    progress: bool | None = setting(None, bool, "show a progress bar; by default in a terminal or notebook")

    def resolved(self, events: int) -> SimpleNamespace:
        """The settings for a corpus of this many events, with the defaults filled in."""
        values = self.settings()
        defaults = {
            "sample": max(_LEAST_SAMPLE, _WELL_KNOWN / max(events, _WELL_KNOWN)),
            "epochs": default_epochs(events),
        }
        values |= {name: default for name, default in defaults.items() if values[name] is None}
        return SimpleNamespace(**values)


@dataclass(eq=False)
class SkipGramSettings(_Shared):
    vector_size: int = _vector_size(40)
    window: int = _window(3)
    ns_exponent: float = _ns_exponent(1.0)
    epochs: int = setting(10, int, "sweeps over both tables", 1, 1e6)
    prior_precision: float = _prior_precision(8.0)


@dataclass(eq=False)
class ParagraphSettings(_Shared):
    vector_size: int = _vector_size(100)
    window: int = _window(4)
    ns_exponent: float = _ns_exponent(0.75)
    epochs: int | None = setting(None, int, "passes that fit the words; by default fewer for more", 1, 1e6)
    prior_precision: float = _prior_precision(20.0)
    iterations: int = setting(3, int, "updates of a document's covariance", 1, 1000)
