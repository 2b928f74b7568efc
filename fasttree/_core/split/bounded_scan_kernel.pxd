# A node's rows, counted into ranges of codes that share their leading bits. From the sums at the
# edges of a range, and how far its rows could take a sweep, follows a bound on every cut inside.
#
# - The sample is a PAIR with a `spread`.
# - The ledger holds the sums before each range, and then those after the last.
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint32_t

from ..base.simd_double cimport round_up_8
from ..data.encoded_table cimport NO_CODE, CodeView, code_at
from .accumulator cimport may_reach_between
from .criteria cimport Sums
from .gain_buffer cimport COLUMN, Ledger
from .node_stats cimport NodeStats, weight_at


cdef struct Range:
    double weight, sum_y, swing, n_rows


cdef struct Ranges:
    Range[COLUMN] sums  # zero between calls
    double[COLUMN] swings
    int64_t[COLUMN] is_open
    Py_ssize_t size
    uint32_t lowest, highest  # of the codes
    int shift


cdef inline void gather_codes(
    Ranges* ranges, CodeView column, const NodeStats* stats, uint32_t* codes
) noexcept nogil:
    cdef const uint32_t* rows = stats.rows
    cdef uint32_t lowest = NO_CODE, highest = 0
    cdef Py_ssize_t i, n_rows = stats.n_rows
    for i in range(n_rows):
        codes[i] = code_at(column, rows[i])
    for i in range(n_rows):
        lowest, highest = min(lowest, codes[i]), max(highest, codes[i])
    ranges.lowest, ranges.highest = lowest, highest


cdef inline void add_up(Ranges* ranges, const NodeStats* stats, const uint32_t* codes) noexcept nogil:
    cdef double weight, sum_y, mean = stats.totals[0] / stats.weight
    cdef const double* weights = stats.weights
    cdef const double* weighted_y = stats.weighted_y
    cdef uint32_t lowest = ranges.lowest, shift = ranges.shift
    cdef Range* here
    cdef Py_ssize_t i
    for i in range(stats.n_rows):
        weight, sum_y = weight_at(weights, i), weighted_y[i]
        here = &ranges.sums[(codes[i] - lowest) >> shift]
        here.weight += weight
        here.sum_y += sum_y
        here.swing += fabs(sum_y - mean * weight)
        here.n_rows += 1


cdef inline bint open_ranges(
    Ranges* ranges, const Ledger* ledger, const NodeStats* stats, double bar
) noexcept nogil:
    """Mark the ranges in which a cut could reach the bar, and say if there are any."""
    cdef Sums total = Sums(stats.weight, stats.totals[0])
    cdef double reach = stats.reach
    cdef Py_ssize_t i, size = ranges.size
    cdef int64_t is_open, any_open = 0
    for i in range(round_up_8(size)):
        is_open = (i < size) & may_reach_between(
            Sums(ledger.weights[i], ledger.weighted_y[i]),
            Sums(ledger.weights[i + 1], ledger.weighted_y[i + 1]), total, ranges.swings[i], reach, bar,
        )
        ranges.is_open[i] = is_open
        any_open |= is_open
    return any_open
