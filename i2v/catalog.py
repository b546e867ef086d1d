"""A table with an item on each row."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from i2v.errors import InputError
from i2v.events.cells import (
    id_sql,
    is_list,
    is_number,
    label_of,
    label_sql,
    may_be_missing,
    number_sql,
    text_or_null,
)
from i2v.events.database import open_database
from i2v.events.items import ItemEncoder, renumbered
from i2v.events.settings import as_list
from i2v.events.sources import open_table
from i2v.events.table import POSITION, ROW_BITS, Column, Request, Table, find_column
from i2v.keys import Keys

Names = str | Iterable[str] | None
Reader = Callable[[Table, Column], str]  # SQL for a column's cells
ROLES = ("text", "categorical", "numeric", "vectors")  # of columns
_NO_TEXT = ("", r"\N")
_TOTAL = r"(?i)((grand |sub[- ]?)?totals?|sum|summe|gesamt\w*|ergebnis|totale|totaal|total g[eé]n[eé]ral) ?:?"
_NAMED_DUPLICATES = 5
_GUESSED_FROM = 2000  # cells of a column


@dataclass(frozen=True, eq=False, repr=False)
class Catalog:
    """What is known of items. Row i of each Arrow array belongs to key i, and null is a missing cell."""

    keys: Keys
    text: dict[str, Any] = field(default_factory=dict)  # strings
    categorical: dict[str, Any] = field(default_factory=dict)  # lists of strings, even where a cell had one
    numeric: dict[str, Any] = field(default_factory=dict)  # finite float64
    vectors: dict[str, Any] = field(default_factory=dict)  # lists of finite float32, of one length a column
    summary: dict[str, Any] = field(default_factory=dict)  # rows read, kept, and dropped by reason

    def __len__(self) -> int:
        return len(self.keys)

    def __repr__(self) -> str:
        return f"<Catalog: {len(self):,} items, columns {[name for _, name in self.columns]}>"

    @property
    def columns(self) -> list[tuple[str, str]]:
        """The role and the name of each."""
        return [(role, name) for role in ROLES for name in getattr(self, role)]

    def rows(self, keys: Keys) -> np.ndarray:
        """int32 (keys): each key's row, or -1. It is an error if no key has one."""
        rows = self.keys.find(keys)
        if len(rows) and rows.max() < 0:
            ours, theirs = (some.tolist(range(min(3, len(some)))) for some in (self.keys, keys))
            problem = f"the catalog has none of the items: its ids are like {ours}, and theirs like {theirs}"
            if ours and type(ours[0]) is not type(theirs[0]):
                problem += "; 123 and '123' are two ids, and ids from a text file are strings"
            raise InputError(problem)
        return rows

    def take(self, rows: np.ndarray) -> "Catalog":
        """The catalog of these distinct rows."""
        parts = ({name: cells.take(rows) for name, cells in getattr(self, role).items()} for role in ROLES)
        return Catalog(self.keys.take(rows), *parts)

    def categories(self, column: str, keys: Keys) -> np.ndarray:
        """int32 (keys): the number of each key's category, from 0, or -1. Of a list, the first counts."""
        names = list(self.categorical)
        if not names:
            raise InputError(f"the catalog has no categorical column; read it with categorical=[{column!r}]")
        cells = self.categorical[names[find_column(column, names, "the categorical part of the catalog")]]
        offsets = cells.offsets.to_numpy()
        filled = np.flatnonzero(np.diff(offsets))
        numbers = np.full(len(self) + 1, -1, np.int32)  # the last is for row -1
        numbers[filled] = Keys().add(cells.values.take(offsets[filled]))
        return renumbered(numbers[self.rows(keys)])

    def titles(self, keys: Keys) -> Any:
        """Arrow strings (keys) from the first text column, null where there is none."""
        import pyarrow as pa

        rows = self.rows(keys)
        if not self.text:
            return pa.nulls(len(keys), pa.large_string())
        return next(iter(self.text.values())).take(pa.array(rows, mask=rows < 0))


