"""Reading what gensim 4 saved, without running any of it.

Every name in the pickle, NumPy's too, becomes an inert record of how it was called. Only afterwards are
the records read, by the code below, so the file chooses no function and reaches no `__setstate__`.
"""

import mmap
import pickle
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable
from typing import IO, Any, ClassVar

import numpy as np

from i2v import _pickle_scan
from i2v.errors import ModelFileError
from i2v.models.plain_data import (
    SCALARS,
    call_on_class_only,
    named_dtype,
    object_array,
    random_generator,
    shaped,
)
from i2v.models.weights import trainable

_MODELS = {f"gensim.models.{kind.lower()}.{kind}": kind for kind in ("KeyedVectors", "Word2Vec", "Doc2Vec")}
_VALUES: dict[str, Any] = {  # may be mentioned without being called
    "builtins.hash": hash,
    "builtins.int": int,
    "builtins.long": int,
    "gensim.utils.call_on_class_only": call_on_class_only,
    "numpy.ndarray": None,
    "numpy.random._mt19937.MT19937": None,
    "numpy.random._pcg64.PCG64": None,
    "numpy.random._pickle.__bit_generator_ctor": None,  # NumPy 1.26 passes it as an argument
    "numpy.random.bit_generator.SeedSequence": None,
}


class _Record:
    name: ClassVar[str]
    args: tuple[Any, ...]
    items: list[tuple[Any, Any]]
    state: Any = None

    def __new__(cls, *args: Any) -> "_Record":
        record = super().__new__(cls)
        record.args, record.items = args, []
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items.append((key, value))


def _dtype(args: Any, state: Any, _: Any) -> np.dtype:
    return named_dtype(args[0], "biufOUS").newbyteorder(state[1])


def _numbers(data: Any, dtype: np.dtype, shape: Any, order: Any = "C") -> np.ndarray:
    array = shaped(np.frombuffer(data, dtype), shape, order)  # NumPy refuses the object type here
    return (
        trainable(array, dtype.newbyteorder("="))
        if array.ndim == 2
        else array.astype(dtype.newbyteorder("="))
    )


def _array(args: Any, state: Any, _: Any) -> np.ndarray:
    shape, dtype, fortran, data = state[-4:]
    if dtype.kind == "O":
        return shaped(object_array(data), shape)
    return _numbers(data, dtype, shape, "F" if fortran else "C")


_BUILDERS: dict[str, Callable[[Any, Any, Any], Any]] = {  # from a record's arguments, state and items
    "_codecs.encode": lambda args, *_: args[0].encode("latin1"),
    "builtins.bytes": lambda *_: b"",
    "builtins.set": lambda args, *_: set(*args),
    "builtins.frozenset": lambda args, *_: frozenset(*args),
    "collections.Counter": lambda args, *_: Counter(dict(*args)),
    "collections.OrderedDict": lambda _, state, items: OrderedDict(items),
    "collections.defaultdict": lambda args, _, items: defaultdict(args[0] if args else None, items),
    "numpy.dtype": _dtype,
    "numpy.core.multiarray._reconstruct": _array,
    "numpy.core.multiarray.scalar": lambda args, *_: np.frombuffer(args[1], args[0])[0],
    "numpy.core.numeric._frombuffer": lambda args, *_: _numbers(*args),
    "numpy.random.bit_generator.__pyx_unpickle_SeedSequence": lambda *_: None,
    "numpy.random._pickle.__bit_generator_ctor": lambda _, state, items: (
        state[0] if type(state) is tuple else state
    ),
    "numpy.random._pickle.__randomstate_ctor": lambda _, state, items: random_generator(state, legacy=True),
    "numpy.random._pickle.__generator_ctor": lambda args, state, _: random_generator(
        state or args[0], legacy=False
    ),
}


class _Unpickler(pickle.Unpickler):
    path: str

    def find_class(self, module: str, name: str) -> type:
        known = f"{module}.{name}".replace("numpy._core.", "numpy.core.").replace("__builtin__.", "builtins.")
        if known not in _MODELS and known not in _VALUES and known not in _BUILDERS:
            raise ModelFileError(
                f"{self.path} needs {module}.{name}, which a plain gensim 4 Word2Vec, Doc2Vec or "
                "KeyedVectors does not. If you trust the file, load it in gensim 4 and save it without that"
            )
        return type("Record", (_Record,), {"name": known})  # a class of its own, which the file may alter


class Reader:
    """Reads one file. `restore` makes a model from its kind and state."""

    def __init__(self, path: str, mmap: bool, restore: Callable[[str, dict[str, Any]], Any]) -> None:
        self.path = path
        self.mmap = mmap
        self.restore = restore
        self.built: dict[int, Any] = {}

    def read(self, stream: IO[bytes]) -> tuple[str, dict[str, Any]]:
        """The kind and state of the model in the stream."""
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            _pickle_scan.check(data)
        unpickler = _Unpickler(stream)
        unpickler.path = self.path
        self.root = unpickler.load()  # kept alive, so that no id is used twice
        if not isinstance(self.root, _Record) or self.root.name not in _MODELS:
            raise ValueError("it is a pickle of something else")
        return self._model(self.root, self.path)

    def _model(self, record: _Record, stem: str) -> tuple[str, dict[str, Any]]:
        """Large arrays lie in files beside the pickle, named by the attributes that lead to them."""
        raw = dict(record.state)
        nested, apart, ignored, sparse = (
            raw.pop(name, []) for name in ("__recursive_saveloads", "__numpys", "__ignoreds", "__scipys")
        )
        if unusable := [*sparse, *(name for name in (*nested, *apart) if not name.isidentifier())]:
            raise ValueError(f"its attribute {unusable[0]!r} is not a plain array")
        for name in nested:
            self.built[id(raw[name])] = self.restore(*self._model(raw[name], f"{stem}.{name}"))
        state = {name: self._build(value) for name, value in raw.items()}
        state.update({name: self._side_file(f"{stem}.{name}") for name in apart}, **dict.fromkeys(ignored))
        return _MODELS[record.name], state

    def _side_file(self, stem: str) -> np.ndarray:
        path = stem + (".npz" if self.path.endswith((".gz", ".bz2")) else ".npy")
        with open(path, "rb") as stream:
            try:
                if path.endswith(".npz"):
                    array = np.load(stream, allow_pickle=False)["val"]
                else:
                    array = np.lib.format.open_memmap(path, "r")
            except MemoryError:
                raise
            except Exception as error:  # NumPy passes on whatever Python's parser and zlib raise
                raise ValueError(f"{path} is unreadable: {error}") from error
        if array.dtype.kind not in "biufUS" or not array.size:
            raise ValueError(f"{path} holds no table")
        return array if self.mmap else trainable(array, array.dtype)

    def _build(self, value: Any) -> Any:
        if type(value) in SCALARS or isinstance(value, bytes | bytearray | memoryview):
            return value
        if id(value) not in self.built:
            self.built[id(value)] = self._build_new(value)
        return self.built[id(value)]

    def _all(self, values: Any) -> Any:
        return values if set(map(type, values)) <= SCALARS else [self._build(value) for value in values]

    def _build_new(self, value: Any) -> Any:
        if isinstance(value, type):
            return _VALUES[value.name]  # type: ignore[attr-defined]
        if type(value) is dict:
            return dict(zip(self._all(value), self._all(value.values()), strict=True))
        if not isinstance(value, _Record):
            return type(value)(self._all(value))
        if value.name in _MODELS:
            return self.restore(*self._model(value, self.path))
        return _BUILDERS[value.name](self._all(value.args), self._build(value.state), self._all(value.items))
