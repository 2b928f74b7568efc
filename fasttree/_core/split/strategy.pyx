"""Search some of a node's features."""

from libc.stdint cimport int32_t, uint32_t

from ..base.arena cimport arena_alloc, arena_alloc_aligned, arena_alloc_zeroed
from ..base.platform cimport lowest_bit, prefetch
from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport (
    BYTE_CODES, MAX_BYTE_CODES, NO_CODE, PRESORTED, RANKS, CodeView, EncodedColumn,
)
from .accumulator cimport Bin
from .best_split cimport UNLEARNT, Cut, Split, outranks
from .bounded_scan_kernel cimport Ranges
from .categorical_penalty cimport Category
from .criteria cimport ABSOLUTE_ERROR, GINI, SQUARED_ERROR, Sums
from .feature_strategy cimport scan_feature
from .gain_buffer cimport Ledger
from .histogram_int cimport COLUMNS_AT_ONCE
from .histogram_scan cimport finish_batch
from .kernels cimport kernels
from .node_stats cimport SCALAR, NodeStats
from .random_split cimport scan_tickets
from .random_split_kernel cimport TICKETS, Lottery
from .tiny_node cimport TWIG_COLUMNS, TWIG_ROWS, Twig
from .workspace cimport AT_RANDOM, FOR_THE_BEST, is_beaten

cdef enum:
    MOST_BUCKET_DOUBLES = 1 << 16  # stays in the second-level cache
    MOST_BATCHED_CODES = 16 * MAX_BYTE_CODES
    MOST_CACHED_RANKS = 1 << 20
    MOST_ROWS_FETCHED_AHEAD = 128


