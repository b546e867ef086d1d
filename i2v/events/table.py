"""The columns that the user named, from any source, as one SQL relation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from i2v.errors import InputError
from i2v.events.database import Database
from i2v.events.outline import Outline

POSITION = "i2v_position"  # grows with the order of the rows
ROW_BITS = 40  # a position is the file's number, then the row's number in that file
_LISTED_COLUMNS = 40


def fold(name: str) -> str:
    return name.strip().casefold()


def slot(number: int) -> str:
    """The SQL name of a column. The user's own names are never needed in a query."""
    return f"i2v_{number}"


def listing(names: Sequence[str]) -> str:
    shown = ", ".join(f"{name!r:.60}" for name in names[:_LISTED_COLUMNS])
    return shown + (f" and {len(names) - _LISTED_COLUMNS} more" if len(names) > _LISTED_COLUMNS else "")


def find_column(name: str, header: Sequence[str], source: object) -> int:
    """Where `name` is in the header. Case and surrounding spaces count only to tell two columns apart."""
    found = [i for i, other in enumerate(header) if other == name]
    found = found or [i for i, other in enumerate(header) if fold(other) == fold(name)]
    if not found:
        raise InputError(f"{source} has no column {name!r}; its columns are {listing(header)}")
    if len(found) > 1:
        raise InputError(f"{source} has {len(found)} columns named {name!r}")
    return found[0]


@dataclass(frozen=True)
class Request:
    """What to read."""

    names: Sequence[str]
    ids: Sequence[str] = ()  # those of the names that hold ids
    where: str | None = None  # the columns that it mentions are read too
    separator: str | None = None
    encoding: str = "utf-8"
    quoted: bool | None = None
    every_column: bool = False
    time: str | None = None  # the one of the names that holds times

    def __post_init__(self) -> None:
        for name in self.names:
            if not isinstance(name, str):
                raise InputError(f"a column is named by a string, not {name!r:.60}")

    def mentions(self, name: str) -> bool:
        word = re.escape(fold(name).replace('"', '""'))
        return bool(word and self.where and re.search(rf"(?<!\w){word}(?!\w)", self.where.casefold()))

    def wanted(self, header: Sequence[str]) -> list[str]:
        """The named columns, then the others that are asked for or that `where` mentions."""
        named = {fold(name) for name in self.names}
        extra = [
            name
            for name in header
            if fold(name) not in named and (self.mentions(name) or (self.every_column and fold(name)))
        ]
        return list(dict.fromkeys([*self.names, *extra]))


@dataclass(frozen=True)
class Column:
    name: str  # as the user spelled it
    sql: str
    type: str  # DuckDB's
    integers: frozenset[str] = frozenset()  # in a Python column of mixed types, the cells that were integers
    outline: Outline = field(default_factory=Outline)
    iso_time: str | None = None  # SQL for its microseconds, if it is known to be plain ISO text throughout


@dataclass
class Table:
    """`relation` has POSITION, and slot(i) for names[i]."""

    database: Database
    relation: str
    names: Sequence[str]
    header: Sequence[str]  # every column of the source
    parts: Sequence[object]  # the files, for messages
    is_text: bool = False  # every cell is a string, whatever it stands for
    repeated_headers: int = 0  # left out of the relation
    columns: dict[str, Column] = field(default_factory=dict)  # by default, as DuckDB describes them
    known_rows: int | None = None

    def __post_init__(self) -> None:
        if not self.columns:
            types = self.database.types(self.relation)
            self.columns = {name: Column(name, slot(i), types[slot(i)]) for i, name in enumerate(self.names)}

    @cached_property
    def row_count(self) -> int:
        return self.aggregate("count(*)")[0] if self.known_rows is None else self.known_rows

    @property
    def name(self) -> str:
        return f"{self.parts[0]}" + (f" (and {len(self.parts) - 1} more)" if len(self.parts) > 1 else "")

    def aggregate(self, expressions: str, condition: str = "true") -> tuple[Any, ...]:
        return self.database.row(f"SELECT {expressions} FROM {self.relation} WHERE {condition}")

    def first(self, column: Column, condition: str) -> tuple[str, str] | None:
        """The place and the text of the first cell for which `condition` holds."""
        found = self.aggregate(f"{POSITION}, {column.sql}::VARCHAR", condition)
        if not found:
            return None
        part, row = divmod(found[0], 1 << ROW_BITS)
        return f"{self.parts[part]}, data row {row + 1}, column {column.name!r}", found[1]

    def refuse(self, column: Column, condition: str, problem: str) -> None:
        """Raise an error about the first cell for which `condition` holds, if there is one."""
        if found := self.first(column, condition):
            place, text = found
            raise InputError(f"{place}: {text!r:.80} {problem}")
