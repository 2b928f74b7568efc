# `exp` and `log` to about seven digits. Unlike the C library's, they are vectorised in a loop, and
# give the same bits on every platform.
from libc.stdint cimport int32_t, int64_t, uint32_t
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
    """Of the nearest number from -40 to 25, so that products and sums of results stay normal."""
    cdef float shifted, whole, r, rounder = 12582912
    x = min(max(x, <float>-40), <float>25)
    shifted = x * <float>1.44269504 + rounder
    whole = shifted - rounder
    r = x - whole * <float>0.693359375 + whole * <float>2.12194440e-4  # ln 2, in two parts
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
    """From 1 on."""
    cdef int32_t exponent = (float_to_bits(x) >> 23) - 127
    cdef float rest = bits_to_float(float_to_bits(x) - (exponent << 23))
    return <float>exponent * <float>0.693147181 + log1p(rest - ONE)


cdef inline int64_t bits_of_double(double value) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline double double_of_bits(int64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline double snap(double value, double grid) noexcept nogil:
    """Round to the spacing of doubles near `grid`, which is 3 * 2**k for |value| <= 2**k."""
    return (value + grid) - grid