cdef void scanner_allocate(
    Scanner* scanner, EncodedTable table, const TargetData* targets, Py_ssize_t most_rows, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t i, n_codes = 0, n_categories = 0, n_ranked = 0, most_groups = MAX_BYTE_CODES
    scanner.columns = table.columns
    scanner.codes = table.codes
    scanner.width = table.n_byte_columns
    for i in range(table.n_columns):
        n_ranked += table.columns[i].layout == RANKS
        if table.columns[i].layout == BYTE_CODES:
            n_codes += table.columns[i].length
            scanner.has_copies |= table.columns[i].min_rows_for_copy <= table.n_rows
        elif table.columns[i].view.categorical:
            most_groups = max(most_groups, most_rows)
            if table.columns[i].layout == RANKS:
                n_categories = max(n_categories, table.columns[i].n_codes)
    scanner.bucket_room = min(
        min(n_codes, MOST_BATCHED_CODES) * max(targets.width, 2), MOST_BUCKET_DOUBLES
    )
    scanner.batch.buckets = <double*>arena_alloc_zeroed(arena, scanner.bucket_room * sizeof(double))
    scanner.counts = <int32_t*>arena_alloc_zeroed(
        arena, COLUMNS_AT_ONCE * scanner.bucket_room * sizeof(int32_t)
    )
    scanner.tally = <int32_t*>arena_alloc_zeroed(arena, MAX_BYTE_CODES * sizeof(int32_t))
    scanner.ranges = <Ranges*>arena_alloc_zeroed(arena, sizeof(Ranges))
    scanner.categories = <Category*>arena_alloc_zeroed(arena, n_categories * sizeof(Category))
    scanner.twig = <Twig*>arena_alloc_aligned(arena, sizeof(Twig))
    scanner.search.ledger = <Ledger*>arena_alloc_zeroed(arena, sizeof(Ledger))
    scanner.search.edges = <Ledger*>arena_alloc_zeroed(arena, sizeof(Ledger))
    scanner.groups = <Bin*>arena_alloc(arena, (most_groups + 1) * sizeof(Bin))
    scanner.entries = <SortedEntry*>arena_alloc(arena, most_rows * sizeof(SortedEntry))
    scanner.spare = <SortedEntry*>arena_alloc(arena, (3 * most_rows // 2 + 1) * sizeof(SortedEntry))
    scanner.search.scratch.sums = <double*>arena_alloc(arena, targets.width * sizeof(double))
    if targets.criterion == ABSOLUTE_ERROR:
        scanner.search.scratch.cells = <Sums*>arena_alloc_zeroed(
            arena, targets.width * (most_rows + 1) * sizeof(Sums)
        )
    scanner.fetches_ahead = n_ranked * table.n_rows > MOST_CACHED_RANKS
    if scanner.aim == AT_RANDOM:
        scanner.sums = <double*>arena_alloc(arena, (targets.width + 1) * sizeof(double))
        scanner.lottery = <Lottery*>arena_alloc_aligned(arena, sizeof(Lottery))
        if scanner.lottery != NULL:
            scanner.lottery.classes = <double*>arena_alloc_aligned(
                arena, TICKETS * targets.width * sizeof(double)
            )
    scanner.most_groups = most_groups


cdef void scan_features(
    Scanner* scanner, ColumnSlice** drawn, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    scanner.batch_room = scanner.bucket_room
    if scanner.aim == AT_RANDOM:
        while first < stop and not is_beaten(&scanner.search, first):
            scan_tickets(scanner, drawn, first, min(first + TICKETS, stop))
            first += TICKETS
    elif is_twig(scanner):
        while first < stop and not is_beaten(&scanner.search, first):
            first = scan_twig(scanner, drawn, first, stop)
    else:
        if scanner.fetches_ahead and scanner.search.stats.n_rows <= MOST_ROWS_FETCHED_AHEAD:
            fetch_ahead(scanner, drawn, first, stop)
        while first < stop and not is_beaten(&scanner.search, first):
            scan_feature(scanner, drawn, first)
            first += 1
    finish_batch(scanner, drawn)


cdef inline void fetch_ahead(
    const Scanner* scanner, ColumnSlice** drawn, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """So that the cache misses of all the features overlap."""
    cdef const NodeStats* stats = scanner.search.stats
    cdef Py_ssize_t i, draw_index
    cdef CodeView codes
    for draw_index in range(first, stop):
        codes = scanner.columns[drawn[draw_index].feature].codes
        for i in range(stats.n_rows):
            prefetch(codes.first + <size_t>stats.rows[i] * codes.stride)


cdef inline bint is_twig(const Scanner* scanner) noexcept nogil:
    cdef const NodeStats* stats = scanner.search.stats
    return (
        stats.n_rows <= TWIG_ROWS and scanner.aim == FOR_THE_BEST and stats.kind == SCALAR
        and (stats.criterion == GINI or stats.criterion == SQUARED_ERROR)
        and scanner.search.limits.fewest_rows == 1 and scanner.search.limits.least_weight == 0
        and scanner.trends == NULL
    )


cdef inline Py_ssize_t scan_twig(
    Scanner* scanner, ColumnSlice** drawn, Py_ssize_t draw_index, Py_ssize_t stop
) noexcept nogil:
    """Scan the next few features, and return the turn of the one after them."""
    cdef Twig* twig = scanner.twig
    cdef const EncodedColumn* column
    cdef int32_t[TWIG_COLUMNS] turns
    cdef Py_ssize_t i, n = 0, n_rows = scanner.search.stats.n_rows
    cdef uint32_t categorical = 0, incomplete = 0, undecided
    stop = min(stop, draw_index + (2 if n_rows == 2 else TWIG_COLUMNS))
    for i in range(draw_index, stop):
        column = &scanner.columns[drawn[i].feature]
        if (column.layout == PRESORTED) | ((column.layout == RANKS) & column.view.categorical):
            scan_feature(scanner, drawn, i)
            continue
        twig.columns[n], turns[n] = column, i
        categorical |= <uint32_t>column.view.categorical << n
        incomplete |= <uint32_t>(column.missing_code != NO_CODE) << n
        n += 1
    if n == 0:
        return stop
    twig.n_columns, twig.categorical, twig.incomplete = n, categorical, incomplete & ~categorical
    kernels.judge_twig(twig, scanner.search.stats)
    undecided = twig.incomplete | offer_twig(scanner, drawn, turns)
    while undecided:
        scan_feature(scanner, drawn, turns[lowest_bit(undecided)])
        undecided &= undecided - 1
    return stop


cdef inline uint32_t offer_twig(
    Scanner* scanner, ColumnSlice** drawn, const int32_t* turns
) noexcept nogil:
    """Offer the best threshold, or return the categorical columns that must be scanned in full."""
    cdef const Twig* twig = scanner.twig
    cdef Py_ssize_t place = twig.place
    cdef Split split
    if twig.score < 0:
        return twig.categorical
    if not twig.categorical >> place & 1:
        split.score, split.draw_index, split.balance = twig.score, turns[place], 0
        split.feature = drawn[split.draw_index].feature
        split.cut, split.categories = Cut(twig.low, twig.high, UNLEARNT), NULL
        if outranks(&split, &scanner.search.best):
            scanner.search.best = split
    # Categories of equal means were never parted, though that too is a split of no gain.
    return twig.categorical & (1U << place | -<uint32_t>(twig.score == 0))
