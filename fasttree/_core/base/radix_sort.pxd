# Radix sort of packed (code, position) pairs, and order-preserving integer keys for floats.
#
# - An entry has a code in its high 32 bits and a position in its low 32 bits, so entries order by
#   code and then by position.
# - Sorts are stable, provided that the positions arrive in ascending order.
# - `scratch` holds as many entries as are sorted.
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from .fast_math cimport double_to_bits, float_to_bits

ctypedef uint64_t SortedEntry

cdef extern from *:
    const uint32_t MISSING_KEY "0xFFFFFFFEu"  # the `float_key` of NaN

cdef enum:
    MAX_RANK_SORT_SIZE = 128
    MAX_RANK_SORT_RANGE = (1 << 24) - 1  # so that a code and an index fit in 31 bits


cdef void sort_entries(
    SortedEntry* entries, SortedEntry* scratch, Py_ssize_t n, int code_bits
) noexcept nogil

# Sort entries whose codes lie from `lowest` to `highest`. Returns whichever buffer has the result.
cdef SortedEntry* sort_in_range(
    SortedEntry* entries, SortedEntry* scratch, Py_ssize_t n, uint32_t lowest, uint32_t highest
) noexcept nogil

# Argsort: fill `entries` with the positions of `keys` in ascending order of key. Each code is the
# index of the first entry with an equal key.
cdef void sort_keys(
    const int64_t* keys, SortedEntry* entries, SortedEntry* scratch, Py_ssize_t n
) noexcept nogil


cdef inline SortedEntry make_entry(uint64_t code, uint32_t position) noexcept nogil:
    return code << 32 | position


cdef inline uint32_t code_of(SortedEntry entry) noexcept nogil:
    return <uint32_t>(entry >> 32)


cdef inline uint32_t position_of(SortedEntry entry) noexcept nogil:
    return <uint32_t>entry


cdef inline int64_t double_key(double value) noexcept nogil:
    """Negating the magnitude keeps trailing zero bits, and gives 0.0 and -0.0 the same key."""
    cdef int64_t sign = double_to_bits(value) >> 63
    return (double_to_bits(fabs(value)) ^ sign) - sign


cdef inline int32_t exact_float_key(float value) noexcept nogil:
    cdef int32_t bits = float_to_bits(value)
    return ((bits & 0x7FFFFFFF) ^ (bits >> 31)) - (bits >> 31)


cdef inline uint32_t float_key(double value) noexcept nogil:
    """An even key that never falls as the value rises: its float32 key, rounded up."""
    cdef float rounded = <float>value
    cdef int32_t key = exact_float_key(rounded) + (rounded < value)
    return (<uint32_t>key + 0x80000001U) & ~1U if value == value else MISSING_KEY


cdef inline void rank_sort(
    const SortedEntry* entries, SortedEntry* result, Py_ssize_t n, uint32_t lowest
) noexcept nogil:
    """An entry's index is the number of smaller ones."""
    cdef int32_t[MAX_RANK_SORT_SIZE + 16] keys
    cdef int32_t[MAX_RANK_SORT_SIZE] ranks
    cdef Py_ssize_t i
    for i in range(n):
        keys[i] = (code_of(entries[i]) - lowest) * MAX_RANK_SORT_SIZE + i
    count_lower_keys(keys, n, 16, ranks)
    for i in range(n):
        result[ranks[i]] = entries[i]


cdef inline void count_lower_keys(
    int32_t* keys, Py_ssize_t n, Py_ssize_t width, int32_t* counts
) noexcept nogil:
    """Quadratic, but SIMD and free of branches. It pads both arrays, by a constant power of two."""
    cdef Py_ssize_t i, j, block, n_padded = (n + width - 1) & -width
    cdef int32_t n_lower
    for i in range(width):
        keys[n + i] = 0x7FFFFFFF
    for i in range(n_padded):
        counts[i] = 0
    for block in range(n_padded // width):
        for i in range(n_padded):
            n_lower = 0
            for j in range(width):
                n_lower += keys[width * block + j] < keys[i]
            counts[i] += n_lower
