"""Exact histograms of a node, for low-cardinality columns."""

from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from ..base.fast_paths cimport fast_paths
from ..base.platform cimport lowest_bit, prefetch
from ..data.encoded_table cimport NO_CODE, CodeView, EncodedColumn, codes_for_node
from .accumulator cimport Bin, ClassAccumulator, ScalarAccumulator
from .best_split cimport NO_MISSING_SEEN, SplitSearch, begin_scan, is_decided
from .criteria cimport GINI
from .histogram_int cimport COLUMNS_PER_PASS, counts_to_sums
from .kernels cimport kernels
from .node_stats cimport weight_at
from .numeric cimport flush_gain_buffer
from .workspace cimport MAX_BATCH_SIZE, BatchSlot, HistogramBatch, begin_feature, drawn_column

cdef enum:
    PREFETCH_DISTANCE = 16  # rows
    UNROLL = 4


cdef void add_to_batch(SplitterWorkspace* workspace, Py_ssize_t draw_index) noexcept nogil:
    cdef const EncodedColumn* column = drawn_column(workspace, draw_index)
    cdef Py_ssize_t size = column.length * sums_per_bin(workspace.search.stats)
    cdef HistogramBatch* batch = &workspace.batch
    if size > batch.available:
        flush_batch(workspace)
    batch.available -= size
    batch.draw_indices[batch.size] = draw_index
    batch.slots[batch.size] = BatchSlot(column.byte_offset, batch.available)
    batch.size += 1
    # In a small node an early feature often has a perfect split, and the rest can be skipped.
    if batch.size == min(workspace.search.stats.n_rows - 1, MAX_BATCH_SIZE):
        flush_batch(workspace)


cdef void flush_batch(SplitterWorkspace* workspace) noexcept nogil:
    cdef const NodeStats* stats = workspace.search.stats
    cdef HistogramBatch* batch = &workspace.batch
    cdef Py_ssize_t i, first = 0, size = batch.size
    if (
        stats.targets.labels != NULL and not stats.fractional and stats.weight < 2.0 ** 31
        and (size <= COLUMNS_PER_PASS or workspace.has_column_copies)
        and fast_paths.integer_histogram
    ):
        while first < size:
            scan_integer_histograms(workspace, first, min(size - first, <int>COLUMNS_PER_PASS))
            first += COLUMNS_PER_PASS
    else:
        build_histograms(batch, stats, workspace.codes, workspace.codes_per_row)
        for i in range(size):
            scan_histogram(workspace, i)
    batch.size, batch.available = 0, batch.capacity


