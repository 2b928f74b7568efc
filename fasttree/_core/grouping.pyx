"""ID3 with grouping: features compete with equal numbers of branches, until one is good enough."""

cimport cython
from libc.math cimport M_LN2, log2

from .buds cimport Bud
from .contest cimport Contest
from .growth cimport grow_fully
from .items cimport count_known
from .merits cimport (
    TOLERANCE, Bench, ClassicSweep, Merit, Mix, Plan, Question, in_bits, information_left,
    judge_as_groups, merit_of, mix_of, narrowed,
)
from .multiway cimport MultiwayGrower
from .nodes cimport NO_CHILD
from .platform cimport bit_length
from .sample cimport PAIR, Sample
from .sapling cimport CATEGORIES, MIDPOINTS
from .scanner cimport Judge
from .search cimport Search
from .sorting cimport key_of_double, make_entry, position_of, sort_entries, sort_keys
from .sweeps cimport (
    ClassSweep, Group, PairSweep, sweep_aim, sweep_group, sweep_may_reach, sweep_start,
)
from .table cimport NO_CODE, Column
from .targets cimport Targets

cdef enum:
    MOST_BRANCHES = 16

cdef double LEAST_SCORE = 1e-9  # in bits; also the least by which one gain beats another


cdef struct Policy:
    Py_ssize_t max_depth
    double least_weight
    int max_groups
    double good_gain
    double good_error


cdef struct Run:  # of adjacent groups that share a branch, and the best place to cut it
    Py_ssize_t start, stop
    Py_ssize_t cut
    double gain


def grow_grouped(Search search, Targets targets, dict policy):
    """Grow a tree and return its arrays. `max_groups` is from 2 to 16."""
    return grow_fully(GroupingGrower(search, targets, policy), 0)


@cython.final
@cython.internal
cdef class GroupingGrower(MultiwayGrower):
    cdef Policy policy

    def __cinit__(self, search, targets, Policy policy):
        self.policy, self.route = policy, NO_CHILD
        self.max_depth, self.least_weight = policy.max_depth, policy.least_weight
        self.furnish(Judge(judge_as_groups, judge_in_order, judge_categories), NULL, MOST_BRANCHES)

    cdef Py_ssize_t choose(self, Bud* bud, int member, bint shared) noexcept nogil:
        cdef Question* question = &self.desks[member].question
        cdef double best = 0, entropy = self.gardeners[member].sample.summary.impurity
        cdef double good_error = self.policy.good_error + 1e-12  # 1 - 19 / 20 is over 0.05
        cdef Py_ssize_t i, leader, winner = -1
        cdef int n_branches, best_n_branches = 0
        cdef const Merit* merits
        for n_branches in range(2, self.policy.max_groups + 1):
            question.n_branches = n_branches
            merits, leader = self.judge_all(bud, member, shared), 0
            for i in range(bud.n_spans):
                if merits[i].gain > merits[leader].gain + LEAST_SCORE:
                    leader = i
            leader = self.break_tie(bud, merits, leader, False)
            if merits[leader].gain > best + LEAST_SCORE:
                winner, best, best_n_branches = leader, merits[leader].gain, n_branches
            if merits[leader].gain < 0 or merits[leader].gain >= self.policy.good_gain * entropy:
                break
            if merits[leader].gain > 0 and merits[leader].error <= good_error:
                break
        question.n_branches = best_n_branches  # for the plan
        return winner


cdef void judge_categories(
    Contest* contest, const Column* column, const Group* groups, Py_ssize_t n
) noexcept nogil:
    """Order the categories by their share of the node's heaviest class."""
    cdef Bench* bench = <Bench*>contest.bench
    cdef const double* shares = contest.sample.summary.values
    cdef Py_ssize_t i, heaviest = 0, n_known = count_known(groups, n, column)
    cdef Mix mix
    for i in range(contest.sample.summary.n_values):
        heaviest = i if shares[i] > shares[heaviest] else heaviest
    for i in range(n_known):
        mix = mix_of(contest, groups + i, 1, heaviest)
        bench.keys[i] = key_of_double(mix.of_lane / mix.weight)
    sort_keys(bench.keys, bench.order, bench.order + n_known, n_known)
    for i in range(n_known):
        bench.groups[i] = groups[position_of(bench.order[i])]
    judge_in_order(contest, column, bench.groups, n_known)


cdef void judge_in_order(
    Contest* contest, const Column* column, const Group* groups, Py_ssize_t n
) noexcept nogil:
    """Cut the groups into as many runs as are asked for, one cut at a time."""
    cdef const Question* question = (<Bench*>contest.bench).question
    cdef Py_ssize_t i, best, n_runs, n_values = count_known(groups, n, column)
    cdef double gain = 0, known = 0, right = 0, bits_to_state
    cdef Run[MOST_BRANCHES] runs
    cdef Mix mix
    if n_values < question.n_branches:
        return
    runs[0] = make_run(contest, groups, 0, n_values, True)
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
            contest, groups, runs[best].cut, runs[best].stop, n_runs < question.n_branches
        )
        runs[best] = make_run(
            contest, groups, runs[best].start, runs[best].cut, n_runs < question.n_branches
        )
    if question.plan != NULL:
        plan_runs(question.plan, column, groups, runs, question.n_branches, <Bench*>contest.bench)
        return

    if column.view.categorical:
        bits_to_state = n_values * log2(question.n_branches)
    else:
        bits_to_state = (question.n_branches - 1) * log2(n_values - 1)
    gain = max(in_bits(contest, gain - bits_to_state * M_LN2 * contest.sample.unit), 0.0)
    for i in range(question.n_branches if gain else 0):
        mix = mix_of(contest, groups + runs[i].start, runs[i].stop - runs[i].start, 0)
        known += mix.weight
        right += mix.heaviest
    merit_of(contest).gain, merit_of(contest).error = gain, 1 - right / known if gain else 1


cdef inline Run make_run(
    Contest* contest, const Group* groups, Py_ssize_t start, Py_ssize_t stop, bint may_be_cut
) noexcept nogil:
    cdef Run run = Run(start, stop, start, 0)
    if may_be_cut and contest.sample.statistic == PAIR:
        find_cut(<PairSweep*>NULL, contest, groups, &run)
    elif may_be_cut:
        find_cut(<ClassSweep*>NULL, contest, groups, &run)
    return run


cdef inline void find_cut(
    ClassicSweep* kind, Contest* contest, const Group* groups, Run* run
) noexcept nogil:
    cdef Bench* bench = <Bench*>contest.bench
    cdef double least = (bench.least_weight - TOLERANCE) * contest.sample.unit
    cdef double before, gain, margin = LEAST_SCORE * contest.sample.weight * M_LN2
    cdef ClassicSweep sweep
    cdef Sample part
    cdef Py_ssize_t i
    sweep_start(&sweep, contest.sample, contest.scratch)
    for i in range(run.start, run.stop):
        sweep_group(&sweep, groups + i, 1)
    part = narrowed(&sweep, True, bench.totals)
    sweep_start(&sweep, &part, contest.scratch)
    before = information_left(&sweep)
    for i in range(run.start, run.stop - 1):
        sweep_group(&sweep, groups + i, 1)
        if least <= sweep.weight <= part.weight - least and sweep_may_reach(&sweep):
            gain = before - information_left(&sweep)
            if gain > run.gain + margin:
                run.gain, run.cut = gain, i + 1
                sweep_aim(&sweep, gain)


cdef void plan_runs(
    Plan* plan, const Column* column, const Group* groups, const Run* runs, int n_runs, Bench* bench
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
