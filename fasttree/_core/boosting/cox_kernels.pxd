# The loops of Cox's partial likelihood that vectorise. See `cox_loss.pyx`.
from libc.stdint cimport int64_t

from ..base.fast_math cimport ONE, bits_to_double, double_to_bits, exp_nonpositive, log1p


cdef enum:
    MAX_LOG_RISK = 250  # so that sums and ratios of weighted risks are normal doubles


cdef inline double clip_log_risk(double score) noexcept nogil:
    return min(max(score, -<double>MAX_LOG_RISK), <double>MAX_LOG_RISK)


cdef inline void weigh_risks(double* values, const float* weights, Py_ssize_t n) noexcept nogil:
    """Replace each clipped score with its exponential, times the weight."""
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = weights[i] * exp_nonpositive(values[i])  # which is as exact up to 708


cdef inline void compute_hazards(
    double* values, const float* event_weights, double* losses, Py_ssize_t n
) noexcept nogil:
    """Replace each total risk with the hazard, and write the events' weight times -log of it."""
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = event_weights[i] / values[i]
        losses[i] = -event_weights[i] * wide_log(values[i])


cdef inline double wide_log(double x) noexcept nogil:
    """For any positive double, to about seven decimals. It is finite at 0."""
    cdef int64_t bits = double_to_bits(x)
    cdef double mantissa = bits_to_double(bits & 0xFFFFFFFFFFFFFLL | double_to_bits(1.0))
    return (<int>(bits >> 52) - 1023) * 0.6931471805599453 + log1p(<float>mantissa - ONE)
