"""Parquet and CSV files, from at least one Arrow batch. Each writer returns the number of rows."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv
import pyarrow.parquet as parquet

from i2v.files import atomic_output, compressed
from i2v.word2vec_format.blocks import convert_in_order

# What a spreadsheet may run, full-width signs included. Text that looks guarded already is guarded again, so
# that two ids never become one.
_FORMULA = r"^'*([\t\r\n]|[\s\pZ\pC]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_CELLS_AT_ONCE = 1 << 18


def write_parquet(path: Path, batches: Iterator[Any]) -> int:
    first, rows = next(batches), 0
    repeated = [name for name in first.schema.names if name not in ("vector", "score")]
    with (
        atomic_output(path) as stream,
        parquet.ParquetWriter(stream, first.schema, use_dictionary=repeated) as writer,
    ):
        for batch in chain([first], batches):
            writer.write_batch(batch)
            rows += len(batch)
    return rows


def write_csv(path: Path, batches: Iterator[Any], separator: str) -> int:
    def spell(part: tuple[int, Any]) -> tuple[int, Any]:
        number, batch = part
        text = pa.BufferOutputStream()
        batch = pa.record_batch([_guarded(column) for column in batch.columns], batch.schema.names)
        csv.write_csv(batch, text, csv.WriteOptions(include_header=number == 0, delimiter=separator))
        return len(batch), text.getvalue()

    rows = 0
    with atomic_output(path) as raw, compressed(raw, path, "wb") as stream:
        for count, text in convert_in_order(spell, enumerate(_slices(batches)), None):
            stream.write(memoryview(text))
            rows += count
    return rows


def _slices(batches: Iterator[Any]) -> Iterator[Any]:
    for batch in batches:
        step = 1 + _CELLS_AT_ONCE // batch.num_columns
        yield from (batch.slice(at, step) for at in range(0, len(batch), step))


def _guarded(column: Any) -> Any:
    """Puts an apostrophe before text that a spreadsheet would take for a formula."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    column = column.cast(pa.string())
    risky = pc.match_substring_regex(column, _FORMULA)
    if not pc.any(risky).as_py():
        return column
    risky = pc.and_not(risky, pc.match_substring_regex(column, _NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)
