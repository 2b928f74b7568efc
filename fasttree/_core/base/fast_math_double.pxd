# From rows of finite scores to rows of probabilities, in place. The loops are vectorised, with an
# `exp` of their own that is good to the last digit or two.
from .fast_math cimport bits_of_double, double_of_bits


cdef inline double exp_of_negative(double x) noexcept nogil:
    """Or of zero. Under -708 it gives what -708 does, which is nearly the least double."""
    cdef double rounder = 6755399441055744.0, shifted, whole, r, square
    x = max(x, -708.0)
    shifted = x * 1.4426950408889634 + rounder
    whole = shifted - rounder
    r = x - whole * 0.6931471803691238 - whole * 1.9082149292705877e-10  # ln 2, in two parts
    square = r * r
    r = 1 + (r + square * (
        (1 / 2.0 + square * (1 / 24.0 + square * (1 / 720.0 + square * (
            1 / 40320.0 + square * (1 / 3628800.0 + square * (1 / 479001600.0))
        )))) + r * (1 / 6.0 + square * (1 / 120.0 + square * (1 / 5040.0 + square * (
            1 / 362880.0 + square * (1 / 39916800.0)
        ))))
    ))
    return double_of_bits(bits_of_double(r) + <long long>(<unsigned long long>bits_of_double(shifted) << 52))


cdef inline void softmax_rows(double* scores, Py_ssize_t n_rows, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t row, i
    cdef double highest, total
    cdef double* own
    for row in range(n_rows):
        own, highest = scores + row * width, scores[row * width]
        for i in range(width):
            highest = max(highest, own[i])
        for i in range(width):
            own[i] -= highest
    for i in range(n_rows * width):
        scores[i] = exp_of_negative(scores[i])
    for row in range(n_rows):
        own, total = scores + row * width, 0
        for i in range(width):
            total += own[i]
        for i in range(width):
            own[i] /= total
