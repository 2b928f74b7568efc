# Trees compiled for TreeSHAP: a sequence of binary splits, and of merges that carry values back up.
#
# - A node with more branches becomes a balanced tree of splits on its column. NO_CHILD becomes one
#   more branch, of weight zero, that holds the node's own values. Neither changes what the tree
#   predicts for any set of known columns.
# - Splits are in depth-first order, left before right, and levels count from 1. An edge of the
#   path is numbered `2 * level` if it leaves that level's split to the left, and one more if to the
#   right. Edge 0 leads to the root.
# - A split has a merge for each output that is non-zero in some leaf below it, so many classes cost
#   only what the leaves hold. Merges are in the order in which they run.
# - Nothing changes once it is made, so any number of threads may share it.
from libc.stdint cimport int16_t, int32_t, uint8_t

from ..base.arena cimport Arena
from ..tree.feature_map cimport FeatureMap


cdef enum ShapSplitKind:
    NUMERIC
    WIDE_NUMERIC  # 2**53 or more in size, where integers have remainders
    CATEGORICAL


cdef enum:
    CONSTANT = -1  # instead of a buffer


cdef struct ShapLists:
    const int32_t* categories  # the left side's, and then the right side's
    Py_ssize_t n_left, n_both
    double unlisted  # as `ShapSplit.missing`


cdef struct ShapSplit:
    double fraction  # of the training weight, on the left
    double missing  # the fraction of a missing value's row that goes left: 1, 0 or `fraction`
    double threshold
    const ShapLists* lists
    int32_t inner
    int32_t edge_in
    int32_t last_edge  # out of the nearest split above on the same column; 0 if there is none
    int32_t n_merges  # that run before the next split
    int16_t remainder
    uint8_t kind


cdef struct SubtreeValue:  # what a subtree predicts for one output
    double mean  # with no column known; a leaf's value
    int32_t buffer  # that holds it by point and row, or CONSTANT
    int32_t output


cdef struct ShapMerge:
    SubtreeValue left, right
    int32_t level
    int32_t buffer  # for the result; it may be that of either side


cdef struct ShapProgram:  # one tree
    ShapSplit* splits
    ShapMerge* merges
    Py_ssize_t n_splits, n_merges
    Py_ssize_t n_points
    const double* points
    const double* weights


cdef class ShapPrograms:
    cdef list trees
    cdef Arena arena
    cdef ShapProgram* programs
    cdef Py_ssize_t n_trees, n_outputs
    cdef Py_ssize_t n_levels, n_buffers, max_points  # that any one tree needs
    cdef FeatureMap features
    cdef Py_ssize_t* n_categories  # by inner feature: one more than the largest that is listed
    cdef bint has_wide_thresholds
    cdef bint splits_fractions  # a row sent down EVERY_CHILD may take one branch further down
    cdef readonly Py_ssize_t n_operations  # splits and merges, times their points
    cdef readonly object expected_values  # by output, summed over the trees
