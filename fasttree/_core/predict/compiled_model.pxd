# One or more trees with the same features and outputs, compiled for prediction.
#
# - The packed engine is compiled at once, if the trees suit it. The others are compiled by
#   `choose_engine`, in a critical section, when they are first needed.
# - Nothing else ever changes, so threads may share a model.
from libc.stdint cimport int32_t

from ..base.arena cimport Arena
from ..tree.feature_map cimport FeatureMap
from ..tree.tree_view cimport TreeNodes
from .engine_generic cimport GenericTree
from .engine_packed cimport PackedForest
from .engine_sparse cimport SparseTree


cdef enum Engine:
    GENERIC
    PACKED
    SPARSE
    REFERENCE  # `find_leaf`, for sparse rows when the sparse engine is switched off


cdef struct CompiledTrees:
    Py_ssize_t n_trees, n_values
    const TreeNodes** trees
    # By tree and node, wherever a row can stop: the most probable class, complemented (~) unless
    # the node is a leaf that gives it probability 1.
    int32_t** best_classes
    double* votes  # by tree, for its best class; NULL if the trees add their leaf values
    # By tree, and then zero: the most that it and the later trees add to one class over another.
    double* max_remaining_lead  # filled in only if the trees are packed
    double divisor  # of the sums over the trees
    Py_ssize_t stack_size  # for `predict_fractional`; 0 if no node sends a row down EVERY_CHILD
    bint has_vector_leaves  # every node has several values to add, one for each output
    FeatureMap features
    PackedForest packed
    GenericTree* generic  # by tree
    SparseTree* sparse  # by tree
    bint has_wide_thresholds  # in a generic tree


cdef class CompiledModel:
    cdef CompiledTrees compiled
    cdef list views
    cdef Arena arena
    cdef Py_ssize_t n_generic, n_sparse  # the trees that are compiled for each of these engines

    cdef int add_tree(self, Py_ssize_t tree, const TreeNodes* nodes) except -1
    cdef Engine choose_engine(self, bint sparse, bint may_pack) except *
