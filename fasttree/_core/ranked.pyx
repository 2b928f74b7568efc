"""Search a column that has not been sorted for this node."""

from libc.math cimport fabs
from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memset

from .contest cimport UNLEARNT, Cut, Limits, contest_aim, contest_offer
from .criteria cimport PERFECT, Sums, contrast, rest_of
from .platform cimport bit_length
from .sample cimport Sample, weight_at
from .sorting cimport code_of, position_of, sort_entries
from .sweeps cimport (
    PairSweep, sweep_aim, sweep_gain, sweep_may_reach, sweep_may_reach_between, sweep_row,
    sweep_start,
)

cdef enum:
    FEWEST_TO_SPREAD = 14
    SPREAD_BITS = 11
    MOST_IN_A_SLOT = 48
    LOG_ROWS_PER_RANGE = 3


cdef void sort_spread(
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
    if most > MOST_IN_A_SLOT:
        sort_entries(entries, spare, n, bit_length(lowest ^ highest))
        return
    for i in range(n):
        slot = (code_of(entries[i]) - lowest) >> shift
        spare[cursors[slot]] = entries[i]
        cursors[slot] += 1
    if shift == 0:
        memcpy(entries, spare, n * sizeof(Entry))
        return
    entries[0] = spare[0]
    for i in range(1, n):
        entry, j = min(spare[i], entries[i - 1]), i - 1  # one step without a branch is often enough
        entries[i] = max(spare[i], entries[i - 1])
        while j and entries[j - 1] > entry:
            entries[j] = entries[j - 1]
            j -= 1
        entries[j] = entry


cdef void scan_ranges(
    Contest* contest, Ranges* ranges, Entry* entries, Entry* spare, uint32_t lowest,
    uint32_t highest,
) noexcept nogil:
    cdef const Sample* sample = contest.sample
    cdef int range_bits = min(bit_length(sample.n_rows) - LOG_ROWS_PER_RANGE, <int>RANGE_BITS)
    cdef int shift = max(bit_length(highest - lowest) - range_bits, 0)
    cdef Py_ssize_t i, n_open = 0, n_ranges = ((highest - lowest) >> shift) + 1
    cdef Range* sums = ranges.sums  # of all the ranges before each, but for the swing
    cdef PairSweep sweep
    add_up(sample, entries, lowest, shift, sums, n_ranges)
    sweep_start(&sweep, sample, contest.scratch)
    contest_aim(contest, &sweep)
    aim_at_best_edge(&sweep, contest.limits, sums, n_ranges)
    for i in range(n_ranges):
        ranges.is_open[i] = sweep_may_reach_between(
            &sweep, Sums(sums[i].weight, sums[i].amount),
            Sums(sums[i + 1].weight, sums[i + 1].amount), sums[i + 1].swing,
        )
    for i in range(sample.n_rows):
        entries[n_open] = entries[i]
        n_open += ranges.is_open[(code_of(entries[n_open]) - lowest) >> shift]
    sort_spread(entries, spare, n_open, lowest, highest)
    sweep_open_ranges(contest, &sweep, entries, n_open, lowest, shift, sums)


cdef inline void add_up(
    const Sample* sample, const Entry* entries, uint32_t lowest, int shift, Range* sums,
    Py_ssize_t n_ranges,
) noexcept nogil:
    cdef double weight, amount, mean = sample.totals[0] / sample.weight
    cdef const double* weights = sample.weights
    cdef const double* amounts = sample.amounts
    cdef Range* here
    cdef Py_ssize_t i
    memset(sums, 0, (n_ranges + 1) * sizeof(Range))
    for i in range(sample.n_rows):
        weight, amount = weight_at(weights, i), amounts[i]
        here = sums + 1 + ((code_of(entries[i]) - lowest) >> shift)
        here.weight += weight
        here.amount += amount
        here.swing += fabs(amount - mean * weight)
        here.n_rows += 1
    for i in range(n_ranges):
        sums[i + 1].weight += sums[i].weight
        sums[i + 1].amount += sums[i].amount
        sums[i + 1].n_rows += sums[i].n_rows


cdef inline void aim_at_best_edge(
    PairSweep* sweep, Limits limits, const Range* sums, Py_ssize_t n_ranges
) noexcept nogil:
    """A cut between two ranges is a real split, so the best threshold gains at least as much."""
    cdef double ratio, best = sweep.bar, bar = sweep.bar, n_rows = sweep.sample.n_rows
    cdef Sums swept, rest
    cdef Py_ssize_t i
    for i in range(1, n_ranges):
        swept = Sums(sums[i].weight, sums[i].amount)
        rest = rest_of(sweep.total, swept)
        ratio = contrast(swept, rest) * contrast(swept, rest)
        if ratio > best * swept.weight * rest.weight and (
            min(sums[i].n_rows, n_rows - sums[i].n_rows) >= limits.fewest_rows
            and min(swept.weight, rest.weight) >= limits.least_weight
        ):
            best = ratio / (swept.weight * rest.weight)
            sweep.weight, sweep.amount = swept.weight, swept.amount
    if sweep.weight:
        sweep_aim(sweep, sweep_gain(sweep) - 2 * sweep.sample.mass / PERFECT)
        sweep.bar = max(sweep.bar, bar)


cdef inline void sweep_open_ranges(
    Contest* contest, PairSweep* sweep, const Entry* entries, Py_ssize_t n, uint32_t lowest,
    int shift, const Range* sums,
) noexcept nogil:
    """A cut next to a closed range cannot win, so only those between open rows are offered."""
    cdef Py_ssize_t i, place, current = -1, n_swept = 0
    cdef uint32_t code, following
    for i in range(n - 1):
        code, following = code_of(entries[i]), code_of(entries[i + 1])
        place = (code - lowest) >> shift
        if place != current:
            current, n_swept = place, <Py_ssize_t>sums[place].n_rows
            sweep.weight, sweep.amount = sums[place].weight, sums[place].amount
        sweep_row(sweep, position_of(entries[i]), 1)
        n_swept += 1
        if sweep_may_reach(sweep) and code != following:
            if sums[(following - lowest) >> shift].n_rows <= n_swept:
                contest_offer(contest, sweep, n_swept, Cut(code, following, UNLEARNT))
