"""Search a numeric feature for its best threshold."""

from libc.stdint cimport uint32_t

from .contest cimport LEFT, RIGHT, UNLEARNT, Cut, Side, contest_aim, contest_offer
from .criteria cimport GINI
from .items cimport Item, code_at, count_below, count_known, sweep_item
from .ledger cimport Ledger
from .pages cimport PAGE, PagedSweep, settle_page, write_cut
from .platform cimport prefetch
from .sample cimport CLASSES, OUTPUTS, PAIR
from .sorting cimport position_of
from .sweeps cimport (
    LEAP, ClassSweep, MedianSweep, OutputSweep, PairSweep, Sweep, sweep_forget, sweep_leap,
    sweep_may_reach, sweep_start,
)
from .table cimport NO_CODE

cdef enum:
    SHORTEST_LEAPING_PASS = 6 * LEAP  # in shorter ones too many leaps fail
    FEWEST_ON_A_PAGE = 5


cdef struct Pass:  # one sweep over some of the known items, with a cut after each
    Py_ssize_t first, count
    Py_ssize_t step  # 1 from the lowest item, -1 from the highest
    uint32_t beyond  # the code that follows the last item swept


cdef void scan_entries(
    Contest* contest, const Column* column, const Entry* entries, Py_ssize_t n
) noexcept nogil:
    cdef bint has_common = n < contest.sample.n_rows
    if contest.sample.statistic == PAIR:
        scan(<PairSweep*>NULL, contest, column, entries, n, has_common)
    elif contest.sample.statistic == CLASSES:
        scan(<ClassSweep*>NULL, contest, column, entries, n, has_common)
    elif contest.sample.statistic == OUTPUTS:
        scan(<OutputSweep*>NULL, contest, column, entries, n, has_common)
    else:
        scan(<MedianSweep*>NULL, contest, column, entries, n, has_common)


cdef void scan_groups(
    Contest* contest, const Column* column, const Group* groups, Py_ssize_t n
) noexcept nogil:
    if contest.sample.statistic == PAIR:
        scan(<PairSweep*>NULL, contest, column, groups, n, False)
    else:
        scan(<ClassSweep*>NULL, contest, column, groups, n, False)


cdef inline void scan(
    Sweep* kind, Contest* contest, const Column* column, const Item* items, Py_ssize_t n,
    bint has_common,
) noexcept nogil:
    cdef Py_ssize_t n_known = count_known(items, n, column), n_below
    if has_common:
        n_below = count_below(items, n_known, column.common_code)
        sweep_both_ways(kind, contest, items, n_known, n, Pass(0, n_below, 1, column.common_code))
        contest.trend = -contest.trend
        sweep_both_ways(
            kind, contest, items, n_known, n,
            Pass(n_known - 1, n_known - n_below, -1, column.common_code),
        )
    else:
        sweep_both_ways(
            kind, contest, items, n_known, n, Pass(0, n_known - 1, 1, code_at(items + n_known - 1))
        )
        contest.trend = -contest.trend
    if n_known < n:
        split_off_missing(kind, contest, items + n_known, n - n_known)


cdef inline void sweep_both_ways(
    Sweep* kind, Contest* contest, const Item* items, Py_ssize_t n_known, Py_ssize_t n, Pass plan
) noexcept nogil:
    """Sweep without the missing rows, then with them, if there are any."""
    cdef Side swept = LEFT if plan.step == 1 else RIGHT, rest = RIGHT if plan.step == 1 else LEFT
    if plan.count == 0:
        return
    sweep_once(kind, contest, items, n, n, plan, rest if n_known < n else UNLEARNT)
    if n_known < n:
        sweep_once(kind, contest, items, n_known, n, plan, swept)


cdef inline void sweep_once(
    Sweep* kind, Contest* contest, const Item* items, Py_ssize_t first_missing, Py_ssize_t n,
    Pass plan, Side missing,
) noexcept nogil:
    cdef Sweep sweep
    cdef const Item* item = items + plan.first
    cdef Py_ssize_t i, stop, n_swept = 0, n_left = plan.count, fewest_to_leap = plan.count + 1
    cdef uint32_t code, following
    if Sweep is PairSweep and Item is Entry:
        if plan.count >= SHORTEST_LEAPING_PASS:
            fewest_to_leap = LEAP
    sweep_start(&sweep, contest.sample, contest.scratch)
    contest_aim(contest, &sweep)
    for i in range(first_missing, n):
        n_swept += sweep_item(&sweep, items + i)
    while n_left:
        if Sweep is PairSweep and Item is Entry:
            while n_left >= fewest_to_leap and sweep_leap(&sweep, item, plan.step):
                item += LEAP * plan.step
                n_swept += LEAP
                n_left -= LEAP
                if contest.sample.n_rows > MOST_CACHED_ROWS and n_left >= 4 * LEAP:
                    for i in range(3 * LEAP, 4 * LEAP):
                        prefetch(sweep.amounts + position_of(item[i * plan.step]))
        stop = n_left - LEAP if n_left >= fewest_to_leap else 0
        if Sweep is PairSweep or Sweep is ClassSweep:
            if n_left >= FEWEST_ON_A_PAGE and (
                Sweep is PairSweep or contest.sample.criterion == GINI
            ):
                i = min(n_left - stop, <Py_ssize_t>PAGE)
                n_left -= i
                following = code_at(item + i * plan.step) if n_left else plan.beyond
                n_swept = sweep_page(
                    &sweep, contest, item, i, plan.step, following, n_swept, missing
                )
                item += i * plan.step
                continue
        while n_left > stop:
            n_left -= 1
            n_swept += sweep_item(&sweep, item)
            if sweep_may_reach(&sweep):
                code = code_at(item)
                following = code_at(item + plan.step) if n_left else plan.beyond
                if code != following:
                    contest_offer(
                        contest, &sweep, n_swept,
                        Cut(min(code, following), max(code, following), missing),
                    )
            item += plan.step
    if Item is Entry:
        sweep_forget(&sweep, items, n)


cdef inline Py_ssize_t sweep_page(
    PagedSweep* sweep, Contest* contest, const Item* item, Py_ssize_t n, Py_ssize_t step,
    uint32_t following, Py_ssize_t n_swept, Side missing,
) noexcept nogil:
    cdef Ledger* ledger = contest.ledger
    cdef uint32_t previous = code_at(item)
    cdef Py_ssize_t n_cuts = 0
    for _ in range(n):
        n_cuts += code_at(item) != previous
        previous = code_at(item)
        n_swept += sweep_item(sweep, item)
        write_cut(ledger, n_cuts, sweep, n_swept, previous)
        item += step
    n_cuts += following != previous
    ledger.codes[n_cuts] = following
    sweep.bar = settle_page(contest, sweep[0], n_cuts, missing)
    return n_swept


cdef void split_off_missing(
    Sweep* kind, Contest* contest, const Item* missing, Py_ssize_t n
) noexcept nogil:
    cdef Sweep sweep
    cdef Py_ssize_t i, n_swept = 0
    sweep_start(&sweep, contest.sample, contest.scratch)
    for i in range(n):
        n_swept += sweep_item(&sweep, missing + i)
    contest_offer(contest, &sweep, n_swept, Cut(NO_CODE - 1, NO_CODE, RIGHT))
    if Item is Entry:
        sweep_forget(&sweep, missing, n)
