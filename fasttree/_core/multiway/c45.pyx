"""C4.5's choice of split: thresholds by information gain, and features by gain ratio."""

cimport cython
cimport numpy as cnp
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport M_LN2, fabs, isfinite, log2
from libc.stdint cimport uint8_t, uint32_t

from ..base.platform cimport prefetch
from ..base.radix_sort cimport SortedEntry, make_entry, position_of
from ..data.encoded_table cimport NO_CODE, EncodedColumn
from ..data.matrix cimport FLOAT32, FLOAT64, ExactValue
from ..data.midpoints cimport threshold_between
from ..grow.frontier cimport OpenNode
from ..grow.node_builder cimport MIDPOINTS
from ..grow.scheduler cimport grow_depth_first
from ..split.accumulator cimport (
    Bin, ClassAccumulator, ScalarAccumulator, may_beat, reset_accumulator, set_gain_to_beat,
)
from ..split.best_split cimport SplitSearch
from ..split.node_columns cimport ColumnSlice
from ..split.node_stats cimport SCALAR, NodeStats, NodeSummary
from ..split.scan_items cimport ScanItem, add_item, count_known, item_code
from ..split.splitter cimport Splitter
from ..split.targets cimport Targets
from ..split.workspace cimport ScanCallbacks
from ..tree.tree_view cimport EVERY_CHILD
from .information_gain cimport (
    TOLERANCE, EntropyAccumulator, FeatureGain, MultiwaySplit, ScanContext, feature_gain, in_bits,
    make_bins, remaining_entropy, scan_categories, scan_context, stats_of_side, xlogx,
)
from .multiway_grower cimport MultiwayGrower

cnp.import_array()

cdef enum:
    PREFETCH_ENTRIES = 32

cdef double AVERAGE_GAIN_MARGIN = 1e-3  # a gain this far below the average still competes
cdef double MIN_SIDE_WEIGHT_CAP = 25


cdef struct C45Params:
    Py_ssize_t max_depth
    double min_samples_leaf
    Py_ssize_t n_classes  # as declared, whether or not they occur
    bint thresholds_by_ratio


def grow_c45(
    Splitter splitter, Targets targets, dict params, cnp.ndarray high_cardinality not None
):
    """Grow a tree, neither collapsed nor pruned, and return its arrays.

    The columns flagged in the contiguous `high_cardinality` stay out of the average gain.
    """
    return grow_depth_first(C45Grower(splitter, targets, params, high_cardinality), 0)


