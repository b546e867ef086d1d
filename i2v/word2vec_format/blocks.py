"""Converting a file block by block on several threads, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from i2v.machine import thread_count

BLOCK_BYTES = 1 << 20
_MOST_THREADS = 16  # one thread does the file and the keys, and cannot feed more

Block = TypeVar("Block")
Result = TypeVar("Result")


def convert_in_order(
    convert: Callable[[Block], Result], blocks: Iterable[Block], workers: int | None
) -> Iterator[Result]:
    """Like `map`, working a few blocks ahead."""
    threads = min(thread_count(workers), _MOST_THREADS)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for block in blocks:
            pending.append(pool.submit(convert, block))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
