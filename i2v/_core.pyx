# cython: boundscheck=False, wraparound=False, cdivision=True
"""The thin layer over csrc. Every array is checked here, once, before C sees it."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

import numpy as np

from i2v.errors import InputError


cdef extern from "common.h":
    ctypedef enum i2v_status:
        I2V_OK, I2V_NO_MEMORY, I2V_TOO_MANY_KEYS, I2V_DUPLICATE_KEY

cdef extern from "parallel.h":
    enum: MAX_THREADS

THREAD_LIMIT = MAX_THREADS


cdef int check(i2v_status status) except -1:
    if status == I2V_NO_MEMORY:
        raise MemoryError("i2v could not allocate its working memory")
    if status == I2V_TOO_MANY_KEYS:
        raise InputError("there are more than 2,147,483,000 distinct keys, which is the limit")
    if status == I2V_DUPLICATE_KEY:
        raise InputError("a key occurs twice in a list of distinct keys")
    return 0


cdef int require(bint condition, str message) except -1:
    if not condition:
        raise ValueError(message)
    return 0


cdef int require_threads(int threads) except -1:
    return require(1 <= threads <= MAX_THREADS, "the number of threads is out of range")


cdef int require_within(const int32_t[::1] values, int64_t low, int64_t high, str name) except -1:
    """Every value lies in [low, high)."""
    cdef int32_t least = 2147483647, most = -2147483647
    cdef Py_ssize_t i
    with nogil:
        for i in range(values.shape[0]):
            least, most = min(least, values[i]), max(most, values[i])
    if values.shape[0] and (least < low or most >= high):
        raise ValueError(f"{name} must lie in [{low}, {high}), but range from {least} to {most}")
    return 0


cdef int require_offsets(const int64_t[::1] offsets, int64_t total, str name) except -1:
    """The offsets climb from 0 to total."""
    cdef Py_ssize_t i, n = offsets.shape[0]
    cdef bint valid = n > 0 and offsets[0] == 0 and offsets[n - 1] == total
    with nogil:
        for i in range(1, n):
            valid &= offsets[i - 1] <= offsets[i]
    if not valid:
        raise ValueError(f"{name} must climb from 0 to {total}")
    return 0


include "_keys.pxi"
include "_trainer.pxi"
include "_covisits.pxi"
include "_merge.pxi"
include "_content.pxi"
