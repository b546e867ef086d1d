# Co-visitation lists.

cdef extern from "covisits.h" nogil:
    enum: MAX_COVISITS
    ctypedef struct covisit_lists:
        int32_t *neighbours
        uint16_t *shares
        float *totals
        int64_t width
    ctypedef struct covisit_corpus:
        const int32_t *tokens
        const int64_t *offsets
        const uint8_t *baskets
        const int64_t *times
        int64_t n_sessions, max_span
        const int32_t *rows
        const int64_t *counts
        int64_t n_tokens
        float backward
        int threads
    i2v_status c_count_covisits "count_covisits"(const covisit_corpus *, covisit_lists, int64_t *)
    void c_mean_of_neighbours "mean_of_neighbours"(
        covisit_lists, int64_t, const float *, const float *, int64_t, float *, int)

LONGEST_COVISIT_LIST = MAX_COVISITS


def count_covisits(sessions, const int32_t[::1] rows, int64_t n_rows, baskets, float backward, int width, int threads):
    """Each row's strongest co-visitations: int32 neighbours and uint16 shares (n_rows, width), and float32 totals."""
    cdef const int32_t[::1] tokens = sessions.tokens
    cdef const int64_t[::1] offsets = sessions.offsets, counts = sessions.counts, times
    cdef const uint8_t[::1] basket_view
    cdef int64_t token = 0
    cdef i2v_status status
    require_threads(threads)
    require(0 < width <= MAX_COVISITS and 0 <= backward <= 1 and counts.shape[0] == rows.shape[0], "bad settings")
    require_within(rows, -1, n_rows, "rows")
    check_corpus(tokens, offsets, rows.shape[0])
    cdef covisit_corpus corpus = covisit_corpus(
        &tokens[0], &offsets[0], NULL, NULL, offsets.shape[0] - 1, 0, &rows[0], &counts[0], rows.shape[0], backward,
        min(threads, 1 + tokens.shape[0] // 65536))
    if baskets is not None:
        basket_view = baskets.view(np.uint8)
        require(basket_view.shape[0] == corpus.n_sessions, "each session needs a basket flag")
        corpus.baskets = &basket_view[0]
    if sessions.max_span is not None and sessions.times is not None:
        times = sessions.times
        require(times.shape[0] == tokens.shape[0], "each event needs a time")
        corpus.times, corpus.max_span = &times[0], sessions.max_span
    result = np.zeros((n_rows, width), np.int32), np.zeros((n_rows, width), np.uint16), np.zeros(n_rows, np.float32)
    cdef int32_t[:, ::1] neighbours = result[0]
    cdef uint16_t[:, ::1] shares = result[1]
    cdef float[::1] totals = result[2]
    while token < corpus.n_tokens:
        with nogil:
            status = c_count_covisits(&corpus, covisit_lists(&neighbours[0, 0], &shares[0, 0], &totals[0], width), &token)
        check(status)
        PyErr_CheckSignals()
    return result


def mean_of_neighbours(
    const int32_t[:, ::1] neighbours, const uint16_t[:, ::1] shares, const float[:, ::1] vectors,
    const float[::1] scales, int threads,
):
    """For each list, the mean of its neighbours' vectors times their scales, weighted by the shares."""
    cdef Py_ssize_t n = neighbours.shape[0], width = neighbours.shape[1]
    require_threads(threads)
    require(shares.shape[0] == n and shares.shape[1] == width and scales.shape[0] == vectors.shape[0], "shapes differ")
    require_within(np.ravel(neighbours), 0, vectors.shape[0], "neighbours")
    result = np.empty((n, vectors.shape[1]), np.float32)
    cdef float[:, ::1] out = result
    cdef covisit_lists lists = covisit_lists(<int32_t *>&neighbours[0, 0], <uint16_t *>&shares[0, 0], NULL, width)
    with nogil:
        c_mean_of_neighbours(lists, n, &vectors[0, 0], &scales[0], vectors.shape[1], &out[0, 0], threads)
    return result
