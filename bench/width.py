"""Every public operation beside its best peer, on shapes that nothing was tuned to. The worst comes first.

    python bench/width.py                                    # all of it
    python bench/width.py --rows 'fit|infer' --shapes usual d300
    python bench/width.py --shapes 2M --keep width.json      # in parts, which add up to one table

The data is generated. A time is the best of a few runs, or one run if that is long.
Run it on an idle machine: after each shape it says how much of a core other programs took.
"""

import argparse
import gc
import json
import logging
import os
import re
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import peers  # noqa: F401  (before NumPy, to give gensim its best BLAS kernel)
import psutil
from width_rows import commands, compatible, library
from width_rows.rows import Part, Peer, Prepare, Row
from width_rows.shop import SHAPES, USUAL, Shape, Shop

ROWS = [*library.ROWS, *compatible.ROWS, *commands.ROWS]
PEER_PARTS = {"10x": 10, "2M": 40}  # a slow peer gets this many times fewer events and items
ONE_RUN, ENOUGH, BATCH = 0.25, 0.04, 2e-4  # seconds


class Cell(NamedTuple):
    ours: float  # seconds
    theirs: float | None = None
    peer: str = ""
    scaled: bool = False


def best_seconds(work: Callable[[], Any]) -> float:
    """Quick calls are timed in batches, so that reading the clock does not count."""
    times: list[float] = []
    calls, started = 1, time.perf_counter()
    while True:
        before = time.perf_counter()
        for _ in range(calls):
            work()
        now = time.perf_counter()
        times.append((now - before) / calls)
        calls = max(1, int(BATCH / times[-1]))
        if now - started > (ONE_RUN if len(times) < 3 else ENOUGH):
            return min(times)


def measure(prepare: Prepare, shop: Shop) -> tuple[float, bool]:
    """The seconds that the whole work takes, and whether they are scaled from a part."""
    work = prepare(shop)
    work, times = work if isinstance(work, Part) else (work, 1)
    gc.freeze()  # or a collection would walk through all the data that the benchmark holds
    return best_seconds(work) * times, times > 1


@contextmanager
def shop_of(shape: Shape) -> Iterator[Shop]:
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, I2V_ISA=shape.isa):
        yield Shop(shape, Path(folder))


class Bench:
    def __init__(self, whole: bool) -> None:
        self.whole = whole
        self.peer_times: dict[tuple[Peer, Shape], tuple[float, bool]] = {}

    def peer_time(self, peer: Peer, shop: Shop) -> tuple[float, bool]:
        key = peer, replace(shop.shape, isa=USUAL.isa)  # I2V_ISA does not hold a peer back
        if key not in self.peer_times:
            self.peer_times[key] = measure(peer.prepare, shop)
        return self.peer_times[key]

    def cells(self, name: str, rows: list[Row]) -> Iterator[tuple[Row, Cell]]:
        times = 1 if self.whole else PEER_PARTS.get(name, 1)
        with shop_of(SHAPES[name]) as shop, shop_of(SHAPES[name].part(times)) as part:
            for row in rows:
                ours, rivals = measure(row.prepare, shop)[0], []
                for peer in row.peers:
                    scale = times if peer.slow else 1
                    seconds, scaled = self.peer_time(peer, part if scale > 1 else shop)
                    rivals.append(Cell(ours, seconds * scale, peer.name, scaled or scale > 1))
                yield row, min(rivals, default=Cell(ours))


def warm_up(rows: list[Row]) -> None:
    """So that no first import is timed."""
    with shop_of(SHAPES["small"]) as shop:
        for row in rows:
            for prepare in [] if row in commands.ROWS else [row.prepare, *(p.prepare for p in row.peers)]:
                work = prepare(shop)
                (work.work if isinstance(work, Part) else work)()


@contextmanager
def watching_others() -> Iterator[None]:
    def others() -> float:
        machine = psutil.cpu_times()
        return machine.user + machine.nice + machine.system - sum(os.times()[:4])

    before, started = others(), time.perf_counter()
    yield
    seconds = time.perf_counter() - started
    print(
        f"{seconds:.0f} s; other programs took {(others() - before) / seconds:.0%} of a core", file=sys.stderr
    )


def duration(seconds: float) -> str:
    unit, name = next((u, n) for u, n in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")) if seconds >= u)
    return f"{figure(seconds / unit)} {name}"


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def shown(cell: Cell | None) -> str:
    if cell is None or cell.theirs is None:
        return "" if cell is None else duration(cell.ours)
    return "~" * cell.scaled + figure(cell.theirs / cell.ours)


def growth(row: Row, cells: dict[str, Cell]) -> str:
    if not {"usual", "10x"} <= cells.keys():
        return ""
    return figure(cells["10x"].ours / cells["usual"].ours) + ("" if row.work == 10 else f" of {row.work}")


def print_table(results: dict[str, dict[str, Cell]]) -> None:
    def worst(row: Row) -> float:
        return min((c.theirs / c.ours for c in results[row.name].values() if c.theirs), default=float("inf"))

    shapes = [name for name in SHAPES if any(name in cells for cells in results.values())]
    lines = [["Operation", "Peer", "Usual time", *shapes, "Growth"]]
    for row in sorted((row for row in ROWS if row.name in results), key=worst):
        cells = results[row.name]
        peer = ", ".join(sorted({cell.peer for cell in cells.values()}))
        usual = duration(cells["usual"].ours) if "usual" in cells else ""
        lines.append(
            [row.name, peer, usual, *(shown(cells.get(name)) for name in shapes), growth(row, cells)]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in [lines[0], ["-" * width for width in widths], *lines[1:]]:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print(
        "\nA ratio is the best peer's time over i2v's; without a peer, a cell is i2v's time.\n"
        "~: the peer was timed on a part and scaled. The part is some of the queries or rows, or a shop\n"
        f"   with fewer events and items, by the factors {PEER_PARTS}; --whole gives it the whole shop.\n"
        "Growth is i2v's time at 10x over its usual time. The work grows 10 times, or as the cell says."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", default="", metavar="REGEX", help="only operations whose name has a match")
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=list(SHAPES))
    parser.add_argument(
        "--keep", type=Path, metavar="FILE", help="add the times to this file, and show all of it"
    )
    parser.add_argument("--whole", action="store_true", help="give slow peers the whole of the large shops")
    parser.add_argument("--shared", help="accepted like the other benchmarks'; no data is needed")
    options = parser.parse_args()
    if not (rows := [row for row in ROWS if re.search(options.rows, row.name)]):
        parser.error(f"no operation matches; they are: {'; '.join(row.name for row in ROWS)}")
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    kept = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else {}
    results = {name: {shape: Cell(*cell) for shape, cell in cells.items()} for name, cells in kept.items()}
    warm_up([row for row in rows if row.shapes & {*options.shapes}])
    bench = Bench(options.whole)
    for shape in options.shapes:
        with watching_others():
            for row, cell in bench.cells(shape, [row for row in rows if shape in row.shapes]):
                results.setdefault(row.name, {})[shape] = cell
                against = f"{cell.peer} {duration(cell.theirs)}: {shown(cell)}" if cell.theirs else ""
                print(f"{shape:<9}{row.name:<36}{duration(cell.ours):>8}  {against}", file=sys.stderr)
                if options.keep:
                    options.keep.write_text(json.dumps(results))
    print_table(results)


if __name__ == "__main__":
    main()
