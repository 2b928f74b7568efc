"""The gains and discounts of DCG. NumPy's `exp2` and `log2` would vary with the CPU."""

from libc.math cimport floor, ldexp
from libc.stdint cimport int64_t

import numpy as np

from ..base.fast_math cimport exp_nonpositive
from ..base.platform cimport bit_length

cdef double LOG_2 = 0.6931471805599453


def exponential_gains(const double[:] relevance not None):
    """2 ** relevance - 1, for relevance from 0 to 1,000. It is exact for whole numbers."""
    cdef double[::1] gains = np.empty(len(relevance))
    cdef double whole, log
    cdef Py_ssize_t i
    for i in range(len(relevance)):
        whole = floor(relevance[i])
        log = (relevance[i] - whole) * LOG_2
        if relevance[i] < 1e-5:  # where the subtraction would lose the digits
            gains[i] = log * (1 + log / 2)
        else:
            gains[i] = ldexp(exp_nonpositive(log) if log else 1, <int>whole) - 1
    return gains.base


def rank_discounts(Py_ssize_t n):
    """1 / log2(1 + rank), for the ranks from 1 to n."""
    cdef double[::1] discounts = np.empty(n)
    cdef Py_ssize_t i
    for i in range(n):
        discounts[i] = 1 / log2(i + 2)
    return discounts.base


cdef double log2(int64_t n) noexcept:
    """From the series of the inverse hyperbolic tangent."""
    cdef int term, exponent = bit_length(n) - 1
    cdef double power = 1LL << exponent
    cdef double z = (n - power) / (n + power), series = 0
    for term in range(33, 0, -2):
        series = 1.0 / term + z * z * series
    return exponent + 2 * z * series / LOG_2