def read_catalog(
    source: Any,
    *,
    item: str,
    text: Names = None,
    categorical: Names = None,
    numeric: Names = None,
    vectors: Names = None,
    guess_columns: bool = False,
    separator: str | None = None,
    quoted: bool | None = None,
    encoding: str = "utf-8",
) -> Catalog:
    """Read a table with one row for each item. Any cell but the id may be missing.

    Args:
        source: Whatever `read_events` takes.
        item: The column of item ids. Ids in a text file are strings. Rows without one are skipped,
            and so is a total at the foot of a file.
        text: Columns of free text. The first gives the items' titles.
        categorical: Columns of labels. A cell may be a list; in a text file, `["a", "b"]`.
        numeric: Columns of numbers.
        vectors: Columns that hold a list of numbers in each cell.
        guess_columns: Also read the other columns, each as the kind that its name and cells suggest.
        separator: The character between cells. By default the comma, tab, semicolon or bar in the header.
        quoted: Whether double quotes enclose cells. By default yes, but TSV rows hidden in one are an error.
        encoding: The encoding of text files.
    """
    roles = {_text: text, _labels: categorical, _number: numeric, _vector: vectors}
    wanted: dict[Reader, list[str]] = {read: as_list(names) for read, names in roles.items()}
    names = [item, *(name for names in wanted.values() for name in names)]
    with open_database() as database:
        table = open_table(
            database, source, Request(names, [item], None, separator, encoding, quoted, guess_columns)
        )
        for name in table.names:
            if name not in names and (kind := _guess(table, table.columns[name])):
                wanted[kind] = [*wanted[kind], name]
        ids = id_sql(table, table.columns[item], is_item=True)
        cells = [read(table, table.columns[name]) for read, names in wanted.items() for name in names]
        query = f"SELECT {', '.join([ids, *cells, POSITION])} FROM {table.relation}"
        result = database.batches(query).read_all()
    read = len(result) + table.repeated_headers
    dropped = {"repeated header": table.repeated_headers, "no item": result.column(0).null_count}
    if dropped["no item"]:
        result = result.filter(result.column(0).is_valid())
    if totals := _total_rows(result):
        result, dropped["total"] = result.take(np.delete(np.arange(len(result)), totals)), len(totals)
    if not len(result):
        raise InputError(f"{table.name}: no row has an id in column {item!r}")
    columns = (column.combine_chunks() for column in result.columns)
    encoder = ItemEncoder((), None, table.columns[item].integers)
    if len(repeated := np.flatnonzero(np.bincount(encoder.encode(next(columns))) > 1)):
        named = ", ".join(map(repr, encoder.keys.tolist(repeated[:_NAMED_DUPLICATES])))
        more = f" and {len(repeated) - _NAMED_DUPLICATES:,} more" if len(repeated) > _NAMED_DUPLICATES else ""
        raise InputError(
            f"{table.name}: a catalog has one row for each item, but these have several: {named}{more}"
        )
    texts, labels, numbers, arrays = [{name: next(columns) for name in names} for names in wanted.values()]
    summary = {"read": read, "kept": len(result), "dropped": {why: n for why, n in dropped.items() if n}}
    return Catalog(encoder.keys, texts, labels, numbers, arrays, summary)


def _total_rows(rows: Any) -> list[int]:
    """Those that end a file, have a word like Total for an id, and hold nothing but figures."""

    def is_total(row: int) -> bool:
        key, *cells, _ = (column[row].as_py() for column in rows.columns)
        values = [value for cell in cells for value in (cell if isinstance(cell, list) else [cell])]
        has_list = any(isinstance(cell, list) and len(cell) > 1 for cell in cells)
        has_words = any(isinstance(value, str) and re.search(r"[^\W\d]", value) for value in values)
        return bool(re.fullmatch(_TOTAL, str(key))) and not (has_list or has_words)

    files = rows[POSITION].to_numpy() >> ROW_BITS
    return [row for row in np.flatnonzero(np.diff(files, append=-1)).tolist() if is_total(row)]


