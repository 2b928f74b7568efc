"""The search of a node whose sums are packed: list all thresholds, and score the best exactly."""

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from ..base.arena cimport arena_alloc_aligned, arena_alloc_zeroed
from ..base.fast_math cimport bits_to_float
from ..base.radix_sort cimport SortedEntry, code_of, position_of
from ..data.encoded_table cimport (
    BYTE_CODES, MAX_BYTE_CODES, NO_CODE, CodeView, EncodedColumn, code_at, codes_for_node,
)
from .accumulator cimport Bin, ClassAccumulator, ScalarAccumulator
from .best_split cimport (
    LEFT, NO_MISSING_SEEN, RIGHT, Side, SplitPoint, SplitSearch, consider_bins, gain_to_beat,
    gain_to_match, is_decided,
)
from .criteria cimport GINI
from .histogram cimport flush_batch
from .kernels cimport kernels
from .node_columns cimport ColumnSlice
from .node_stats cimport SCALAR, NodeStats
from .packed_scan_kernel cimport (
    HISTOGRAM_STRIDE, MAX_BATCH_COLUMNS, MAX_RANKED_ROWS, ColumnBatch, take_prefix_sums,
)
from .packed_sums cimport (
    MAX_PACKED_CLASSES, MAX_PACKED_ROWS, PROXY_BLOCK, PackedNode, min_proxy_to_match, unpack,
)
from .scan_items cimport count_known
from .strategy cimport scan_feature
from .workspace cimport begin_feature, drawn_column

cdef enum:
    CAPACITY = 4096  # words
    MAX_SEGMENT = CAPACITY // 4
    MIN_ROWS_FOR_HISTOGRAM = 7


cdef enum Indexing:
    BY_CODE
    BY_ROW
    BY_ENTRY


cdef struct Segment:
    int32_t start, stop, draw_index
    Indexing indexing
    Side missing
    uint64_t* histogram  # BY_CODE: from which the words are yet to be taken, or NULL


cdef struct PackedScan:
    uint64_t[CAPACITY + PROXY_BLOCK] lefts
    int32_t[CAPACITY + PROXY_BLOCK] proxies
    uint64_t* histograms  # for `by_code`; zero between uses, as is the next
    uint64_t* wide_histogram
    uint64_t* binned_histograms[MAX_BATCH_COLUMNS]
    double[MAX_BYTE_CODES * MAX_PACKED_CLASSES] bin_sums
    Segment[2 * MAX_BATCH_COLUMNS] segments
    int32_t[MAX_BATCH_COLUMNS] binned  # draw indices, as are the next
    int32_t[MAX_BATCH_COLUMNS] others
    ColumnBatch by_code, by_row
    Py_ssize_t size, n_segments, n_binned, n_others, n_features
    bint needs_finishing  # some segments are histograms, or wait for their missing values


cdef void allocate_packed_scan(
    SplitterWorkspace* workspace, EncodedTable table, Arena* arena
) noexcept nogil:
    cdef PackedScan* scan = <PackedScan*>arena_alloc_aligned(arena, sizeof(PackedScan))
    workspace.packed_scan = scan
    workspace.own_packed.words = <uint64_t*>arena_alloc_aligned(
        arena, min(table.n_rows, <Py_ssize_t>MAX_PACKED_ROWS) * sizeof(uint64_t)
    )
    if scan != NULL:
        scan.histograms = <uint64_t*>arena_alloc_zeroed(
            arena, min(table.n_byte_columns, <Py_ssize_t>MAX_BATCH_COLUMNS) * HISTOGRAM_STRIDE * 8
        )
        scan.wide_histogram = <uint64_t*>arena_alloc_zeroed(arena, MAX_SEGMENT * sizeof(uint64_t))
        clear(scan)


cdef inline void clear(PackedScan* scan) noexcept nogil:
    scan.size = scan.n_segments = scan.n_binned = scan.n_others = scan.n_features = 0
    scan.by_code.size = scan.by_row.size = scan.needs_finishing = 0


