import numpy as np

class Batch:
    """The running top k of some rows of `vectors`, for one thread. No score below `floor` is kept."""

    def __init__(
        self,
        vectors: np.ndarray,
        norms: np.ndarray,
        rows: np.ndarray,
        k: int,
        floor: float,
        instruction_set: bytes,
    ) -> None: ...
    def scan(self, queries: np.ndarray, rows: np.ndarray) -> None:
        """Offer int32 rows to the queries at these int32 places in the batch. No pair may come twice."""

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """Once, at the end: int32 rows (-1 for none) and float32 cosines (queries, k), best first."""
