# A ledger is the states of a sweep at many cuts, written down so that all can be rated at once.
# A sweep that judged each cut in turn would stop at every one that beats the last.
#
# - A rate is what `may_beat` compares with the sweep's bar, rounded up. It is kept as
#   the bits of a double, which order like it; the lowest bits are the cut's place.
# - Both sides of every cut hold a row. Places past the last cut hold anything.
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..base.fast_math cimport bits_of_double
from ..base.simd_double cimport round_up_8
from .criteria cimport Sums, contrast, rest_of


cdef enum:
    MOST_CUTS = 1024
    COLUMN = MOST_CUTS + 24  # off a multiple of 4 KiB, at which loads wait for unrelated stores


cdef struct Ledger:
    double[COLUMN] weights
    double[COLUMN] weighted_y  # for classes, the swept side's terms
    double[COLUMN] rest_terms
    int64_t[COLUMN] rates
    int32_t[COLUMN] n_rows
    uint32_t[COLUMN] codes  # cut i lies between codes i and i + 1


# Both fill in `rates`, and return the highest.
cdef inline int64_t rate_pairs(Ledger* ledger, Py_ssize_t n, Sums total) noexcept nogil:
    cdef int64_t best = -1
    cdef Py_ssize_t i
    cdef Sums swept, rest
    for i in range(round_up_8(n)):
        swept = Sums(ledger.weights[i], ledger.weighted_y[i])
        rest = rest_of(total, swept)
        ledger.rates[i] = as_rate(
            contrast(swept, rest) * contrast(swept, rest) / (swept.weight * rest.weight), i, n
        )
        best = max(best, ledger.rates[i])
    return best


cdef inline int64_t rate_classes(Ledger* ledger, Py_ssize_t n, double total) noexcept nogil:
    cdef int64_t best = -1
    cdef Py_ssize_t i
    cdef double weight, rest, terms
    for i in range(round_up_8(n)):
        weight, rest = ledger.weights[i], total - ledger.weights[i]
        terms = ledger.weighted_y[i] * rest + ledger.rest_terms[i] * weight
        ledger.rates[i] = as_rate(terms / (weight * rest), i, n)
        best = max(best, ledger.rates[i])
    return best


cdef inline int64_t as_rate(double value, Py_ssize_t place, Py_ssize_t n) noexcept nogil:
    return ((bits_of_double(value) | (MOST_CUTS - 1)) + 1 + place) | (n - 1 - place) >> 63


cdef inline Py_ssize_t place_of(int64_t rate) noexcept nogil:
    return rate & (MOST_CUTS - 1)
