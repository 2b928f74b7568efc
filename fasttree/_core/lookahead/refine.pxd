# Local search: refit one split of a `SmallTree` with the rest fixed, for as long as that gains.
#
# With both subtrees of a node and their predictions fixed, each row has a loss on either side. The
# best split is then that of a two-class problem under misclassification, whose classes are the
# better sides and whose weights are the differences. This is tree alternating optimisation (TAO).
#
# - A change is kept only if it raises `total_gain`, so the search ends.
# - Trees are in breadth-first order afterwards.
from libc.stdint cimport int32_t, uint32_t

from ..split.best_split cimport Split
from ..split.node_stats cimport NodeStats
from ..split.targets cimport TargetData
from .greedy cimport GreedyGrower
from .small_tree cimport SmallTree


cdef class Refiner:
    cdef GreedyGrower grower
    cdef bint changes_features  # otherwise only a split with two leaves may take another feature
    cdef SmallTree trial, model, scratch
    cdef double* preferences  # by row: how much less it loses on the right than on the left
    cdef int32_t* sides  # by row
    cdef uint32_t* rows_with_preference
    cdef double* weights
    cdef double* class_losses
    cdef TargetData side_targets
    cdef NodeStats side_stats

    cdef void refine(self, SmallTree* tree, Py_ssize_t max_leaves) noexcept nogil
    # How many leaves the subtree of a node may have, if the rest of the tree stays.
    cdef Py_ssize_t leaves_allowed(
        self, const SmallTree* tree, Py_ssize_t index, Py_ssize_t max_leaves
    ) noexcept nogil
    cdef bint keep_if_better(
        self, SmallTree* tree, Py_ssize_t index, const SmallTree* subtree
    ) noexcept nogil
    # The split that best follows the `preferences` of some rows, perhaps with its sides exchanged.
    cdef Split split_by_preference(
        self, const uint32_t* rows, Py_ssize_t n_rows, int32_t feature
    ) noexcept nogil
    # Whether the first `n_left` of these rows prefer the right more than the others do.
    cdef bint is_reversed(
        self, const uint32_t* rows, Py_ssize_t n_rows, Py_ssize_t n_left
    ) noexcept nogil
    cdef bint refit_split(
        self, SmallTree* tree, Py_ssize_t index, Py_ssize_t max_leaves
    ) noexcept nogil
    cdef bint move_leaves(self, SmallTree* tree, Py_ssize_t max_leaves) noexcept nogil
    cdef void add_losses(self, const SmallTree* tree, Py_ssize_t index, int side) noexcept nogil


cdef inline bint is_same_threshold(const Split* split, const Split* other) noexcept nogil:
    return (
        split.feature == other.feature and split.categories == NULL
        and split.point.low == other.point.low and split.point.missing == other.point.missing
    )