@cython.final
@cython.internal
cdef class C45Grower(MultiwayGrower):
    cdef C45Params params
    cdef const uint8_t* high_cardinality

    def __cinit__(self, splitter, targets, C45Params params, cnp.ndarray high_cardinality):
        self.params, self.high_cardinality = params, <const uint8_t*>high_cardinality.data
        self.max_depth, self.min_weight = params.max_depth, params.min_samples_leaf
        self.missing_route = EVERY_CHILD
        self.set_up(ScanCallbacks(scan_entries, scan_bins, scan_categories), &self.params, 2)

    cdef Py_ssize_t choose_split(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil:
        cdef Py_ssize_t i, winner = -1, n_averaged = 0
        cdef double total = 0, best = 0
        cdef const FeatureGain* gains
        if training_errors(&self.workspaces[thread_id].stats.summary) < TOLERANCE:
            return -1
        gains = self.scan_features(node, thread_id, parallel)
        for i in range(node.n_slices):
            if gains[i].gain >= 0 and not self.high_cardinality[node.slices[i].feature]:
                total += gains[i].gain
                n_averaged += 1
        if n_averaged == 0:
            return -1
        for i in range(node.n_slices):
            if gains[i].gain >= max(total / n_averaged - AVERAGE_GAIN_MARGIN, 0.0):
                if gains[i].gain > (best + TOLERANCE) * gains[i].split_information:
                    winner, best = i, gains[i].gain / gains[i].split_information
        return self.break_tie(node, gains, winner, True)

    cdef void describe_split(
        self, ColumnSlice* winner, const FeatureGain* result, int thread_id
    ) noexcept nogil:
        if self.table.columns[winner.feature].view.categorical:
            MultiwayGrower.describe_split(self, winner, result, thread_id)
        else:
            self.describe_threshold(&self.states[thread_id].split, winner.feature, result[0])

    cdef void describe_threshold(
        self, MultiwaySplit* split, Py_ssize_t feature, FeatureGain result
    ) noexcept nogil:
        """The threshold is the largest training value that does not exceed the midpoint."""
        cdef const EncodedColumn* column = &self.table.columns[feature]
        cdef ExactValue midpoint = threshold_between(column, result.low, result.high, 1, 2)
        cdef double low = self.sorted_values.value_at(feature, result.low).nearest
        cdef double high = self.sorted_values.value_at(feature, result.high).nearest
        cdef double epsilon = FLT_EPSILON if column.view.dtype == FLOAT32 else DBL_EPSILON
        cdef uint32_t index
        # Between 2.1 and 2.3 lies 2.2, however the three were rounded or rescaled.
        if column.view.dtype <= FLOAT64 and isfinite(high - low):
            midpoint.nearest += 2 * epsilon * max(fabs(low), fabs(high)) + 1e-9 * (high - low)
        index = self.sorted_values.find_last_at_most(feature, midpoint, result.low, result.high)
        split.kind, split.n_branches, split.n_entries = MIDPOINTS, 2, 2
        split.codes[0] = split.codes[1] = self.sorted_values.find_present(feature, index, -1)
        split.entries[0], split.entries[1] = make_entry(result.low, 0), make_entry(NO_CODE, 1)


cdef inline double training_errors(const NodeSummary* summary) noexcept nogil:
    cdef double max_probability = 0
    cdef Py_ssize_t i
    for i in range(summary.n_values):
        max_probability = max(max_probability, summary.values[i])
    return summary.weight * (1 - max_probability)


cdef void scan_entries(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    if n < search.stats.n_rows:
        n = make_bins(search, column, entries, n)
        scan_bins(search, column, scan_context(search).bins, n)
    elif search.stats.kind == SCALAR:
        scan_thresholds(<ScalarAccumulator*>NULL, search, column, entries, n)
    else:
        scan_thresholds(<ClassAccumulator*>NULL, search, column, entries, n)


cdef void scan_bins(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil:
    if search.stats.kind == SCALAR:
        scan_thresholds(<ScalarAccumulator*>NULL, search, column, bins, n)
    else:
        scan_thresholds(<ClassAccumulator*>NULL, search, column, bins, n)


cdef inline double min_side_weight(const C45Params* params, double known_weight) noexcept nogil:
    """The weight that a threshold must leave on each side: a tenth of an average class."""
    cdef double tenth = 0.1 * known_weight / params.n_classes
    if tenth < params.min_samples_leaf + TOLERANCE:
        return params.min_samples_leaf
    return min(tenth, MIN_SIDE_WEIGHT_CAP)


cdef inline void scan_thresholds(
    EntropyAccumulator* kind, SplitSearch* search, const EncodedColumn* column,
    const ScanItem* items, Py_ssize_t n,
) noexcept nogil:
    """Accept each threshold in turn that beats the best so far by more than the tolerance."""
    cdef ScanContext* context = scan_context(search)
    cdef const C45Params* params = <const C45Params*>context.params
    cdef const NodeStats* stats = search.stats
    cdef Py_ssize_t i, n_known = count_known(items, n, column), n_candidates = 0
    cdef double margin = TOLERANCE * stats.weight * M_LN2, before, gain, ratio
    cdef double min_weight, max_weight, best_gain = 0, best_ratio = 0, best_weight = 0
    cdef bint is_candidate
    cdef EntropyAccumulator acc
    cdef NodeStats known
    cdef FeatureGain result
    if n_known < 2:
        return
    reset_accumulator(&acc, stats, search.scratch)
    if n_known < n:
        for i in range(n_known, n):
            add_item(&acc, items + i)
        known = stats_of_side(&acc, False, context.totals)
        reset_accumulator(&acc, &known, search.scratch)
    before = remaining_entropy(&acc)
    min_weight = min_side_weight(params, acc.stats.weight / stats.weight_scale)
    min_weight = (min_weight - TOLERANCE) * stats.weight_scale
    max_weight = acc.stats.weight - min_weight

    for i in range(n_known - 1):
        # A mispredicted branch below would otherwise stall the reads.
        if ScanItem is SortedEntry and EntropyAccumulator is ScalarAccumulator:
            prefetch(acc.weighted_y + position_of(items[min(i + PREFETCH_ENTRIES, n - 1)]))
        add_item(&acc, items + i)
        is_candidate = item_code(items + i) != item_code(items + i + 1)
        is_candidate &= (acc.weight >= min_weight) & (acc.weight <= max_weight)
        n_candidates += is_candidate
        if not (is_candidate & may_beat(&acc)):
            continue
        gain = before - remaining_entropy(&acc)
        if params.thresholds_by_ratio:
            ratio = gain / split_information(stats, acc.stats, acc.weight)
            if ratio <= best_ratio + TOLERANCE:
                continue
            best_ratio = ratio
        elif gain > best_gain + margin:
            set_gain_to_beat(&acc, gain)
        else:
            continue
        best_gain, best_weight = gain, acc.weight
        result.low, result.high = item_code(items + i), item_code(items + i + 1)

    if best_gain == 0:
        return
    result.gain = in_bits(search, best_gain)
    if not params.thresholds_by_ratio:  # the MDL penalty for choosing a threshold
        result.gain -= log2(n_candidates) * stats.weight_scale / stats.weight
    if result.gain > TOLERANCE:
        result.split_information = in_bits(search, split_information(stats, acc.stats, best_weight))
        feature_gain(search)[0] = result


cdef inline double split_information(
    const NodeStats* stats, const NodeStats* known, double left
) noexcept nogil:
    return (
        xlogx(stats, stats.weight) - xlogx(stats, stats.weight - known.weight)
        - xlogx(stats, left) - xlogx(stats, known.weight - left)
    )
