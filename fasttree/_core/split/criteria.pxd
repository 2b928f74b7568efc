# Split criteria: the gain of a split, from the sums on its two sides.
#
# - A gain is the decrease in weighted impurity. Entropy is in nats here.
# - A proxy orders one node's splits as their gain does (or bounds it), and is cheaper to compute.
# - A score is the fraction of the node's impurity that a split removes (or its gain ratio), as an
#   integer out of MAX_SCORE. The rounding makes splits that differ only by floating-point noise
#   tie, so the scale of targets and weights does not decide between them.
# - Every formula gives the same bits when the sides are swapped.
from libc.math cimport fabs, log, log1p

from ..base.fast_math cimport snap


cdef extern from *:
    const double MAX_SCORE "1099511627776.0"  # 2 ** 40


cdef enum Criterion:
    GINI
    ENTROPY
    MISCLASSIFICATION
    GAIN_RATIO
    SQUARED_ERROR
    POISSON
    ABSOLUTE_ERROR


cdef struct Sums:
    double weight
    double sum_y  # the weighted sum of a target, or the weight of one class


cdef inline double round_score(double score) noexcept nogil:
    return min(snap(max(score, 0.0), 6755399441055744.0), MAX_SCORE)


cdef inline bint uses_entropy(Criterion criterion) noexcept nogil:
    return criterion == ENTROPY or criterion == GAIN_RATIO


cdef inline double xlogx(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0.0


cdef inline Sums subtract(Sums total, Sums part) noexcept nogil:
    return Sums(total.weight - part.weight, total.sum_y - part.sum_y)


cdef inline double contrast(Sums a, Sums b) noexcept nogil:
    """The difference of the two means, times both weights."""
    return a.sum_y * b.weight - b.sum_y * a.weight


# Both proxies are one of these numerators over the product of the two sides' weights.
cdef inline double scalar_numerator(Sums a, Sums b) noexcept nogil:
    return contrast(a, b) * contrast(a, b)


cdef inline double gini_numerator(
    double squares_a, double weight_a, double squares_b, double weight_b
) noexcept nogil:
    """From each side's sum of squared class weights."""
    return squares_a * weight_b + squares_b * weight_a


cdef inline double squared_error_gain(Sums a, Sums b) noexcept nogil:
    """Also half the Gini gain of two classes."""
    return scalar_numerator(a, b) / (a.weight * b.weight * (a.weight + b.weight))


cdef inline double half_deviance(double observed, double expected) noexcept nogil:
    """observed * log(observed / expected) - observed + expected, without the cancellation."""
    cdef double excess = observed - expected
    if observed <= 1e-15 * expected:
        return -excess
    return observed * log1p(excess / expected) - excess


cdef inline double poisson_gain(Sums a, Sums b) noexcept nogil:
    cdef double mean = (a.sum_y + b.sum_y) / (a.weight + b.weight)
    return half_deviance(a.sum_y, mean * a.weight) + half_deviance(b.sum_y, mean * b.weight)


cdef inline double two_class_entropy_gain(Sums a, Sums b) noexcept nogil:
    return poisson_gain(a, b) + poisson_gain(
        Sums(a.weight, a.weight - a.sum_y), Sums(b.weight, b.weight - b.sum_y)
    )


cdef inline double two_class_error_gain(Sums a, Sums b) noexcept nogil:
    cdef double margin_a = 2 * a.sum_y - a.weight, margin_b = 2 * b.sum_y - b.weight
    return (fabs(margin_a) + fabs(margin_b) - fabs(margin_a + margin_b)) / 2


cdef inline double split_information(double weight_a, double weight_b) noexcept nogil:
    """The entropy of the division into two sides, times their total weight."""
    return weight_a * log1p(weight_b / weight_a) + weight_b * log1p(weight_a / weight_b)


cdef inline double balance_of(double weight, double total) noexcept nogil:
    """The lighter side's fraction, in steps of 2 ** -12 so that adding it to a score is exact."""
    return snap(min(weight, total - weight) / total, 3 * 2.0 ** 39)


cdef inline double with_balance_tie_break(double score, double balance) noexcept nogil:
    """Most splits change neither median and so tie. A fractional part ranks them by balance."""
    return min(round_score(score) + balance, MAX_SCORE)


cdef inline double with_gini_tie_break(double score, double gini_fraction) noexcept nogil:
    """Most splits keep the error count and so tie. A fractional part ranks them by Gini."""
    cdef double tie_break = round_score(gini_fraction * MAX_SCORE) / (2 * MAX_SCORE)
    return min(round_score(score) + tie_break, MAX_SCORE)
