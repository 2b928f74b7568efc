"""Where between two values a threshold goes."""

from libc.math cimport fabs, frexp, isinf, nextafter
from libc.stdint cimport uint64_t

from ..base.fast_math cimport snap
from .matrix cimport FLOAT32, FLOAT64, INT64, UINT64, double_at, exact_at

cdef double[23] POWERS_OF_TEN = [float(10 ** exponent) for exponent in range(23)]


cdef ExactValue threshold_between_rows(
    const ColumnView* view, Py_ssize_t low_index, Py_ssize_t high_index, int step, int n_steps
) noexcept nogil:
    cdef double low = double_at(view, low_index) if low_index >= 0 else 0
    cdef double high = double_at(view, high_index) if high_index >= 0 else 0
    cdef double share = <double>step / n_steps, size = max(-low, high), rounded
    cdef double point = low + (high - low) * step / n_steps  # 90 * 0.7 would fall short of 63
    cdef double too_large = 2.0 ** 52 if n_steps == 2 else 2.0 ** 44  # to hold the fraction too
    cdef uint64_t word, gap
    cdef ColumnView of_word
    if low != low or high != high:  # another thread has written it
        return ExactValue(0, 0)
    if (view.dtype == INT64 or view.dtype == UINT64) and size >= too_large:
        word = word_at(view, low_index)
        gap = word_at(view, high_index) - word
        word += gap // n_steps * step + gap % n_steps * step // n_steps
        of_word = view[0]
        of_word.data, of_word.missing_mask = <const char*>&word, NULL
        return exact_at(&of_word, 0)
    if n_steps == 2 or isinf(point):  # the same point, without overflow
        point = low * (1 - share) + high * share
    rounded = point
    if view.dtype == FLOAT64:
        rounded = as_short_decimal(point, size, 10, 4e-16)
    elif view.dtype == FLOAT32 and n_steps > 2:
        rounded = <float>as_short_decimal(point, size, 4, 1.2e-7)
    if low <= rounded < high:
        return ExactValue(rounded, 0)
    if n_steps == 2:
        return ExactValue(point if low <= point < high else low, 0)
    return ExactValue(low if rounded < low else nextafter(high, low), 0)


cdef inline uint64_t word_at(const ColumnView* view, Py_ssize_t index) noexcept nogil:
    return (<const uint64_t*>(view.data + index * view.stride))[0] if index >= 0 else 0


cdef inline double as_short_decimal(
    double value, double size, int digits, double error
) noexcept nogil:
    """Undo rounding error: between 0.1 and 0.2 the threshold is 0.15, not 0.15000000000000002.

    The error is a share of the `size` of the ends, however near to zero the value is.
    """
    cdef int exponent = 0, decimals
    cdef double rounded
    frexp(size, &exponent)
    decimals = digits - exponent * 3 // 10
    if not 0 <= decimals <= 22:
        return value
    rounded = snap(value * POWERS_OF_TEN[decimals], 3 * 2.0 ** 51) / POWERS_OF_TEN[decimals]
    return rounded if fabs(rounded - value) <= error * size else value
