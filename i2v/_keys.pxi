# The key table, and the ways into it: text, Python objects and Arrow buffers.

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_GET_SIZE
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.string cimport memcpy

# Cython 3.0 does not declare that these can fail.
cdef extern from "Python.h":
    int PyByteArray_Resize(object, Py_ssize_t) except -1
    const char *PyUnicode_AsUTF8AndSize(object, Py_ssize_t *) except NULL

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void *) nogil

cdef extern from "keys.h" nogil:
    enum: KEY_BATCH
    ctypedef struct key_span:
        const char *text
        size_t length
    ctypedef struct key_table:
        char *bytes
        int64_t *offsets
        int64_t count, indexed
    void keys_free(key_table *)
    i2v_status keys_append(key_table *, key_span)
    i2v_status keys_index(key_table *)
    void keys_find(const key_table *, const key_span *, int, const char *, int32_t *)
    i2v_status keys_intern(key_table *, const key_span *, int, const char *, int32_t *)
    key_span key_at(const key_table *, int64_t)

cdef extern from "tokenise.h" nogil:
    ctypedef struct tokenised:
        int32_t *ids
        int64_t *line_ends
        int64_t n_ids, n_lines, consumed
    i2v_status c_tokenise "tokenise"(key_table *, const char *, int64_t, char, bint, int, tokenised *)

cdef extern from "count.h" nogil:
    void c_count_tokens "count_tokens"(const int32_t *, int64_t, int64_t *)
    i2v_status c_count_support "count_support"(
        const int32_t *, const int64_t *, int64_t, const int32_t *, int64_t, int64_t *)

# An integer key is stored as this byte, which UTF-8 never uses, and its decimal digits.
cdef enum:
    INTEGER_TAG = 0xFF

# Long counts stop this often to answer Ctrl-C.
cdef int64_t EVENTS_AT_ONCE = 1 << 25

INTEGER_PREFIX = bytes([INTEGER_TAG])
cdef object numpy_integer = np.integer


@cython.final
cdef class KeyBuffer:
    """Python keys spelled as bytes, end to end."""

    cdef bytearray _data, _offsets
    cdef int64_t size, count

    def __cinit__(self):
        self._data, self._offsets = bytearray(64), bytearray(64)

    def __len__(self):
        return self.count

    cdef int push(self, const char *text, Py_ssize_t length) except -1:
        if self.size + length > PyByteArray_GET_SIZE(self._data):
            PyByteArray_Resize(self._data, 2 * (self.size + length))
        if 8 * (self.count + 2) > PyByteArray_GET_SIZE(self._offsets):
            PyByteArray_Resize(self._offsets, 16 * (self.count + 2))
        memcpy(PyByteArray_AS_STRING(self._data) + self.size, text, length)
        self.size += length
        self.count += 1
        (<int64_t *>PyByteArray_AS_STRING(self._offsets))[self.count] = self.size
        return 0

    cdef int push_integer(self, key) except -1:
        cdef int overflow, at = 24
        cdef char digits[24]
        cdef long long value = PyLong_AsLongLongAndOverflow(key, &overflow)
        cdef uint64_t rest = -<uint64_t>value if value < 0 else <uint64_t>value
        if overflow:
            try:
                spelled = INTEGER_PREFIX + b"%d" % key
            except ValueError:
                raise TypeError("an integer key has more digits than Python converts to text") from None
            return self.push(spelled, len(spelled))
        while rest or at == 24:
            at -= 1
            digits[at] = c'0' + rest % 10
            rest //= 10
        if value < 0:
            at -= 1
            digits[at] = c'-'
        digits[at - 1] = <char>INTEGER_TAG
        return self.push(digits + at - 1, 25 - at)

    cpdef int64_t extend(self, keys) except -1:
        """Append the keys, and return how many the buffer holds."""
        cdef Py_ssize_t length
        cdef const char *text
        if type(keys) is list:
            prefetch_keys(keys)
        for key in keys.tolist() if hasattr_tolist(keys) else keys:
            if isinstance(key, str):
                text = PyUnicode_AsUTF8AndSize(key, &length)
                self.push(text, length)
            elif isinstance(key, (int, numpy_integer)) and not isinstance(key, bool):
                self.push_integer(key)
            else:
                raise TypeError(f"a key must be a string or an integer, not {type(key).__name__} ({key!r:.60})")
        return self.count

    def fill(self, sequences, list ends, int64_t limit):
        """Append key sequences from an iterator until `limit` keys are held, noting in `ends` where each ends.

        Returns whether the iterator may have more, and what was wrong with a sequence, if anything.
        """
        for keys in sequences:
            if type(keys) is not list and isinstance(keys, (str, bytes, set, frozenset)):
                return False, f"expected a list of keys, not {type(keys).__name__} ({keys!r:.60})"
            try:
                ends.append(self.extend(keys))
            except (TypeError, UnicodeEncodeError) as error:
                return False, str(error)
            if self.count + len(ends) >= limit:
                return True, None
        return False, None

    def buffers(self):
        return np.frombuffer(self._data, np.uint8, self.size), np.frombuffer(self._offsets, np.int64, self.count + 1)


