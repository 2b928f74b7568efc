# A sweep moves a sample's rows, singly or in groups, from "the rest" to "the swept side", and
# scores the split between the two. There is one kind per `Statistic`, picked at compile time.
#
# - A sweep lives in the local variables of the loop that drives it, and so in registers.
# - Scores need both sides to hold a row. `sweep_may_reach` is cheap, and true whenever the
#   gain is at least the one last given to `sweep_aim`.
# - A bucket holds the sums of a group: `Sums` for a PAIR, a weight per lane for CLASSES. Other
#   statistics have no buckets.
# - A sweep of MEDIANS must end with `sweep_forget`, which leaves `SweepScratch.cells` zero.
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from .criteria cimport (
    ENTROPY, GAIN_RATIO, GINI, MISCLASSIFICATION, PERFECT, POISSON, SQUARED_ERROR, Sums, balance_of,
    contrast, poisson_gain, rest_of, snap, split_information, squared_gain, two_class_entropy_gain,
    two_class_error_gain, uses_entropy, whole_points, with_balance_tie_break, with_gini_tie_break,
)
from .fenwick cimport Middle, absolute_loss, fenwick_add, fenwick_middles
from .sample cimport Sample, term_of, weight_at
from .sorting cimport Entry, position_of


cdef enum:
    LEAP = 16


cdef struct Group:  # the rows that share a code: a bucket, or else a run of entries
    uint32_t code
    int32_t n_rows
    double* bucket
    const Entry* entries


cdef struct SweepScratch:
    double* lanes
    Sums* cells


cdef struct PairSweep:
    const Sample* sample
    const double* weights
    double weight, bar
    const double* amounts
    double amount
    Sums total


cdef struct ClassSweep:
    const Sample* sample
    const double* weights
    double weight, bar
    double* lanes
    double terms, rest_terms  # `class_term` summed over each side
    bint entropy, fractional


cdef struct OutputSweep:
    const Sample* sample
    const double* weights
    double weight, bar
    double* lanes


cdef struct MedianSweep:
    const Sample* sample
    const double* weights
    double weight, bar
    double* lanes
    Sums* cells  # a Fenwick tree of the swept side, per output


ctypedef fused Sweep:
    PairSweep
    ClassSweep
    OutputSweep
    MedianSweep


cdef inline void sweep_start(
    Sweep* sweep, const Sample* sample, SweepScratch scratch
) noexcept nogil:
    sweep.sample = sample
    sweep.weights = sample.weights
    sweep.weight = sweep.bar = 0
    if Sweep is PairSweep:
        sweep.amounts = sample.amounts
        sweep.amount = 0
        sweep.total = Sums(sample.weight, sample.totals[0])
    else:
        sweep.lanes = scratch.lanes
        memset(sweep.lanes, 0, sample.n_lanes * sizeof(double))
    if Sweep is ClassSweep:
        sweep.terms = 0
        sweep.rest_terms = sample.terms
        sweep.entropy, sweep.fractional = uses_entropy(sample.criterion), sample.fractional
    elif Sweep is MedianSweep:
        sweep.cells = scratch.cells


cdef inline double class_term(const ClassSweep* sweep, double weight) noexcept nogil:
    return term_of(sweep.sample.goal, weight, sweep.entropy, sweep.fractional)


cdef inline void sweep_row(Sweep* sweep, Py_ssize_t position, double sign) noexcept nogil:
    """Move a row to the swept side (sign 1) or back (sign -1)."""
    cdef const Sample* sample = sweep.sample
    cdef double before, rest, amount, weight = sign * weight_at(sweep.weights, position)
    cdef Py_ssize_t lane, stretch, rank
    sweep.weight += weight
    if Sweep is PairSweep:
        sweep.amount += sign * sweep.amounts[position]
    elif Sweep is ClassSweep:
        lane = sample.lanes[position]
        before = sweep.lanes[lane]
        rest = sample.totals[lane] - before
        sweep.lanes[lane] = before + weight
        if sweep.entropy | sweep.fractional:
            sweep.terms += class_term(sweep, before + weight) - class_term(sweep, before)
            sweep.rest_terms += class_term(sweep, rest - weight) - class_term(sweep, rest)
        else:  # the same differences of squares
            sweep.terms += weight * (weight + 2 * before)
            sweep.rest_terms += weight * (weight - 2 * rest)
    elif Sweep is OutputSweep:
        for lane in range(sample.n_lanes):
            sweep.lanes[lane] += sign * sample.amounts[position * sample.n_lanes + lane]
    else:
        for lane in range(sample.n_lanes):
            stretch = lane * (sample.n_rows + 1)
            rank = sample.ranking.ranks[stretch + position]
            amount = sign * snap(
                sign * weight * sample.ranking.residuals[stretch + rank], sample.grid
            )
            sweep.lanes[lane] += amount
            fenwick_add(sweep.cells + stretch, sample.n_rows, rank, Sums(weight, amount))


