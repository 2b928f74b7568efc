"""The splitter of distributed CART: finds a node's best split from its summed histogram."""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport calloc

from ..base.arena cimport arena_alloc, arena_alloc_zeroed, arena_free
from ..base.fast_math cimport snap
from ..base.random cimport splitmix64
from ..data.encoded_table cimport BYTE_CODES, NO_CODE, RANKS, EncodedColumn
from ..data.matrix cimport Matrix
from ..split.best_split cimport begin_search
from ..split.categorical cimport category_scratch_allocate, scan_categories
from ..split.node_stats cimport (
    SCALAR, compute_class_impurity, node_stats_allocate, scale_below_one, set_weight, snap_weight,
)
from ..split.numeric cimport scan_bins


@cython.final
cdef class HistogramSplitter:
    """Row i of `values` has a value with code i for each feature, and row i of `codes` has i.

    Only the criterion and the width of `targets` are read.
    """

    def __cinit__(
        self, CartHistogramBuilder builder not None, Targets targets not None,
        Matrix values not None, Matrix codes not None, double weight_unit,
    ):
        cdef Py_ssize_t max_bins = max(builder.n_codes), n_sums = builder.n_sums
        cdef Arena* arena = &self.arena
        self.builder, self.targets, self.weight_unit = builder, targets, weight_unit
        self.value_table, self.code_table = make_lookup_table(values), make_lookup_table(codes)
        node_stats_allocate(&self.stats, &targets.data, 1, arena)
        category_scratch_allocate(&self.scratch, max_bins, n_sums, arena)
        self.stats.fractional, self.search.context = True, &self.scratch
        self.search.scratch.sums = <double*>arena_alloc(arena, n_sums * sizeof(double))
        self.bins = <Bin*>arena_alloc_zeroed(arena, max_bins * sizeof(Bin))
        self.sums = <double*>arena_alloc(arena, max_bins * (n_sums + 2) * sizeof(double))
        if arena.exhausted:
            raise MemoryError

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void set_class_stats(self, const double* header) noexcept:
        cdef NodeStats* stats = &self.stats
        cdef const double* class_weights = header + 1
        cdef Py_ssize_t label, k, n = 0
        cdef double total = 0
        for label in range(self.builder.n_classes):
            stats.summary.classes[n] = label
            n += class_weights[label] > 0
            total += class_weights[label]
        set_weight(stats, total)
        for k in range(n):
            stats.summary.values[k] = class_weights[stats.summary.classes[k]] / total
            stats.totals[k] = class_weights[stats.summary.classes[k]] * stats.weight_scale
        stats.n_rows, stats.summary.weight = <Py_ssize_t>header[0], total / self.weight_unit
        stats.summary.n_values = stats.n_sums = n
        stats.summary.pure, stats.summary.impurity, stats.bound_scale = n == 1, 0, 0
        if n > 1:
            compute_class_impurity(stats)

    cdef void set_regression_stats(
        self, const double* header, double centre, double scale, double min_y, double max_y
    ) noexcept:
        cdef NodeStats* stats = &self.stats
        cdef double weight = header[1], mean = header[2] / weight
        cdef double squares = max(header[3] - mean * header[2], 1e-17 * header[3], 1e-300)
        set_weight(stats, weight)
        self.rescale = scale_below_one((max_y - min_y) * scale)
        stats.n_rows, stats.summary.weight = <Py_ssize_t>header[0], weight / self.weight_unit
        stats.summary.n_values = stats.n_sums = 1
        stats.summary.values[0] = min(max(centre + mean / scale, min_y), max_y)
        stats.summary.pure = min_y == max_y
        stats.summary.impurity = squares / weight / scale / scale if min_y < max_y else 0
        stats.kind, stats.bound_scale = SCALAR, stats.weight
        stats.total_impurity = squares * stats.weight_scale * self.rescale * self.rescale

    cdef Split find_best_split(
        self, const PendingNode* node, const double* header, SplitLimits limits
    ) noexcept:
        cdef const int32_t* drawn = self.builder.draw_features(node)
        cdef const double* histogram = header + self.builder.header_size
        cdef SplitSearch* search = &self.search
        cdef Py_ssize_t i, n_bins, feature
        cdef EncodedColumn column
        begin_search(search, &self.stats, limits, splitmix64(node.seed))
        for i in range(node.n_features):
            feature = drawn[i]
            n_bins = self.convert_bins(feature, histogram)
            column = self.value_table.columns[feature]
            column.missing_code = self.builder.n_codes[feature] - 1
            column.layout = RANKS if self.builder.high_cardinality[feature] else BYTE_CODES
            search.draw_index, search.feature = i, feature
            search.monotonic_cst, search.score_factor = 0, 1
            if n_bins > 1 and column.view.categorical:
                scan_categories(search, &column, self.bins, n_bins)
            elif n_bins > 1:
                scan_bins(search, &column, self.bins, n_bins)
            if search.best.draw_index == i:
                self.best_histogram = histogram
            histogram += self.builder.n_codes[feature] * self.builder.bin_size(feature)
        return search.best

    cdef Py_ssize_t convert_bins(self, Py_ssize_t feature, const double* histogram) noexcept:
        """Snap the non-empty bins to the node's grid, and make its totals their exact sums."""
        cdef NodeStats* stats = &self.stats
        cdef bint has_classes = self.builder.n_classes > 0
        cdef Py_ssize_t n_sums = stats.summary.n_values if has_classes else 2
        cdef Py_ssize_t code, k, n = 0, size = self.builder.bin_size(feature)
        cdef double scale = stats.weight_scale, weight = 0
        cdef double factor = scale * (1 if has_classes else self.rescale)
        # Two classes are scanned as one residual, but the worker has summed the squares of both.
        cdef double square_factor = factor * factor * (0.5 if has_classes and n_sums == 2 else 1)
        cdef double* sums = self.sums
        cdef const double* bin
        for k in range(stats.summary.n_values):
            stats.totals[k] = 0
        for code in range(self.builder.n_codes[feature]):
            bin = histogram + code * size
            if bin[0] == 0:
                continue
            self.bins[n], n = Bin(code, <int32_t>bin[0], sums, NULL), n + 1
            if has_classes:
                for k in range(n_sums):
                    sums[k] = bin[1 + stats.summary.classes[k]]
                    sums[k] = snap_weight(sums[k], scale) if sums[k] else 0
                    weight += sums[k]
                    stats.totals[k] += sums[k]
                if n_sums == 2:
                    sums[0] += sums[1]
            else:
                sums[0], sums[1] = snap_weight(bin[1], scale), snap(bin[2] * factor, 3.0)
                weight += sums[0]
                stats.totals[0] += sums[1]
            sums += n_sums
            if self.builder.high_cardinality[feature]:
                sums[0] = bin[size - 2] * square_factor
                sums[1] = bin[size - 1] * square_factor * square_factor
                sums += 2
        stats.weight = weight
        if has_classes:
            stats.n_sums = n_sums
            compute_class_impurity(stats)
        return n


cdef EncodedTable make_lookup_table(Matrix matrix):
    """A table in which a number's code is its row, and a category's code is its value."""
    cdef EncodedTable table = EncodedTable.__new__(EncodedTable)
    cdef Py_ssize_t i, n = matrix.n_columns
    table.matrix, table.n_rows, table.n_columns = matrix, matrix.n_rows, n
    table.arenas = <Arena*>calloc(1, sizeof(Arena))
    if table.arenas != NULL:
        table.n_arenas = 1
        table.columns = <EncodedColumn*>arena_alloc_zeroed(table.arenas, n * sizeof(EncodedColumn))
    if table.columns == NULL:
        raise MemoryError
    for i in range(n):
        table.columns[i].view, table.columns[i].layout = matrix.view(i), RANKS
        table.columns[i].common_code = NO_CODE
    return table
