"""ID3's choice of split: the highest information gain, with numbers in equal-width intervals."""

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
    TOLERANCE, FeatureGain, MultiwaySplit, evaluate_branches, scan_categories, scan_context,
    scan_entries_as_bins,
)
from .multiway_grower cimport MultiwayGrower

cnp.import_array()

cdef double TIE_TOLERANCE = 1e-12  # of the node's entropy; closer gains differ only by rounding


cdef struct ID3Intervals:  # of one numeric column
    int32_t n
    uint32_t lowest, highest  # the codes whose range is divided
    uint32_t* bounds  # the highest code of each interval


def grow_id3(
    Splitter splitter, Targets targets, max_depth, min_weight, cnp.ndarray n_bins not None
):
    """Grow a tree and return its arrays. `n_bins` is a contiguous int32 per column, 2 or more."""
    return grow_depth_first(ID3Grower(splitter, targets, max_depth, min_weight, n_bins), 0)


@cython.final
@cython.internal
cdef class ID3Grower(MultiwayGrower):
    cdef ID3Intervals* intervals  # by feature

    def __cinit__(self, splitter, targets, max_depth, min_weight, cnp.ndarray n_bins):
        cdef Py_ssize_t feature
        cdef ID3Intervals* intervals
        self.max_depth, self.min_weight, self.missing_route = max_depth, min_weight, NO_CHILD
        self.intervals = <ID3Intervals*>self.allocate(self.table.n_columns * sizeof(ID3Intervals))
        self.set_up(
            ScanCallbacks(scan_entries_as_bins, scan_intervals, scan_categories), self.intervals,
            n_bins.max(),
        )
        for feature in range(self.table.n_columns):
            if not self.table.columns[feature].view.categorical:
                intervals = &self.intervals[feature]
                intervals.n = (<const int32_t*>n_bins.data)[feature]
                intervals.bounds = <uint32_t*>self.allocate(intervals.n * sizeof(uint32_t))
                self.compute_bounds(feature, intervals)

    cdef void compute_bounds(self, Py_ssize_t feature, ID3Intervals* intervals) noexcept:
        cdef Py_ssize_t i, n_values = self.sorted_values.count_values(feature)
        cdef ExactValue bound
        for i in range(intervals.n):
            intervals.bounds[i] = NO_CODE
        if not self.find_finite_range(feature, intervals):
            intervals.lowest = self.sorted_values.find_present(feature, 0, 1)
            intervals.highest = self.sorted_values.find_present(feature, n_values - 1, -1)
            if intervals.lowest >= n_values:
                return
        for i in range(intervals.n - 1):  # the bounds ascend even if the values have changed
            bound = threshold_between(
                self.table.columns + feature, intervals.lowest, intervals.highest,
                i + 1, intervals.n,
            )
            intervals.bounds[i] = self.sorted_values.find_last_at_most(
                feature, bound, intervals.bounds[i - 1] if i else intervals.lowest, n_values
            )

    cdef bint find_finite_range(self, Py_ssize_t feature, ID3Intervals* intervals) noexcept:
        """Record the extremes of the finite values, and return whether they differ."""
        cdef Py_ssize_t lowest, highest, n = self.sorted_values.count_values(feature)
        lowest = self.sorted_values.find_last_at_most(feature, ExactValue(-INFINITY, 0), -1, n) + 1
        highest = self.sorted_values.find_last_at_most(feature, ExactValue(DBL_MAX, 0), -1, n)
        lowest = self.sorted_values.find_present(feature, lowest, 1)
        highest = self.sorted_values.find_present(feature, highest, -1)
        intervals.lowest, intervals.highest = lowest, highest
        return lowest < highest and exceeds(
            self.sorted_values.value_at(feature, highest),
            self.sorted_values.value_at(feature, lowest),
        )

    cdef Py_ssize_t choose_split(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil:
        cdef const FeatureGain* gains = self.scan_features(node, thread_id, parallel)
        cdef double entropy = self.workspaces[thread_id].stats.summary.impurity
        cdef double to_beat = TOLERANCE * entropy
        cdef Py_ssize_t i, winner = -1
        for i in range(node.n_slices):
            if gains[i].gain > to_beat:
                winner, to_beat = i, gains[i].gain + TIE_TOLERANCE * entropy
        return self.break_tie(node, gains, winner, False)

    cdef void describe_split(
        self, ColumnSlice* winner, const FeatureGain* result, int thread_id
    ) noexcept nogil:
        cdef const ID3Intervals* intervals = &self.intervals[winner.feature]
        cdef MultiwaySplit* split = &self.states[thread_id].split
        cdef Py_ssize_t i
        if self.table.columns[winner.feature].view.categorical:
            MultiwayGrower.describe_split(self, winner, result, thread_id)
            return
        split.kind, split.n_branches, split.n_entries = EQUAL_WIDTHS, intervals.n, intervals.n
        split.codes[0], split.codes[1] = intervals.lowest, intervals.highest
        for i in range(intervals.n):
            split.entries[i] = make_entry(intervals.bounds[i], i)


cdef void scan_intervals(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil:
    cdef ID3Intervals* intervals = <ID3Intervals*>scan_context(search).params
    evaluate_branches(search, column, bins, n, intervals[search.feature].bounds)
