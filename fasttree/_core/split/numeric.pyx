"""Numeric splits: a linear scan for the best threshold."""

from libc.math cimport fabs
from libc.stdint cimport uint32_t

from ..base.fast_paths cimport fast_paths
from ..base.platform cimport prefetch
from ..base.radix_sort cimport position_of
from ..data.encoded_table cimport NO_CODE
from .accumulator cimport (
    Accumulator, ClassAccumulator, MedianAccumulator, OutputAccumulator, clear_accumulator,
    may_beat, may_beat_between,
)
from .best_split cimport LEFT, NO_MISSING_SEEN, RIGHT, begin_scan, consider_bins
from .criteria cimport Sums
from .node_stats cimport MULTICLASS, MULTIOUTPUT, SCALAR, weight_at
from .scan_items cimport ScanItem, add_item, count_below, count_known, item_code

cdef enum:
    BLOCK = 16  # entries that are skipped at once
    MIN_ITEMS_TO_SKIP = 6 * BLOCK  # in a shorter scan too many attempts fail


cdef struct ScanRange:  # some non-missing items, with a candidate threshold after each
    Py_ssize_t first, count
    Py_ssize_t step  # 1 from the lowest item, -1 from the highest
    uint32_t next_code  # follows the last item


cdef void scan_entries(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    cdef bint has_common = n < search.stats.n_rows
    if search.stats.kind == SCALAR:
        scan_column(<ScalarAccumulator*>NULL, search, column, entries, n, has_common)
    elif search.stats.kind == MULTICLASS:
        scan_column(<ClassAccumulator*>NULL, search, column, entries, n, has_common)
    elif search.stats.kind == MULTIOUTPUT:
        scan_column(<OutputAccumulator*>NULL, search, column, entries, n, has_common)
    else:
        scan_column(<MedianAccumulator*>NULL, search, column, entries, n, has_common)


cdef void scan_bins(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil:
    if search.stats.kind == SCALAR:
        scan_column(<ScalarAccumulator*>NULL, search, column, bins, n, False)
    else:
        scan_column(<ClassAccumulator*>NULL, search, column, bins, n, False)


cdef inline void scan_column(
    Accumulator* kind, SplitSearch* search, const EncodedColumn* column, const ScanItem* items,
    Py_ssize_t n, bint has_common,
) noexcept nogil:
    """Each range is built in its call, so that the compiler specialises the scan for its step."""
    cdef Py_ssize_t n_known = count_known(items, n, column), n_below
    cdef uint32_t code = column.common_code if has_common else item_code(items + n_known - 1)
    if has_common:
        n_below = count_below(items, n_known, code)
        scan_missing_both_ways(kind, search, items, n_known, n, ScanRange(0, n_below, 1, code))
        search.monotonic_cst = -search.monotonic_cst  # from here on the part is the right side
        scan_missing_both_ways(
            kind, search, items, n_known, n, ScanRange(n_known - 1, n_known - n_below, -1, code)
        )
    else:
        scan_missing_both_ways(kind, search, items, n_known, n, ScanRange(0, n_known - 1, 1, code))
        search.monotonic_cst = -search.monotonic_cst
    if n_known < n:
        split_off_missing(kind, search, items + n_known, n - n_known)


cdef void split_off_missing(
    Accumulator* kind, SplitSearch* search, const ScanItem* items, Py_ssize_t n
) noexcept nogil:
    cdef Bin missing
    if ScanItem is SortedEntry:
        missing = Bin(0, n, NULL, items)
    else:
        missing = items[0]
    consider_bins(kind, search, &missing, 1, SplitPoint(NO_CODE - 1, NO_CODE, RIGHT))


cdef inline void scan_missing_both_ways(
    Accumulator* kind, SplitSearch* search, const ScanItem* items, Py_ssize_t n_known, Py_ssize_t n,
    ScanRange scan,
) noexcept nogil:
    """Scan with the missing values in the rest and then, if there are any, in the part."""
    cdef Side part = LEFT if scan.step == 1 else RIGHT, rest = RIGHT if scan.step == 1 else LEFT
    if scan.count == 0:
        return
    scan_thresholds(kind, search, items, n, n, scan, rest if n_known < n else NO_MISSING_SEEN)
    if n_known < n:
        scan_thresholds(kind, search, items, n_known, n, scan, part)


cdef inline void scan_thresholds(
    Accumulator* kind, SplitSearch* search, const ScanItem* items, Py_ssize_t first_missing,
    Py_ssize_t n, ScanRange scan, Side missing,
) noexcept nogil:
    """The part starts as `items[first_missing:n]`."""
    cdef Accumulator acc
    cdef const ScanItem* item = items + scan.first
    cdef Py_ssize_t i, stop, n_part = 0, remaining = scan.count, min_to_skip = scan.count + 1
    cdef uint32_t code, next_code
    if Accumulator is ScalarAccumulator and ScanItem is SortedEntry:
        if scan.count >= MIN_ITEMS_TO_SKIP and fast_paths.block_skipping:
            min_to_skip = BLOCK
    begin_scan(search, &acc)
    for i in range(first_missing, n):
        n_part += add_item(&acc, items + i)
    while remaining:
        if Accumulator is ScalarAccumulator and ScanItem is SortedEntry:
            while remaining >= min_to_skip and skip_block(&acc, item, scan.step):
                item += BLOCK * scan.step
                n_part += BLOCK
                remaining -= BLOCK
                if search.stats.n_rows > MAX_CACHED_ROWS and remaining >= 4 * BLOCK:
                    for i in range(3 * BLOCK, 4 * BLOCK):
                        prefetch(acc.weighted_y + position_of(item[i * scan.step]))
        stop = remaining - BLOCK if remaining >= min_to_skip else 0
        while remaining > stop:
            remaining -= 1
            n_part += add_item(&acc, item)
            if may_beat(&acc):
                code = item_code(item)
                next_code = item_code(item + scan.step) if remaining else scan.next_code
                if code != next_code:
                    consider_split(search, &acc, n_part, between(code, next_code, missing))
            item += scan.step
    if ScanItem is SortedEntry:
        clear_accumulator(&acc, items, n)


cdef inline SplitPoint between(uint32_t code, uint32_t next_code, Side missing) noexcept nogil:
    return SplitPoint(min(code, next_code), max(code, next_code), missing)


cdef inline bint skip_block(
    ScalarAccumulator* acc, const SortedEntry* entries, Py_ssize_t step
) noexcept nogil:
    """Add BLOCK entries at once, but only if no threshold after any of them could win."""
    cdef const double* weights = acc.weights
    cdef double mean = acc.total.sum_y / acc.total.weight, weighted_y, weight
    cdef double[2] sum_y = [0, 0], abs_residuals = [0, 0]
    cdef Sums end = Sums(acc.weight + BLOCK * (weights == NULL), 0)
    cdef Py_ssize_t i, lane, position
    for i in range(0, BLOCK, 2):
        for lane in range(2):
            position = position_of(entries[(i + lane) * step])
            weighted_y, weight = acc.weighted_y[position], weight_at(weights, position)
            sum_y[lane] += weighted_y
            abs_residuals[lane] += fabs(weighted_y - mean * weight)
            if weights != NULL:
                end.weight += weight
    end.sum_y = acc.sum_y + (sum_y[0] + sum_y[1])
    if may_beat_between(
        Sums(acc.weight, acc.sum_y), end, acc.total, abs_residuals[0] + abs_residuals[1],
        acc.stats.max_residual, acc.min_proxy,
    ):
        return False
    acc.weight, acc.sum_y = end.weight, end.sum_y
    return True
