# An entry is a code in the high half of a word and a position in the low half, so that
# entries order by code, then by position. A key is an integer that orders like a value.
#
# - Sorts are stable, provided that positions come in ascending order.
# - `spare` has room for as many entries as are sorted.
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

ctypedef uint64_t SortedEntry

cdef extern from *:
    const uint32_t MISSING_KEY "0xFFFFFFFEu"

cdef enum:
    MOST_TO_COUNT_LOWER = 128
    WIDEST_TO_COUNT_LOWER = (1 << 24) - 1  # a code and a place fit 31 bits


cdef void sort_entries(SortedEntry* entries, SortedEntry* spare, Py_ssize_t n, int code_bits) noexcept nogil

# Sort `entries`, whose codes lie between these two, and return where they are now: in either.
cdef SortedEntry* sort_in_range(
    SortedEntry* entries, SortedEntry* spare, Py_ssize_t n, uint32_t lowest, uint32_t highest
) noexcept nogil

# Fill `entries` with the positions of `keys` in ascending order. Each code is the index of
# the first entry whose key is equal.
cdef void sort_keys(const int64_t* keys, SortedEntry* entries, SortedEntry* spare, Py_ssize_t n) noexcept nogil


cdef inline SortedEntry make_entry(uint64_t code, uint32_t position) noexcept nogil:
    return code << 32 | position


cdef inline uint32_t code_of(SortedEntry entry) noexcept nogil:
    return <uint32_t>(entry >> 32)


cdef inline uint32_t position_of(SortedEntry entry) noexcept nogil:
    return <uint32_t>entry


cdef inline int64_t double_key(double value) noexcept nogil:
    """Negating the magnitude keeps trailing zero bits, and gives both zeros one key."""
    cdef int64_t bits, magnitude
    cdef double size = fabs(value)
    memcpy(&bits, &value, 8)
    memcpy(&magnitude, &size, 8)
    return (magnitude ^ (bits >> 63)) - (bits >> 63)


cdef inline void sort_by_counting_lower(
    const SortedEntry* entries, SortedEntry* in_order, Py_ssize_t n, uint32_t lowest
) noexcept nogil:
    """An entry's place is the number of lower ones: n * n steps, but many at once and no guess."""
    cdef int32_t[MOST_TO_COUNT_LOWER + 16] keys
    cdef int32_t[MOST_TO_COUNT_LOWER] places
    cdef Py_ssize_t i, j, block, n_padded = (n + 15) & ~15
    cdef int32_t n_lower
    for i in range(n):
        keys[i] = (code_of(entries[i]) - lowest) * MOST_TO_COUNT_LOWER + i
    for i in range(16):
        keys[n + i] = 0x7FFFFFFF
    for i in range(MOST_TO_COUNT_LOWER):
        places[i] = 0
    for block in range(n_padded >> 4):
        for i in range(n_padded):
            n_lower = 0
            for j in range(16):
                n_lower += keys[16 * block + j] < keys[i]
            places[i] += n_lower
    for i in range(n):
        in_order[places[i]] = entries[i]


cdef inline uint32_t float_key(double value) noexcept nogil:
    cdef float rounded = <float>value
    cdef int32_t bits
    memcpy(&bits, &rounded, 4)
    bits = ((bits & 0x7FFFFFFF) ^ (bits >> 31)) - (bits >> 31) + (rounded < value)
    return (<uint32_t>bits + 0x80000001U) & ~1U if value == value else MISSING_KEY
