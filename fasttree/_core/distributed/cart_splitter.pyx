"""Search the histogram of one of CART's nodes."""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport calloc

from ..base.arena cimport arena_alloc, arena_alloc_zeroed, arena_free
from ..base.fast_math cimport snap
from ..base.random cimport splitmix64
from ..data.encoded_table cimport BYTE_CODES, NO_CODE, RANKS, EncodedColumn
from ..data.matrix cimport Matrix
from ..split.best_split cimport open_contest
from ..split.categorical cimport categories_allocate, scan_categories
from ..split.gain_buffer cimport Ledger
from ..split.node_stats cimport (
    SCALAR, measure_classes, node_stats_allocate, scale_below_one, set_weight, snapped,
)
from ..split.numeric cimport scan_groups


@cython.final
cdef class HistogramSplitter:
    """Row i of `values` has a value of each column's code i, and `codes` has the number i.

    Only the criterion and the width of `targets` are read.
    """

    def __cinit__(
        self, CartHistogramBuilder counter not None, Targets targets not None, Matrix values not None,
        Matrix codes not None, double weight_unit,
    ):
        cdef Py_ssize_t most_groups = max(counter.n_codes), n_sums = counter.n_sums
        cdef Arena* arena = &self.arena
        self.counter, self.targets, self.weight_unit = counter, targets, weight_unit
        self.value_table, self.code_table = table_of(values), table_of(codes)
        node_stats_allocate(&self.stats, &targets.data, 1, arena)
        categories_allocate(&self.scratch, most_groups, n_sums, arena)
        self.stats.fractional, self.search.context = True, &self.scratch
        self.search.ledger = <Ledger*>arena_alloc_zeroed(arena, sizeof(Ledger))
        self.search.scratch.sums = <double*>arena_alloc(arena, n_sums * sizeof(double))
        self.groups = <Bin*>arena_alloc_zeroed(arena, most_groups * sizeof(Bin))
        self.buckets = <double*>arena_alloc(arena, most_groups * (n_sums + 2) * sizeof(double))
        if arena.exhausted:
            raise MemoryError

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void take_classes(self, const double* heading) noexcept:
        cdef NodeStats* stats = &self.stats
        cdef Py_ssize_t label, lane, n = 0
        cdef double total = 0
        for label in range(self.counter.n_classes):
            stats.summary.classes[n] = label
            n += heading[1 + label] > 0
            total += heading[1 + label]
        set_weight(stats, total)
        for lane in range(n):
            stats.summary.values[lane] = heading[1 + stats.summary.classes[lane]] / total
            stats.totals[lane] = heading[1 + stats.summary.classes[lane]] * stats.weight_scale
        stats.n_rows, stats.summary.weight = <Py_ssize_t>heading[0], total / self.weight_unit
        stats.summary.n_values = stats.n_sums = self.n_present = n
        stats.summary.pure, stats.summary.impurity, stats.bound_scale = n == 1, 0, 0
        if n > 1:
            measure_classes(stats)

    cdef void take_values(
        self, const double* heading, double centre, double scale, double lowest, double highest
    ) noexcept:
        cdef NodeStats* stats = &self.stats
        cdef double weight = heading[1], mean = heading[2] / weight
        cdef double squares = max(heading[3] - mean * heading[2], 1e-17 * heading[3], 1e-300)
        set_weight(stats, weight)
        self.rescale = scale_below_one((highest - lowest) * scale)
        stats.n_rows, stats.summary.weight = <Py_ssize_t>heading[0], weight / self.weight_unit
        stats.summary.n_values = stats.n_sums = 1
        stats.summary.values[0] = min(max(centre + mean / scale, lowest), highest)
        stats.summary.pure = lowest == highest
        stats.summary.impurity = squares / weight / scale / scale if lowest < highest else 0
        stats.kind, stats.bound_scale = SCALAR, stats.weight
        stats.total_impurity = squares * stats.weight_scale * self.rescale * self.rescale

    cdef Split find_best_split(self, const PendingNode* shoot, const double* heading, SplitLimits limits) noexcept:
        cdef const int32_t* drawn = self.counter.draw(shoot)
        cdef const double* cells = heading + self.counter.n_sums + 2
        cdef SplitSearch* search = &self.search
        cdef Py_ssize_t draw_index, n_groups, feature
        cdef EncodedColumn column
        open_contest(search, &self.stats, limits, splitmix64(shoot.seed))
        for draw_index in range(shoot.n_draws):
            feature = drawn[draw_index]
            n_groups = self.make_groups(feature, cells)
            column = self.value_table.columns[feature]
            column.missing_code = self.counter.n_codes[feature] - 1
            column.layout = RANKS if self.counter.has_many[feature] else BYTE_CODES
            search.draw_index, search.feature, search.trend, search.credit = draw_index, feature, 0, 1
            if n_groups > 1 and column.view.categorical:
                scan_categories(search, &column, self.groups, n_groups)
            elif n_groups > 1:
                scan_groups(search, &column, self.groups, n_groups)
            if search.best.draw_index == draw_index:
                self.best_cells = cells
            cells += self.counter.n_codes[feature] * self.counter.size_of_cell(feature)
        return search.best

    cdef Py_ssize_t make_groups(self, Py_ssize_t column, const double* cells) noexcept:
        """Put the cells on the sample's grid, and make its totals their sums, which are exact."""
        cdef NodeStats* stats = &self.stats
        cdef bint has_classes = self.counter.n_classes > 0
        cdef Py_ssize_t n_sums = self.n_present if has_classes else 2
        cdef Py_ssize_t code, lane, n = 0, size = self.counter.size_of_cell(column)
        cdef double factor = stats.weight_scale * (1 if has_classes else self.rescale), part, weight = 0
        cdef double* sums = self.buckets
        cdef const double* cell
        for lane in range(n_sums if has_classes else 1):
            stats.totals[lane] = 0
        for code in range(self.counter.n_codes[column]):
            cell = cells + code * size
            if cell[0] == 0:
                continue
            self.groups[n], n = Bin(code, <int32_t>cell[0], sums, NULL), n + 1
            for lane in range(n_sums if has_classes else 0):
                part = cell[1 + stats.summary.classes[lane]]
                part = snapped(part, stats.weight_scale) if part else 0
                sums[lane], weight = part, weight + part
                stats.totals[lane] += part
            if not has_classes:
                sums[0], sums[1] = snapped(cell[1], stats.weight_scale), snap(cell[2] * factor, 3.0)
                weight += sums[0]
                stats.totals[0] += sums[1]
            elif n_sums == 2:
                sums[0] += sums[1]
            sums += n_sums
            if self.counter.has_many[column]:
                # A PAIR of classes has one residual, where the cell has summed the squares of two.
                part = factor * factor * (0.5 if has_classes and n_sums == 2 else 1)
                sums[0], sums[1] = cell[size - 2] * part, cell[size - 1] * part * part
                sums += 2
        stats.weight = weight
        if has_classes:
            stats.n_sums = n_sums
            measure_classes(stats)
        return n


cdef EncodedTable table_of(Matrix matrix):
    """One in which a number's code is its row, and a category's is its number."""
    cdef EncodedTable table = EncodedTable.__new__(EncodedTable)
    cdef Py_ssize_t i
    table.matrix, table.n_rows, table.n_columns = matrix, matrix.n_rows, matrix.n_columns
    table.arenas = <Arena*>calloc(1, sizeof(Arena))
    if table.arenas != NULL:
        table.n_arenas = 1
        table.columns = <EncodedColumn*>arena_alloc_zeroed(table.arenas, matrix.n_columns * sizeof(EncodedColumn))
    if table.columns == NULL:
        raise MemoryError
    for i in range(matrix.n_columns):
        table.columns[i].view, table.columns[i].layout = matrix.view(i), RANKS
        table.columns[i].common_code = NO_CODE
    return table
