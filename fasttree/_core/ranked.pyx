"""Search a column that has not been sorted for this node."""

from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memset

from .contest cimport LEFT, RIGHT, UNLEARNT, Cut, Limits, Side, contest_aim, contest_offer
from .cpu cimport kernels
from .criteria cimport PERFECT, bits_of
from .ledger cimport MOST_CUTS, Ledger, place_of
from .pages cimport PAGE, settle_page, write_cut
from .platform cimport bit_length, prefetch
from .ranges cimport Range
from .sorting cimport (
    MOST_TO_COUNT_LOWER, WIDEST_TO_COUNT_LOWER, code_of, make_entry, position_of, sort_entries,
)
from .sweeps cimport PairSweep, sweep_aim, sweep_gain, sweep_row, sweep_start
from .table cimport NO_CODE
from .thresholds cimport MOST_CACHED_ROWS

cdef enum:
    FEWEST_TO_SPREAD = 6
    SPREAD_BITS = 11
    MOST_IN_A_SLOT = 48
    LOG_ROWS_PER_RANGE = 3
    ROWS_AHEAD = 32


cdef Entry* sort_spread(
    Entry* entries, Entry* spare, Py_ssize_t n, uint32_t lowest, uint32_t highest
) noexcept nogil:
    cdef int width = highest - lowest
    if FEWEST_TO_SPREAD <= n <= MOST_TO_COUNT_LOWER and width < WIDEST_TO_COUNT_LOWER:
        kernels.sort_by_counting_lower(entries, spare, n, lowest)
        return spare
    return sort_into_slots(entries, spare, n, lowest, highest)


cdef Entry* sort_into_slots(
    Entry* entries, Entry* spare, Py_ssize_t n, uint32_t lowest, uint32_t highest
) noexcept nogil:
    """Few entries over many codes: one pass puts each near its place, and insertion ends it."""
    cdef int slot_bits = bit_length(n) + 1
    cdef int shift = max(bit_length(highest - lowest) - slot_bits, 0)
    cdef Py_ssize_t i, j, slot, n_slots = ((highest - lowest) >> shift) + 1
    cdef uint16_t[1 << SPREAD_BITS] cursors
    cdef uint16_t count, start = 0, most = MOST_IN_A_SLOT + 1
    cdef Entry entry
    if FEWEST_TO_SPREAD <= n and slot_bits <= SPREAD_BITS:
        memset(cursors, 0, n_slots * sizeof(uint16_t))
        for i in range(n):
            cursors[(code_of(entries[i]) - lowest) >> shift] += 1
        most = 0
        for slot in range(n_slots):
            count, cursors[slot] = cursors[slot], start
            start += count
            most = max(most, count)
        most *= shift > 0
    if most > MOST_IN_A_SLOT:
        sort_entries(entries, spare, n, bit_length(lowest ^ highest))
        return entries
    for i in range(n):
        slot = (code_of(entries[i]) - lowest) >> shift
        spare[cursors[slot]] = entries[i]
        cursors[slot] += 1
    if shift == 0:
        return spare
    entries[0] = spare[0]
    for i in range(1, n):
        entry, j = min(spare[i], entries[i - 1]), i - 1  # one step without a branch is often enough
        entries[i] = max(spare[i], entries[i - 1])
        while j and entries[j - 1] > entry:
            entries[j] = entries[j - 1]
            j -= 1
        entries[j] = entry
    return entries


cdef void scan_ranges(
    Contest* contest, Ranges* ranges, uint32_t missing_code, Entry* entries, Entry* spare
) noexcept nogil:
    cdef Py_ssize_t n_rows = contest.sample.n_rows
    cdef uint32_t* codes = <uint32_t*>spare
    cdef bint has_missing = ranges.highest == missing_code
    cdef Range missing
    cdef PairSweep sweep
    if has_missing:
        ranges.highest = highest_below(missing_code, codes, n_rows)
    lay_out(ranges, n_rows)
    if has_missing:
        replace(missing_code, ranges.lowest + (ranges.size << ranges.shift), codes, n_rows)
    kernels.add_up(ranges, contest.sample, codes)
    missing = ranges.sums[ranges.size]
    if has_missing:
        sweep_start(&sweep, contest.sample, contest.scratch)
        sweep.weight, sweep.amount = missing.weight, missing.amount
        contest_offer(contest, &sweep, <Py_ssize_t>missing.n_rows, Cut(NO_CODE - 1, NO_CODE, RIGHT))
        search_ranges(contest, ranges, missing, LEFT, entries, spare)
    search_ranges(
        contest, ranges, Range(0, 0, 0, 0), RIGHT if has_missing else UNLEARNT, entries, spare
    )
    memset(ranges.sums, 0, (ranges.size + 1) * sizeof(Range))


cdef inline void lay_out(Ranges* ranges, Py_ssize_t n_rows) noexcept nogil:
    cdef int bits = min(bit_length(n_rows) - LOG_ROWS_PER_RANGE, bit_length(MOST_CUTS) - 1)
    if ranges.highest - ranges.lowest < <size_t>min(n_rows, <Py_ssize_t>MOST_CUTS):
        bits = 32  # one code each
    ranges.shift = max(bit_length(ranges.highest - ranges.lowest) - bits, 0)
    ranges.size = ((ranges.highest - ranges.lowest) >> ranges.shift) + 1


