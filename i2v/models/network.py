"""The settings and tables of a Word2Vec or Doc2Vec, and how they become a job for the trainer."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from i2v._core import THREAD_LIMIT, Sampler
from i2v.errors import InputError
from i2v.machine import thread_count
from i2v.models import huffman
from i2v.models.encoding import Encoded
from i2v.models.keyedvectors import KeyedVectors
from i2v.models.persistence import SaveLoad
from i2v.models.weights import REAL, new_table, trainable
from i2v.objective import noise_distribution
from i2v.training import Job, Lists, Table, noise_sampler
from i2v.training.job import KERNELS

KEEP_ALL = 2**32 - 1  # the "sample_int" of a word that subsampling never drops


class Network(SaveLoad):
    """Settings are read at each call, because users assign to them, and to the tables, between calls."""

    __slots__ = ("_noise_cache", "_path_cache")  # each with the attribute that it was made from
    _noise_cache: tuple[np.ndarray, Sampler]
    _path_cache: tuple[np.ndarray, Lists]

    wv: KeyedVectors
    syn1: np.ndarray  # (words, layer1_size): the nodes of hierarchical softmax
    syn1neg: np.ndarray  # (words, layer1_size): the output vectors of negative sampling
    cum_table: np.ndarray | None  # uint32 (words): the noise distribution, cumulated
    vector_size: int
    layer1_size: int
    window: int
    shrink_windows: bool
    sg: int
    cbow_mean: int
    hs: int
    negative: int
    ns_exponent: float
    alpha: float
    min_alpha: float
    epochs: int
    seed: int | None
    workers: int | None
    hashfxn: Callable[[Any], int]
    deterministic = False  # a model that gensim saved has neither of these
    kernel = "tile"

    _LEAST_WINDOW = 1

    def _check_settings(self) -> None:
        for name, least in ("vector_size", 1), ("window", self._LEAST_WINDOW), ("negative", 0):
            require_count(name, getattr(self, name), least)
        require_rates(self.alpha, self.min_alpha)
        if not (self.hs or self.negative):
            raise InputError("with hs=0 and negative=0 nothing would be trained: set one of them")
        if self.kernel not in KERNELS:
            raise InputError(f"kernel must be one of {KERNELS}, not {self.kernel!r}")

    @property
    def _threads(self) -> int | None:
        """None, 0 and negative numbers all ask for every core."""
        if self.workers is None or self.workers < 1:
            return None
        # A Hogwild thread that waits for a core gains nothing, and trains on rows that have gone stale.
        return min(int(self.workers), THREAD_LIMIT if self.deterministic else thread_count())

    def _output_names(self) -> list[str]:
        return [name for name, used in (("syn1", self.hs), ("syn1neg", self.negative)) if used]

    def prepare_weights(self, update: bool = False) -> None:
        """`update_weights` or `init_weights`."""
        if update:
            self.update_weights()
        else:
            self.init_weights()

    def init_weights(self) -> None:
        """Give words that have no vector a random one, and set every output weight to zero."""
        fit_to_keys(self.wv, self.seed)
        for name in self._output_names():
            setattr(self, name, new_table((len(self.wv), self.layer1_size)))

    def update_weights(self) -> None:
        """Add rows for new words, and keep all that has been learned."""
        if not len(self.wv._table):
            raise RuntimeError("there are no vectors to update: call build_vocab without update=True first")
        fit_to_keys(self.wv, self.seed)
        for name in self._output_names():
            old = self._output_table(name)
            if len(old) < len(self.wv):
                grown = new_table((len(self.wv), self.layer1_size))
                grown[: len(old)] = old
                setattr(self, name, grown)

    def _output_table(self, name: str) -> np.ndarray:
        table = getattr(self, name, None)
        if table is None or len(table) > len(self.wv):
            raise RuntimeError(
                f"the model has no {name} that belongs to its words: call build_vocab or, to train "
                "vectors that came from elsewhere, init_weights"
            )
        return table

    def make_cum_table(self, domain: int = 2**31 - 1) -> None:
        """Compute `cum_table`, which negatives are drawn from, from the counts and `ns_exponent`."""
        counts = self._counts()
        shares = (
            noise_distribution(counts if counts.any() else counts + 1, self.ns_exponent)
            if len(counts)
            else counts
        )
        self.cum_table = np.round(np.cumsum(shares) * domain).astype(np.uint32)
        self.cum_table.flags.writeable = False  # the sampler would not notice a change in place

    def _counts(self) -> np.ndarray:
        """Vectors that came without counts have all the same."""
        return self.wv.expandos.get("count", np.ones(len(self.wv), np.int64))

    def _noise(self) -> Sampler:
        if self.cum_table is None or len(self.cum_table) != len(self.wv):
            self.make_cum_table()
        table, cache = np.asanyarray(self.cum_table), getattr(self, "_noise_cache", None)
        if cache is None or cache[0] is not table:
            cache = self._noise_cache = table, noise_sampler(np.diff(table.astype(float), prepend=0), 1)
        return cache[1]

    def create_binary_tree(self) -> None:
        """Build the Huffman tree of hierarchical softmax afresh, as each word's "code" and "point"."""
        self._set_paths(huffman.huffman_paths(self._counts()))

    def _set_paths(self, paths: Lists) -> None:
        self.wv.expandos.update(huffman.to_attributes(paths))
        self._path_cache = self.wv.expandos["code"], paths

    def _paths(self) -> Lists:
        """The tree, with any words that it lacks grafted on."""
        attributes, cache = self.wv.expandos, getattr(self, "_path_cache", None)
        if "code" not in attributes or "point" not in attributes:
            self.create_binary_tree()
        elif cache is None or cache[0] is not attributes["code"]:
            paths, is_new = huffman.from_attributes(attributes["code"], attributes["point"])
            if is_new.all():
                self.create_binary_tree()
            elif is_new.any():
                self._set_paths(huffman.graft(paths, self._counts(), is_new))
            else:
                self._path_cache = attributes["code"], paths
        return self._path_cache[1]

    def _stores(self) -> list[KeyedVectors]:
        return [self.wv]

    def _make_trainable(self) -> None:
        """Fit the tables to keys that the user added, and copy those that are mapped or not float32."""
        for store in self._stores():
            shape = np.shape(store._table)
            if shape[1:] != (store.vector_size,) or shape[0] > len(store):  # or it would be cut or padded
                raise InputError(
                    f"vectors of the shape {shape} cannot be trained for {len(store):,} keys and "
                    f"vector_size {store.vector_size}"
                )
        self.update_weights()
        for store in self._stores():
            store.vectors = _in_place(store._table)
        for name in self._output_names():
            setattr(self, name, _in_place(getattr(self, name)))

    def _objective(self) -> dict[str, Any]:
        """The settings of the job that say what predicts what."""
        return {"model": "skip-gram" if self.sg else "mean" if self.cbow_mean else "sum"}

    def _job(self, encoded: Encoded) -> Job:
        """Takes time in proportion to the corpus, once the sampler and the tree are cached."""
        rows, attributes = encoded.rows_in(self.wv.key_to_index), self.wv.expandos
        keep: Any = 1.0
        if "sample_int" in attributes:  # a key that add_vectors brought has no count and no rate
            keep = np.where(attributes["count"][rows] > 0, attributes["sample_int"][rows] / KEEP_ALL, 1)
        outputs = {name: _readable(self._output_table(name)) for name in self._output_names()}
        return Job(
            sessions=encoded.sessions,
            rows=rows,
            keep=keep,
            inputs=_readable(self.wv._table),
            window=int(self.window),
            shrink_windows=bool(self.shrink_windows),
            outputs=outputs.get("syn1neg"),
            negative=int(self.negative),
            noise=self._noise() if self.negative else None,
            tree=outputs.get("syn1"),
            paths=self._paths() if self.hs else None,
            kernel=self.kernel,
            workers=self._threads,
            deterministic=bool(self.deterministic),
            **self._objective(),
        )

    def _after_load(self) -> None:
        if self.negative and getattr(self, "cum_table", None) is None:
            self.make_cum_table()


