# Adds leaves that have a value for every output to the sums of rows, with SIMD across the outputs.
#
# - Each output is added to in the order of the trees, so the bits are those of a scalar loop.
# - Nothing is read or written past the end of a vector.
from ..base.simd_double cimport N_LANES, SimdDouble, load, store

ctypedef const double* LeafVector

cdef enum:
    TREES_PER_SUM = 8  # a sum stays in a register for so many, whose leaves stay in the cache


cdef inline void add_leaf_vectors(
    const LeafVector* leaves, Py_ssize_t n_trees, Py_ssize_t n_rows, Py_ssize_t width, double* sums
) noexcept nogil:
    """`leaves` is by tree and row, and `sums` by row and output."""
    cdef Py_ssize_t row
    while n_trees >= TREES_PER_SUM:
        for row in range(n_rows):
            add_to_row(leaves + row, n_rows, TREES_PER_SUM, width, sums + row * width)
        leaves, n_trees = leaves + TREES_PER_SUM * n_rows, n_trees - TREES_PER_SUM
    while n_trees:
        for row in range(n_rows):
            add_to_row(leaves + row, n_rows, 1, width, sums + row * width)
        leaves, n_trees = leaves + n_rows, n_trees - 1


cdef inline void add_to_row(
    const LeafVector* leaves, Py_ssize_t stride, Py_ssize_t n_trees, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef LeafVector[TREES_PER_SUM] vectors
    cdef Py_ssize_t tree, first = 0, last = width - N_LANES
    cdef SimdDouble tail
    cdef double total
    for tree in range(n_trees):
        vectors[tree] = leaves[tree * stride]
    if last < 0:
        for first in range(width):
            total = sums[first]
            for tree in range(n_trees):
                total += vectors[tree][first]
            sums[first] = total
        return
    tail = sum_lanes(vectors, n_trees, last, sums)  # first, since it may overlap the lanes before
    while first < last:
        store(sums + first, sum_lanes(vectors, n_trees, first, sums))
        first += N_LANES
    store(sums + last, tail)


cdef inline SimdDouble sum_lanes(
    const LeafVector* vectors, Py_ssize_t n_trees, Py_ssize_t first, const double* sums
) noexcept nogil:
    cdef SimdDouble total = load(sums + first)
    cdef Py_ssize_t tree
    for tree in range(n_trees):
        total = total + load(vectors[tree] + first)
    return total
