"""ID3 with grouping: features compete with equal numbers of branches, until one is good enough."""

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
    TOLERANCE, Bench, ClassicSweep, Merit, Mix, Plan, Question, in_bits, information_left,
    judge_as_groups, merit_of, mix_of, narrowed,
)
from .multiway_grower cimport MultiwayGrower

cdef enum:
    MOST_BRANCHES = 16

cdef double LEAST_SCORE = 1e-9  # in bits; also the least by which one gain beats another


cdef struct Policy:
    Py_ssize_t max_depth
    double min_weight_leaf
    int max_groups
    double good_gain
    double good_error


cdef struct Run:  # of adjacent groups that share a branch, and the best place to cut it
    Py_ssize_t start, stop
    Py_ssize_t cut
    double gain


def grow_id3_grouped(Splitter splitter, Targets targets, dict policy):
    """Grow a tree and return its arrays. `max_groups` is from 2 to 16."""
    return grow_depth_first(GroupingGrower(splitter, targets, policy), 0)


@cython.final
@cython.internal
cdef class GroupingGrower(MultiwayGrower):
    cdef Policy policy

    def __cinit__(self, splitter, targets, Policy policy):
        self.policy, self.route = policy, NO_CHILD
        self.max_depth, self.least_weight = policy.max_depth, policy.min_weight_leaf
        self.furnish(ScanCallbacks(judge_as_groups, judge_in_order, judge_categories), NULL, MOST_BRANCHES)

    cdef Py_ssize_t choose(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil:
        cdef Question* question = &self.desks[thread_id].question
        cdef double best = 0, entropy = self.workspaces[thread_id].stats.summary.impurity
        cdef double good_error = self.policy.good_error + 1e-12  # 1 - 19 / 20 is over 0.05
        cdef Py_ssize_t i, leader, winner = -1
        cdef int n_branches, best_n_branches = 0
        cdef const Merit* merits
        for n_branches in range(2, self.policy.max_groups + 1):
            question.n_branches = n_branches
            merits, leader = self.judge_all(node, thread_id, parallel), 0
            for i in range(node.n_slices):
                if merits[i].gain > merits[leader].gain + LEAST_SCORE:
                    leader = i
            leader = self.break_tie(node, merits, leader, False)
            if merits[leader].gain > best + LEAST_SCORE:
                winner, best, best_n_branches = leader, merits[leader].gain, n_branches
            if merits[leader].gain < 0 or merits[leader].gain >= self.policy.good_gain * entropy:
                break
            if merits[leader].gain > 0 and merits[leader].error <= good_error:
                break
        question.n_branches = best_n_branches  # for the plan
        return winner


cdef void judge_categories(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n
) noexcept nogil:
    """Order the categories by their share of the node's heaviest class."""
    cdef Bench* bench = <Bench*>search.context
    cdef const double* shares = search.stats.summary.values
    cdef Py_ssize_t i, heaviest = 0, n_known = count_known(groups, n, column)
    cdef Mix mix
    for i in range(search.stats.summary.n_values):
        heaviest = i if shares[i] > shares[heaviest] else heaviest
    for i in range(n_known):
        mix = mix_of(search, groups + i, 1, heaviest)
        bench.keys[i] = double_key(mix.of_lane / mix.weight)
    sort_keys(bench.keys, bench.order, bench.order + n_known, n_known)
    for i in range(n_known):
        bench.groups[i] = groups[position_of(bench.order[i])]
    judge_in_order(search, column, bench.groups, n_known)


cdef void judge_in_order(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n
) noexcept nogil:
    """Cut the groups into as many runs as are asked for, one cut at a time."""
    cdef const Question* question = (<Bench*>search.context).question
    cdef Py_ssize_t i, best, n_runs, n_values = count_known(groups, n, column)
    cdef double gain = 0, known = 0, right = 0, bits_to_state
    cdef Run[MOST_BRANCHES] runs
    cdef Mix mix
    if n_values < question.n_branches:
        return
    runs[0] = make_run(search, groups, 0, n_values, True)
    for n_runs in range(2, question.n_branches + 1):
        best = 0
        for i in range(n_runs - 1):
            best = i if runs[i].gain > runs[best].gain else best
        if runs[best].gain == 0:
            return
        gain += runs[best].gain
        for i in range(n_runs - 1, best + 1, -1):
            runs[i] = runs[i - 1]
        runs[best + 1] = make_run(
            search, groups, runs[best].cut, runs[best].stop, n_runs < question.n_branches
        )
        runs[best] = make_run(
            search, groups, runs[best].start, runs[best].cut, n_runs < question.n_branches
        )
    if question.plan != NULL:
        plan_runs(question.plan, column, groups, runs, question.n_branches, <Bench*>search.context)
        return

    if column.view.categorical:
        bits_to_state = n_values * log2(question.n_branches)
    else:
        bits_to_state = (question.n_branches - 1) * log2(n_values - 1)
    gain = max(in_bits(search, gain - bits_to_state * M_LN2 * search.stats.weight_scale), 0.0)
    for i in range(question.n_branches if gain else 0):
        mix = mix_of(search, groups + runs[i].start, runs[i].stop - runs[i].start, 0)
        known += mix.weight
        right += mix.heaviest
    merit_of(search).gain, merit_of(search).error = gain, 1 - right / known if gain else 1


cdef inline Run make_run(
    SplitSearch* search, const Bin* groups, Py_ssize_t start, Py_ssize_t stop, bint may_be_cut
) noexcept nogil:
    cdef Run run = Run(start, stop, start, 0)
    if may_be_cut and search.stats.kind == SCALAR:
        find_cut(<ScalarAccumulator*>NULL, search, groups, &run)
    elif may_be_cut:
        find_cut(<ClassAccumulator*>NULL, search, groups, &run)
    return run


cdef inline void find_cut(
    ClassicSweep* kind, SplitSearch* search, const Bin* groups, Run* run
) noexcept nogil:
    cdef Bench* bench = <Bench*>search.context
    cdef double least = (bench.least_weight - TOLERANCE) * search.stats.weight_scale
    cdef double before, gain, margin = LEAST_SCORE * search.stats.weight * M_LN2
    cdef ClassicSweep acc
    cdef NodeStats part
    cdef Py_ssize_t i
    reset_accumulator(&acc, search.stats, search.scratch)
    for i in range(run.start, run.stop):
        add_bin(&acc, groups + i, 1)
    part = narrowed(&acc, True, bench.totals)
    reset_accumulator(&acc, &part, search.scratch)
    before = information_left(&acc)
    for i in range(run.start, run.stop - 1):
        add_bin(&acc, groups + i, 1)
        if least <= acc.weight <= part.weight - least and may_beat(&acc):
            gain = before - information_left(&acc)
            if gain > run.gain + margin:
                run.gain, run.cut = gain, i + 1
                set_gain_to_beat(&acc, gain)


cdef void plan_runs(
    Plan* plan, const EncodedColumn* column, const Bin* groups, const Run* runs, int n_runs, Bench* bench
) noexcept nogil:
    cdef Py_ssize_t i, branch
    plan.n_branches = n_runs
    if column.view.categorical:
        plan.test, plan.n_entries = CATEGORIES, runs[n_runs - 1].stop
        for branch in range(n_runs):
            for i in range(runs[branch].start, runs[branch].stop):
                plan.entries[i] = make_entry(groups[i].code, branch)
        sort_entries(plan.entries, bench.order, plan.n_entries, bit_length(column.length))
        return
    plan.test, plan.n_entries = MIDPOINTS, n_runs
    for branch in range(n_runs - 1):
        plan.cuts[2 * branch] = groups[runs[branch].stop - 1].code
        plan.cuts[2 * branch + 1] = groups[runs[branch].stop].code
        plan.entries[branch] = make_entry(plan.cuts[2 * branch], branch)
    plan.entries[n_runs - 1] = make_entry(NO_CODE, n_runs - 1)
