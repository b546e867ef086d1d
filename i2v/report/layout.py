"""Placing items on a plane so that neighbours lie together."""

import numpy as np

_STEPS = 200
_STRANGERS = 12  # that push each point at each step
_PUSH = 2.0
_BLENDS = 10  # of each hue with its neighbours'


def lay_out(vectors: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Complex places within the unit square, and hues in degrees. `neighbours` is (points, k); -1 is none.

    From the first two principal components, neighbours pull and random points push, as in LargeVis and UMAP.
    The hue is the angle in those components, so that like vectors have like colours.
    """
    rng = np.random.default_rng(0)
    n = len(vectors)
    units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    units -= units.mean(axis=0)
    axes = np.linalg.svd(units[:: 1 + n // 1000], full_matrices=False)[2][:2]
    places = (units @ axes.T) @ np.array([1, 1j])[: len(axes)]
    places = 8 * places / (places.std() + 1e-9) + 1e-3 * np.exp(2j * np.pi * rng.random(n))
    heads, columns = np.nonzero(neighbours >= 0)
    tails = neighbours[heads, columns]
    heads, tails = np.concatenate([heads, tails]), np.concatenate([tails, heads])
    degrees = np.maximum(np.bincount(heads, minlength=n), 1)

    def mean_over_neighbours(values: np.ndarray) -> np.ndarray:
        return (np.bincount(heads, values.real, n) + 1j * np.bincount(heads, values.imag, n)) / degrees

    tints = places
    for _ in range(_BLENDS):
        tints = mean_over_neighbours(tints[tails])
    for rate in np.linspace(2, 0, _STEPS, endpoint=False):
        gaps = places[tails] - places[heads]
        pull = mean_over_neighbours(gaps / (1 + _squared(gaps)))
        gaps = places - places[rng.integers(n, size=(_STRANGERS, n))]
        squares = _squared(gaps)
        push = (gaps / ((0.1 + squares) * (1 + squares))).sum(axis=0)
        places += rate * (pull + _PUSH * push / _STRANGERS**0.5)
    x, y = ((part - part.min()) / (np.ptp(part) + 1e-9) for part in (places.real, places.imag))
    return x + 1j * y, np.degrees(np.angle(tints)) % 360


def _squared(gaps: np.ndarray) -> np.ndarray:
    return gaps.real**2 + gaps.imag**2
