# Second-order split gain, and the SIMD scan of thresholds, in a tree's quantised scale.
#
# - A leaf's output is -soft_threshold(G, l1) / (H + l2), within its bounds. Its gain is twice the
#   fall in the objective. A split's gain is that of its two sides, less that of the node.
# - Thresholds are compared by a proxy gain: the bits of a float32, negative if the split is not
#   allowed. The winner's gain is then computed in double precision.
# - Histograms are read in blocks of eight. Entries past the last threshold may already include
#   `extra_left`: no such split is allowed, and its sums must not overflow a signed type.
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ..base.fast_math cimport float_to_bits
from ..base.simd_double cimport round_up_8
from ..base.simd_float8 cimport Float8, add, broadcast, load_halves, maximum, mul, store, vector_max
from .histogram cimport PackedGradHess, gradient_of, hessian_of


cdef enum:
    FEW_THRESHOLDS = 24  # are scored without a bound first


cdef struct Regularization:
    double l1, l2
    double min_hessian  # on each side; an integer, at least 1
    double[2] extra_hessian  # that the left and the right side need as well; integers
    double lower, upper  # bounds on the leaf output
    bint is_l2_only  # no l1, and no monotonic constraint anywhere in the tree


cdef inline double leaf_output(const Regularization* reg, double g, double h) noexcept nogil:
    cdef double shrunk = g - min(max(g, -reg.l1), reg.l1)
    return min(max(-shrunk / (h + reg.l2), reg.lower), reg.upper)


cdef inline double leaf_gain_given_output(
    const Regularization* reg, double g, double h, double output
) noexcept nogil:
    return -(2 * (g * output + reg.l1 * fabs(output)) + (h + reg.l2) * output * output)


cdef inline double leaf_gain(const Regularization* reg, PackedGradHess sums) noexcept nogil:
    cdef double g = gradient_of(sums), h = hessian_of(sums)
    return leaf_gain_given_output(reg, g, h, leaf_output(reg, g, h))


cdef inline Py_ssize_t find_best_threshold(
    const Regularization* reg, const PackedGradHess* lefts, Py_ssize_t n, PackedGradHess extra_left,
    PackedGradHess total, double monotonic, double min_leaf_gains,
) noexcept nogil:
    """The index of the first best left side among `lefts`, or -1 if none is allowed.

    It may also return -1 if the two leaf gains sum to less than `min_leaf_gains`. With `monotonic`
    1, the right output must be at least the left; with -1, at most.
    """
    cdef int32_t[256] proxies
    cdef double denominator = hessian_of(total) + 2 * reg.l2
    cdef double base = gradient_of(total) * gradient_of(total) / denominator
    cdef int32_t i, best, first = 255
    cdef double min_proxy = max(min_leaf_gains - base, 0.0) * 0.999 / denominator
    if reg.is_l2_only:
        if n > FEW_THRESHOLDS and not may_reach(reg, lefts, n, extra_left, total, min_proxy):
            return -1
        best = score_l2_thresholds(reg, lefts, n, extra_left, total, proxies)
        if best < float_to_bits(min_proxy):
            return -1
    else:
        best = score_constrained_thresholds(reg[0], lefts, n, extra_left, total, monotonic, proxies)
    for i in range(<int32_t>round_up_8(n)):
        first = min(first, i if proxies[i] == best else 255)
    return first if best >= 0 else -1


