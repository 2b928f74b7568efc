# C4.5's estimate of the errors that a leaf or a rule will make: the upper limit of a confidence
# interval on those that it made in training. Weights count as rows.
from libc.math cimport expm1, sqrt


cdef struct Confidence:
    double log_level  # of a level in (0, 0.5]
    double z  # the normal quantile of one less the level


cdef inline double estimated_errors(
    Confidence confidence, double weight, double errors
) noexcept nogil:
    cdef double with_none
    if weight < 1e-6:
        return 0
    if errors >= 1:
        return errors + normal_margin(confidence.z, weight, errors)
    # The normal approximation fails here, so go from the exact limit at 0 towards its value at 1.
    with_none = -weight * expm1(confidence.log_level / weight)
    if errors <= 0:
        return with_none
    return errors + with_none + errors * (normal_margin(confidence.z, weight, 1) - with_none)


cdef inline double normal_margin(double z, double weight, double errors) noexcept nogil:
    cdef double corrected = errors + 0.5  # for continuity
    cdef double spread = corrected * (1 - corrected / weight) + z * z / 4
    if corrected >= weight:
        return max(weight - errors, 0.0)
    return (corrected + z * z / 2 + z * sqrt(spread)) / (1 + z * z / weight) - errors