cdef void build_histograms(
    const HistogramBatch* batch, const NodeStats* stats, const uint8_t* codes, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t i, j, k, n_rows = stats.n_rows, n_sums = stats.n_sums
    cdef Py_ssize_t size = batch.size, unrolled = size - size % UNROLL
    cdef const BatchSlot* slots = &batch.slots[0]
    cdef const uint8_t* row
    cdef double* sums = batch.sums
    cdef double* found[UNROLL]  # located first, or each load would wait for the store before it
    cdef double weight, weighted_y
    for i in range(n_rows):
        row = codes + stats.rows[min(i + PREFETCH_DISTANCE, n_rows - 1)] * stride
        prefetch(row + slots.byte_offset)
        row, weight = codes + stats.rows[i] * stride, weight_at(stats.weights, i)
        if stats.kind == SCALAR:
            weighted_y = stats.weighted_y[i]
            for j in range(0, unrolled, 4):
                for k in range(UNROLL):
                    found[k] = find_bin(sums, slots[j + k], row, 2)
                for k in range(UNROLL):
                    add_pair(found[k], weight, weighted_y)
            for j in range(unrolled, size):
                add_pair(find_bin(sums, slots[j], row, 2), weight, weighted_y)
        else:
            sums = batch.sums + stats.class_index[i]
            for j in range(0, unrolled, 4):
                for k in range(UNROLL):
                    found[k] = find_bin(sums, slots[j + k], row, n_sums)
                for k in range(UNROLL):
                    found[k][0] += weight
            for j in range(unrolled, size):
                find_bin(sums, slots[j], row, n_sums)[0] += weight


cdef inline double* find_bin(
    double* sums, BatchSlot slot, const uint8_t* row, Py_ssize_t bin_size
) noexcept nogil:
    return sums + slot.start + bin_size * row[slot.byte_offset]


cdef inline void add_pair(double* sums, double weight, double weighted_y) noexcept nogil:
    sums[0] += weight
    sums[1] += weighted_y


cdef inline void scan_integer_histograms(
    SplitterWorkspace* workspace, Py_ssize_t first, Py_ssize_t n
) noexcept nogil:
    """Build and scan those of the `n` slots from `first`."""
    cdef SplitSearch* search = &workspace.search
    cdef const NodeStats* stats = search.stats
    cdef HistogramBatch* batch = &workspace.batch
    cdef const int32_t* draw_indices = &batch.draw_indices[first]
    cdef bint direct = (
        stats.criterion == GINI and search.limits.min_rows == 1
        and fast_paths.integer_histogram_scan
    )
    cdef CodeView[COLUMNS_PER_PASS] codes
    cdef const EncodedColumn* column
    cdef double* sums
    cdef Py_ssize_t i, n_thresholds, stride = 0
    for i in range(n):
        column = drawn_column(workspace, draw_indices[i])
        codes[i] = codes_for_node(column, stats.n_rows)
        stride = max(stride, COLUMNS_PER_PASS * column.length)
    kernels.count_columns(stats, codes, n, stride, batch.int_sums)
    for i in range(n):
        column = drawn_column(workspace, draw_indices[i])
        if direct and not column.view.categorical and column.missing_code == NO_CODE:
            n_thresholds = kernels.counts_to_gain_buffer(
                stats, batch.int_sums + i, column.length, stride, search.buffer,
                fast_paths.few_code_scan,
            )
            workspace.drawn[draw_indices[i]].length = n_thresholds > 0
            if n_thresholds:
                begin_feature(workspace, draw_indices[i])
                scan_gain_buffer(search, n_thresholds)
        else:
            sums = batch.sums + batch.slots[first + i].start
            counts_to_sums(stats, batch.int_sums + i, column.length, stride, sums)
            scan_histogram(workspace, first + i)


cdef inline void scan_gain_buffer(SplitSearch* search, Py_ssize_t n) noexcept nogil:
    cdef ScalarAccumulator scalar
    cdef ClassAccumulator multiclass
    if search.stats.kind == SCALAR:
        begin_scan(search, &scalar)
        flush_gain_buffer(search, scalar, n, NO_MISSING_SEEN)
    else:
        begin_scan(search, &multiclass)
        flush_gain_buffer(search, multiclass, n, NO_MISSING_SEEN)


cdef void scan_histogram(SplitterWorkspace* workspace, Py_ssize_t slot) noexcept nogil:
    """Pass the non-empty bins of one slot to the callback, and reset them to zero."""
    cdef SplitSearch* search = &workspace.search
    cdef const NodeStats* stats = search.stats
    cdef Py_ssize_t i, n, draw_index = workspace.batch.draw_indices[slot]
    cdef const EncodedColumn* column = drawn_column(workspace, draw_index)
    cdef double* sums = workspace.batch.sums + workspace.batch.slots[slot].start
    cdef Bin* bins = workspace.bins
    cdef bint needs_row_counts = stats.weights != NULL and search.limits.min_rows > 1
    if needs_row_counts or 2 * stats.n_rows < column.length * sums_per_bin(stats):
        n = list_bins_from_rows(workspace, column, sums)
    else:
        n = list_bins_from_sums(stats, sums, column.length, bins)
    if n == 1:
        workspace.drawn[draw_index].length = 0
    elif not is_decided(search, draw_index):
        begin_feature(workspace, draw_index)
        if column.view.categorical:
            workspace.callbacks.on_categories(search, column, bins, n)
        else:
            workspace.callbacks.on_bins(search, column, bins, n)
    for i in range(n):
        if stats.kind == SCALAR:
            bins[i].sums[0] = bins[i].sums[1] = 0
        else:
            memset(bins[i].sums, 0, stats.n_sums * sizeof(double))


cdef Py_ssize_t list_bins_from_sums(
    const NodeStats* stats, double* sums, Py_ssize_t n_codes, Bin* bins
) noexcept nogil:
    """Row counts are right only if the rows are unweighted."""
    cdef Py_ssize_t code, k, n = 0, size = sums_per_bin(stats)
    cdef Py_ssize_t n_weights = 1 if stats.kind == SCALAR else size
    cdef double weight
    for code in range(n_codes):
        weight = 0
        for k in range(n_weights):
            weight += sums[k]
        bins[n].code, bins[n].sums = code, sums
        bins[n].n_rows = <int32_t>weight if stats.weights == NULL else 1
        n += weight > 0
        sums += size
    return n


cdef Py_ssize_t list_bins_from_rows(
    SplitterWorkspace* workspace, const EncodedColumn* column, double* sums
) noexcept nogil:
    cdef const NodeStats* stats = workspace.search.stats
    cdef const uint8_t* codes = workspace.codes + column.byte_offset
    cdef int32_t* row_counts = workspace.batch.row_counts
    cdef Bin* bins = workspace.bins
    cdef uint64_t[4] present = [0, 0, 0, 0]
    cdef uint64_t bits
    cdef Py_ssize_t i, word, code, n = 0
    cdef Py_ssize_t size = sums_per_bin(stats), stride = workspace.codes_per_row
    for i in range(stats.n_rows):
        code = codes[stats.rows[i] * stride]
        row_counts[code] += 1
        present[code >> 6] |= 1ULL << (code & 63)
    for word in range((column.length + 63) >> 6):
        bits = present[word]
        while bits:
            code = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            bins[n].code, bins[n].n_rows, bins[n].sums = code, row_counts[code], sums + code * size
            row_counts[code] = 0
            n += 1
    return n
