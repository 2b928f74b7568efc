# SIMD kernels of the bounded scan; see bounded_scan.pxd.
# They are apart because kernels.pxd needs their struct, and bounded_scan.pyx needs kernels.pxd.
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint32_t

from ..base.simd_double cimport round_up_8
from ..data.encoded_table cimport NO_CODE, CodeView, code_at
from .accumulator cimport may_beat_between
from .criteria cimport Sums
from .gain_buffer cimport BUFFER_SIZE, GainBuffer
from .node_stats cimport NodeStats, weight_at


cdef struct CoarseBin:
    double weight, sum_y, abs_residuals, n_rows


cdef struct CoarseHistogram:
    CoarseBin[BUFFER_SIZE] bins  # zero between calls; missing values follow the last
    GainBuffer edges  # the prefix sums before each bin, and after the last
    double[BUFFER_SIZE] abs_residuals
    int64_t[BUFFER_SIZE] may_win
    Py_ssize_t size
    uint32_t min_code, max_code
    int shift  # a code's bin is (code - min_code) >> shift


cdef inline void gather_codes(
    CoarseHistogram* coarse, CodeView column, const NodeStats* stats, uint32_t* codes
) noexcept nogil:
    cdef const uint32_t* rows = stats.rows
    cdef uint32_t lowest = NO_CODE, highest = 0
    cdef Py_ssize_t i, n_rows = stats.n_rows
    for i in range(n_rows):
        codes[i] = code_at(column, rows[i])
    for i in range(n_rows):
        lowest, highest = min(lowest, codes[i]), max(highest, codes[i])
    coarse.min_code, coarse.max_code = lowest, highest


cdef inline void build_coarse_histogram(
    CoarseHistogram* coarse, const NodeStats* stats, const uint32_t* codes
) noexcept nogil:
    cdef double weight, y, mean = stats.totals[0] / stats.weight
    cdef const double* weights = stats.weights
    cdef const double* weighted_y = stats.weighted_y
    cdef uint32_t min_code = coarse.min_code, shift = coarse.shift
    cdef CoarseBin* bin
    cdef Py_ssize_t i
    for i in range(stats.n_rows):
        weight, y = weight_at(weights, i), weighted_y[i]
        bin = &coarse.bins[(codes[i] - min_code) >> shift]
        bin.weight += weight
        bin.sum_y += y
        bin.abs_residuals += fabs(y - mean * weight)
        bin.n_rows += 1


cdef inline bint mark_promising_bins(
    CoarseHistogram* coarse, const NodeStats* stats, double min_proxy
) noexcept nogil:
    """Fill in `may_win`, and return whether any bin may."""
    cdef Sums total = Sums(stats.weight, stats.totals[0])
    cdef double max_residual = stats.max_residual
    cdef Py_ssize_t i, size = coarse.size
    cdef int64_t may_win, any_may_win = 0
    for i in range(round_up_8(size)):
        may_win = (i < size) & may_beat_between(
            Sums(coarse.edges.weights[i], coarse.edges.sums[i]),
            Sums(coarse.edges.weights[i + 1], coarse.edges.sums[i + 1]),
            total, coarse.abs_residuals[i], max_residual, min_proxy,
        )
        coarse.may_win[i] = may_win
        any_may_win |= may_win
    return any_may_win