cdef inline void prefetch_keys(list keys) noexcept:
    """A large corpus's strings lie all over memory, and waiting for each in turn takes most of the time."""
    cdef Py_ssize_t i
    for i in range(min(len(keys), <Py_ssize_t>KEY_BATCH)):
        prefetch(PyList_GET_ITEM(keys, i))
        prefetch(<const char *>PyList_GET_ITEM(keys, i) + 56)  # a short string's text


cdef inline bint hasattr_tolist(keys):
    return type(keys) is not list and type(keys) is not tuple and hasattr(keys, "tolist")


cdef object decoded(key_span key):
    if key.length and <uint8_t>key.text[0] == INTEGER_TAG:
        return int(key.text[1:key.length])
    return PyUnicode_DecodeUTF8(key.text, key.length, NULL)


cdef bint is_well_spelled(key_span key) except -1:
    """Whether KeyBuffer would spell some key like this."""
    cdef size_t at, first
    cdef uint8_t bits = 0
    if key.length and <uint8_t>key.text[0] == INTEGER_TAG:
        first = 1 + (key.length > 1 and key.text[1] == c'-')
        for at in range(first, key.length):
            bits |= not c'0' <= key.text[at] <= c'9'
        if bits or first == key.length or (key.text[first] == c'0' and key.length > 2):
            return False
        bits = 0x80 * (key.length > 100)  # Python limits the digits of an integer
    else:
        for at in range(key.length):
            bits |= key.text[at]
    if bits & 0x80:
        try:
            decoded(key)
        except ValueError:
            return False
    return True


