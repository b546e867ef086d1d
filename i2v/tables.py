"""Allocating the tables of vectors."""

import math

import numpy as np
from numpy.typing import DTypeLike

ALIGNMENT = 64  # a row that starts on a cache line touches one line fewer
_PAGE = 4096  # and in a table that starts on a page, fewer rows span two


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros that start on a cache line. NumPy asks Linux for huge pages, which random rows need."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    boundary = _PAGE if size > 64 * _PAGE else ALIGNMENT
    memory = np.zeros(size + boundary, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % boundary)
