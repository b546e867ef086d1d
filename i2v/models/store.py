"""Keys, their vectors and their attributes: looking them up and changing them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from i2v import search
from i2v.errors import InputError, UnknownItemError
from i2v.models.persistence import SaveLoad
from i2v.models.weights import REAL, new_table, prep_vectors

Key = Any  # anything hashable but None, which marks a free row
Store = TypeVar("Store", bound="VectorStore")

INTEGERS = (int, np.integer)


class VectorStore(SaveLoad):
    """The state of a KeyedVectors. Its `__dict__` has gensim's names and nothing else."""

    __slots__ = ("_integer_keys", "_measured_table")  # caches, kept out of __dict__ and so out of files
    _integer_keys: tuple[list[Key], int, bool] | None
    _measured_table: np.ndarray | None

    def __init__(
        self, vector_size: int, count: int = 0, dtype: DTypeLike = REAL, mapfile_path: str | None = None
    ) -> None:
        """An empty store, with `count` free rows for `add_vector`. `mapfile_path` is unused."""
        self.vector_size = vector_size
        self.index_to_key: list[Key] = [None] * count
        self.next_index = 0
        self.key_to_index: dict[Key, int] = {}
        self.vectors = new_table((count, vector_size), dtype)
        self.norms: np.ndarray | None = None
        self.expandos: dict[str, np.ndarray] = {}
        self.mapfile_path = mapfile_path

    @property
    def vectors(self) -> np.ndarray:
        """The table, a row for each key. Its taker may change it, so the next query measures it again."""
        self._measured_table = None
        return self._table

    @vectors.setter
    def vectors(self, table: np.ndarray) -> None:
        self.__dict__["vectors"] = table
        self.norms = self._measured_table = None

    @property
    def _table(self) -> np.ndarray:
        """`vectors`, only to be read."""
        return self.__dict__["vectors"]

    def __str__(self) -> str:
        return f"{type(self).__name__}<vector_size={self.vector_size}, {len(self)} keys>"

    def __len__(self) -> int:
        return len(self.index_to_key)

    def __contains__(self, key: Key) -> bool:
        return key in self.key_to_index or self.has_index_for(key)

    def __getitem__(self, key_or_keys: Any) -> np.ndarray:
        """The vector of a key, or a row for each of several keys."""
        if type(key_or_keys) is str or self._is_one_key(key_or_keys):
            return self.get_vector(key_or_keys)
        return self._table[[self.get_index(key) for key in key_or_keys]]

    def __setitem__(self, keys: Any, weights: ArrayLike) -> None:
        """Add or replace the vector of a key, or of each key in a list."""
        self.add_vectors(keys if isinstance(keys, list | np.ndarray) else [keys], weights, replace=True)

    def _is_one_key(self, value: Any) -> bool:
        if type(value) in (str, list):
            return type(value) is str
        if isinstance(value, tuple | frozenset):
            try:
                return value in self.key_to_index
            except TypeError:  # it holds a vector
                return False
        return isinstance(value, str | bytes) or not isinstance(value, Iterable)

    def _row_of(self, key: Key) -> int:
        """The row of this very key, or -1. Doc2Vec's integer tags are in `index_to_key` alone."""
        row = self.key_to_index.get(key, -1)
        if row < 0 and isinstance(key, INTEGERS) and 0 <= key < len(self):
            there = self.index_to_key[int(key)]
            return int(key) if isinstance(there, INTEGERS) and there == key else -1
        return row

    def _has_integer_keys(self) -> bool:
        keys, known = self.index_to_key, getattr(self, "_integer_keys", None)
        if known is None or known[0] is not keys or known[1] != len(keys):
            known = keys, len(keys), any(issubclass(kind, INTEGERS) for kind in set(map(type, keys)))
            self._integer_keys = known
        return known[2]

    def get_index(self, key: Key, default: int | None = None) -> int:
        """The row of a key. An integer stands for a row only where no key is an integer."""
        if (row := self.key_to_index.get(key, -1)) >= 0 or (row := self._row_of(key)) >= 0:
            return row
        in_use = (
            isinstance(key, INTEGERS) and 0 <= key < len(self) and self.index_to_key[int(key)] is not None
        )
        if in_use and not self._has_integer_keys():
            return int(key)
        if default is None:
            raise UnknownItemError(f"Key '{key}' not present")
        return default

    def has_index_for(self, key: Key) -> bool:
        """Whether `get_index` finds the key."""
        return self.get_index(key, -1) >= 0

    def get_vector(self, key: Key, norm: bool = False) -> np.ndarray:
        """A key's vector, read-only; with `norm`, at length 1."""
        vector = self._table[self.get_index(key)]
        if norm:
            vector = search.unit(vector)
        vector.setflags(False)
        return vector

    def fill_norms(self, force: bool = False) -> None:
        """Bring `norms`, the length of each row, up to date. Queries do this themselves."""
        self._norms(force)

    def _norms(self, force: bool = False) -> np.ndarray:
        table, norms = self._table, self.norms
        if force or norms is None or getattr(self, "_measured_table", None) is not table:
            self.norms = norms = search.row_norms(table)
            self._measured_table = table
        return norms

    def get_normed_vectors(self) -> np.ndarray:
        """A copy of the table with each row at length 1. Zero stays zero."""
        if self.norms is None:  # gensim's callers may read them next
            self._norms()
        table = self._table
        return search.unit_table(table).astype(table.dtype, copy=False)

    def unit_normalize_all(self) -> None:
        """Scale each row to length 1, in place."""
        self._writable_table()[...] /= self._divisors()
        self._norms(force=True)

    def _divisors(self) -> np.ndarray:
        return search.divisors(self._norms(force=True))[:, None]

    def _writable_table(self) -> np.ndarray:
        """The table, to be changed. A read-only mapping gives way to a copy."""
        self.vectors = self._table if self._table.flags.writeable else self._grown_table(len(self._table))
        return self._table

    def _grown_table(self, rows: int) -> np.ndarray:
        table = new_table((rows, self._table.shape[1]), self._table.dtype)
        table[: len(self._table)] = self._table
        return table

    def allocate_vecattrs(
        self, attrs: Iterable[str] | None = None, types: Iterable[DTypeLike] | None = None
    ) -> None:
        """Give each attribute (by default, all) a place for every key, widening its type if need be."""
        names = list(self.expandos if attrs is None else attrs)
        kinds = [self.expandos[name].dtype for name in names] if types is None else types
        for name, kind in zip(names, kinds, strict=True):
            dtype = np.dtype(np.int64 if kind is int else kind)
            if dtype.kind not in "biuf":
                dtype = np.dtype(object)  # NumPy would cut strings to a fixed length
            old = self.expandos.get(name, np.zeros(0, dtype))
            dtype = np.promote_types(old.dtype, dtype)
            if (
                name not in self.expandos
                or len(old) != len(self)
                or old.dtype != dtype
                or not old.flags.writeable
            ):
                self.expandos[name] = np.zeros((len(self), *old.shape[1:]), dtype)
                self.expandos[name][: len(old)] = old[: len(self)]

    def set_vecattr(self, key: Key, attr: str, val: Any) -> None:
        """Set an attribute of a key, such as its "count"."""
        row = self.get_index(key)
        kind: DTypeLike = type(val) if isinstance(val, int | float | np.generic) else object
        if type(val) is int and attr in self.expandos and self.expandos[attr].dtype.kind in "iu":
            limits = np.iinfo(self.expandos[attr].dtype)
            kind = limits.dtype if limits.min <= val <= limits.max else kind
        self.allocate_vecattrs([attr], [kind])
        self.expandos[attr][row] = val

    def get_vecattr(self, key: Key, attr: str) -> Any:
        """An attribute of a key."""
        return self.expandos[attr][self.get_index(key)]

    def set_keys(self, keys: Iterable[Key]) -> None:
        """Make these the keys, in this order. Rows and attributes stay put: `resize_vectors` fits them."""
        self.index_to_key = list(keys)
        self.key_to_index = dict(zip(self.index_to_key, range(len(self)), strict=True))
        self.next_index = len(self)

    def resize_vectors(self, seed: int | None = 0) -> None:
        """Fit the table and the attributes to the keys. New rows are small and random."""
        self.vectors = prep_vectors((len(self), self.vector_size), self._table, seed)
        self.allocate_vecattrs()

    def add_vector(self, key: Key, vector: ArrayLike) -> int:
        """Put a new key in the next free row or a new one, and return its row. A known key is left alone."""
        if (row := self._row_of(key)) >= 0:
            return row
        row = self.next_index
        if row < len(self) and self.index_to_key[row] is None:
            self._writable_table()[row] = self._checked_rows([key], vector)[0]
            self.index_to_key[row], self.key_to_index[key] = key, row
            self._integer_keys = None
        else:
            advice = "each add_vector copies the whole table: use add_vectors, or reserve rows with count="
            warnings.warn(advice, stacklevel=2)
            row = len(self)
            self.add_vectors([key], vector)
        self.next_index = row + 1
        return row

    def add_vectors(
        self,
        keys: Any,
        weights: ArrayLike,
        extras: Mapping[str, ArrayLike] | None = None,
        replace: bool = False,
    ) -> None:
        """Append keys with their vectors and attributes (`extras`). Known keys change only with `replace`."""
        keys = (
            [keys]
            if self._is_one_key(keys)
            else keys.tolist()
            if isinstance(keys, np.ndarray)
            else list(keys)
        )
        values = self._checked_rows(keys, weights)
        columns = {name: np.atleast_1d(column) for name, column in (extras or {}).items()}
        for name, column in columns.items():
            if len(column) != len(keys):
                raise InputError(f"{len(keys)} keys came with {len(column)} values of {name!r}")
        new, rows, places = self._destinations(keys, replace)
        if new:
            self.vectors = self._grown_table(len(self) + len(new))
            self.index_to_key.extend(new)
            self.key_to_index.update(new)
            self.allocate_vecattrs()
        self._writable_table()[rows] = values[places]
        if columns:
            self.allocate_vecattrs(columns, [column.dtype for column in columns.values()])
        for name, column in columns.items():
            self.expandos[name][rows] = column[places]

    def _destinations(self, keys: list[Key], replace: bool) -> tuple[dict[Key, int], Any, Any]:
        """The row of each new key; and, as indices, the rows that change and their places among `keys`."""
        count = len(self)
        new = dict(zip(keys, range(count, count + len(keys)), strict=True))
        is_indexed = len(self.key_to_index) == count  # Doc2Vec's integer tags are not
        if is_indexed and len(new) == len(keys) and self.key_to_index.keys().isdisjoint(new.keys()):
            return new, slice(count, count + len(new)), slice(None)
        new = {}
        sources: dict[int, int] = {}
        for place, key in enumerate(keys):
            row = self._row_of(key)
            is_new = row < 0 and key not in new
            if row < 0:
                row = new.setdefault(key, count + len(new))
            if is_new or replace:
                sources[row] = place
        return new, list(sources), list(sources.values())

    def _checked_rows(self, keys: Sequence[Key], weights: ArrayLike) -> np.ndarray:
        shape = (len(keys), self.vector_size)
        values = np.asarray(weights, self._table.dtype)
        if values.shape != shape and (len(keys) > 1 or values.size != shape[0] * shape[1]):
            raise InputError(f"expected vectors of the shape {shape}, not {values.shape}")
        values = values.reshape(shape)
        if np.count_nonzero(finite := np.isfinite(values)) < finite.size:  # quicker than `all`
            raise InputError(f"the vector of {keys[finite.all(1).argmin()]!r} is not finite")
        return values

    def sort_by_descending_frequency(self) -> None:
        """Order the rows by "count"; of equal counts, the later row comes first."""
        if not len(self):
            return
        self.allocate_vecattrs()
        order = np.argsort(self.expandos["count"], kind="stable")[::-1]
        if len(self._table):
            self.vectors = np.take(self._table, order, 0, new_table(self._table.shape, self._table.dtype))
        if len(getattr(self, "vectors_lockf", ())) == len(self):
            self.vectors_lockf: np.ndarray = self.vectors_lockf[order]
        self.expandos = {name: column[order] for name, column in self.expandos.items()}
        self.set_keys([self.index_to_key[row] for row in order.tolist()])

    def vectors_for_all(
        self: Store, keys: Iterable[Key], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> Store:
        """A new store of those `keys` that are known, in their order. No vector is ever inferred."""
        known = [key for key in dict.fromkeys(keys) if self._row_of(key) >= 0]
        rows = [self._row_of(key) for key in known]
        subset = self._from_rows(known, self._table[rows])
        if copy_vecattrs:
            subset.expandos.update({name: column[rows] for name, column in self.expandos.items()})
        return subset

    @classmethod
    def _from_rows(cls: type[Store], keys: Sequence[Key], table: np.ndarray) -> Store:
        """As in gensim, counts that are not known fall from the number of keys to 1."""
        store = cls(table.shape[1], 0, dtype=table.dtype)
        store.set_keys(keys)
        store.vectors = table
        store.expandos["count"] = np.arange(len(keys), 0, -1, dtype=np.int64)
        return store

    def _state_to_save(self) -> dict[str, Any]:
        state = {**super()._state_to_save(), "norms": None}
        rows, keys = list(self.key_to_index.values()), self.index_to_key
        if max(rows, default=-1) < len(keys) and [keys[row] for row in rows] == list(self.key_to_index):
            state["key_to_index"] = np.array(rows, np.int64)  # so that each key is stored once
        return state

    def _after_load(self) -> None:
        self.norms = None
        if isinstance(rows := self.__dict__["key_to_index"], np.ndarray):
            if rows.ndim != 1 or rows.min(initial=0) < 0:
                raise ValueError("its keys' rows are not a list of row numbers")
            self.key_to_index = {self.index_to_key[row]: row for row in rows.tolist()}
        self.__dict__.setdefault("next_index", len(self))
        if self._table is not None and len(self._table) not in (0, len(self)):
            raise ValueError(f"it has {len(self):,} keys and {len(self._table):,} vectors")
