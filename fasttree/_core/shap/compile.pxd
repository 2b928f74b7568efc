# Trees, restated for SHAP as two-way tests (forks) and the merges that carry values back up.
#
# - A node with more branches becomes a balanced tree of forks on its column, and NO_CHILD becomes
#   one more branch, of no weight, that holds the node's own values. Neither changes what the tree
#   answers for any set of known columns.
# - Forks are in depth-first order, left before right, and levels count from 1. A *way* is
#   `2 * level` for the left side of the path's fork at that level, and one more for its right
#   side. Way 0 leads to the root.
# - A fork has a merge for each output that is not zero in some leaf below it, so many classes cost
#   only what the leaves hold. Merges are in the order in which they run.
# - Nothing changes once it is made, so any number of threads may share it.
from libc.stdint cimport int16_t, int32_t, uint8_t

from ..base.arena cimport Arena


cdef enum Test:
    BOUND
    WIDE_BOUND  # past 2**53, where remainders count
    LISTS


cdef enum:
    CONSTANT = -1  # in the place of a buffer


cdef struct Lists:
    const int32_t* categories  # the left side's, and then the right side's
    Py_ssize_t n_left, n_both
    double unlisted  # as `Fork.missing`


cdef struct Fork:
    double share  # of the training weight, on the left
    double missing  # how much of such a row goes left: 1, 0 or the share
    double bound
    const Lists* lists
    int32_t slot
    int32_t way_in
    int32_t last_way  # out of the nearest fork above on the same column; 0 if there is none
    int32_t n_merges  # that are due before the next fork
    int16_t remainder
    uint8_t test


cdef struct Subtotal:  # what a subtree answers for one output
    double mean  # with no column known; a leaf's value
    int32_t buffer  # that holds it by point and row, or CONSTANT
    int32_t output


cdef struct Merge:
    Subtotal left, right
    int32_t level
    int32_t buffer  # for the result; it may be that of either side


cdef struct Program:  # one tree
    Fork* forks
    Merge* merges
    Py_ssize_t n_forks, n_merges
    Py_ssize_t n_points
    const double* points
    const double* weights


cdef class ShapPrograms:
    cdef list trees
    cdef Arena arena
    cdef Program* programs
    cdef Py_ssize_t n_trees, n_outputs
    cdef Py_ssize_t n_levels, n_buffers, most_points  # that any one tree needs
    cdef Py_ssize_t n_slots  # a slot is a column that is tested
    cdef int32_t* features  # by slot
    cdef Py_ssize_t* n_categories  # by slot: one more than the largest that is listed
    cdef bint has_wide_bounds
    cdef bint retests_blends  # a row that EVERY_CHILD divides may go one way at a later test
    cdef readonly Py_ssize_t n_operations  # forks and merges, times their points
    cdef readonly object expected_values  # by output, summed over the trees
