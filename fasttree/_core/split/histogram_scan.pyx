"""Search columns of few values by counting a node's rows."""

from ..data.encoded_table cimport NO_CODE, CodeView, EncodedColumn, codes_for_node
from .accumulator cimport ClassAccumulator, ScalarAccumulator, reset_accumulator
from .best_split cimport UNLEARNT, SplitSearch, contest_aim
from .criteria cimport GINI
from .gain_buffer_scan cimport settle_page
from .histogram cimport (
    WIDEST_BATCH, Batch, Slot, batch_fill, bucket_size, clear_groups, groups_from_buckets,
    groups_from_rows,
)
from .histogram_int cimport COLUMNS_AT_ONCE, counts_to_buckets
from .kernels cimport kernels
from .node_stats cimport SCALAR, NodeStats
from .workspace cimport enter, is_beaten


cdef void join_batch(Scanner* scanner, ColumnSlice** drawn, Py_ssize_t draw_index) noexcept nogil:
    cdef const EncodedColumn* column = &scanner.columns[drawn[draw_index].feature]
    cdef Py_ssize_t size = column.length * bucket_size(scanner.search.stats)
    cdef Batch* batch = &scanner.batch
    if size > scanner.batch_room:
        scan_batch(scanner, drawn)
    scanner.batch_room -= size
    scanner.batch_turns[batch.size] = draw_index
    batch.slots[batch.size] = Slot(column.byte_offset, scanner.batch_room)
    batch.size += 1
    # In a tiny node an early feature is often perfect, and the rest need not be counted.
    if batch.size == min(scanner.search.stats.n_rows - 1, WIDEST_BATCH):
        scan_batch(scanner, drawn)


cdef void scan_batch(Scanner* scanner, ColumnSlice** drawn) noexcept nogil:
    cdef const NodeStats* stats = scanner.search.stats
    cdef Py_ssize_t i, n, first = 0, size = scanner.batch.size
    if stats.targets.labels == NULL or stats.fractional or stats.weight >= 2.0 ** 31 or (
        size > COLUMNS_AT_ONCE and not scanner.has_copies
    ):
        batch_fill(&scanner.batch, stats, scanner.codes, scanner.width)
        for i in range(size):
            judge_buckets(scanner, drawn[scanner.batch_turns[i]], i)
        first = size
    while first < size:
        n = min(size - first, <Py_ssize_t>COLUMNS_AT_ONCE)
        count_and_judge(scanner, drawn, first, n)
        first += n
    scanner.batch.size = 0
    scanner.batch_room = scanner.bucket_room


cdef inline void count_and_judge(
    Scanner* scanner, ColumnSlice** drawn, Py_ssize_t first, Py_ssize_t n
) noexcept nogil:
    cdef const NodeStats* stats = scanner.search.stats
    cdef bint needs_only_sums = (
        stats.criterion == GINI and scanner.search.limits.fewest_rows == 1
    )
    cdef CodeView[COLUMNS_AT_ONCE] codes
    cdef const EncodedColumn* column
    cdef ColumnSlice* slice
    cdef Py_ssize_t i, n_cuts, stride = 0
    for i in range(n):
        column = &scanner.columns[drawn[scanner.batch_turns[first + i]].feature]
        codes[i] = codes_for_node(column, stats.n_rows)
        stride = max(stride, COLUMNS_AT_ONCE * column.length)
    kernels.count_columns(stats, codes, n, stride, scanner.counts)
    for i in range(n):
        slice = drawn[scanner.batch_turns[first + i]]
        column = &scanner.columns[slice.feature]
        if needs_only_sums and not column.view.categorical and column.missing_code == NO_CODE:
            n_cuts = kernels.counts_to_ledger(
                stats, scanner.counts + i, column.length, stride, scanner.search.ledger
            )
            slice.length = n_cuts > 0
            if n_cuts:
                enter(scanner, slice, scanner.batch_turns[first + i])
                settle_ledger(&scanner.search, n_cuts)
        else:
            counts_to_buckets(
                stats, scanner.counts + i, column.length, stride,
                scanner.batch.buckets + scanner.batch.slots[first + i].start,
            )
            judge_buckets(scanner, slice, first + i)


cdef inline void settle_ledger(SplitSearch* search, Py_ssize_t n_cuts) noexcept nogil:
    cdef ScalarAccumulator of_pair
    cdef ClassAccumulator of_classes
    if search.stats.kind == SCALAR:
        reset_accumulator(&of_pair, search.stats, search.scratch)
        contest_aim(search, &of_pair)
        settle_page(search, of_pair, n_cuts, UNLEARNT)
    else:
        reset_accumulator(&of_classes, search.stats, search.scratch)
        contest_aim(search, &of_classes)
        settle_page(search, of_classes, n_cuts, UNLEARNT)


cdef void judge_buckets(Scanner* scanner, ColumnSlice* slice, Py_ssize_t place) noexcept nogil:
    cdef const NodeStats* stats = scanner.search.stats
    cdef bint must_count_rows = stats.weights != NULL and scanner.search.limits.fewest_rows > 1
    cdef const EncodedColumn* column = &scanner.columns[slice.feature]
    cdef double* buckets = scanner.batch.buckets + scanner.batch.slots[place].start
    cdef Py_ssize_t n_groups, draw_index = scanner.batch_turns[place]
    if must_count_rows or 2 * stats.n_rows < column.length * bucket_size(stats):
        n_groups = groups_from_rows(
            stats, buckets, column.length, scanner.groups,
            scanner.codes + column.byte_offset, scanner.width, scanner.tally,
        )
    else:
        n_groups = groups_from_buckets(stats, buckets, column.length, scanner.groups)
    if n_groups == 1:
        slice.length = 0
    elif not is_beaten(&scanner.search, draw_index):
        enter(scanner, slice, draw_index)
        if column.view.categorical:
            scanner.judge.on_categories(&scanner.search, column, scanner.groups, n_groups)
        else:
            scanner.judge.on_bins(&scanner.search, column, scanner.groups, n_groups)
    clear_groups(stats, scanner.groups, n_groups)
