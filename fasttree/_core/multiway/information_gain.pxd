# Information gain of multiway splits. A scan gives each feature a `FeatureGain`, and the grower
# chooses among them. It then scans the winner again to fill in a `MultiwaySplit`.
#
# - The criterion is ENTROPY. Weights are scaled as in `NodeStats`, unless said to be in rows.
# - Only rows with a known value are split, but gains are per unit of the whole node's weight.
# - A column with one known value could never split a node that way, so its branches are "present"
#   and "missing" instead.
# - The context of a `SplitSearch` is a `ScanContext`.
from libc.math cimport M_LN2
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from ..grow.node_builder cimport SplitKind
from ..split.accumulator cimport Bin, ClassAccumulator, ScalarAccumulator
from ..split.best_split cimport SplitSearch
from ..split.node_stats cimport NodeStats, class_term
from ..split.workspace cimport ScanCallbacks


cdef extern from *:
    const double TOLERANCE "1e-6"  # on gains in bits and on weights in rows, as J48 has it


cdef struct FeatureGain:
    double gain  # in bits; negative if the feature cannot split the node
    double split_information  # in bits, with the missing rows as one more branch
    double error  # the fraction of the known weight outside its branch's majority class
    uint32_t low, high  # the codes on either side of a single threshold


cdef struct MultiwaySplit:
    SplitKind kind
    int32_t n_branches
    int32_t missing_child  # or a MissingRoute
    # A row takes the branch of the first entry whose code is no lower than its own.
    SortedEntry* entries  # each a code and a branch, in ascending order
    Py_ssize_t n_entries
    uint32_t* codes  # those of the `SplitRecord`, unless the kind is CATEGORIES


cdef struct ScanRequest:  # shared by all the threads that scan one node
    FeatureGain* gains  # by slice
    int n_branches  # for grouping
    MultiwaySplit* split  # NULL unless the winner is being scanned again


cdef struct ScanContext:  # one thread's
    const ScanRequest* request
    ScanCallbacks callbacks  # the grower's own
    const uint8_t* is_presence_only  # by feature: all its known values are equal
    const void* params  # the grower's own
    double min_weight  # in rows
    bint limits_every_branch  # otherwise only two branches need `min_weight`
    double* class_weights  # zero between calls
    double* totals
    double* common  # the sums of a column's common value
    Bin* bins  # one per row, and two more
    int64_t* keys  # one per row
    SortedEntry* order  # two per category


cdef struct BranchStats:  # of the classes in some bins
    double weight
    double entropy  # weight times entropy, in nats
    double majority_weight
    double label_weight  # the weight of the one class that was asked about


ctypedef fused EntropyAccumulator:
    ScalarAccumulator
    ClassAccumulator


cdef BranchStats compute_branch_stats(
    const SplitSearch* search, const Bin* bins, Py_ssize_t n, Py_ssize_t label
) noexcept nogil

# Group entries into the context's bins, with one more for the common value's rows. Count them.
cdef Py_ssize_t make_bins(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil

# Passes those bins to the context's callbacks.
cdef void scan_entries_as_bins(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil

# One branch for each bin or, given `bounds`, for the bins up to each bound.
cdef void evaluate_branches(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n,
    const uint32_t* bounds,
) noexcept nogil
cdef void scan_categories(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil

# These evaluate presence-only features, and pass the others to the context's callbacks.
cdef ScanCallbacks presence_callbacks() noexcept


cdef inline ScanContext* scan_context(const SplitSearch* search) noexcept nogil:
    return <ScanContext*>search.context


cdef inline FeatureGain* feature_gain(const SplitSearch* search) noexcept nogil:
    return scan_context(search).request.gains + search.draw_index


cdef inline double xlogx(const NodeStats* stats, double weight) noexcept nogil:
    return class_term(stats.targets, weight, True, stats.fractional)


cdef inline double in_bits(const SplitSearch* search, double entropy) noexcept nogil:
    return entropy / (search.stats.weight * M_LN2)


cdef inline NodeStats stats_of_side(
    const EntropyAccumulator* acc, bint is_left, double* totals
) noexcept nogil:
    """The statistics of one side of an accumulator, so that this side can be scanned in turn."""
    cdef NodeStats part = acc.stats[0]
    cdef Py_ssize_t label
    part.weight = acc.weight if is_left else part.weight - acc.weight
    if EntropyAccumulator is ScalarAccumulator:
        totals[0] = acc.sum_y if is_left else part.totals[0] - acc.sum_y
        part.bound_scale = totals[0] * (part.weight - totals[0]) / max(part.weight, 1e-300)
    else:
        for label in range(part.n_sums):
            totals[label] = acc.sums[label] if is_left else part.totals[label] - acc.sums[label]
        part.terms = acc.terms if is_left else acc.rest_terms
    part.totals = totals
    return part


cdef inline double remaining_entropy(const EntropyAccumulator* acc) noexcept nogil:
    """Weight times entropy, summed over both sides."""
    cdef const NodeStats* stats = acc.stats
    cdef double terms, weight = acc.weight, rest = stats.weight - weight, sum_y
    if EntropyAccumulator is ScalarAccumulator:
        sum_y = acc.total.sum_y - acc.sum_y
        terms = xlogx(stats, acc.sum_y) + xlogx(stats, weight - acc.sum_y)
        terms += xlogx(stats, sum_y) + xlogx(stats, rest - sum_y)
    else:
        terms = acc.terms + acc.rest_terms
    return xlogx(stats, weight) + xlogx(stats, rest) - terms
