"""Try one random split on each feature."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from .contest cimport LEFT, RIGHT, UNLEARNT, Cut, Side, contest_aim, contest_offer
from .counted cimport finish_batch
from .cpu cimport kernels
from .criteria cimport PERFECT
from .features cimport scan_feature
from .items cimport count_known
from .lottery cimport (
    TICKETS, Lottery, Outcomes, goes_left, read_column, sends_missing_left, threshold_within,
    ticket_for,
)
from .matrix cimport INT64, UINT64, Exact, exact_at, exceeds
from .midpoints cimport threshold_between
from .pages cimport PagedSweep
from .sample cimport CLASSES, OUTPUTS, PAIR, Sample
from .scanner cimport enter
from .seeds cimport as_share
from .sorting cimport code_of, make_entry
from .sweeps cimport (
    ClassSweep, Group, MedianSweep, OutputSweep, PairSweep, Sweep, sweep_forget, sweep_group,
    sweep_start,
)
from .table cimport COUNTED, LISTED, NO_CODE, index_of_code

cdef enum:
    FEWEST_ROWS_TO_COUNT = 128  # from here on, counting categories is quicker than a lottery
    WIDE_STEPS = 1 << 30  # between two integers that doubles cannot hold


cdef void scan_tickets(
    Scanner* scanner, Span** drawn, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef Lottery* lottery = scanner.lottery
    cdef Py_ssize_t[TICKETS] turns
    cdef Py_ssize_t turn, n = 0
    cdef bint is_large = scanner.contest.sample.n_rows >= FEWEST_ROWS_TO_COUNT
    for turn in range(first, stop):
        lottery.columns[n] = &scanner.columns[drawn[turn].feature]
        lottery.tickets[n], turns[n] = ticket_for(scanner.contest.seed, drawn[turn].feature), turn
        if lottery.columns[n].layout == LISTED or (is_large & lottery.columns[n].view.categorical):
            scan_feature(scanner, drawn, turn)
        else:
            n += 1
    finish_batch(scanner, drawn)
    if n == 0:
        return
    lottery.n_columns = n
    kernels.hold_lottery(lottery, scanner.contest.sample)
    if scanner.contest.sample.statistic == PAIR:
        offer_winners(<PairSweep*>NULL, scanner, drawn, turns)
    else:
        offer_winners(<ClassSweep*>NULL, scanner, drawn, turns)


cdef inline void offer_winners(
    PagedSweep* kind, Scanner* scanner, Span** drawn, const Py_ssize_t* turns
) noexcept nogil:
    """The highest rate first, since it usually rules the others out."""
    cdef Lottery* lottery = scanner.lottery
    cdef double* rates = lottery.outcomes.rates
    cdef Py_ssize_t i, best
    cdef double highest, slack
    cdef PagedSweep sweep
    sweep.sample, sweep.bar = scanner.contest.sample, 0
    slack = 2 * sweep.sample.mass / PERFECT
    if PagedSweep is PairSweep:
        slack *= sweep.sample.spread
    while True:
        best, highest = 0, rates[0]
        for i in range(1, lottery.n_columns):
            best, highest = i if rates[i] > highest else best, max(highest, rates[i])
        if highest < 0:
            return
        rates[best] = -1
        enter(scanner, drawn[turns[best]], turns[best])
        contest_aim(&scanner.contest, &sweep)
        if highest < sweep.bar - slack:
            return
        if highest < sweep.bar:
            continue
        if lottery.columns[best].view.categorical:  # the judge names the categories
            scan_feature(scanner, drawn, turns[best])
            finish_batch(scanner, drawn)
        else:
            offer_outcome(scanner, best)


cdef inline void offer_outcome(Scanner* scanner, Py_ssize_t place) noexcept nogil:
    cdef Contest* contest = &scanner.contest
    cdef const Sample* sample = contest.sample
    cdef const Lottery* lottery = scanner.lottery
    cdef const Outcomes* outcomes = &lottery.outcomes
    cdef Exact threshold = Exact(outcomes.thresholds[place], 0)
    cdef Cut cut = Cut(0, 0, LEFT if outcomes.missing_left[place] else RIGHT)
    cdef Group left = Group(0, <int>outcomes.n_rows[place], scanner.bucket, scanner.entries)
    cdef Py_ssize_t lane
    if outcomes.n_missing[place] == 0:
        cut.missing = UNLEARNT
    if sample.statistic == PAIR:
        left.bucket[0], left.bucket[1] = outcomes.weights[place], outcomes.amounts[place]
    elif sample.statistic == CLASSES:
        for lane in range(sample.n_lanes):
            left.bucket[lane] = lottery.classes[TICKETS * lane + place]
    else:
        left.bucket, left.n_rows = NULL, list_left(sample, lottery, place, scanner.entries)
    if offer_groups(contest, &left, 1, cut, threshold) and lottery.columns[place].layout == COUNTED:
        contest.best.cut = as_codes(lottery.columns[place], cut, threshold.nearest)


cdef Py_ssize_t list_left(
    const Sample* sample, const Lottery* lottery, Py_ssize_t place, Entry* entries
) noexcept nogil:
    """Count them again, since the values are read again."""
    cdef Py_ssize_t i, n = 0
    cdef double value
    for i in range(sample.n_rows):
        read_column(lottery.columns[place], 0, sample.rows + i, 1, 1, &value)
        entries[n] = make_entry(0, i)
        n += goes_left(
            value, lottery.outcomes.thresholds[place], lottery.outcomes.missing_left[place]
        )
    return n


cdef inline Cut as_codes(const Column* column, Cut cut, double threshold) noexcept nogil:
    cdef uint32_t half, n = column.length - (column.missing_code != NO_CODE)
    while n > 1:
        half = n >> 1
        cut.low += half if column.values[cut.low + half] <= threshold else 0
        n -= half
    return cut


cdef void scan_entries_at_random(
    Contest* contest, const Column* column, const Entry* entries, Py_ssize_t n
) noexcept nogil:
    """Sweep the side that does not have the common value."""
    cdef uint64_t ticket = ticket_for(contest.seed, contest.feature)
    cdef Py_ssize_t n_known = count_known(entries, n, column), n_left = n_known
    cdef uint32_t common = column.common_code, lowest = NO_CODE, highest = 0
    cdef Exact threshold = Exact(INFINITY, 0)
    cdef Cut cut = Cut(0, 0, UNLEARNT if n_known == n else RIGHT)
    cdef Side swept = LEFT
    cdef Group[2] groups
    if n < contest.sample.n_rows:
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
    groups[0] = Group(0, n_left, NULL, entries)
    if n < contest.sample.n_rows and not exceeds(value_of(column, common), threshold):
        cut.low, swept, contest.trend = max(cut.low, common), RIGHT, -contest.trend
        groups[0] = Group(0, n_known - n_left, NULL, entries + n_left)
    groups[1] = Group(0, n - n_known, NULL, entries + n_known)
    offer_groups(contest, groups, 1 + (cut.missing == swept), cut, threshold)


cdef inline Exact value_of(const Column* column, uint32_t code) noexcept nogil:
    return exact_at(&column.view, index_of_code(column, code))


cdef inline Exact draw_threshold(
    const Column* column, uint32_t lowest, uint32_t highest, uint64_t ticket
) noexcept nogil:
    cdef double low = value_of(column, lowest).nearest, high = value_of(column, highest).nearest
    if (column.view.dtype == INT64 or column.view.dtype == UINT64) and max(-low, high) >= 2.0 ** 53:
        return threshold_between(column, lowest, highest, ticket >> 34, WIDE_STEPS)
    return Exact(threshold_within(low, high, as_share(ticket)), 0)


cdef inline Py_ssize_t count_within(
    const Column* column, const Entry* entries, Py_ssize_t n, Exact threshold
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
    Contest* contest, const Group* groups, Py_ssize_t n, Cut cut, Exact threshold
) noexcept nogil:
    """Offer these rows against the rest, and say if they have taken the lead."""
    if contest.sample.statistic == PAIR:
        sweep_and_offer(<PairSweep*>NULL, contest, groups, n, cut)
    elif contest.sample.statistic == CLASSES:
        sweep_and_offer(<ClassSweep*>NULL, contest, groups, n, cut)
    elif contest.sample.statistic == OUTPUTS:
        sweep_and_offer(<OutputSweep*>NULL, contest, groups, n, cut)
    else:
        sweep_and_offer(<MedianSweep*>NULL, contest, groups, n, cut)
    if contest.best.turn == contest.turn and contest.best.score >= 0:
        contest.best.threshold = threshold
        return True
    return False


cdef inline void sweep_and_offer(
    Sweep* kind, Contest* contest, const Group* groups, Py_ssize_t n, Cut cut
) noexcept nogil:
    cdef Sweep sweep
    cdef Py_ssize_t i, n_swept = 0
    sweep_start(&sweep, contest.sample, contest.scratch)
    for i in range(n):
        sweep_group(&sweep, groups + i, 1)
        n_swept += groups[i].n_rows
    contest_offer(contest, &sweep, n_swept, cut)
    for i in range(n):
        sweep_forget(&sweep, groups[i].entries, groups[i].n_rows)
