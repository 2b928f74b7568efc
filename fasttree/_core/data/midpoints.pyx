"""The threshold between two adjacent values."""

from libc.math cimport fabs, frexp, isinf, nextafter
from libc.stdint cimport uint64_t

from ..base.fast_math cimport snap
from .matrix cimport FLOAT32, FLOAT64, double_at, exact_at, is_64_bit_integer

POWERS_OF_TEN[:] = [float(10 ** exponent) for exponent in range(N_POWERS_OF_TEN)]


cdef ExactValue threshold_between_rows(
    const ColumnView* view, Py_ssize_t low_index, Py_ssize_t high_index, int step, int n_steps
) noexcept nogil:
    cdef double low = double_at(view, low_index) if low_index >= 0 else 0
    cdef double high = double_at(view, high_index) if high_index >= 0 else 0
    cdef double fraction = <double>step / n_steps, magnitude = max(-low, high), rounded
    cdef double point = low + (high - low) * step / n_steps  # 90 * 0.7 would fall short of 63
    cdef double too_large = 2.0 ** 52 if n_steps == 2 else 2.0 ** 44  # leaves bits for the fraction
    cdef uint64_t word, distance
    cdef ColumnView word_view
    if low != low or high != high:  # another thread has written to the matrix
        return ExactValue(0, 0)
    if is_64_bit_integer(view) and magnitude >= too_large:
        word = word_at(view, low_index)
        distance = word_at(view, high_index) - word
        word += distance // n_steps * step + distance % n_steps * step // n_steps
        word_view = view[0]
        word_view.data, word_view.missing_mask = <const char*>&word, NULL
        return exact_at(&word_view, 0)
    if n_steps == 2 or isinf(point):  # the same point, without overflow
        point = low * (1 - fraction) + high * fraction
    rounded = point
    if view.dtype == FLOAT64:
        rounded = round_to_short_decimal(point, magnitude, 10, 4e-16)
    elif view.dtype == FLOAT32 and n_steps > 2:
        rounded = <float>round_to_short_decimal(point, magnitude, 4, 1.2e-7)
    if low <= rounded < high:
        return ExactValue(rounded, 0)
    if n_steps == 2:
        return ExactValue(point if low <= point < high else low, 0)
    return ExactValue(low if rounded < low else nextafter(high, low), 0)


cdef inline uint64_t word_at(const ColumnView* view, Py_ssize_t index) noexcept nogil:
    return (<const uint64_t*>(view.data + index * view.stride))[0] if index >= 0 else 0


cdef inline double round_to_short_decimal(
    double value, double magnitude, int digits, double error
) noexcept nogil:
    """Undo rounding error: between 0.1 and 0.2 the threshold is 0.15, not 0.15000000000000002.

    `error` is relative to the magnitude of the two values, however near zero the threshold is.
    """
    cdef int exponent = 0, decimals
    cdef double rounded
    frexp(magnitude, &exponent)
    decimals = digits - exponent * 3 // 10
    if not 0 <= decimals < N_POWERS_OF_TEN:
        return value
    rounded = snap(value * POWERS_OF_TEN[decimals], 3 * 2.0 ** 51) / POWERS_OF_TEN[decimals]
    return rounded if fabs(rounded - value) <= error * magnitude else value
