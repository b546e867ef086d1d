"""The questions that held-out sessions ask. Items are numbers here, the same for training and test."""

from dataclasses import dataclass, field

import numpy as np

from i2v.corpus import Sessions
from i2v.evaluation.ragged import offsets_of

LONGEST_QUERY = 500  # or one long session would cost its length squared

Lists = list[list[int]]


@dataclass
class Cases:
    """Given `queries[i]`, find `targets[i]`. Cases of one session are not independent, so they name it."""

    possible: int  # before sampling
    queries: Lists = field(default_factory=list)
    targets: Lists = field(default_factory=list)
    sessions: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.queries)

    def add(self, query: list[int], targets: list[int], session: int) -> None:
        self.queries.append(query)
        self.targets.append(targets)
        self.sessions.append(session)


def make_cases(
    test: Sessions,
    ids: np.ndarray,
    baskets: np.ndarray,
    given: np.ndarray | None,
    limit: int | None,
    seed: int,
) -> dict[str, Cases]:
    """The cases of each task that has any. `ids` is by token; `baskets` and `given` are by session."""
    rng = np.random.default_rng(abs(seed))
    lengths = np.diff(test.offsets)
    asked = np.maximum(lengths - (1 if given is None else np.maximum(given, 1)), 0)
    asked[baskets] = np.minimum(asked[baskets], 1)
    firsts = offsets_of(asked)
    total = int(firsts[-1])
    if limit is None or total <= limit:
        chosen = np.arange(total)
    else:
        chosen = np.sort(rng.choice(total, limit, replace=False))
    sessions = np.searchsorted(firsts, chosen, "right") - 1
    positions = test.offsets[sessions + 1] - (firsts[sessions + 1] - chosen)

    n_baskets = int(asked[baskets].sum())
    steps, halves, pairs = Cases(total - n_baskets), Cases(n_baskets), Cases(total)
    for session, position in zip(sessions.tolist(), positions.tolist(), strict=True):
        start = int(test.offsets[session])
        if baskets[session]:
            items = rng.permutation(np.unique(ids[test.tokens[start : position + 1]])).tolist()
            if len(items) > 1:
                half = min(len(items) // 2, LONGEST_QUERY)
                halves.add(items[:half], items[half:], session)
                pairs.add(items[:1], items[1:], session)
        else:
            *query, target = ids[test.tokens[max(start, position - LONGEST_QUERY) : position + 1]].tolist()
            steps.add(query, [target], session)
            if query[-1] != target:
                pairs.add(query[-1:], [target], session)
    tasks = {"next": steps, "basket": halves, "similar": pairs}
    return {name: cases for name, cases in tasks.items() if len(cases)}
