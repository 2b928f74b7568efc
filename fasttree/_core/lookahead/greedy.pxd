# Greedy growth of a `SmallTree` by the exact splitter, on one thread. Every step of the search is
# made of these operations.
#
# - The table is dense, in the "ranks" layout, so a node is only a list of rows.
# - The loss is the impurity of `final_targets`. For misclassification it has a little Gini impurity
#   added, since most splits do not change the errors. A split that will have others below it is
#   chosen by `inner_targets`, which differ only in their criterion.
# - Once the pool has stopped no split is found, so every loop ends soon.
from libc.stdint cimport int32_t, uint32_t

from ..base.arena cimport Arena
from ..base.thread_pool cimport ThreadPool
from ..data.encoded_table cimport BYTE_CODES, EncodedColumn, EncodedTable
from ..grow.node_builder cimport LinkedNode
from ..split.best_split cimport Split
from ..split.categorical cimport CategoryScratch
from ..split.node_columns cimport ColumnSlice
from ..split.node_stats cimport NodeStats
from ..split.splitter cimport Splitter
from ..split.targets cimport TargetData, Targets
from .small_tree cimport SearchNode, SmallTree


cdef enum:
    ANY_FEATURE = -1
    ANY_UNPENALIZED_FEATURE = -2  # all but those of high cardinality
    MIN_GAIN = 8  # less could be the rounding of losses


cdef struct SizeLimits:
    Py_ssize_t max_depth, max_leaves
    Py_ssize_t min_rows  # in a leaf


cdef class GreedyGrower:
    cdef Splitter splitter
    cdef EncodedTable table
    cdef ThreadPool pool
    cdef int thread_id
    cdef bint has_all_threads  # the pool is idle, and this is thread 0
    cdef Targets inner_targets, final_targets
    cdef SizeLimits limits
    cdef double gini_weight
    cdef double root_weight, root_impurity
    cdef NodeStats stats
    cdef Arena arena
    cdef Arena trial_arena  # for the categories of trees that are only scored
    cdef Arena* category_arena  # one of those two
    cdef CategoryScratch category_scratch
    cdef ColumnSlice* slices  # one for each feature
    cdef ColumnSlice* unpenalized_slices
    cdef Py_ssize_t n_unpenalized
    cdef uint32_t* row_scratch
    cdef LinkedNode unused_record  # for a partition that no finished node records

    cdef SmallTree allocate_tree(self, bint has_rows) except *
    # Make the tree one leaf, of all the rows that the targets include.
    cdef void make_root(self, SmallTree* tree) noexcept nogil
    cdef void compute_stats(
        self, const TargetData* targets, const SmallTree* tree, Py_ssize_t index, bint only_summary
    ) noexcept nogil
    # The best split under some statistics. Its categories are copied.
    cdef Split find_split(
        self, const NodeStats* stats, Py_ssize_t min_rows, int32_t feature
    ) noexcept nogil
    # Set the node's split and its factor, from the last `compute_stats`.
    cdef void choose_split(self, SearchNode* node, int32_t feature) noexcept nogil
    # Compute a leaf's loss and, if the tree has `n_splits` > 0 to spare, find its split.
    cdef void visit(self, SmallTree* tree, Py_ssize_t index, Py_ssize_t n_splits) noexcept nogil
    # Partition a node's rows by its split, and return how many go left. A numeric split's `record`
    # is completed as in `partition_rows`.
    cdef Py_ssize_t partition(
        self, SmallTree* tree, Py_ssize_t index, LinkedNode* record
    ) noexcept nogil
    # Apply a leaf's split, and visit its children. Return False if one would be too small.
    cdef bint split_leaf(
        self, SmallTree* tree, Py_ssize_t index, Py_ssize_t n_splits
    ) noexcept nogil
    # Split the leaves, best first.
    cdef void grow(self, SmallTree* tree, Py_ssize_t max_leaves) noexcept nogil
    # Give a tree of one leaf the splits of another, wherever its own rows allow them.
    cdef void apply_splits(self, SmallTree* tree, const SmallTree* model) noexcept nogil
    cdef uint32_t* allocate_categories(self, Py_ssize_t n) noexcept nogil


cdef inline bint is_penalized(const EncodedColumn* column) noexcept nogil:
    return column.view.categorical and column.layout != BYTE_CODES
