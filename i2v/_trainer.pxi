# The trainer and its samplers.

from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

cdef extern from "train.h" nogil:
    enum: MAX_INSTRUCTION_SETS, TILE_INPUTS, TILE_NEGATIVES
    enum: TABLE_INPUT, TABLE_OUTPUT, TABLE_TREE, TABLE_TAG
    ctypedef enum window_model:
        WINDOW_NONE, WINDOW_SKIP_GRAM, WINDOW_MEAN, WINDOW_SUM, WINDOW_CONCAT
    ctypedef void *tile_kernel
    ctypedef void *blas_dot
    ctypedef void *blas_axpy
    ctypedef struct instruction_set:
        const char *name
        tile_kernel kernel
    ctypedef struct alias_cell:
        pass
    ctypedef struct token_rule:
        int32_t row
        uint32_t keep
    ctypedef struct ragged:
        const int64_t *offsets
        const int32_t *values
    ctypedef struct row_table:
        float *values
        float *squares
        const float *locks
        int64_t n_rows, n_locks, width
        bint frozen
    ctypedef struct training_job:
        const int32_t *tokens
        const int64_t *offsets
        const token_rule *rules
        const int64_t *times
        const uint8_t *baskets
        int64_t n_events, n_sessions, max_span, n_noise
        ragged tags, purchases, paths, features
        const float *feature_weights
        row_table tables[4]
        uint8_t *met
        const alias_cell *noise
        const int32_t *categories
        const int64_t *category_offsets
        const alias_cell *category_noise
        window_model model
        bint tags_predict, shrink_windows, forward_only, wants_loss, skip_repeats
        int32_t dimension, window, reach, negative, max_tags, padding_row
        float category_negative, purchase_weight, decay, content_chance
        tile_kernel kernel
        blas_dot sdot
        blas_axpy saxpy
        int32_t tile_inputs, tile_examples, tag_run, shared_negatives, fresh_negatives, threads, lane_events, round_lanes
    ctypedef struct epoch_plan:
        uint64_t seed
        double start_rate, end_rate
    ctypedef struct tally:
        double loss, pairs
        int64_t events
    ctypedef struct trainer:
        pass

    void list_instruction_sets(instruction_set *)
    uint64_t evenly_at(uint64_t, uint64_t)
    i2v_status alias_build(const double *, const int32_t *, int64_t, alias_cell *)
    int32_t alias_draw(const alias_cell *, int64_t, uint64_t)
    int input_blocks(const training_job *)
    trainer *trainer_create(const training_job *)
    void trainer_free(trainer *)
    i2v_status trainer_run(trainer *, epoch_plan, double, int64_t *, tally *)
    i2v_status trainer_infer(trainer *, epoch_plan, int, double, int64_t *)
    void c_fill_uniform "fill_uniform"(float *, int64_t, int64_t, float, uint64_t, int)

cdef instruction_set instruction_sets[MAX_INSTRUCTION_SETS]
list_instruction_sets(instruction_sets)

cdef tuple instruction_set_names():
    cdef int n = 0
    while instruction_sets[n].name:
        n += 1
    return tuple([instruction_sets[i].name.decode() for i in range(n)])

INSTRUCTION_SETS = instruction_set_names()
WIDEST_ROW = 1 << 20
LARGEST_BAG = 1 << 20
cdef dict window_models = {
    "none": WINDOW_NONE, "skip-gram": WINDOW_SKIP_GRAM, "mean": WINDOW_MEAN, "sum": WINDOW_SUM, "concat": WINDOW_CONCAT
}


def fill_uniform(float[:, ::1] table, int64_t first_row, float scale, uint64_t seed, int threads):
    """Fill the rows from `first_row` on. A value depends on the seed and its place alone."""
    require_threads(threads)
    require(0 <= first_row <= table.shape[0], "the first row lies outside the table")
    cdef int64_t first = first_row * table.shape[1]
    with nogil:
        c_fill_uniform(&table[0, 0] + first, first, table.shape[0] * table.shape[1] - first, scale, seed, threads)


