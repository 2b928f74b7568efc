# Gauss-Legendre quadrature on (0, 1). It has the same bits on every CPU, which a rule found by
# LAPACK would not.
from libc.math cimport M_PI, ceil, cos, sqrt


cdef enum:
    NEWTON_STEPS = 6  # each doubles the digits of a first guess that has two


cdef inline Py_ssize_t count_points(Py_ssize_t n_columns) noexcept nogil:
    """Enough points for TreeSHAP on a path that splits on this many distinct columns, d.

    The integrand's degree is below d, so d / 2 points are exact. It is also a Bernstein polynomial
    whose coefficients are differences of predictions, so its k-th Legendre coefficient is at most
    exp(-k² / 2d) of those. From 89 columns on, fewer points leave an error below rounding.
    """
    return min((n_columns + 1) // 2, <Py_ssize_t>ceil(sqrt(22.0 * n_columns)))


cdef inline void find_points(Py_ssize_t n, double* points, double* weights) noexcept nogil:
    cdef Py_ssize_t i, degree
    cdef double x, value, before, slope = 0
    for i in range((n + 1) // 2):
        x = <float>cos(M_PI * (i + 0.75) / (n + 0.5))  # without the bits on which libraries differ
        for _ in range(NEWTON_STEPS):
            value, before = 1, 0
            for degree in range(n):
                value, before = (2 * degree + 1) * x * value - degree * before, value
                value /= degree + 1
            slope = n * (before - x * value) / ((1 - x) * (1 + x))
            x -= value / slope
        points[i], points[n - 1 - i] = (1 - x) / 2, (1 + x) / 2
        weights[i] = weights[n - 1 - i] = 1 / ((1 - x) * (1 + x) * slope * slope)
