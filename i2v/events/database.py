"""A DuckDB database that downloads nothing, stays within memory and leaves no file behind."""

import atexit
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from i2v.errors import InputError
from i2v.machine import available_memory, thread_count

MEMORY_SHARE = 0.25  # of the free memory; the sessions being built need the rest
MEMORY_PER_THREAD = (1 << 27, 1 << 29)  # bytes: the least that works, and the most that makes it faster
BATCH_ROWS = 1 << 17
_BRIEF_USE = 0.5  # seconds of processor time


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

    def _wait_for(self, query: Callable[[], Any]) -> Any:
        """Run it on another thread: on this one, DuckDB would answer Ctrl-C only when its scan had ended."""
        with ThreadPoolExecutor(1) as runner:
            running = runner.submit(query)
            try:
                return running.result()
            finally:
                while not running.done():  # a query that has not begun forgets an interruption
                    self.connection.interrupt()
                    wait([running], timeout=0.05)

    def execute(self, sql: str) -> None:
        self._wait_for(lambda: self.connection.execute(sql))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self._wait_for(lambda: self.connection.execute(sql).fetchall())

    def row(self, sql: str) -> tuple[Any, ...]:
        """The first row of the result, or () if it has none."""
        return next(iter(self.rows(f"{sql} LIMIT 1")), ())

    def types(self, relation: str) -> dict[str, str]:
        """DuckDB's type of each column."""
        return {name: type_ for name, type_, *_ in self.rows(f"DESCRIBE FROM {relation}")}

    @contextmanager
    def beside(self) -> Iterator["Database"]:
        """A new connection, with temporary tables and a stream of its own."""
        with self.connection.cursor() as connection:
            connection.execute("SET enable_progress_bar = false")
            yield Database(connection, self.folder)

    def batches(self, sql: str) -> Any:
        """The result as a stream of Arrow batches. No other query may run until it ends."""
        result = self.connection.sql(sql)
        stream = getattr(result, "to_arrow_reader", None) or result.fetch_arrow_reader  # before DuckDB 1.5
        return self._wait_for(lambda: stream(BATCH_ROWS))


class _Spare:
    """One idle instance for the next table: starting one takes longer than reading a small table."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._instance: Any = None

    def swap(self, instance: Any) -> Any:
        with self._lock:
            instance, self._instance = self._instance, instance
        return instance

    def replace(self, instance: Any = None) -> None:
        with self._lock:
            if (old := self.swap(instance)) is not None:
                old.close()

    def before_fork(self) -> None:
        """A child would inherit the instance without its threads."""
        self._lock.acquire()
        self.replace()

    def after_fork(self) -> None:
        self._lock.release()


_spare = _Spare()
os.register_at_fork(
    before=_spare.before_fork, after_in_parent=_spare.after_fork, after_in_child=_spare.after_fork
)
atexit.register(_spare.replace)


def _start(threads: int) -> Any:
    import duckdb

    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,  # a name in `where` must not find a Python variable
        "enable_external_file_cache": False,  # it would outlive the table
        "arrow_large_buffer_size": True,
        "threads": threads,
    }
    instance = duckdb.connect(config=settings)
    instance.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
    return instance


@contextmanager
def _usual_errors() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise MemoryError(f"reading the table: {cause(error)}") from None
    except duckdb.IOException as error:
        raise OSError(cause(error)) from None
    except duckdb.Error as error:
        raise InputError(f"the table cannot be read: {cause(error)}") from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
            raise KeyboardInterrupt from None
        raise


@contextmanager
def open_database(workers: int | None = None) -> Iterator[Database]:
    """Create only TEMP objects in it. DuckDB's errors leave it as InputError, MemoryError or OSError."""
    least, most = MEMORY_PER_THREAD
    memory = max(2 * least, int(MEMORY_SHARE * available_memory()))
    threads = min(thread_count(workers), memory // least)
    with tempfile.TemporaryDirectory(prefix="i2v-") as folder, _usual_errors(), ExitStack() as closing:
        spill, started = Path(folder, "spill"), time.process_time()
        instance = closing.enter_context(_spare.swap(None) or _start(threads))
        instance.execute(f"""SET threads = {threads}; SET temp_directory = {literal(str(spill))};
            SET memory_limit = '{min(memory, max(2, threads) * most)}B'""")
        with Database(instance, Path(folder)).beside() as database:
            yield database
        # Spilling ties an instance to this folder, and long use leaves it holding memory.
        if not spill.exists() and time.process_time() - started < _BRIEF_USE:
            closing.pop_all()
            _spare.replace(instance)
