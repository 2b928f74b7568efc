# A sweep moves a sample's rows, singly or in groups, from "the rest" to "the swept side", and
# scores the split between the two. There is one kind per `StatsKind`, picked at compile time.
#
# - A sweep lives in the local variables of the loop that drives it, and so in registers.
# - Scores need both sides to hold a row. `may_beat` is cheap, and true whenever the
#   gain is at least the one last given to `set_gain_to_beat`.
# - A bucket holds the sums of a group: `Sums` for a PAIR, a weight per lane for CLASSES. Other
#   statistics have no buckets.
# - A sweep of MEDIANS must end with `sweep_forget`, which leaves `SweepScratch.cells` zero.
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from ..base.fast_math cimport snap
from ..base.radix_sort cimport SortedEntry, position_of
from .criteria cimport (
    ENTROPY, GAIN_RATIO, GINI, MISCLASSIFICATION, PERFECT, POISSON, SQUARED_ERROR, Sums, balance_of,
    contrast, poisson_gain, rest_of, split_information, squared_gain, two_class_entropy_gain,
    two_class_error_gain, uses_entropy, whole_points, with_balance_tie_break, with_gini_tie_break,
)
from .fenwick cimport Middle, absolute_loss, fenwick_add, fenwick_middles
from .node_stats cimport NodeStats, class_term, weight_at


cdef enum:
    LEAP = 16


cdef struct Bin:  # the rows that share a code: a bucket, or else a run of entries
    uint32_t code
    int32_t n_rows
    double* sums
    const SortedEntry* entries


cdef struct SweepScratch:
    double* sums
    Sums* cells


cdef struct ScalarAccumulator:
    const NodeStats* stats
    const double* weights
    double weight, bar
    const double* weighted_y
    double sum_y
    Sums total


cdef struct ClassAccumulator:
    const NodeStats* stats
    const double* weights
    double weight, bar
    double* sums
    double terms, rest_terms  # `accumulator_term` summed over each side
    bint entropy, fractional


cdef struct OutputAccumulator:
    const NodeStats* stats
    const double* weights
    double weight, bar
    double* sums


cdef struct MedianAccumulator:
    const NodeStats* stats
    const double* weights
    double weight, bar
    double* sums
    Sums* cells  # a Fenwick tree of the swept side, per output


ctypedef fused Accumulator:
    ScalarAccumulator
    ClassAccumulator
    OutputAccumulator
    MedianAccumulator


cdef inline void reset_accumulator(
    Accumulator* acc, const NodeStats* stats, SweepScratch scratch
) noexcept nogil:
    acc.stats = stats
    acc.weights = stats.weights
    acc.weight = acc.bar = 0
    if Accumulator is ScalarAccumulator:
        acc.weighted_y = stats.weighted_y
        acc.sum_y = 0
        acc.total = Sums(stats.weight, stats.totals[0])
    else:
        acc.sums = scratch.sums
        memset(acc.sums, 0, stats.n_sums * sizeof(double))
    if Accumulator is ClassAccumulator:
        acc.terms = 0
        acc.rest_terms = stats.terms
        acc.entropy, acc.fractional = uses_entropy(stats.criterion), stats.fractional
    elif Accumulator is MedianAccumulator:
        acc.cells = scratch.cells


cdef inline double accumulator_term(const ClassAccumulator* acc, double weight) noexcept nogil:
    return class_term(acc.stats.targets, weight, acc.entropy, acc.fractional)


cdef inline void add_row(Accumulator* acc, Py_ssize_t position, double sign) noexcept nogil:
    """Move a row to the swept side (sign 1) or back (sign -1)."""
    cdef const NodeStats* stats = acc.stats
    cdef double before, rest, sum_y, weight = sign * weight_at(acc.weights, position)
    cdef Py_ssize_t lane, stretch, rank
    acc.weight += weight
    if Accumulator is ScalarAccumulator:
        acc.sum_y += sign * acc.weighted_y[position]
    elif Accumulator is ClassAccumulator:
        lane = stats.class_index[position]
        before = acc.sums[lane]
        rest = stats.totals[lane] - before
        acc.sums[lane] = before + weight
        if acc.entropy | acc.fractional:
            acc.terms += accumulator_term(acc, before + weight) - accumulator_term(acc, before)
            acc.rest_terms += accumulator_term(acc, rest - weight) - accumulator_term(acc, rest)
        else:  # the same differences of squares
            acc.terms += weight * (weight + 2 * before)
            acc.rest_terms += weight * (weight - 2 * rest)
    elif Accumulator is OutputAccumulator:
        for lane in range(stats.n_sums):
            acc.sums[lane] += sign * stats.weighted_y[position * stats.n_sums + lane]
    else:
        for lane in range(stats.n_sums):
            stretch = lane * (stats.n_rows + 1)
            rank = stats.ranking.ranks[stretch + position]
            sum_y = sign * snap(
                sign * weight * stats.ranking.residuals[stretch + rank], stats.grid
            )
            acc.sums[lane] += sum_y
            fenwick_add(acc.cells + stretch, stats.n_rows, rank, Sums(weight, sum_y))