@cython.final
cdef class Sampler:
    """Alias tables: group g draws from rows[offsets[g]:offsets[g + 1]] in proportion to their weights."""

    cdef uint8_t[::1] cells
    cdef int64_t[::1] offsets
    cdef int64_t n_rows

    def __cinit__(self, const double[::1] weights, const int32_t[::1] rows, const int64_t[::1] offsets, int64_t n_rows):
        cdef int64_t group, first
        require(weights.shape[0] == rows.shape[0] and rows.shape[0] < 2**31, "each row needs one weight")
        require(np.all(np.greater(weights, 0)) and np.isfinite(np.sum(weights)), "weights must be positive and finite")
        require_within(rows, 0, n_rows, "sampled rows")
        require_offsets(offsets, rows.shape[0], "group offsets")
        require(offsets.shape[0] > 1 and np.all(np.diff(offsets)), "a sampler needs groups, each with a row")
        self.cells = np.empty(rows.shape[0] * sizeof(alias_cell), np.uint8)
        self.offsets, self.n_rows = np.array(offsets), n_rows
        for group in range(offsets.shape[0] - 1):
            first = offsets[group]
            check(alias_build(&weights[first], &rows[first], offsets[group + 1] - first, self.first_cell() + first))

    cdef alias_cell *first_cell(self) noexcept:
        return <alias_cell *>&self.cells[0]

    def draw(self, Py_ssize_t n, uint64_t seed, Py_ssize_t group=0):
        """n rows of a group, drawn as training draws them."""
        require(0 <= group < self.offsets.shape[0] - 1, "no such group")
        cdef int64_t i, first = self.offsets[group], size = self.offsets[group + 1] - first
        result = np.empty(n, np.int32)
        cdef int32_t[::1] rows = result
        for i in range(n):
            rows[i] = alias_draw(self.first_cell() + first, size, evenly_at(seed, i))
        return result


cdef void *blas_function(str name) except NULL:
    from scipy.linalg import cython_blas

    capsule = cython_blas.__pyx_capi__[name]
    require(b"(int *," in PyCapsule_GetName(capsule), "the classic kernel needs a SciPy whose BLAS takes 32-bit sizes")
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


