# A Fenwick tree of `Sums` over ranks 0..n-1: prefix sums and medians in log n steps.
#
# - It has n + 1 cells; cell 0 is unused.
# - Addends are on a grid (see sample.pxd), so taking a row out restores the bits.
from ..base.platform cimport bit_length
from .criteria cimport Sums, rest_of


cdef struct Middle:
    Py_ssize_t rank  # of the lower weighted median
    Sums below  # over the ranks under it


cdef inline void fenwick_build(Sums* cells, Py_ssize_t n) noexcept nogil:
    """Turn cells that hold one rank each into a tree."""
    cdef Py_ssize_t cell, parent
    for cell in range(1, n + 1):
        parent = cell + (cell & -cell)
        if parent <= n:
            cells[parent].weight += cells[cell].weight
            cells[parent].sum_y += cells[cell].sum_y


cdef inline void fenwick_add(Sums* cells, Py_ssize_t n, Py_ssize_t rank, Sums sums) noexcept nogil:
    cdef Py_ssize_t cell = rank + 1
    while cell <= n:
        cells[cell].weight += sums.weight
        cells[cell].sum_y += sums.sum_y
        cell += cell & -cell


cdef inline void descend(Middle* middle, Py_ssize_t step, Sums cell, double half) noexcept nogil:
    cdef Py_ssize_t passed = middle.below.weight + cell.weight < half
    middle.rank += step & -passed
    middle.below.weight += passed * cell.weight
    middle.below.sum_y += passed * cell.sum_y


cdef inline void fenwick_middles(
    const Sums* part, const Sums* whole, Py_ssize_t n, double part_weight, double rest_weight,
    Middle* of_part, Middle* of_rest,
) noexcept nogil:
    """Find the medians of `part` and of the rest of `whole`; the two descents overlap."""
    cdef Py_ssize_t cell, step = (<Py_ssize_t>1) << (bit_length(n) - 1)
    of_part[0] = of_rest[0] = Middle(0, Sums(0, 0))
    while step:
        cell = of_part.rank + step
        if cell <= n:
            descend(of_part, step, part[cell], part_weight / 2)
        cell = of_rest.rank + step
        if cell <= n:
            descend(of_rest, step, rest_of(whole[cell], part[cell]), rest_weight / 2)
        step >>= 1


cdef inline double absolute_loss(Sums all_ranks, Sums below, double median) noexcept nogil:
    return all_ranks.sum_y - 2 * below.sum_y + median * (2 * below.weight - all_ranks.weight)
