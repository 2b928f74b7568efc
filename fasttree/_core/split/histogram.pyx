"""Histograms of a node's rows over columns with few values."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from ..base.platform cimport lowest_bit, prefetch
from .node_stats cimport weight_at

cdef enum:
    ROWS_AHEAD = 16
    UNROLLED = 4


cdef void batch_fill(
    const Batch* batch, const NodeStats* stats, const uint8_t* codes, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i, j, k, n_rows = stats.n_rows, n_sums = stats.n_sums
    cdef Py_ssize_t size = batch.size, unrolled = size - size % UNROLLED
    cdef const Slot* slots = &batch.slots[0]
    cdef const uint8_t* row
    cdef double* buckets = batch.buckets
    cdef double* found[UNROLLED]  # all first, or each would wait for the addition before it
    cdef double weight, sum_y
    for i in range(n_rows):
        prefetch(codes + stats.rows[min(i + ROWS_AHEAD, n_rows - 1)] * width + slots.byte)
        row = codes + stats.rows[i] * width
        weight = weight_at(stats.weights, i)
        if stats.kind == SCALAR:
            sum_y = stats.weighted_y[i]
            for j in range(0, unrolled, 4):
                for k in range(UNROLLED):
                    found[k] = bucket_in(buckets, slots[j + k], row, 2)
                for k in range(UNROLLED):
                    add_pair(found[k], weight, sum_y)
            for j in range(unrolled, size):
                add_pair(bucket_in(buckets, slots[j], row, 2), weight, sum_y)
        else:
            buckets = batch.buckets + stats.class_index[i]
            for j in range(0, unrolled, 4):
                for k in range(UNROLLED):
                    found[k] = bucket_in(buckets, slots[j + k], row, n_sums)
                for k in range(UNROLLED):
                    found[k][0] += weight
            for j in range(unrolled, size):
                bucket_in(buckets, slots[j], row, n_sums)[0] += weight


cdef inline double* bucket_in(
    double* buckets, Slot slot, const uint8_t* row, Py_ssize_t size
) noexcept nogil:
    return buckets + slot.start + size * row[slot.byte]


cdef inline void add_pair(double* sums, double weight, double sum_y) noexcept nogil:
    sums[0] += weight
    sums[1] += sum_y


cdef Py_ssize_t groups_from_buckets(
    const NodeStats* stats, double* buckets, Py_ssize_t n_codes, Bin* groups
) noexcept nogil:
    cdef Py_ssize_t code, lane, n = 0, size = bucket_size(stats)
    cdef Py_ssize_t n_weights = 1 if stats.kind == SCALAR else size
    cdef double weight
    for code in range(n_codes):
        weight = 0
        for lane in range(n_weights):
            weight += buckets[lane]
        groups[n].code = code
        groups[n].n_rows = <int32_t>weight if stats.weights == NULL else 1
        groups[n].sums = buckets
        n += weight > 0
        buckets += size
    return n


cdef Py_ssize_t groups_from_rows(
    const NodeStats* stats, double* buckets, Py_ssize_t n_codes, Bin* groups,
    const uint8_t* codes, Py_ssize_t width, int32_t* tally,
) noexcept nogil:
    cdef uint64_t[4] in_use = [0, 0, 0, 0]
    cdef uint64_t left
    cdef Py_ssize_t i, word, code, n = 0, size = bucket_size(stats)
    for i in range(stats.n_rows):
        code = codes[stats.rows[i] * width]
        tally[code] += 1
        in_use[code >> 6] |= 1ULL << (code & 63)
    for word in range((n_codes + 63) >> 6):
        left = in_use[word]
        while left:
            code = 64 * word + lowest_bit(left)
            left &= left - 1
            groups[n].code = code
            groups[n].n_rows = tally[code]
            groups[n].sums = buckets + code * size
            tally[code] = 0
            n += 1
    return n


cdef void clear_groups(const NodeStats* stats, const Bin* groups, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if stats.kind == SCALAR:
            groups[i].sums[0] = groups[i].sums[1] = 0
        else:
            memset(groups[i].sums, 0, stats.n_sums * sizeof(double))
