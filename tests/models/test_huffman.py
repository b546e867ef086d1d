import heapq
from itertools import pairwise

import numpy as np
import pytest

from i2v import InputError
from i2v.models import huffman
from i2v.training import Lists


def as_lists(paths):
    return [paths.values[start:end].tolist() for start, end in pairwise(paths.offsets)]


def assert_full_tree(paths):
    """Each node has one way in and two ways out, and each word a leaf of its own."""
    leads_to = {}
    for word, path in enumerate(paths):
        stops = [entry // 2 for entry in path] + [f"word {word}"]
        for entry, stop in zip(["root", *path], stops, strict=True):
            assert leads_to.setdefault(entry, stop) == stop
    assert set(leads_to) == {"root", *range(2 * len(paths) - 2)}
    assert len(set(leads_to.values())) == len(leads_to)


@pytest.mark.parametrize("seed", range(24))
def test_the_tree_is_optimal(seed):
    rng = np.random.default_rng(seed)
    n = seed + 1 if seed < 6 else rng.integers(2, 400)
    counts = [rng.zipf(1.3, n) % 10**9, rng.integers(0, 3, n), 2 ** (np.arange(n) % 40)][seed % 3]
    heap, cost = sorted(counts.tolist()), 0
    while len(heap) > 1:
        heapq.heappush(heap, merged := heapq.heappop(heap) + heapq.heappop(heap))
        cost += merged
    paths = huffman.huffman_paths(counts)
    assert np.diff(paths.offsets) @ counts == cost
    assert_full_tree(as_lists(paths))
    again, is_new = huffman.from_attributes(*huffman.to_attributes(paths).values())
    assert as_lists(again) == as_lists(paths) and not is_new.any()


def test_grafts_keep_old_paths_and_a_shallow_tree():
    rng = np.random.default_rng(0)
    counts = np.array([5])
    paths = huffman.huffman_paths(counts)
    for _ in range(100):
        added, before = rng.integers(1, 6), as_lists(paths)
        counts = np.append(counts, rng.integers(1, 50, added))
        paths = Lists(np.pad(paths.offsets, (0, added), "edge"), paths.values)
        paths = huffman.graft(paths, counts, np.arange(len(counts)) >= len(before))
        after = as_lists(paths)
        assert_full_tree(after)
        changed = [(old, new) for old, new in zip(before, after, strict=False) if old != new]
        assert len(changed) == 1 and changed[0][1][:-1] == changed[0][0]
    assert np.diff(paths.offsets).max() < 20


@pytest.mark.parametrize("bad", [-3, np.nan, -np.inf])
def test_impossible_counts_are_refused(bad):
    with pytest.raises(InputError, match="none negative"):
        huffman.huffman_paths(np.array([bad, bad, 1]))
