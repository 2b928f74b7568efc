"""Where between two values a threshold goes."""

from libc.math cimport fabs, frexp
from libc.stdint cimport uint64_t

from .criteria cimport snap
from .matrix cimport FLOAT64, INT64, UINT64, double_at, remainder_at

cdef double[23] POWERS_OF_TEN = [float(10 ** exponent) for exponent in range(23)]


cdef Threshold threshold_between(
    const View* view, Py_ssize_t low_index, Py_ssize_t high_index
) noexcept nogil:
    cdef double low = double_at(view, low_index) if low_index >= 0 else 0
    cdef double high = double_at(view, high_index) if high_index >= 0 else 0
    cdef double middle = low / 2 + high / 2
    cdef uint64_t word
    cdef View of_word
    if (view.dtype == INT64 or view.dtype == UINT64) and max(-low, high) >= 2.0 ** 52:
        word = word_at(view, low_index)
        word += (word_at(view, high_index) - word) >> 1
        of_word = view[0]
        of_word.data, of_word.gaps = <const char*>&word, NULL
        return Threshold(double_at(&of_word, 0), remainder_at(&of_word, 0))
    if view.dtype == FLOAT64 and low <= as_short_decimal(middle) < high:
        middle = as_short_decimal(middle)
    return Threshold(middle if low <= middle < high else low, 0)


cdef inline uint64_t word_at(const View* view, Py_ssize_t index) noexcept nogil:
    return (<const uint64_t*>(view.data + index * view.stride))[0] if index >= 0 else 0


cdef inline double as_short_decimal(double value) noexcept nogil:
    """Undo rounding error: between 0.1 and 0.2 the threshold is 0.15, not 0.15000000000000002."""
    cdef int exponent, decimals
    cdef double rounded
    frexp(value, &exponent)
    decimals = 10 - exponent * 3 // 10
    if not 0 <= decimals <= 22:
        return value
    rounded = snap(value * POWERS_OF_TEN[decimals], 3 * 2.0 ** 51) / POWERS_OF_TEN[decimals]
    return rounded if fabs(rounded - value) <= 4e-16 * fabs(value) else value
