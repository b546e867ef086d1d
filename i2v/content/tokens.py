"""From a catalog's cells to weighted tokens. Saved models hold their hashes, so these may not change."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from i2v.neighbours.exact import ExactSearch
from i2v.search import row_norms

MOST_TOKENS = 128  # words or labels of one cell
_SPELLED_WORDS = 16  # the first words of a cell, which also give n-grams
_SPELLED_CHARACTERS = 24  # of each
_FIRST_WIDE_CHARACTER = 0x2E80  # from here on, as in Chinese and Japanese, a character may be a word
_KNOTS = 17
_LANDMARKS, _NEAREST_LANDMARKS = 4096, 16
_VECTORS_AT_ONCE = 1 << 15


class Tokens(NamedTuple):
    weights: Any  # float32 compressed rows (cells, tokens)
    hashes: np.ndarray  # uint64 (tokens)


def of_text(cells: Any) -> list[Tokens]:
    """Words, and character n-grams, which also serve scripts that have no spaces."""
    words = pc.split_pattern_regex(_folded(cells), r"[^\pL\pN\pM]+", max_splits=MOST_TOKENS)
    held, places, distinct = _distinct(words)
    early = places[1] < _SPELLED_WORDS
    spelled = _incidence(places[0][early], held[early], cells, distinct)
    grams = _n_grams(distinct)
    return [
        Tokens(_incidence(places[0], held, cells, distinct), _hashes(distinct)),
        Tokens(_ones(spelled @ grams.weights), grams.hashes),
    ]


def of_labels(cells: Any) -> list[Tokens]:
    held, places, distinct = _distinct(cells)
    hashes = _hashes(_folded(distinct))
    hashes, same = np.unique(hashes, return_inverse=True)
    return [Tokens(_incidence(places[0], same[held], cells, hashes), hashes)]


def knots(cells: Any) -> np.ndarray:
    """Quantiles, so that a number's unit and outliers do not matter."""
    numbers = cells.drop_null().to_numpy()
    shares = np.linspace(0, 1, min(_KNOTS, 2 + int(len(numbers) ** 0.5) // 2))
    return np.unique(np.quantile(numbers, shares, method="lower")) if len(numbers) else np.zeros(0)


def of_numbers(cells: Any, knots: np.ndarray) -> list[Tokens]:
    """The knots on either side of each number, the nearer with more weight."""
    filled = _filled(cells) if len(knots) > 1 else np.zeros(0, np.intp)
    places = np.zeros(0)
    if len(filled):
        places = np.interp(cells.take(filled).to_numpy(), knots, np.arange(len(knots)))
    below = np.minimum(places.astype(np.intp), len(knots) - 2)
    weights = np.stack([below + 1 - places, places - below], axis=1)
    return [_numbered(filled, np.stack([below, below + 1], axis=1), weights, len(cells), len(knots))]


def landmarks(cells: Any, rows: np.ndarray, seed: int) -> np.ndarray:
    """float32 (1 + landmarks, width): a centre, and a sample of these rows' vectors."""
    rows = np.random.default_rng(seed).permutation(np.intersect1d(rows, _filled(cells)))
    if not len(rows):
        return np.zeros((0, 0), np.float32)
    sample = _matrix(cells, rows[: min(_LANDMARKS, (len(rows) + 1) // 2)])
    return np.vstack([sample.mean(axis=0, dtype=np.float64), sample], dtype=np.float32)


def of_vectors(cells: Any, basis: np.ndarray) -> list[Tokens]:
    """The landmarks that lie in nearly the same direction from their centre, the nearer with more weight."""
    count = max(0, len(basis) - 1)
    k = min(_NEAREST_LANDMARKS, 1 + count // 4)
    filled = _filled(cells) if count else np.zeros(0, np.intp)
    nearest, weights = np.zeros((len(filled), k), np.int32), np.zeros((len(filled), k))
    for first in range(0, len(filled), _VECTORS_AT_ONCE):
        part = slice(first, first + _VECTORS_AT_ONCE)
        given = _matrix(cells, filled[part])
        stacked = np.vstack([basis[1:], given], dtype=np.float64) - basis[0]
        vectors = (stacked / np.abs(stacked).max(axis=1, keepdims=True, initial=1e-300)).astype(np.float32)
        search = ExactSearch(vectors, row_norms(vectors), np.arange(count, dtype=np.int32), k)
        nearest[part], cosines = search.run(np.arange(count, len(vectors), dtype=np.int32))
        is_near = (
            (nearest[part] >= 0) & (cosines > 0) & given.any(axis=1, keepdims=True)
        )  # zeros stand for missing
        weights[part] = is_near / np.sqrt(1 + np.arange(k))
    return [_numbered(filled, np.maximum(nearest, 0), weights, len(cells), count)]


def vector_width(cells: Any) -> int | None:
    return pc.max(pc.list_value_length(cells)).as_py()


def _filled(cells: Any) -> np.ndarray:
    return np.flatnonzero(cells.is_valid().to_numpy(zero_copy_only=False))


def _matrix(cells: Any, rows: np.ndarray) -> np.ndarray:
    return cells.take(rows).flatten().to_numpy().reshape(len(rows), -1)


def _numbered(rows: np.ndarray, tokens: np.ndarray, weights: np.ndarray, cells: int, count: int) -> Tokens:
    """`tokens` and `weights` are (rows, k)."""
    entries = weights.ravel().astype(np.float32), (np.repeat(rows, tokens.shape[1]), tokens.ravel())
    matrix = sparse.csr_array(entries, (cells, count))
    matrix.eliminate_zeros()
    return Tokens(matrix, np.arange(count, dtype=np.uint64))


def _folded(strings: Any) -> Any:
    """Without case, Latin accents and variants of width."""
    plain = pc.utf8_lower(pc.utf8_normalize(strings, "NFKD"))
    return pc.replace_substring_regex(plain, r"[\x{0300}-\x{036f}]", "")


def _distinct(lists: Any) -> tuple[np.ndarray, np.ndarray, Any]:
    """For each string of the lists: its number, and (2, strings) its list and place; then each once."""
    strings = lists.flatten()
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    owners = np.repeat(np.arange(len(lists), dtype=np.int32), lengths)
    places = np.stack([owners, np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]])
    kept = (places[1] < MOST_TOKENS) & (pc.binary_length(strings).to_numpy() > 0)
    encoded = pc.filter(strings, kept).dictionary_encode()
    return encoded.indices.to_numpy(), places[:, kept], encoded.dictionary


def _incidence(rows: np.ndarray, columns: np.ndarray, all_rows: Any, all_columns: Any) -> Any:
    entries = np.ones(len(rows), np.float32), (rows.astype(np.int32), columns.astype(np.int32))
    return _ones(sparse.csr_array(entries, (len(all_rows), len(all_columns))))


def _ones(matrix: Any) -> Any:
    matrix.data[:] = 1
    return matrix


def _characters(strings: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each character of the strings: its uint64 code, its string, and its place there."""
    whole = pa.LargeListArray.from_arrays([0, len(strings)], strings.cast(pa.large_string()))
    text = pc.binary_join(whole, pa.scalar("", pa.large_string()))[0].as_py()
    lengths = pc.utf8_length(strings).to_numpy()
    owners = np.repeat(np.arange(len(strings), dtype=np.int32), lengths)
    places = np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]
    return np.frombuffer(text.encode("utf-32-le"), "<u4").astype(np.uint64), owners, places


def _mixed(codes: np.ndarray, places: Any) -> np.ndarray:
    """A string's hash is the sum of this over its characters: SplitMix64's finaliser of place and code."""
    bits = codes | (np.asarray(places, np.uint64) + np.uint64(1)) << np.uint64(32)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return bits ^ bits >> np.uint64(31)


def _hashes(strings: Any) -> np.ndarray:
    codes, owners, places = _characters(strings)
    hashes = np.zeros(len(strings), np.uint64)
    np.add.at(hashes, owners, _mixed(codes, places))
    return hashes


def _n_grams(words: Any) -> Tokens:
    """Runs of 3 and 4 characters, or of 1 and 2 from a wide one. A word's ends count as characters."""
    words = pc.utf8_slice_codeunits(words, 0, _SPELLED_CHARACTERS).cast(pa.large_string())
    codes, owners, _ = _characters(pc.binary_join_element_wise(*_around(words)))
    is_wide = codes >= _FIRST_WIDE_CHARACTER
    running, holders, hashes = np.zeros(len(codes), np.uint64), [], []
    for last in range(4):
        starts = slice(0, max(0, len(codes) - last))
        running[starts] += _mixed(codes[last:], last)
        wanted = (owners[starts] == owners[last:]) & (is_wide[starts] == (last < 2))
        holders.append(owners[starts][wanted])
        hashes.append(running[starts][wanted])
    encoded = pa.array(np.concatenate(hashes)).dictionary_encode()
    distinct = encoded.dictionary.to_numpy()
    return Tokens(_incidence(np.concatenate(holders), encoded.indices.to_numpy(), words, distinct), distinct)


def _around(words: Any) -> tuple[Any, ...]:
    left, right, between = (pa.scalar(text, pa.large_string()) for text in ("<", ">", ""))
    return left, words, right, between
