"""Search some of a node's features, each in the way that suits it."""

from libc.stdint cimport uint32_t

from .arena cimport arena_take, arena_take_zeroed
from .buckets cimport (
    Slot, batch_fill, bucket_size, clear_groups, groups_from_buckets, groups_from_rows,
)
from .criteria cimport ABSOLUTE_ERROR, PERFECT, Sums
from .items cimport group_entries
from .platform cimport bit_length
from .ranked cimport scan_ranges, sort_spread
from .sample cimport CLASSES, PAIR, Sample
from .sorting cimport make_entry, sort_entries
from .table cimport COUNTED, LISTED, MOST_COUNTED_CODES, NO_CODE, RANKED

cdef enum:
    MOST_BUCKET_DOUBLES = 1 << 16  # stays in the second-level cache
    MOST_BATCHED_CODES = 16 * MOST_COUNTED_CODES
    FEWEST_ROWS_IN_RANGES = 64
    LANES_PER_SORTED_ROW = 4  # sorting and sweeping a row costs about this many lanes of a bucket


cdef void scanner_allocate(
    Scanner* scanner, Table table, const Goal* goal, Py_ssize_t most_rows, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t i, n_codes = 0, most_groups = MOST_COUNTED_CODES
    scanner.columns = table.columns
    scanner.codes = table.codes
    scanner.width = table.n_counted
    for i in range(table.n_columns):
        if table.columns[i].layout == COUNTED:
            n_codes += table.columns[i].length
        elif table.columns[i].view.categorical:
            most_groups = max(most_groups, most_rows)
    scanner.bucket_room = min(
        min(n_codes, MOST_BATCHED_CODES) * max(goal.width, 2), MOST_BUCKET_DOUBLES
    )
    scanner.batch.buckets = <double*>arena_take_zeroed(arena, scanner.bucket_room * sizeof(double))
    scanner.tally = <int32_t*>arena_take_zeroed(arena, MOST_COUNTED_CODES * sizeof(int32_t))
    scanner.ranges = <Ranges*>arena_take(arena, sizeof(Ranges))
    scanner.groups = <Group*>arena_take(arena, (most_groups + 1) * sizeof(Group))
    scanner.entries = <Entry*>arena_take(arena, most_rows * sizeof(Entry))
    scanner.spare = <Entry*>arena_take(arena, most_rows * sizeof(Entry))
    scanner.contest.scratch.lanes = <double*>arena_take(arena, goal.width * sizeof(double))
    if goal.criterion == ABSOLUTE_ERROR:
        scanner.contest.scratch.cells = <Sums*>arena_take_zeroed(
            arena, goal.width * (most_rows + 1) * sizeof(Sums)
        )
    scanner.most_groups = most_groups


cdef void scan_features(
    Scanner* scanner, Span** drawn, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef const Sample* sample = scanner.contest.sample
    cdef const Column* column
    cdef Py_ssize_t turn
    # In a tiny node an early feature is often perfect, and the rest need not be counted.
    cdef Py_ssize_t widest = min(sample.n_rows - 1, WIDEST_BATCH)
    scanner.batch_room = scanner.bucket_room
    for turn in range(first, stop):
        if is_beaten(&scanner.contest, turn):
            break
        column = &scanner.columns[drawn[turn].feature]
        if column.layout == LISTED:
            scan_sorted(scanner, drawn[turn], turn, drawn[turn].entries, drawn[turn].length)
        elif column.layout == RANKED:
            scan_ranked(scanner, drawn[turn], turn)
        elif not suits_buckets(scanner, column):
            sort_and_scan(scanner, drawn[turn], turn)
        else:
            if column.length * bucket_size(sample) > scanner.batch_room:
                scan_batch(scanner, drawn)
            join_batch(scanner, column, turn)
            if scanner.batch.size == widest:
                scan_batch(scanner, drawn)
    if scanner.batch.size:
        scan_batch(scanner, drawn)


cdef inline bint is_beaten(const Contest* contest, Py_ssize_t turn) noexcept nogil:
    return contest.best.score == PERFECT and contest.best.turn < turn


cdef inline bint suits_buckets(const Scanner* scanner, const Column* column) noexcept nogil:
    cdef const Sample* sample = scanner.contest.sample
    if column.length * bucket_size(sample) > scanner.bucket_room:
        return False
    if sample.statistic != CLASSES:
        return sample.statistic == PAIR
    return column.view.categorical or (
        min(column.length, sample.n_rows) * sample.n_lanes <= LANES_PER_SORTED_ROW * sample.n_rows
    )


cdef inline void enter(Scanner* scanner, const Span* span, Py_ssize_t turn) noexcept nogil:
    scanner.contest.turn = turn
    scanner.contest.feature = span.feature
    scanner.contest.trend = 0 if scanner.trends == NULL else scanner.trends[span.feature]
    scanner.contest.credit = 1


cdef inline void join_batch(Scanner* scanner, const Column* column, Py_ssize_t turn) noexcept nogil:
    cdef Batch* batch = &scanner.batch
    scanner.batch_room -= column.length * bucket_size(scanner.contest.sample)
    scanner.batch_turns[batch.size] = turn
    batch.slots[batch.size] = Slot(column.byte, scanner.batch_room)
    batch.size += 1


cdef void scan_batch(Scanner* scanner, Span** drawn) noexcept nogil:
    cdef const Sample* sample = scanner.contest.sample
    cdef bint must_count_rows = sample.weights != NULL and scanner.contest.limits.fewest_rows > 1
    cdef const Column* column
    cdef Span* span
    cdef double* buckets
    cdef Py_ssize_t i, n_groups
    batch_fill(&scanner.batch, sample, scanner.codes, scanner.width)
    for i in range(scanner.batch.size):
        span = drawn[scanner.batch_turns[i]]
        column = &scanner.columns[span.feature]
        buckets = scanner.batch.buckets + scanner.batch.slots[i].start
        if must_count_rows or 2 * sample.n_rows < column.length * bucket_size(sample):
            n_groups = groups_from_rows(
                sample, buckets, column.length, scanner.groups,
                scanner.codes + column.byte, scanner.width, scanner.tally,
            )
        else:
            n_groups = groups_from_buckets(sample, buckets, column.length, scanner.groups)
        if n_groups == 1:
            span.length = 0
        elif not is_beaten(&scanner.contest, scanner.batch_turns[i]):
            enter(scanner, span, scanner.batch_turns[i])
            if column.view.categorical:
                scanner.judge.on_categories(&scanner.contest, column, scanner.groups, n_groups)
            else:
                scanner.judge.on_groups(&scanner.contest, column, scanner.groups, n_groups)
        clear_groups(sample, scanner.groups, n_groups)
    scanner.batch.size = 0
    scanner.batch_room = scanner.bucket_room


cdef void sort_and_scan(Scanner* scanner, Span* span, Py_ssize_t turn) noexcept nogil:
    cdef const Column* column = &scanner.columns[span.feature]
    cdef const uint32_t* rows = scanner.contest.sample.rows
    cdef const uint8_t* codes = scanner.codes + column.byte
    cdef Entry* entries = scanner.entries
    cdef Py_ssize_t i, n_rows = scanner.contest.sample.n_rows, width = scanner.width
    cdef uint8_t code, first = codes[rows[0] * width], varying = 0
    for i in range(n_rows):
        code = codes[rows[i] * width]
        varying |= code ^ first
        entries[i] = make_entry(code, i)
    if not varying:
        span.length = 0
        return
    sort_entries(entries, scanner.spare, n_rows, bit_length(varying))
    scan_sorted(scanner, span, turn, entries, n_rows)


cdef void scan_ranked(Scanner* scanner, Span* span, Py_ssize_t turn) noexcept nogil:
    cdef const Column* column = &scanner.columns[span.feature]
    cdef const Sample* sample = scanner.contest.sample
    cdef const uint32_t* rows = sample.rows
    cdef const uint32_t* codes = column.indices
    cdef Entry* entries = scanner.entries
    cdef Py_ssize_t i, n_rows = sample.n_rows
    cdef uint32_t code, lowest = NO_CODE, highest = 0
    for i in range(n_rows):
        code = codes[rows[i]]
        lowest, highest = min(lowest, code), max(highest, code)
        entries[i] = make_entry(code, i)
    if lowest == highest:
        span.length = 0
        return
    enter(scanner, span, turn)
    if n_rows >= FEWEST_ROWS_IN_RANGES and sample.statistic == PAIR and sample.spread and not (
        scanner.contest.trend or column.view.categorical or highest == column.missing_code
    ):
        scan_ranges(&scanner.contest, scanner.ranges, entries, scanner.spare, lowest, highest)
    else:
        sort_spread(entries, scanner.spare, n_rows, lowest, highest)
        scan_sorted(scanner, span, turn, entries, n_rows)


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