def _guess(table: Table, column: Column) -> Reader | None:
    """How to read a column. None for dates, nested records, row numbers and columns without a value."""
    cell, name = text_or_null(f"{column.sql}::VARCHAR"), column.name.strip()
    is_plain = is_number(column) or re.fullmatch(
        r"VARCHAR|BOOLEAN|ENUM.*|(?!STRUCT|MAP)[^\[]*\[\d*\]", column.type
    )
    if not is_plain or re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", name):
        return None
    sample = f"SELECT {cell} FROM {table.relation} WHERE {cell} IS NOT NULL LIMIT {_GUESSED_FROM}"
    if not (cells := [text.strip() for (text,) in table.database.rows(sample)]):
        return None
    if all(text.startswith("[") and text.endswith("]") for text in cells):
        are_numbers = all(re.fullmatch(r"\[[-+\d\s.,eE]*\]", text) for text in cells)
        return _vector if are_numbers and any("." in text for text in cells) else _labels
    if re.search(r"(?i:(\b|_)(id|code)$|category)|[a-z](Id|ID|Code)$", name) or column.type == "BOOLEAN":
        return _labels
    fractions = sum(bool(re.fullmatch(r"-?\d+[.,]\d+", text)) for text in cells)
    if fractions > len(cells) / 2 or not table.first(column, number_sql(table, column)[1]):
        return _number  # which refuses a stray cell among prices
    is_prose = len(set(cells)) > len(cells) / 2 or sum(map(len, cells)) >= 20 * len(cells)
    return _text if is_prose or re.search("title|description", name, re.IGNORECASE) else _labels


def _text(table: Table, column: Column) -> str:
    cell = f"array_to_string({column.sql}, ' ')" if is_list(column) else f"{column.sql}::VARCHAR"
    return text_or_null(cell, _NO_TEXT) if may_be_missing(column, _NO_TEXT) else cell


def _labels(table: Table, column: Column) -> str:
    cell = column.sql
    if is_list(column):
        values = f"{cell}::VARCHAR[]"
    elif (
        column.type == "VARCHAR"
        and column.outline.may_start("[")
        and table.first(column, f"{cell} LIKE '[%]'")
    ):
        # JSON, or as pandas writes
        listed = f"""CASE WHEN json_valid({cell}) THEN {cell}::JSON::VARCHAR[]
            ELSE TRY_CAST({cell} AS VARCHAR[]) END"""
        values = f"coalesce(CASE WHEN {cell} LIKE '[%]' THEN {listed} END, [{cell}])"
    else:
        label = label_sql(column)
        return f"CASE WHEN {label} IS NOT NULL THEN [{label}] END"
    label = label_of("x", column.type.partition("[")[0])
    return f"nullif([y FOR y IN [{label} FOR x IN {values}] IF y IS NOT NULL], [])"


def _number(table: Table, column: Column) -> str:
    number, unreadable = number_sql(table, column)
    flawed = f"isinf({number})" if is_number(column) else unreadable
    if flawed != "false":
        table.refuse(column, flawed, "is not a finite number like 1234.5")
    return number


def _vector(table: Table, column: Column) -> str:
    cell = text_or_null(column.sql) if column.type == "VARCHAR" else column.sql
    vector = f"TRY_CAST({cell} AS FLOAT[])"
    flawed = f"{vector} IS NULL OR list_bool_or([isfinite(x) IS NOT TRUE FOR x IN {vector}])"
    table.refuse(
        column, f"{cell} IS NOT NULL AND ({flawed})", "is not a list of finite numbers like [0.5, -1]"
    )
    vector = f"nullif({vector}, [])"
    if first := table.aggregate(f"len({vector})", f"{vector} IS NOT NULL"):
        table.refuse(
            column, f"len({vector}) <> {first[0]}", f"does not have {first[0]} numbers like the first"
        )
    return vector
