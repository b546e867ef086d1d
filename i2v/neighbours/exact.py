"""The exact top k of many queries, over all candidates or over chosen groups of them."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

import numpy as np

from i2v._search import Batch
from i2v.machine import thread_count
from i2v.training.layout import instruction_set

Found = tuple[np.ndarray, np.ndarray]  # int32 rows and float32 cosines (queries, k); row -1 is no neighbour
Group = tuple[np.ndarray, np.ndarray]  # int32: places in a thread's queries, and the rows that they meet

_PRODUCTS_AT_ONCE = 1 << 32  # between two looks at Ctrl-C: some hundredths of a second
_PRODUCTS_FOR_A_THREAD = 1 << 27  # fewer do not repay starting it
_BASELINE_COST = 4  # of a product, beside one of bytes
_QUERIES_AT_ONCE = 4096  # for each thread: enough to repay rounding the candidates
PLACES_AT_ONCE = 1 << 21  # queries times k


def equal_parts(values: np.ndarray, count: int) -> list[np.ndarray]:
    """Like `np.array_split`, which takes as long as several queries of a small table."""
    return [values[len(values) * at // count : len(values) * (at + 1) // count] for at in range(count)]


@dataclass(frozen=True, eq=False)
class ExactSearch:
    """Finds the k candidates nearest each query by cosine, apart from the query itself. Ties go by row."""

    vectors: np.ndarray  # float32 (items, size), read in place
    norms: np.ndarray  # float32 (items)
    candidates: np.ndarray  # int32 rows, distinct
    k: int  # at least 1
    floor: float = -np.inf  # no lower score is kept

    @property
    def queries_at_once(self) -> int:
        """How many queries to give `run`, for full speed in bounded memory."""
        return max(1, min(_QUERIES_AT_ONCE * thread_count(), PLACES_AT_ONCE // self.k))

    def run(self, queries: np.ndarray) -> Found:
        """Search for these int32 rows, at least one, on all cores."""
        parts = self.shares(queries)
        return self.scan(
            [(part, [(np.arange(len(part), dtype=np.int32), self.candidates)]) for part in parts]
        )

    def shares(self, queries: np.ndarray) -> list[np.ndarray]:
        """The queries in consecutive parts, one for each thread."""
        products = len(queries) * len(self.candidates) * self.vectors.shape[1]
        products *= _BASELINE_COST if instruction_set() == "baseline" else 1
        return equal_parts(queries, min(thread_count(), len(queries), 1 + products // _PRODUCTS_FOR_A_THREAD))

    def scan(self, jobs: list[tuple[np.ndarray, Iterable[Group]]]) -> Found:
        """Run each job, some queries and the groups to search for them, on a thread of its own."""
        stopped, kernel = Event(), instruction_set().encode()

        def work(job: tuple[np.ndarray, Iterable[Group]]) -> Found:
            batch = Batch(self.vectors, self.norms, job[0], self.k, self.floor, kernel)
            for group in self._in_short_steps(job[1]):
                if stopped.is_set():
                    break
                batch.scan(*group)
            return batch.finish()

        if len(jobs) == 1:
            return work(jobs[0])
        with ThreadPoolExecutor(len(jobs)) as pool:
            try:
                rows, scores = zip(*pool.map(work, jobs), strict=True)
            finally:
                stopped.set()
        return np.concatenate(rows), np.concatenate(scores)

    def _in_short_steps(self, groups: Iterable[Group]) -> Iterator[Group]:
        for places, rows in groups:
            if len(places):
                step = max(256, _PRODUCTS_AT_ONCE // (len(places) * max(self.vectors.shape[1], 128)))
                yield from ((places, rows[at : at + step]) for at in range(0, len(rows), step))
