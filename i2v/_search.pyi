from typing import Any

import numpy as np

def top_rows(scores: np.ndarray, k: int, allowed: np.ndarray | None) -> np.ndarray:
    """`search.top_rows`, of float32 scores."""

def unit_table(vectors: np.ndarray, instruction_set: bytes) -> np.ndarray:
    """`search.unit_table`, of a float32 table."""

class TreeLosses:
    """Each word's loss under hierarchical softmax, given its whole window. Threads may share one."""

    def __init__(
        self,
        rows: np.ndarray,
        offsets: np.ndarray,
        vectors: np.ndarray,
        nodes: np.ndarray,
        paths: Any,
        window: int,
        model: str,
        instruction_set: bytes,
    ) -> None: ...
    def of(self, begin: int, end: int) -> np.ndarray: ...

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

class Shop:
    """What recommending reads of a model. csrc/search/blend.h names the float32 `numbers` of each item."""

    def __init__(
        self,
        vectors: np.ndarray,
        neighbours: np.ndarray,
        shares: np.ndarray,
        learned: np.ndarray,
        instruction_set: bytes,
        **numbers: np.ndarray,
    ) -> None: ...
    def complements(self, row: int, blend: bool, scores: np.ndarray) -> None:
        """Turn the context vectors' products with this row's input into probabilities, in place."""

class Query:
    """One session. Its methods turn the vectors' products with `mean` into probabilities, in place."""

    seen: np.ndarray  # int32: the rows of all events
    mean: np.ndarray
    basket: bool

    def __init__(self, owner: Shop, seen: np.ndarray, basket: bool, depth: int, decay: float) -> None: ...
    def repeats(self) -> np.ndarray:
        """The events of each distinct item that bears on the next one, latest first."""

    def by_vectors(self, scores: np.ndarray, exclude_seen: bool) -> None: ...
    def by_blend(self, scores: np.ndarray, odds: np.ndarray | None) -> None:
        """Overwrites the float32 odds of a return, which go by `repeats`. None excludes all that was seen."""
