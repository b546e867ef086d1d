# The items closest in content.

cdef extern from "content.h" nogil:
    enum: MAX_CLOSEST
    ctypedef struct neighbour:
        pass
    ctypedef struct sparse_rows:
        const int64_t *offsets
        const int32_t *columns
        const float *values
        int64_t count
    ctypedef struct content_search:
        sparse_rows queries, items, holders
        neighbour *best
        int k, threads
    i2v_status c_closest_by_content "closest_by_content"(const content_search *)

cdef enum:
    QUERIES_AT_ONCE = 2048  # for each thread, between two looks at Ctrl-C


cdef sparse_rows take_sparse(matrix, int64_t n_columns, list borrowed) except *:
    cdef const int64_t[::1] offsets = matrix.indptr.astype(np.int64, copy=False)
    cdef const int32_t[::1] columns = matrix.indices.astype(np.int32, copy=False)
    cdef const float[::1] values = matrix.data
    require_offsets(offsets, columns.shape[0], "offsets")
    require_within(columns, 0, n_columns, "columns")
    require(values.shape[0] == columns.shape[0], "each column needs a value")
    borrowed += [offsets, columns, values]
    return sparse_rows(&offsets[0], &columns[0], &values[0], offsets.shape[0] - 1)


def closest_by_content(queries, items, holders, int k, int threads):
    """The int32 rows of `items` with the highest dot product with each query, and those float32 products.

    All three are SciPy's compressed rows of positive float32, and `holders` is the transpose of `items`.
    """
    cdef content_search search
    cdef i2v_status status
    cdef list borrowed = []
    require_threads(threads)
    require(0 < k <= MAX_CLOSEST, "k is out of range")
    search.items = take_sparse(items, len(holders.indptr) - 1, borrowed)
    search.holders = take_sparse(holders, search.items.count, borrowed)
    search.queries = take_sparse(queries, search.holders.count, borrowed)
    cdef int64_t left = search.queries.count
    result = np.zeros((left, k, 2), np.int32)
    cdef int32_t[:, :, ::1] best = result
    search.best, search.k, search.threads = <neighbour *>&best[0, 0, 0], k, min(threads, 1 + left // 64)
    while left:
        search.queries.count = min(left, QUERIES_AT_ONCE * threads)
        with nogil:
            status = c_closest_by_content(&search)
        check(status)
        PyErr_CheckSignals()
        left -= search.queries.count
        search.queries.offsets += search.queries.count
        search.best += search.queries.count * k
    return result[:, :, 1], result.view(np.float32)[:, :, 0]
