# The changes that the replicas of a cluster exchange: uint8 arrays with a record in each row.

cdef extern from "changes.h" nogil:
    ctypedef struct change_list:
        const char *next
        const char *end
    size_t change_bytes(size_t)
    int64_t c_pack_changes "pack_changes"(const row_table *, const row_table *, int64_t, int64_t, char *)
    int64_t c_merge_changes "merge_changes"(change_list *, int, const row_table *, char *)
    void c_apply_changes "apply_changes"(change_list, const row_table *, const row_table *)


cdef row_table view_of(table) except *:
    """The caller keeps the Table alive."""
    cdef float[:, ::1] values = table.values
    cdef float[::1] squares
    cdef row_table view = row_table(&values[0, 0], NULL, NULL, values.shape[0], 0, values.shape[1], False)
    if table.squares is not None:
        squares = table.squares
        require(squares.shape[0] == values.shape[0], "each row needs Adagrad's state")
        view.squares = &squares[0]
    return view


cdef int take_replicas(start, trained, row_table *views) except -1:
    require(start.values.shape == trained.values.shape, "the tables differ in shape")
    require((start.squares is None) == (trained.squares is None), "the tables differ in their optimiser")
    require(not np.may_share_memory(start.values, trained.values), "the tables overlap")
    views[0], views[1] = view_of(start), view_of(trained)
    return 0


cdef change_list take_changes(changes, const row_table *table) except *:
    cdef const uint8_t[:, ::1] records = changes
    cdef const char *first = <const char *>&records[0, 0]
    require(<size_t>records.shape[1] == change_bytes(table.width), "the changes are of another width")
    require_within(changes[:, :4].flatten().view(np.int32), 0, table.n_rows, "changed rows")
    return change_list(first, first + records.shape[0] * records.shape[1])


cdef object first_records(records, int64_t n):
    check(I2V_OK if n >= 0 else I2V_NO_MEMORY)
    records.resize((n, records.shape[1]), refcheck=False)
    return records


def pack_changes(start, trained, int64_t first, int64_t end):
    """How the rows from `first` to `end` differ between two Tables."""
    cdef row_table views[2]
    cdef int64_t n
    take_replicas(start, trained, views)
    require(0 <= first <= end <= views[0].n_rows, "the rows lie outside the table")
    records = np.empty((end - first, change_bytes(views[0].width)), np.uint8)
    cdef char *out = <char *><size_t>records.ctypes.data
    with nogil:
        n = c_pack_changes(&views[0], &views[1], first, end, out)
    return first_records(records, n)


def merge_changes(list lists, start):
    """One change for each row of the Table `start` that any of the lists names."""
    cdef change_list views[MAX_THREADS]
    cdef row_table table = view_of(start)
    cdef int i, n_lists = len(lists)
    cdef int64_t n
    require(0 < n_lists <= MAX_THREADS, "the number of lists is out of range")
    for i in range(n_lists):
        views[i] = take_changes(lists[i], &table)
    records = np.empty((sum(map(len, lists)), change_bytes(table.width)), np.uint8)
    cdef char *out = <char *><size_t>records.ctypes.data
    with nogil:
        n = c_merge_changes(views, n_lists, &table, out)
    return first_records(records, n)


def apply_changes(changes, start, trained):
    """Move rows of the Table `start`, and set the same rows of `trained` equal to them."""
    cdef row_table views[2]
    take_replicas(start, trained, views)
    cdef change_list view = take_changes(changes, &views[0])
    with nogil:
        c_apply_changes(view, &views[0], &views[1])