def require_count(name: str, value: Any, least: int) -> None:
    if not (isinstance(value, int | float | np.integer) and least <= value < 2**31 and value % 1 == 0):
        raise InputError(f"{name} must be a whole number from {least} to {2**31 - 1}, not {value!r}")


def require_rates(alpha: float, min_alpha: float) -> None:
    """A negative `min_alpha` is legal, as loops that lower both by hand often end on one."""
    if not all(math.isfinite(rate) and abs(rate) <= 1e6 for rate in (alpha, min_alpha)):
        raise InputError(f"alpha and min_alpha must be numbers up to a million, not {alpha} and {min_alpha}")


def fit_to_keys(store: KeyedVectors, seed: int | None) -> None:
    """Give each key a vector and, if keys have learning-rate factors of their own, a factor of 1."""
    store.resize_vectors(seed)
    locks = np.asarray(getattr(store, "vectors_lockf", np.ones(1, REAL)))
    missing = len(store) - locks.size if locks.size > 1 else 0
    store.vectors_lockf = np.append(locks, np.ones(missing, REAL)) if missing > 0 else locks


def locked_table(store: KeyedVectors) -> Table:
    """The store's vectors, to be trained at the rates of its `vectors_lockf`."""
    locks = np.array(store.vectors_lockf, REAL).ravel()
    if not (len(locks) and np.isfinite(locks).all()):
        raise InputError("vectors_lockf must hold finite numbers")
    return Table(store._table, locks=None if (locks == 1).all() else locks)


def _readable(table: np.ndarray) -> Table:
    table = np.ascontiguousarray(table, REAL)
    return Table(table if table.flags.aligned else table.copy())


def _in_place(table: np.ndarray) -> np.ndarray:
    return table if table.dtype == REAL and table.flags.carray else trainable(table)
