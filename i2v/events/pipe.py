"""Running two stages of a stream side by side. DuckDB, Arrow and NumPy release the GIL."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def ahead(items: Iterator[T], threads: int) -> Iterator[Iterator[T]]:
    """The same items. With a second thread, the next one is made while the caller works on this one."""

    def made_early() -> Iterator[T]:
        item = next(items, None)
        while item is not None:
            coming = maker.submit(next, items, None)
            yield item
            item = coming.result()

    with ThreadPoolExecutor(1) as maker:  # its thread starts with the first task
        yield items if threads == 1 else made_early()
