"""C4.5's choice of a test: thresholds by gain, features by gain ratio."""

cimport cython
cimport numpy as cnp
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport M_LN2, fabs, isfinite, log2
from libc.stdint cimport uint8_t, uint32_t

from .buds cimport Bud
from .contest cimport Contest
from .growth cimport grow_fully
from .items cimport Item, code_at, count_known, sweep_item
from .matrix cimport FLOAT32, FLOAT64, Exact
from .merits cimport (
    TOLERANCE, Bench, ClassicSweep, Merit, Plan, as_groups, in_bits, information_left,
    judge_categories, merit_of, narrowed, term,
)
from .midpoints cimport threshold_between
from .multiway cimport MultiwayGrower
from .nodes cimport EVERY_CHILD
from .platform cimport prefetch
from .sample cimport PAIR, Sample, Summary
from .sapling cimport MIDPOINTS
from .scanner cimport Judge
from .search cimport Search
from .sorting cimport Entry, make_entry, position_of
from .spans cimport Span
from .sweeps cimport ClassSweep, Group, PairSweep, sweep_aim, sweep_may_reach, sweep_start
from .table cimport NO_CODE, Column
from .targets cimport Targets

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


def grow_c45(Search search, Targets targets, dict policy, cnp.ndarray many_valued not None):
    """Grow a tree, neither collapsed nor pruned, and return its arrays.

    The columns flagged in the contiguous `many_valued` stay out of the average gain.
    """
    return grow_fully(C45Grower(search, targets, policy, many_valued), 0)


@cython.final
@cython.internal
cdef class C45Grower(MultiwayGrower):
    cdef Policy policy
    cdef const uint8_t* many_valued

    def __cinit__(self, search, targets, Policy policy, cnp.ndarray many_valued):
        self.policy, self.many_valued = policy, <const uint8_t*>many_valued.data
        self.max_depth, self.least_weight = policy.max_depth, policy.min_samples_leaf
        self.route = EVERY_CHILD
        self.furnish(Judge(judge_entries, judge_groups, judge_categories), &self.policy, 2)

    cdef Py_ssize_t choose(self, Bud* bud, int member, bint shared) noexcept nogil:
        cdef Py_ssize_t i, winner = -1, n_averaged = 0
        cdef double total = 0, best = 0
        cdef const Merit* merits
        if errors_in(&self.gardeners[member].sample.summary) < TOLERANCE:
            return -1
        merits = self.judge_all(bud, member, shared)
        for i in range(bud.n_spans):
            if merits[i].gain >= 0 and not self.many_valued[bud.spans[i].feature]:
                total += merits[i].gain
                n_averaged += 1
        for i in range(bud.n_spans if n_averaged else 0):
            if merits[i].gain >= max(total / n_averaged - BELOW_AVERAGE_GAIN, 0.0):
                if merits[i].gain > (best + TOLERANCE) * merits[i].split_information:
                    winner, best = i, merits[i].gain / merits[i].split_information
        return self.break_tie(bud, merits, winner, True)

    cdef void plan(self, Span* winner, const Merit* merit, int member) noexcept nogil:
        if self.table.columns[winner.feature].view.categorical:
            MultiwayGrower.plan(self, winner, merit, member)
        else:
            self.plan_threshold(&self.desks[member].plan, winner.feature, merit[0])

    cdef void plan_threshold(self, Plan* plan, Py_ssize_t feature, Merit merit) noexcept nogil:
        """Snap to the largest training value that is not over the midpoint."""
        cdef const Column* column = &self.table.columns[feature]
        cdef Exact middle = threshold_between(column, merit.low, merit.high, 1, 2)
        cdef double low = self.spectrum.value_at(feature, merit.low).nearest
        cdef double high = self.spectrum.value_at(feature, merit.high).nearest
        cdef double epsilon = FLT_EPSILON if column.view.dtype == FLOAT32 else DBL_EPSILON
        cdef uint32_t place
        # Between 2.1 and 2.3 lies 2.2, however the three were rounded or rescaled.
        if column.view.dtype <= FLOAT64 and isfinite(high - low):
            middle.nearest += 2 * epsilon * max(fabs(low), fabs(high)) + 1e-9 * (high - low)
        place = self.spectrum.last_within(feature, middle, merit.low, merit.high)
        plan.test, plan.n_branches, plan.n_entries = MIDPOINTS, 2, 2
        plan.cuts[0] = plan.cuts[1] = self.spectrum.next_held(feature, place, -1)
        plan.entries[0], plan.entries[1] = make_entry(merit.low, 0), make_entry(NO_CODE, 1)


