"""What to train: a corpus, the tables, and an objective. The trainer sees nothing but this."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from i2v._core import Sampler
from i2v.corpus import Sessions

KERNELS = ("tile", "classic")
WindowModel = Literal["skip-gram", "mean", "sum", "concat", "none"]


class Lists(NamedTuple):
    """List i is values[offsets[i]:offsets[i + 1]]."""

    offsets: np.ndarray  # int64 (lists + 1)
    values: np.ndarray  # int32


@dataclass(frozen=True)
class Table:
    """Vectors that training changes in place."""

    values: np.ndarray  # float32 (rows, width), C-contiguous
    squares: np.ndarray | None = None  # float32 (rows): Adagrad's state; None selects SGD
    locks: np.ndarray | None = None  # float32: row r learns at locks[r % len(locks)] times the rate
    frozen: bool = False  # never written, so it may be read-only


@dataclass(frozen=True)
class Content:
    """Features, whose weighted sum joins an item's own input or takes its place."""

    table: Table
    features: Lists  # by row: rows of the table
    weights: np.ndarray  # float32, beside features.values; 0 leaves one out. They may change between epochs
    chance: float  # that an event uses them; half of those that do leave out the item's own row


@dataclass(frozen=True, kw_only=True)
class Job:
    sessions: Sessions
    rows: np.ndarray  # int32 (tokens): each token's row in the tables, or -1 to skip it
    keep: np.ndarray | float = 1.0  # (tokens): the chance that an event survives subsampling

    inputs: Table
    model: WindowModel = "skip-gram"  # or how a window and the tags make one input; "none" for PV-DBOW alone
    window: int = 5
    shrink_windows: bool = True
    forward_only: bool = False
    decay: float = 0.0

    # Negative sampling.
    outputs: Table | None = None
    negative: int = 0
    noise: Sampler | None = None

    # Hierarchical softmax. A path holds 2 * node + branch, and sigmoid(score) is the chance of branch 0.
    tree: Table | None = None
    paths: Lists | None = None  # by row

    # Paragraph vectors.
    tag_table: Table | None = None
    tags: Lists | None = None  # by session: rows of tag_table
    tags_predict: bool = False  # PV-DBOW: each tag predicts each event
    tag_count: int = 1  # concatenation skips sessions with another number of tags
    padding_row: int = -1  # the input that concatenation puts past a session's ends

    # Objectives for shops, with skip-gram.
    skip_repeats: bool = False  # an item and itself are no pair
    baskets: np.ndarray | None = None  # bool (sessions)
    purchases: Lists | None = None  # by session: rows that each of its events also predicts
    purchase_weight: float = 1.0  # of sessions with a purchase
    categories: np.ndarray | None = None  # int32 (rows): a group of category_noise, or -1
    category_noise: Sampler | None = None
    category_negative: float = 0.0  # for each pair
    content: Content | None = None

    met: np.ndarray | None = None  # bool (rows): set for rows that get trained with a different row
    wants_loss: bool = True
    kernel: str = "tile"
    workers: int | None = None
    deterministic: bool = False

    def tables(self) -> list[Table]:
        features = None if self.content is None else self.content.table
        tables = self.inputs, self.outputs, self.tree, self.tag_table, features
        return [table for table in tables if table is not None]
