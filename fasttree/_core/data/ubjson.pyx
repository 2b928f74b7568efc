"""A reader of Universal Binary JSON (draft 12), in which XGBoost saves models by default.

The data is not trusted. `Reader.advance` checks every position before it is read.
"""

cimport cython
from libc.stdint cimport int8_t, int64_t, uint8_t, uint64_t

import numpy as np

cdef enum:
    MAX_DEPTH = 32

cdef dict DTYPES = {
    ord(marker): np.dtype(">" + code) for marker, code in zip("iUIlLdD", "bBhiqfd", strict=True)
}
cdef dict CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}


def parse_ubjson(bytes data not None):
    """As ``json.loads``, but an array of one type of number is a NumPy view of the data."""
    cdef Reader reader = Reader(data)
    value = reader.read_value(0)
    if reader.position != len(data):
        raise ValueError("it is damaged: there are bytes after its end")
    return value


@cython.final
@cython.internal
cdef class Reader:
    """Every value takes at least one byte, so the data's length bounds the time and memory."""

    cdef bytes data
    cdef const uint8_t* start
    cdef int64_t position

    def __cinit__(self, bytes data):
        self.data, self.start = data, data

    cdef object read_value(self, int depth):
        cdef uint8_t marker = self.read_byte()
        if integer_size(marker):
            return self.read_integer(marker)
        if marker in DTYPES:
            return self.read_numbers(DTYPES[marker], 1).item()
        if marker == b"S":
            return self.read_string()
        if marker == b"[" and depth < MAX_DEPTH:
            return self.read_array(depth + 1)
        if marker == b"{" and depth < MAX_DEPTH:
            return self.read_object(depth + 1)
        if marker == b"C":
            return chr(self.read_byte())
        if marker not in CONSTANTS:
            raise ValueError(f"it is damaged: no value can start at byte {self.position - 1:,}")
        return CONSTANTS[marker]

    cdef int64_t advance(self, int64_t count, int64_t size) except -1:
        """Pass over `count` items of `size` bytes, and return the position of the first."""
        cdef int64_t first = self.position
        if count > (len(self.data) - first) // size:
            raise ValueError("it is damaged: it ends in the middle of a value")
        self.position += count * size
        return first

    cdef int read_byte(self) except -1:
        return self.start[self.advance(1, 1)]

    cdef bint skip(self, uint8_t marker) except -1:
        """Pass over the next byte if it is this marker."""
        cdef bint is_next = self.read_byte() == marker
        self.position -= not is_next
        return is_next

    cdef int64_t read_integer(self, uint8_t marker) except? -1:
        cdef int first = self.read_byte()
        cdef uint64_t value = first if marker == b"U" else <int8_t>first
        for _ in range(integer_size(marker) - 1):
            value = value << 8 | <uint8_t>self.read_byte()
        return <int64_t>value

    cdef int64_t read_length(self) except -1:
        cdef uint8_t marker = self.read_byte()
        cdef int64_t length = self.read_integer(marker) if integer_size(marker) else -1
        if length < 0:
            raise ValueError(f"it is damaged: there is no length before byte {self.position:,}")
        return length

    cdef str read_string(self):
        cdef int64_t first = self.advance(self.read_length(), 1)
        return self.data[first:self.position].decode()

    cdef object read_numbers(self, dtype, int64_t count):
        return np.frombuffer(self.data, dtype, count, self.advance(count, dtype.itemsize))

    cdef object read_array(self, int depth):
        cdef list values = []
        if self.skip(b"$"):
            dtype = DTYPES.get(self.read_byte())
            if dtype is None or not self.skip(b"#"):
                raise ValueError("it is damaged: an array's type is not a number's, with a count")
            return self.read_numbers(dtype, self.read_length())
        if self.skip(b"#"):
            return [self.read_value(depth) for _ in range(self.read_length())]
        while not self.skip(b"]"):
            values.append(self.read_value(depth))
        return values

    cdef dict read_object(self, int depth):
        cdef dict members = {}
        cdef bint has_count = self.skip(b"#")
        cdef int64_t n_left = self.read_length() if has_count else 0
        while n_left > 0 if has_count else not self.skip(b"}"):
            key = self.read_string()
            members[key] = self.read_value(depth)
            n_left -= 1
        return members


cdef inline int integer_size(uint8_t marker) noexcept:
    """0 if it does not mark an integer."""
    if marker == b"i" or marker == b"U":
        return 1
    return 2 if marker == b"I" else 4 if marker == b"l" else 8 if marker == b"L" else 0
