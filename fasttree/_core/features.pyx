"""Search one feature of a node."""

from libc.stdint cimport int32_t, uint32_t

from .buckets cimport bucket_size
from .chance cimport (
    FEWEST_ROWS_BEYOND_CHANCE, Category, Explained, explain_beyond_chance, tally_categories,
)
from .contest cimport Contest
from .counted cimport join_batch
from .cpu cimport kernels
from .criteria cimport GINI, PERFECT, POISSON
from .items cimport group_entries
from .ranges cimport Ranges
from .ranked cimport scan_ranges, sort_spread
from .sample cimport CLASSES, PAIR, Sample
from .scanner cimport AT_RANDOM, FOR_THE_BEST, enter
from .sorting cimport Entry, code_of, make_entry
from .sweeps cimport Group
from .table cimport RANKED, Column, codes_for

cdef enum:
    FEWEST_ROWS_IN_RANGES = 64
    LANES_PER_SORTED_ROW = 4  # sorting and sweeping a row costs about this many lanes of a bucket


cdef void scan_feature(Scanner* scanner, Span** drawn, Py_ssize_t turn) noexcept nogil:
    cdef const Column* column = &scanner.columns[drawn[turn].feature]
    if drawn[turn].entries != NULL:
        if scanner.aim != FOR_THE_BEST or are_enough_to_win(&scanner.contest, drawn[turn].length):
            scan_sorted(scanner, drawn[turn], turn, drawn[turn].entries, drawn[turn].length)
    elif column.layout == RANKED or not suits_buckets(scanner, column):
        scan_unsorted(scanner, drawn[turn], turn)
    else:
        join_batch(scanner, drawn, turn)


cdef inline bint are_enough_to_win(const Contest* contest, Py_ssize_t n_listed) noexcept nogil:
    """A cut parts listed rows of weight w from the rest, and gains under factor * w * W / (W - w).

    That is if their mean is as far from the node's as any row is; two vectors of class shares are
    at most the root of 2 apart. A thousandth more outweighs rounding.
    """
    cdef const Sample* sample = contest.sample
    cdef double weight = n_listed * sample.goal.heaviest * sample.unit, factor
    if 2 * weight > sample.weight:
        return True
    if sample.statistic == CLASSES and sample.criterion == GINI:
        factor = 2
    elif sample.statistic == PAIR and sample.spread and sample.criterion != POISSON:
        factor = sample.reach * sample.reach * sample.weight / sample.spread
    else:
        return True
    return (
        1.001 * factor * weight * sample.weight
        >= gain_to_match(contest) * (sample.weight - weight)
    )


cdef inline double gain_to_match(const Contest* contest) noexcept nogil:
    """Any less would lose, however it were rounded."""
    return (contest.best.score - 1) * (contest.sample.mass / PERFECT)


cdef inline bint suits_buckets(const Scanner* scanner, const Column* column) noexcept nogil:
    cdef const Sample* sample = scanner.contest.sample
    if column.length * bucket_size(sample) > scanner.bucket_room:
        return False
    if sample.statistic != PAIR and sample.statistic != CLASSES:
        return False
    return column.view.categorical or (
        column.length * sample.n_lanes <= LANES_PER_SORTED_ROW * sample.n_rows
    )


cdef void scan_unsorted(Scanner* scanner, Span* span, Py_ssize_t turn) noexcept nogil:
    cdef const Column* column = &scanner.columns[span.feature]
    cdef const Sample* sample = scanner.contest.sample
    cdef Ranges* ranges = scanner.ranges
    cdef uint32_t* codes = <uint32_t*>scanner.spare
    cdef Entry* entries = scanner.entries
    cdef Py_ssize_t i, n_rows = sample.n_rows
    cdef bint has_many_categories = column.layout == RANKED and column.view.categorical
    if has_many_categories and n_rows < FEWEST_ROWS_BEYOND_CHANCE and scanner.aim == FOR_THE_BEST:
        return
    kernels.gather_codes(ranges, codes_for(column, n_rows), sample, codes)
    if ranges.lowest == ranges.highest:
        span.length = 0
        return
    enter(scanner, span, turn)
    if has_many_categories and sample.statistic == PAIR:
        scan_many_categories(scanner, column, codes)
        return
    if n_rows >= FEWEST_ROWS_IN_RANGES and sample.statistic == PAIR and sample.spread and (
        scanner.aim == FOR_THE_BEST and not (scanner.contest.trend or column.view.categorical)
    ):
        scan_ranges(&scanner.contest, ranges, column.missing_code, entries, scanner.spare)
        return
    for i in range(n_rows):
        entries[i] = make_entry(codes[i], i)
    entries = sort_spread(entries, scanner.spare, n_rows, ranges.lowest, ranges.highest)
    scan_sorted(scanner, span, turn, entries, n_rows)


cdef inline void scan_many_categories(
    Scanner* scanner, const Column* column, const uint32_t* codes
) noexcept nogil:
    """Count the rows, and sort the categories only if their differences could win."""
    cdef Contest* contest = &scanner.contest
    cdef Entry* present = scanner.entries
    cdef Py_ssize_t i, n = tally_categories(contest.sample, codes, scanner.categories, present)
    group_categories(scanner, present, n)
    if scanner.aim == AT_RANDOM or could_win(contest, scanner.groups, n):
        present = sort_spread(
            present, scanner.spare, n, scanner.ranges.lowest, scanner.ranges.highest
        )
        group_categories(scanner, present, n)
        scanner.judge.on_categories(contest, column, scanner.groups, n)
    for i in range(n):
        scanner.categories[code_of(present[i])] = Category(0, 0, 0, 0, 0)


cdef inline bint could_win(
    const Contest* contest, const Group* groups, Py_ssize_t n
) noexcept nogil:
    """No grouping of categories explains more than they do apart."""
    cdef const Sample* sample = contest.sample
    cdef Explained explained = explain_beyond_chance(sample, groups, n, contest.scratch.lanes)
    return explained.credit > 0 and (
        explained.credit * explained.in_all * sample.weight * (1 + 1e-9)
        >= gain_to_match(contest) * sample.spread
    )


cdef inline void group_categories(
    Scanner* scanner, const Entry* present, Py_ssize_t n
) noexcept nogil:
    cdef Category* category
    cdef Py_ssize_t i
    for i in range(n):
        category = scanner.categories + code_of(present[i])
        scanner.groups[i] = Group(
            code_of(present[i]), <int32_t>category.n_rows, <double*>category, NULL
        )


cdef inline void scan_sorted(
    Scanner* scanner, const Span* span, Py_ssize_t turn, const Entry* entries, Py_ssize_t n
) noexcept nogil:
    cdef const Column* column = &scanner.columns[span.feature]
    enter(scanner, span, turn)
    if column.view.categorical:
        n = group_entries(entries, n, scanner.groups)
        scanner.judge.on_categories(&scanner.contest, column, scanner.groups, n)
    else:
        scanner.judge.on_entries(&scanner.contest, column, entries, n)
