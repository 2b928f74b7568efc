# Counter-based random numbers (SplitMix64).
#
# - Each number is a pure function of its seed, so the order of work cannot change it.
from libc.stdint cimport int64_t, uint64_t


cdef inline uint64_t splitmix64(uint64_t seed) noexcept nogil:
    """Consecutive seeds give independent words."""
    seed *= 0x9E3779B97F4A7C15ULL
    seed = (seed ^ seed >> 30) * 0xBF58476D1CE4E5B9ULL
    seed = (seed ^ seed >> 27) * 0x94D049BB133111EBULL
    return seed ^ seed >> 31


cdef inline double uniform_double(uint64_t word) noexcept nogil:
    """In [0, 1), from the high bits."""
    return <int64_t>(word >> 11) * 2.0 ** -53


cdef inline Py_ssize_t uniform_index(uint64_t limit, uint64_t word) noexcept nogil:
    """In [0, limit), for a limit of 32 bits: the word times the limit, over 2**64."""
    return ((word >> 32) * limit + ((word & 0xFFFFFFFFU) * limit >> 32)) >> 32
