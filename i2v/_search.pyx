# cython: boundscheck=False, wraparound=False
"""The running top k of a batch of queries. Bounds are checked here, and the work runs without the GIL."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


cdef extern from "search.h" nogil:
    enum:
        NO_ROW
    ctypedef struct neighbour:
        pass
    ctypedef struct batch:
        const float *vectors
        const float *norms
        const int32_t *rows
        neighbour *best
        size_t size, count, k
    bint batch_start(batch *batch, const char *instruction_set, float floor)
    void batch_free(batch *batch)
    void batch_scan(batch *batch, const int32_t *queries, int64_t n_queries, const int32_t *rows, int64_t n_rows)
    void batch_sort(batch *batch)


cdef void check_indices(const int32_t[::1] indices, int64_t count) except *:
    cdef Py_ssize_t at
    for at in range(indices.shape[0]):
        if not 0 <= indices[at] < count:
            raise IndexError(f"{indices[at]} is not below {count}")


cdef class Batch:
    cdef batch state
    cdef const float[:, ::1] vectors
    cdef const float[::1] norms
    cdef const int32_t[::1] rows
    cdef int32_t[:, :, ::1] best

    def __cinit__(
        self, const float[:, ::1] vectors, const float[::1] norms, const int32_t[::1] rows, Py_ssize_t k,
        float floor, bytes instruction_set,
    ):
        if norms.shape[0] != vectors.shape[0] or min(k, rows.shape[0], vectors.shape[1]) < 1:
            raise ValueError("a batch needs a norm for each vector, and at least one query, place and dimension")
        check_indices(rows, vectors.shape[0])
        self.vectors, self.norms, self.rows = vectors, norms, rows
        self.best = np.empty((rows.shape[0], k, 2), np.int32)
        self.state.vectors, self.state.norms, self.state.rows = &vectors[0, 0], &norms[0], &rows[0]
        self.state.best = <neighbour *>&self.best[0, 0, 0]
        self.state.size, self.state.count, self.state.k = vectors.shape[1], rows.shape[0], k
        cdef const char *name = instruction_set
        cdef bint started
        with nogil:
            started = batch_start(&self.state, name, floor)
        if not started:
            raise MemoryError()

    def __dealloc__(self):
        batch_free(&self.state)

    def scan(self, const int32_t[::1] queries, const int32_t[::1] rows):
        check_indices(queries, self.rows.shape[0])
        check_indices(rows, self.vectors.shape[0])
        if queries.shape[0] and rows.shape[0]:
            with nogil:
                batch_scan(&self.state, &queries[0], queries.shape[0], &rows[0], rows.shape[0])

    def finish(self):
        with nogil:
            batch_sort(&self.state)
        best = np.asarray(self.best)
        return np.where(best[:, :, 1] == NO_ROW, -1, best[:, :, 1]), best[:, :, 0].view(np.float32).copy()
