"""What a row of the table is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, NamedTuple

from width_rows.shop import SHAPES, Shop

# The shapes that can bear on a kind of operation.
SIZES = frozenset({"small", "usual", "10x"})
DIMENSIONS = frozenset({"d32", "d300"})
LENGTHS = frozenset({"len2", "len2000"})
ALL = frozenset(SHAPES)
INSTRUCTIONS = ALL - SIZES - DIMENSIONS - LENGTHS - {"500", "2M", "id40"}
READING = ALL - DIMENSIONS - INSTRUCTIONS
TRAINING = ALL - {"2M", "id40"}  # for the variants of an operation that has both
STORED = ALL - LENGTHS - INSTRUCTIONS
QUERIES = STORED - {"id40"}


class Part(NamedTuple):
    """A slow peer's share of the work, and how many such shares make the whole."""

    work: Callable[[], Any]
    times: float


Prepare = Callable[[Shop], Callable[[], Any] | Part]  # untimed; what it returns is timed


@dataclass(frozen=True)
class Peer:
    name: str
    prepare: Prepare
    slow: bool = False  # on a large shop, it is timed on a part and scaled


@dataclass(frozen=True)
class Row:
    name: str
    prepare: Prepare
    shapes: frozenset[str]
    peers: tuple[Peer, ...] = ()
    work: int = 10  # how many times larger its job is at ten times the events and items


def once_a_shop(make: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps the result in the shop, which is the first argument."""

    @wraps(make)
    def made(shop: Shop, *arguments: Any) -> Any:
        if (make, arguments) not in shop.made:
            shop.made[make, arguments] = make(shop, *arguments)
        return shop.made[make, arguments]

    return made
