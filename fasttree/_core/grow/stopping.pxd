# When a node of a binary tree is split, and how the split is written down.
#
# - A node's `share` is its part of the root's weight.
from libc.math cimport M_LN2, floor
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from ..base.arena cimport Arena
from ..data.matrix cimport ExactValue
from ..split.best_split cimport UNLEARNT, Split, SplitLimits
from ..split.criteria cimport (
    ABSOLUTE_ERROR, GAIN_RATIO, MISCLASSIFICATION, PERFECT, split_information,
)
from ..split.node_stats cimport NodeStats
from .node_builder cimport (
    CATEGORIES, HEAVIER_CHILD, MIDPOINTS, VALUE, LinkedNode, SplitRecord, TreeSize, add_split,
    codes_of,
)


cdef struct StoppingRules:
    Py_ssize_t max_depth
    Py_ssize_t min_samples_split
    Py_ssize_t min_samples_leaf
    double min_weight_fraction_leaf
    double min_impurity_decrease


cdef inline double slackened(double limit) noexcept nogil:
    """A limit that is met exactly is met, whatever the rounding."""
    return limit * (1 - 1e-10)


cdef inline SplitLimits limits_for(
    const StoppingRules* rules, const NodeStats* stats, double share, double lower, double upper
) noexcept nogil:
    cdef double least_weight = slackened(rules.min_weight_fraction_leaf) * stats.weight
    return SplitLimits(rules.min_samples_leaf, least_weight / max(share, 1e-300), lower, upper)


cdef inline bint is_enough(const StoppingRules* rules, double decrease) noexcept nogil:
    """`decrease` is weighted by the node's share."""
    return decrease >= slackened(rules.min_impurity_decrease)


cdef inline double decrease_in_impurity(const Split* split, const NodeStats* stats) noexcept nogil:
    cdef double share = split.score / PERFECT, rest = stats.weight - split.swept_weight
    if stats.criterion == GAIN_RATIO:
        return share * split_information(split.swept_weight, rest) / M_LN2 / stats.weight
    if stats.criterion == MISCLASSIFICATION or stats.criterion == ABSOLUTE_ERROR:
        share = floor(split.score) / PERFECT
    return share * stats.summary.impurity


cdef inline bint record_split(
    LinkedNode* node, const Split* split, bint drawn, TreeSize* tree_size, Arena* arena
) noexcept nogil:
    """False if memory ran out."""
    cdef Py_ssize_t n_listed = 0 if split.categories == NULL else split.n_categories
    cdef SplitRecord fork = SplitRecord(split.feature, 2, split.cut.missing, MIDPOINTS)
    cdef uint32_t* codes
    if split.cut.missing == UNLEARNT:
        fork.missing_child = HEAVIER_CHILD
    if add_split(node, fork, 2 + max(n_listed, 2 * drawn), arena) == NULL:
        return False
    codes = codes_of(node.split)
    if split.categories == NULL and drawn:
        node.split.kind = VALUE
        memcpy(codes, &split.threshold, sizeof(ExactValue))
    elif split.categories == NULL:
        codes[0], codes[1] = split.cut.low, split.cut.high
    else:
        node.split.kind = CATEGORIES
        codes[0], codes[1 + n_listed] = n_listed, 0
        memcpy(codes + 1, split.categories, n_listed * sizeof(uint32_t))
        tree_size.n_categories += n_listed
    return True
