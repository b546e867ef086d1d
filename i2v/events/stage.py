"""Handing Arrow rows to DuckDB, with what can be learnt of their text on the way."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from i2v.events.database import Database
from i2v.events.outline import NO_CELLS, Outline
from i2v.events.table import POSITION, Column, slot

SPACES = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))  # Unicode's class Zs
_ISO_TIME = "i2v_iso_time"


class Stage:
    """Collects the relation `staged`, which has POSITION and slot(i) for names[i]."""

    def __init__(self, database: Database, names: Sequence[str], time: str | None) -> None:
        self.database, self.names = database, names
        self.rows = 0
        self.bytes = 0  # of the rows that are still in Arrow
        self._batches: list[Any] = []
        self._outlines = dict.fromkeys(names, NO_CELLS)
        self._time = time
        self._all_text = self._all_iso = True
        self._spilled = False

    def add(self, columns: Sequence[Any], positions: np.ndarray, trim: bool = False) -> None:
        """An Arrow array for each name, with text as large strings. `trim` drops the spaces around it."""
        import pyarrow as pa

        arrays: dict[str, Any] = {POSITION: positions}
        for i, (name, cells) in enumerate(zip(self.names, columns, strict=True)):
            is_text = pa.types.is_large_string(cells.type)
            self._all_text &= is_text
            outline = Outline.of(cells) if is_text else Outline()
            if trim and outline.may_be_padded:
                outline = Outline.of(cells := _trimmed(cells))
            arrays[slot(i)] = cells
            self._outlines[name] |= outline
            if name == self._time:
                times = _iso_times(cells, outline) if is_text and self._all_iso else None
                self._all_iso = times is not None
                arrays[_ISO_TIME] = times if self._all_iso else pa.nulls(len(cells), pa.int64())
        self._batches.append(batch := pa.RecordBatch.from_pydict(arrays))
        self.rows += len(batch)
        self.bytes += batch.nbytes

    def spill(self) -> None:
        """Move the rows so far into a table of DuckDB's, which goes to disk when memory is short."""
        self._register("arrived")
        self.database.execute(
            f"{'INSERT INTO staged' if self._spilled else 'CREATE TEMP TABLE staged AS'} FROM arrived"
        )
        self.database.connection.unregister("arrived")
        self._spilled = True

    def finish(self) -> dict[str, Column]:
        import pyarrow as pa

        if not (self._batches or self._spilled):
            self.add([pa.array([], pa.large_string())] * len(self.names), np.arange(0))
        if not self._spilled:
            self._register("staged")
        elif self._batches:
            self.spill()
        types = {} if self._all_text else self.database.types("staged")
        iso_times = {self._time: _ISO_TIME} if self._all_iso else {}
        return {
            name: Column(
                name,
                slot(i),
                types.get(slot(i), "VARCHAR"),
                outline=self._outlines[name],
                iso_time=iso_times.get(name),
            )
            for i, name in enumerate(self.names)
        }

    def _register(self, name: str) -> None:
        import pyarrow as pa

        self.database.connection.register(name, pa.Table.from_batches(self._batches))
        self._batches, self.bytes = [], 0


def _trimmed(cells: Any) -> Any:
    import pyarrow.compute as pc

    padded = pc.or_(pc.starts_with(cells, " "), pc.ends_with(cells, " "))
    cells = pc.if_else(padded, pc.utf8_trim(cells, SPACES), cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _iso_times(cells: Any, outline: Outline) -> Any:
    """int64 microseconds, if every cell is a null or like `2024-02-01 09:05:00`. Arrow needs one pass to
    tell that and to read them, where a query for each takes several times as long."""
    import pyarrow as pa

    if outline.shortest < len("2024-02-01 09:05:00") or outline.may_start("0"):
        return None
    try:
        return cells.cast(pa.timestamp("us", "UTC" if outline.may_end("Z") else None)).cast(pa.int64())
    except pa.ArrowInvalid:
        return None
