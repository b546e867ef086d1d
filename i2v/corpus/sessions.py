"""The encoded corpus."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from i2v import _core
from i2v.keys import Key, Keys

_DECODED_AT_ONCE = 4096


@dataclass(frozen=True, eq=False, repr=False)
class Sessions:
    """Sessions of item keys, encoded once for any number of fits. Iterating gives each as a list of keys."""

    keys: Keys  # token t stands for key t
    tokens: np.ndarray  # int32 (events), possibly memory-mapped
    offsets: np.ndarray  # int64 (sessions + 1): session s is tokens[offsets[s]:offsets[s + 1]]
    times: np.ndarray | None = None  # int64 (events): microseconds since 1970, UTC
    baskets: np.ndarray | None = None  # bool (sessions): the order of the events means nothing
    purchased: np.ndarray | None = None  # bool (events): the event is a purchase
    categories: np.ndarray | None = None  # int32 (keys): a category's number, or -1
    max_span: int | None = None  # microseconds; events further apart are not a pair
    summary: dict[str, Any] = field(default_factory=dict)  # rows read, kept, and dropped by reason

    def __post_init__(self) -> None:
        _core.check_corpus(self.tokens, self.offsets, len(self.keys))
        events = len(self.tokens)
        sizes = {"times": events, "purchased": events, "baskets": len(self), "categories": len(self.keys)}
        for name, size in sizes.items():
            if (array := getattr(self, name)) is not None and array.shape != (size,):
                raise ValueError(f"{name} must have {size} entries, not the shape {array.shape}")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __sizeof__(self) -> int:
        """Of the arrays. Dask decides by it what is cheap to move."""
        return sum(value.nbytes for value in list(vars(self).values()) if isinstance(value, np.ndarray))

    def __repr__(self) -> str:
        return f"<Sessions: {len(self):,} sessions, {len(self.tokens):,} events, {len(self.keys):,} items>"

    def __getitem__(self, index: int) -> list[Key]:
        index = range(len(self))[index]
        return self.keys.tolist(self.tokens[self.offsets[index] : self.offsets[index + 1]])

    def __iter__(self) -> Iterator[list[Key]]:
        for first in range(0, len(self), _DECODED_AT_ONCE):
            offsets = self.offsets[first : first + _DECODED_AT_ONCE + 1]
            keys = self.keys.tolist(self.tokens[offsets[0] : offsets[-1]])
            yield from (keys[start:end] for start, end in pairwise((offsets - offsets[0]).tolist()))

    @cached_property
    def counts(self) -> np.ndarray:
        """int64 (keys): the events of each token."""
        return _core.count_tokens(self.tokens, len(self.keys))
