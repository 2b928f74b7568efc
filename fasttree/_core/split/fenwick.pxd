# Fenwick tree of `Sums` over ranks 0..n-1: prefix sums and weighted medians in log n steps.
#
# - A tree has n + 1 slots; slot 0 is unused.
# - Addends lie on a grid (see node_stats.pxd), so removing a row restores the exact bits.
from ..base.platform cimport bit_length
from .criteria cimport Sums, subtract


cdef struct Median:
    Py_ssize_t rank  # of the lower weighted median
    Sums below  # over the lower ranks


cdef inline void fenwick_build(Sums* tree, Py_ssize_t n) noexcept nogil:
    """Turn slots that hold one rank each into a tree."""
    cdef Py_ssize_t slot, parent
    for slot in range(1, n + 1):
        parent = slot + (slot & -slot)
        if parent <= n:
            tree[parent].weight += tree[slot].weight
            tree[parent].sum_y += tree[slot].sum_y


cdef inline void fenwick_add(Sums* tree, Py_ssize_t n, Py_ssize_t rank, Sums sums) noexcept nogil:
    cdef Py_ssize_t slot = rank + 1
    while slot <= n:
        tree[slot].weight += sums.weight
        tree[slot].sum_y += sums.sum_y
        slot += slot & -slot


cdef inline void descend(Median* median, Py_ssize_t step, Sums slot, double half) noexcept nogil:
    cdef Py_ssize_t is_below = median.below.weight + slot.weight < half
    median.rank += step & -is_below
    median.below.weight += is_below * slot.weight
    median.below.sum_y += is_below * slot.sum_y


cdef inline void fenwick_medians(
    const Sums* part, const Sums* whole, Py_ssize_t n, double part_weight, double rest_weight,
    Median* of_part, Median* of_rest,
) noexcept nogil:
    """Find the medians of `part` and of `whole` minus `part`, in two interleaved descents."""
    cdef Py_ssize_t slot, step = (<Py_ssize_t>1) << (bit_length(n) - 1)
    of_part[0] = of_rest[0] = Median(0, Sums(0, 0))
    while step:
        slot = of_part.rank + step
        if slot <= n:
            descend(of_part, step, part[slot], part_weight / 2)
        slot = of_rest.rank + step
        if slot <= n:
            descend(of_rest, step, subtract(whole[slot], part[slot]), rest_weight / 2)
        step >>= 1


cdef inline double absolute_error(Sums total, Sums below, double median) noexcept nogil:
    return total.sum_y - 2 * below.sum_y + median * (2 * below.weight - total.weight)
