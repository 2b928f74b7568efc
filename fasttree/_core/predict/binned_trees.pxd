# A sum of small binary trees, whose splits are conditions on bins. Two engines read it.
#
# - A tree has at most MAX_LEAVES, numbered from left to right. A node is known by its first leaf,
#   and its split comes after that of its parent.
# - Every leaf of the forest has one value, or every leaf has a value for each output.
# - The trees are in order of their output, and otherwise in the model's order.
# - A numeric condition starts at bin 0, or at the missing bin if missing values go left.
# - Nothing changes once it is made, so threads may share it.
from libc.stdint cimport int32_t, uint8_t

from ..base.arena cimport Arena
from ..data.bin_mapper cimport BinMapper
from ..tree.feature_map cimport FeatureMap


cdef enum:
    MAX_LEAVES = 256


cdef struct BinRange:  # the condition that a bin is from `first` to `first + span`, modulo 256
    uint8_t span, first
    int32_t feature  # inner


cdef struct BinnedSplit:
    int32_t condition  # for going left; from `n_conditions` on, the tree's sets of categories
    uint8_t node, right_child


cdef struct BinnedTree:
    const BinnedSplit* splits
    const int32_t* categories  # for each set: size, inner feature, and each member's condition
    const double* values  # by leaf, and then by output if leaves are vectors
    int32_t n_splits, n_sets, output


cdef struct BinnedTrees:
    BinnedTree* trees
    const BinRange* conditions
    Py_ssize_t n_trees, n_conditions, n_outputs
    bint has_vector_leaves


cdef class BinnedForest:
    cdef BinnedTrees compiled
    cdef BinMapper bin_mapper
    cdef Arena arena
    cdef FeatureMap features
    cdef const int32_t[::1] sources
    cdef int32_t* first_inner  # by input column; -1 if it is unused
    cdef Py_ssize_t max_features_per_column
