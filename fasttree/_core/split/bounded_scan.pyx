"""Branch and bound: sorts only the ranges of codes that could hold the best threshold."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from ..base.fast_math cimport double_to_bits
from ..base.platform cimport bit_length, prefetch
from ..base.radix_sort cimport code_of, make_entry, position_of, sort_in_range
from ..data.encoded_table cimport NO_CODE
from .accumulator cimport (
    ScalarAccumulator, add_row, compute_gain, reset_accumulator, set_gain_to_beat,
)
from .best_split cimport (
    LEFT, NO_MISSING_SEEN, RIGHT, Side, SplitLimits, SplitPoint, begin_scan, consider_split,
    is_unconstrained,
)
from .bounded_scan_kernel cimport CoarseBin
from .criteria cimport MAX_SCORE
from .gain_buffer cimport FLUSH_SIZE, MAX_THRESHOLDS, GainBuffer, index_of_proxy, store_threshold
from .kernels cimport kernels
from .numeric cimport MAX_CACHED_ROWS, flush_gain_buffer

cdef enum:
    LOG2_ROWS_PER_BIN = 3
    PREFETCH_DISTANCE = 32  # rows


cdef void scan_with_bounds(
    SplitSearch* search, CoarseHistogram* coarse, uint32_t missing_code, SortedEntry* entries,
    SortedEntry* scratch,
) noexcept nogil:
    cdef Py_ssize_t n_rows = search.stats.n_rows
    cdef uint32_t* codes = <uint32_t*>scratch
    cdef bint has_missing = coarse.max_code == missing_code
    cdef Side missing_side = RIGHT if has_missing else NO_MISSING_SEEN
    cdef CoarseBin missing
    cdef ScalarAccumulator acc
    if has_missing:
        coarse.max_code = max_below(missing_code, codes, n_rows)
    choose_bin_width(coarse, n_rows)
    if has_missing:
        replace_code(missing_code, coarse.min_code + (coarse.size << coarse.shift), codes, n_rows)
    kernels.build_coarse_histogram(coarse, search.stats, codes)
    if has_missing:
        missing = coarse.bins[coarse.size]
        reset_accumulator(&acc, search.stats, search.scratch)
        acc.weight, acc.sum_y = missing.weight, missing.sum_y
        consider_split(search, &acc, <int>missing.n_rows, SplitPoint(NO_CODE - 1, NO_CODE, RIGHT))
        scan_coarse_bins(search, coarse, missing, LEFT, entries, scratch)
    scan_coarse_bins(search, coarse, CoarseBin(0, 0, 0, 0), missing_side, entries, scratch)
    memset(coarse.bins, 0, (coarse.size + 1) * sizeof(CoarseBin))


cdef inline void choose_bin_width(CoarseHistogram* coarse, Py_ssize_t n_rows) noexcept nogil:
    cdef uint32_t code_range = coarse.max_code - coarse.min_code
    cdef int bits = min(bit_length(n_rows) - LOG2_ROWS_PER_BIN, bit_length(MAX_THRESHOLDS) - 1)
    if code_range < <size_t>min(n_rows, <Py_ssize_t>MAX_THRESHOLDS):
        bits = 32  # one code per bin
    coarse.shift = max(bit_length(code_range) - bits, 0)
    coarse.size = (code_range >> coarse.shift) + 1


cdef void scan_coarse_bins(
    SplitSearch* search, CoarseHistogram* coarse, CoarseBin part, Side missing,
    SortedEntry* entries, SortedEntry* scratch,
) noexcept nogil:
    """`part` starts as the sums of the missing values, or as zero."""
    cdef const uint32_t* codes = <uint32_t*>scratch
    cdef GainBuffer* edges = &coarse.edges
    cdef Py_ssize_t i, n = 0, n_rows = search.stats.n_rows
    cdef uint32_t min_code = coarse.min_code, shift = coarse.shift
    cdef ScalarAccumulator acc
    if shift == 0:
        scan_single_codes(search, coarse, part, missing)
        return
    for i in range(coarse.size + 1):
        edges.weights[i], edges.sums[i], edges.n_rows[i] = part.weight, part.sum_y, <int>part.n_rows
        coarse.abs_residuals[i] = coarse.bins[i].abs_residuals
        part.weight += coarse.bins[i].weight
        part.sum_y += coarse.bins[i].sum_y
        part.n_rows += coarse.bins[i].n_rows
    begin_scan(search, &acc)
    raise_to_best_edge(&acc, &search.limits, edges, coarse.size)
    if not kernels.mark_promising_bins(coarse, search.stats, acc.min_proxy):
        return
    coarse.may_win[coarse.size] = False
    for i in range(n_rows):
        entries[n] = make_entry(codes[i], i)
        n += coarse.may_win[(codes[i] - min_code) >> shift]
    entries = sort_in_range(entries, scratch + (n_rows + 1) // 2, n, min_code, coarse.max_code)
    scan_promising_bins(search, &acc, coarse, entries, n, missing)


cdef inline void scan_single_codes(
    SplitSearch* search, const CoarseHistogram* coarse, CoarseBin part, Side missing
) noexcept nogil:
    """With one code per bin the histogram is exact, and nothing needs sorting."""
    cdef GainBuffer* buffer = search.buffer
    cdef Py_ssize_t i, n = 0
    cdef ScalarAccumulator acc
    begin_scan(search, &acc)
    acc.weight, acc.sum_y = part.weight, part.sum_y
    for i in range(coarse.size):
        acc.weight += coarse.bins[i].weight
        acc.sum_y += coarse.bins[i].sum_y
        part.n_rows += coarse.bins[i].n_rows
        store_threshold(buffer, n, &acc, <int>part.n_rows, coarse.min_code + i)
        n += coarse.bins[i].n_rows > 0
    flush_gain_buffer(search, acc, n - 1, missing)


cdef inline void raise_to_best_edge(
    ScalarAccumulator* acc, const SplitLimits* limits, GainBuffer* edges, Py_ssize_t n_bins
) noexcept nogil:
    """An edge between two bins is a valid threshold, so the best one gains at least as much."""
    cdef double min_proxy = acc.min_proxy, weight = edges.weights[0], sum_y = edges.sums[0]
    cdef Py_ssize_t i, n_rows = acc.stats.n_rows
    cdef int64_t best
    if n_bins == 1:
        return
    edges.weights[0], edges.sums[0] = edges.weights[1], edges.sums[1]  # edge 0 is no threshold
    best = kernels.compute_scalar_proxies(edges, n_bins, acc.total)
    edges.weights[0], edges.sums[0] = weight, sum_y
    if best < double_to_bits(max(min_proxy, 0.0)):
        return
    if not is_unconstrained(limits):
        best = 0
        for i in range(1, n_bins):
            if min(edges.n_rows[i], n_rows - edges.n_rows[i]) >= limits.min_rows and (
                min(edges.weights[i], acc.total.weight - edges.weights[i]) >= limits.min_weight
            ):
                best = max(best, edges.proxies[i])
    if best:
        i = index_of_proxy(best)
        acc.weight, acc.sum_y = edges.weights[i], edges.sums[i]
        set_gain_to_beat(acc, compute_gain(acc) - 2 * acc.stats.total_impurity / MAX_SCORE)
        acc.min_proxy = max(acc.min_proxy, min_proxy)


cdef inline void scan_promising_bins(
    SplitSearch* search, ScalarAccumulator* acc, const CoarseHistogram* coarse,
    const SortedEntry* entries, Py_ssize_t n, Side missing,
) noexcept nogil:
    """A threshold next to a skipped bin gets the wrong neighbouring code, but it cannot win."""
    cdef const GainBuffer* edges = &coarse.edges
    cdef Py_ssize_t i, bin, current = -1, n_part = 0, n_buffered = 0
    cdef Py_ssize_t n_prefetched = n - PREFETCH_DISTANCE
    cdef uint32_t code, next_code = 0
    if search.stats.n_rows <= MAX_CACHED_ROWS:
        n_prefetched = 0
    for i in range(n - 1):
        if i < n_prefetched:
            prefetch(acc.weighted_y + position_of(entries[i + PREFETCH_DISTANCE]))
            if acc.weights != NULL:
                prefetch(acc.weights + position_of(entries[i + PREFETCH_DISTANCE]))
        code, next_code = code_of(entries[i]), code_of(entries[i + 1])
        bin = (code - coarse.min_code) >> coarse.shift
        if bin != current:
            current, n_part = bin, edges.n_rows[bin]
            acc.weight, acc.sum_y = edges.weights[bin], edges.sums[bin]
        add_row(acc, position_of(entries[i]), 1)
        n_part += 1
        store_threshold(search.buffer, n_buffered, acc, n_part, code)
        n_buffered += code != next_code
        if n_buffered == FLUSH_SIZE or i == n - 2:
            search.buffer.codes[n_buffered] = next_code
            acc.min_proxy, n_buffered = flush_gain_buffer(search, acc[0], n_buffered, missing), 0


cdef uint32_t max_below(uint32_t limit, const uint32_t* codes, Py_ssize_t n) noexcept nogil:
    cdef uint32_t highest = 0
    cdef Py_ssize_t i
    for i in range(n):
        highest = max(highest, codes[i] & -<uint32_t>(codes[i] < limit))
    return highest


cdef void replace_code(uint32_t old, uint32_t new, uint32_t* codes, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        codes[i] = new if codes[i] == old else codes[i]
