# Lookahead: a node's candidate splits are each completed greedily, and judged by the whole subtree.
#
# - The table is a coarse one (coarse_table.pxd).
# - The candidates are the best split of each of the best features, evenly spaced thresholds or
#   single categories of those features, and the splits that the subtree already has. If the
#   features have few enough values, that is every threshold, and the last two levels are exact.
from .greedy cimport GreedyGrower
from .refine cimport Refiner
from .small_tree cimport SearchNode, SmallTree


cdef struct Candidate:
    SearchNode node  # only its split and factor
    double gain  # of its greedy completion


cdef class Lookahead:
    cdef GreedyGrower grower
    cdef Refiner refiner
    cdef SmallTree trial
    cdef Candidate* candidates
    cdef Candidate* best_by_feature
    cdef Py_ssize_t n_candidates, capacity

    # Fill in `candidates` with about `count` splits for a node.
    cdef void list_candidates(
        self, const SmallTree* tree, Py_ssize_t index, Py_ssize_t count
    ) noexcept nogil
    cdef void add_candidate(self, const SearchNode* node) noexcept nogil
    cdef void add_spaced_candidates(
        self, const SmallTree* tree, Py_ssize_t index, SearchNode node, Py_ssize_t count
    ) noexcept nogil
    # Make `subtree` the greedy completion of a candidate for a node of the tree.
    cdef void complete(
        self, SmallTree* subtree, const SmallTree* tree, Py_ssize_t index,
        const Candidate* candidate, Py_ssize_t max_leaves,
    ) noexcept nogil
    # Set the candidate's `gain`.
    cdef void score(
        self, const SmallTree* tree, Py_ssize_t index, Candidate* candidate, Py_ssize_t max_leaves
    ) noexcept nogil
    # Look ahead at every node below the root, from the top down, and keep whatever gains.
    cdef void improve_below_root(self, SmallTree* tree, Py_ssize_t count) noexcept nogil


# Move the best `count` candidates to the front, preferring different features. Return their number.
cdef Py_ssize_t select_best(Candidate* candidates, Py_ssize_t n, Py_ssize_t count) noexcept nogil
