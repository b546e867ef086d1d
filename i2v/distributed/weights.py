"""All that training changes, and the blocks in which it is sent."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from i2v.tables import aligned_zeros
from i2v.training import Table

BLOCK_BYTES = 1 << 25  # of a table
CHANGE_HEADER = 12  # bytes: the row, Adagrad's state and the scale


@dataclass(frozen=True, eq=False)
class Weights:
    inputs: np.ndarray  # float32 (rows, size)
    context: np.ndarray
    squares: np.ndarray | None  # float32 (2, rows)
    met: np.ndarray  # bool (rows)

    @classmethod
    def zeros(cls, settings: SimpleNamespace, n_rows: int) -> "Weights":
        """They take no memory until they are written."""
        inputs, context = (aligned_zeros((n_rows, settings.vector_size)) for _ in range(2))
        squares = np.zeros((2, n_rows), np.float32) if settings.optimizer == "adagrad" else None
        return cls(inputs, context, squares, np.zeros(n_rows, bool))

    def tables(self) -> tuple[Table, Table]:
        first, second = (None, None) if self.squares is None else self.squares
        return Table(self.inputs, first), Table(self.context, second)

    def blocks(self, at_least: int = 1) -> list[slice]:
        rows = max(1, min(BLOCK_BYTES // self.inputs[0].nbytes, -(-len(self.met) // at_least)))
        return [slice(first, min(first + rows, len(self.met))) for first in range(0, len(self.met), rows)]

    def block(self, rows: slice = slice(None)) -> list[np.ndarray]:
        """Views of these rows."""
        squares = () if self.squares is None else tuple(self.squares)
        return [array[rows] for array in (self.inputs, self.context, self.met, *squares)]

    def fill(self, block: list[np.ndarray], rows: slice = slice(None)) -> None:
        for own, given in zip(self.block(rows), block, strict=True):
            np.copyto(own, given)


def replica_bytes(n_rows: int, vector_size: int) -> int:
    """The tables of the last merge, those that are trained, and three sets of changes in transit."""
    return n_rows * 2 * (2 * 4 * (vector_size + 1) + 3 * (vector_size + CHANGE_HEADER))