@cython.final
cdef class Trainer:
    """Borrows the arrays of an i2v.training.Job, laid out as an i2v.training.Layout says, and trains them."""

    cdef training_job job
    cdef trainer *native
    cdef list borrowed  # the views keep their arrays alive and in place
    cdef bint busy

    def __cinit__(self, job, layout):
        self.borrowed = []
        self.take_settings(job, layout)
        cdef int64_t n_rows = len(job.inputs.values), width = input_blocks(&self.job) * <int64_t>self.job.dimension
        if width > WIDEST_ROW:
            raise ValueError(f"an input may have at most {WIDEST_ROW:,} numbers")
        self.take_table(TABLE_INPUT, "input", job.inputs, n_rows, self.job.dimension)
        if self.job.negative:
            self.take_table(TABLE_OUTPUT, "output", job.outputs, n_rows, width)
            self.take_noise(job, n_rows)
        if job.paths is not None:
            self.take_table(TABLE_TREE, "tree", job.tree, 0, width)
            self.job.paths = self.take_lists(job.paths, n_rows, 2 * len(job.tree.values), "paths")
        require(self.job.negative or job.paths is not None, "training needs negatives or a tree")
        self.take_corpus(job, n_rows)
        if job.content is not None:
            self.take_content(job.content, n_rows)
        require(self.job.model != WINDOW_CONCAT or 0 <= self.job.padding_row < n_rows, "no padding row")
        self.native = trainer_create(&self.job)
        check(I2V_OK if self.native else I2V_NO_MEMORY)

    def __dealloc__(self):
        trainer_free(self.native)

    cdef void *borrow(self, array, dtype, int64_t size, str name, bint writable=False) except? NULL:
        if array is None:
            return NULL
        if not (isinstance(array, np.ndarray) and array.dtype == dtype and array.size == size):
            raise ValueError(f"{name} must be a {np.dtype(dtype)} array of {size} values")
        flags = array.flags
        if not (flags.c_contiguous and flags.aligned):
            raise ValueError(f"{name} must be C-contiguous")
        if writable and not flags.writeable:
            raise ValueError(f"{name} is read-only, and cannot be trained")
        view = memoryview(array)
        self.borrowed.append(view)
        return PyMemoryView_GET_BUFFER(view).buf

    cdef int take_settings(self, job, layout) except -1:
        cdef training_job *c = &self.job
        c.model, c.dimension = window_models[job.model], job.inputs.values.shape[1]
        c.window, c.negative, c.padding_row = job.window, job.negative, job.padding_row
        c.tags_predict, c.shrink_windows, c.forward_only = job.tags_predict, job.shrink_windows, job.forward_only
        c.category_negative, c.purchase_weight, c.decay = job.category_negative, job.purchase_weight, job.decay
        c.wants_loss, c.skip_repeats = job.wants_loss, job.skip_repeats
        c.reach, c.max_tags = layout.reach, layout.max_tags
        c.tile_inputs, c.tile_examples, c.tag_run = layout.tile_inputs, layout.tile_examples, layout.tag_run
        c.shared_negatives, c.fresh_negatives = layout.shared_negatives, layout.fresh_negatives
        c.threads, c.lane_events, c.round_lanes = layout.threads, layout.lane_events, layout.round_lanes
        require_threads(c.threads)
        require(c.dimension > 0 and c.negative >= 0 and 0 <= c.reach <= c.window, "a size is out of range")
        if not 0 <= c.max_tags <= LARGEST_BAG - 2 * <int64_t>c.reach:
            raise ValueError(f"a window and its tags may hold at most {LARGEST_BAG:,} rows")
        require(c.model != WINDOW_CONCAT or (c.reach == c.window and input_blocks(c) > 0), "concatenation needs its whole window")
        require(c.model < WINDOW_MEAN or not c.tags_predict, "tags either join a window or predict alone")
        require(0 < c.lane_events <= 1 << 24 and 0 <= c.round_lanes <= MAX_THREADS, "bad lanes")
        require(0 < c.tile_inputs <= TILE_INPUTS and c.tile_examples > 0 and 0 < c.tag_run <= 64, "bad tiles")
        require(0 < c.fresh_negatives <= c.shared_negatives <= TILE_NEGATIVES, "bad negatives")
        require(c.shared_negatives % 4 == 0 and c.shared_negatives % c.fresh_negatives == 0, "bad negatives")
        if job.kernel == "classic":
            c.sdot, c.saxpy = <blas_dot>blas_function("sdot"), <blas_axpy>blas_function("saxpy")
        else:
            c.kernel = instruction_sets[<int>INSTRUCTION_SETS.index(layout.instruction_set)].kernel
        return 0

    cdef int take_table(self, int index, str name, table, int64_t least_rows, int64_t width) except -1:
        cdef row_table *c = &self.job.tables[index]
        shape = np.shape(table.values)
        if len(shape) != 2 or shape[0] < least_rows or shape[1] != width:
            raise ValueError(f"the {name} table must have {least_rows} rows of {width} values, not the shape {shape}")
        c.n_rows, c.width, c.frozen = shape[0], width, table.frozen
        c.values = <float *>self.borrow(table.values, np.float32, c.n_rows * width, f"the {name} table", not c.frozen)
        c.squares = <float *>self.borrow(table.squares, np.float32, c.n_rows, "Adagrad's state", not c.frozen)
        if table.locks is not None:
            c.n_locks = len(table.locks)
            require(0 < c.n_locks < 2**32, "the learning-rate factors are empty or too many")
            c.locks = <float *>self.borrow(table.locks, np.float32, c.n_locks, "the learning-rate factors")
        return 0

    cdef ragged take_lists(self, lists, int64_t count, int64_t bound, str name) except *:
        offsets, values = lists
        require_offsets(offsets, len(values), name)
        require_within(values, 0, bound, name)
        return ragged(
            <int64_t *>self.borrow(offsets, np.int64, count + 1, name),
            <int32_t *>self.borrow(values, np.int32, len(values), name),
        )

    cdef int take_noise(self, job, int64_t n_rows) except -1:
        cdef Sampler noise = job.noise, by_category = job.category_noise
        require(noise is not None and noise.n_rows <= n_rows, "the noise distribution does not fit the table")
        self.job.noise, self.job.n_noise = noise.first_cell(), noise.offsets[1]
        self.borrowed += [noise, by_category]
        if by_category is not None:
            require(by_category.n_rows <= n_rows, "the categories do not fit the table")
            require_within(job.categories, -1, by_category.offsets.shape[0] - 1, "categories")
            self.job.categories = <int32_t *>self.borrow(job.categories, np.int32, n_rows, "categories")
            self.job.category_offsets, self.job.category_noise = &by_category.offsets[0], by_category.first_cell()
        return 0

    cdef int take_corpus(self, job, int64_t n_rows) except -1:
        cdef training_job *c = &self.job
        sessions = job.sessions
        check_corpus(sessions.tokens, sessions.offsets, len(job.rows))
        require_within(job.rows, -1, n_rows, "rows")
        c.n_events, c.n_sessions = len(sessions.tokens), len(sessions.offsets) - 1
        c.tokens = <int32_t *>self.borrow(sessions.tokens, np.int32, c.n_events, "tokens")
        c.offsets = <int64_t *>self.borrow(sessions.offsets, np.int64, c.n_sessions + 1, "offsets")
        rules = np.empty((len(job.rows), 2), np.uint32)
        rules[:, 0], rules[:, 1] = job.rows, np.minimum(np.maximum(job.keep, 0), 1) * np.float64(2**32 - 1)
        c.rules = <token_rule *>self.borrow(rules, np.uint32, rules.size, "rules")
        c.baskets = <uint8_t *>self.borrow(job.baskets, np.bool_, c.n_sessions, "baskets")
        c.met = <uint8_t *>self.borrow(job.met, np.bool_, n_rows, "met", True)
        if sessions.max_span is not None:
            c.times, c.max_span = <int64_t *>self.borrow(sessions.times, np.int64, c.n_events, "times"), sessions.max_span
        if job.purchases is not None:
            c.purchases = self.take_lists(job.purchases, c.n_sessions, n_rows, "purchases")
        if job.tags is not None:
            self.take_table(TABLE_TAG, "tag", job.tag_table, 0, c.dimension)
            c.tags = self.take_lists(job.tags, c.n_sessions, len(job.tag_table.values), "tags")
            require(c.model not in (WINDOW_MEAN, WINDOW_SUM) or np.diff(job.tags[0]).max(initial=0) <= c.max_tags, "too many tags")
        return 0

    cdef int take_content(self, content, int64_t n_rows) except -1:
        cdef training_job *c = &self.job
        require(c.model == WINDOW_SKIP_GRAM and not c.tags.offsets, "content needs skip-gram without tags")
        self.take_table(TABLE_TAG, "feature", content.table, 0, c.dimension)
        c.features = self.take_lists(content.features, n_rows, len(content.table.values), "features")
        require(np.diff(content.features[0]).max() <= c.max_tags, "too many features")
        c.feature_weights = <float *>self.borrow(content.weights, np.float32, len(content.features[1]), "feature weights")
        c.content_chance = content.chance
        return 0

    cdef int begin(self) except -1:
        if self.busy:
            raise RuntimeError("another thread is using this trainer")
        self.busy = True
        return 0

    def run(self, uint64_t seed, double start_rate, double end_rate, double seconds, int64_t position, tuple so_far):
        """Train from an event for about `seconds`. Returns where to go on, and (loss, pairs, events) so far."""
        cdef tally total = tally(so_far[0], so_far[1], so_far[2])
        cdef i2v_status status
        require(0 <= position <= self.job.n_events, "the position lies outside the corpus")
        self.begin()
        with nogil:
            status = trainer_run(self.native, epoch_plan(seed, start_rate, end_rate), seconds, &position, &total)
        self.busy = False
        check(status)
        return position, (total.loss, total.pairs, total.events)

    def infer(self, uint64_t seed, double start_rate, double end_rate, int epochs, double seconds, int64_t session):
        """Learn row s of the tag table from session s alone, from a session on. Returns where to go on."""
        cdef i2v_status status
        require(0 <= session <= self.job.n_sessions <= self.job.tables[TABLE_TAG].n_rows, "each session needs a row")
        require(not self.job.tables[TABLE_TAG].frozen, "the tag table is frozen")
        self.begin()
        with nogil:
            status = trainer_infer(self.native, epoch_plan(seed, start_rate, end_rate), epochs, seconds, &session)
        self.busy = False
        check(status)
        return session
