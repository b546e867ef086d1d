# cython: boundscheck=False, wraparound=False
"""Refuses the pickles that Python's unpickler would not survive.

It reserves whatever memory a length or a memo index claims, and hashing a deep tuple overflows the C stack. So the
instructions are walked first, with a stack that keeps of each object only how many tuples it is made of.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

import pickletools

cdef enum:
    MOST_TUPLES = 20000  # in one tuple, at any depth
    MARK = -1

cdef enum action:
    REFUSE, PLAIN, OPEN, TUPLE, ALTER, PUT, MEMOIZE, GET, FRAME, STOP

cdef struct opcode:
    action does
    int number_bytes  # of the little-endian number that follows
    bint is_length  # then that many bytes follow
    int lines  # of text that follow
    bint pops_to_mark
    int pops, pushes

cdef opcode opcodes[256]


cdef int describe_opcodes() except -1:
    actions = {"MARK": OPEN, "MEMOIZE": MEMOIZE, "FRAME": FRAME, "STOP": STOP}
    actions |= dict.fromkeys(["DUP", "PUT", "GET"], REFUSE)
    actions |= dict.fromkeys(["TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"], TUPLE)
    actions |= dict.fromkeys(["BUILD", "APPENDS", "SETITEMS", "ADDITEMS"], ALTER)
    actions |= {"BINPUT": PUT, "LONG_BINPUT": PUT, "BINGET": GET, "LONG_BINGET": GET}
    length_bytes = {
        pickletools.TAKEN_FROM_ARGUMENT1: 1,
        pickletools.TAKEN_FROM_ARGUMENT4: 4,
        pickletools.TAKEN_FROM_ARGUMENT4U: 4,
        pickletools.TAKEN_FROM_ARGUMENT8U: 8,
    }
    for op in pickletools.opcodes:
        size, before = op.arg.n if op.arg else 0, op.stack_before
        marked = pickletools.markobject in before
        opcodes[ord(op.code)] = opcode(
            actions.get(op.name, PLAIN),
            length_bytes.get(size, max(size, 0)),
            size in length_bytes,
            (size == pickletools.UP_TO_NEWLINE) + (op.name in ("GLOBAL", "INST")),
            marked,
            before.index(pickletools.markobject) if marked else len(before),
            len(op.stack_after),
        )
    return 0


describe_opcodes()


@cython.final
cdef class Objects:
    """The unpickler's stack and memo, with a count of tuples in place of each object."""

    cdef list stack, memo
    cdef uint64_t puts

    def __cinit__(self):
        self.stack, self.memo = [], []

    cdef int64_t pop(self) except -2:
        if not self.stack:
            raise ValueError("needs an object that is not there")
        return self.stack.pop()

    cdef int put(self, uint64_t index) except -1:
        if index == 1 and not self.memo:  # Python 2 counted from 1
            self.memo.append(0)
        if index != <uint64_t>len(self.memo) or not self.stack:
            raise ValueError(f"numbers an object {index:,}, after {self.puts:,} others")
        self.memo.append(max(0, <int64_t>self.stack[len(self.stack) - 1]))
        self.puts += 1
        return 0

    cdef int follow(self, opcode op, uint64_t number) except -1:
        cdef int64_t tuples = 0, lowest = 0, _
        if op.does == PUT or op.does == MEMOIZE:
            return self.put(number if op.does == PUT else self.puts)
        while op.pops_to_mark and (lowest := self.pop()) != MARK:
            tuples += lowest
        for _ in range(op.pops):
            lowest = max(0, self.pop())
            tuples += lowest
        if op.does == GET:
            if number >= <uint64_t>len(self.memo):
                raise ValueError("names an object that is not there")
            self.stack.append(self.memo[number])
        elif op.does == TUPLE:
            if tuples >= MOST_TUPLES:
                raise ValueError(f"makes a tuple of over {<int>MOST_TUPLES:,} tuples")
            self.stack.append(tuples + 1)
        elif op.pushes:
            self.stack.append(MARK if op.does == OPEN else lowest if op.does == ALTER else 0)
        return 0


def check(const uint8_t[::1] data):
    """Raises ValueError unless the data starts with a whole pickle that is safe to load."""
    cdef int64_t at = 0, start = 0, frame_end = 0, end, i
    cdef uint64_t number
    cdef opcode op
    cdef Objects objects = Objects()
    try:
        while at < data.shape[0]:
            start, op = at, opcodes[data[at]]
            end = frame_end if at < frame_end else data.shape[0]
            at += 1 + op.number_bytes
            if op.does == REFUSE or (op.does == FRAME and start < frame_end):
                raise ValueError("is not one that gensim writes")
            for i in range(op.lines):
                at += 1
                while at <= end and data[at - 1] != c"\n":
                    at += 1
            if at > end:
                raise ValueError("is cut short")
            number = 0
            for i in range(op.number_bytes):
                number = number << 8 | data[at - 1 - i]
            if (op.is_length or op.does == FRAME) and number > <uint64_t>(end - at):
                raise ValueError(f"announces {number:,} bytes, and {end - at:,} follow")
            if op.is_length:
                at += number
            elif op.does == FRAME:
                frame_end = at + number
            objects.follow(op, number)
            if op.does == STOP:
                return
        raise ValueError("is the last, and does not end the pickle")
    except ValueError as error:
        raise ValueError(f"the pickle instruction at byte {start:,} {error}") from None
