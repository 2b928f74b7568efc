# C4.5's pessimistic error estimate for a leaf or a rule: the upper limit of a confidence interval
# on its training errors. Weights count as rows.
from libc.math cimport expm1, sqrt


cdef struct Confidence:
    double log_level  # of a level in (0, 0.5]
    double z  # the normal quantile of 1 - level


cdef inline double estimated_errors(
    Confidence confidence, double weight, double errors
) noexcept nogil:
    cdef double at_zero
    if weight < 1e-6:
        return 0
    if errors >= 1:
        return errors + normal_margin(confidence.z, weight, errors)
    # The normal approximation fails here, so interpolate from the exact limit at 0 errors.
    at_zero = -weight * expm1(confidence.log_level / weight)
    if errors <= 0:
        return at_zero
    return errors + at_zero + errors * (normal_margin(confidence.z, weight, 1) - at_zero)


cdef inline double normal_margin(double z, double weight, double errors) noexcept nogil:
    cdef double corrected = errors + 0.5  # for continuity
    cdef double spread = corrected * (1 - corrected / weight) + z * z / 4
    if corrected >= weight:
        return max(weight - errors, 0.0)
    return (corrected + z * z / 2 + z * sqrt(spread)) / (1 + z * z / weight) - errors
