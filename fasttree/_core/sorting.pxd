# An entry is a code in the high half of a word and a position in the low half, so that
# entries order by code, then by position. A key is an integer that orders like a value.
#
# - Sorts are stable, provided that positions come in ascending order.
# - `spare` has room for as many entries as are sorted.
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

ctypedef uint64_t Entry


cdef void sort_entries(Entry* entries, Entry* spare, Py_ssize_t n, int code_bits) noexcept nogil

# Fill `entries` with the positions of `keys` in ascending order. Each code is the index of
# the first entry whose key is equal.
cdef void sort_keys(const int64_t* keys, Entry* entries, Entry* spare, Py_ssize_t n) noexcept nogil


cdef inline Entry make_entry(uint64_t code, uint32_t position) noexcept nogil:
    return code << 32 | position


cdef inline uint32_t code_of(Entry entry) noexcept nogil:
    return <uint32_t>(entry >> 32)


cdef inline uint32_t position_of(Entry entry) noexcept nogil:
    return <uint32_t>entry


cdef inline int64_t key_of_double(double value) noexcept nogil:
    """Negating the magnitude keeps trailing zero bits, and gives both zeros one key."""
    cdef int64_t bits, magnitude
    cdef double size = fabs(value)
    memcpy(&bits, &value, 8)
    memcpy(&magnitude, &size, 8)
    return (magnitude ^ (bits >> 63)) - (bits >> 63)
