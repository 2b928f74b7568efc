"""C4.5's choice of a test: thresholds by gain, features by gain ratio."""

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
    TOLERANCE, Bench, ClassicSweep, Merit, Plan, as_groups, in_bits, information_left,
    judge_categories, merit_of, narrowed, term,
)
from .multiway_grower cimport MultiwayGrower

cnp.import_array()

cdef enum:
    ENTRIES_AHEAD = 32

cdef double BELOW_AVERAGE_GAIN = 1e-3  # how far a feature's gain may be, and still compete
cdef double HIGHEST_LEAST_SIDE = 25


cdef struct Policy:
    Py_ssize_t max_depth
    double min_samples_leaf
    Py_ssize_t n_classes  # declared ones
    bint thresholds_by_ratio


def grow_c45(Splitter splitter, Targets targets, dict policy, cnp.ndarray many_valued not None):
    """Grow a tree, neither collapsed nor pruned, and return its arrays.

    The columns flagged in the contiguous `many_valued` stay out of the average gain.
    """
    return grow_depth_first(C45Grower(splitter, targets, policy, many_valued), 0)


@cython.final
@cython.internal
cdef class C45Grower(MultiwayGrower):
    cdef Policy policy
    cdef const uint8_t* many_valued

    def __cinit__(self, splitter, targets, Policy policy, cnp.ndarray many_valued):
        self.policy, self.many_valued = policy, <const uint8_t*>many_valued.data
        self.max_depth, self.least_weight = policy.max_depth, policy.min_samples_leaf
        self.route = EVERY_CHILD
        self.furnish(ScanCallbacks(judge_entries, judge_groups, judge_categories), &self.policy, 2)

    cdef Py_ssize_t choose(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil:
        cdef Py_ssize_t i, winner = -1, n_averaged = 0
        cdef double total = 0, best = 0
        cdef const Merit* merits
        if errors_in(&self.workspaces[thread_id].stats.summary) < TOLERANCE:
            return -1
        merits = self.judge_all(node, thread_id, parallel)
        for i in range(node.n_slices):
            if merits[i].gain >= 0 and not self.many_valued[node.slices[i].feature]:
                total += merits[i].gain
                n_averaged += 1
        for i in range(node.n_slices if n_averaged else 0):
            if merits[i].gain >= max(total / n_averaged - BELOW_AVERAGE_GAIN, 0.0):
                if merits[i].gain > (best + TOLERANCE) * merits[i].split_information:
                    winner, best = i, merits[i].gain / merits[i].split_information
        return self.break_tie(node, merits, winner, True)

    cdef void plan(self, ColumnSlice* winner, const Merit* merit, int thread_id) noexcept nogil:
        if self.table.columns[winner.feature].view.categorical:
            MultiwayGrower.plan(self, winner, merit, thread_id)
        else:
            self.plan_threshold(&self.desks[thread_id].plan, winner.feature, merit[0])

    cdef void plan_threshold(self, Plan* plan, Py_ssize_t feature, Merit merit) noexcept nogil:
        """Snap to the largest training value that is not over the midpoint."""
        cdef const EncodedColumn* column = &self.table.columns[feature]
        cdef ExactValue middle = threshold_between(column, merit.low, merit.high, 1, 2)
        cdef double low = self.spectrum.value_at(feature, merit.low).nearest
        cdef double high = self.spectrum.value_at(feature, merit.high).nearest
        cdef double epsilon = FLT_EPSILON if column.view.dtype == FLOAT32 else DBL_EPSILON
        cdef uint32_t place
        # Between 2.1 and 2.3 lies 2.2, however the three were rounded or rescaled.
        if column.view.dtype <= FLOAT64 and isfinite(high - low):
            middle.nearest += 2 * epsilon * max(fabs(low), fabs(high)) + 1e-9 * (high - low)
        place = self.spectrum.find_last_at_most(feature, middle, merit.low, merit.high)
        plan.test, plan.n_branches, plan.n_entries = MIDPOINTS, 2, 2
        plan.cuts[0] = plan.cuts[1] = self.spectrum.find_present(feature, place, -1)
        plan.entries[0], plan.entries[1] = make_entry(merit.low, 0), make_entry(NO_CODE, 1)


cdef inline double errors_in(const NodeSummary* summary) noexcept nogil:
    cdef double heaviest = 0
    cdef Py_ssize_t i
    for i in range(summary.n_values):
        heaviest = max(heaviest, summary.values[i])
    return summary.weight * (1 - heaviest)


cdef void judge_entries(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    if n < search.stats.n_rows:
        n = as_groups(search, column, entries, n)
        judge_groups(search, column, (<Bench*>search.context).groups, n)
    elif search.stats.kind == SCALAR:
        judge_thresholds(<ScalarAccumulator*>NULL, search, column, entries, n)
    else:
        judge_thresholds(<ClassAccumulator*>NULL, search, column, entries, n)


cdef void judge_groups(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n
) noexcept nogil:
    if search.stats.kind == SCALAR:
        judge_thresholds(<ScalarAccumulator*>NULL, search, column, groups, n)
    else:
        judge_thresholds(<ClassAccumulator*>NULL, search, column, groups, n)


cdef inline double least_side(const Policy* policy, double known_weight) noexcept nogil:
    """The weight that a threshold must leave on each side: a tenth of an average class."""
    cdef double tenth = 0.1 * known_weight / policy.n_classes
    if tenth < policy.min_samples_leaf + TOLERANCE:
        return policy.min_samples_leaf
    return min(tenth, HIGHEST_LEAST_SIDE)


cdef inline void judge_thresholds(
    ClassicSweep* kind, SplitSearch* search, const EncodedColumn* column, const ScanItem* items, Py_ssize_t n
) noexcept nogil:
    """Take each threshold in turn that beats the best so far by more than the tolerance."""
    cdef Bench* bench = <Bench*>search.context
    cdef const Policy* policy = <const Policy*>bench.policy
    cdef const NodeStats* stats = search.stats
    cdef Py_ssize_t i, n_known = count_known(items, n, column), n_candidates = 0
    cdef double margin = TOLERANCE * stats.weight * M_LN2, least, most, before, gain, ratio
    cdef double best_gain = 0, best_ratio = 0, best_weight = 0
    cdef bint is_candidate
    cdef ClassicSweep acc
    cdef NodeStats known
    cdef Merit merit
    if n_known < 2:
        return
    reset_accumulator(&acc, stats, search.scratch)
    if n_known < n:
        for i in range(n_known, n):
            add_item(&acc, items + i)
        known = narrowed(&acc, False, bench.totals)
        reset_accumulator(&acc, &known, search.scratch)
    before = information_left(&acc)
    least = (least_side(policy, acc.stats.weight / stats.weight_scale) - TOLERANCE) * stats.weight_scale
    most = acc.stats.weight - least

    for i in range(n_known - 1):
        if ScanItem is SortedEntry and ClassicSweep is ScalarAccumulator:  # a wrong guess below stalls the reads
            prefetch(acc.weighted_y + position_of(items[min(i + ENTRIES_AHEAD, n - 1)]))
        add_item(&acc, items + i)
        is_candidate = item_code(items + i) != item_code(items + i + 1)
        is_candidate &= (acc.weight >= least) & (acc.weight <= most)
        n_candidates += is_candidate
        if not (is_candidate & may_beat(&acc)):
            continue
        gain = before - information_left(&acc)
        if policy.thresholds_by_ratio:
            ratio = gain / split_information(stats, acc.stats, acc.weight)
            if ratio <= best_ratio + TOLERANCE:
                continue
            best_ratio = ratio
        elif gain > best_gain + margin:
            set_gain_to_beat(&acc, gain)
        else:
            continue
        best_gain, best_weight = gain, acc.weight
        merit.low, merit.high = item_code(items + i), item_code(items + i + 1)

    if best_gain == 0:
        return
    merit.gain = in_bits(search, best_gain)
    if not policy.thresholds_by_ratio:  # the bits that it takes to name one threshold
        merit.gain -= log2(n_candidates) * stats.weight_scale / stats.weight
    if merit.gain > TOLERANCE:
        merit.split_information = in_bits(
            search, split_information(stats, acc.stats, best_weight)
        )
        merit_of(search)[0] = merit


cdef inline double split_information(
    const NodeStats* stats, const NodeStats* known, double left
) noexcept nogil:
    return (
        term(stats, stats.weight) - term(stats, stats.weight - known.weight)
        - term(stats, left) - term(stats, known.weight - left)
    )
