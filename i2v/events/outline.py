"""What a glance at a text column's bytes rules out, so that no query has to look for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_BYTES = frozenset(range(256))
_MARKS = frozenset(".,+")


@dataclass(frozen=True)
class Outline:
    """Bounds on a column's cells. The default rules out nothing."""

    firsts: frozenset[int] = _BYTES
    lasts: frozenset[int] = _BYTES
    absent: frozenset[str] = frozenset()  # characters that no cell holds
    shortest: float = 0  # bytes
    longest: float = np.inf

    @classmethod
    def of(cls, cells: Any) -> "Outline":
        """Of an Arrow array of large strings."""
        import pyarrow.compute as pc

        if cells.null_count == len(cells):
            return NO_CELLS
        shortest, longest = pc.min_max(pc.binary_length(cells)).as_py().values()
        _, offset_buffer, data_buffer = cells.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64, len(cells) + 1, 8 * cells.offset)
        data = np.frombuffer(data_buffer if longest else b"\0", np.uint8)

        def bytes_at(places: np.ndarray) -> frozenset[int]:
            """An empty cell or a null gives a neighbour's byte, which only widens the bounds."""
            found = data.take(places, mode="clip")
            return frozenset(filter(found.tobytes().__contains__, range(found.min(), int(found.max()) + 1)))

        text = data[offsets[0] : offsets[-1]].tobytes()
        absent = frozenset(mark for mark in _MARKS if mark.encode() not in text)
        return cls(bytes_at(offsets[:-1]), bytes_at(offsets[1:] - 1), absent, shortest, longest)

    def __or__(self, other: "Outline") -> "Outline":
        lengths = min(self.shortest, other.shortest), max(self.longest, other.longest)
        return Outline(
            self.firsts | other.firsts, self.lasts | other.lasts, self.absent & other.absent, *lengths
        )

    def may_hold(self, characters: str) -> bool:
        """Whether a cell may hold any of them."""
        return not self.absent.issuperset(characters)

    def may_start(self, character: str) -> bool:
        return character.encode()[0] in self.firsts

    def may_end(self, character: str) -> bool:
        return character.encode()[-1] in self.lasts

    def may_be(self, text: str) -> bool:
        fits = self.shortest <= len(text.encode()) <= self.longest
        return fits and (not text or (self.may_start(text[0]) and self.may_end(text[-1])))

    @property
    def may_be_padded(self) -> bool:
        """With plain spaces."""
        return self.may_start(" ") or self.may_end(" ")

    @property
    def has_ascii_ends(self) -> bool:
        return max(self.firsts | self.lasts, default=0) < 128


NO_CELLS = Outline(frozenset(), frozenset(), _MARKS, np.inf, 0)
