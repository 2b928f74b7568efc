# Integer histograms of class counts, for integer weights. Most rows add to the same bin as the row
# before, which takes one or two cycles for an integer and twelve for a double.
#
# - Up to COLUMNS_PER_PASS BYTE_CODES columns share one pass over the rows, and one array: by class
#   index, then by code, then by column. `stride` is the distance between classes.
# - The array is zero before `count_columns`, and again after `counts_to_*` of each column. Those
#   take a pointer to the column's first count.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ..base.simd_double cimport round_up_8
from ..data.encoded_table cimport MAX_BYTE_CODES, CodeView
from .gain_buffer cimport GainBuffer
from .node_stats cimport SCALAR, NodeStats


cdef enum:
    COLUMNS_PER_PASS = 4  # as many as there are registers for
    FEW_CODES = 4


cdef inline void count_columns(
    const NodeStats* stats, const CodeView* columns, Py_ssize_t n, Py_ssize_t stride,
    int32_t* counts,
) noexcept nogil:
    if n == 1:  # each call is compiled for a constant `n`
        count_rows(stats, columns, 1, stride, counts)
    elif n == 2:
        count_rows(stats, columns, 2, stride, counts)
    elif n == 3:
        count_rows(stats, columns, 3, stride, counts)
    else:
        count_rows(stats, columns, COLUMNS_PER_PASS, stride, counts)


cdef inline void count_rows(
    const NodeStats* stats, const CodeView* columns, Py_ssize_t n, Py_ssize_t stride,
    int32_t* counts,
) noexcept nogil:
    cdef const uint8_t* codes[COLUMNS_PER_PASS]
    cdef size_t[COLUMNS_PER_PASS] found
    cdef const uint32_t* rows = stats.rows
    cdef const int32_t* class_index = stats.class_index
    cdef const double* weights = stats.weights
    cdef Py_ssize_t i, j, code_stride = columns.stride
    cdef int32_t weight
    cdef int32_t* of_class
    for j in range(n):
        codes[j] = columns[j].first
    for i in range(stats.n_rows):
        weight = 1 if weights == NULL else <int32_t>weights[i]
        of_class = counts + class_index[i] * stride
        for j in range(n):
            found[j] = codes[j][rows[i] * code_stride]
        for j in range(n):
            of_class[COLUMNS_PER_PASS * found[j] + j] += weight


cdef inline void counts_to_sums(
    const NodeStats* stats, int32_t* counts, Py_ssize_t n_codes, Py_ssize_t stride, double* sums
) noexcept nogil:
    cdef Py_ssize_t code, k, n_sums = stats.n_sums
    cdef int32_t* count
    for code in range(n_codes):
        count = counts + COLUMNS_PER_PASS * code
        if stats.kind == SCALAR:
            sums[2 * code], sums[2 * code + 1] = count[0] + count[stride], count[stride]
            count[0] = count[stride] = 0
        else:
            for k in range(n_sums):
                sums[code * n_sums + k], count[k * stride] = count[k * stride], 0


cdef inline Py_ssize_t counts_to_gain_buffer(
    const NodeStats* stats, int32_t* counts, Py_ssize_t n_codes, Py_ssize_t stride,
    GainBuffer* buffer, bint few_code_scan,
) noexcept nogil:
    """Store a Gini scan, without its row counts, and return the number of thresholds."""
    cdef Py_ssize_t code, n = 0
    cdef int32_t first = 0, second = 0
    cdef int32_t* count
    cdef double weight, previous = 0
    if stats.kind != SCALAR and n_codes <= FEW_CODES and few_code_scan:
        sum_squares_few_codes(stats, counts, n_codes, stride, buffer)
    elif stats.kind != SCALAR:
        sum_squares(stats, counts, n_codes, stride, buffer)
    for code in range(n_codes):
        if stats.kind == SCALAR:
            count = counts + COLUMNS_PER_PASS * code
            first, second = first + count[0], second + count[stride]
            count[0] = count[stride] = 0
            weight, buffer.sums[n] = first + second, second
        else:
            weight, buffer.sums[n] = buffer.weights[code], buffer.sums[code]
            buffer.rest_terms[n] = buffer.rest_terms[code]
        buffer.weights[n], buffer.codes[n], buffer.n_rows[n] = weight, code, 1
        n += weight > previous
        previous = weight
    return n - 1


cdef inline void sum_squares(
    const NodeStats* stats, int32_t* counts, Py_ssize_t n_codes, Py_ssize_t stride,
    GainBuffer* buffer,
) noexcept nogil:
    """Store the weight up to each code, and the squared class weights summed over each side."""
    cdef int32_t[MAX_BYTE_CODES] cumulative
    cdef Py_ssize_t code, k
    cdef int32_t running
    cdef double total, weight
    for code in range(round_up_8(n_codes)):
        buffer.weights[code] = buffer.sums[code] = buffer.rest_terms[code] = 0
        cumulative[code] = 0
    for k in range(stats.n_sums):
        running, total = 0, stats.totals[k]
        for code in range(n_codes):
            running = cumulative[code] = running + counts[COLUMNS_PER_PASS * code]
            counts[COLUMNS_PER_PASS * code] = 0
        for code in range(round_up_8(n_codes)):
            weight = cumulative[code]
            buffer.weights[code] += weight
            buffer.sums[code] += weight * weight
            buffer.rest_terms[code] += (total - weight) * (total - weight)
        counts += stride


cdef inline void sum_squares_few_codes(
    const NodeStats* stats, int32_t* counts, Py_ssize_t n_codes, Py_ssize_t stride,
    GainBuffer* buffer,
) noexcept nogil:
    """As `sum_squares`, in registers, where a SIMD vector would be mostly empty."""
    cdef int64_t[FEW_CODES] weights, terms, rest_terms
    cdef int64_t running, total
    cdef Py_ssize_t code, k
    for code in range(FEW_CODES):
        weights[code] = terms[code] = rest_terms[code] = 0
    for k in range(stats.n_sums):
        running, total = 0, <int64_t>stats.totals[k]
        for code in range(FEW_CODES):
            if code < n_codes:
                running += counts[COLUMNS_PER_PASS * code]
                counts[COLUMNS_PER_PASS * code] = 0
            weights[code] += running
            terms[code] += running * running
            rest_terms[code] += (total - running) * (total - running)
        counts += stride
    for code in range(FEW_CODES):
        buffer.weights[code], buffer.sums[code] = weights[code], terms[code]
        buffer.rest_terms[code] = rest_terms[code]
