"""Search strategy: chooses the scan for each node and feature."""

from libc.stdint cimport int32_t, uint32_t

from ..base.arena cimport arena_alloc, arena_alloc_aligned, arena_alloc_zeroed
from ..base.fast_paths cimport fast_paths
from ..base.radix_sort cimport SortedEntry, code_of, make_entry, sort_in_range
from ..data.encoded_table cimport (
    BYTE_CODES, MAX_BYTE_CODES, RANKS, EncodedColumn, code_at, codes_for_node,
)
from .accumulator cimport Bin
from .best_split cimport SplitSearch, gain_to_match, is_decided
from .bounded_scan cimport scan_with_bounds
from .bounded_scan_kernel cimport CoarseHistogram
from .categorical_penalty cimport (
    MIN_SIGNIFICANT_ROWS, CategorySums, Significance, build_category_histogram,
    compute_significance,
)
from .criteria cimport ABSOLUTE_ERROR, GINI, POISSON, Sums
from .gain_buffer cimport GainBuffer
from .histogram cimport add_to_batch, flush_batch, sums_per_bin
from .histogram_int cimport COLUMNS_PER_PASS
from .kernels cimport kernels
from .node_columns cimport ColumnSlice
from .node_stats cimport MULTICLASS, SCALAR, NodeStats
from .random_split_kernel cimport BATCH_COLUMNS, RandomSplitBatch
from .scan_items cimport entries_to_bins
from .workspace cimport BEST_SPLIT, RANDOM_SPLIT, HistogramBatch, begin_feature, drawn_column

cdef enum:
    MAX_BATCH_DOUBLES = 1 << 16  # fit in the L2 cache
    MAX_BATCH_CODES = 16 * MAX_BYTE_CODES
    MIN_ROWS_FOR_BOUNDS = 64
    SUMS_PER_SORTED_ROW = 4  # sorting and scanning a row costs about as much as this many bin sums


