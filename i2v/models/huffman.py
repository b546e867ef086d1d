"""The tree of hierarchical softmax, as each word's path from the root: entries of 2 * node + branch."""

from itertools import pairwise

import numpy as np

from i2v.errors import InputError
from i2v.models.plain_data import object_array
from i2v.training import Lists


def huffman_paths(counts: np.ndarray) -> Lists:
    """The paths of an optimal tree for n counts, whose nodes are 0 to n - 2."""
    if not (np.isfinite(counts) & (counts >= 0)).all():
        raise InputError("hierarchical softmax needs counts that are finite, and none negative")
    n = len(counts)
    way_in = np.full(max(2 * n - 1, 0), -1, np.int64)  # the entry that leads to each word, then to each node
    waiting = np.argsort(counts, kind="stable")
    weights, nodes = counts[waiting].astype(np.float64), 0
    while len(waiting) > 1:
        # All that weigh no more than the first merged pair would be merged before it, so they go at once.
        pairs = int(np.searchsorted(weights, weights[0] + weights[1], "right")) // 2
        way_in[waiting[: 2 * pairs]] = 2 * nodes + np.arange(2 * pairs)
        weights = np.concatenate([weights[2 * pairs :], weights[: 2 * pairs].reshape(-1, 2).sum(1)])
        waiting = np.concatenate([waiting[2 * pairs :], n + nodes + np.arange(pairs)])
        order = np.argsort(weights, kind="stable")
        weights, waiting, nodes = weights[order], waiting[order], nodes + pairs
    levels = []  # upwards from the words: which words are still on their way, and their entries
    words, entries, depths = np.arange(n, dtype=np.int32), way_in[:n], np.zeros(n, np.int64)
    while (below_root := entries >= 0).any():
        words, entries = words[below_root], entries[below_root]
        levels.append((words, entries.astype(np.int32)))
        depths[words] += 1
        entries = way_in[n + entries // 2]
    offsets = _offsets(depths)
    values = np.empty(offsets[-1], np.int32)
    for height, (words, level) in enumerate(levels, 1):
        values[offsets[1:][words] - height] = level
    return Lists(offsets, values)


def graft(paths: Lists, counts: np.ndarray, is_new: np.ndarray) -> Lists:
    """Give the new words, whose paths are empty, a subtree of their own.

    It takes the place of the one old word where it lengthens the corpus's paths least, and that word moves
    one step down. Every other path, and so everything that the nodes have learned, stays as it is.
    """
    old_depths, new = np.diff(paths.offsets), np.flatnonzero(is_new)
    host = int(np.where(is_new, np.inf, counts + old_depths * max(counts[new].sum(dtype=float), 1)).argmin())
    fork = int(paths.values.max(initial=-1)) // 2 + 1
    stem = np.append(paths.values[paths.offsets[host] : paths.offsets[host + 1]], np.int64(2 * fork + 1))
    subtree = huffman_paths(counts[new])
    starts = np.repeat(subtree.offsets[:-1], len(stem))
    new_values = np.insert(subtree.values + 2 * (fork + 1), starts, np.tile(stem, len(new)))
    depths = old_depths.copy()
    depths[new] = np.diff(subtree.offsets) + len(stem)
    depths[host] += 1
    values, of_new_words = np.empty(depths.sum(), np.int32), np.repeat(is_new, depths)
    values[of_new_words] = new_values
    values[~of_new_words] = np.insert(paths.values, paths.offsets[host + 1], 2 * fork)
    return Lists(_offsets(depths), values)


def to_attributes(paths: Lists) -> dict[str, np.ndarray]:
    """gensim's form: for each word, an array of its branches ("code") and one of its nodes ("point")."""
    spans = [slice(*ends) for ends in pairwise(paths.offsets.tolist())]
    columns = {"code": (paths.values % 2).astype(np.uint8), "point": (paths.values // 2).astype(np.uint32)}
    return {name: object_array(list(map(column.__getitem__, spans))) for name, column in columns.items()}


def from_attributes(codes: np.ndarray, points: np.ndarray) -> tuple[Lists, np.ndarray]:
    """The reverse, and which words have no path yet."""
    is_new = np.array([not isinstance(code, np.ndarray) for code in codes], bool)
    depths = np.zeros(len(codes), np.int64)
    depths[~is_new] = list(map(len, codes[~is_new]))
    branches, nodes = (
        np.concatenate([np.zeros(0, np.uint8), *column[~is_new]]) for column in (codes, points)
    )
    return Lists(_offsets(depths), (2 * nodes + branches).astype(np.int32)), is_new


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths)])
