"""Running two stages of a stream side by side. DuckDB, Arrow and NumPy release the GIL."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def pipe(items: Iterator[T], consume: Callable[[T], None], threads: int) -> None:
    """Consume the items in order. With a second thread, the next one is made meanwhile."""
    if threads == 1:
        for each in items:
            consume(each)
        return
    with ThreadPoolExecutor(1) as maker:
        item = next(items, None)
        while item is not None:
            coming = maker.submit(next, items, None)
            consume(item)
            item = coming.result()