cdef Py_ssize_t allocate_scan_buffers(
    SplitterWorkspace* workspace, EncodedTable table, const TargetData* targets, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t i, n_codes = 0, n_categories = 0, max_bins = MAX_BYTE_CODES
    cdef Py_ssize_t n_rows = table.n_rows, width = targets.width
    cdef HistogramBatch* batch = &workspace.batch
    cdef const EncodedColumn* column
    workspace.columns, workspace.codes = table.columns, table.codes
    workspace.codes_per_row = table.n_byte_columns
    for i in range(table.n_columns):
        column = &table.columns[i]
        if column.layout == BYTE_CODES:
            n_codes += column.length
            workspace.has_column_copies |= column.min_rows_for_copy <= n_rows
        elif column.view.categorical:
            max_bins = max(max_bins, n_rows)
            if column.layout == RANKS:
                n_categories = max(n_categories, column.n_codes)
    if fast_paths.exact_histogram:
        batch.capacity = min(min(n_codes, MAX_BATCH_CODES) * max(width, 2), MAX_BATCH_DOUBLES)
    batch.available = batch.capacity
    batch.sums = <double*>arena_alloc_zeroed(arena, batch.capacity * sizeof(double))
    batch.int_sums = <int32_t*>arena_alloc_zeroed(
        arena, COLUMNS_PER_PASS * batch.capacity * sizeof(int32_t)
    )
    batch.row_counts = <int32_t*>arena_alloc_zeroed(arena, MAX_BYTE_CODES * sizeof(int32_t))
    workspace.coarse = <CoarseHistogram*>arena_alloc_zeroed(arena, sizeof(CoarseHistogram))
    workspace.categories = <CategorySums*>arena_alloc_zeroed(
        arena, n_categories * sizeof(CategorySums)
    )
    workspace.search.buffer = <GainBuffer*>arena_alloc_zeroed(arena, sizeof(GainBuffer))
    workspace.bins = <Bin*>arena_alloc(arena, (max_bins + 1) * sizeof(Bin))
    workspace.entries = <SortedEntry*>arena_alloc(arena, n_rows * sizeof(SortedEntry))
    workspace.scratch = <SortedEntry*>arena_alloc(
        arena, (3 * n_rows // 2 + 1) * sizeof(SortedEntry)
    )
    workspace.search.scratch.sums = <double*>arena_alloc(arena, width * sizeof(double))
    if targets.criterion == ABSOLUTE_ERROR:
        workspace.search.scratch.fenwick = <Sums*>arena_alloc_zeroed(
            arena, width * (n_rows + 1) * sizeof(Sums)
        )
    if workspace.mode == RANDOM_SPLIT:
        workspace.random = <RandomSplitBatch*>arena_alloc_aligned(arena, sizeof(RandomSplitBatch))
        if workspace.random != NULL:
            workspace.random.bin_sums = <double*>arena_alloc(arena, (width + 1) * sizeof(double))
            workspace.random.class_weights = <double*>arena_alloc_aligned(
                arena, BATCH_COLUMNS * width * sizeof(double)
            )
    return max_bins


cdef void scan_features(
    SplitterWorkspace* workspace, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    if workspace.search.stats.n_rows == 2 and workspace.mode == BEST_SPLIT:
        while first < stop and not is_decided(&workspace.search, first):
            scan_two_rows(workspace, first)
            first += 1
    else:
        while first < stop and not is_decided(&workspace.search, first):
            scan_feature(workspace, first)
            first += 1
    if workspace.batch.size:
        flush_batch(workspace)


cdef void scan_feature(SplitterWorkspace* workspace, Py_ssize_t draw_index) noexcept nogil:
    cdef const ColumnSlice* slice = workspace.drawn[draw_index]
    cdef const EncodedColumn* column = &workspace.columns[slice.feature]
    if slice.entries != NULL:
        if workspace.mode != BEST_SPLIT or has_enough_entries(&workspace.search, slice.length):
            scan_sorted(workspace, draw_index, slice.entries, slice.length)
    elif column.layout == RANKS or not suits_histogram(workspace, column):
        scan_unsorted(workspace, draw_index)
    else:
        add_to_batch(workspace, draw_index)


cdef inline void scan_two_rows(SplitterWorkspace* workspace, Py_ssize_t draw_index) noexcept nogil:
    """A third of the splits of a fully grown tree are of two rows."""
    cdef const EncodedColumn* column = drawn_column(workspace, draw_index)
    cdef const uint32_t* rows = workspace.search.stats.rows
    cdef SortedEntry first, second
    if workspace.drawn[draw_index].entries != NULL:
        scan_feature(workspace, draw_index)
        return
    first = make_entry(code_at(column.codes, rows[0]), 0)
    second = make_entry(code_at(column.codes, rows[1]), 1)
    if code_of(first) != code_of(second):
        workspace.entries[0], workspace.entries[1] = min(first, second), max(first, second)
        scan_sorted(workspace, draw_index, workspace.entries, 2)


cdef inline bint has_enough_entries(const SplitSearch* search, Py_ssize_t n) noexcept nogil:
    """Whether a sparse column with `n` entries in the node could have the best split.

    Splitting weight w from a node of weight W gains at most factor * w * W / (W - w), where the
    factor follows from the largest distance between a row's target and the node's mean. Between two
    vectors of class probabilities that distance is at most sqrt(2). 1.001 allows for rounding.
    """
    cdef const NodeStats* stats = search.stats
    cdef double weight = n * stats.targets.max_weight * stats.weight_scale, factor
    if 2 * weight > stats.weight or not fast_paths.sparse_column_bound:
        return True
    if stats.kind == MULTICLASS and stats.criterion == GINI:
        factor = 2
    elif stats.kind == SCALAR and stats.bound_scale and stats.criterion != POISSON:
        factor = stats.max_residual * stats.max_residual * stats.weight / stats.bound_scale
    else:
        return True
    return 1.001 * factor * weight * stats.weight >= gain_to_match(search) * (stats.weight - weight)


cdef inline bint suits_histogram(
    const SplitterWorkspace* workspace, const EncodedColumn* column
) noexcept nogil:
    cdef const NodeStats* stats = workspace.search.stats
    if column.length * sums_per_bin(stats) > workspace.batch.capacity:
        return False
    if stats.kind != SCALAR and stats.kind != MULTICLASS:
        return False
    return column.view.categorical or (
        column.length * stats.n_sums <= SUMS_PER_SORTED_ROW * stats.n_rows
    )


cdef inline void scan_sorted(
    SplitterWorkspace* workspace, Py_ssize_t draw_index, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    cdef const EncodedColumn* column = drawn_column(workspace, draw_index)
    begin_feature(workspace, draw_index)
    if column.view.categorical:
        n = entries_to_bins(entries, n, workspace.bins)
        workspace.callbacks.on_categories(&workspace.search, column, workspace.bins, n)
    else:
        workspace.callbacks.on_entries(&workspace.search, column, entries, n)


cdef void scan_unsorted(SplitterWorkspace* workspace, Py_ssize_t draw_index) noexcept nogil:
    cdef const EncodedColumn* column = drawn_column(workspace, draw_index)
    cdef SplitSearch* search = &workspace.search
    cdef const NodeStats* stats = search.stats
    cdef CoarseHistogram* coarse = workspace.coarse
    cdef SortedEntry* scratch = workspace.scratch
    cdef uint32_t* codes = <uint32_t*>scratch
    cdef SortedEntry* entries = workspace.entries
    cdef Py_ssize_t i, n_rows = stats.n_rows
    cdef bint high_cardinality = column.layout == RANKS and column.view.categorical
    if high_cardinality and n_rows < MIN_SIGNIFICANT_ROWS and workspace.mode == BEST_SPLIT:
        return
    kernels.gather_codes(coarse, codes_for_node(column, n_rows), stats, codes)
    if coarse.min_code == coarse.max_code:
        workspace.drawn[draw_index].length = 0
        return
    begin_feature(workspace, draw_index)
    if high_cardinality and stats.kind == SCALAR and fast_paths.category_histogram:
        scan_high_cardinality(workspace, column, codes)
    elif (
        n_rows >= MIN_ROWS_FOR_BOUNDS and stats.kind == SCALAR and stats.bound_scale
        and workspace.mode == BEST_SPLIT and not (search.monotonic_cst or column.view.categorical)
        and fast_paths.bounded_scan
    ):
        scan_with_bounds(search, coarse, column.missing_code, entries, scratch)
    else:
        for i in range(n_rows):
            entries[i] = make_entry(codes[i], i)
        entries = sort_in_range(entries, scratch, n_rows, coarse.min_code, coarse.max_code)
        scan_sorted(workspace, draw_index, entries, n_rows)


cdef inline void scan_high_cardinality(
    SplitterWorkspace* workspace, const EncodedColumn* column, const uint32_t* codes
) noexcept nogil:
    """Sum the rows by category, and sort the categories only if the feature could win."""
    cdef SplitSearch* search = &workspace.search
    cdef SortedEntry* present = workspace.entries
    cdef Py_ssize_t i
    cdef Py_ssize_t n = build_category_histogram(search.stats, codes, workspace.categories, present)
    categories_to_bins(workspace, present, n)
    if workspace.mode == RANDOM_SPLIT or penalized_gain_may_win(search, workspace.bins, n):
        present = sort_in_range(
            present, workspace.scratch, n, workspace.coarse.min_code, workspace.coarse.max_code
        )
        categories_to_bins(workspace, present, n)
        workspace.callbacks.on_categories(search, column, workspace.bins, n)
    for i in range(n):
        workspace.categories[code_of(present[i])] = CategorySums(0, 0, 0, 0, 0)


cdef inline bint penalized_gain_may_win(
    const SplitSearch* search, const Bin* bins, Py_ssize_t n
) noexcept nogil:
    """No binary split explains more variance than one branch per category would."""
    cdef const NodeStats* stats = search.stats
    cdef Significance significance = compute_significance(stats, bins, n, search.scratch.sums)
    return significance.score_factor > 0 and (
        significance.score_factor * significance.explained * stats.weight * (1 + 1e-9)
        >= gain_to_match(search) * stats.bound_scale
    )


cdef inline void categories_to_bins(
    SplitterWorkspace* workspace, const SortedEntry* present, Py_ssize_t n
) noexcept nogil:
    cdef CategorySums* sums
    cdef Py_ssize_t i
    for i in range(n):
        sums = workspace.categories + code_of(present[i])
        workspace.bins[i] = Bin(code_of(present[i]), <int32_t>sums.n_rows, <double*>sums, NULL)
