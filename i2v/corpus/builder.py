"""Collecting a corpus piece by piece, in memory while it fits and in a mapped temporary file after that."""

import tempfile
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from i2v.corpus.sessions import Sessions
from i2v.keys import Keys
from i2v.machine import available_memory

SMALL_BYTES = 1 << 26  # not worth asking the system about
MEMORY_SHARE = 0.25  # of the free memory; the tables need the rest


class GrowingArray:
    """A flat array that is only appended to. Its file, in TMPDIR, has no name and leaves no trace."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        self._memory = bytearray()  # grows by remapping, without a second copy
        self._file: IO[bytes] | None = None
        self._budget = SMALL_BYTES
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def append(self, values: np.ndarray) -> None:
        data = np.ascontiguousarray(values, self._dtype).view(np.uint8).data
        self._length += len(values)
        size = len(self._memory) + len(data)
        if self._file is None and size > self._budget:
            share = int(MEMORY_SHARE * (available_memory() + len(self._memory)))
            self._budget = min(share, size + SMALL_BYTES)  # ask again soon: other arrays grow too
            if size > self._budget:
                self._file = tempfile.TemporaryFile(prefix="i2v-")  # noqa: SIM115  (closed by finish)
                self._file.write(self._memory)
                self._memory = bytearray()
        if self._file is None:
            self._memory += data
        else:
            self._file.write(data)

    def finish(self) -> np.ndarray:
        """The values, read-only."""
        if self._file is None:
            return np.frombuffer(memoryview(self._memory).toreadonly(), self._dtype)
        with self._file as file:
            file.flush()
            return np.memmap(file, self._dtype, "r")


class SessionsBuilder:
    """Takes tokens in batches. A session may span batches."""

    def __init__(self, keep_empty: bool = False) -> None:
        self.keys = Keys()
        self.tokens = GrowingArray(np.int32)
        self.sessions_read = 0  # with the empty ones
        self._offsets = GrowingArray(np.int64)
        self._offsets.append(np.zeros(1))
        self._last_end = 0
        self._keep_empty = keep_empty

    def add(self, tokens: np.ndarray, ends: np.ndarray) -> None:
        """Append tokens. A session ends after each number of them in `ends`."""
        self.sessions_read += len(ends)
        ends = ends.astype(np.int64) + len(self.tokens)
        if not self._keep_empty:
            ends = ends[np.diff(ends, prepend=self._last_end) > 0]
        self._last_end = int(ends[-1]) if len(ends) else self._last_end
        self._offsets.append(ends)
        self.tokens.append(tokens)

    def finish(self) -> Sessions:
        kept = len(self._offsets) - 1
        dropped = {"empty": self.sessions_read - kept} if self.sessions_read > kept else {}
        summary = {"read": self.sessions_read, "kept": kept, "dropped": dropped}
        return Sessions(self.keys, self.tokens.finish(), self._offsets.finish(), summary=summary)
