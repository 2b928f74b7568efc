# Numeric splits: the best threshold of one feature, by a linear scan of its sorted items.
#
# Rows that no item covers have the column's common value (zero, if it is sparse). They are never
# visited: the items below it are scanned upwards, and those above it downwards.
from libc.stdint cimport int64_t

from ..base.fast_math cimport double_to_bits
from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from .accumulator cimport Bin, ProxyAccumulator, ScalarAccumulator
from .best_split cimport Side, SplitPoint, SplitSearch, consider_split
from .gain_buffer cimport GainBuffer, index_of_proxy
from .kernels cimport kernels


cdef enum:
    MAX_CACHED_ROWS = 1 << 17  # a scan of a larger node prefetches its targets


cdef void scan_entries(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil
cdef void scan_bins(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil


cdef inline double flush_gain_buffer(
    SplitSearch* search, ProxyAccumulator acc, Py_ssize_t n, Side missing
) noexcept nogil:
    """Consider the buffered thresholds that could win, and return the new `min_proxy`.

    The highest proxy goes first, since it usually rules the others out.
    """
    cdef const int64_t* proxies = search.buffer.proxies
    cdef Py_ssize_t i
    cdef int64_t best
    if ProxyAccumulator is ScalarAccumulator:
        best = kernels.compute_scalar_proxies(search.buffer, n, acc.total)
    else:
        best = kernels.compute_gini_proxies(search.buffer, n, acc.stats.weight)
    if best >= double_to_bits(max(acc.min_proxy, 0.0)):
        consider_buffered(search, &acc, index_of_proxy(best), missing)
        for i in range(n):
            if double_to_bits(acc.min_proxy) <= proxies[i] < best:
                consider_buffered(search, &acc, i, missing)
    return acc.min_proxy


cdef inline void consider_buffered(
    SplitSearch* search, ProxyAccumulator* acc, Py_ssize_t i, Side missing
) noexcept nogil:
    cdef const GainBuffer* buffer = search.buffer
    cdef SplitPoint point = SplitPoint(buffer.codes[i], buffer.codes[i + 1], missing)
    acc.weight = buffer.weights[i]
    if ProxyAccumulator is ScalarAccumulator:
        acc.sum_y = buffer.sums[i]
    else:
        acc.terms, acc.rest_terms = buffer.sums[i], buffer.rest_terms[i]
    consider_split(search, acc, buffer.n_rows[i], point)
