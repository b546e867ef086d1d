# cython: boundscheck=False, wraparound=False
"""The layer over csrc/search. Bounds are checked here, and the work runs without the GIL."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

import numpy as np

cdef object empty = np.empty, float32 = np.dtype(np.float32), intp = np.dtype(np.intp)


cdef extern from "search.h" nogil:
    enum:
        NO_ROW
    ctypedef struct neighbour:
        int32_t row
    ctypedef struct tree_corpus:
        const int32_t *rows
        const int64_t *offsets
        const float *vectors
        const float *nodes
        const int64_t *path_offsets
        const int32_t *entries
        int64_t n_nodes, n_entries, window
        size_t size
        bint skip_gram, mean
    ctypedef struct search_kernel:
        void (*unit_rows)(const float *, int64_t, size_t, float *) noexcept nogil
        bint (*path_losses)(const tree_corpus *, int64_t, int64_t, int64_t, float *, double *) noexcept nogil
    const search_kernel *kernel_for(const char *instruction_set)
    size_t c_top_rows "top_rows"(const float *, const uint8_t *, int64_t, size_t, neighbour *)
    ctypedef struct batch:
        const float *vectors
        const float *norms
        const int32_t *rows
        neighbour *best
        size_t size, count, k
    bint batch_start(batch *batch, const char *instruction_set, float floor, size_t most_rows)
    void batch_free(batch *batch)
    void batch_scan(batch *batch, const int32_t *queries, int64_t n_queries, const int32_t *rows, int64_t n_rows)
    void batch_sort(batch *batch)


cdef void check_indices(const int32_t[::1] indices, int64_t count) except *:
    cdef Py_ssize_t at
    for at in range(indices.shape[0]):
        if not 0 <= indices[at] < count:
            raise IndexError(f"{indices[at]} is not below {count}")


cdef void *allocated(size_t size) except NULL:
    cdef void *memory = PyMem_Malloc(size)
    if not memory:
        raise MemoryError()
    return memory


def top_rows(const float[::1] scores not None, Py_ssize_t k, const uint8_t[::1] allowed):
    if scores.shape[0] >= NO_ROW or (allowed is not None and allowed.shape[0] != scores.shape[0]):
        raise ValueError("there are too many scores, or not one flag for each")
    k = min(k, scores.shape[0])
    if k <= 0:
        return empty(0, intp)
    cdef const uint8_t *flags = NULL
    if allowed is not None:
        flags = &allowed[0]
    cdef neighbour *best = <neighbour *>allocated(k * sizeof(neighbour))
    cdef Py_ssize_t[::1] rows
    cdef Py_ssize_t at
    try:
        with nogil:
            k = c_top_rows(&scores[0], flags, scores.shape[0], k, best)
        rows = result = empty(k, intp)
        for at in range(k):
            rows[at] = best[at].row
        return result
    finally:
        PyMem_Free(best)


def unit_table(const float[:, ::1] vectors not None, const char *instruction_set):
    result = empty((vectors.shape[0], vectors.shape[1]), float32)
    cdef float[:, ::1] units = result
    with nogil:
        kernel_for(instruction_set).unit_rows(&vectors[0, 0], vectors.shape[0], vectors.shape[1], &units[0, 0])
    return result


@cython.final
cdef class TreeLosses:
    cdef tree_corpus corpus
    cdef const search_kernel *kernel
    cdef object arrays, offsets
    cdef int64_t count

    def __cinit__(
        self, const int32_t[::1] rows not None, const int64_t[::1] offsets not None, const float[:, ::1] vectors not None,
        const float[:, ::1] nodes not None, paths, int64_t window, str model, const char *instruction_set,
    ):
        cdef const int64_t[::1] path_offsets = np.asarray(paths.offsets)
        cdef const int32_t[::1] entries = np.asarray(paths.values)
        self.arrays, self.offsets = (rows, offsets, vectors, nodes, path_offsets, entries), np.asarray(offsets)
        self.count, self.kernel = rows.shape[0], kernel_for(instruction_set)
        if nodes.shape[1] != vectors.shape[1]:
            raise ValueError(f"the tree's nodes have {nodes.shape[1]} values, and the vectors {vectors.shape[1]}")
        if window < 0:
            raise ValueError(f"window cannot be {window}")
        if not offsets.shape[0] or offsets[0] or offsets[offsets.shape[0] - 1] != self.count or (
            np.diff(self.offsets) < 0
        ).any():
            raise ValueError(f"the sentences' offsets must climb from 0 to {self.count}")
        check_indices(rows, min(vectors.shape[0], path_offsets.shape[0] - 1))
        self.corpus = tree_corpus(
            &rows[0], &offsets[0], &vectors[0, 0], &nodes[0, 0], &path_offsets[0], &entries[0], nodes.shape[0],
            entries.shape[0], min(window, self.count), vectors.shape[1], model == "skip-gram", model == "mean")

    def of(self, int64_t begin, int64_t end):
        if not 0 <= begin < end <= self.count:
            raise IndexError(f"there are no words from {begin} to {end}")
        cdef int64_t sentence = self.offsets.searchsorted(begin, "right") - 1
        cdef float[::1] bag = empty(self.corpus.size, float32)
        result = empty(end - begin)
        cdef double[::1] losses = result
        cdef bint valid
        with nogil:
            valid = self.kernel.path_losses(&self.corpus, sentence, begin, end, &bag[0], &losses[0])
        if not valid:
            raise IndexError("a word's path names a node that the tree does not have")
        return result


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
            started = batch_start(&self.state, name, floor, vectors.shape[0])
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


include "_blend.pxi"
