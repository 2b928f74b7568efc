# Node statistics: one node's targets and weights, gathered for the split search, with their totals
# and impurity. Arrays are indexed by position, a row's index in `rows`.
#
# - Weights and targets are centred and scaled for this node, then snapped to a grid on which every
#   sum of them is exact. So sums do not depend on order, subtraction undoes addition, and no offset
#   or scale of the targets costs precision. No weight is snapped to zero.
# - A scan keeps `n_sums` sums for each side: one per output, or per class present in the node.
# - Only `summary` is valid for a pure node.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..base.arena cimport Arena
from ..base.fast_math cimport double_to_bits, bits_to_double, snap
from ..base.radix_sort cimport SortedEntry
from .criteria cimport Criterion, Sums, xlogx
from .targets cimport TargetData


cdef extern from *:
    const double QUANTUM "(1.0 / (1LL << 51))"  # the grid spacing of weights, which sum to under 1


cdef enum StatsKind:
    SCALAR  # one output, or two classes: y is then 1 for the second class
    MULTICLASS  # a row adds its weight to the sum of its class
    MULTIOUTPUT  # a row adds to every sum
    MEDIAN  # absolute error: as MULTIOUTPUT with y the sign of the residual, and a `Ranking`


cdef struct NodeSummary:  # in the user's units
    bint pure
    double weight
    double impurity
    Py_ssize_t n_values
    double* values  # the prediction for each output, or the probability of each class present
    int32_t* classes  # those classes, in ascending order


cdef struct Ranking:  # the first three arrays have n_rows + 1 slots per output
    int32_t* ranks  # by position
    double* residuals  # by rank
    Sums* fenwick  # of all the rows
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
    bint fractional  # integer weights need neither scale nor grid
    double weight_scale  # what a weight of 1 has become
    double* weighted_y  # n_rows x n_sums; unused by MULTICLASS
    int32_t* class_index  # among the classes present
    Ranking ranking  # MEDIAN
    double weight
    double* totals  # n_sums of them
    double grid
    double y_offset, y_scale  # first output = y_offset + sum_y / weight / y_scale

    double total_impurity  # weight times impurity: the gain of a perfect split
    double total_gini  # the same under Gini
    double terms  # MULTICLASS: the sum of `class_term` over the totals
    double bound_scale  # SCALAR: no gain exceeds proxy / bound_scale; 0 if there is no such bound
    double max_residual  # SCALAR: no row's y is further from the mean

    # Scratch. `class_counts` is all zero between calls.
    double* weight_buffer
    int64_t* class_counts
    double* min_y
    int64_t* keys
    SortedEntry* entries
    SortedEntry* scratch


cdef void node_stats_allocate(
    NodeStats* stats, const TargetData* targets, Py_ssize_t max_rows, Arena* arena
) noexcept nogil

# `weights` are by position and override those of the targets, unless NULL.
cdef void node_stats_compute(
    NodeStats* stats, const uint32_t* rows, const double* weights, Py_ssize_t n_rows
) noexcept nogil

# Derive all that a scan needs from the `totals` of two or more classes and their `weight`.
cdef void compute_class_impurity(NodeStats* stats) noexcept nogil


cdef inline double scale_below_one(double size) noexcept nogil:
    """The power of two that takes `size` into [0.5, 1). Scaling by it is exact."""
    return bits_to_double((2045 - min(<uint64_t>double_to_bits(size) >> 52, 2044U)) << 52)


cdef inline double power_above(double size) noexcept nogil:
    """The inverse of `scale_below_one`, for a size far from the limits of a double."""
    return bits_to_double((<uint64_t>double_to_bits(size) >> 52) + 1 << 52)


cdef inline void set_weight(NodeStats* stats, double total) noexcept nogil:
    if stats.fractional:
        stats.weight_scale = scale_below_one(total)
    stats.summary.weight, stats.weight = total, total * stats.weight_scale


cdef inline double snap_weight(double weight, double scale) noexcept nogil:
    """Only for the search: the node's prediction uses the weights as they were given."""
    return max(snap(weight * scale, 3.0), QUANTUM)


cdef inline double class_term(
    const TargetData* targets, double weight, bint entropy, bint fractional
) noexcept nogil:
    """w log w for entropy or w * w for Gini, on a grid on which sums of them are exact."""
    if fractional:
        return snap(xlogx(weight), 3 * 32.0) if entropy else snap(weight * weight, 3.0)
    return targets.xlogx_of_count[<Py_ssize_t>weight] if entropy else weight * weight


cdef inline double weight_at(const double* weights, Py_ssize_t position) noexcept nogil:
    return 1.0 if weights == NULL else weights[position]
