"""Try one random split on each feature."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from ..base.radix_sort cimport code_of, make_entry
from ..base.random cimport uniform_double
from ..data.encoded_table cimport BYTE_CODES, NO_CODE, PRESORTED, index_of_code
from ..data.matrix cimport INT64, UINT64, ExactValue, exact_at, exceeds
from ..data.midpoints cimport threshold_between
from .accumulator cimport (
    Accumulator, Bin, ClassAccumulator, MedianAccumulator, OutputAccumulator, ScalarAccumulator,
    add_bin, reset_accumulator, sweep_forget,
)
from .best_split cimport LEFT, RIGHT, UNLEARNT, Cut, Side, contest_aim, contest_offer
from .criteria cimport PERFECT
from .feature_strategy cimport scan_feature
from .gain_buffer_scan cimport PagedSweep
from .histogram_scan cimport finish_batch
from .kernels cimport kernels
from .node_stats cimport MULTICLASS, MULTIOUTPUT, SCALAR, NodeStats
from .random_split_kernel cimport (
    TICKETS, Lottery, Outcomes, goes_left, read_column, sends_missing_left, threshold_within,
    ticket_for,
)
from .scan_items cimport count_known
from .workspace cimport enter

cdef enum:
    FEWEST_ROWS_TO_COUNT = 128  # from here on, counting categories is quicker than a lottery
    WIDE_STEPS = 1 << 30  # between two integers that doubles cannot hold


cdef void scan_tickets(
    Scanner* scanner, ColumnSlice** drawn, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef Lottery* lottery = scanner.lottery
    cdef Py_ssize_t[TICKETS] turns
    cdef Py_ssize_t draw_index, n = 0
    cdef bint is_large = scanner.search.stats.n_rows >= FEWEST_ROWS_TO_COUNT
    for draw_index in range(first, stop):
        lottery.columns[n] = &scanner.columns[drawn[draw_index].feature]
        lottery.tickets[n], turns[n] = ticket_for(scanner.search.seed, drawn[draw_index].feature), draw_index
        if lottery.columns[n].layout == PRESORTED or (is_large & lottery.columns[n].view.categorical):
            scan_feature(scanner, drawn, draw_index)
        else:
            n += 1
    finish_batch(scanner, drawn)
    if n == 0:
        return
    lottery.n_columns = n
    kernels.hold_lottery(lottery, scanner.search.stats)
    if scanner.search.stats.kind == SCALAR:
        offer_winners(<ScalarAccumulator*>NULL, scanner, drawn, turns)
    else:
        offer_winners(<ClassAccumulator*>NULL, scanner, drawn, turns)


cdef inline void offer_winners(
    PagedSweep* kind, Scanner* scanner, ColumnSlice** drawn, const Py_ssize_t* turns
) noexcept nogil:
    """The highest rate first, since it usually rules the others out."""
    cdef Lottery* lottery = scanner.lottery
    cdef double* rates = lottery.outcomes.rates
    cdef Py_ssize_t i, best
    cdef double highest, slack
    cdef PagedSweep acc
    acc.stats, acc.bar = scanner.search.stats, 0
    slack = 2 * acc.stats.total_impurity / PERFECT
    if PagedSweep is ScalarAccumulator:
        slack *= acc.stats.bound_scale
    while True:
        best, highest = 0, rates[0]
        for i in range(1, lottery.n_columns):
            best, highest = i if rates[i] > highest else best, max(highest, rates[i])
        if highest < 0:
            return
        rates[best] = -1
        enter(scanner, drawn[turns[best]], turns[best])
        contest_aim(&scanner.search, &acc)
        if highest < acc.bar - slack:
            return
        if highest < acc.bar:
            continue
        if lottery.columns[best].view.categorical:  # the judge names the categories
            scan_feature(scanner, drawn, turns[best])
            finish_batch(scanner, drawn)
        else:
            offer_outcome(scanner, best)


cdef inline void offer_outcome(Scanner* scanner, Py_ssize_t place) noexcept nogil:
    cdef SplitSearch* search = &scanner.search
    cdef const NodeStats* stats = search.stats
    cdef const Lottery* lottery = scanner.lottery
    cdef const Outcomes* outcomes = &lottery.outcomes
    cdef ExactValue threshold = ExactValue(outcomes.thresholds[place], 0)
    cdef Cut cut = Cut(0, 0, LEFT if outcomes.missing_left[place] else RIGHT)
    cdef Bin left = Bin(0, <int>outcomes.n_rows[place], scanner.sums, scanner.entries)
    cdef Py_ssize_t lane
    if outcomes.n_missing[place] == 0:
        cut.missing = UNLEARNT
    if stats.kind == SCALAR:
        left.sums[0], left.sums[1] = outcomes.weights[place], outcomes.weighted_y[place]
    elif stats.kind == MULTICLASS:
        for lane in range(stats.n_sums):
            left.sums[lane] = lottery.classes[TICKETS * lane + place]
    else:
        left.sums, left.n_rows = NULL, list_left(stats, lottery, place, scanner.entries)
    if offer_groups(search, &left, 1, cut, threshold) and lottery.columns[place].layout == BYTE_CODES:
        search.best.cut = as_codes(lottery.columns[place], cut, threshold.nearest)


cdef Py_ssize_t list_left(
    const NodeStats* stats, const Lottery* lottery, Py_ssize_t place, SortedEntry* entries
) noexcept nogil:
    """Count them again, since the values are read again."""
    cdef Py_ssize_t i, n = 0
    cdef double value
    for i in range(stats.n_rows):
        read_column(lottery.columns[place], 0, stats.rows + i, 1, 1, &value)
        entries[n] = make_entry(0, i)
        n += goes_left(
            value, lottery.outcomes.thresholds[place], lottery.outcomes.missing_left[place]
        )
    return n


cdef inline Cut as_codes(const EncodedColumn* column, Cut cut, double threshold) noexcept nogil:
    cdef uint32_t half, n = column.length - (column.missing_code != NO_CODE)
    while n > 1:
        half = n >> 1
        cut.low += half if column.values[cut.low + half] <= threshold else 0
        n -= half
    return cut


cdef void scan_entries_at_random(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    """Sweep the side that does not have the common value."""
    cdef uint64_t ticket = ticket_for(search.seed, search.feature)
    cdef Py_ssize_t n_known = count_known(entries, n, column), n_left = n_known
    cdef uint32_t common = column.common_code, lowest = NO_CODE, highest = 0
    cdef ExactValue threshold = ExactValue(INFINITY, 0)
    cdef Cut cut = Cut(0, 0, UNLEARNT if n_known == n else RIGHT)
    cdef Side swept = LEFT
    cdef Bin[2] groups
    if n < search.stats.n_rows:
        lowest = highest = common
    if n_known:
        lowest = min(lowest, code_of(entries[0]))
        highest = max(highest, code_of(entries[n_known - 1]))
    if lowest < highest:
        threshold = draw_threshold(column, lowest, highest, ticket)
        n_left = count_within(column, entries, n_known, threshold)
        if n_known < n and sends_missing_left(ticket):
            cut.missing = LEFT
    elif lowest > highest or n_known == n:
        return
    cut.low = code_of(entries[n_left - 1]) if n_left else 0
    groups[0] = Bin(0, n_left, NULL, entries)
    if n < search.stats.n_rows and not exceeds(value_of(column, common), threshold):
        cut.low, swept, search.trend = max(cut.low, common), RIGHT, -search.trend
        groups[0] = Bin(0, n_known - n_left, NULL, entries + n_left)
    groups[1] = Bin(0, n - n_known, NULL, entries + n_known)
    offer_groups(search, groups, 1 + (cut.missing == swept), cut, threshold)


cdef inline ExactValue value_of(const EncodedColumn* column, uint32_t code) noexcept nogil:
    return exact_at(&column.view, index_of_code(column, code))


cdef inline ExactValue draw_threshold(
    const EncodedColumn* column, uint32_t lowest, uint32_t highest, uint64_t ticket
) noexcept nogil:
    cdef double low = value_of(column, lowest).nearest, high = value_of(column, highest).nearest
    if (column.view.dtype == INT64 or column.view.dtype == UINT64) and max(-low, high) >= 2.0 ** 53:
        return threshold_between(column, lowest, highest, ticket >> 34, WIDE_STEPS)
    return ExactValue(threshold_within(low, high, uniform_double(ticket)), 0)


cdef inline Py_ssize_t count_within(
    const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n, ExactValue threshold
) noexcept nogil:
    cdef Py_ssize_t middle, n_within = 0
    while n_within < n:
        middle = (n_within + n) >> 1
        if exceeds(value_of(column, code_of(entries[middle])), threshold):
            n = middle
        else:
            n_within = middle + 1
    return n_within


cdef inline bint offer_groups(
    SplitSearch* search, const Bin* groups, Py_ssize_t n, Cut cut, ExactValue threshold
) noexcept nogil:
    """Offer these rows against the rest, and say if they have taken the lead."""
    if search.stats.kind == SCALAR:
        sweep_and_offer(<ScalarAccumulator*>NULL, search, groups, n, cut)
    elif search.stats.kind == MULTICLASS:
        sweep_and_offer(<ClassAccumulator*>NULL, search, groups, n, cut)
    elif search.stats.kind == MULTIOUTPUT:
        sweep_and_offer(<OutputAccumulator*>NULL, search, groups, n, cut)
    else:
        sweep_and_offer(<MedianAccumulator*>NULL, search, groups, n, cut)
    if search.best.draw_index == search.draw_index and search.best.score >= 0:
        search.best.threshold = threshold
        return True
    return False


cdef inline void sweep_and_offer(
    Accumulator* kind, SplitSearch* search, const Bin* groups, Py_ssize_t n, Cut cut
) noexcept nogil:
    cdef Accumulator acc
    cdef Py_ssize_t i, n_swept = 0
    reset_accumulator(&acc, search.stats, search.scratch)
    for i in range(n):
        add_bin(&acc, groups + i, 1)
        n_swept += groups[i].n_rows
    contest_offer(search, &acc, n_swept, cut)
    for i in range(n):
        sweep_forget(&acc, groups[i].entries, groups[i].n_rows)