cdef inline void add_bin(Accumulator* acc, const Bin* group, double sign) noexcept nogil:
    cdef Py_ssize_t i
    cdef double swept, weight = 0, terms = 0, rest_terms = 0
    if group.sums == NULL:
        for i in range(group.n_rows):
            add_row(acc, position_of(group.entries[i]), sign)
    elif Accumulator is ScalarAccumulator:
        acc.weight += sign * group.sums[0]
        acc.sum_y += sign * group.sums[1]
    elif Accumulator is ClassAccumulator:
        for i in range(acc.stats.n_sums):
            swept = acc.sums[i] = acc.sums[i] + sign * group.sums[i]
            weight += swept
            terms += accumulator_term(acc, swept)
            rest_terms += accumulator_term(acc, acc.stats.totals[i] - swept)
        acc.weight, acc.terms, acc.rest_terms = weight, terms, rest_terms


cdef inline void sweep_forget(Accumulator* acc, const SortedEntry* entries, Py_ssize_t n) noexcept nogil:
    """Finish a sweep in which no rows but these were moved, in time that follows their number."""
    cdef Py_ssize_t i, lane, cell, n_cells = acc.stats.n_rows + 1
    if Accumulator is MedianAccumulator:
        if 32 * n > n_cells:
            memset(acc.cells, 0, acc.stats.n_sums * n_cells * sizeof(Sums))
            return
        for lane in range(acc.stats.n_sums):
            for i in range(n):
                cell = acc.stats.ranking.ranks[lane * n_cells + position_of(entries[i])] + 1
                while cell < n_cells:
                    acc.cells[lane * n_cells + cell] = Sums(0, 0)
                    cell += cell & -cell


cdef inline void set_gain_to_beat(Accumulator* acc, double gain) noexcept nogil:
    cdef const NodeStats* stats = acc.stats
    if Accumulator is ScalarAccumulator:
        acc.bar = gain * stats.bound_scale
    elif Accumulator is ClassAccumulator:
        if stats.criterion == GINI and gain > 0:  # the last factor outweighs rounding
            acc.bar = (gain + stats.terms / stats.weight) * (1 - 1e-14)


cdef inline bint may_beat(const Accumulator* acc) noexcept nogil:
    """No division and no logarithm: all that most candidates cost."""
    cdef Sums swept, rest
    cdef double difference
    if Accumulator is ScalarAccumulator:
        swept = Sums(acc.weight, acc.sum_y)
        rest = rest_of(acc.total, swept)
        difference = contrast(swept, rest)
        return difference * difference >= acc.bar * swept.weight * rest.weight
    elif Accumulator is ClassAccumulator:
        rest.weight = acc.stats.weight - acc.weight
        return (
            acc.terms * rest.weight + acc.rest_terms * acc.weight
            >= acc.bar * acc.weight * rest.weight
        ) or acc.bar == 0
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


cdef inline bint sweep_leap(ScalarAccumulator* acc, const SortedEntry* entries, Py_ssize_t step) noexcept nogil:
    """Sweep LEAP entries at once, but only if no cut after any of them could reach the bar."""
    cdef const double* weights = acc.weights
    cdef double mean = acc.total.sum_y / acc.total.weight, sum_y, weight
    cdef double[2] sums = [0, 0], swings = [0, 0]
    cdef Sums swept = Sums(acc.weight + LEAP * (weights == NULL), 0)
    cdef Py_ssize_t i, lane, position
    for i in range(0, LEAP, 2):
        for lane in range(2):
            position = position_of(entries[(i + lane) * step])
            sum_y, weight = acc.weighted_y[position], weight_at(weights, position)
            sums[lane] += sum_y
            swings[lane] += fabs(sum_y - mean * weight)
            if weights != NULL:
                swept.weight += weight
    swept.sum_y = acc.sum_y + (sums[0] + sums[1])
    if may_reach_between(
        Sums(acc.weight, acc.sum_y), swept, acc.total, swings[0] + swings[1],
        acc.stats.reach, acc.bar,
    ):
        return False
    acc.weight, acc.sum_y = swept.weight, swept.sum_y
    return True


cdef inline double sweep_score(const Accumulator* acc) noexcept nogil:
    """The score of the current split, or -1 if the criterion forbids it."""
    cdef const NodeStats* stats = acc.stats
    cdef double gain = sweep_gain(acc), total_impurity = stats.total_impurity
    if Accumulator is MedianAccumulator:
        return with_balance_tie_break(
            gain / total_impurity * PERFECT, balance_of(acc.weight, stats.weight)
        )
    else:
        if gain == -1 and stats.criterion == POISSON:
            return -1
        if stats.criterion == MISCLASSIFICATION:
            return with_gini_tie_break(error_gain(acc) / total_impurity * PERFECT, gain / stats.gini_mass)
        if stats.criterion == GAIN_RATIO:
            total_impurity = split_information(acc.weight, stats.weight - acc.weight)
        return whole_points(gain / total_impurity * PERFECT)


