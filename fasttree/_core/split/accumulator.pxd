# Score accumulator: the running statistics of a scan, like scikit-learn's Criterion.
#
# A scan moves a node's rows, singly or by the bin, from "the rest" into "the part", and scores the
# split between the two. The part is the left side in an ascending scan, and the right side in a
# descending one. There is one accumulator per `StatsKind`, chosen at compile time.
#
# - An accumulator is a local variable of the loop that drives it, and so lives in registers.
# - A score needs a row on both sides. `may_beat` is cheap, and is true whenever the gain is at
#   least the one last given to `set_gain_to_beat`.
# - A bin's `sums` are a `Sums` for SCALAR, and a weight per class for MULTICLASS. Bins of the other
#   kinds have only entries.
# - A MEDIAN scan must end with `clear_accumulator`, which leaves the scratch Fenwick trees zero.
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from ..base.fast_math cimport snap
from ..base.radix_sort cimport SortedEntry, position_of
from .criteria cimport (
    GAIN_RATIO, GINI, MAX_SCORE, MISCLASSIFICATION, POISSON, SQUARED_ERROR, Sums, balance_of,
    contrast, gini_numerator, poisson_gain, round_score, scalar_numerator, split_information,
    squared_error_gain, subtract, two_class_entropy_gain, two_class_error_gain, uses_entropy,
    with_balance_tie_break, with_gini_tie_break,
)
from .fenwick cimport Median, absolute_error, fenwick_add, fenwick_medians
from .node_stats cimport NodeStats, class_term, weight_at


cdef struct Bin:  # the rows that share a code: their sums or, if that is NULL, their entries
    uint32_t code
    int32_t n_rows
    double* sums
    const SortedEntry* entries


cdef struct AccumulatorScratch:
    double* sums
    Sums* fenwick


cdef struct ScalarAccumulator:
    const NodeStats* stats
    const double* weights
    double weight, min_proxy
    const double* weighted_y
    double sum_y
    Sums total


cdef struct ClassAccumulator:
    const NodeStats* stats
    const double* weights
    double weight, min_proxy
    double* sums
    double terms, rest_terms  # `class_term` summed over each side
    bint entropy, fractional


cdef struct OutputAccumulator:
    const NodeStats* stats
    const double* weights
    double weight
    double* sums


cdef struct MedianAccumulator:
    const NodeStats* stats
    const double* weights
    double weight
    double* sums
    Sums* fenwick  # of the part, one tree per output


ctypedef fused Accumulator:
    ScalarAccumulator
    ClassAccumulator
    OutputAccumulator
    MedianAccumulator


ctypedef fused ProxyAccumulator:  # those with a proxy; MULTICLASS has one only under Gini
    ScalarAccumulator
    ClassAccumulator


cdef inline void reset_accumulator(
    Accumulator* acc, const NodeStats* stats, AccumulatorScratch scratch
) noexcept nogil:
    acc.stats, acc.weights, acc.weight = stats, stats.weights, 0
    if Accumulator is ScalarAccumulator:
        acc.weighted_y, acc.total = stats.weighted_y, Sums(stats.weight, stats.totals[0])
        acc.sum_y = acc.min_proxy = 0
    else:
        acc.sums = scratch.sums
        memset(acc.sums, 0, stats.n_sums * sizeof(double))
    if Accumulator is ClassAccumulator:
        acc.terms, acc.rest_terms, acc.min_proxy = 0, stats.terms, 0
        acc.entropy, acc.fractional = uses_entropy(stats.criterion), stats.fractional
    elif Accumulator is MedianAccumulator:
        acc.fenwick = scratch.fenwick


cdef inline double term_for(const ClassAccumulator* acc, double weight) noexcept nogil:
    return class_term(acc.stats.targets, weight, acc.entropy, acc.fractional)


cdef inline void add_row(Accumulator* acc, Py_ssize_t position, double sign) noexcept nogil:
    """Move a row into the part (sign 1) or back out of it (sign -1)."""
    cdef const NodeStats* stats = acc.stats
    cdef double before, rest, residual, weight = sign * weight_at(acc.weights, position)
    cdef Py_ssize_t k, offset, rank
    acc.weight += weight
    if Accumulator is ScalarAccumulator:
        acc.sum_y += sign * acc.weighted_y[position]
    elif Accumulator is ClassAccumulator:
        k = stats.class_index[position]
        before = acc.sums[k]
        rest = stats.totals[k] - before
        acc.sums[k] = before + weight
        if acc.entropy | acc.fractional:
            acc.terms += term_for(acc, before + weight) - term_for(acc, before)
            acc.rest_terms += term_for(acc, rest - weight) - term_for(acc, rest)
        else:  # the same differences of squares
            acc.terms += weight * (weight + 2 * before)
            acc.rest_terms += weight * (weight - 2 * rest)
    elif Accumulator is OutputAccumulator:
        for k in range(stats.n_sums):
            acc.sums[k] += sign * stats.weighted_y[position * stats.n_sums + k]
    else:
        for k in range(stats.n_sums):
            offset = k * (stats.n_rows + 1)
            rank = stats.ranking.ranks[offset + position]
            residual = stats.ranking.residuals[offset + rank]
            residual = sign * snap(sign * weight * residual, stats.grid)
            acc.sums[k] += residual
            fenwick_add(acc.fenwick + offset, stats.n_rows, rank, Sums(weight, residual))


