# Gain buffer: the prefix sums of a scan at many thresholds, stored so that their proxies can be
# computed with SIMD. A scan that evaluates each threshold in turn must branch at every one that
# beats the last. See `flush_gain_buffer` in numeric.pxd.
#
# - A proxy is stored rounded up, as the bits of a double, which order like it. Its lowest bits are
#   the threshold's index.
# - Both sides of every threshold hold a row. Slots past the last threshold hold anything.
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..base.fast_math cimport double_to_bits
from ..base.simd_double cimport round_up_8
from .accumulator cimport ScalarAccumulator
from .criteria cimport Sums, gini_numerator, scalar_numerator, subtract


cdef enum:
    FLUSH_SIZE = 256  # thresholds; they fit in the L1 cache
    MAX_THRESHOLDS = 1024
    BUFFER_SIZE = MAX_THRESHOLDS + 24  # avoids 4 KiB aliasing between the arrays


cdef struct GainBuffer:
    double[BUFFER_SIZE] weights
    double[BUFFER_SIZE] sums  # the accumulator's `sum_y`, or its `terms`
    double[BUFFER_SIZE] rest_terms
    int64_t[BUFFER_SIZE] proxies
    int32_t[BUFFER_SIZE] n_rows
    uint32_t[BUFFER_SIZE] codes  # ascending; threshold i lies between codes i and i + 1


cdef inline void store_threshold(
    GainBuffer* buffer, Py_ssize_t i, const ScalarAccumulator* acc, Py_ssize_t n_part, uint32_t code
) noexcept nogil:
    buffer.weights[i], buffer.sums[i] = acc.weight, acc.sum_y
    buffer.n_rows[i], buffer.codes[i] = n_part, code


# Both kernels fill in `proxies`, and return the highest.
cdef inline int64_t compute_scalar_proxies(
    GainBuffer* buffer, Py_ssize_t n, Sums total
) noexcept nogil:
    cdef int64_t best = -1
    cdef Py_ssize_t i
    cdef Sums part, rest
    for i in range(round_up_8(n)):
        part = Sums(buffer.weights[i], buffer.sums[i])
        rest = subtract(total, part)
        buffer.proxies[i] = pack(scalar_numerator(part, rest) / (part.weight * rest.weight), i, n)
        best = max(best, buffer.proxies[i])
    return best


cdef inline int64_t compute_gini_proxies(
    GainBuffer* buffer, Py_ssize_t n, double total_weight
) noexcept nogil:
    cdef int64_t best = -1
    cdef Py_ssize_t i
    cdef double weight, rest, numerator
    for i in range(round_up_8(n)):
        weight, rest = buffer.weights[i], total_weight - buffer.weights[i]
        numerator = gini_numerator(buffer.sums[i], weight, buffer.rest_terms[i], rest)
        buffer.proxies[i] = pack(numerator / (weight * rest), i, n)
        best = max(best, buffer.proxies[i])
    return best


cdef inline int64_t pack(double proxy, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    """-1 if `i` is past the last threshold."""
    return ((double_to_bits(proxy) | (MAX_THRESHOLDS - 1)) + 1 + i) | (n - 1 - i) >> 63


cdef inline Py_ssize_t index_of_proxy(int64_t packed) noexcept nogil:
    return packed & (MAX_THRESHOLDS - 1)