cdef inline double errors_in(const Summary* summary) noexcept nogil:
    cdef double heaviest = 0
    cdef Py_ssize_t i
    for i in range(summary.n_values):
        heaviest = max(heaviest, summary.values[i])
    return summary.weight * (1 - heaviest)


cdef void judge_entries(
    Contest* contest, const Column* column, const Entry* entries, Py_ssize_t n
) noexcept nogil:
    if n < contest.sample.n_rows:
        n = as_groups(contest, column, entries, n)
        judge_groups(contest, column, (<Bench*>contest.bench).groups, n)
    elif contest.sample.statistic == PAIR:
        judge_thresholds(<PairSweep*>NULL, contest, column, entries, n)
    else:
        judge_thresholds(<ClassSweep*>NULL, contest, column, entries, n)


cdef void judge_groups(
    Contest* contest, const Column* column, const Group* groups, Py_ssize_t n
) noexcept nogil:
    if contest.sample.statistic == PAIR:
        judge_thresholds(<PairSweep*>NULL, contest, column, groups, n)
    else:
        judge_thresholds(<ClassSweep*>NULL, contest, column, groups, n)


cdef inline double least_side(const Policy* policy, double known_weight) noexcept nogil:
    """The weight that a threshold must leave on each side: a tenth of an average class."""
    cdef double tenth = 0.1 * known_weight / policy.n_classes
    if tenth < policy.min_samples_leaf + TOLERANCE:
        return policy.min_samples_leaf
    return min(tenth, HIGHEST_LEAST_SIDE)


cdef inline void judge_thresholds(
    ClassicSweep* kind, Contest* contest, const Column* column, const Item* items, Py_ssize_t n
) noexcept nogil:
    """Take each threshold in turn that beats the best so far by more than the tolerance."""
    cdef Bench* bench = <Bench*>contest.bench
    cdef const Policy* policy = <const Policy*>bench.policy
    cdef const Sample* sample = contest.sample
    cdef Py_ssize_t i, n_known = count_known(items, n, column), n_candidates = 0
    cdef double margin = TOLERANCE * sample.weight * M_LN2, least, most, before, gain, ratio
    cdef double best_gain = 0, best_ratio = 0, best_weight = 0
    cdef bint is_candidate
    cdef ClassicSweep sweep
    cdef Sample known
    cdef Merit merit
    if n_known < 2:
        return
    sweep_start(&sweep, sample, contest.scratch)
    if n_known < n:
        for i in range(n_known, n):
            sweep_item(&sweep, items + i)
        known = narrowed(&sweep, False, bench.totals)
        sweep_start(&sweep, &known, contest.scratch)
    before = information_left(&sweep)
    least = (least_side(policy, sweep.sample.weight / sample.unit) - TOLERANCE) * sample.unit
    most = sweep.sample.weight - least

    for i in range(n_known - 1):
        if Item is Entry and ClassicSweep is PairSweep:  # a wrong guess below stalls the reads
            prefetch(sweep.amounts + position_of(items[min(i + ENTRIES_AHEAD, n - 1)]))
        sweep_item(&sweep, items + i)
        is_candidate = code_at(items + i) != code_at(items + i + 1)
        is_candidate &= (sweep.weight >= least) & (sweep.weight <= most)
        n_candidates += is_candidate
        if not (is_candidate & sweep_may_reach(&sweep)):
            continue
        gain = before - information_left(&sweep)
        if policy.thresholds_by_ratio:
            ratio = gain / split_information(sample, sweep.sample, sweep.weight)
            if ratio <= best_ratio + TOLERANCE:
                continue
            best_ratio = ratio
        elif gain > best_gain + margin:
            sweep_aim(&sweep, gain)
        else:
            continue
        best_gain, best_weight = gain, sweep.weight
        merit.low, merit.high = code_at(items + i), code_at(items + i + 1)

    if best_gain == 0:
        return
    merit.gain = in_bits(contest, best_gain)
    if not policy.thresholds_by_ratio:  # the bits that it takes to name one threshold
        merit.gain -= log2(n_candidates) * sample.unit / sample.weight
    if merit.gain > TOLERANCE:
        merit.split_information = in_bits(
            contest, split_information(sample, sweep.sample, best_weight)
        )
        merit_of(contest)[0] = merit


cdef inline double split_information(
    const Sample* sample, const Sample* known, double left
) noexcept nogil:
    return (
        term(sample, sample.weight) - term(sample, sample.weight - known.weight)
        - term(sample, left) - term(sample, known.weight - left)
    )