cdef inline void add_bin(Accumulator* acc, const Bin* bin, double sign) noexcept nogil:
    cdef Py_ssize_t i
    cdef double part, weight = 0, terms = 0, rest_terms = 0
    if bin.sums == NULL:
        for i in range(bin.n_rows):
            add_row(acc, position_of(bin.entries[i]), sign)
    elif Accumulator is ScalarAccumulator:
        acc.weight += sign * bin.sums[0]
        acc.sum_y += sign * bin.sums[1]
    elif Accumulator is ClassAccumulator:
        for i in range(acc.stats.n_sums):
            part = acc.sums[i] = acc.sums[i] + sign * bin.sums[i]
            weight += part
            terms += term_for(acc, part)
            rest_terms += term_for(acc, acc.stats.totals[i] - part)
        acc.weight, acc.terms, acc.rest_terms = weight, terms, rest_terms


cdef inline void clear_accumulator(
    Accumulator* acc, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    """End a scan that added no rows but these. The cost follows their number, not the node's."""
    cdef Py_ssize_t i, k, slot, n_slots = acc.stats.n_rows + 1
    if Accumulator is MedianAccumulator:
        if 32 * n > n_slots:
            memset(acc.fenwick, 0, acc.stats.n_sums * n_slots * sizeof(Sums))
            return
        for k in range(acc.stats.n_sums):
            for i in range(n):
                slot = acc.stats.ranking.ranks[k * n_slots + position_of(entries[i])] + 1
                while slot < n_slots:
                    acc.fenwick[k * n_slots + slot] = Sums(0, 0)
                    slot += slot & -slot


cdef inline void set_gain_to_beat(Accumulator* acc, double gain) noexcept nogil:
    cdef const NodeStats* stats = acc.stats
    if Accumulator is ScalarAccumulator:
        acc.min_proxy = gain * stats.bound_scale
    elif Accumulator is ClassAccumulator:
        if stats.criterion == GINI and gain > 0:  # the last factor allows for rounding
            acc.min_proxy = (gain + stats.terms / stats.weight) * (1 - 1e-14)


cdef inline bint may_beat(const Accumulator* acc) noexcept nogil:
    """Compare the proxy without a division or a logarithm. Most candidates cost only this."""
    cdef Sums part, rest
    if Accumulator is ScalarAccumulator:
        part = Sums(acc.weight, acc.sum_y)
        rest = subtract(acc.total, part)
        return scalar_numerator(part, rest) >= acc.min_proxy * part.weight * rest.weight
    elif Accumulator is ClassAccumulator:
        rest.weight = acc.stats.weight - acc.weight
        return (
            gini_numerator(acc.terms, acc.weight, acc.rest_terms, rest.weight)
            >= acc.min_proxy * acc.weight * rest.weight
        ) or acc.min_proxy == 0
    else:
        return True


cdef inline bint may_beat_between(
    Sums start, Sums end, Sums total, double abs_residuals, double max_residual, double min_proxy
) noexcept nogil:
    """Whether any split between two states of a SCALAR scan could reach `min_proxy`.

    `abs_residuals` sums the absolute weighted residuals of the rows in between. The contrast is
    largest if all those of one sign come first. Since no residual exceeds `max_residual`, a
    contrast that large needs a minimum weight on each side, which bounds the denominator.
    """
    cdef double max_contrast = 0.5000001 * (
        fabs(contrast(start, total)) + fabs(contrast(end, total)) + abs_residuals * total.weight
    )
    cdef double min_weight = min(
        max_contrast * (0.999 / (max_residual * total.weight)), total.weight / 2
    )
    cdef double first = max(start.weight, min_weight)
    cdef double last = min(end.weight, total.weight - min_weight)
    return max_contrast * max_contrast >= min_proxy * min(
        first * (total.weight - first), last * (total.weight - last)
    )


cdef inline double compute_score(const Accumulator* acc) noexcept nogil:
    """The score of the current split, or -1 if the criterion forbids it."""
    cdef const NodeStats* stats = acc.stats
    cdef double gain = compute_gain(acc), total = stats.total_impurity
    if Accumulator is MedianAccumulator:
        return with_balance_tie_break(
            gain / total * MAX_SCORE, balance_of(acc.weight, stats.weight)
        )
    else:
        if gain == -1 and stats.criterion == POISSON:
            return -1
        if stats.criterion == MISCLASSIFICATION:
            return with_gini_tie_break(error_gain(acc) / total * MAX_SCORE, gain / stats.total_gini)
        if stats.criterion == GAIN_RATIO:
            total = split_information(acc.weight, stats.weight - acc.weight)
        return round_score(gain / total * MAX_SCORE)


cdef inline double scalar_gain(const NodeStats* stats, Sums part, Sums total) noexcept nogil:
    cdef Sums rest = subtract(total, part)
    if stats.criterion == SQUARED_ERROR:
        return squared_error_gain(part, rest)
    if stats.criterion == POISSON:  # a rate of zero has no likelihood
        return poisson_gain(part, rest) if part.sum_y > 0 and rest.sum_y > 0 else -1
    if uses_entropy(stats.criterion):
        return two_class_entropy_gain(part, rest)
    return 2 * squared_error_gain(part, rest)


cdef inline double compute_gain(const Accumulator* acc) noexcept nogil:
    """The gain; the Gini gain for MISCLASSIFICATION; -1 for a Poisson side that sums to zero."""
    cdef const NodeStats* stats = acc.stats
    cdef double output_gain, gain = 0, weight = acc.weight, rest = stats.weight - acc.weight
    cdef double[2] medians
    cdef Py_ssize_t k
    if Accumulator is ScalarAccumulator:
        return scalar_gain(stats, Sums(weight, acc.sum_y), acc.total)
    elif Accumulator is ClassAccumulator:
        if acc.entropy:
            return (
                (acc.terms - term_for(acc, weight))
                + (acc.rest_terms - term_for(acc, rest))
                - (stats.terms - term_for(acc, stats.weight))
            )
        # A very light side magnifies the rounding in its terms, so they are capped by its weight.
        gain = min(acc.terms / weight, weight) + min(acc.rest_terms / rest, rest)
        return gain - stats.terms / stats.weight
    elif Accumulator is OutputAccumulator:
        for k in range(stats.n_sums):
            output_gain = scalar_gain(
                stats, Sums(weight, acc.sums[k]), Sums(stats.weight, stats.totals[k])
            )
            if output_gain == -1:
                return -1
            gain += output_gain
        return gain
    else:
        for k in range(stats.n_sums):
            gain -= children_absolute_error(acc, k, medians)
        return gain + stats.total_impurity


cdef inline double children_absolute_error(
    const MedianAccumulator* acc, Py_ssize_t output, double* medians
) noexcept nogil:
    """Summed over both sides. Also writes the median of the part, then that of the rest."""
    cdef const NodeStats* stats = acc.stats
    cdef Py_ssize_t offset = output * (stats.n_rows + 1)
    cdef Sums part = Sums(acc.weight, acc.sums[output])
    cdef Sums rest = subtract(Sums(stats.weight, stats.ranking.totals[output]), part)
    cdef Median of_part, of_rest
    fenwick_medians(
        acc.fenwick + offset, stats.ranking.fenwick + offset, stats.n_rows,
        part.weight, rest.weight, &of_part, &of_rest,
    )
    medians[0] = stats.ranking.residuals[offset + of_part.rank]
    medians[1] = stats.ranking.residuals[offset + of_rest.rank]
    return (
        absolute_error(part, of_part.below, medians[0])
        + absolute_error(rest, of_rest.below, medians[1])
    )


cdef inline double error_gain(const Accumulator* acc) noexcept nogil:
    """The decrease in misclassified weight."""
    cdef const NodeStats* stats = acc.stats
    cdef double majority = 0, rest_majority = 0
    cdef Sums part
    cdef Py_ssize_t k
    if Accumulator is ScalarAccumulator:
        part = Sums(acc.weight, acc.sum_y)
        return two_class_error_gain(part, subtract(acc.total, part))
    else:
        for k in range(stats.n_sums):
            majority = max(majority, acc.sums[k])
            rest_majority = max(rest_majority, stats.totals[k] - acc.sums[k])
        return majority + rest_majority - (stats.weight - stats.total_impurity)


cdef inline void children_values(const Accumulator* acc, double* values) noexcept nogil:
    """What the part and the rest would predict, for one output or the second class."""
    cdef int side
    values[0] = values[1] = 0
    if Accumulator is ScalarAccumulator:
        values[0] = acc.sum_y / acc.weight
        values[1] = (acc.total.sum_y - acc.sum_y) / (acc.total.weight - acc.weight)
    elif Accumulator is MedianAccumulator:
        children_absolute_error(acc, 0, values)
    for side in range(2):
        values[side] = acc.stats.y_offset + values[side] / acc.stats.y_scale
