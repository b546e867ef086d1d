"""What an evaluation found, as Python values, JSON and text."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

BASELINES = ("popularity", "trending", "co-visitation")
BANDS = ("head", "middle", "tail")
TITLES = {
    "next": "The next item, given the session so far",
    "basket": "The rest of a basket, given half of it",
    "similar": "What goes with an item, by its neighbours",
}


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return f"{self.value:.4f} ({self.low:.4f} to {self.high:.4f})"


@dataclass(frozen=True)
class Scores:
    """One method's figures on one task. A recall is None where no target is of its kind."""

    recall: Estimate
    mrr: Estimate
    ndcg: Estimate
    new: Estimate | None  # recall of the targets that the query does not hold
    repeat: Estimate | None  # and of those that it does
    head: Estimate | None  # recall by the target's popularity; each band has a third of the training events
    middle: Estimate | None
    tail: Estimate | None
    coverage: float  # the share of the known items that were recommended at all
    cold: Estimate | None = None  # recall of the targets that have no training event


@dataclass(frozen=True)
class Task:
    cases: int
    sessions: int
    unknown_queries: float  # the share of cases in which the model has no vector for any item of the query
    unknown_targets: float  # the share of the targets for which it has none
    repeats: float  # the share of the targets that the query holds
    methods: dict[str, Scores]  # the model's first, then the baselines
    best_baseline: str  # by recall
    lead: Estimate  # the first method's recall less the best baseline's, paired case by case

    def __getitem__(self, method: str) -> Scores:
        return self.methods[method]

    def account(self) -> str:
        return (
            f"{self.cases:,} cases from {self.sessions:,} sessions. "
            + (f"Repeats are {self.repeats:.1%} of the targets. " if self.repeats else "")
            + f"Unknown to the model, and so misses: {self.unknown_targets:.1%} of the targets "
            f"and {self.unknown_queries:.1%} of the queries."
        )

    def verdict(self) -> str:
        lead = self.lead
        word = "above" if lead.low > 0 else "below" if lead.high < 0 else "not clearly different from"
        return (
            f"The recall of {next(iter(self.methods))} is {word} that of the best baseline, "
            f"{self.best_baseline}: {lead.value:+.4f} ({lead.low:+.4f} to {lead.high:+.4f})."
        )

    def table(self, k: int) -> list[list[str]]:
        """A header, and a row for each method."""
        kinds = [*(("new", "repeat") if self.repeats else ()), *BANDS]
        kinds += ["cold"] * any(scores.cold is not None for scores in self.methods.values())
        rows = [["", f"recall@{k} (95% interval)", "MRR", "NDCG", *kinds, "coverage"]]
        for name, scores in self.methods.items():
            figures = [getattr(scores, column) for column in ("mrr", "ndcg", *kinds)]
            cells = ["-" if figure is None else f"{figure.value:.4f}" for figure in figures]
            rows.append([name, str(scores.recall), *cells, f"{scores.coverage:.1%}"])
        return rows


@dataclass(frozen=True, repr=False)
class Evaluation:
    """`result["next"]["i2v"].recall.value` is one figure, and `print(result)` shows them all."""

    k: int
    tasks: dict[str, Task]
    notes: list[str] = field(default_factory=list)

    def __getitem__(self, task: str) -> Task:
        return self.tasks[task]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        for name, task in self.tasks.items():
            yield from (f"{name}: {TITLES[name]}", task.account())
            rows = task.table(self.k)
            first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
            for label, *cells in rows:
                yield "  ".join(["", label.ljust(first), *map(str.rjust, cells, widths)])
            yield from (task.verdict(), "")
        yield from self.notes

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Evaluation":
        """The reverse of `to_dict`."""

        def figure(value: Any) -> Any:
            return Estimate(**value) if isinstance(value, dict) else value

        def task(values: dict[str, Any]) -> Task:
            methods = {
                name: Scores(**{key: figure(value) for key, value in scores.items()})
                for name, scores in values["methods"].items()
            }
            return replace(Task(**values), methods=methods, lead=figure(values["lead"]))

        tasks = {name: task(fields) for name, fields in values["tasks"].items()}
        return cls(int(values["k"]), tasks, list(values["notes"]))
