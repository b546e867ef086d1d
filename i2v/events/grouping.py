"""Bringing each owner's events together, in order. A long log is cut into parts that wait on disk."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

PART_ROWS = 1 << 20
_DEALT_AT_ONCE = 1 << 20  # rows
_SPOOL_BYTES = 1 << 27  # of parts that may wait in memory


def part_count(rows: int) -> int:
    return max(1, -(-rows // PART_ROWS))


def parts(batches: Iterable[Any], count: int) -> Iterator[Any]:
    """An Arrow table of each part that has rows, in their order. If there are several, `part` says which."""
    import pyarrow as pa

    if count == 1:
        yield from _tables(batches, np.inf)
        return
    places: list[list[tuple[int, int]]] = [[] for _ in range(count)]  # where each piece starts, and its size
    with tempfile.SpooledTemporaryFile(_SPOOL_BYTES, prefix="i2v-") as spool:
        for table in _tables(batches, _DEALT_AT_ONCE):
            numbers = table["part"].to_numpy()
            (batch,) = table.drop_columns("part").take(stable_order([numbers])).to_batches()
            for part, (start, end) in enumerate(pairwise([0, *np.cumsum(np.bincount(numbers))])):
                if start < end:
                    places[part].append((spool.tell(), spool.write(batch[start:end].serialize())))

        def piece(start: int, size: int) -> Any:
            spool.seek(start)
            return pa.ipc.read_record_batch(spool.read(size), batch.schema)

        for pieces in filter(None, places):
            yield pa.Table.from_batches([piece(*place) for place in pieces])


def _tables(batches: Iterable[Any], least_rows: float) -> Iterator[Any]:
    import pyarrow as pa

    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        if (rows := rows + len(batch)) >= least_rows:
            yield pa.Table.from_batches(waiting).combine_chunks()
            waiting, rows = [], 0
    if rows:
        yield pa.Table.from_batches(waiting)


def stable_order(keys: Sequence[np.ndarray]) -> np.ndarray:
    """What np.lexsort gives for arrays of integers: the last key counts most, and ties keep their order.

    NumPy sorts plain numbers many times faster than it argsorts, so a row's number rides in the low bits,
    and a key that does not fit above them is sorted by one digit after another.
    """
    rows = np.arange(len(keys[0]))
    row_bits, order = len(rows).bit_length(), None
    for key in keys:
        values = key if order is None else key[order]
        if (values[1:] >= values[:-1]).all():
            continue
        values = (values.astype(np.int64, copy=False) - np.int64(values.min())).view(np.uint64)
        shifts = range(0, int(values.max()).bit_length(), 64 - row_bits)
        for shift in shifts:
            packed = (values >> shift << row_bits) | rows.view(np.uint64)
            packed.sort()
            step = packed.view(np.int64) & ((1 << row_bits) - 1)
            order = step if order is None else order[step]
            if shift != shifts[-1]:
                values = values[step]
    return rows if order is None else order
