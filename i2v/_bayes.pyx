# cython: boundscheck=False, wraparound=False, cdivision=True
"""The thin layer over csrc/bayes. Every array is checked here, and the work runs without the GIL."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

import numpy as np


cdef extern from "parallel.h":
    enum: MAX_THREADS

cdef extern from "bayes.h" nogil:
    enum: C_ROW_STEP "ROW_STEP"
    enum: C_WIDEST_POSTERIOR "WIDEST_POSTERIOR"
    enum: C_WIDEST_WINDOW "WIDEST_WINDOW"
    ctypedef struct alias_cell:
        pass
    ctypedef struct pair:
        pass
    ctypedef struct bayes_kernel:
        pass
    ctypedef struct pair_source:
        const int32_t *tokens
        const int32_t *rows
        const float *keep
        const int64_t *offsets
        const int64_t *times
        const uint8_t *baskets
        int64_t n_sessions, n_rows, max_span
        int32_t window
        uint64_t seed
    ctypedef struct slot_owners:
        const int64_t *starts
    ctypedef struct pair_sampler:
        pair_source source
        slot_owners owners
        uint64_t side
        float negative_weight
    ctypedef struct half_sweep:
        float *own
        const float *other
        const int64_t *offsets
        const pair *pairs
        double *fit
        double *divergence
        int64_t first, n
        size_t size, width
        float precision, relaxation
        int steps
    ctypedef struct paragraph_model:
        const float *words
        const float *contexts
        const float *keep
        const alias_cell *noise
        int64_t n_rows, n_noise
        size_t size, width
        uint64_t seed
        int32_t window, negative, iterations
        float precision
    ctypedef struct posterior:
        float *mean
        float *variance
        double *entropy
        int64_t *known

    int alias_build(const double *, const int32_t *, int64_t, alias_cell *)
    bint sampler_index(pair_sampler *)
    void sampler_free(pair_sampler *)
    void sampler_measure(const pair_sampler *, int64_t, int64_t, int64_t *, double *, int)
    bint sampler_match(pair_sampler *)
    bint sampler_list(const pair_sampler *, int64_t, int64_t, int64_t *, pair *, int)
    const bayes_kernel *bayes_kernel_for(const char *)
    bint run_half_sweep(const bayes_kernel *, const half_sweep *, int)
    bint infer_documents(
        const bayes_kernel *, const paragraph_model *, const int32_t *, const int64_t *, const int32_t *, int64_t,
        posterior, int,
    )

ROW_STEP, WIDEST_POSTERIOR, WIDEST_WINDOW = C_ROW_STEP, C_WIDEST_POSTERIOR, C_WIDEST_WINDOW
PAIR = np.dtype([("row", np.int32), ("positive", np.float32), ("negative", np.float32)])


cdef int expect(bint condition, str what) except -1:
    if not condition:
        raise ValueError(f"expected {what}")
    return 0


cdef int allocated(bint succeeded) except -1:
    if not succeeded:
        raise MemoryError("i2v could not allocate its working memory")
    return 0


cdef int expect_threads(int threads) except -1:
    return expect(1 <= threads <= MAX_THREADS, "a number of threads within the limit")


cdef int expect_rows(sessions, const int32_t[::1] rows, int64_t n_rows) except -1:
    """Sessions have checked their own tokens and offsets."""
    values = np.asarray(rows)
    expect(len(values) == len(sessions.keys), "a row for each token")
    return expect(values.min(initial=0) >= -1 and values.max(initial=-1) < n_rows, "rows within the tables")


cdef int expect_width(size_t size, size_t width) except -1:
    return expect(0 < size <= width <= C_WIDEST_POSTERIOR and width % C_ROW_STEP == 0, "padded rows within the limit")


@cython.final
cdef class Pairs:
    cdef readonly int64_t first, end, n_rows
    cdef const int64_t[::1] starts
    cdef const uint8_t[::1] data

    def __len__(self):
        return self.data.shape[0] // sizeof(pair)

    def arrays(self):
        return np.array(self.starts), np.array(self.data).view(PAIR)

    def update(
        self, float[:, :, ::1] own, const float[:, :, ::1] other, size_t size, float precision, int steps,
        float relaxation, double[::1] fit, double[::1] divergence, int threads, bytes instruction_set,
    ):
        expect_threads(threads), expect_width(size, own.shape[2])
        expect(own.shape[0] == other.shape[0] == fit.shape[0] == divergence.shape[0] == self.n_rows, "every row")
        expect(own.shape[1] == other.shape[1] == 2 and own.shape[2] == other.shape[2], "means and variances")
        cdef half_sweep sweep = half_sweep(
            &own[0, 0, 0], &other[0, 0, 0], &self.starts[0], <const pair *>&self.data[0], &fit[self.first],
            &divergence[self.first], self.first, self.end - self.first, size, own.shape[2], precision, relaxation, steps,
        )
        cdef const bayes_kernel *kernel = bayes_kernel_for(instruction_set)
        cdef bint succeeded
        with nogil:
            succeeded = run_half_sweep(kernel, &sweep, threads)
        allocated(succeeded)


@cython.final
cdef class PairSampler:
    cdef pair_sampler state
    cdef int threads
    cdef int64_t measured
    cdef int64_t[::1] counts
    cdef double[::1] weights
    cdef const int64_t[::1] starts

    def __cinit__(
        self, sessions, const int32_t[::1] rows, const float[::1] keep, int64_t n_rows, int window,
        const uint8_t[::1] baskets, uint64_t seed, int threads,
    ):
        cdef const int32_t[::1] tokens = sessions.tokens
        cdef const int64_t[::1] offsets = sessions.offsets
        cdef const int64_t[::1] times = None if sessions.max_span is None else sessions.times
        expect_threads(threads), expect_rows(sessions, rows, n_rows)
        expect(keep.shape[0] == rows.shape[0] and n_rows > 0, "a chance for each token")
        expect(baskets is None or baskets.shape[0] == len(sessions), "a flag for each session")
        expect(1 <= window <= C_WIDEST_WINDOW, "a window within the limit")
        self.counts, self.weights, self.starts = np.zeros(n_rows, np.int64), np.zeros(n_rows), None
        self.threads = threads
        self.state.source = pair_source(
            &tokens[0], &rows[0], &keep[0], &offsets[0], NULL, NULL, len(sessions), n_rows, 0, window, seed
        )
        if times is not None:
            self.state.source.times, self.state.source.max_span = &times[0], sessions.max_span
        if baskets is not None:
            self.state.source.baskets = &baskets[0]
        cdef bint succeeded
        with nogil:
            succeeded = sampler_index(&self.state)  # the last to read the source's arrays
        allocated(succeeded)

    def __dealloc__(self):
        sampler_free(&self.state)

    def measure(self, int64_t end):
        expect(self.measured <= end <= self.counts.shape[0], "further rows")
        with nogil:
            sampler_measure(&self.state, self.measured, end, &self.counts[0], &self.weights[0], self.threads)
        self.measured = end
        return np.asarray(self.weights)

    def match(self, starts, uint64_t side, float weight):
        starts = np.array(starts, np.int64)
        expect(self.starts is None and self.measured == self.counts.shape[0], "one matching, after measuring")
        expect(starts.shape == (self.measured + 1,) and side < 1 << 31, "a start for each row")
        slots = np.diff(starts)
        expect(slots.min() >= 0 and starts[0] == 0 and starts[self.measured] == side * side, "side * side slots")
        cdef const int64_t[::1] checked = starts
        self.state.owners.starts = &checked[0]
        self.state.side, self.state.negative_weight = side, weight
        allocated(sampler_match(&self.state))
        self.starts, self.counts = checked, np.minimum(2 * slots + self.counts, self.measured)
        return np.array(self.counts)

    def pairs(self, int64_t first, int64_t end):
        expect(self.starts is not None and 0 <= first < end <= self.measured, "rows of a matched sample")
        cdef int64_t[::1] offsets = np.concatenate([[0], np.cumsum(self.counts[first:end])])
        data = np.empty(offsets[end - first] * sizeof(pair), np.uint8)
        cdef uint8_t[::1] room = data
        cdef bint succeeded
        with nogil:
            succeeded = sampler_list(&self.state, first, end - first, &offsets[0], <pair *>&room[0], self.threads)
        allocated(succeeded)
        room = None
        data.resize(offsets[end - first] * sizeof(pair), refcheck=False)
        cdef Pairs result = Pairs()
        result.first, result.end, result.n_rows, result.starts, result.data = first, end, self.measured, offsets, data
        return result


@cython.final
cdef class Paragraphs:
    cdef paragraph_model model
    cdef object borrowed

    def __cinit__(
        self, const float[:, ::1] words, const float[:, ::1] contexts, size_t size, const float[::1] keep,
        const double[::1] noise, int window, int negative, float precision, uint64_t seed,
    ):
        expect_width(size, words.shape[1])
        expect(words.shape[0] == contexts.shape[0] == keep.shape[0] == noise.shape[0], "every row")
        expect(words.shape[1] == contexts.shape[1], "tables of one width")
        expect(1 <= window <= C_WIDEST_WINDOW and negative >= 0 and precision > 0, "settings within their limits")
        expect(0 <= np.min(keep) and np.max(keep) <= 1, "weights from 0 to 1")
        expect(np.min(noise) >= 0 and 0 < np.sum(noise) < np.inf, "a distribution of negatives")
        cdef const int32_t[::1] rows = np.flatnonzero(noise).astype(np.int32)
        cdef const double[::1] weights = np.take(noise, rows)
        cdef uint8_t[::1] cells = np.empty(rows.shape[0] * sizeof(alias_cell), np.uint8)
        allocated(alias_build(&weights[0], &rows[0], rows.shape[0], <alias_cell *>&cells[0]) == 0)
        self.borrowed = words, contexts, keep, cells
        self.model = paragraph_model(
            &words[0, 0], &contexts[0, 0], &keep[0], <alias_cell *>&cells[0], words.shape[0], rows.shape[0], size,
            words.shape[1], seed, window, negative, 0, precision,
        )

    def infer(
        self, sessions, const int32_t[::1] rows, int64_t first, into, int iterations, int threads, bytes instruction_set
    ):
        cdef float[:, ::1] mean = into.mean, variance = into.variance
        cdef double[::1] entropy = into.entropy
        cdef int64_t[::1] known = into.known
        cdef const int32_t[::1] tokens = sessions.tokens
        cdef const int64_t[::1] offsets = sessions.offsets
        cdef int64_t n = entropy.shape[0]
        expect_threads(threads), expect_rows(sessions, rows, self.model.n_rows)
        expect(0 <= first <= len(sessions) - n and iterations > 0, "documents of these sessions, and an iteration")
        expect(mean.shape[0] == variance.shape[0] == known.shape[0] == n, "room for each document")
        expect(<size_t>mean.shape[1] == <size_t>variance.shape[1] == self.model.size, "room for each number")
        cdef paragraph_model model = self.model
        model.iterations = iterations
        cdef posterior results = posterior(&mean[0, 0], &variance[0, 0], &entropy[0], &known[0])
        cdef const bayes_kernel *kernel = bayes_kernel_for(instruction_set)
        cdef bint succeeded
        with nogil:
            succeeded = infer_documents(kernel, &model, &tokens[0], &offsets[first], &rows[0], n, results, threads)
        allocated(succeeded)
