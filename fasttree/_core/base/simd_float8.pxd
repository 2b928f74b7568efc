# Sums over vectors of floats, in eight lanes whatever the CPU, so that all round alike.
#
# - Every `width` is a multiple of 8.
from libc.stdint cimport int32_t


cdef extern from "platform.h" nogil:
    ctypedef struct Octet "ft_octet":
        pass

    Octet octet_of "ft_octet_of" (float value)
    Octet load "ft_load_octet" (const float* first)
    void store "ft_store_octet" (float* first, Octet a)
    Octet plus "ft_octet_plus" (Octet a, Octet b)
    Octet times "ft_octet_times" (Octet a, Octet b)
    Octet higher "ft_octet_higher" (Octet a, Octet b)
    float total "ft_octet_total" (Octet a)
    void store_totals "ft_store_totals" (float* four, Octet a, Octet b, Octet c, Octet d)


cdef inline float dot(const float* a, const float* b, Py_ssize_t width) noexcept nogil:
    cdef Octet sums = times(load(a), load(b))
    cdef Py_ssize_t i
    for i in range(8, width, 8):
        sums = plus(sums, times(load(a + i), load(b + i)))
    return total(sums)


cdef inline void dot_chosen(
    const float* vectors, const int32_t* chosen, Py_ssize_t n, const float* x, Py_ssize_t width,
    float* products,
) noexcept nogil:
    """Four at a time, so both `chosen` and `products` run on to a multiple of four."""
    cdef const float* first
    cdef const float* second
    cdef const float* third
    cdef const float* fourth
    cdef Octet a, b, c, d, part
    cdef Py_ssize_t i, j
    for i in range(0, n, 4):
        first, second = vectors + chosen[i] * width, vectors + chosen[i + 1] * width
        third, fourth = vectors + chosen[i + 2] * width, vectors + chosen[i + 3] * width
        part = load(x)
        a, b = times(part, load(first)), times(part, load(second))
        c, d = times(part, load(third)), times(part, load(fourth))
        for j in range(8, width, 8):
            part = load(x + j)
            a, b = plus(a, times(part, load(first + j))), plus(b, times(part, load(second + j)))
            c, d = plus(c, times(part, load(third + j))), plus(d, times(part, load(fourth + j)))
        store_totals(products + i, a, b, c, d)


cdef inline void add_multiple(
    float* vector, float factor, const float* x, Py_ssize_t width
) noexcept nogil:
    cdef Octet factors = octet_of(factor)
    cdef Py_ssize_t i
    for i in range(0, width, 8):
        store(vector + i, plus(load(vector + i), times(factors, load(x + i))))


cdef inline float sum_of(const float* values, Py_ssize_t width) noexcept nogil:
    cdef Octet sums = load(values)
    cdef Py_ssize_t i
    for i in range(8, width, 8):
        sums = plus(sums, load(values + i))
    return total(sums)


cdef inline float highest_of(const float* values, Py_ssize_t width) noexcept nogil:
    cdef Octet best = load(values)
    cdef float[8] lanes
    cdef Py_ssize_t i
    for i in range(8, width, 8):
        best = higher(best, load(values + i))
    store(lanes, best)
    for i in range(1, 8):
        lanes[0] = max(lanes[0], lanes[i])
    return lanes[0]
