"""Opening whatever holds a table: files, data frames, Arrow data and dicts of columns."""

import glob
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from i2v.errors import InputError
from i2v.events.database import BATCH_ROWS, Database, cause, identifier, literals
from i2v.events.stage import Stage
from i2v.events.table import POSITION, ROW_BITS, Column, Request, Table, find_column, slot
from i2v.events.text_files import format_suffix, open_text_files
from i2v.files import COMPRESSED_SUFFIXES, find_files, open_input

PARQUET_SUFFIXES = frozenset({".parquet", ".pq", ".parq"})
_UNREAD_SUFFIXES = frozenset({".xls", ".xlsx", ".ods", ".zip", ".feather", ".arrow", ".orc", ".avro", ".pkl"})
_IN_MEMORY = "the table"


def open_table(database: Database, source: Any, request: Request) -> Table:
    parts = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(part, str | os.PathLike) for part in parts):
        return _open_in_memory(database, source, request)
    if not (paths := find_files(source)):
        raise InputError("the list of files is empty")
    for path in paths:
        if format_suffix(path) in _UNREAD_SUFFIXES:
            raise InputError(f"{path} is not CSV, TSV, Parquet or JSON Lines: save it as one of them")
    parquet = [path for path in paths if is_parquet(path)]
    if not parquet:
        return open_text_files(database, paths, request)
    if others := sorted(set(paths) - set(parquet)):
        raise InputError(f"{parquet[0]} is Parquet and {others[0]} is not: name files of one kind")
    return _open_parquet(database, paths, request)


def is_parquet(path: Path) -> bool:
    if format_suffix(path) in PARQUET_SUFFIXES:
        return True
    if not path.is_file():  # a pipe can be read only once
        return False
    with open(path, "rb") as file:
        return file.read(5) == b"PAR1\x15"


def _open_parquet(database: Database, paths: Sequence[Path], request: Request) -> Table:
    import duckdb

    patterns = []
    for number, path in enumerate(paths):
        if path.suffix.lower() in COMPRESSED_SUFFIXES and _is_wrapped(path):
            with (
                open_input(path) as stream,
                open(path := database.folder / f"{number}.parquet", "wb") as copy,
            ):
                shutil.copyfileobj(stream, copy)
        patterns.append(glob.escape(os.path.abspath(path)))  # DuckDB takes every path for a glob
    files = f"read_parquet({literals(patterns)}, union_by_name = true)"
    try:
        types = database.types(files)
    except duckdb.Error as error:
        raise InputError(f"not readable as Parquet: {cause(error)}") from None
    names = request.wanted(header := list(types))
    used = [header[find_column(name, header, paths[0])] for name in names]
    cells = [f"{identifier(name)} AS {slot(i)}" for i, name in enumerate(used)]
    columns = {name: Column(name, slot(i), types[used[i]]) for i, name in enumerate(names)}
    position = f"file_index::BIGINT * {1 << ROW_BITS} + file_row_number AS {POSITION}"
    relation = f"(SELECT {', '.join([*cells, position])} FROM {files})"
    return Table(database, relation, names, header, paths, columns=columns)


def _is_wrapped(path: Path) -> bool:
    """`.parquet.gz` often means only that the pages inside are compressed."""
    with open(path, "rb") as file:
        return file.read(4) != b"PAR1"


def _open_in_memory(database: Database, source: Any, request: Request) -> Table:
    import pyarrow as pa

    if hasattr(source, "collect_schema"):  # Polars, lazy or not
        header = source.collect_schema().names()
        used = dict.fromkeys(header[find_column(name, header, _IN_MEMORY)] for name in request.wanted(header))
        source = source.lazy().select(list(used)).collect().to_arrow() if used else source
    if isinstance(source, Mapping):
        header, columns = list(source), list(source.values())
    elif hasattr(source, "iloc") and hasattr(source, "columns"):  # pandas; named index levels count
        levels = [name for name in source.index.names if name is not None and name not in source.columns]
        header = [*source.columns, *levels]
        columns = [column for _, column in source.items()] + [*map(source.index.get_level_values, levels)]
    elif hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__"):
        source = pa.table(source)
        header, columns = source.column_names, source.columns
    else:
        raise InputError(
            f"a {type(source).__name__} is not a table: give a path, a data frame, an Arrow table or a dict "
            "of columns"
        )
    header = [str(name) for name in header]
    names = request.wanted(header)
    arrays, integers = {}, {}
    for i, name in enumerate(names):
        arrays[slot(i)], integers[name] = _to_arrow(columns[find_column(name, header, _IN_MEMORY)], name)
    lengths = {name: len(array) for name, array in zip(names, arrays.values(), strict=True)}
    if len(set(lengths.values())) > 1:
        raise InputError(f"the columns differ in length: {lengths}")
    table, stage = pa.table(arrays), Stage(database, names, request.time)
    for batch in table.to_batches(BATCH_ROWS):
        stage.add(batch.columns, stage.rows + np.arange(len(batch)))
    staged = {name: replace(column, integers=integers[name]) for name, column in stage.finish().items()}
    return Table(database, "staged", names, header, [_IN_MEMORY], columns=staged, known_rows=stage.rows)


def _to_arrow(cells: Any, name: str) -> tuple[Any, frozenset[str]]:
    """A column as Arrow. Cells of mixed types become text; those that were integers are returned too."""
    import pyarrow as pa

    if isinstance(cells, str | bytes) or not hasattr(cells, "__len__"):
        raise InputError(f"column {name!r} must be a sequence of cells, not {cells!r:.60}")
    if hasattr(cells, "to_arrow"):
        cells = cells.to_arrow()
    if getattr(cells, "ndim", 1) == 2:  # a vector in each row
        cells = list(cells)
    try:
        array = cells if isinstance(cells, pa.Array | pa.ChunkedArray) else pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return _mixed_to_arrow(list(cells), name)
    except UnicodeError as error:
        raise InputError(f"column {name!r} holds broken text: {error}") from None
    if getattr(array.type, "extension_name", "") == "pandas.period":  # stored as a count of periods
        return _mixed_to_arrow(list(cells), name)
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if array.type in (pa.null(), pa.string()):
        array = array.cast(pa.large_string())
    return array.cast(pa.float32()) if pa.types.is_float16(array.type) else array, frozenset()


def _mixed_to_arrow(cells: list[Any], name: str) -> tuple[Any, frozenset[str]]:
    import pyarrow as pa

    integers = set()

    def spell(cell: Any) -> str | None:
        if isinstance(cell, str):
            return cell
        if isinstance(cell, Integral) or (
            isinstance(cell, Real) and abs(float(cell)) < 2**53 and not cell % 1
        ):
            integers.add(text := str(int(cell)))  # type: ignore[call-overload]
            return text
        if cell is None or str(cell) in ("nan", "NaT", "<NA>"):
            return None
        if isinstance(cell, float) and abs(cell) >= 2**53:
            raise InputError(f"column {name!r} holds the float {cell!r}, which is too large to be exact")
        return str(cell)

    lists = list | tuple | set | np.ndarray
    if any(isinstance(cell, lists) for cell in cells):
        nested = [[spell(part) for part in (cell if isinstance(cell, lists) else [cell])] for cell in cells]
        return pa.array(nested, pa.large_list(pa.large_string())), frozenset()
    return pa.array([spell(cell) for cell in cells], pa.large_string()), frozenset(integers)
