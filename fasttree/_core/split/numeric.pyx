"""Search a numeric feature for its best threshold."""

from libc.stdint cimport uint32_t

from ..base.platform cimport prefetch
from ..base.radix_sort cimport position_of
from ..data.encoded_table cimport NO_CODE
from .accumulator cimport (
    LEAP, Accumulator, ClassAccumulator, MedianAccumulator, OutputAccumulator, ScalarAccumulator,
    may_beat, reset_accumulator, sweep_forget, sweep_leap,
)
from .best_split cimport LEFT, RIGHT, UNLEARNT, Cut, Side, contest_aim, contest_offer
from .criteria cimport GINI
from .gain_buffer cimport Ledger
from .gain_buffer_scan cimport PAGE, PagedSweep, settle_page, write_cut
from .node_stats cimport MULTICLASS, MULTIOUTPUT, SCALAR
from .scan_items cimport ScanItem, add_item, count_below, count_known, item_code

cdef enum:
    SHORTEST_LEAPING_PASS = 6 * LEAP  # in shorter ones too many leaps fail
    FEWEST_ON_A_PAGE = 5


cdef struct Pass:  # one sweep over some of the known items, with a cut after each
    Py_ssize_t first, count
    Py_ssize_t step  # 1 from the lowest item, -1 from the highest
    uint32_t beyond  # the code that follows the last item swept


cdef void scan_entries(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    cdef bint has_common = n < search.stats.n_rows
    if search.stats.kind == SCALAR:
        scan(<ScalarAccumulator*>NULL, search, column, entries, n, has_common)
    elif search.stats.kind == MULTICLASS:
        scan(<ClassAccumulator*>NULL, search, column, entries, n, has_common)
    elif search.stats.kind == MULTIOUTPUT:
        scan(<OutputAccumulator*>NULL, search, column, entries, n, has_common)
    else:
        scan(<MedianAccumulator*>NULL, search, column, entries, n, has_common)


cdef void scan_groups(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n
) noexcept nogil:
    if search.stats.kind == SCALAR:
        scan(<ScalarAccumulator*>NULL, search, column, groups, n, False)
    else:
        scan(<ClassAccumulator*>NULL, search, column, groups, n, False)


cdef inline void scan(
    Accumulator* kind, SplitSearch* search, const EncodedColumn* column, const ScanItem* items, Py_ssize_t n,
    bint has_common,
) noexcept nogil:
    cdef Py_ssize_t n_known = count_known(items, n, column), n_below
    if has_common:
        n_below = count_below(items, n_known, column.common_code)
        sweep_both_ways(kind, search, items, n_known, n, Pass(0, n_below, 1, column.common_code))
        search.trend = -search.trend
        sweep_both_ways(
            kind, search, items, n_known, n,
            Pass(n_known - 1, n_known - n_below, -1, column.common_code),
        )
    else:
        sweep_both_ways(
            kind, search, items, n_known, n, Pass(0, n_known - 1, 1, item_code(items + n_known - 1))
        )
        search.trend = -search.trend
    if n_known < n:
        split_off_missing(kind, search, items + n_known, n - n_known)


cdef inline void sweep_both_ways(
    Accumulator* kind, SplitSearch* search, const ScanItem* items, Py_ssize_t n_known, Py_ssize_t n, Pass plan
) noexcept nogil:
    """Sweep without the missing rows, then with them, if there are any."""
    cdef Side swept = LEFT if plan.step == 1 else RIGHT, rest = RIGHT if plan.step == 1 else LEFT
    if plan.count == 0:
        return
    sweep_once(kind, search, items, n, n, plan, rest if n_known < n else UNLEARNT)
    if n_known < n:
        sweep_once(kind, search, items, n_known, n, plan, swept)


cdef inline void sweep_once(
    Accumulator* kind, SplitSearch* search, const ScanItem* items, Py_ssize_t first_missing, Py_ssize_t n,
    Pass plan, Side missing,
) noexcept nogil:
    cdef Accumulator acc
    cdef const ScanItem* item = items + plan.first
    cdef Py_ssize_t i, stop, n_swept = 0, n_left = plan.count, fewest_to_leap = plan.count + 1
    cdef uint32_t code, following
    if Accumulator is ScalarAccumulator and ScanItem is SortedEntry:
        if plan.count >= SHORTEST_LEAPING_PASS:
            fewest_to_leap = LEAP
    reset_accumulator(&acc, search.stats, search.scratch)
    contest_aim(search, &acc)
    for i in range(first_missing, n):
        n_swept += add_item(&acc, items + i)
    while n_left:
        if Accumulator is ScalarAccumulator and ScanItem is SortedEntry:
            while n_left >= fewest_to_leap and sweep_leap(&acc, item, plan.step):
                item += LEAP * plan.step
                n_swept += LEAP
                n_left -= LEAP
                if search.stats.n_rows > MOST_CACHED_ROWS and n_left >= 4 * LEAP:
                    for i in range(3 * LEAP, 4 * LEAP):
                        prefetch(acc.weighted_y + position_of(item[i * plan.step]))
        stop = n_left - LEAP if n_left >= fewest_to_leap else 0
        if Accumulator is ScalarAccumulator or Accumulator is ClassAccumulator:
            if n_left >= FEWEST_ON_A_PAGE and (
                Accumulator is ScalarAccumulator or search.stats.criterion == GINI
            ):
                i = min(n_left - stop, <Py_ssize_t>PAGE)
                n_left -= i
                following = item_code(item + i * plan.step) if n_left else plan.beyond
                n_swept = sweep_page(
                    &acc, search, item, i, plan.step, following, n_swept, missing
                )
                item += i * plan.step
                continue
        while n_left > stop:
            n_left -= 1
            n_swept += add_item(&acc, item)
            if may_beat(&acc):
                code = item_code(item)
                following = item_code(item + plan.step) if n_left else plan.beyond
                if code != following:
                    contest_offer(
                        search, &acc, n_swept,
                        Cut(min(code, following), max(code, following), missing),
                    )
            item += plan.step
    if ScanItem is SortedEntry:
        sweep_forget(&acc, items, n)


cdef inline Py_ssize_t sweep_page(
    PagedSweep* acc, SplitSearch* search, const ScanItem* item, Py_ssize_t n, Py_ssize_t step,
    uint32_t following, Py_ssize_t n_swept, Side missing,
) noexcept nogil:
    cdef Ledger* ledger = search.ledger
    cdef uint32_t previous = item_code(item)
    cdef Py_ssize_t n_cuts = 0
    for _ in range(n):
        n_cuts += item_code(item) != previous
        previous = item_code(item)
        n_swept += add_item(acc, item)
        write_cut(ledger, n_cuts, acc, n_swept, previous)
        item += step
    n_cuts += following != previous
    ledger.codes[n_cuts] = following
    acc.bar = settle_page(search, acc[0], n_cuts, missing)
    return n_swept


cdef void split_off_missing(
    Accumulator* kind, SplitSearch* search, const ScanItem* missing, Py_ssize_t n
) noexcept nogil:
    cdef Accumulator acc
    cdef Py_ssize_t i, n_swept = 0
    reset_accumulator(&acc, search.stats, search.scratch)
    for i in range(n):
        n_swept += add_item(&acc, missing + i)
    contest_offer(search, &acc, n_swept, Cut(NO_CODE - 1, NO_CODE, RIGHT))
    if ScanItem is SortedEntry:
        sweep_forget(&acc, missing, n)
