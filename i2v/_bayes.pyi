import numpy as np

from i2v.bayes.posterior import Posterior
from i2v.corpus import Sessions

ROW_STEP: int
WIDEST_POSTERIOR: int
WIDEST_WINDOW: int
PAIR: np.dtype

class Pairs:
    """The partners of the rows [first, end), in a frozen sample."""

    first: int
    end: int
    def __len__(self) -> int: ...
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Copies of the int64 offsets (rows + 1), and of the PAIR records that they delimit."""

    def update(
        self,
        own: np.ndarray,
        other: np.ndarray,
        size: int,
        precision: float,
        steps: int,
        relaxation: float,
        fit: np.ndarray,
        divergence: np.ndarray,
        threads: int,
        instruction_set: bytes,
    ) -> None:
        """Update these rows of `own`. `half_sweep` in csrc/bayes/bayes.h describes the arguments."""

class PairSampler:
    """Call `measure` up to the last row, then `match`, and then `pairs` for any rows."""

    def __init__(
        self,
        sessions: Sessions,
        rows: np.ndarray,
        keep: np.ndarray,
        n_rows: int,
        window: int,
        baskets: np.ndarray | None,
        seed: int,
        threads: int,
    ) -> None: ...
    def measure(self, end: int) -> np.ndarray:
        """The weight of each row's positives, now known for the rows below `end`."""

    def match(self, starts: np.ndarray, side: int, weight: float) -> np.ndarray:
        """Fix the negatives by where each row's slots start. Returns the most partners of each row."""

    def pairs(self, first: int, end: int) -> Pairs: ...

class Paragraphs:
    """Frozen word tables, padded to ROW_STEP. `keep` and `noise` are by row."""

    def __init__(
        self,
        words: np.ndarray,
        contexts: np.ndarray,
        size: int,
        keep: np.ndarray,
        noise: np.ndarray,
        window: int,
        negative: int,
        precision: float,
        seed: int,
    ) -> None: ...
    def infer(
        self,
        sessions: Sessions,
        rows: np.ndarray,
        first: int,
        into: Posterior,
        iterations: int,
        threads: int,
        instruction_set: bytes,
    ) -> None:
        """Fill `into` for the documents from `first` on."""