cdef inline void sweep_group(Sweep* sweep, const Group* group, double sign) noexcept nogil:
    cdef Py_ssize_t i
    cdef double swept, weight = 0, terms = 0, rest_terms = 0
    if group.bucket == NULL:
        for i in range(group.n_rows):
            sweep_row(sweep, position_of(group.entries[i]), sign)
    elif Sweep is PairSweep:
        sweep.weight += sign * group.bucket[0]
        sweep.amount += sign * group.bucket[1]
    elif Sweep is ClassSweep:
        for i in range(sweep.sample.n_lanes):
            swept = sweep.lanes[i] = sweep.lanes[i] + sign * group.bucket[i]
            weight += swept
            terms += class_term(sweep, swept)
            rest_terms += class_term(sweep, sweep.sample.totals[i] - swept)
        sweep.weight, sweep.terms, sweep.rest_terms = weight, terms, rest_terms


cdef inline void sweep_forget(Sweep* sweep, const Entry* entries, Py_ssize_t n) noexcept nogil:
    """Finish a sweep in which no rows but these were moved, in time that follows their number."""
    cdef Py_ssize_t i, lane, cell, n_cells = sweep.sample.n_rows + 1
    if Sweep is MedianSweep:
        if 32 * n > n_cells:
            memset(sweep.cells, 0, sweep.sample.n_lanes * n_cells * sizeof(Sums))
            return
        for lane in range(sweep.sample.n_lanes):
            for i in range(n):
                cell = sweep.sample.ranking.ranks[lane * n_cells + position_of(entries[i])] + 1
                while cell < n_cells:
                    sweep.cells[lane * n_cells + cell] = Sums(0, 0)
                    cell += cell & -cell


cdef inline void sweep_aim(Sweep* sweep, double gain) noexcept nogil:
    cdef const Sample* sample = sweep.sample
    if Sweep is PairSweep:
        sweep.bar = gain * sample.spread
    elif Sweep is ClassSweep:
        if sample.criterion == GINI and gain > 0:  # the last factor outweighs rounding
            sweep.bar = (gain + sample.terms / sample.weight) * (1 - 1e-14)


cdef inline bint sweep_may_reach(const Sweep* sweep) noexcept nogil:
    """No division and no logarithm: all that most candidates cost."""
    cdef Sums swept, rest
    cdef double difference
    if Sweep is PairSweep:
        swept = Sums(sweep.weight, sweep.amount)
        rest = rest_of(sweep.total, swept)
        difference = contrast(swept, rest)
        return difference * difference >= sweep.bar * swept.weight * rest.weight
    elif Sweep is ClassSweep:
        rest.weight = sweep.sample.weight - sweep.weight
        return (
            sweep.terms * rest.weight + sweep.rest_terms * sweep.weight
            >= sweep.bar * sweep.weight * rest.weight
        ) or sweep.bar == 0
    else:
        return True


cdef inline bint may_reach_between(
    Sums start, Sums end, Sums total, double swing, double reach, double bar
) noexcept nogil:
    """Whether any cut from one state to another may, if the rows' residuals total `swing` in size.

    A path of that length strays furthest from the mean if it goes straight out and back, and to
    stray so far either side needs some weight.
    """
    cdef double widest = 0.5000001 * (
        fabs(contrast(start, total)) + fabs(contrast(end, total)) + swing * total.weight
    )
    cdef double least = min(widest * (0.999 / (reach * total.weight)), total.weight / 2)
    cdef double first = max(start.weight, least), last = min(end.weight, total.weight - least)
    return widest * widest >= bar * min(
        first * (total.weight - first), last * (total.weight - last)
    )


cdef inline bint sweep_leap(PairSweep* sweep, const Entry* entries, Py_ssize_t step) noexcept nogil:
    """Sweep LEAP entries at once, but only if no cut after any of them could reach the bar."""
    cdef const double* weights = sweep.weights
    cdef double mean = sweep.total.amount / sweep.total.weight, amount, weight
    cdef double[2] sums = [0, 0], swings = [0, 0]
    cdef Sums swept = Sums(sweep.weight + LEAP * (weights == NULL), 0)
    cdef Py_ssize_t i, lane, position
    for i in range(0, LEAP, 2):
        for lane in range(2):
            position = position_of(entries[(i + lane) * step])
            amount, weight = sweep.amounts[position], weight_at(weights, position)
            sums[lane] += amount
            swings[lane] += fabs(amount - mean * weight)
            if weights != NULL:
                swept.weight += weight
    swept.amount = sweep.amount + (sums[0] + sums[1])
    if may_reach_between(
        Sums(sweep.weight, sweep.amount), swept, sweep.total, swings[0] + swings[1],
        sweep.sample.reach, sweep.bar,
    ):
        return False
    sweep.weight, sweep.amount = swept.weight, swept.amount
    return True


