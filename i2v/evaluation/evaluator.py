"""Asking a model and the baselines the same questions."""

import warnings
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from i2v.corpus import Sessions, as_sessions
from i2v.errors import InputError
from i2v.evaluation.baselines import baseline_rankings, repeat_share
from i2v.evaluation.cases import Lists, make_cases
from i2v.evaluation.leaks import copied, events_beyond, leak
from i2v.evaluation.metrics import Scorer, popularity_bands
from i2v.evaluation.neighbours import neighbour_rows
from i2v.evaluation.results import Evaluation
from i2v.evaluation.splitting import HeldOut
from i2v.events.settings import Duration, microseconds
from i2v.item_model import ItemModel
from i2v.keys import Keys

RARE_REPEATS = 0.05  # of the training steps; below it, seen items are not worth a place
LARGEST_K = 1000
_QUERIES_AT_ONCE = 4096


def evaluate(model: Any, test: Any, k: int = 20, train: Any = None, **options: Any) -> Evaluation:
    """Score a model on held-out sessions, over all items, beside popularity, trending and co-visitation.

    Args:
        model: A trained model.
        test: The second part of `split`, or any sessions that the model was not trained on.
        k: The length of each ranking.
        train: The sessions that the baselines count; by default the other part of the split.
        **options: `cases`, `last_only`, `exclude_seen`, `baskets`, `trending` and `seed`: see `Evaluator`.
    """
    return Evaluator(model, test, k, train, **options).evaluate(model)


