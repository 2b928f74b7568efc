# Where weights are whole, classes are counted in integers. Adding to the count that the last row
# added to then takes a cycle or two rather than twelve, and most rows of most columns do so.
#
# - Up to COLUMNS_AT_ONCE BYTE_CODES columns share one pass over the rows, and one array: by class of
#   the node, then by code, then by column. `stride` is the room that a class takes in it.
# - The array is zero outside `count_columns` ... `counts_to_*`.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ..base.simd_double cimport round_up_8
from ..data.encoded_table cimport MAX_BYTE_CODES, CodeView
from .gain_buffer cimport Ledger
from .node_stats cimport SCALAR, NodeStats


cdef enum:
    COLUMNS_AT_ONCE = 4  # as many as there are registers for
    MOST_CODES_ONE_BY_ONE = 4


cdef inline void count_columns(
    const NodeStats* stats, const CodeView* columns, Py_ssize_t n, Py_ssize_t stride, int32_t* counts
) noexcept nogil:
    if n == 1:
        count_each_row(stats, columns, 1, stride, counts)
    elif n == 2:
        count_each_row(stats, columns, 2, stride, counts)
    elif n == 3:
        count_each_row(stats, columns, 3, stride, counts)
    else:
        count_each_row(stats, columns, COLUMNS_AT_ONCE, stride, counts)


cdef inline void count_each_row(
    const NodeStats* stats, const CodeView* columns, Py_ssize_t n, Py_ssize_t stride, int32_t* counts
) noexcept nogil:
    cdef const uint8_t* codes[COLUMNS_AT_ONCE]
    cdef size_t[COLUMNS_AT_ONCE] found
    cdef const uint32_t* rows = stats.rows
    cdef const int32_t* lanes = stats.class_index
    cdef const double* weights = stats.weights
    cdef Py_ssize_t i, j, width = columns.stride
    cdef int32_t weight
    cdef int32_t* of_class
    for j in range(n):
        codes[j] = columns[j].first
    for i in range(stats.n_rows):
        weight = 1 if weights == NULL else <int32_t>weights[i]
        of_class = counts + lanes[i] * stride
        for j in range(n):
            found[j] = codes[j][rows[i] * width]
        for j in range(n):
            of_class[COLUMNS_AT_ONCE * found[j] + j] += weight


# In both of these, `counts` points at the column's first.
cdef inline void counts_to_buckets(
    const NodeStats* stats, int32_t* counts, Py_ssize_t n_codes, Py_ssize_t stride, double* buckets
) noexcept nogil:
    cdef Py_ssize_t code, lane, n_sums = stats.n_sums
    cdef int32_t* count
    for code in range(n_codes):
        count = counts + COLUMNS_AT_ONCE * code
        if stats.kind == SCALAR:
            buckets[2 * code], buckets[2 * code + 1] = count[0] + count[stride], count[stride]
            count[0] = count[stride] = 0
            continue
        for lane in range(n_sums):
            buckets[code * n_sums + lane], count[lane * stride] = count[lane * stride], 0


cdef inline Py_ssize_t counts_to_ledger(
    const NodeStats* stats, int32_t* counts, Py_ssize_t n_codes, Py_ssize_t stride, Ledger* ledger
) noexcept nogil:
    """Write down a sweep under Gini, all but its numbers of rows, and return how many cuts."""
    cdef Py_ssize_t code, n = 0
    cdef int32_t first = 0, second = 0
    cdef int32_t* count
    cdef double weight, previous = 0
    if stats.kind != SCALAR and n_codes <= MOST_CODES_ONE_BY_ONE:
        sweep_each_code(stats, counts, n_codes, stride, ledger)
    elif stats.kind != SCALAR:
        sweep_each_class(stats, counts, n_codes, stride, ledger)
    for code in range(n_codes):
        if stats.kind == SCALAR:
            count = counts + COLUMNS_AT_ONCE * code
            first, second = first + count[0], second + count[stride]
            count[0] = count[stride] = 0
            weight, ledger.weighted_y[n] = first + second, second
        else:
            weight, ledger.weighted_y[n] = ledger.weights[code], ledger.weighted_y[code]
            ledger.rest_terms[n] = ledger.rest_terms[code]
        ledger.weights[n], ledger.codes[n], ledger.n_rows[n] = weight, code, 1
        n += weight > previous
        previous = weight
    return n - 1


cdef inline void sweep_each_code(
    const NodeStats* stats, int32_t* counts, Py_ssize_t n_codes, Py_ssize_t stride, Ledger* ledger
) noexcept nogil:
    """As `sweep_each_class`, where a vector would be mostly empty."""
    cdef int64_t[MOST_CODES_ONE_BY_ONE] weights, terms, rest_terms
    cdef int64_t swept, total
    cdef Py_ssize_t code, lane
    for code in range(MOST_CODES_ONE_BY_ONE):
        weights[code] = terms[code] = rest_terms[code] = 0
    for lane in range(stats.n_sums):
        swept, total = 0, <int64_t>stats.totals[lane]
        for code in range(MOST_CODES_ONE_BY_ONE):
            if code < n_codes:
                swept += counts[COLUMNS_AT_ONCE * code]
                counts[COLUMNS_AT_ONCE * code] = 0
            weights[code] += swept
            terms[code] += swept * swept
            rest_terms[code] += (total - swept) * (total - swept)
        counts += stride
    for code in range(MOST_CODES_ONE_BY_ONE):
        ledger.weights[code], ledger.weighted_y[code] = weights[code], terms[code]
        ledger.rest_terms[code] = rest_terms[code]


cdef inline void sweep_each_class(
    const NodeStats* stats, int32_t* counts, Py_ssize_t n_codes, Py_ssize_t stride, Ledger* ledger
) noexcept nogil:
    cdef int32_t[MAX_BYTE_CODES] swept
    cdef Py_ssize_t code, lane
    cdef int32_t so_far
    cdef double total, weight
    for code in range(round_up_8(n_codes)):
        ledger.weights[code] = ledger.weighted_y[code] = ledger.rest_terms[code] = 0
        swept[code] = 0
    for lane in range(stats.n_sums):
        so_far, total = 0, stats.totals[lane]
        for code in range(n_codes):
            so_far = swept[code] = so_far + counts[COLUMNS_AT_ONCE * code]
            counts[COLUMNS_AT_ONCE * code] = 0
        for code in range(round_up_8(n_codes)):
            weight = swept[code]
            ledger.weights[code] += weight
            ledger.weighted_y[code] += weight * weight
            ledger.rest_terms[code] += (total - weight) * (total - weight)
        counts += stride