cdef inline double sweep_score(const Sweep* sweep) noexcept nogil:
    """The score of the current split, or -1 if the criterion forbids it."""
    cdef const Sample* sample = sweep.sample
    cdef double gain = sweep_gain(sweep), mass = sample.mass
    if Sweep is MedianSweep:
        return with_balance_tie_break(
            gain / mass * PERFECT, balance_of(sweep.weight, sample.weight)
        )
    else:
        if gain == -1 and sample.criterion == POISSON:
            return -1
        if sample.criterion == MISCLASSIFICATION:
            return with_gini_tie_break(error_gain(sweep) / mass * PERFECT, gain / sample.gini_mass)
        if sample.criterion == GAIN_RATIO:
            mass = split_information(sweep.weight, sample.weight - sweep.weight)
        return whole_points(gain / mass * PERFECT)


cdef inline double pair_gain(const Sample* sample, Sums swept, Sums total) noexcept nogil:
    cdef Sums rest = rest_of(total, swept)
    if sample.criterion == SQUARED_ERROR:
        return squared_gain(swept, rest)
    if sample.criterion == POISSON:  # a rate of zero has no likelihood
        return poisson_gain(swept, rest) if swept.amount > 0 and rest.amount > 0 else -1
    if sample.criterion == ENTROPY or sample.criterion == GAIN_RATIO:
        return two_class_entropy_gain(swept, rest)
    return 2 * squared_gain(swept, rest)


cdef inline double sweep_gain(const Sweep* sweep) noexcept nogil:
    """The gain; Gini's for MISCLASSIFICATION; -1 for a Poisson side that sums to zero."""
    cdef const Sample* sample = sweep.sample
    cdef double part, gain = 0, weight = sweep.weight, rest = sample.weight - sweep.weight
    cdef double[2] medians
    cdef Py_ssize_t lane
    if Sweep is PairSweep:
        return pair_gain(sample, Sums(weight, sweep.amount), sweep.total)
    elif Sweep is ClassSweep:
        if sweep.entropy:
            return (
                (sweep.terms - class_term(sweep, weight))
                + (sweep.rest_terms - class_term(sweep, rest))
                - (sample.terms - class_term(sweep, sample.weight))
            )
        # A very light side magnifies the rounding in its terms; its weight caps them.
        gain = min(sweep.terms / weight, weight) + min(sweep.rest_terms / rest, rest)
        return gain - sample.terms / sample.weight
    elif Sweep is OutputSweep:
        for lane in range(sample.n_lanes):
            part = pair_gain(
                sample, Sums(weight, sweep.lanes[lane]), Sums(sample.weight, sample.totals[lane])
            )
            if part == -1:
                return -1
            gain += part
        return gain
    else:
        for lane in range(sample.n_lanes):
            gain -= median_loss(sweep, lane, medians)
        return gain + sample.mass


cdef inline double median_loss(
    const MedianSweep* sweep, Py_ssize_t lane, double* medians
) noexcept nogil:
    """The absolute error left on both sides. Writes the swept side's median, then the rest's."""
    cdef const Sample* sample = sweep.sample
    cdef Py_ssize_t stretch = lane * (sample.n_rows + 1)
    cdef Sums swept = Sums(sweep.weight, sweep.lanes[lane])
    cdef Sums rest = rest_of(Sums(sample.weight, sample.ranking.totals[lane]), swept)
    cdef Middle of_swept, of_rest
    fenwick_middles(
        sweep.cells + stretch, sample.ranking.whole + stretch, sample.n_rows,
        swept.weight, rest.weight, &of_swept, &of_rest,
    )
    medians[0] = sample.ranking.residuals[stretch + of_swept.rank]
    medians[1] = sample.ranking.residuals[stretch + of_rest.rank]
    return (
        absolute_loss(swept, of_swept.below, medians[0])
        + absolute_loss(rest, of_rest.below, medians[1])
    )


cdef inline double error_gain(const Sweep* sweep) noexcept nogil:
    cdef const Sample* sample = sweep.sample
    cdef double heaviest = 0, heaviest_of_rest = 0
    cdef Sums swept
    cdef Py_ssize_t lane
    if Sweep is PairSweep:
        swept = Sums(sweep.weight, sweep.amount)
        return two_class_error_gain(swept, rest_of(sweep.total, swept))
    else:
        for lane in range(sample.n_lanes):
            heaviest = max(heaviest, sweep.lanes[lane])
            heaviest_of_rest = max(heaviest_of_rest, sample.totals[lane] - sweep.lanes[lane])
        return heaviest + heaviest_of_rest - (sample.weight - sample.mass)


cdef inline void sweep_estimates(const Sweep* sweep, double* estimates) noexcept nogil:
    """What the swept side and the rest would predict, for one output or the second class."""
    cdef const Sample* sample = sweep.sample
    cdef int side
    estimates[0] = estimates[1] = 0
    if Sweep is PairSweep:
        estimates[0] = sweep.amount / sweep.weight
        estimates[1] = (sweep.total.amount - sweep.amount) / (sweep.total.weight - sweep.weight)
    elif Sweep is MedianSweep:
        median_loss(sweep, 0, estimates)
    for side in range(2):
        estimates[side] = sample.origin + estimates[side] / sample.amount_scale
