"""A generated shop of a given shape, in every form that an operation or its peer takes."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

import i2v
from i2v._core import INSTRUCTION_SETS

SHELF = 40  # items
NEW_SHARE = (
    10  # an update has this many times fewer events than the shop, and a catalog as many fewer new items
)


@dataclass(frozen=True)
class Shape:
    events: int = 100_000
    items: int = 10_000  # every one occurs
    length: int = 10  # the mean of a session
    size: int = 100  # of a vector
    id_length: int = 8
    isa: str = INSTRUCTION_SETS[0]

    def part(self, times: int) -> "Shape":
        return replace(self, events=self.events // times, items=self.items // times)


USUAL = Shape()
SHAPES = {
    "small": USUAL.part(100),
    "usual": USUAL,
    "10x": Shape(events=1_000_000, items=100_000),
    "d32": Shape(size=32),
    "d300": Shape(size=300),
    "len2": Shape(length=2),
    "len2000": Shape(length=2000),
    "500": Shape(items=500),
    "2M": Shape(events=2_200_000, items=2_000_000),
    "id40": Shape(id_length=40),
} | {isa: Shape(isa=isa) for isa in INSTRUCTION_SETS[1:]}


class Shop:
    def __init__(self, shape: Shape, folder: Path) -> None:
        self.shape, self.folder = shape, folder
        self.made: dict[Any, Any] = {}  # what several rows share, such as a trained model

    def file(self, name: str) -> str:
        return str(self.folder / name)

    @cached_property
    def ids(self) -> Any:
        """Arrow strings: the items of the sessions, and then some that are new."""
        numbers = np.arange(self.shape.items + self.shape.items // NEW_SHARE) * 7919 % 9_999_991
        digits = pc.utf8_lpad(pa.array(numbers).cast(pa.string()), 7, "0")
        return pc.utf8_lpad(digits, self.shape.id_length, "s")

    def _draw(self, events: int, items: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Items and session offsets. Popularity is Zipf's, and 70% of a session stays on one shelf."""
        rng, length = np.random.default_rng(seed), self.shape.length
        ends = np.cumsum(rng.integers(2, 2 * length - 1, 2 * events // length + 8))
        offsets = np.concatenate([[0], ends[ends < events - 1], [events]])
        anywhere = (10 * (items / 10 + 1) ** rng.random(events)).astype(np.int64) - 10
        shelves = np.repeat(anywhere[offsets[:-1]] // SHELF * SHELF, np.diff(offsets))
        near = (shelves + rng.integers(SHELF, size=events)) % items
        return np.where(rng.random(events) < 0.7, near, anywhere), offsets

    @cached_property
    def _encoded(self) -> tuple[np.ndarray, np.ndarray]:
        events, items = self.shape.events, self.shape.items
        tokens, offsets = self._draw(events, items, 1)
        tokens[np.random.default_rng(2).permutation(events)[:items]] = np.arange(items)
        return tokens, offsets

    def _as_lists(self, tokens: np.ndarray, offsets: np.ndarray) -> list[list[str]]:
        keys = self.ids.to_numpy(zero_copy_only=False)[tokens].tolist()
        return [keys[start:end] for start, end in pairwise(offsets.tolist())]

    def _as_text(self, name: str, lists: list[list[str]]) -> str:
        Path(self.file(name)).write_text("".join(" ".join(keys) + "\n" for keys in lists))
        return self.file(name)

    @cached_property
    def lists(self) -> list[list[str]]:
        return self._as_lists(*self._encoded)

    @cached_property
    def text(self) -> str:
        return self._as_text("sessions.txt", self.lists)

    @cached_property
    def new_lists(self) -> list[list[str]]:
        """Later sessions, with some new items."""
        return self._as_lists(*self._draw(self.shape.events // NEW_SHARE, len(self.ids), 3))

    @cached_property
    def new_text(self) -> str:
        return self._as_text("new.txt", self.new_lists)

    @cached_property
    def sessions(self) -> i2v.Sessions:
        return i2v.read_sessions(self.text)

    @cached_property
    def log(self) -> pd.DataFrame:
        """The sessions as events in order of time: five sessions a user, a day apart."""
        tokens, offsets = self._encoded
        session = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        user, day = np.divmod(session, 5)
        seconds = (day * 86_400 + user * 7919 % 40_000) + 10 * (np.arange(len(tokens)) - offsets[session])
        times = np.datetime64("2024-03-01T00:00:00") + seconds
        log = pa.table({"user": user, "sku": self.ids.take(tokens), "ts": times})
        return log.sort_by("ts").to_pandas()

    @cached_property
    def log_csv(self) -> str:
        return self._as_csv("log.csv", self.log)

    @cached_property
    def log_parquet(self) -> str:
        self.log.to_parquet(self.file("log.parquet"))
        return self.file("log.parquet")

    def _as_csv(self, name: str, table: pd.DataFrame) -> str:
        from pyarrow import csv

        options = csv.WriteOptions(quoting_style="none")
        csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), self.file(name), options)
        return self.file(name)

    @cached_property
    def products(self) -> pd.DataFrame:
        """A title of three words, a category and a price for each of `ids`."""
        rng, shelves = np.random.default_rng(4), np.arange(len(self.ids)) // SHELF
        numbers = shelves, *(rng.integers(n, size=len(shelves)) for n in (300, 5000))
        words = [
            pc.utf8_lpad(pa.array(n).cast(pa.string()), 6, c) for n, c in zip(numbers, "abc", strict=True)
        ]
        columns = {
            "item": self.ids,
            "title": pc.binary_join_element_wise(*words, " "),
            "category": pc.utf8_lpad(pa.array(shelves // 25).cast(pa.string()), 6, "k"),
            "price": rng.integers(100, 10_000, len(shelves)) / 100,
        }
        return pa.table(columns).to_pandas()

    @cached_property
    def products_csv(self) -> str:
        return self._as_csv("products.csv", self.products)

    @cached_property
    def model(self) -> i2v.Item2Vec:
        """No later operation's cost depends on how long it was trained."""
        return i2v.Item2Vec(vector_size=self.shape.size, epochs=1, progress=False).fit(self.sessions)

    @cached_property
    def key(self) -> str:
        """An item of middling popularity."""
        return self.ids[self.shape.items // 20].as_py()

    @cached_property
    def session(self) -> list[str]:
        """One of the mean length, or the nearest to it."""
        return min(self.lists[:100], key=lambda keys: abs(len(keys) - self.shape.length))