def default_cases(items: int) -> int:
    """Each case is a search of all items, so a large catalogue gets fewer."""
    return min(20_000, max(5_000, 10**10 // items))


class Evaluator:
    """The cases and the baselines' answers, made once for any number of models."""

    def __init__(
        self,
        model: Any,
        test: Any,
        k: int = 20,
        train: Any = None,
        *,
        cases: int | str = "auto",
        last_only: bool = False,
        exclude_seen: bool | None = None,
        baskets: bool | None = None,
        trending: Duration | None = None,
        seed: int = 1,
    ) -> None:
        """The first four are as in `evaluate`. Given `train`, the model need not be trained yet.

        Args:
            cases: A random sample of at most this many is scored; or "all". "auto" is 20,000, falling to
                5,000 at two million items.
            last_only: Only each session's last event is a target, as in files of prefixes.
            exclude_seen: Whether the task "next" leaves out the query's own items. By default only where
                under 5% of the training steps return to one.
            baskets: Whether order means nothing. By default for the sessions that were read as baskets, and
                for all if the model has `context="basket"`.
            trending: How far back that baseline counts. By default the split's horizon, or else the newest
                tenth of the training events.
            seed: For the sample, and for the halves of baskets.
        """
        if not isinstance(model, ItemModel):
            raise InputError(f"evaluate takes a model such as Item2Vec, not a {type(model).__name__}")
        if not _is_count(k) or k > LARGEST_K:
            raise InputError(f"k must be a whole number from 1 to {LARGEST_K}, not {k!r}")
        if cases not in ("auto", "all") and not _is_count(cases):
            raise InputError(f"cases must be 'auto', 'all' or a whole number from 1 up, not {cases!r}")
        self.k, self._seed = int(k), seed
        self._test = test = as_sessions(test)
        self._given, self._trending, self._notes = None, None, []
        if isinstance(test, HeldOut):
            self._given, self._trending = test.given, test.horizon
            train = test.train if train is None else train
            self._notes.append(f"Held out: {test.description}.")
        self._train = train = None if train is None else as_sessions(train)
        if train is not None and not len(train.tokens):
            raise InputError("train has no sessions")
        if trending is not None:
            if train is None or train.times is None:
                raise InputError("trending needs training sessions with times")
            self._trending = microseconds(trending, "trending")

        # Items are numbered as in training, and the test's new ones follow.
        known = model.store.items if train is None else train
        self._keys = Keys.from_buffers(*known.keys.buffers())
        ids = self._keys.add(test.keys)
        self._counts = np.pad(known.counts, (0, len(self._keys) - len(known.keys)))

        self._all_baskets = (
            (getattr(model, "context", None) == "basket" or None) if baskets is None else baskets
        )
        if cases == "auto":
            cases = default_cases(int(np.count_nonzero(self._counts)))
        limit = None if cases == "all" else int(cases)
        if self._given is not None and self._given[self._baskets(test)].any():
            raise InputError("baskets must be held out whole: split without ongoing or the method 'last'")
        given = np.diff(test.offsets) - 1 if last_only else self._given
        self.tasks = make_cases(test, ids, self._baskets(test), given, limit, seed)
        if not self.tasks:
            raise InputError("no test session has two events, so there is nothing to predict")
        self._require_overlap(self._counts > 0, known.keys, "the training sessions have")
        possible = max(task.possible for task in self.tasks.values())
        if limit is not None and possible > limit:
            self._notes.append(f"Scored on a random {limit:,} of {possible:,} possible cases.")

        if exclude_seen is None:
            sessions = test if train is None else train
            exclude_seen = repeat_share(sessions, self._baskets(sessions)) < RARE_REPEATS
        self.exclude_seen = exclude_seen
        if "next" in self.tasks:
            self._notes.append(
                f"In next, a session's own items {'are left out' if exclude_seen else 'may return'}."
            )
        bands = popularity_bands(self._counts)
        self._scorers = {name: Scorer(task, bands, self.k) for name, task in self.tasks.items()}

    def evaluate(self, model: Any) -> Evaluation:
        """Every figure of every task."""
        items = model.store.items
        has_vector = self._has_vector(model)
        self._require_overlap(
            np.append(items.counts, 0)[items.keys.find(self._keys)] > 0, items.keys, "the model has"
        )
        baselines, notes = self._baselines
        notes = self._notes + notes
        train = self._train
        if reason := leak(items, self._test, self._given, train) or (train and copied(self._test, train)):
            message = "model seems to have been trained on the test sessions, so its figures are too good"
            warnings.warn(f"the {message}: {reason}", stacklevel=3)
            notes.insert(0, f"The {message}: {reason}.")
        elif train is None:
            notes.append("Without them, it cannot be verified that the model never saw the test sessions.")
        elif beyond := int(events_beyond(items, train).sum()):
            notes.append(
                f"The model has seen {beyond:,} events that the baselines have not. "
                "If those include test sessions, its figures are too good."
            )
        tasks = {}
        for name, scorer in self._scorers.items():
            if name == "similar":
                rankings = {"i2v": self._neighbours(model)}
            elif hasattr(model, "recommend_many"):
                rankings = {"i2v": self._recommended(model, name, True)}
                rankings["vectors alone"] = self._recommended(model, name, False)
            else:
                continue
            tasks[name] = scorer.task(rankings | baselines[name], has_vector)
        return Evaluation(self.k, tasks, notes)

    def recalls(self, model: Any, task: str) -> np.ndarray:
        """The model's recall on each case of one task, with no baselines."""
        rankings = self._neighbours(model) if task == "similar" else self._recommended(model, task, True)
        return self._scorers[task].recalls(rankings)

    @cached_property
    def _baselines(self) -> tuple[dict[str, dict[str, Lists]], list[str]]:
        return baseline_rankings(
            self.tasks,
            self._counts,
            self._train,
            self._baskets(self._train or self._test),
            k=self.k,
            exclude_seen=self.exclude_seen,
            trending=self._trending,
            seed=self._seed,
        )

    def _baskets(self, sessions: Sessions) -> np.ndarray:
        if self._all_baskets is None and sessions.baskets is not None:
            return sessions.baskets
        return np.full(len(sessions), bool(self._all_baskets))

    def _has_vector(self, model: Any) -> np.ndarray:
        items = model.store.items
        return np.append(items.learned, False)[items.keys.find(self._keys)]

    def _require_overlap(self, is_known: np.ndarray, keys: Keys, owner: str) -> None:
        """Ids of another type or spelling would otherwise look like a model that is always wrong."""
        tested = self._keys.find(self._test.keys)[self._test.counts > 0]
        if not is_known[tested].any():
            ours, theirs = self._keys.tolist(tested[:3]), keys.tolist(range(min(3, len(keys))))
            raise InputError(
                f"{owner} none of the test's items: these are like {ours}, and those like {theirs}"
            )

    def _ids(self, keys: Any) -> list[int]:
        """An item that only the model has is -1, which is no target and covers nothing."""
        return self._keys.find(keys).tolist()

    def _recommended(self, model: Any, task: str, blend: bool) -> Lists:
        queries, found = self.tasks[task].queries, []
        is_basket = task == "basket"
        for first in range(0, len(queries), _QUERIES_AT_ONCE):
            batch = [self._keys.tolist(query) for query in queries[first : first + _QUERIES_AT_ONCE]]
            rankings = model.recommend_many(
                batch, k=self.k, exclude_seen=self.exclude_seen or is_basket, blend=blend, basket=is_basket
            )
            found += [self._ids([key for key, _ in ranking]) for ranking in rankings]
        return found

    def _neighbours(self, model: Any) -> Lists:
        queries = self.tasks["similar"].queries
        asked = np.unique(queries)
        asked = asked[self._has_vector(model)[asked]]
        keys = model.store.items.keys
        rows, _ = neighbour_rows(model, keys.find(self._keys)[asked], self.k)
        ids = self._keys.find(keys)
        found = {item: ids[row[row >= 0]].tolist() for item, row in zip(asked.tolist(), rows, strict=True)}
        return [found.get(item, []) for (item,) in queries]


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0
