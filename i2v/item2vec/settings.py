"""Item2Vec's settings, their limits, and the defaults that depend on the optimiser and the data."""

import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from i2v._core import THREAD_LIMIT
from i2v.errors import InputError
from i2v.objective import SUBSAMPLING_RULES
from i2v.settings import CheckedSettings, setting
from i2v.training.job import KERNELS

# "sgd" is word2vec.c's recipe throughout. "adagrad" is the one that does best on shops' sessions.
RECIPES: dict[str, dict[str, Any]] = {
    "adagrad": {"alpha": 0.2, "ns_exponent": 0.3, "sample": 0.0, "weight_decay": 0.3, "smoothing": 1.5},
    "sgd": {"alpha": 0.025, "ns_exponent": 0.75, "sample": 1e-3, "weight_decay": 0.0, "smoothing": 0.0},
}
RECIPES["adagrad"] |= {"skip_repeats": True, "add_context": True, "covisits": True}
RECIPES["sgd"] |= {"skip_repeats": False, "add_context": False, "covisits": False}


@dataclass(eq=False)
class Settings(CheckedSettings):
    """None stands for a default that depends on the optimiser or the data."""

    vector_size: int = setting(128, int, "numbers in a vector", 1, 1 << 16)
    window: int = setting(5, int, "the greatest distance between the events of a pair", 1, 1 << 18)
    negative: int = setting(10, int, "negatives for each pair", 1, 10_000)
    ns_exponent: float | None = setting(None, float, "negatives follow count ** this", -10, 10)
    sample: float | None = setting(
        None, float, "items above this share of events are thinned; 0 for none", 0, 1
    )
    min_count: int = setting(1, int, "items with fewer events are left out", 0, math.inf)
    epochs: int | None = setting(
        None, int, "passes over the sessions; by default fewer for more events", 1, 1e6
    )
    seed: int = setting(1, int, "the source of every random choice", -math.inf, math.inf)
    workers: int | None = setting(None, int, "threads; by default all available cores", 1, THREAD_LIMIT)
    deterministic: bool = setting(False, bool, "give the same bits on any number of threads")
    context: str = setting(
        "auto", str, "what an event predicts; auto is basket for baskets, else window",
        "auto", "window", "forward", "basket",
    )  # fmt: skip
    optimizer: str = setting("adagrad", str, "sgd selects word2vec.c's rule and defaults", *RECIPES)
    kernel: str = setting("tile", str, "classic trains one pair at a time, slowly", *KERNELS)
    alpha: float | None = setting(None, float, "the first learning rate", 1e-9, 100)
    min_alpha: float = setting(1e-4, float, "the last learning rate, if below alpha", 0, 100)
    weight_decay: float | None = setting(None, float, "the pull of a trained row toward zero", 0, 100)
    shrink_windows: bool = setting(True, bool, "draw each event's window from 1 to window")
    sample_rule: str = setting("word2vec", str, "the subsampling formula", *SUBSAMPLING_RULES)
    skip_repeats: bool | None = setting(None, bool, "an item and itself are no pair")
    add_context: bool | None = setting(None, bool, "vectors are the sum of the input and context tables")
    smoothing: float | None = setting(None, float, "how far vectors turn toward co-visited items", 0, 100)
    covisits: bool | None = setting(None, bool, "keep each item's strongest co-visitations, for recommend")
    global_context: bool = setting(True, bool, "each event also predicts its session's purchase, if marked")
    purchase_weight: float = setting(
        1.0, float, "a session with a purchase counts this many times", 1e-3, 1e3
    )
    category_negative: float | None = setting(
        None,
        float,
        "negatives from the item's category for each pair; by default 1 if there are categories",
        0,
        1e3,
    )
    category: str | None = setting(None, str, "the catalog's column for those; by default the log's own")
    progress: bool | None = setting(None, bool, "show a progress bar; by default in a terminal or notebook")
    content: bool | None = setting(
        None,
        bool,
        "learn from the catalog, and give its other items vectors; by default unless it has only categories",
    )

    def resolved(self, events: int) -> SimpleNamespace:
        """The settings for a corpus of this many events, with the defaults filled in."""
        values = self.settings()
        defaults = RECIPES[self.optimizer] | {"epochs": default_epochs(events)}
        if values["covisits"] is False:  # smoothing follows the co-visitations
            defaults["smoothing"] = 0.0
            if values["smoothing"]:
                raise InputError("smoothing needs covisits")
        elif values["smoothing"]:
            defaults["covisits"] = True
        values |= {name: default for name, default in defaults.items() if values[name] is None}
        values["min_alpha"] = min(values["min_alpha"], values["alpha"])
        return SimpleNamespace(**values)


def default_epochs(events: int) -> int:
    """20 for a million events and 2 for 500 million: more events give each item more steps in an epoch."""
    return min(30, max(2, round(20 * (max(events, 1) / 1e6) ** -0.4)))
