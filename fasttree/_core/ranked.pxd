# A RANKED column is in no order when a node comes to it, and most of it never has to be.
#
# - `entries` are the node's, by position, with codes from `lowest` to a higher `highest`.
# - `spare` has room for as many.
from libc.stdint cimport uint8_t, uint32_t

from .contest cimport Contest
from .sorting cimport Entry


cdef enum:
    RANGE_BITS = 10


cdef struct Range:  # the rows whose codes share their leading bits
    double weight, amount, swing, n_rows


cdef struct Ranges:
    Range[(1 << RANGE_BITS) + 1] sums
    uint8_t[1 << RANGE_BITS] is_open


cdef void sort_spread(
    Entry* entries, Entry* spare, Py_ssize_t n, uint32_t lowest, uint32_t highest
) noexcept nogil

# As `scan_entries`, but sorts only the ranges of codes that could hold the best threshold. For a
# PAIR sample that has a `spread`, and a feature with no trend and no missing values here.
cdef void scan_ranges(
    Contest* contest, Ranges* ranges, Entry* entries, Entry* spare, uint32_t lowest,
    uint32_t highest,
) noexcept nogil
