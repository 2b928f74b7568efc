"""ID3 with grouped values: tries 2 branches, then 3 and so on, until a split is good enough."""

cimport cython
from libc.math cimport M_LN2, log2

from ..base.platform cimport bit_length
from ..base.radix_sort cimport double_key, make_entry, position_of, sort_entries, sort_keys
from ..data.encoded_table cimport NO_CODE, EncodedColumn
from ..grow.frontier cimport OpenNode
from ..grow.node_builder cimport CATEGORIES, MIDPOINTS
from ..grow.scheduler cimport grow_depth_first
from ..split.accumulator cimport (
    Bin, ClassAccumulator, ScalarAccumulator, add_bin, may_beat, reset_accumulator,
    set_gain_to_beat,
)
from ..split.best_split cimport SplitSearch
from ..split.node_stats cimport SCALAR, NodeStats
from ..split.scan_items cimport count_known
from ..split.splitter cimport Splitter
from ..split.targets cimport Targets
from ..split.workspace cimport ScanCallbacks
from ..tree.tree_view cimport NO_CHILD
from .information_gain cimport (
    TOLERANCE, BranchStats, EntropyAccumulator, FeatureGain, MultiwaySplit, ScanContext,
    ScanRequest, compute_branch_stats, feature_gain, in_bits, remaining_entropy, scan_context,
    scan_entries_as_bins, stats_of_side,
)
from .multiway_grower cimport MultiwayGrower

cdef enum:
    MAX_BRANCHES = 16

cdef double MIN_GAIN = 1e-9  # in bits; also the margin by which one gain must beat another


cdef struct GroupingParams:
    Py_ssize_t max_depth
    double min_weight_leaf
    int max_groups
    double good_gain
    double good_error


cdef struct BinRange:  # a group of adjacent bins that share a branch, and its best split
    Py_ssize_t start, stop
    Py_ssize_t boundary
    double gain


def grow_id3_grouped(Splitter splitter, Targets targets, dict params):
    """Grow a tree and return its arrays. `max_groups` is from 2 to 16."""
    return grow_depth_first(GroupingGrower(splitter, targets, params), 0)


