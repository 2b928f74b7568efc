# Vectorisable math functions, and bit casts.
#
# - Unlike the C library's, these `exp` and `log` inline into SIMD loops and give the same bits on
#   every platform. The float versions are accurate to about seven digits.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef extern from *:  # Cython's own literals are doubles
    const float ZERO "0.0f"
    const float ONE "1.0f"


cdef inline int32_t float_to_bits(float value) noexcept nogil:
    cdef int32_t bits
    memcpy(&bits, &value, 4)
    return bits


cdef inline float bits_to_float(int32_t bits) noexcept nogil:
    cdef float value
    memcpy(&value, &bits, 4)
    return value


cdef inline float exp(float x) noexcept nogil:
    """Clips x to [-40, 25], so that products and sums of results are normal floats."""
    cdef float shifted, integer, r, rounder = 12582912
    x = min(max(x, <float>-40), <float>25)
    shifted = x * <float>1.44269504 + rounder
    integer = shifted - rounder
    r = x - integer * <float>0.693359375 + integer * <float>2.12194440e-4  # ln 2, in two parts
    r = ONE + r * (ONE + r * (<float>(1 / 2.0) + r * (<float>(1 / 6.0) + r * (
        <float>(1 / 24.0) + r * (<float>(1 / 120.0) + r * <float>(1 / 720.0))
    ))))
    return bits_to_float(float_to_bits(r) + <int32_t>(<uint32_t>float_to_bits(shifted) << 23))


cdef inline float log1p(float x) noexcept nogil:
    """For x from -0.5 to 1, as twice an inverse hyperbolic tangent."""
    cdef float z = x / (x + <float>2), zz = z * z
    return z * (<float>2 + zz * (<float>(2 / 3.0) + zz * (<float>(2 / 5.0) + zz * (
        <float>(2 / 7.0) + zz * (<float>(2 / 9.0) + zz * <float>(2 / 11.0))
    ))))


cdef inline float log(float x) noexcept nogil:
    """For x >= 1."""
    cdef int32_t exponent = (float_to_bits(x) >> 23) - 127
    cdef float mantissa = bits_to_float(float_to_bits(x) - (exponent << 23))
    return <float>exponent * <float>0.693147181 + log1p(mantissa - ONE)


cdef inline int64_t double_to_bits(double value) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline double bits_to_double(int64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline double snap(double value, double grid) noexcept nogil:
    """Round to the spacing of doubles near `grid`, which is 3 * 2**k for |value| <= 2**k."""
    return (value + grid) - grid


cdef inline Py_ssize_t ceil_div(Py_ssize_t n, Py_ssize_t divisor) noexcept nogil:
    return (n + divisor - 1) // divisor


cdef inline double exp_nonpositive(double x) noexcept nogil:
    """Accurate to the last digit or two. Clips x at -708, near the smallest normal double."""
    cdef double rounder = 6755399441055744.0, shifted, integer, r, square
    x = max(x, -708.0)
    shifted = x * 1.4426950408889634 + rounder
    integer = shifted - rounder
    r = x - integer * 0.6931471803691238 - integer * 1.9082149292705877e-10  # ln 2, in two parts
    square = r * r
    r = 1 + (r + square * (
        (1 / 2.0 + square * (1 / 24.0 + square * (1 / 720.0 + square * (
            1 / 40320.0 + square * (1 / 3628800.0 + square * (1 / 479001600.0))
        )))) + r * (1 / 6.0 + square * (1 / 120.0 + square * (1 / 5040.0 + square * (
            1 / 362880.0 + square * (1 / 39916800.0)
        ))))
    ))
    return bits_to_double(double_to_bits(r) + <int64_t>(<uint64_t>double_to_bits(shifted) << 52))


cdef inline void softmax_rows(double* scores, Py_ssize_t n_rows, Py_ssize_t width) noexcept nogil:
    """Replace each row of finite scores with its probabilities."""
    if width == 2:  # for a constant width, the loops over rows are vectorised
        softmax_of_width(scores, n_rows, 2)
    else:
        softmax_of_width(scores, n_rows, width)


cdef inline void softmax_of_width(
    double* scores, Py_ssize_t n_rows, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t row, i
    cdef double highest, total
    cdef double* values
    for row in range(n_rows):
        values, highest = scores + row * width, scores[row * width]
        for i in range(width):
            highest = max(highest, values[i])
        for i in range(width):
            values[i] -= highest
    for i in range(n_rows * width):
        scores[i] = exp_nonpositive(scores[i])
    for row in range(n_rows):
        values, total = scores + row * width, 0
        for i in range(width):
            total += values[i]
        for i in range(width):
            values[i] /= total


cdef inline int64_t round_to_int(double value) noexcept nogil:
    """For magnitudes under 2**51. Unlike a cast, this vectorises without AVX-512."""
    return double_to_bits(value + 6755399441055744.0) - 0x4338000000000000LL
