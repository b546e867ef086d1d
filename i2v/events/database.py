"""A private DuckDB database that downloads nothing, stays within memory and leaves no file behind."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from i2v.errors import InputError
from i2v.machine import available_memory, thread_count

MEMORY_SHARE = 0.25  # of the free memory; the sessions being built need the rest
MEMORY_PER_THREAD = (1 << 27, 1 << 29)  # bytes: the least that sorts, and the most that makes it faster
BATCH_ROWS = 1 << 17


def literal(text: str) -> str:
    """Any text as an SQL string."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def literals(texts: Iterable[str]) -> str:
    return "[" + ", ".join(map(literal, texts)) + "]"


def identifier(name: str) -> str:
    """Any text as an SQL name."""
    return '"' + name.replace('"', '""') + '"'


def cause(error: Exception) -> str:
    """DuckDB's message on one line, without its advice about options that i2v does not have."""
    text = re.split(r"Possible (?:fixes|Solution)|\nLINE \d|Candidate |Try auto-detect", str(error))[0]
    return " ".join(re.sub(r"^[\w ]+ Error: ", "", text).split())[:400]


@dataclass(frozen=True)
class Database:
    connection: Any
    folder: Path  # for spills and decoded copies

    def execute(self, sql: str) -> None:
        self.connection.execute(sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql).fetchall()

    def row(self, sql: str) -> tuple[Any, ...]:
        """The first row of the result, or () if it has none."""
        return next(iter(self.rows(f"{sql} LIMIT 1")), ())

    def batches(self, sql: str) -> Any:
        """The result as a stream of Arrow batches. No other query may run until it ends."""
        result = self.connection.sql(sql)
        stream = getattr(result, "to_arrow_reader", None) or result.fetch_arrow_reader  # before DuckDB 1.5
        return stream(BATCH_ROWS)


@contextmanager
def open_database(workers: int | None = None) -> Iterator[Database]:
    """DuckDB's errors leave it as InputError, MemoryError or OSError."""
    import duckdb

    least, most = MEMORY_PER_THREAD
    memory = max(2 * least, int(MEMORY_SHARE * available_memory()))
    threads = min(thread_count(workers), memory // least)
    with tempfile.TemporaryDirectory(prefix="i2v-") as folder:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,  # a name in `where` must not find a Python variable
            "memory_limit": f"{min(memory, max(2, threads) * most)}B",
            "temp_directory": str(Path(folder, "spill")),
            "threads": threads,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
            connection.execute("SET enable_progress_bar = false; SET arrow_large_buffer_size = true")
            try:
                yield Database(connection, Path(folder))
            except duckdb.OutOfMemoryException as error:
                raise MemoryError(f"reading the table: {cause(error)}") from None
            except duckdb.IOException as error:
                raise OSError(cause(error)) from None
            except duckdb.Error as error:
                raise InputError(f"the table cannot be read: {cause(error)}") from None
            except RuntimeError as error:
                if isinstance(error.__cause__, KeyboardInterrupt):  # DuckDB wraps Ctrl-C
                    raise error.__cause__ from None
                raise
