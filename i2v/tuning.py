"""Searching for better settings within a time budget."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np

from i2v.corpus import Sessions, as_sessions
from i2v.errors import I2vError, InputError
from i2v.evaluation import Estimate, Evaluator, split
from i2v.evaluation.evaluator import default_cases
from i2v.evaluation.metrics import difference
from i2v.evaluation.results import TITLES
from i2v.events.settings import Duration, microseconds
from i2v.item2vec import Item2Vec

SEARCHED = ("window", "negative", "ns_exponent", "alpha", "weight_decay", "smoothing", "epochs")
_FIRST_EVENTS = 20_000  # of the fit that finds out how fast this machine is
_FEWEST_TRIALS = 8  # that the budget should hold; the data is cut down until it does
_MOST_SKIPPED = 20  # proposals in a row that the time left cannot hold


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]  # the searched ones
    recall: float  # on the half of the validation sessions that steers the search
    checked_recall: float  # on the other half
    seconds: float


@dataclass(frozen=True)
class Tuning:
    """`Item2Vec(**result.settings)` is the model to train."""

    settings: dict[str, Any]  # those that were given, and the best trial's if the check bore it out
    improved: bool
    task: str
    k: int
    best: Trial
    gain: Estimate  # the best trial's checked recall less the defaults'
    trials: list[Trial]  # the defaults first
    share: float  # of the training sessions that the trials used
    seconds: float


def tune(
    sessions: Any,
    budget: Duration = "5m",
    *,
    task: str = "similar",
    k: int = 20,
    validation: Any = None,
    trials: int | None = None,
    catalog: Any = None,
    on_trial: Callable[[Trial], None] | None = None,
    **settings: Any,
) -> Tuning:
    """Search for the settings of Item2Vec with the best recall on a validation split. Needs Optuna.

    Args:
        sessions: What to train on. Keep the final test out of it.
        budget: A length of time. No trial starts unless it is expected to end within it.
        task: "similar", "next" or "basket", as in `evaluate`.
        k: The length of each ranking.
        validation: How much of `sessions` to hold out, as `split` takes it; or separate sessions.
        trials: Stop after this many.
        catalog: For `fit`.
        on_trial: Called with each finished trial.
        **settings: Settings of Item2Vec, which then stay fixed.
    """
    started = monotonic()
    seconds = (microseconds(budget, "budget") or 0) / 1e6
    if seconds <= 0:
        raise InputError(f"budget must be a length of time above 0, such as '5m', not {budget!r}")
    if task not in TITLES:
        raise InputError(f"task must be one of {', '.join(map(repr, TITLES))}, not {task!r}")
    if trials is not None and (not isinstance(trials, int) or trials < 1):
        raise InputError(f"trials must be a whole number from 1 up, not {trials!r}")
    settings = {name: value for name, value in settings.items() if value is not None}
    template = Item2Vec(**settings)
    fixed = set(settings)
    if template.covisits is False:
        fixed.add("smoothing")  # it needs the co-visitations
    if not (names := [name for name in SEARCHED if name not in fixed]):
        raise InputError(f"nothing is left to search: {', '.join(SEARCHED)} are all given")
    optuna = require_optuna()
    sessions = as_sessions(sessions)
    if isinstance(validation, Sessions | list):
        train, held = sessions, as_sessions(validation)
    else:
        train, held = split(sessions, validation)

    bench = _sized_bench(train, held, settings, catalog, task, k, seconds / _FEWEST_TRIALS)
    defaults = vars(template.resolved(len(bench.train.tokens)))
    space = _space(optuna.distributions, defaults)
    space = {name: space[name] for name in names}
    done = [bench.trial({name: defaults[name] for name in names}, bench.default)]
    report = on_trial or (lambda trial: None)
    report(done[0])
    best, best_recalls = done[0], bench.default[0]

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = optuna.samplers.TPESampler(seed=template.seed % 2**32, n_startup_trials=5)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.add_trial(optuna.create_trial(params=best.settings, distributions=space, value=best.recall))
        skipped = 0
        while len(done) != trials and skipped < _MOST_SKIPPED and monotonic() < started + seconds:
            proposal = study.ask(space)
            if monotonic() + _expected_seconds(proposal.params, done) > started + seconds:
                study.tell(proposal, state=optuna.trial.TrialState.FAIL)
                skipped += 1
                continue
            values = {name: type(value)(f"{value:.3g}") for name, value in proposal.params.items()}  # to type
            outcome = bench.run(values)
            done.append(trial := bench.trial(values, outcome))
            study.tell(proposal, trial.recall)
            report(trial)
            skipped = 0
            if trial.recall > best.recall:
                best, best_recalls = trial, outcome[0]
    finally:
        optuna.logging.set_verbosity(verbosity)

    gain = bench.gain(best_recalls)
    found = dict(best.settings) if gain.value > 0 else {}
    if "epochs" in found:  # in proportion to the default, which falls as the data grows
        scale = template.resolved(len(sessions.tokens)).epochs / defaults["epochs"]
        found["epochs"] = max(1, round(found["epochs"] * scale))
    share = len(bench.train) / len(train)
    return Tuning(settings | found, bool(found), task, k, best, gain, done, share, monotonic() - started)


def require_optuna() -> Any:
    try:
        import optuna
    except ImportError:
        raise I2vError("tuning needs Optuna: pip install optuna") from None
    return optuna


def _space(distributions: Any, defaults: dict[str, Any]) -> dict[str, Any]:
    """Ranges that hold the defaults."""
    whole, real = distributions.IntDistribution, distributions.FloatDistribution
    epochs, alpha = defaults["epochs"], defaults["alpha"]
    return {
        "window": whole(1, max(20, defaults["window"]), log=True),
        "negative": whole(2, max(30, defaults["negative"]), log=True),
        "ns_exponent": real(-0.25, 1.0),
        "alpha": real(alpha / 4, alpha * 4, log=True),
        "weight_decay": real(0, max(0.01, 3 * defaults["weight_decay"])),
        "smoothing": real(0, max(4, 2 * defaults["smoothing"])),
        "epochs": whole(max(1, epochs // 4), 2 * epochs, log=True),
    }


def _expected_seconds(settings: dict[str, Any], done: list[Trial]) -> float:
    """A cautious guess from each trial so far: time grows at most in proportion to these three settings."""

    def guess(trial: Trial) -> float:
        ratios = [
            settings[name] / trial.settings[name]
            for name in ("epochs", "window", "negative")
            if name in settings
        ]
        return trial.seconds * float(np.prod(np.maximum(1, ratios)))

    return 1.2 * min(map(guess, done))


class _Bench:
    """Trains and scores. Every other validation session is kept from the search, to check its winner."""

    def __init__(
        self, train: Sessions, evaluator: Evaluator, task: str, settings: dict[str, Any], catalog: Any
    ) -> None:
        self.train, self._evaluator, self._task = train, evaluator, task
        self._settings: dict[str, Any] = {"progress": False, **settings}
        self._catalog = catalog
        cases = evaluator.tasks.get(task)
        self._sessions = np.unique(cases.sessions if cases else [], return_inverse=True)[1]
        self._checks = self._sessions % 2 == 1
        if not self._checks.any():
            raise InputError(f"fewer than two validation sessions have a case of the task {task!r}")
        self.default = self.run({})

    def run(self, settings: dict[str, Any]) -> tuple[np.ndarray, float]:
        """The recall of each case, and the seconds that it all took."""
        started = monotonic()
        model = Item2Vec(**self._settings, **settings).fit(self.train, catalog=self._catalog)
        return self._evaluator.recalls(model, self._task), monotonic() - started

    def trial(self, settings: dict[str, Any], outcome: tuple[np.ndarray, float]) -> Trial:
        recalls, seconds = outcome
        return Trial(
            settings, float(recalls[~self._checks].mean()), float(recalls[self._checks].mean()), seconds
        )

    def gain(self, recalls: np.ndarray) -> Estimate:
        gains = (recalls - self.default[0])[self._checks]
        return difference(gains, np.ones(len(gains)), self._sessions[self._checks])


def _sized_bench(
    train: Sessions, held: Sessions, settings: dict[str, Any], catalog: Any, task: str, k: int, seconds: float
) -> _Bench:
    """A bench on as many of the last training sessions as a trial can take in about this time.

    A fit cannot be cut short, so it starts small and grows by what the last size took.
    """
    template = Item2Vec(**settings)
    size = min(len(train), max(2, len(train) * _FIRST_EVENTS // max(len(train.tokens), 1)))
    while True:
        part = train if size == len(train) else split(train, size, method="order")[1]
        cases = default_cases(int(np.count_nonzero(part.counts)))
        if part is not train:
            cases = min(cases, max(2_000, len(part.tokens) // 10))
        evaluator = Evaluator(template, held, k, part, cases=cases, seed=template.seed)
        least = {"min_count": round(template.min_count * size / len(train))}
        bench = _Bench(part, evaluator, task, settings | least, catalog)
        larger = min(len(train), int(size * min(10, seconds / max(bench.default[1], 1e-9))))
        if larger <= size or larger < min(len(train), 1.5 * size):
            return bench
        size = larger
