# cython: boundscheck=False, wraparound=False
"""Blocks of word2vec text, converted without the GIL. Rows that the C code declines are left to the caller."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr

import numpy as np


cdef extern from "decimal.h" nogil:
    enum:
        VALUE_BYTES
        SPARE_BYTES
    int64_t format_values(const float *values, int64_t count, bint fixed, char *text)
    bint parse_values(const char *text, const char *end, int64_t count, bint exact, double *values)


def format_rows(const float[:, ::1] rows, bint fixed):
    cdef int64_t count = rows.shape[0], size = rows.shape[1], row
    cdef uint8_t[:, ::1] text = np.empty((count, size * VALUE_BYTES + SPARE_BYTES), np.uint8)
    cdef int64_t[::1] lengths = np.empty(count, np.int64)
    with nogil:
        for row in range(count):
            lengths[row] = format_values(&rows[row, 0], size, fixed, <char *>&text[row, 0])
    return [(<char *>&text[row, 0])[: lengths[row]] if lengths[row] >= 0 else None for row in range(count)]


def parse_lines(bytes block, double[:, ::1] values, bint exact):
    cdef const char *text = block
    cdef const char *at = text
    cdef const char *stop = text + len(block)
    cdef const char *end
    cdef const char *space
    cdef int64_t count = values.shape[0], line
    cdef int64_t[:, ::1] spans = np.zeros((count, 3), np.int64)  # start, end, whether it is parsed
    with nogil:
        for line in range(count):
            end = <const char *>memchr(at, c"\n", stop - at)
            if end == NULL:
                raise ValueError("the block has fewer lines than the table has rows")
            space = <const char *>memchr(at, c" ", end - at)
            if space != NULL and space != at:
                spans[line, 2] = parse_values(space, end, values.shape[1], exact, &values[line, 0])
            spans[line, 0] = at - text
            spans[line, 1] = (space if spans[line, 2] else end) - text
            at = end + 1
    declined = [line for line in range(count) if not spans[line, 2]]
    return [text[spans[line, 0] : spans[line, 1]] for line in range(count)], declined