cdef inline bint may_reach(
    const Regularization* reg, const PackedGradHess* lefts, Py_ssize_t n, PackedGradHess extra_left,
    PackedGradHess total, double min_proxy,
) noexcept nogil:
    """Whether any proxy could be this high. Most features stop here, at a third of the cost.

    With c half the sum of a and b, a * b = c² - (a - c)². The factors allow for rounding.
    """
    cdef double half = hessian_of(total) / 2 + reg.l2, mean = gradient_of(total) / (2 * half)
    cdef double start = hessian_of(extra_left) + reg.l2, lightest = reg.min_hessian + reg.l2
    cdef double error = 2.0 ** -20 * (fabs(gradient_of(total)) + fabs(gradient_of(extra_left)))
    cdef double scale = 0.998 * min_proxy, slack = 1000 * error * error
    cdef Float8 minus_mean = broadcast(-mean), minus_scale = broadcast(-scale)
    cdef Float8 offset = broadcast(gradient_of(extra_left) - mean * start)
    cdef Float8 minus_middle = broadcast(start - half)
    cdef Float8 middle_limit = broadcast(scale * half * half * (1 - 2.0 ** -19) - slack)
    cdef Float8 end_limit = broadcast(scale * lightest * (2 * half - lightest) - slack)
    cdef Float8 g, h, excess, limit, highest = broadcast(-1), minus_one = broadcast(-1)
    cdef float[8] lanes
    cdef Py_ssize_t i
    if min_proxy == 0 or reg.l2 > 1e12:
        return True
    for i in range(round_up_8(n) >> 3):
        load_halves(lefts + 8 * i, &h, &g)
        excess, h = add(add(g, offset), mul(minus_mean, h)), add(h, minus_middle)
        limit = maximum(add(middle_limit, mul(minus_scale, mul(h, h))), end_limit)
        highest = maximum(highest, add(mul(excess, excess), mul(limit, minus_one)))
    store(lanes, highest)
    return vector_max(lanes, 8) >= 0


cdef inline int32_t score_l2_thresholds(
    const Regularization* reg, const PackedGradHess* lefts, Py_ssize_t n, PackedGradHess extra_left,
    PackedGradHess total, int32_t* proxies,
) noexcept nogil:
    """With a and b the sides' H + l2, their leaf gains sum to G² / (a + b) + (a + b) * proxy."""
    cdef uint32_t extra_g = <uint32_t>(extra_left >> 32)
    cdef int32_t extra_h = <int32_t>extra_left, total_h = <int32_t>total
    cdef int32_t i, left_h, margin, best = -1
    cdef int32_t min_left_h = <int32_t>(reg.min_hessian + reg.extra_hessian[0])
    cdef int32_t max_left_h = total_h - <int32_t>(reg.min_hessian + reg.extra_hessian[1])
    cdef float a, b, excess, l2 = min(reg.l2, 1e18)
    cdef float mean = gradient_of(total) / (hessian_of(total) + 2.0 * l2)
    for i in range(<int32_t>round_up_8(n)):
        left_h = min(<int32_t>lefts[i], total_h - extra_h) + extra_h
        a, b = <float>left_h + l2, <float>(total_h - left_h) + l2
        excess = <float><int32_t>(<uint32_t>(lefts[i] >> 32) + extra_g) - mean * a
        margin = (left_h - min_left_h) | (max_left_h - left_h)  # negative if a side is too light
        proxies[i] = float_to_bits(excess * excess / (a * b)) | margin >> 31
        best = max(best, proxies[i])
    return best


cdef inline int32_t score_constrained_thresholds(
    Regularization reg, const PackedGradHess* lefts, Py_ssize_t n, PackedGradHess extra_left,
    PackedGradHess total, double monotonic, int32_t* proxies,
) noexcept nogil:
    """The proxy is the split's gain itself."""
    cdef double left_g, left_h, right_g, right_h, left, right, gain, lighter_h
    cdef double parent_gain = leaf_gain(&reg, total)
    cdef int32_t best = -1
    cdef Py_ssize_t i
    cdef PackedGradHess sums
    for i in range(round_up_8(n)):
        sums = <PackedGradHess>(<uint64_t>lefts[i] + <uint64_t>extra_left)
        left_g, left_h = gradient_of(sums), hessian_of(sums)
        right_g, right_h = gradient_of(total) - left_g, hessian_of(total) - left_h
        left, right = leaf_output(&reg, left_g, left_h), leaf_output(&reg, right_g, right_h)
        gain = leaf_gain_given_output(&reg, left_g, left_h, left)
        gain += leaf_gain_given_output(&reg, right_g, right_h, right)
        lighter_h = min(left_h - reg.extra_hessian[0], right_h - reg.extra_hessian[1])
        gain = gain - parent_gain if lighter_h >= reg.min_hessian else -1.0
        proxies[i] = float_to_bits(gain if monotonic * (right - left) >= 0 else -1.0)
        best = max(best, proxies[i])
    return best
