"""Search a column that has not been sorted for this node."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from ..base.fast_math cimport bits_of_double
from ..base.platform cimport bit_length, prefetch
from ..base.radix_sort cimport code_of, make_entry, position_of, sort_in_range
from ..data.encoded_table cimport NO_CODE
from .accumulator cimport (
    ScalarAccumulator, add_row, reset_accumulator, set_gain_to_beat, sweep_gain,
)
from .best_split cimport LEFT, RIGHT, UNLEARNT, Cut, Side, SplitLimits, contest_aim, contest_offer
from .bounded_scan_kernel cimport Range
from .criteria cimport PERFECT
from .gain_buffer cimport MOST_CUTS, Ledger, place_of
from .gain_buffer_scan cimport PAGE, settle_page, write_cut
from .kernels cimport kernels
from .numeric cimport MOST_CACHED_ROWS

cdef enum:
    LOG_ROWS_PER_RANGE = 3
    ROWS_AHEAD = 32


cdef void scan_ranges(
    SplitSearch* search, Ranges* ranges, uint32_t missing_code, SortedEntry* entries, SortedEntry* spare
) noexcept nogil:
    cdef Py_ssize_t n_rows = search.stats.n_rows
    cdef uint32_t* codes = <uint32_t*>spare
    cdef bint has_missing = ranges.highest == missing_code
    cdef Range missing
    cdef ScalarAccumulator acc
    if has_missing:
        ranges.highest = highest_below(missing_code, codes, n_rows)
    lay_out(ranges, n_rows)
    if has_missing:
        replace(missing_code, ranges.lowest + (ranges.size << ranges.shift), codes, n_rows)
    kernels.add_up(ranges, search.stats, codes)
    missing = ranges.sums[ranges.size]
    if has_missing:
        reset_accumulator(&acc, search.stats, search.scratch)
        acc.weight, acc.sum_y = missing.weight, missing.sum_y
        contest_offer(search, &acc, <Py_ssize_t>missing.n_rows, Cut(NO_CODE - 1, NO_CODE, RIGHT))
        search_ranges(search, ranges, missing, LEFT, entries, spare)
    search_ranges(
        search, ranges, Range(0, 0, 0, 0), RIGHT if has_missing else UNLEARNT, entries, spare
    )
    memset(ranges.sums, 0, (ranges.size + 1) * sizeof(Range))


cdef inline void lay_out(Ranges* ranges, Py_ssize_t n_rows) noexcept nogil:
    cdef int bits = min(bit_length(n_rows) - LOG_ROWS_PER_RANGE, bit_length(MOST_CUTS) - 1)
    if ranges.highest - ranges.lowest < <size_t>min(n_rows, <Py_ssize_t>MOST_CUTS):
        bits = 32  # one code each
    ranges.shift = max(bit_length(ranges.highest - ranges.lowest) - bits, 0)
    ranges.size = ((ranges.highest - ranges.lowest) >> ranges.shift) + 1


cdef void search_ranges(
    SplitSearch* search, Ranges* ranges, Range start, Side missing, SortedEntry* entries, SortedEntry* spare
) noexcept nogil:
    """Sweep from `start`: with the missing rows, or without them."""
    cdef const uint32_t* codes = <uint32_t*>spare
    cdef Ledger* edges = search.edges
    cdef Py_ssize_t i, n_open = 0, n_rows = search.stats.n_rows
    cdef uint32_t lowest = ranges.lowest, shift = ranges.shift
    cdef ScalarAccumulator acc
    cdef SortedEntry* in_order
    if shift == 0:
        sweep_single_codes(search, ranges, start, missing)
        return
    for i in range(ranges.size + 1):
        edges.weights[i], edges.weighted_y[i] = start.weight, start.sum_y
        edges.n_rows[i], ranges.swings[i] = <int>start.n_rows, ranges.sums[i].swing
        start.weight += ranges.sums[i].weight
        start.sum_y += ranges.sums[i].sum_y
        start.n_rows += ranges.sums[i].n_rows
    reset_accumulator(&acc, search.stats, search.scratch)
    contest_aim(search, &acc)
    aim_at_best_edge(&acc, search.limits, edges, ranges.size)
    if not kernels.open_ranges(ranges, edges, search.stats, acc.bar):
        return
    ranges.is_open[ranges.size] = False
    for i in range(n_rows):
        entries[n_open] = make_entry(codes[i], i)
        n_open += ranges.is_open[(codes[i] - lowest) >> shift]
    in_order = sort_in_range(entries, spare + (n_rows + 1) // 2, n_open, lowest, ranges.highest)
    sweep_open_ranges(search, &acc, ranges, in_order, n_open, missing)


cdef inline void sweep_single_codes(
    SplitSearch* search, const Ranges* ranges, Range start, Side missing
) noexcept nogil:
    cdef Ledger* ledger = search.ledger
    cdef Py_ssize_t i, n = 0
    cdef ScalarAccumulator acc
    reset_accumulator(&acc, search.stats, search.scratch)
    contest_aim(search, &acc)
    acc.weight, acc.sum_y = start.weight, start.sum_y
    for i in range(ranges.size):
        acc.weight += ranges.sums[i].weight
        acc.sum_y += ranges.sums[i].sum_y
        start.n_rows += ranges.sums[i].n_rows
        write_cut(ledger, n, &acc, <int>start.n_rows, ranges.lowest + i)
        n += ranges.sums[i].n_rows > 0
    settle_page(search, acc, n - 1, missing)


cdef inline void aim_at_best_edge(
    ScalarAccumulator* acc, SplitLimits limits, Ledger* edges, Py_ssize_t n_ranges
) noexcept nogil:
    """A cut between two ranges is a real split, so the best threshold gains at least as much."""
    cdef double bar = acc.bar, weight = edges.weights[0], sum_y = edges.weighted_y[0]
    cdef Py_ssize_t i, n_rows = acc.stats.n_rows
    cdef int64_t best
    if n_ranges == 1:
        return
    edges.weights[0], edges.weighted_y[0] = edges.weights[1], edges.weighted_y[1]  # it is not a cut
    best = kernels.rate_pairs(edges, n_ranges, acc.total)
    edges.weights[0], edges.weighted_y[0] = weight, sum_y
    if best < bits_of_double(max(bar, 0.0)):
        return
    if limits.fewest_rows > 1 or limits.least_weight > 0:
        best = 0
        for i in range(1, n_ranges):
            if min(edges.n_rows[i], n_rows - edges.n_rows[i]) >= limits.fewest_rows and (
                min(edges.weights[i], acc.total.weight - edges.weights[i]) >= limits.least_weight
            ):
                best = max(best, edges.rates[i])
    if best:
        acc.weight, acc.sum_y = edges.weights[place_of(best)], edges.weighted_y[place_of(best)]
        set_gain_to_beat(acc, sweep_gain(acc) - 2 * acc.stats.total_impurity / PERFECT)
        acc.bar = max(acc.bar, bar)


cdef inline void sweep_open_ranges(
    SplitSearch* search, ScalarAccumulator* acc, const Ranges* ranges, const SortedEntry* entries, Py_ssize_t n,
    Side missing,
) noexcept nogil:
    """A cut next to a closed range has the wrong neighbour here, but it cannot win."""
    cdef const Ledger* edges = search.edges
    cdef Py_ssize_t i, place, current = -1, n_swept = 0, n_cuts = 0
    cdef uint32_t code, following = 0
    cdef Py_ssize_t n_fetched = n - ROWS_AHEAD if search.stats.n_rows > MOST_CACHED_ROWS else 0
    for i in range(n - 1):
        if i < n_fetched:
            prefetch(acc.weighted_y + position_of(entries[i + ROWS_AHEAD]))
            if acc.weights != NULL:
                prefetch(acc.weights + position_of(entries[i + ROWS_AHEAD]))
        code, following = code_of(entries[i]), code_of(entries[i + 1])
        place = (code - ranges.lowest) >> ranges.shift
        if place != current:
            current, n_swept = place, edges.n_rows[place]
            acc.weight, acc.sum_y = edges.weights[place], edges.weighted_y[place]
        add_row(acc, position_of(entries[i]), 1)
        n_swept += 1
        write_cut(search.ledger, n_cuts, acc, n_swept, code)
        n_cuts += code != following
        if n_cuts == PAGE or i == n - 2:
            search.ledger.codes[n_cuts] = following
            acc.bar, n_cuts = settle_page(search, acc[0], n_cuts, missing), 0


cdef uint32_t highest_below(uint32_t limit, const uint32_t* codes, Py_ssize_t n) noexcept nogil:
    cdef uint32_t highest = 0
    cdef Py_ssize_t i
    for i in range(n):
        highest = max(highest, codes[i] & -<uint32_t>(codes[i] < limit))
    return highest


cdef void replace(uint32_t old, uint32_t new, uint32_t* codes, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        codes[i] = new if codes[i] == old else codes[i]