cdef void search_ranges(
    Contest* contest, Ranges* ranges, Range start, Side missing, Entry* entries, Entry* spare
) noexcept nogil:
    """Sweep from `start`: with the missing rows, or without them."""
    cdef const uint32_t* codes = <uint32_t*>spare
    cdef Ledger* edges = contest.edges
    cdef Py_ssize_t i, n_open = 0, n_rows = contest.sample.n_rows
    cdef uint32_t lowest = ranges.lowest, shift = ranges.shift
    cdef PairSweep sweep
    cdef Entry* in_order
    if shift == 0:
        sweep_single_codes(contest, ranges, start, missing)
        return
    for i in range(ranges.size + 1):
        edges.weights[i], edges.amounts[i] = start.weight, start.amount
        edges.n_rows[i], ranges.swings[i] = <int>start.n_rows, ranges.sums[i].swing
        start.weight += ranges.sums[i].weight
        start.amount += ranges.sums[i].amount
        start.n_rows += ranges.sums[i].n_rows
    sweep_start(&sweep, contest.sample, contest.scratch)
    contest_aim(contest, &sweep)
    aim_at_best_edge(&sweep, contest.limits, edges, ranges.size)
    if not kernels.open_ranges(ranges, edges, contest.sample, sweep.bar):
        return
    ranges.is_open[ranges.size] = False
    for i in range(n_rows):
        entries[n_open] = make_entry(codes[i], i)
        n_open += ranges.is_open[(codes[i] - lowest) >> shift]
    in_order = sort_spread(entries, spare + (n_rows + 1) // 2, n_open, lowest, ranges.highest)
    sweep_open_ranges(contest, &sweep, ranges, in_order, n_open, missing)


cdef inline void sweep_single_codes(
    Contest* contest, const Ranges* ranges, Range start, Side missing
) noexcept nogil:
    cdef Ledger* ledger = contest.ledger
    cdef Py_ssize_t i, n = 0
    cdef PairSweep sweep
    sweep_start(&sweep, contest.sample, contest.scratch)
    contest_aim(contest, &sweep)
    sweep.weight, sweep.amount = start.weight, start.amount
    for i in range(ranges.size):
        sweep.weight += ranges.sums[i].weight
        sweep.amount += ranges.sums[i].amount
        start.n_rows += ranges.sums[i].n_rows
        write_cut(ledger, n, &sweep, <int>start.n_rows, ranges.lowest + i)
        n += ranges.sums[i].n_rows > 0
    settle_page(contest, sweep, n - 1, missing)


cdef inline void aim_at_best_edge(
    PairSweep* sweep, Limits limits, Ledger* edges, Py_ssize_t n_ranges
) noexcept nogil:
    """A cut between two ranges is a real split, so the best threshold gains at least as much."""
    cdef double bar = sweep.bar, weight = edges.weights[0], amount = edges.amounts[0]
    cdef Py_ssize_t i, n_rows = sweep.sample.n_rows
    cdef int64_t best
    if n_ranges == 1:
        return
    edges.weights[0], edges.amounts[0] = edges.weights[1], edges.amounts[1]  # it is not a cut
    best = kernels.rate_pairs(edges, n_ranges, sweep.total)
    edges.weights[0], edges.amounts[0] = weight, amount
    if best < bits_of(max(bar, 0.0)):
        return
    if limits.fewest_rows > 1 or limits.least_weight > 0:
        best = 0
        for i in range(1, n_ranges):
            if min(edges.n_rows[i], n_rows - edges.n_rows[i]) >= limits.fewest_rows and (
                min(edges.weights[i], sweep.total.weight - edges.weights[i]) >= limits.least_weight
            ):
                best = max(best, edges.rates[i])
    if best:
        sweep.weight, sweep.amount = edges.weights[place_of(best)], edges.amounts[place_of(best)]
        sweep_aim(sweep, sweep_gain(sweep) - 2 * sweep.sample.mass / PERFECT)
        sweep.bar = max(sweep.bar, bar)


cdef inline void sweep_open_ranges(
    Contest* contest, PairSweep* sweep, const Ranges* ranges, const Entry* entries, Py_ssize_t n,
    Side missing,
) noexcept nogil:
    """A cut next to a closed range has the wrong neighbour here, but it cannot win."""
    cdef const Ledger* edges = contest.edges
    cdef Py_ssize_t i, place, current = -1, n_swept = 0, n_cuts = 0
    cdef uint32_t code, following = 0
    cdef Py_ssize_t n_fetched = n - ROWS_AHEAD if contest.sample.n_rows > MOST_CACHED_ROWS else 0
    for i in range(n - 1):
        if i < n_fetched:
            prefetch(sweep.amounts + position_of(entries[i + ROWS_AHEAD]))
            if sweep.weights != NULL:
                prefetch(sweep.weights + position_of(entries[i + ROWS_AHEAD]))
        code, following = code_of(entries[i]), code_of(entries[i + 1])
        place = (code - ranges.lowest) >> ranges.shift
        if place != current:
            current, n_swept = place, edges.n_rows[place]
            sweep.weight, sweep.amount = edges.weights[place], edges.amounts[place]
        sweep_row(sweep, position_of(entries[i]), 1)
        n_swept += 1
        write_cut(contest.ledger, n_cuts, sweep, n_swept, code)
        n_cuts += code != following
        if n_cuts == PAGE or i == n - 2:
            contest.ledger.codes[n_cuts] = following
            sweep.bar, n_cuts = settle_page(contest, sweep[0], n_cuts, missing), 0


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