@cython.final
cdef class KeyTable:
    """Byte strings numbered in order of arrival. Only `tokenise` releases the GIL, and it locks others out."""

    cdef key_table table
    cdef bint busy

    def __dealloc__(self):
        keys_free(&self.table)

    def __len__(self):
        return self.table.count

    cdef int require_idle(self) except -1:
        if self.busy:
            raise RuntimeError("another thread is adding to this key table")
        return 0

    def append(self, const uint8_t[::1] data, const int64_t[::1] offsets):
        """Store keys that are known to be new. A duplicate is reported by the next look-up."""
        cdef Py_ssize_t i
        cdef key_span key
        require_offsets(offsets, data.shape[0], "key offsets")
        self.require_idle()
        for i in range(offsets.shape[0] - 1):
            key = key_span(<const char *>&data[0] + offsets[i], offsets[i + 1] - offsets[i])
            if not is_well_spelled(key):
                raise InputError(f"the key {key.text[:min(key.length, 40)]!r} is neither UTF-8 nor an integer")
            check(keys_append(&self.table, key))

    def look_up(self, const uint8_t[::1] data, const int64_t[::1] offsets, bint add):
        """The id of each key. An unknown one is added, or gets -1."""
        cdef key_span keys[KEY_BATCH]
        cdef const char *text = <const char *>&data[0]
        cdef Py_ssize_t first = 0, total = offsets.shape[0] - 1
        cdef int i, n
        require_offsets(offsets, data.shape[0], "key offsets")
        result = np.empty(total, np.int32)
        cdef int32_t[::1] ids = result
        self.require_idle()  # after all that may let another thread run
        check(keys_index(&self.table))
        while first < total:
            n = min(total - first, <Py_ssize_t>KEY_BATCH)
            for i in range(n):
                keys[i] = key_span(text + offsets[first + i], offsets[first + i + 1] - offsets[first + i])
            if add:
                check(keys_intern(&self.table, keys, n, text + data.shape[0], &ids[first]))
            else:
                keys_find(&self.table, keys, n, text + data.shape[0], &ids[first])
            first += n
        return result

    @cython.binding(False)  # a plain method of one argument is the quickest to call
    @cython.always_allow_keywords(False)
    def find(self, key):
        """The id of one Python key, or -1."""
        cdef KeyBuffer spelled
        cdef Py_ssize_t length
        cdef key_span span
        cdef int32_t found
        if isinstance(key, str):
            span.text = PyUnicode_AsUTF8AndSize(key, &length)
        else:
            spelled = KeyBuffer()
            spelled.extend((key,))
            span.text, length = PyByteArray_AS_STRING(spelled._data), spelled.size
        span.length = length
        self.require_idle()
        check(keys_index(&self.table))
        keys_find(&self.table, &span, 1, span.text + length, &found)
        return found

    def tokenise(self, const uint8_t[::1] text, char separator, bint last_block, int threads):
        """The ids in a block of text, the number of ids before each line break, and the bytes consumed."""
        cdef tokenised result
        cdef i2v_status status
        require_threads(threads)
        ids, line_ends = np.empty(text.shape[0] // 2 + threads + 1, np.int32), np.empty(text.shape[0] + 1, np.int64)
        cdef int32_t[::1] id_view = ids
        cdef int64_t[::1] end_view = line_ends
        result.ids, result.line_ends = &id_view[0], &end_view[0]
        self.require_idle()
        self.busy = True
        with nogil:
            status = c_tokenise(
                &self.table, <const char *>&text[0], text.shape[0], separator, last_block, threads, &result)
        self.busy = False
        check(status)
        return ids[:result.n_ids], line_ends[:result.n_lines], result.consumed

    def decode(self, const int32_t[::1] ids):
        """The keys as Python strings and integers."""
        cdef Py_ssize_t i
        cdef list keys = []
        require_within(ids, 0, self.table.count, "key ids")
        for i in range(ids.shape[0]):
            self.require_idle()
            keys.append(decoded(key_at(&self.table, ids[i])))
        return keys

    def buffers(self, const int32_t[::1] ids):
        """A copy of the keys' bytes, end to end, and their offsets."""
        cdef KeyBuffer copy = KeyBuffer()
        cdef key_span key
        cdef Py_ssize_t i
        require_within(ids, 0, self.table.count, "key ids")
        self.require_idle()
        for i in range(ids.shape[0]):
            key = key_at(&self.table, ids[i])
            copy.push(key.text, key.length)
        return copy.buffers()


def check_corpus(const int32_t[::1] tokens not None, const int64_t[::1] offsets not None, int64_t n_tokens):
    require(<size_t>&tokens[0] % 4 == 0 or not tokens.shape[0], "tokens must be aligned: give a copy")
    require(<size_t>&offsets[0] % 8 == 0, "session offsets must be aligned: give a copy")
    require_within(tokens, 0, n_tokens, "tokens")
    require_offsets(offsets, tokens.shape[0], "session offsets")


def count_tokens(const int32_t[::1] tokens, int64_t n_tokens):
    require_within(tokens, 0, n_tokens, "tokens")
    result = np.zeros(n_tokens, np.int64)
    cdef int64_t[::1] counts = result
    cdef int64_t first
    for first in range(0, tokens.shape[0], EVENTS_AT_ONCE):
        with nogil:
            c_count_tokens(&tokens[first], min(EVENTS_AT_ONCE, tokens.shape[0] - first), &counts[0])
        PyErr_CheckSignals()
    return result


def count_support(const int32_t[::1] tokens, const int64_t[::1] offsets, const int32_t[::1] rows):
    """For each token, the sessions that it shares with a different one. Those with rows[token] < 0 are absent."""
    cdef i2v_status status
    check_corpus(tokens, offsets, rows.shape[0])
    result = np.zeros(rows.shape[0], np.int64)
    cdef int64_t[::1] support = result
    cdef int64_t first = 0, last, n_sessions = offsets.shape[0] - 1
    while first < n_sessions:
        last = min(n_sessions, np.searchsorted(offsets, offsets[first] + max(EVENTS_AT_ONCE, 4 * rows.shape[0])))
        with nogil:
            status = c_count_support(&tokens[0], &offsets[first], last - first, &rows[0], rows.shape[0], &support[0])
        check(status)
        PyErr_CheckSignals()
        first = last
    return result
