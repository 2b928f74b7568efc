# Quickselect: a weighted quantile in linear time.
#
# - Weights are integers, so the result does not depend on the order of the items.
from libc.stdint cimport int64_t

from .random cimport splitmix64, uniform_index


cdef struct WeightedValue:
    double value
    int64_t weight


cdef inline double select_quantile(WeightedValue* items, Py_ssize_t n, double level) noexcept nogil:
    """The smallest value with this fraction of the weight at or below it. Reorders the items."""
    cdef Py_ssize_t i, n_lower, n_equal
    cdef int64_t total = 0, lower_weight, equal_weight
    cdef double pivot, target
    for i in range(n):
        total += items[i].weight
    target = max(level * total, 0.5)
    while True:
        pivot = items[uniform_index(n, splitmix64(n))].value
        n_lower = partition_below(items, n, pivot, False, &lower_weight)
        if lower_weight >= target:
            n = n_lower
            continue
        n_equal = partition_below(items + n_lower, n - n_lower, pivot, True, &equal_weight)
        target -= lower_weight + equal_weight
        if target <= 0 or n_equal == 0 or n_lower + n_equal == n:
            return pivot
        items, n = items + n_lower + n_equal, n - n_lower - n_equal


cdef inline Py_ssize_t partition_below(
    WeightedValue* items, Py_ssize_t n, double pivot, bint or_equal, int64_t* weight
) noexcept nogil:
    """Move items below the pivot to the front, without a branch. Gives their count and weight."""
    cdef Py_ssize_t i, is_below, n_below = 0
    cdef int64_t total = 0
    cdef WeightedValue item
    for i in range(n):
        item = items[i]
        is_below = item.value <= pivot if or_equal else item.value < pivot
        items[i] = items[n_below]
        items[n_below] = item
        n_below += is_below
        total += item.weight & -is_below
    weight[0] = total
    return n_below