cdef void scan_packed_features(
    SplitterWorkspace* workspace, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef PackedScan* scan = <PackedScan*>workspace.packed_scan
    cdef Py_ssize_t i, n_rows = workspace.search.stats.n_rows
    # A histogram costs two additions for each code, and comparing rows grows with their square.
    cdef Py_ssize_t max_codes = min(n_rows * n_rows >> 3, 2 * n_rows + 256, <Py_ssize_t>MAX_SEGMENT)
    cdef const ColumnSlice* slice
    cdef const EncodedColumn* column
    if workspace.packed.n_classes and n_rows <= MAX_RANKED_ROWS:  # a word then costs more to score
        max_codes = min(max_codes, n_rows + 4 * n_rows // workspace.packed.n_classes)
    max_codes *= n_rows >= MIN_ROWS_FOR_HISTOGRAM
    for i in range(first, stop):
        if not has_room(scan):
            flush_packed(workspace)
            if is_decided(&workspace.search, i):
                return
        slice, scan.n_features = workspace.drawn[i], scan.n_features + 1
        column = &workspace.columns[slice.feature]
        if column.view.categorical and column.layout == BYTE_CODES:
            add_binned(workspace, i)
        elif column.view.categorical:
            add_other(scan, i)
        elif slice.entries != NULL:
            # A scan of more entries skips most of them in blocks, and is faster.
            if slice.length == n_rows <= MAX_SEGMENT:
                add_presorted(workspace, i, column, slice.entries)
            else:
                add_other(scan, i)
        elif column.n_codes <= max_codes:
            add_histogram(workspace, i, column)
        elif n_rows <= MAX_RANKED_ROWS:
            add_to_batch(&scan.by_row, column.codes, add_segments(scan, i, column, BY_ROW, n_rows))
        else:
            add_other(scan, i)
    flush_packed(workspace)


cdef inline bint has_room(const PackedScan* scan) noexcept nogil:
    """For two more segments of any length."""
    return (scan.size <= CAPACITY - 2 * MAX_SEGMENT) & (scan.n_features < MAX_BATCH_COLUMNS)


cdef inline void add_other(PackedScan* scan, Py_ssize_t draw_index) noexcept nogil:
    scan.others[scan.n_others] = draw_index
    scan.n_others += 1


cdef inline void add_to_batch(ColumnBatch* batch, CodeView codes, uint64_t* sums) noexcept nogil:
    batch.codes[batch.size], batch.sums[batch.size] = codes, sums
    batch.size += 1


cdef inline uint64_t* add_segment(PackedScan* scan, Segment segment, Py_ssize_t n) noexcept nogil:
    """Pad it to a multiple of 4, and return its words."""
    segment.start, segment.stop = scan.size, scan.size + (n + 3 & ~3)
    memset(&scan.lefts[segment.stop - 4], 0, 4 * sizeof(uint64_t))
    scan.segments[scan.n_segments], scan.size = segment, segment.stop
    scan.n_segments += 1
    return &scan.lefts[segment.start]


cdef inline uint64_t* add_segments(
    PackedScan* scan, Py_ssize_t draw_index, const EncodedColumn* column, Indexing indexing,
    Py_ssize_t n,
) noexcept nogil:
    """One, and a second if the column has missing values. Return the words of the first."""
    cdef Segment segment = Segment(0, 0, draw_index, indexing, NO_MISSING_SEEN, NULL)
    cdef uint64_t* lefts = add_segment(scan, segment, n)
    if column.missing_code != NO_CODE:
        segment.missing, scan.needs_finishing = LEFT, True
        add_segment(scan, segment, n)
    return lefts


cdef inline void add_histogram(
    SplitterWorkspace* workspace, Py_ssize_t draw_index, const EncodedColumn* column
) noexcept nogil:
    cdef PackedScan* scan = <PackedScan*>workspace.packed_scan
    cdef const NodeStats* stats = workspace.search.stats
    cdef CodeView codes = codes_for_node(column, stats.n_rows)
    cdef Segment* segment = &scan.segments[scan.n_segments]
    add_segments(scan, draw_index, column, BY_CODE, column.n_codes)
    if column.layout == BYTE_CODES:
        segment.histogram, scan.needs_finishing = add_byte_column(scan, codes), True
    else:
        segment.histogram = scan.wide_histogram
        kernels.sum_by_wide_code(
            codes, stats.rows, workspace.packed.words, stats.n_rows, segment.histogram
        )
        finish_histogram(workspace, segment)


cdef inline uint64_t* add_byte_column(PackedScan* scan, CodeView codes) noexcept nogil:
    """Return where its histogram will be."""
    add_to_batch(&scan.by_code, codes, NULL)
    return scan.histograms + (scan.by_code.size - 1) * HISTOGRAM_STRIDE


cdef void add_binned(SplitterWorkspace* workspace, Py_ssize_t draw_index) noexcept nogil:
    cdef PackedScan* scan = <PackedScan*>workspace.packed_scan
    cdef Py_ssize_t n_rows = workspace.search.stats.n_rows
    scan.binned[scan.n_binned] = draw_index
    scan.binned_histograms[scan.n_binned] = add_byte_column(
        scan, codes_for_node(drawn_column(workspace, draw_index), n_rows)
    )
    scan.n_binned += 1


cdef inline void add_presorted(
    SplitterWorkspace* workspace, Py_ssize_t draw_index, const EncodedColumn* column,
    const SortedEntry* entries,
) noexcept nogil:
    cdef PackedScan* scan = <PackedScan*>workspace.packed_scan
    cdef const uint64_t* words = workspace.packed.words
    cdef Py_ssize_t i, n_rows = workspace.search.stats.n_rows
    cdef Py_ssize_t n_known = count_known(entries, n_rows, column), n = min(n_known, n_rows - 1)
    cdef Side side = RIGHT if n_known < n_rows else NO_MISSING_SEEN
    cdef Segment segment = Segment(0, 0, draw_index, BY_ENTRY, side, NULL)
    cdef uint64_t missing = 0
    cdef uint64_t* lefts
    if n == 0:
        return
    lefts = add_segment(scan, segment, n)
    kernels.sum_by_entry(entries, words, n, lefts)
    if n_known < n_rows:
        for i in range(n_known, n_rows):
            missing += words[position_of(entries[i])]
        segment.missing = LEFT
        add_missing(lefts, n, missing, workspace.packed.total, add_segment(scan, segment, n))


cdef inline void add_missing(
    const uint64_t* lefts, Py_ssize_t n, uint64_t missing, uint64_t total, uint64_t* with_missing
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        with_missing[i] = lefts[i] + missing if (lefts[i] != 0) & (lefts[i] != total) else 0


cdef void flush_packed(SplitterWorkspace* workspace) noexcept nogil:
    cdef PackedScan* scan = <PackedScan*>workspace.packed_scan
    cdef const PackedNode* node = workspace.packed
    cdef const NodeStats* stats = workspace.search.stats
    cdef Py_ssize_t i
    if scan.by_code.size:
        kernels.sum_by_code(&scan.by_code, stats.rows, node.words, stats.n_rows, scan.histograms)
    if scan.by_row.size:
        kernels.sum_by_row(&scan.by_row, stats.rows, node.words, stats.n_rows, node.total)
    if scan.needs_finishing:
        for i in range(scan.n_segments):
            if scan.segments[i].histogram != NULL:
                finish_histogram(workspace, &scan.segments[i])
            elif scan.segments[i].missing == LEFT and scan.segments[i].indexing != BY_ENTRY:
                send_missing_left(workspace, &scan.segments[i])
    if scan.size:
        search_thresholds(workspace)
    for i in range(scan.n_binned):
        search_bins(workspace, scan.binned[i], scan.binned_histograms[i])
    for i in range(scan.n_others):
        if not is_decided(&workspace.search, scan.others[i]):
            scan_feature(workspace, scan.others[i])
    if workspace.batch.size:
        flush_batch(workspace)
    clear(scan)


cdef inline void finish_histogram(SplitterWorkspace* workspace, Segment* segment) noexcept nogil:
    cdef uint64_t* lefts = &(<PackedScan*>workspace.packed_scan).lefts[segment.start]
    cdef CodeView codes = drawn_column(workspace, segment.draw_index).codes
    cdef uint64_t first_bin = segment.histogram[code_at(codes, workspace.search.stats.rows[0])]
    workspace.drawn[segment.draw_index].length = first_bin != workspace.packed.total
    take_prefix_sums(segment.histogram, segment.stop - segment.start, lefts)
    segment.histogram = NULL


cdef inline void send_missing_left(SplitterWorkspace* workspace, Segment* segment) noexcept nogil:
    """Fill in a feature's second segment from its first."""
    cdef uint64_t* lefts = &(<PackedScan*>workspace.packed_scan).lefts[segment.start]
    cdef Py_ssize_t n = segment.stop - segment.start
    cdef uint64_t missing = sum_missing(workspace, segment, lefts - n)
    if missing:
        add_missing(lefts - n, n, missing, workspace.packed.total, lefts)
        (segment - 1).missing = RIGHT
    else:
        memset(lefts, 0, n * sizeof(uint64_t))


cdef inline uint64_t sum_missing(
    const SplitterWorkspace* workspace, const Segment* segment, const uint64_t* lefts
) noexcept nogil:
    cdef const EncodedColumn* column = drawn_column(workspace, segment.draw_index)
    cdef const NodeStats* stats = workspace.search.stats
    cdef uint64_t known, missing = 0
    cdef Py_ssize_t i
    if segment.indexing == BY_CODE:
        known = lefts[column.missing_code - 1] if column.missing_code else 0
        return workspace.packed.total - known
    for i in range(stats.n_rows):
        missing += workspace.packed.words[i] * (
            code_at(column.codes, stats.rows[i]) == column.missing_code
        )
    return missing


cdef inline void search_thresholds(SplitterWorkspace* workspace) noexcept nogil:
    """Sides with the same sums have the same score, so a later feature's copy is skipped."""
    cdef PackedScan* scan = <PackedScan*>workspace.packed_scan
    cdef const PackedNode* node = workspace.packed
    cdef SplitSearch* search = &workspace.search
    cdef const Segment* segment = scan.segments
    cdef uint64_t left = 0, right = 0
    cdef Py_ssize_t i = 0
    cdef int32_t best, min_proxy
    memset(&scan.lefts[scan.size], 0, 4 * sizeof(uint64_t))
    best = kernels.compute_packed_proxies(node, scan.lefts, scan.size, scan.proxies)
    if best < 0:
        return
    min_proxy = min_proxy_to_match(
        node, max(<double>bits_to_float(best), search.best.score * node.proxy_per_score)
    )
    while best >= min_proxy:
        i = kernels.find_candidate(scan.lefts, scan.proxies, i, scan.size, min_proxy, left, right)
        if i >= scan.size:
            return
        while segment.stop <= i:
            segment += 1
        left, right = scan.lefts[i], node.total - scan.lefts[i]
        consider_threshold(workspace, segment, i)
        if segment.missing != NO_MISSING_SEEN or segment.indexing == BY_ROW:
            consider_ties(workspace, segment, i)
        i += 1


cdef inline void consider_ties(
    SplitterWorkspace* workspace, const Segment* segment, Py_ssize_t index
) noexcept nogil:
    """Within the feature, a later threshold with the same score may be lower, and so win."""
    cdef const uint64_t* lefts = (<PackedScan*>workspace.packed_scan).lefts
    cdef uint64_t left = lefts[index], right = workspace.packed.total - left
    cdef Py_ssize_t i
    for i in range(index + 1, segment.stop):
        if lefts[i] == right:
            consider_threshold(workspace, segment, i)
    if segment.missing == RIGHT:
        for i in range(segment.stop, segment[1].stop):
            if (lefts[i] == left) | (lefts[i] == right):
                consider_threshold(workspace, segment + 1, i)


cdef void consider_threshold(
    SplitterWorkspace* workspace, const Segment* segment, Py_ssize_t index
) noexcept nogil:
    cdef PackedScan* scan = <PackedScan*>workspace.packed_scan
    cdef Bin left = unpack(workspace.packed, scan.lefts[index], scan.bin_sums)
    cdef SplitPoint point = find_point(workspace, segment, index - segment.start)
    begin_feature(workspace, segment.draw_index)
    if workspace.search.stats.kind == SCALAR:
        consider_bins(<ScalarAccumulator*>NULL, &workspace.search, &left, 1, point)
    else:
        consider_bins(<ClassAccumulator*>NULL, &workspace.search, &left, 1, point)


cdef inline SplitPoint find_point(
    const SplitterWorkspace* workspace, const Segment* segment, Py_ssize_t i
) noexcept nogil:
    """The codes either side of the segment's threshold `i`."""
    cdef const uint64_t* lefts = &(<PackedScan*>workspace.packed_scan).lefts[segment.start]
    cdef const EncodedColumn* column = drawn_column(workspace, segment.draw_index)
    cdef const NodeStats* stats = workspace.search.stats
    cdef const SortedEntry* entries = workspace.drawn[segment.draw_index].entries
    cdef uint32_t code, low = i, high = NO_CODE
    if segment.indexing == BY_ENTRY:
        low, high = code_of(entries[i]), code_of(entries[i + 1])
    elif segment.indexing == BY_CODE:
        while low and lefts[low - 1] == lefts[i]:
            low -= 1
        high = i + 1
        while lefts[high] == lefts[i]:
            high += 1
    else:
        low = code_at(column.codes, stats.rows[i])
        for i in range(stats.n_rows):
            code = code_at(column.codes, stats.rows[i])
            high = min(high, code | -<uint32_t>(code <= low))
    if high == column.missing_code:
        return SplitPoint(NO_CODE - 1, NO_CODE, RIGHT)
    return SplitPoint(low, high, segment.missing)


cdef inline void search_bins(
    SplitterWorkspace* workspace, Py_ssize_t draw_index, uint64_t* words
) noexcept nogil:
    """Unpack and clear a histogram, and pass it to a callback."""
    cdef PackedScan* scan = <PackedScan*>workspace.packed_scan
    cdef const EncodedColumn* column = drawn_column(workspace, draw_index)
    cdef Bin* bins = workspace.bins
    cdef Py_ssize_t i, n = 0, width = max(workspace.packed.n_classes, 2)
    cdef uint32_t code
    for code in range(<uint32_t>column.n_codes):
        bins[n].code = code
        n += words[code] != 0
    for i in range(n):
        code = bins[i].code
        bins[i] = unpack(workspace.packed, words[code], &scan.bin_sums[i * width])
        bins[i].code, words[code] = code, 0
    begin_feature(workspace, draw_index)
    if n == 1:
        workspace.drawn[draw_index].length = 0
    elif not column.view.categorical:
        workspace.callbacks.on_bins(&workspace.search, column, bins, n)
    elif categories_may_win(&workspace.search, bins, n):
        workspace.callbacks.on_categories(&workspace.search, column, bins, n)


cdef inline bint categories_may_win(
    const SplitSearch* search, const Bin* bins, Py_ssize_t n
) noexcept nogil:
    """No binary split gains more than one branch for each category would."""
    cdef const NodeStats* stats = search.stats
    cdef double weight, excess, squares, gain = 0, inverse = 1 / stats.weight
    cdef Py_ssize_t i, k
    if stats.kind == SCALAR:
        for i in range(n):
            excess = bins[i].sums[1] - stats.totals[0] * inverse * bins[i].sums[0]
            gain += excess * excess / bins[i].sums[0]
        return gain * (2 if stats.criterion == GINI else 1) >= gain_to_beat(search)
    for i in range(n):
        weight = squares = 0
        for k in range(stats.n_sums):
            weight += bins[i].sums[k]
            squares += bins[i].sums[k] * bins[i].sums[k]
        gain += squares / weight
    return gain * (1 + 1e-14) - stats.terms * inverse >= gain_to_match(search)
