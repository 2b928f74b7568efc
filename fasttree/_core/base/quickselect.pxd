# A weighted quantile in linear time. Weights are whole, so the order of the items cannot matter.
from libc.stdint cimport int64_t

from .random cimport splitmix64, uniform_index


cdef struct WeightedValue:
    double value
    int64_t weight


cdef inline double select_quantile(WeightedValue* items, Py_ssize_t n, double level) noexcept nogil:
    """The least value with this share of the weight at or below it. Reorders the items."""
    cdef Py_ssize_t i, n_lower, n_equal
    cdef int64_t total = 0, lower, equal
    cdef double pivot, wanted
    for i in range(n):
        total += items[i].weight
    wanted = max(level * total, 0.5)
    while True:
        pivot = items[uniform_index(n, splitmix64(n))].value
        n_lower = bring_forward(items, n, pivot, False, &lower)
        if lower >= wanted:
            n = n_lower
            continue
        n_equal = bring_forward(items + n_lower, n - n_lower, pivot, True, &equal)
        wanted -= lower + equal
        if wanted <= 0 or n_equal == 0 or n_lower + n_equal == n:
            return pivot
        items, n = items + n_lower + n_equal, n - n_lower - n_equal


cdef inline Py_ssize_t bring_forward(
    WeightedValue* items, Py_ssize_t n, double pivot, bint or_equal, int64_t* weight
) noexcept nogil:
    """Those below the pivot, without a branch. Says how many they are, and what they weigh."""
    cdef Py_ssize_t i, comes, n_brought = 0
    cdef int64_t total = 0
    cdef WeightedValue item
    for i in range(n):
        item = items[i]
        comes = item.value <= pivot if or_equal else item.value < pivot
        items[i] = items[n_brought]
        items[n_brought] = item
        n_brought += comes
        total += item.weight & -comes
    weight[0] = total
    return n_brought