cdef inline double pair_gain(const NodeStats* stats, Sums swept, Sums total) noexcept nogil:
    cdef Sums rest = rest_of(total, swept)
    if stats.criterion == SQUARED_ERROR:
        return squared_gain(swept, rest)
    if stats.criterion == POISSON:  # a rate of zero has no likelihood
        return poisson_gain(swept, rest) if swept.sum_y > 0 and rest.sum_y > 0 else -1
    if stats.criterion == ENTROPY or stats.criterion == GAIN_RATIO:
        return two_class_entropy_gain(swept, rest)
    return 2 * squared_gain(swept, rest)


cdef inline double sweep_gain(const Accumulator* acc) noexcept nogil:
    """The gain; Gini's for MISCLASSIFICATION; -1 for a Poisson side that sums to zero."""
    cdef const NodeStats* stats = acc.stats
    cdef double part, gain = 0, weight = acc.weight, rest = stats.weight - acc.weight
    cdef double[2] medians
    cdef Py_ssize_t lane
    if Accumulator is ScalarAccumulator:
        return pair_gain(stats, Sums(weight, acc.sum_y), acc.total)
    elif Accumulator is ClassAccumulator:
        if acc.entropy:
            return (
                (acc.terms - accumulator_term(acc, weight))
                + (acc.rest_terms - accumulator_term(acc, rest))
                - (stats.terms - accumulator_term(acc, stats.weight))
            )
        # A very light side magnifies the rounding in its terms; its weight caps them.
        gain = min(acc.terms / weight, weight) + min(acc.rest_terms / rest, rest)
        return gain - stats.terms / stats.weight
    elif Accumulator is OutputAccumulator:
        for lane in range(stats.n_sums):
            part = pair_gain(
                stats, Sums(weight, acc.sums[lane]), Sums(stats.weight, stats.totals[lane])
            )
            if part == -1:
                return -1
            gain += part
        return gain
    else:
        for lane in range(stats.n_sums):
            gain -= median_loss(acc, lane, medians)
        return gain + stats.total_impurity


cdef inline double median_loss(
    const MedianAccumulator* acc, Py_ssize_t lane, double* medians
) noexcept nogil:
    """The absolute error left on both sides. Writes the swept side's median, then the rest's."""
    cdef const NodeStats* stats = acc.stats
    cdef Py_ssize_t stretch = lane * (stats.n_rows + 1)
    cdef Sums swept = Sums(acc.weight, acc.sums[lane])
    cdef Sums rest = rest_of(Sums(stats.weight, stats.ranking.totals[lane]), swept)
    cdef Middle of_swept, of_rest
    fenwick_middles(
        acc.cells + stretch, stats.ranking.whole + stretch, stats.n_rows,
        swept.weight, rest.weight, &of_swept, &of_rest,
    )
    medians[0] = stats.ranking.residuals[stretch + of_swept.rank]
    medians[1] = stats.ranking.residuals[stretch + of_rest.rank]
    return (
        absolute_loss(swept, of_swept.below, medians[0])
        + absolute_loss(rest, of_rest.below, medians[1])
    )


cdef inline double error_gain(const Accumulator* acc) noexcept nogil:
    cdef const NodeStats* stats = acc.stats
    cdef double heaviest = 0, heaviest_of_rest = 0
    cdef Sums swept
    cdef Py_ssize_t lane
    if Accumulator is ScalarAccumulator:
        swept = Sums(acc.weight, acc.sum_y)
        return two_class_error_gain(swept, rest_of(acc.total, swept))
    else:
        for lane in range(stats.n_sums):
            heaviest = max(heaviest, acc.sums[lane])
            heaviest_of_rest = max(heaviest_of_rest, stats.totals[lane] - acc.sums[lane])
        return heaviest + heaviest_of_rest - (stats.weight - stats.total_impurity)


cdef inline void sweep_estimates(const Accumulator* acc, double* estimates) noexcept nogil:
    """What the swept side and the rest would predict, for one output or the second class."""
    cdef const NodeStats* stats = acc.stats
    cdef int side
    estimates[0] = estimates[1] = 0
    if Accumulator is ScalarAccumulator:
        estimates[0] = acc.sum_y / acc.weight
        estimates[1] = (acc.total.sum_y - acc.sum_y) / (acc.total.weight - acc.weight)
    elif Accumulator is MedianAccumulator:
        median_loss(acc, 0, estimates)
    for side in range(2):
        estimates[side] = stats.origin + estimates[side] / stats.amount_scale
