"""The items that a page holds, with their neighbours and their places on the map."""

import json
from typing import Any

import numpy as np

from i2v.evaluation.neighbours import neighbour_rows
from i2v.item_model import ItemModel
from i2v.report.layout import lay_out

NEIGHBOURS = 10
MOST_MAPPED = 4_000
MOST_LISTED = 50_000
MOST_BYTES = 19_000_000
_MOST_COSINES = 2 * 10**10  # 10,000 items among two million
_LONGEST_TEXT = 150


class Sample:
    """Frequent and random items take turns, so that any number of the first few is a fair sample too."""

    def __init__(self, model: ItemModel, catalog: Any) -> None:
        self._items = items = model.store.items
        self._titles = None if catalog is None else catalog.titles(items.keys)
        learned = np.flatnonzero(items.learned)
        frequent = learned[np.argsort(-items.counts[learned], kind="stable")]
        size = min(MOST_LISTED, max(MOST_MAPPED, _MOST_COSINES // max(len(learned), 1)))
        turns = np.stack([frequent[:size], np.random.default_rng(0).permutation(learned)[:size]], 1).ravel()
        self._rows = _distinct(turns)[:size]
        self._neighbours, self._cosines = neighbour_rows(model, self._rows, NEIGHBOURS)

        mapped = self._rows[:MOST_MAPPED]
        self._places, self._hues = np.zeros(0, complex), np.zeros(0)
        if len(mapped):
            near, _ = neighbour_rows(model, mapped, NEIGHBOURS, among=mapped)
            self._places, self._hues = lay_out(model.vectors[mapped], self._numbers(mapped)[near])

        self.listed = len(self._rows)
        self.json = self._json()
        while (length := len(self.json.encode())) > MOST_BYTES:
            self.listed = int(0.9 * self.listed * MOST_BYTES / length)
            self.json = self._json()
        self.mapped = min(self.listed, len(mapped))

    def _numbers(self, rows: np.ndarray) -> np.ndarray:
        """For each row of the model, and for -1: its place in `rows`, or -1."""
        numbers = np.full(len(self._items) + 1, -1)
        numbers[rows] = np.arange(len(rows))
        return numbers

    def _json(self) -> str:
        """The mapped items come first, then the other listed ones, then those that are only neighbours."""
        first = slice(self.listed)
        neighbours, places = self._neighbours[first], self._places[first]
        rows = _distinct(np.concatenate([self._rows[first], neighbours[neighbours >= 0]]))
        titles = [] if self._titles is None else self._titles.take(rows).to_pylist()
        data = {
            "keys": [_short(str(key)) for key in self._items.keys.tolist(rows)],  # as text: 64-bit ids
            "titles": [_short(title or "") for title in titles],
            "counts": self._items.counts[rows].tolist(),
            "neighbours": self._numbers(rows)[neighbours].tolist(),
            "cosines": np.rint(100 * self._cosines[first]).astype(int).tolist(),
            "x": places.real.round(4).tolist(),
            "y": places.imag.round(4).tolist(),
            "hues": self._hues[first].astype(int).tolist(),
        }
        # Only "<" could end the element that holds this.
        return json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _distinct(values: np.ndarray) -> np.ndarray:
    return values[np.sort(np.unique(values, return_index=True)[1])]


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
