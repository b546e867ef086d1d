"""KeyedVectors: vectors looked up by key."""

import warnings
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from i2v import word2vec_format
from i2v.errors import InputError
from i2v.files import PathLike, require_writable
from i2v.models.evaluation import VectorEvaluation
from i2v.models.store import Key
from i2v.models.weights import REAL, prep_vectors, pseudorandom_weak_vector

__all__ = [
    "REAL",
    "Doc2VecKeyedVectors",
    "EuclideanKeyedVectors",
    "KeyedVectors",
    "Vocab",
    "Word2VecKeyedVectors",
    "load_word2vec_format",
    "prep_vectors",
    "pseudorandom_weak_vector",
]

Loaded = TypeVar("Loaded", bound="KeyedVectors")


def removed(name: str, replacement: str) -> Any:
    """A class attribute that tells users of gensim 3 what to write instead."""

    def refuse(*_: object) -> NoReturn:
        raise AttributeError(f"{name} was removed in gensim 4: use {replacement}")

    return property(refuse, refuse)


def warn_deprecated(name: str, replacement: str) -> None:
    """Warn the caller of a method that gensim 4 deprecates."""
    warnings.warn(f"{name} is deprecated: use {replacement}", DeprecationWarning, stacklevel=3)


class KeyedVectors(VectorEvaluation):
    """Vectors looked up by key, with gensim's interface.

    Attributes:
        vectors: The table, of the shape (keys, vector_size).
        index_to_key, key_to_index: The key of each row, and the row of each key.
        expandos: For each attribute of the keys, such as "count", an array with a value for each row.
    """

    vocab = removed("vocab", "key_to_index, index_to_key and get_vecattr(key, 'count')")
    index2word = removed("index2word", "index_to_key")
    index2entity = removed("index2entity", "index_to_key")
    vectors_norm = removed("vectors_norm", "get_normed_vectors()")
    syn0 = removed("syn0", "vectors")
    add = removed("add", "add_vectors")

    def save_word2vec_format(
        self,
        fname: PathLike,
        fvocab: PathLike | None = None,
        binary: bool = False,
        total_vec: int | None = None,
        write_header: bool = True,
        prefix: str = "",
        append: bool = False,
        sort_attr: str = "count",
    ) -> None:
        """Write word2vec text or binary, with the highest `sort_attr` first if the keys have that attribute.

        Args:
            fvocab: Also write each key and its `sort_attr` to this file.
            total_vec: The number of rows to announce, if more will be appended.
            write_header: False writes GloVe's text.
            prefix: Put before each key.
        """
        keys, counts = self.index_to_key, self.expandos.get(sort_attr)
        order = self._export_order(sort_attr)
        if fvocab is not None:
            if counts is None:
                raise InputError(
                    f"fvocab cannot be written, because the keys have no attribute {sort_attr!r}"
                )
            require_writable(fvocab)
        word2vec_format.write(
            fname,
            keys,
            self._table,
            binary=binary,
            header=write_header,
            order=order,
            prefix=prefix,
            total=total_vec,
            append=append,
        )
        if fvocab is not None and counts is not None:
            ordered = [keys[row] for row in order.tolist()]
            word2vec_format.write_counts(fvocab, ordered, counts[order], prefix=prefix, append=append)

    def _export_order(self, sort_attr: str) -> np.ndarray:
        keys, counts = self.index_to_key, self.expandos.get(sort_attr)
        order = np.flatnonzero([key is not None for key in keys])
        if counts is not None:
            rank = -counts[order].astype(np.float64)
            if len(self.key_to_index) < len(order):  # Doc2Vec's integer tags stay first, and in order
                rank[[keys[row] not in self.key_to_index for row in order.tolist()]] = -np.inf
            order = order[np.argsort(rank, kind="stable")]
        return order

    @classmethod
    def load_word2vec_format(
        cls: type[Loaded],
        fname: PathLike,
        fvocab: PathLike | None = None,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        datatype: DTypeLike = REAL,
        no_header: bool = False,
    ) -> Loaded:
        """Read word2vec text or binary or, with `no_header`, GloVe's text. Every key is a string.

        Args:
            fvocab: A file of keys and their counts. Without one, counts fall from the number of keys to 1.
            encoding, unicode_errors: How keys are decoded, as in `bytes.decode`.
            limit: Read only this many rows.
        """
        keys, table = word2vec_format.read(
            fname,
            binary=binary,
            header=not no_header,
            encoding=encoding,
            errors=unicode_errors,
            limit=limit,
            dtype=datatype,
        )
        loaded = cls._from_rows(keys, table)
        if fvocab is not None:
            counts = word2vec_format.read_counts(fvocab, encoding=encoding, errors=unicode_errors)
            if missing := [key for key in keys if key not in counts]:
                warnings.warn(
                    f"{fvocab} lacks {len(missing):,} keys, such as {missing[0]!r}: they count 0",
                    stacklevel=2,
                )
            loaded.expandos["count"] = np.array([counts.get(key, 0) for key in keys], np.int64)
        message = f"loaded {table.shape} matrix of type {table.dtype} from {fname}"
        loaded.add_lifecycle_event("load_word2vec_format", msg=message, binary=binary, encoding=encoding)
        return loaded

    def intersect_word2vec_format(
        self,
        fname: PathLike,
        lockf: float = 0.0,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
    ) -> None:
        """Take the file's vectors for the keys that both have. Training scales their updates by `lockf`."""
        keys, table = word2vec_format.read(fname, binary=binary, encoding=encoding, errors=unicode_errors)
        if table.shape[1] != self.vector_size:
            raise InputError(f"{fname} has vectors of size {table.shape[1]}, not {self.vector_size}")
        spelled = {str(key): row for row, key in enumerate(self.index_to_key) if key is not None}
        rows = np.array([self.key_to_index.get(key, spelled.get(key, -1)) for key in keys], np.intp)
        shared = rows >= 0
        self._writable_table()[rows[shared]] = table[shared]
        self.vectors_lockf = np.resize(getattr(self, "vectors_lockf", 1), len(self)).astype(REAL)
        self.vectors_lockf[rows[shared]] = lockf
        message = f"merged {shared.sum()} vectors into {self._table.shape} matrix from {fname}"
        self.add_lifecycle_event("intersect_word2vec_format", msg=message)

    def word_vec(self, key: Key, norm: bool = False) -> np.ndarray:
        """Deprecated: `get_vector`."""
        warn_deprecated("word_vec", "get_vector")
        return self.get_vector(key, norm)

    def words_closer_than(self, word1: Key, word2: Key) -> list[Key]:
        """Deprecated: `closer_than`."""
        warn_deprecated("words_closer_than", "closer_than")
        return self.closer_than(word1, word2)

    def init_sims(self, replace: bool = False) -> None:
        """Deprecated: `fill_norms`, or with `replace`, `unit_normalize_all`."""
        warn_deprecated("init_sims", "fill_norms or unit_normalize_all")
        if replace:
            self.unit_normalize_all()
        self.fill_norms()


class Vocab:
    """gensim 3's record of one word: a `count`, and any other attributes."""

    def __init__(self, count: int = 0, **attributes: Any) -> None:
        self.count = count
        vars(self).update(attributes)

    def __lt__(self, other: "Vocab") -> bool:
        return self.count < other.count


Word2VecKeyedVectors = Doc2VecKeyedVectors = EuclideanKeyedVectors = KeyedVectors
load_word2vec_format = KeyedVectors.load_word2vec_format
