# What a split gains, from the sums on its two sides.
#
# - A gain is the fall in weighted impurity. Entropy is in nats here.
# - A score is the share of the node's impurity that a split removes (or its gain ratio), in
#   whole points out of PERFECT. The rounding makes splits that differ only by floating-point
#   noise tie, so the scale of targets and weights does not decide between them.
# - Every formula gives the same bits when the sides are swapped.
from libc.math cimport fabs, log, log1p

from ..base.fast_math cimport snap


cdef extern from *:
    const double PERFECT "1099511627776.0"  # 2 ** 40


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


cdef inline double whole_points(double points) noexcept nogil:
    return min(snap(max(points, 0.0), 6755399441055744.0), PERFECT)


cdef inline bint uses_entropy(Criterion criterion) noexcept nogil:
    return criterion == ENTROPY or criterion == GAIN_RATIO


cdef inline double xlogx(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0.0


cdef inline double weighted_term(double weight, bint entropy) noexcept nogil:
    """A class's term in Gini or entropy, for weights that sum to under 1. Sums of it are exact."""
    return snap(xlogx(weight), 3 * 32.0) if entropy else snap(weight * weight, 3.0)


cdef inline Sums rest_of(Sums total, Sums part) noexcept nogil:
    return Sums(total.weight - part.weight, total.sum_y - part.sum_y)


cdef inline double contrast(Sums a, Sums b) noexcept nogil:
    """The difference of the two means, times both weights."""
    return a.sum_y * b.weight - b.sum_y * a.weight


cdef inline double squared_gain(Sums a, Sums b) noexcept nogil:
    return contrast(a, b) * contrast(a, b) / (a.weight * b.weight * (a.weight + b.weight))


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
    cdef double lead_a = 2 * a.sum_y - a.weight, lead_b = 2 * b.sum_y - b.weight
    return (fabs(lead_a) + fabs(lead_b) - fabs(lead_a + lead_b)) / 2


cdef inline double split_information(double weight_a, double weight_b) noexcept nogil:
    """The entropy of the two sides' shares, times their weight."""
    return weight_a * log1p(weight_b / weight_a) + weight_b * log1p(weight_a / weight_b)


cdef inline double balance_of(double weight, double total) noexcept nogil:
    """The lighter side's share, in steps of 2 ** -12, which a score can hold beside its points."""
    return snap(min(weight, total - weight) / total, 3 * 2.0 ** 39)


cdef inline double with_balance_tie_break(double points, double balance) noexcept nogil:
    """Most splits leave both medians as they are. Under one point, rank them by balance."""
    return min(whole_points(points) + balance, PERFECT)


cdef inline double with_gini_tie_break(double points, double gini_share) noexcept nogil:
    """Most splits leave the error count as it is. Under one point, rank them by Gini."""
    return min(whole_points(points) + whole_points(gini_share * PERFECT) / (2 * PERFECT), PERFECT)
