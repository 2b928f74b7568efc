# CART's stopping rules, and the record of a binary split. Local and distributed fits share them.
#
# - `fraction` is a node's weight over the root's.
from libc.math cimport M_LN2, floor
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from ..base.arena cimport Arena
from ..data.matrix cimport ExactValue
from ..split.best_split cimport NO_MISSING_SEEN, Split, SplitLimits
from ..split.criteria cimport (
    ABSOLUTE_ERROR, GAIN_RATIO, MAX_SCORE, MISCLASSIFICATION, split_information,
)
from ..split.node_stats cimport NodeStats
from .node_builder cimport (
    CATEGORIES, EXACT_THRESHOLD, HEAVIER_CHILD, MIDPOINTS, LinkedNode, SplitRecord, TreeSize,
    add_split, codes_of,
)


cdef struct StoppingRules:
    Py_ssize_t max_depth
    Py_ssize_t min_samples_split
    Py_ssize_t min_samples_leaf
    double min_weight_fraction_leaf
    double min_impurity_decrease


cdef inline double with_tolerance(double limit) noexcept nogil:
    """So that a limit that is met exactly is met, whatever the rounding."""
    return limit * (1 - 1e-10)


cdef inline bint may_split(
    const StoppingRules* rules, Py_ssize_t depth, Py_ssize_t n_rows
) noexcept nogil:
    return depth < rules.max_depth and n_rows >= rules.min_samples_split


cdef inline SplitLimits split_limits(
    const StoppingRules* rules, const NodeStats* stats, double fraction, double lower, double upper
) noexcept nogil:
    cdef double min_weight = with_tolerance(rules.min_weight_fraction_leaf) * stats.weight
    return SplitLimits(rules.min_samples_leaf, min_weight / max(fraction, 1e-300), lower, upper)


cdef inline bint is_worth_splitting(const StoppingRules* rules, double decrease) noexcept nogil:
    """`decrease` is the impurity decrease times the node's `fraction`."""
    return decrease >= with_tolerance(rules.min_impurity_decrease)


cdef inline double impurity_decrease(const Split* split, const NodeStats* stats) noexcept nogil:
    cdef double ratio = split.score / MAX_SCORE, rest = stats.weight - split.part_weight
    if stats.criterion == GAIN_RATIO:
        return ratio * split_information(split.part_weight, rest) / M_LN2 / stats.weight
    if stats.criterion == MISCLASSIFICATION or stats.criterion == ABSOLUTE_ERROR:
        ratio = floor(split.score) / MAX_SCORE  # without the tie-break
    return ratio * stats.summary.impurity


cdef inline bint record_split(
    LinkedNode* node, const Split* split, bint is_random, TreeSize* tree_size, Arena* arena
) noexcept nogil:
    """Return False if memory ran out."""
    cdef Py_ssize_t n_categories = 0 if split.categories == NULL else split.n_categories
    cdef SplitRecord record = SplitRecord(split.feature, 2, split.point.missing, MIDPOINTS)
    cdef uint32_t* codes
    if split.point.missing == NO_MISSING_SEEN:
        record.missing_child = HEAVIER_CHILD
    if add_split(node, record, 2 + max(n_categories, 2 * is_random), arena) == NULL:
        return False
    codes = codes_of(node.split)
    if split.categories != NULL:
        node.split.kind = CATEGORIES
        codes[0], codes[1 + n_categories] = n_categories, 0
        memcpy(codes + 1, split.categories, n_categories * sizeof(uint32_t))
        tree_size.n_categories += n_categories
    elif is_random:
        node.split.kind = EXACT_THRESHOLD
        memcpy(codes, &split.threshold, sizeof(ExactValue))
    else:
        codes[0], codes[1] = split.point.low, split.point.high
    return True
