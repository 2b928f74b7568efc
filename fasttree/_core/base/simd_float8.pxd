# SIMD operations on float vectors, in eight lanes on every CPU so that all CPUs round alike.
#
# - Every `width` is a multiple of 8.
from libc.stdint cimport int32_t, int64_t


cdef extern from "platform.h" nogil:
    ctypedef struct Float8 "ft_float8":
        pass

    Float8 broadcast "ft_float8_broadcast" (float value)
    Float8 load "ft_float8_load" (const float* first)
    # Both int32 halves of eight words, in some order that is the same for the two.
    void load_halves "ft_float8_load_halves" (const int64_t* first, Float8* low, Float8* high)
    void store "ft_float8_store" (float* first, Float8 a)
    Float8 add "ft_float8_add" (Float8 a, Float8 b)
    Float8 mul "ft_float8_mul" (Float8 a, Float8 b)
    Float8 maximum "ft_float8_max" (Float8 a, Float8 b)
    float lane_sum "ft_float8_sum" (Float8 a)
    void store_lane_sums "ft_float8_store_sums" (float* out, Float8 a, Float8 b, Float8 c, Float8 d)


cdef inline float dot(const float* a, const float* b, Py_ssize_t width) noexcept nogil:
    cdef Float8 sums = mul(load(a), load(b))
    cdef Py_ssize_t i
    for i in range(8, width, 8):
        sums = add(sums, mul(load(a + i), load(b + i)))
    return lane_sum(sums)


cdef inline void dot_rows(
    const float* matrix, const int32_t* rows, Py_ssize_t n, const float* x, Py_ssize_t width,
    float* products,
) noexcept nogil:
    """Dot x with some rows, four at a time: pad `rows` and `products` to a multiple of four."""
    cdef const float* first
    cdef const float* second
    cdef const float* third
    cdef const float* fourth
    cdef Float8 a, b, c, d, part
    cdef Py_ssize_t i, j
    for i in range(0, n, 4):
        first, second = matrix + rows[i] * width, matrix + rows[i + 1] * width
        third, fourth = matrix + rows[i + 2] * width, matrix + rows[i + 3] * width
        part = load(x)
        a, b = mul(part, load(first)), mul(part, load(second))
        c, d = mul(part, load(third)), mul(part, load(fourth))
        for j in range(8, width, 8):
            part = load(x + j)
            a, b = add(a, mul(part, load(first + j))), add(b, mul(part, load(second + j)))
            c, d = add(c, mul(part, load(third + j))), add(d, mul(part, load(fourth + j)))
        store_lane_sums(products + i, a, b, c, d)


cdef inline void axpy(float* y, float a, const float* x, Py_ssize_t width) noexcept nogil:
    cdef Float8 factors = broadcast(a)
    cdef Py_ssize_t i
    for i in range(0, width, 8):
        store(y + i, add(load(y + i), mul(factors, load(x + i))))


cdef inline float vector_sum(const float* values, Py_ssize_t width) noexcept nogil:
    cdef Float8 sums = load(values)
    cdef Py_ssize_t i
    for i in range(8, width, 8):
        sums = add(sums, load(values + i))
    return lane_sum(sums)


cdef inline float vector_max(const float* values, Py_ssize_t width) noexcept nogil:
    cdef Float8 best = load(values)
    cdef float[8] lanes
    cdef Py_ssize_t i
    for i in range(8, width, 8):
        best = maximum(best, load(values + i))
    store(lanes, best)
    for i in range(1, 8):
        lanes[0] = max(lanes[0], lanes[i])
    return lanes[0]
