# Gathers a node's labels and weights, and sums the weight of each class, with SIMD across the rows.
#
# - The targets have `weighted_labels` and at most MAX_COUNTED_CLASSES classes.
# - The node's arrays by position are written up to a multiple of 8.
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t

from ..base.simd_double cimport round_up_8
from .node_stats cimport NodeStats


cdef enum:
    MAX_COUNTED_CLASSES = 12
    BLOCK_ROWS = 1024  # stay in the L1 cache for the pass of each class


cdef inline void gather_and_count(NodeStats* stats, int64_t* counts) noexcept nogil:
    """Fill in `class_index` with labels, any `weights`, and `weighted_y` for two classes."""
    cdef Py_ssize_t start = 0
    while start < stats.n_rows:
        count_block(stats, start, min(stats.n_rows - start, <Py_ssize_t>BLOCK_ROWS), counts)
        start += BLOCK_ROWS


cdef inline void count_block(
    NodeStats* stats, Py_ssize_t start, Py_ssize_t n, int64_t* counts
) noexcept nogil:
    cdef const uint16_t* weighted_labels = stats.targets.weighted_labels
    cdef const uint32_t* rows = stats.rows + start
    cdef int32_t* labels = stats.class_index + start
    cdef double* doubles
    cdef int32_t[BLOCK_ROWS + 8] packed
    cdef int32_t label, total
    cdef Py_ssize_t i
    for i in range(n):
        packed[i] = weighted_labels[rows[i]]
    for i in range(8):
        packed[n + i] = 0
    n = round_up_8(n)
    for i in range(n):
        labels[i] = packed[i] >> 8
    if stats.weights != NULL:
        doubles = stats.weights + start
        for i in range(n):
            doubles[i] = packed[i] & 255
    if stats.targets.width == 2:
        doubles = stats.weighted_y + start
        for i in range(n):
            doubles[i] = packed[i] & 255 & -(packed[i] >> 8)
    for label in range(stats.targets.width):
        total = 0
        for i in range(n):
            total += packed[i] & 255 if packed[i] >> 8 == label else 0
        counts[label] += total
