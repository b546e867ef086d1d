"""Training the tower beside the items' own vectors.

No sum here goes through BLAS, whose order of addition depends on the machine and on its threads.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.optimize import nnls

from i2v.content.features import Features
from i2v.content.tower import Tower, typical_length
from i2v.content.trust import content_shares, trust
from i2v.machine import require_memory
from i2v.search import row_norms, unit_rows
from i2v.tables import aligned_zeros
from i2v.training import Content, Job, Lists, Progress, Schedule, Table, Trainer

CHANCE = 0.5  # that an event is trained with its item's content
_FEATURES_AN_EVENT, _FEATURES_IN_ALL = 8, 5e8  # the chance falls once a training exceeds both
_WITHHELD_SHARE, _WITHHELD_RANGE = 0.1, (20, 10_000)
_PRIOR_ITEMS = 5  # withheld items' worth of belief that all fields are equal
_LEAST_WEIGHT = 1 / 64
_ROWS_AT_ONCE = 1 << 15


class TowerTraining:
    """Runs a job's epochs, and learns the fields' weights after the first third of them.

    Gradients would favour the fields that best tell the trained items apart, which say least of a new
    one. So until then some items train without their content, and are then predicted from it.
    """

    def __init__(
        self, features: Features, matrix: Any, counts: np.ndarray, settings: SimpleNamespace, seed: int
    ) -> None:
        """`matrix` holds the features of each row of the model, and `counts` its events."""
        self._features, self._matrix, self._counts, self._seed = features, matrix, counts, seed
        self._add_context, self._weighing_epochs = settings.add_context, max(1, settings.epochs // 3)
        lengths = np.diff(matrix.indptr)
        self._described = np.flatnonzero((lengths > 0) & (counts > 0))
        n_withheld = min(int(_WITHHELD_SHARE * len(self._described)), _WITHHELD_RANGE[1])
        chosen = np.random.default_rng(seed).permutation(self._described)[:n_withheld]
        self._withheld = np.sort(chosen[: n_withheld * (n_withheld >= _WITHHELD_RANGE[0])])
        used = np.diff(features.ends, prepend=0) > 0
        self._first_weights = (used / np.sqrt(used.sum())).astype(np.float32)
        self.field_weights = self._first_weights.copy()

        require_memory(4 * len(features) * settings.vector_size, f"vectors for {len(features):,} features")
        squares = np.zeros(len(features), np.float32) if settings.optimizer == "adagrad" else None
        affordable = max(_FEATURES_AN_EVENT * counts.sum(), _FEATURES_IN_ALL / settings.epochs)
        self.content = Content(
            Table(aligned_zeros((len(features), settings.vector_size)), squares),
            Lists(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)),
            matrix.data.copy(),
            CHANCE * min(1, affordable / max(1, (lengths * counts).sum())),
        )

    def start(self, job: Job) -> "TowerTraining":
        self._trainer, self._job = Trainer(job), job
        self.events = self._trainer.events
        return self

    def run_epoch(self, schedule: Schedule, progress: Progress) -> Iterator[Progress]:
        self._set_weights(withhold=progress.epoch < self._weighing_epochs)
        yield from self._trainer.run_epoch(schedule, progress)
        if progress.epoch + 1 == self._weighing_epochs and len(self._withheld):
            self._weigh_fields()

    def add_content(self, inputs: np.ndarray, threads: int) -> None:
        """Add each row's share of its content to its own vector. The average stands in for the rest.

        So neither a row with many events nor one without content stands out.
        """
        shares = content_shares(self._job, self._counts, self._seed)
        shares[np.diff(self._matrix.indptr) == 0] = 0
        del self._trainer, self._job
        table = self.content.table.values
        table *= self.field_weights[self._features.fields, None]
        sample = self._described[:: 1 + len(self._described) // _ROWS_AT_ONCE]
        average = (self._matrix[sample] @ table).mean(axis=0, dtype=np.float64).astype(np.float32)

        def add(first: int) -> None:
            part = slice(first, first + _ROWS_AT_ONCE)
            vectors = self._matrix[part] @ table
            vectors -= average
            vectors *= shares[part, None]
            vectors += average
            inputs[part] += vectors

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(add, range(0, len(inputs), _ROWS_AT_ONCE)))

    def tower(self, vectors: np.ndarray) -> Tower:
        """The result, after `add_content`, given the model's final vectors."""
        norms = row_norms(vectors)
        shares = np.divide(self._counts, norms, out=np.zeros(len(norms)), where=norms > 0)
        crowd = np.zeros(vectors.shape[1])
        for part in (slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(norms), _ROWS_AT_ONCE)):
            crowd += np.einsum("i,ij->j", shares[part].astype(np.float32), vectors[part])
        crowd /= np.sqrt(_dot(crowd, crowd)) or 1
        length = typical_length(norms)
        return Tower(
            self._features, self.content.table.values, self._appeal(), crowd.astype(np.float32), length
        )

    def _set_weights(self, withhold: bool) -> None:
        matrix, weights = self._matrix, self.content.weights
        useful = self.field_weights * (self.field_weights > _LEAST_WEIGHT)  # the rest would only waste events
        np.take(useful[self._features.fields], matrix.indices, out=weights, mode="clip")
        weights *= matrix.data
        for row in self._withheld if withhold else ():
            weights[matrix.indptr[row] : matrix.indptr[row + 1]] = 0

    def _weigh_fields(self) -> None:
        """Least squares from the fields' vectors to the withheld items' own, with no weight below zero."""
        inputs, outputs = (table.values[self._withheld] for table in self._job.tables()[:2])
        own = inputs + outputs if self._add_context else inputs
        own = unit_rows(own, row_norms(own), np.arange(len(own)))
        matrix, table, ends = self._matrix[self._withheld], self.content.table.values, self._features.ends
        parts = [
            _centred(matrix[:, first:end] @ table[first:end], matrix[:, first:end].indptr) * weight
            for first, end, weight in zip([0, *ends[:-1]], ends, self._first_weights, strict=True)
        ]
        own -= own.mean(axis=0)
        gram = np.array([[_dot(a, b) for b in parts] for a in parts])
        agreement = np.array([_dot(part, own) for part in parts])
        if not gram.any() or not own.any():
            return
        prior = _PRIOR_ITEMS * np.trace(gram) / len(gram) / len(own)
        common = max(0, agreement.sum() / gram.sum())
        root = np.linalg.cholesky(gram + prior * np.eye(len(gram)))
        factors = nnls(root.T, np.linalg.solve(root, agreement + prior * common))[0]
        weights = factors * self._first_weights
        if weights.any():
            content = np.einsum("f,fij->ij", factors.astype(np.float32), parts)
            weights *= trust(self._job, self._withheld, content, self._seed) / np.linalg.norm(weights)
        # Rounded, because LAPACK's last bits differ between machines.
        steps = np.maximum(np.rint(weights / _LEAST_WEIGHT), self._first_weights > 0)
        self.field_weights[:] = steps * _LEAST_WEIGHT

    def _appeal(self) -> np.ndarray:
        """Ridge regression of log events on the features, shrunk to what holds for the withheld items."""
        if not len(self._withheld):
            return np.zeros(len(self._features), np.float32)
        logs = np.log(np.maximum(self._counts, 1)).astype(np.float32)
        logs -= logs[self._described].mean()
        fitted = self._counts > 0
        fitted[self._withheld] = False
        scales = self.field_weights[self._features.fields] / np.sqrt(
            _dot(self.field_weights, self.field_weights)
        )
        appeal = _ridge(self._matrix, fitted, scales.astype(np.float32), logs)
        expected = self._matrix[self._withheld] @ appeal
        slope = _dot(expected, logs[self._withheld]) / (_dot(expected, expected) or 1)
        return appeal * np.float32(np.clip(slope, 0, 1))


def _centred(vectors: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Less their mean, in the rows that have features."""
    if (filled := np.diff(offsets) > 0).any():
        vectors[filled] -= vectors[filled].mean(axis=0)
    return vectors


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    return float((a * b).sum(dtype=np.float64))


def _ridge(matrix: Any, rows: np.ndarray, scales: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Coefficients with these prior deviations, from the chosen rows, by conjugate gradients."""
    diagonal = 1 + np.square(scales) * (matrix.T @ rows.astype(np.float32))  # no entry is above 1
    solution, residual = np.zeros_like(scales), scales * (matrix.T @ (targets * rows))
    direction = residual / diagonal
    size = _dot(residual, direction)
    for _ in range(16):
        if size < 1e-12:
            break
        image = direction + scales * (matrix.T @ (matrix @ (scales * direction) * rows))
        step = size / _dot(direction, image)
        solution += step * direction
        residual -= step * image
        size, previous = _dot(residual, residual / diagonal), size
        direction = residual / diagonal + size / previous * direction
    return solution * scales
