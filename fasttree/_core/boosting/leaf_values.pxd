# Leaf values of a boosted tree: shrinkage, clipping and monotonic repair.
#
# - A record is a finished node. Siblings are adjacent and come after their parent.
# - Its `value` is a step in the units of the gradients until `apply_shrinkage`, and then a change
#   of score.
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t

from ..base.fast_math cimport bits_to_double, double_to_bits


cdef enum:
    WEIGHT_UNITS = 1 << 24  # weights are summed as integers, so that the order does not matter


cdef struct NodeRecord:
    uint64_t[4] left_bins
    double value, weight
    double split_gain, gain  # of its split, and of all those at or below it
    int32_t column, first_child, bin_, missing_side, n_rows  # a leaf's first child is 0
    int32_t node_id  # in its tree


cdef struct Shrinkage:
    double rate  # the learning rate, times the change of score for a step of 1
    double rate_increase  # per round
    double max_step  # the largest change of score
    int step_bits  # a step is cut to so many significant bits, once it is divided by `n_averaged`
    double n_averaged  # models


cdef inline int64_t quantize_weight(const double* weights, Py_ssize_t row) noexcept nogil:
    return WEIGHT_UNITS if weights == NULL else max(<int64_t>(weights[row] * WEIGHT_UNITS + 0.5), 1)


cdef inline void apply_shrinkage(
    NodeRecord* records, Py_ssize_t n, Shrinkage shrinkage, Py_ssize_t round_
) noexcept nogil:
    """Scale, clip and cut the leaves, and give each internal node their weighted mean."""
    cdef double rate = shrinkage.rate + shrinkage.rate_increase * round_
    cdef int64_t step, kept_bits = -(1LL << (53 - shrinkage.step_bits))
    cdef NodeRecord* record
    cdef const NodeRecord* left
    cdef Py_ssize_t i
    for i in range(n - 1, -1, -1):
        record, left = records + i, records + records[i].first_child
        if not record.first_child:
            record.value = min(max(record.value * rate, -shrinkage.max_step), shrinkage.max_step)
            step = double_to_bits(record.value / shrinkage.n_averaged)
            record.value = bits_to_double(step & kept_bits) * shrinkage.n_averaged
            continue
        record.weight = left[0].weight + left[1].weight
        record.gain = record.split_gain + left[0].gain + left[1].gain
        record.value = left.value + (left[1].value - left.value) * (left[1].weight / record.weight)


cdef struct ValueBounds:
    double lower, upper


cdef inline void enforce_monotonic(
    NodeRecord* records, Py_ssize_t n, const int8_t* monotonic_cst, ValueBounds* bounds
) noexcept nogil:
    """Clip values from the root down: refitted leaves may not be in the order of their steps."""
    cdef Py_ssize_t i, first
    for i in range(n - 1, -1, -1):
        first = records[i].first_child
        if first:
            records[i].value = (records[first].value + records[first + 1].value) / 2
    bounds[0] = ValueBounds(-INFINITY, INFINITY)
    for i in range(n):
        first = records[i].first_child
        records[i].value = min(max(records[i].value, bounds[i].lower), bounds[i].upper)
        if first:
            bounds[first], bounds[first + 1] = bounds[i], bounds[i]
        if first and monotonic_cst[records[i].column]:
            bounds[first + (monotonic_cst[records[i].column] < 0)].upper = records[i].value
            bounds[first + (monotonic_cst[records[i].column] > 0)].lower = records[i].value
