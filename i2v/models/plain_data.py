"""Python data to and from what a model file holds: JSON, and arrays of numbers.

JSON's scalars and lists stand for themselves. Anything else is an object with one member, named for its type.
"""

import math
import re
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Collection, Mapping
from datetime import date, datetime
from pathlib import Path, PurePath
from typing import Any, NoReturn
from uuid import UUID

import numpy as np

from i2v.errors import InputError
from i2v.machine import require_memory
from i2v.model_file import LONGEST_EMPTY


def call_on_class_only(*args: object, **kwargs: object) -> NoReturn:
    """Stands for `load` on a model, where calling it would seem to change the model and would not."""
    raise AttributeError("call load on the class, not on a model, and keep what it returns")


SCALARS = frozenset({type(None), bool, int, float, str})
_NAMED = {value.__name__: value for value in (hash, int, float, list, set, dict, call_on_class_only)}
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, OrderedDict, Counter)}
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "bytes": bytes.fromhex,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "Path": Path,
    "UUID": UUID,
}


def named_dtype(name: str, kinds: str) -> np.dtype:
    """The plain type that a file names, such as "<f4". NumPy alone would also build records and subarrays."""
    if not re.fullmatch(rf"[<>|=]?[{kinds}][0-9]{{0,8}}", name):
        raise ValueError(f"it has an array of the type {name!r:.60}")
    return np.dtype(name)


def shaped(values: np.ndarray, shape: Any, order: Any = "C") -> np.ndarray:
    """The values in the shape that a file gives them."""
    array = values.reshape(shape, order=order)
    if not array.size and math.prod(filter(None, array.shape)) > LONGEST_EMPTY:
        raise ValueError(f"an array has no values and claims the shape {array.shape}")
    return array


def object_array(items: Collection[Any]) -> np.ndarray:
    """One cell for each item, even if the items are sequences."""
    return np.fromiter(items, object, len(items))


class Encoder:
    """Turns values into JSON and arrays. `describe` gives a model's kind and state, or None."""

    def __init__(self, describe: Callable[[Any], tuple[str, dict[str, Any]] | None]) -> None:
        self.describe = describe
        self.arrays: dict[str, np.ndarray] = {}

    def attributes(self, state: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
        return {name: self.encode(value, prefix + name) for name, value in state.items()}

    def encode(self, value: Any, place: str) -> Any:
        kind = type(value)
        if kind in SCALARS:
            return value
        if kind is list:
            return value if set(map(type, value)) <= SCALARS else [self.encode(item, place) for item in value]
        if kind in _COLLECTIONS.values():
            return {kind.__name__: self.encode(list(value), place)}
        if kind in _MAPPINGS.values():
            return {kind.__name__: [self.encode(list(side), place) for side in (value, value.values())]}
        if kind is defaultdict:
            return {"defaultdict": self.encode([value.default_factory, dict(value)], place)}
        if isinstance(value, np.ndarray):
            return self._array(value, place)
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return {"scalar": [value.dtype.str, value.item()]}
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind in (date, datetime, UUID) or isinstance(value, PurePath):
            return {"Path" if isinstance(value, PurePath) else kind.__name__: str(value)}
        if kind is np.random.RandomState:
            return {"RandomState": self.encode(value.get_state(legacy=False), place)}
        if kind is np.random.Generator:
            return {"Generator": self.encode(value.bit_generator.state, place)}
        if any(value is named for named in _NAMED.values()):
            return {"named": value.__name__}
        if model := self.describe(value):
            return {"model": [model[0], self.attributes(model[1], f"{place}.")]}
        raise InputError(
            f"a model file holds only data, and {place} holds a {kind.__name__}: "
            f"change it, or leave it out with ignore=[{place.rpartition('.')[2]!r}]"
        )

    def _array(self, array: np.ndarray, place: str) -> Any:
        if array.dtype.kind in "biuf":
            name = place if place not in self.arrays else f"{place}-{len(self.arrays)}"
            self.arrays[name] = array
            return {"array": name}
        items = array.ravel().tolist()
        if array.dtype.kind not in "OUS":
            raise InputError(f"a model file cannot hold {place}, an array of {array.dtype}")
        layouts = {(item.ndim, item.dtype) if type(item) is np.ndarray else None for item in items}
        if array.ndim == 1 and len(layouts) == 1 and isinstance(items[0], np.ndarray) and items[0].ndim == 1:
            return {"ragged": self.encode([np.concatenate(items), np.cumsum([*map(len, items)])], place)}
        return {"cells": self.encode([items, array.dtype.str, list(array.shape)], place)}


class Decoder:
    """The reverse of an Encoder. `restore` makes a model from its kind and state."""

    def __init__(
        self, arrays: Mapping[str, np.ndarray], restore: Callable[[str, dict[str, Any]], Any]
    ) -> None:
        self.arrays = arrays
        self.restore = restore

    def attributes(self, state: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.decode(value) for name, value in state.items()}

    def decode(self, value: Any) -> Any:
        if type(value) is list:
            return value if set(map(type, value)) <= SCALARS else [self.decode(item) for item in value]
        if type(value) is not dict:
            return value
        ((tag, content),) = value.items()
        if tag == "model":
            return self.restore(content[0], self.attributes(content[1]))
        return self._build(tag, self.decode(content))

    def _build(self, tag: str, content: Any) -> Any:
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](_listed(content))
        if tag in _MAPPINGS:
            return _MAPPINGS[tag](dict(zip(*map(_listed, _listed(content)), strict=True)))
        match tag:
            case "array":
                return self.arrays[content]
            case "named":
                return _NAMED[content]
            case "defaultdict":
                return defaultdict(*_listed(content))
            case "scalar":
                return named_dtype(content[0], "biufU").type(content[1])
            case "ragged":
                values, ends = content
                if ends.ndim != 1:
                    raise ValueError("the ends of its ragged array are not a list")
                return object_array(np.split(values, ends[:-1]))
            case "cells":
                cells, dtype = object_array(_listed(content[0])), named_dtype(content[1], "OUS")
                require_memory(len(cells) * dtype.itemsize, f"an array of {len(cells):,} {dtype}")
                return shaped(cells.astype(dtype), content[2])
            case "RandomState" | "Generator":
                return random_generator(content, legacy=tag == "RandomState")
        return _FROM_TEXT[tag](content)


def _listed(content: Any) -> list[Any]:
    """An array in place of a list could have millions of empty rows, and take no room in the file."""
    if type(content) is not list:
        raise ValueError(f"it has a {type(content).__name__} in place of a list")
    return content


def random_generator(state: dict[str, Any], legacy: bool) -> Any:
    """A RandomState, or unless `legacy` a Generator, that carries on from a saved state."""
    random = np.random
    kinds = (random.MT19937, random.PCG64, random.PCG64DXSM, random.Philox, random.SFC64)
    source: Any = {kind.__name__: kind for kind in kinds}[state["bit_generator"]]()
    if (
        isinstance(source, random.MT19937)
        and not 0 <= state["state"]["pos"] <= len(state["state"]["key"]) <= 624
    ):
        raise ValueError("the random generator's position is outside its state")  # NumPy does not check
    if state.get("buffer_pos", 0) < 0:
        raise ValueError("the random generator's position is negative")
    source.state = state
    if not legacy:
        return random.Generator(source)
    generator = random.RandomState(source)
    generator.set_state(state)
    return generator
