# A sample is the rows of one node, restated for the split search. Its arrays are indexed by
# position: the row's place in `rows`.
#
# - Weights and amounts are centred and scaled for this node, then snapped to a grid on which
#   every sum of them is exact. So sums do not depend on order, subtraction undoes addition,
#   and no offset or scale of the targets costs precision. No weight is snapped to zero.
# - A lane is one sum kept for each side of a split: an output, or a class present in the node.
# - Only `summary` is valid for a pure node.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..base.arena cimport Arena
from ..base.fast_math cimport snap
from ..base.radix_sort cimport SortedEntry
from .criteria cimport Criterion, Sums, weighted_term
from .targets cimport TargetData


cdef extern from *:
    const double QUANTUM "(1.0 / (1LL << 51))"  # the grid of weights, which sum to under 1


cdef enum StatsKind:
    SCALAR  # one output, or two classes: a row's amount is then its weight in the second
    MULTICLASS  # a row adds its weight to one lane
    MULTIOUTPUT  # a row adds an amount to each lane
    MEDIAN  # as OUTPUTS, with the sign of the residual as the amount; and a `Ranking`


cdef struct NodeSummary:  # in the user's units
    bint pure
    double weight
    double impurity
    Py_ssize_t n_values
    double* values  # an estimate per output, or the share of each class present
    int32_t* classes  # which those are, in ascending order


cdef struct Ranking:  # each array has one stretch of n_rows + 1 per output
    int32_t* ranks  # by position
    double* residuals  # by rank
    Sums* whole  # a Fenwick tree of all the rows
    double* totals  # of weight times residual, per output


cdef struct NodeStats:
    const TargetData* targets
    const uint32_t* rows
    Py_ssize_t n_rows
    bint only_summary  # set by the caller, for a node that will not be searched
    NodeSummary summary

    Criterion criterion
    StatsKind kind
    Py_ssize_t n_sums
    double* weights  # NULL if all are 1
    bint fractional  # or else they are whole, and need neither scale nor grid
    double weight_scale  # what a weight of 1 has become
    double* weighted_y  # n_rows x n_lanes; unused by CLASSES
    int32_t* class_index  # CLASSES
    Ranking ranking  # MEDIANS
    double weight
    double* totals  # per lane
    double grid
    double origin, amount_scale  # first output = origin + amount / weight / amount_scale

    double total_impurity  # the gain of a perfect split
    double gini_mass  # the same under Gini
    double terms  # CLASSES: the sum of `class_term` over the totals
    # PAIR: no gain exceeds contrast**2 / (weight_a * weight_b * spread). 0 if there is no bound.
    double bound_scale
    double reach  # PAIR: no row's amount, per unit of its weight, is further from the mean

    # Scratch. `tally` is all zero between calls.
    double* weight_room
    int64_t* tally
    double* lowest
    int64_t* keys
    SortedEntry* entries
    SortedEntry* spare


cdef void node_stats_allocate(
    NodeStats* stats, const TargetData* targets, Py_ssize_t most_rows, Arena* arena
) noexcept nogil

# `weights` are by position, and stand in for the goal's; NULL keeps those.
cdef void node_stats_compute(
    NodeStats* stats, const uint32_t* rows, const double* weights, Py_ssize_t n_rows
) noexcept nogil

# From the `totals` of two or more lanes, and their `weight`, to all else that a judge needs.
cdef void measure_classes(NodeStats* stats) noexcept nogil


cdef inline double scale_below_one(double size) noexcept nogil:
    """The power of two that takes `size` into [0.5, 1). Scaling by it is exact."""
    cdef uint64_t bits
    memcpy(&bits, &size, 8)
    bits = (2045 - min(bits >> 52, 2044U)) << 52
    memcpy(&size, &bits, 8)
    return size


cdef inline void set_weight(NodeStats* stats, double total) noexcept nogil:
    if stats.fractional:
        stats.weight_scale = scale_below_one(total)
    stats.summary.weight, stats.weight = total, total * stats.weight_scale


cdef inline double snapped(double weight, double weight_scale) noexcept nogil:
    """For the search; the node's estimate is made from the weights as they were given."""
    return max(snap(weight * weight_scale, 3.0), QUANTUM)


cdef inline double class_term(
    const TargetData* targets, double weight, bint entropy, bint fractional
) noexcept nogil:
    if fractional:
        return weighted_term(weight, entropy)
    return targets.xlogx_of_count[<Py_ssize_t>weight] if entropy else weight * weight


cdef inline double weight_at(const double* weights, Py_ssize_t position) noexcept nogil:
    return 1.0 if weights == NULL else weights[position]
