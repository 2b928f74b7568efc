"""ID3's choice of a test: the highest gain, with numbers in intervals of equal width."""

cimport cython
cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t

from ..base.radix_sort cimport make_entry
from ..data.encoded_table cimport NO_CODE, EncodedColumn
from ..data.matrix cimport ExactValue, exceeds
from ..data.midpoints cimport threshold_between
from ..grow.frontier cimport OpenNode
from ..grow.node_builder cimport EQUAL_WIDTHS
from ..grow.scheduler cimport grow_depth_first
from ..split.accumulator cimport Bin
from ..split.best_split cimport SplitSearch
from ..split.node_columns cimport ColumnSlice
from ..split.splitter cimport Splitter
from ..split.targets cimport Targets
from ..split.workspace cimport ScanCallbacks
from ..tree.tree_view cimport NO_CHILD
from .information_gain cimport (
    TOLERANCE, Bench, Merit, Plan, judge_as_groups, judge_branches, judge_categories,
)
from .multiway_grower cimport MultiwayGrower

cnp.import_array()

cdef double TIE = 1e-12  # of the node's entropy: gains this close differ by rounding alone


cdef struct Intervals:  # of one numeric column
    int32_t n
    uint32_t lowest, highest  # the codes whose range is divided
    uint32_t* bounds  # the highest code of each interval


def grow_id3(Splitter splitter, Targets targets, max_depth, least_weight, cnp.ndarray n_bins not None):
    """Grow a tree and return its arrays. `n_bins` is a contiguous int32 per column, 2 or more."""
    return grow_depth_first(Id3Grower(splitter, targets, max_depth, least_weight, n_bins), 0)


@cython.final
@cython.internal
cdef class Id3Grower(MultiwayGrower):
    cdef Intervals* intervals  # by feature

    def __cinit__(self, splitter, targets, max_depth, least_weight, cnp.ndarray n_bins):
        cdef Py_ssize_t feature
        cdef Intervals* intervals
        self.max_depth, self.least_weight, self.route = max_depth, least_weight, NO_CHILD
        self.intervals = <Intervals*>self.allocate(self.table.n_columns * sizeof(Intervals))
        self.furnish(
            ScanCallbacks(judge_as_groups, judge_intervals, judge_categories), self.intervals, n_bins.max()
        )
        for feature in range(self.table.n_columns):
            if not self.table.columns[feature].view.categorical:
                intervals = &self.intervals[feature]
                intervals.n = (<const int32_t*>n_bins.data)[feature]
                intervals.bounds = <uint32_t*>self.allocate(intervals.n * sizeof(uint32_t))
                self.divide_range(feature, intervals)

    cdef void divide_range(self, Py_ssize_t feature, Intervals* intervals) noexcept:
        cdef Py_ssize_t i, n_places = self.spectrum.count_positions(feature)
        cdef ExactValue bound
        for i in range(intervals.n):
            intervals.bounds[i] = NO_CODE
        if not self.find_finite_range(feature, intervals):
            intervals.lowest = self.spectrum.find_present(feature, 0, 1)
            intervals.highest = self.spectrum.find_present(feature, n_places - 1, -1)
            if intervals.lowest >= n_places:
                return
        for i in range(intervals.n - 1):  # the bounds ascend even if the values have changed
            bound = threshold_between(
                self.table.columns + feature, intervals.lowest, intervals.highest,
                i + 1, intervals.n,
            )
            intervals.bounds[i] = self.spectrum.find_last_at_most(
                feature, bound, intervals.bounds[i - 1] if i else intervals.lowest, n_places
            )

    cdef bint find_finite_range(self, Py_ssize_t feature, Intervals* intervals) noexcept:
        """Note the extremes of the finite values, and return whether they differ."""
        cdef Py_ssize_t lowest, highest, n_places = self.spectrum.count_positions(feature)
        lowest = self.spectrum.find_last_at_most(feature, ExactValue(-INFINITY, 0), -1, n_places) + 1
        highest = self.spectrum.find_last_at_most(feature, ExactValue(DBL_MAX, 0), -1, n_places)
        lowest = self.spectrum.find_present(feature, lowest, 1)
        highest = self.spectrum.find_present(feature, highest, -1)
        intervals.lowest, intervals.highest = lowest, highest
        return lowest < highest and exceeds(
            self.spectrum.value_at(feature, highest), self.spectrum.value_at(feature, lowest)
        )

    cdef Py_ssize_t choose(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil:
        cdef const Merit* merits = self.judge_all(node, thread_id, parallel)
        cdef double entropy = self.workspaces[thread_id].stats.summary.impurity
        cdef double to_beat = TOLERANCE * entropy
        cdef Py_ssize_t i, winner = -1
        for i in range(node.n_slices):
            if merits[i].gain > to_beat:
                winner, to_beat = i, merits[i].gain + TIE * entropy
        return self.break_tie(node, merits, winner, False)

    cdef void plan(self, ColumnSlice* winner, const Merit* merit, int thread_id) noexcept nogil:
        cdef const Intervals* intervals = &self.intervals[winner.feature]
        cdef Plan* plan = &self.desks[thread_id].plan
        cdef Py_ssize_t i
        if self.table.columns[winner.feature].view.categorical:
            MultiwayGrower.plan(self, winner, merit, thread_id)
            return
        plan.test, plan.n_branches, plan.n_entries = EQUAL_WIDTHS, intervals.n, intervals.n
        plan.cuts[0], plan.cuts[1] = intervals.lowest, intervals.highest
        for i in range(intervals.n):
            plan.entries[i] = make_entry(intervals.bounds[i], i)


cdef void judge_intervals(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n
) noexcept nogil:
    cdef const Intervals* intervals = <const Intervals*>(<Bench*>search.context).policy
    judge_branches(search, column, groups, n, intervals[search.feature].bounds)
