# Recommending: a model's arrays, and one session's query of them.

cdef extern from "blend.h" nogil:
    ctypedef enum blend_status:
        BLENDED, BLEND_NO_MEMORY, BLEND_BAD_LIST
    ctypedef struct shop:
        const search_kernel *kernel
        int64_t count, size, width
        const float *vectors
        const int32_t *neighbours
        const uint16_t *shares
        const uint8_t *learned
        const float *inverse_norms
        const float *trust
        const float *prior
        const float *trending_prior
        const float *popularity
        const float *listed_lift
        const float *log_noise
    ctypedef struct visit:
        int32_t repeats
    ctypedef struct session:
        const int32_t *seen
        visit *visits
        int64_t n_seen, n_visits
    void read_session(const shop *, session *, bint, int64_t, double, float *)
    void c_by_vectors "by_vectors"(const shop *, const session *, bint, float *)
    blend_status c_by_blend "by_blend"(const shop *, const session *, float *, float *)
    blend_status c_complements "complements"(const shop *, int32_t, bint, float *)


cdef int check_blend(blend_status status) except -1:
    if status == BLEND_NO_MEMORY:
        raise MemoryError()
    if status == BLEND_BAD_LIST:
        raise IndexError("a co-visitation names an item that does not exist")
    return 0


@cython.final
cdef class Shop:
    cdef shop shop
    cdef list arrays

    def __cinit__(
        self, const float[:, ::1] vectors not None, const int32_t[:, ::1] neighbours not None,
        const uint16_t[:, ::1] shares not None, const uint8_t[::1] learned not None, const char *instruction_set, *,
        inverse_norms, trust, prior, trending_prior, popularity, listed_lift, log_noise,
    ):
        self.arrays = [vectors, neighbours, shares, learned]
        self.shop.count = vectors.shape[0]
        if not neighbours.shape[0] == shares.shape[0] == learned.shape[0] == vectors.shape[0] or (
            neighbours.shape[1] != shares.shape[1]
        ):
            raise ValueError("each item needs a flag, and a list with a share for each neighbour")
        self.shop = shop(
            kernel_for(instruction_set), vectors.shape[0], vectors.shape[1], shares.shape[1], &vectors[0, 0],
            &neighbours[0, 0], &shares[0, 0], &learned[0], self.kept(inverse_norms), self.kept(trust), self.kept(prior),
            self.kept(trending_prior), self.kept(popularity), self.kept(listed_lift), self.kept(log_noise))

    cdef const float *kept(self, const float[::1] values) except? NULL:
        if values is None or values.shape[0] != self.shop.count:
            raise ValueError("each item needs one number of each kind")
        self.arrays.append(values)
        return &values[0]

    cdef int check_scores(self, Py_ssize_t count) except -1:
        if count != self.shop.count:
            raise ValueError("each item needs one score")
        return 0

    def complements(self, int32_t row, bint blend, float[::1] scores not None):
        cdef blend_status status
        self.check_scores(scores.shape[0])
        if not 0 <= row < self.shop.count:
            raise IndexError(f"{row} is not below {self.shop.count}")
        with nogil:
            status = c_complements(&self.shop, row, blend, &scores[0])
        check_blend(status)


@cython.final
cdef class Query:
    cdef Shop owner
    cdef session session
    cdef const int32_t[::1] rows
    cdef readonly object seen, mean
    cdef readonly bint basket

    def __cinit__(self, Shop owner not None, seen not None, bint basket, int64_t depth, double decay):
        self.owner, self.basket = owner, basket
        self.rows = self.seen = np.sort(seen) if basket else seen
        check_indices(self.rows, owner.shop.count)
        self.session = session(&self.rows[0], <visit *>allocated(self.rows.shape[0] * sizeof(visit)), self.rows.shape[0], 0)
        self.mean = empty(owner.shop.size, float32)
        cdef float[::1] mean = self.mean
        read_session(&owner.shop, &self.session, basket, depth, decay, &mean[0])

    def __dealloc__(self):
        PyMem_Free(self.session.visits)

    def repeats(self):
        return np.array([self.session.visits[at].repeats for at in range(self.session.n_visits)], intp)

    def by_vectors(self, float[::1] scores not None, bint exclude_seen):
        self.owner.check_scores(scores.shape[0])
        with nogil:
            c_by_vectors(&self.owner.shop, &self.session, exclude_seen, &scores[0])

    def by_blend(self, float[::1] scores not None, float[::1] odds):
        cdef blend_status status
        self.owner.check_scores(scores.shape[0])
        if odds is not None and odds.shape[0] != self.session.n_visits:
            raise ValueError("each distinct item needs its odds")
        cdef float *returns = NULL if odds is None else &odds[0]
        with nogil:
            status = c_by_blend(&self.owner.shop, &self.session, returns, &scores[0])
        check_blend(status)
