"""An inverted-file search: faiss clusters the candidates into cells and finds the cells nearest each query.

The cells are lists of rows, which the exact kernel scans in place, so no index holds a copy of the vectors.
"""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from i2v.errors import InputError
from i2v.machine import thread_count
from i2v.neighbours.exact import PLACES_AT_ONCE, ExactSearch, Found, Group
from i2v.search import unit_rows

INSTALL = 'pip install "i2v[ann]"'
AGREEMENT = 0.97  # what the sample must show at three standard errors; 0.95 is promised
SAMPLE = 1000

_CELLS_PER_ROOT = 1.5
_TRAINING_ROWS_PER_CELL = 48
_CLUSTERING_ROUNDS = 10
_MOST_CELLS_PROBED = 1 / 3  # beyond it, the exact search is about as fast
_QUERIES_AT_ONCE = 1 << 16
_VALUES_AT_ONCE = 1 << 22


def load_faiss() -> Any:
    try:
        import faiss
    except ImportError as error:
        raise InputError(f"approximate search needs faiss ({error}): {INSTALL}") from None
    return faiss


def cell_count(candidates: int) -> int:
    return math.ceil(_CELLS_PER_ROOT * math.sqrt(candidates))


@cache
def _first_process() -> int:
    return os.getpid()


@contextmanager
def _faiss_on_our_cores() -> Iterator[Any]:
    """OpenMP knows nothing of container quotas, and after a fork would wait for its parent's threads."""
    faiss = load_faiss()
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(min(before, thread_count()) if os.getpid() == _first_process() else 1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(before)


class Cells:
    """The candidates of a search, clustered by direction."""

    def __init__(self, search: ExactSearch) -> None:
        self.search = search
        candidates = search.candidates
        self.count = min(cell_count(len(candidates)), len(candidates))
        training = _sample(candidates, self.count * _TRAINING_ROWS_PER_CELL)
        with _faiss_on_our_cores() as faiss:
            means = faiss.Kmeans(
                search.vectors.shape[1],
                self.count,
                niter=_CLUSTERING_ROUNDS,
                spherical=True,
                min_points_per_centroid=1,
            )
            means.train(unit_rows(search.vectors, search.norms, training))
        self.centres = means.index
        homes = self.nearest(candidates, 1)[:, 0]
        self.cell_of_row = np.full(len(search.vectors), -1, np.int32)
        self.cell_of_row[candidates] = homes
        self.members = [candidates[places] for places in self.places_by_cell(homes)]

    def nearest(self, rows: np.ndarray, count: int) -> np.ndarray:
        """int32 (rows, count): the cells nearest each row, best first."""
        vectors = self.search.vectors
        cells, step = np.empty((len(rows), count), np.int32), 1 + _VALUES_AT_ONCE // vectors.shape[1]
        with _faiss_on_our_cores():
            for at in range(0, len(rows), step):
                cells[at : at + step] = self.centres.search(vectors[rows[at : at + step]], count)[1]
        return cells

    def places_by_cell(self, cells: np.ndarray) -> list[np.ndarray]:
        """For each cell, the int32 places where `cells` names it."""
        order = np.argsort(cells.astype(np.min_scalar_type(self.count)), kind="stable").astype(np.int32)
        ends = np.cumsum(np.bincount(cells, minlength=self.count)).tolist()
        return [order[start:end] for start, end in pairwise([0, *ends])]


@dataclass(frozen=True, eq=False)
class ApproximateSearch:
    """Like ExactSearch, within the `probes` cells nearest each query. Its scores are exact."""

    cells: Cells
    probes: int
    agreement: float  # the share of the exact neighbours that a sample of the queries would find

    @property
    def queries_at_once(self) -> int:
        places = PLACES_AT_ONCE * min(thread_count(), 4) // max(self.cells.search.k, self.probes)
        return max(1, min(_QUERIES_AT_ONCE * thread_count(), places))

    def run(self, queries: np.ndarray) -> Found:
        search, nearest = self.cells.search, self.cells.nearest(queries, self.probes)
        parts = search.shares(np.arange(len(queries)))
        rows, scores = search.scan([(queries[part], self._groups(nearest[part])) for part in parts])
        # With too few candidates in its cells a list would be short or poor, so it is searched exactly.
        sizes = np.array([len(members) for members in self.cells.members], np.int32)
        if len(starved := np.flatnonzero(sizes[nearest].sum(1) <= search.k)):
            rows[starved], scores[starved] = search.run(queries[starved])
        return rows, scores

    def _groups(self, nearest: np.ndarray) -> Iterator[Group]:
        for places, members in zip(
            self.cells.places_by_cell(nearest.ravel()), self.cells.members, strict=True
        ):
            yield places // self.probes, members


def approximate(search: ExactSearch, queries: np.ndarray) -> ApproximateSearch | ExactSearch:
    """The least effort that agrees with the exact search on a sample of the queries, or else `search`."""
    if len(queries) <= SAMPLE or len(search.candidates) <= search.k + 1:
        return search
    cells = Cells(search)
    if not (most := int(cells.count * _MOST_CELLS_PROBED)):
        return search
    found = _found_by_probes(cells, _sample(queries, SAMPLE), most)
    agreement = found.mean(0)
    enough = np.flatnonzero(agreement - 3 * found.std(0) / math.sqrt(len(found)) >= AGREEMENT)
    return (
        ApproximateSearch(cells, int(enough[0]) + 1, float(agreement[enough[0]])) if len(enough) else search
    )


def _found_by_probes(cells: Cells, sample: np.ndarray, most: int) -> np.ndarray:
    """(sample, most): the share of each query's exact neighbours that lie in its nearest 1, 2... cells."""
    search = replace(cells.search, floor=-np.inf)
    shares = []
    for at in range(0, len(sample), search.queries_at_once):
        queries = sample[at : at + search.queries_at_once]
        for rows, nearest in zip(search.run(queries)[0], cells.nearest(queries, most), strict=True):
            by_cell = np.bincount(cells.cell_of_row[rows], minlength=cells.count)
            shares.append(np.cumsum(by_cell[nearest]) / search.k)
    return np.array(shares)


def _sample(rows: np.ndarray, size: int) -> np.ndarray:
    return rows if len(rows) <= size else np.sort(np.random.default_rng(0).choice(rows, size, replace=False))