@cython.final
@cython.internal
cdef class GroupingGrower(MultiwayGrower):
    cdef GroupingParams params

    def __cinit__(self, splitter, targets, GroupingParams params):
        self.params, self.missing_route = params, NO_CHILD
        self.max_depth, self.min_weight = params.max_depth, params.min_weight_leaf
        self.set_up(
            ScanCallbacks(scan_entries_as_bins, scan_in_order, scan_sorted_categories), NULL,
            MAX_BRANCHES,
        )

    cdef Py_ssize_t choose_split(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil:
        cdef ScanRequest* request = &self.states[thread_id].request
        cdef double gain, best = 0, entropy = self.workspaces[thread_id].stats.summary.impurity
        cdef double good_error = self.params.good_error + 1e-12  # 1 - 19 / 20 is over 0.05
        cdef Py_ssize_t i, best_index, winner = -1
        cdef int n_branches, best_n_branches = 0
        cdef const FeatureGain* gains
        for n_branches in range(2, self.params.max_groups + 1):
            request.n_branches = n_branches
            gains, best_index = self.scan_features(node, thread_id, parallel), 0
            for i in range(node.n_slices):
                if gains[i].gain > gains[best_index].gain + MIN_GAIN:
                    best_index = i
            best_index = self.break_tie(node, gains, best_index, False)
            gain = gains[best_index].gain
            if gain > best + MIN_GAIN:
                winner, best, best_n_branches = best_index, gain, n_branches
            if gain < 0 or gain >= self.params.good_gain * entropy:
                break
            if gain > 0 and gains[best_index].error <= good_error:
                break
        request.n_branches = best_n_branches  # for `describe_split`
        return winner


cdef void scan_sorted_categories(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil:
    """Order the categories by their fraction of the node's majority class."""
    cdef ScanContext* context = scan_context(search)
    cdef const double* probabilities = search.stats.summary.values
    cdef Py_ssize_t i, majority = 0, n_known = count_known(bins, n, column)
    cdef BranchStats branch
    for i in range(search.stats.summary.n_values):
        majority = i if probabilities[i] > probabilities[majority] else majority
    for i in range(n_known):
        branch = compute_branch_stats(search, bins + i, 1, majority)
        context.keys[i] = double_key(branch.label_weight / branch.weight)
    sort_keys(context.keys, context.order, context.order + n_known, n_known)
    for i in range(n_known):
        context.bins[i] = bins[position_of(context.order[i])]
    scan_in_order(search, column, context.bins, n_known)


cdef void scan_in_order(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil:
    """Split the bins greedily into as many groups as the request has branches."""
    cdef const ScanRequest* request = scan_context(search).request
    cdef Py_ssize_t i, best, n_groups, n_values = count_known(bins, n, column)
    cdef double gain = 0, known = 0, correct = 0, description_bits
    cdef BinRange[MAX_BRANCHES] groups
    cdef BinRange group
    cdef bint may_split
    cdef BranchStats branch
    if n_values < request.n_branches:
        return
    groups[0] = make_group(search, bins, 0, n_values, True)
    for n_groups in range(2, request.n_branches + 1):
        best = 0
        for i in range(n_groups - 1):
            best = i if groups[i].gain > groups[best].gain else best
        if groups[best].gain == 0:
            return
        gain += groups[best].gain
        for i in range(n_groups - 1, best + 1, -1):
            groups[i] = groups[i - 1]
        group, may_split = groups[best], n_groups < request.n_branches
        groups[best + 1] = make_group(search, bins, group.boundary, group.stop, may_split)
        groups[best] = make_group(search, bins, group.start, group.boundary, may_split)
    if request.split != NULL:
        describe_groups(request.split, column, bins, groups, scan_context(search))
        return

    if column.view.categorical:
        description_bits = n_values * log2(request.n_branches)
    else:
        description_bits = (request.n_branches - 1) * log2(n_values - 1)
    gain = max(in_bits(search, gain - description_bits * M_LN2 * search.stats.weight_scale), 0.0)
    feature_gain(search).gain, feature_gain(search).error = gain, 1
    if gain:
        for i in range(request.n_branches):
            group = groups[i]
            branch = compute_branch_stats(search, bins + group.start, group.stop - group.start, 0)
            known += branch.weight
            correct += branch.majority_weight
        feature_gain(search).error = 1 - correct / known


cdef inline BinRange make_group(
    SplitSearch* search, const Bin* bins, Py_ssize_t start, Py_ssize_t stop, bint may_split
) noexcept nogil:
    cdef BinRange group = BinRange(start, stop, start, 0)
    if may_split and search.stats.kind == SCALAR:
        find_boundary(<ScalarAccumulator*>NULL, search, bins, &group)
    elif may_split:
        find_boundary(<ClassAccumulator*>NULL, search, bins, &group)
    return group


cdef inline void find_boundary(
    EntropyAccumulator* kind, SplitSearch* search, const Bin* bins, BinRange* group
) noexcept nogil:
    cdef ScanContext* context = scan_context(search)
    cdef double min_weight = (context.min_weight - TOLERANCE) * search.stats.weight_scale
    cdef double before, gain, margin = MIN_GAIN * search.stats.weight * M_LN2
    cdef EntropyAccumulator acc
    cdef NodeStats part
    cdef Py_ssize_t i
    reset_accumulator(&acc, search.stats, search.scratch)
    for i in range(group.start, group.stop):
        add_bin(&acc, bins + i, 1)
    part = stats_of_side(&acc, True, context.totals)
    reset_accumulator(&acc, &part, search.scratch)
    before = remaining_entropy(&acc)
    for i in range(group.start, group.stop - 1):
        add_bin(&acc, bins + i, 1)
        if min_weight <= acc.weight <= part.weight - min_weight and may_beat(&acc):
            gain = before - remaining_entropy(&acc)
            if gain > group.gain + margin:
                group.gain, group.boundary = gain, i + 1
                set_gain_to_beat(&acc, gain)


cdef void describe_groups(
    MultiwaySplit* split, const EncodedColumn* column, const Bin* bins, const BinRange* groups,
    const ScanContext* context,
) noexcept nogil:
    cdef Py_ssize_t i, branch, n_groups = context.request.n_branches
    split.n_branches = n_groups
    if column.view.categorical:
        split.kind, split.n_entries = CATEGORIES, groups[n_groups - 1].stop
        for branch in range(n_groups):
            for i in range(groups[branch].start, groups[branch].stop):
                split.entries[i] = make_entry(bins[i].code, branch)
        sort_entries(split.entries, context.order, split.n_entries, bit_length(column.length))
        return
    split.kind, split.n_entries = MIDPOINTS, n_groups
    for branch in range(n_groups - 1):
        split.codes[2 * branch] = bins[groups[branch].stop - 1].code
        split.codes[2 * branch + 1] = bins[groups[branch].stop].code
        split.entries[branch] = make_entry(split.codes[2 * branch], branch)
    split.entries[n_groups - 1] = make_entry(NO_CODE, n_groups - 1)
