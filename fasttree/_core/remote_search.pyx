"""Search the histogram of one of CART's nodes."""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport calloc

from .arena cimport arena_free, arena_take, arena_take_zeroed
from .categories cimport categories_allocate, scan_categories
from .contest cimport open_contest
from .criteria cimport snap
from .ledger cimport Ledger
from .matrix cimport Matrix
from .sample cimport PAIR, measure_classes, sample_allocate, scale_below_one, set_weight, snapped
from .seeds cimport scramble
from .table cimport COUNTED, NO_CODE, RANKED, Column
from .thresholds cimport scan_groups


@cython.final
cdef class RemoteSearch:
    """Row i of `values` has a value of each column's code i, and `codes` has the number i.

    Only the criterion and the width of `targets` are read.
    """

    def __cinit__(
        self, Counter counter not None, Targets targets not None, Matrix values not None,
        Matrix codes not None, double weight_unit,
    ):
        cdef Py_ssize_t most_groups = max(counter.n_codes), n_lanes = counter.n_lanes
        cdef Arena* arena = &self.arena
        self.counter, self.targets, self.weight_unit = counter, targets, weight_unit
        self.of_values, self.of_codes = table_of(values), table_of(codes)
        sample_allocate(&self.sample, &targets.goal, 1, arena)
        categories_allocate(&self.scratch, most_groups, n_lanes, arena)
        self.sample.fractional, self.contest.bench = True, &self.scratch
        self.contest.ledger = <Ledger*>arena_take_zeroed(arena, sizeof(Ledger))
        self.contest.scratch.lanes = <double*>arena_take(arena, n_lanes * sizeof(double))
        self.groups = <Group*>arena_take_zeroed(arena, most_groups * sizeof(Group))
        self.buckets = <double*>arena_take(arena, most_groups * (n_lanes + 2) * sizeof(double))
        if arena.exhausted:
            raise MemoryError

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void take_classes(self, const double* heading) noexcept:
        cdef Sample* sample = &self.sample
        cdef Py_ssize_t label, lane, n = 0
        cdef double total = 0
        for label in range(self.counter.n_classes):
            sample.summary.classes[n] = label
            n += heading[1 + label] > 0
            total += heading[1 + label]
        set_weight(sample, total)
        for lane in range(n):
            sample.summary.values[lane] = heading[1 + sample.summary.classes[lane]] / total
            sample.totals[lane] = heading[1 + sample.summary.classes[lane]] * sample.unit
        sample.n_rows, sample.summary.weight = <Py_ssize_t>heading[0], total / self.weight_unit
        sample.summary.n_values = sample.n_lanes = self.n_present = n
        sample.summary.pure, sample.summary.impurity, sample.spread = n == 1, 0, 0
        if n > 1:
            measure_classes(sample)

    cdef void take_values(
        self, const double* heading, double centre, double scale, double lowest, double highest
    ) noexcept:
        cdef Sample* sample = &self.sample
        cdef double weight = heading[1], mean = heading[2] / weight
        cdef double squares = max(heading[3] - mean * heading[2], 1e-17 * heading[3], 1e-300)
        set_weight(sample, weight)
        self.rescale = scale_below_one((highest - lowest) * scale)
        sample.n_rows, sample.summary.weight = <Py_ssize_t>heading[0], weight / self.weight_unit
        sample.summary.n_values = sample.n_lanes = 1
        sample.summary.values[0] = min(max(centre + mean / scale, lowest), highest)
        sample.summary.pure = lowest == highest
        sample.summary.impurity = squares / weight / scale / scale if lowest < highest else 0
        sample.statistic, sample.spread = PAIR, sample.weight
        sample.mass = squares * sample.unit * self.rescale * self.rescale

    cdef Split best_split(self, const Shoot* shoot, const double* heading, Limits limits) noexcept:
        cdef const int32_t* drawn = self.counter.draw(shoot)
        cdef const double* cells = heading + self.counter.n_lanes + 2
        cdef Contest* contest = &self.contest
        cdef Py_ssize_t turn, n_groups, feature
        cdef Column column
        open_contest(contest, &self.sample, limits, scramble(shoot.seed))
        for turn in range(shoot.n_draws):
            feature = drawn[turn]
            n_groups = self.make_groups(feature, cells)
            column = self.of_values.columns[feature]
            column.missing_code = self.counter.n_codes[feature] - 1
            column.layout = RANKED if self.counter.has_many[feature] else COUNTED
            contest.turn, contest.feature, contest.trend, contest.credit = turn, feature, 0, 1
            if n_groups > 1 and column.view.categorical:
                scan_categories(contest, &column, self.groups, n_groups)
            elif n_groups > 1:
                scan_groups(contest, &column, self.groups, n_groups)
            if contest.best.turn == turn:
                self.best_cells = cells
            cells += self.counter.n_codes[feature] * self.counter.size_of_cell(feature)
        return contest.best

    cdef Py_ssize_t make_groups(self, Py_ssize_t column, const double* cells) noexcept:
        """Put the cells on the sample's grid, and make its totals their sums, which are exact."""
        cdef Sample* sample = &self.sample
        cdef bint has_classes = self.counter.n_classes > 0
        cdef Py_ssize_t n_lanes = self.n_present if has_classes else 2
        cdef Py_ssize_t code, lane, n = 0, size = self.counter.size_of_cell(column)
        cdef double factor = sample.unit * (1 if has_classes else self.rescale), part, weight = 0
        cdef double* bucket = self.buckets
        cdef const double* cell
        for lane in range(n_lanes if has_classes else 1):
            sample.totals[lane] = 0
        for code in range(self.counter.n_codes[column]):
            cell = cells + code * size
            if cell[0] == 0:
                continue
            self.groups[n], n = Group(code, <int32_t>cell[0], bucket, NULL), n + 1
            for lane in range(n_lanes if has_classes else 0):
                part = cell[1 + sample.summary.classes[lane]]
                part = snapped(part, sample.unit) if part else 0
                bucket[lane], weight = part, weight + part
                sample.totals[lane] += part
            if not has_classes:
                bucket[0], bucket[1] = snapped(cell[1], sample.unit), snap(cell[2] * factor, 3.0)
                weight += bucket[0]
                sample.totals[0] += bucket[1]
            elif n_lanes == 2:
                bucket[0] += bucket[1]
            bucket += n_lanes
            if self.counter.has_many[column]:
                # A PAIR of classes has one residual, where the cell has summed the squares of two.
                part = factor * factor * (0.5 if has_classes and n_lanes == 2 else 1)
                bucket[0], bucket[1] = cell[size - 2] * part, cell[size - 1] * part * part
                bucket += 2
        sample.weight = weight
        if has_classes:
            sample.n_lanes = n_lanes
            measure_classes(sample)
        return n


cdef Table table_of(Matrix matrix):
    """One in which a number's code is its row, and a category's is its number."""
    cdef Table table = Table.__new__(Table)
    cdef Py_ssize_t i
    table.matrix, table.n_rows, table.n_columns = matrix, matrix.n_rows, matrix.n_columns
    table.arenas = <Arena*>calloc(1, sizeof(Arena))
    if table.arenas != NULL:
        table.n_arenas = 1
        table.columns = <Column*>arena_take_zeroed(table.arenas, matrix.n_columns * sizeof(Column))
    if table.columns == NULL:
        raise MemoryError
    for i in range(matrix.n_columns):
        table.columns[i].view, table.columns[i].layout = matrix.view(i), RANKED
        table.columns[i].common_code = NO_CODE
    return table
