"""The features that a model knows, and each catalog row as a weighted list of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from i2v.catalog import ROLES, Catalog
from i2v.content import tokens
from i2v.errors import InputError
from i2v.items import stored_array

MOST_FEATURES = 1 << 18  # of a field: those that most items have

Column = tuple[str, str]  # role and name


@dataclass(frozen=True, eq=False)
class Features:
    """A column is one field, and a column of text two: words and n-grams. Features are numbered by field."""

    columns: list[Column]
    bases: list[np.ndarray]  # by column: its knots or landmarks, if it has any
    ends: np.ndarray  # int64 (fields): where each one's features end
    hashes: np.ndarray  # uint64 (features), ascending within a field
    rarity: np.ndarray  # float32 (features): the log of the items over those that have it

    def __len__(self) -> int:
        return len(self.hashes)

    @property
    def field_names(self) -> list[str]:
        return [
            name + part for role, name in self.columns for part in ("", " (n-grams)")[: 1 + (role == "text")]
        ]

    @property
    def fields(self) -> np.ndarray:
        """The field of each feature."""
        return np.repeat(np.arange(len(self.ends), dtype=np.int32), np.diff(self.ends, prepend=0))

    @classmethod
    def learn(cls, catalog: Catalog, rows: np.ndarray, seed: int) -> tuple["Features", Any]:
        """The features that tell these distinct rows apart, and the whole catalog as `encode` gives it."""
        if not (columns := sorted(catalog.columns)):  # so that their order in a file does not matter
            raise InputError(
                "the catalog has only ids: name its other columns in read_catalog, or give guess_columns=True"
            )
        bases = [_basis(role, getattr(catalog, role)[name], rows, seed) for role, name in columns]
        chosen = np.zeros(len(catalog), bool)
        chosen[rows] = True
        hashes, rarities, parts = [], [], []
        for field in _tokens(catalog, columns, bases):
            matrix = field.weights
            held = matrix.indices[np.repeat(chosen, np.diff(matrix.indptr))]
            holders = np.bincount(held, minlength=len(field.hashes))
            telling = np.flatnonzero((holders > 0) & (holders < max(2, len(rows))))
            telling = telling[np.lexsort((field.hashes[telling], -holders[telling]))[:MOST_FEATURES]]
            telling = telling[np.argsort(field.hashes[telling])]
            hashes.append(field.hashes[telling])
            rarities.append(np.log((len(rows) + 1) / holders[telling]).astype(np.float32))
            parts.append(_weighted(field, hashes[-1], rarities[-1]))
        ends = np.cumsum([len(some) for some in hashes], dtype=np.int64)
        return cls(columns, bases, ends, np.concatenate(hashes), np.concatenate(rarities)), _joined(parts)

    def encode(self, catalog: Catalog) -> Any:
        """float32 compressed rows (catalog, features). Within a field, a row has length 1 or 0."""
        if lacking := [
            f"{name!r} as {role}" for role, name in self.columns if (role, name) not in catalog.columns
        ]:
            raise InputError(
                f"the model learned from columns that this catalog was read without: {', '.join(lacking)}"
            )
        for (role, name), basis in zip(self.columns, self.bases, strict=True):
            cells = getattr(catalog, role)[name]
            if role == "vectors" and len(basis) and tokens.vector_width(cells) not in (None, basis.shape[1]):
                raise InputError(
                    f"the model learned from {name!r} with {basis.shape[1]} numbers in a cell, "
                    f"and this catalog has {tokens.vector_width(cells)}"
                )
        known = np.split(self.hashes, self.ends[:-1]), np.split(self.rarity, self.ends[:-1])
        return _joined(list(map(_weighted, _tokens(catalog, self.columns, self.bases), *known)))

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"field_ends": self.ends, "feature_hashes": self.hashes, "feature_rarity": self.rarity}
        return arrays | {f"column_basis_{index}": basis for index, basis in enumerate(self.bases)}

    @classmethod
    def restore(cls, listed: list[list[str]], arrays: Mapping[str, np.ndarray]) -> "Features":
        columns = [(role, str(name)) for role, name in listed if role in ROLES]
        bases = [
            stored_array(
                arrays,
                f"column_basis_{index}",
                *((np.float32, None, None) if role == "vectors" else (np.float64, None)),
            )
            for index, (role, _) in enumerate(columns)
        ]
        hashes = stored_array(arrays, "feature_hashes", np.uint64, None)
        ends = stored_array(arrays, "field_ends", np.int64, None)
        features = cls(
            columns, bases, ends, hashes, stored_array(arrays, "feature_rarity", np.float32, len(hashes))
        )
        sizes = np.diff(ends, prepend=0)
        if (
            not columns
            or len(ends) != len(features.field_names)
            or sizes.min() < 0
            or ends[-1] != len(hashes)
        ):
            raise ValueError("the fields do not fit the catalog's columns")
        return features


def taken(matrix: Any, rows: np.ndarray) -> Any:
    """Some of the compressed rows. Row -1 is empty."""
    offsets = np.append(matrix.indptr, matrix.indptr[-1:])
    return sparse.csr_array((matrix.data, matrix.indices, offsets), (len(offsets) - 1, matrix.shape[1]))[rows]


def scale_rows(matrix: Any) -> Any:
    """Bring each compressed row to length 1, in place."""
    lengths = np.diff(matrix.indptr)
    if matrix.nnz:
        sums = np.add.reduceat(np.square(matrix.data), matrix.indptr[:-1][lengths > 0])
        matrix.data /= np.repeat(np.sqrt(sums), lengths[lengths > 0])
    return matrix


def _basis(role: str, cells: Any, rows: np.ndarray, seed: int) -> np.ndarray:
    if role == "vectors":
        return tokens.landmarks(cells, rows, seed)
    return tokens.knots(cells.take(rows)) if role == "numeric" else np.zeros(0)


def _tokens(catalog: Catalog, columns: list[Column], bases: list[np.ndarray]) -> Iterator[tokens.Tokens]:
    for (role, name), basis in zip(columns, bases, strict=True):
        cells = getattr(catalog, role)[name]
        if role in ("text", "categorical"):
            yield from (tokens.of_text if role == "text" else tokens.of_labels)(cells)
        else:
            yield from (tokens.of_numbers if role == "numeric" else tokens.of_vectors)(cells, basis)


def _weighted(field: tokens.Tokens, hashes: np.ndarray, rarity: np.ndarray) -> Any:
    """The field's tokens as the features with these hashes, by their rarity. Other tokens are dropped."""
    matrix = field.weights
    if not len(hashes):
        return sparse.csr_array((matrix.shape[0], 0), dtype=np.float32)
    features = np.minimum(np.searchsorted(hashes, field.hashes), len(hashes) - 1).astype(np.int32)
    factors = rarity[features] * (hashes[features] == field.hashes)
    entries = matrix.data * factors[matrix.indices], features[matrix.indices], matrix.indptr
    result = sparse.csr_array(entries, (matrix.shape[0], len(hashes)))
    result.eliminate_zeros()
    result.sort_indices()  # or sums would depend on the order of the catalog's rows
    return scale_rows(result)


def _joined(parts: list[Any]) -> Any:
    return sparse.csr_array(sparse.hstack(parts, "csr", np.float32))
