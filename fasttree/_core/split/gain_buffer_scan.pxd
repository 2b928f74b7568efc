# Sweeping by the page: write a stretch of cuts in the contest's ledger, then offer those that
# could win, the likeliest first. The winner is the one that offering each in turn would find.
from libc.stdint cimport int64_t, uint32_t

from ..base.fast_math cimport bits_of_double
from .accumulator cimport ClassAccumulator, ScalarAccumulator
from .best_split cimport Cut, Side, SplitSearch, contest_offer
from .gain_buffer cimport Ledger, place_of
from .kernels cimport kernels


cdef enum:
    PAGE = 256  # cuts; they stay in the first-level cache


ctypedef fused PagedSweep:  # of classes, only under Gini
    ScalarAccumulator
    ClassAccumulator


cdef inline void write_cut(
    Ledger* ledger, Py_ssize_t place, const PagedSweep* acc, Py_ssize_t n_swept, uint32_t code
) noexcept nogil:
    ledger.weights[place], ledger.n_rows[place], ledger.codes[place] = acc.weight, n_swept, code
    if PagedSweep is ScalarAccumulator:
        ledger.weighted_y[place] = acc.sum_y
    else:
        ledger.weighted_y[place], ledger.rest_terms[place] = acc.terms, acc.rest_terms


cdef inline double settle_page(
    SplitSearch* search, PagedSweep acc, Py_ssize_t n_cuts, Side missing
) noexcept nogil:
    """Return the sweep's new bar."""
    cdef const int64_t* rates = search.ledger.rates
    cdef Py_ssize_t place
    cdef int64_t best
    if PagedSweep is ScalarAccumulator:
        best = kernels.rate_pairs(search.ledger, n_cuts, acc.total)
    else:
        best = kernels.rate_classes(search.ledger, n_cuts, acc.stats.weight)
    if best >= bits_of_double(max(acc.bar, 0.0)):
        offer_cut(search, &acc, place_of(best), missing)
        for place in range(n_cuts):
            if bits_of_double(acc.bar) <= rates[place] < best:
                offer_cut(search, &acc, place, missing)
    return acc.bar


cdef inline void offer_cut(
    SplitSearch* search, PagedSweep* acc, Py_ssize_t place, Side missing
) noexcept nogil:
    cdef const Ledger* ledger = search.ledger
    cdef uint32_t code = ledger.codes[place], following = ledger.codes[place + 1]
    acc.weight = ledger.weights[place]
    if PagedSweep is ScalarAccumulator:
        acc.sum_y = ledger.weighted_y[place]
    else:
        acc.terms, acc.rest_terms = ledger.weighted_y[place], ledger.rest_terms[place]
    contest_offer(
        search, acc, ledger.n_rows[place],
        Cut(min(code, following), max(code, following), missing),
    )
