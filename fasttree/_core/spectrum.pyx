"""Look up the training values of a column by size."""

cimport cython

from .arena cimport arena_free, arena_take, arena_take_zeroed
from .matrix cimport exact_at, exceeds
from .table cimport COUNTED, MOST_COUNTED_CODES, NO_CODE, Column, index_of_code, row_of
from .targets cimport takes_part


@cython.final
cdef class Spectrum:
    """The values of one table, under one choice of rows."""

    def __cinit__(self, Table table not None, Targets targets not None):
        cdef Py_ssize_t i, n_taking_part = 0
        self.table, self.targets = table, targets
        for i in range(table.n_rows):
            n_taking_part += takes_part(&targets.goal, i)
        self.has_common = <uint8_t*>arena_take(&self.arena, table.n_columns)
        if n_taking_part < table.n_rows:
            self.has_code = <uint8_t*>arena_take_zeroed(
                &self.arena, table.n_counted * MOST_COUNTED_CODES
            )
        if self.arena.exhausted:
            raise MemoryError
        for i in range(table.n_columns):
            self.has_common[i] = table.columns[i].length < table.n_rows
        if n_taking_part < table.n_rows:
            with nogil:
                self.look_at_rows(&targets.goal, n_taking_part)

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void look_at_rows(self, const Goal* goal, Py_ssize_t n_taking_part) noexcept nogil:
        cdef Py_ssize_t row, i, feature, n_listed, width = self.table.n_counted
        cdef const Column* column
        for row in range(self.table.n_rows):
            for i in range(width if takes_part(goal, row) else 0):
                self.has_code[i * MOST_COUNTED_CODES + self.table.codes[row * width + i]] = True
        for feature in range(self.table.n_columns):
            column, n_listed = &self.table.columns[feature], 0
            if column.layout != COUNTED and column.common_code != NO_CODE:
                for i in range(column.length):
                    n_listed += takes_part(goal, row_of(column, column.indices[i] >> 1))
                self.has_common[feature] = n_listed < n_taking_part

    cdef Py_ssize_t count_places(self, Py_ssize_t feature) noexcept nogil:
        cdef const Column* column = &self.table.columns[feature]
        if column.missing_code != NO_CODE:
            return column.missing_code
        return column.length + (column.common_code != NO_CODE)

    cdef Exact value_at(self, Py_ssize_t feature, Py_ssize_t place) noexcept nogil:
        cdef const Column* column = &self.table.columns[feature]
        return exact_at(&column.view, index_of_code(column, place))

    cdef bint has_one_value(self, Py_ssize_t feature) noexcept nogil:
        """By the codes, which divide the rows, since another thread could change the values."""
        cdef const Column* column = &self.table.columns[feature]
        cdef Py_ssize_t place, lowest = self.next_held(feature, 0, 1)
        cdef Py_ssize_t highest = self.next_held(feature, self.count_places(feature) - 1, -1)
        if highest < 0 or column.layout == COUNTED or lowest <= column.common_code <= highest:
            return lowest == highest
        for place in range(lowest + 1, highest + 1):
            if column.indices[place - (place > column.common_code)] & 1:  # a new value starts
                return False
        return True

    cdef Py_ssize_t last_within(
        self, Py_ssize_t feature, Exact bound, Py_ssize_t low, Py_ssize_t high
    ) noexcept nogil:
        cdef Py_ssize_t middle
        while high - low > 1:
            middle = (low + high) >> 1
            if exceeds(self.value_at(feature, middle), bound):
                high = middle
            else:
                low = middle
        return low

    cdef Py_ssize_t next_held(
        self, Py_ssize_t feature, Py_ssize_t place, int step
    ) noexcept nogil:
        cdef const Column* column = &self.table.columns[feature]
        cdef Py_ssize_t n_places = self.count_places(feature)
        cdef bint held
        while 0 <= place < n_places:
            if column.layout == COUNTED:
                held = self.has_code == NULL or self.has_code[
                    <Py_ssize_t>column.byte * MOST_COUNTED_CODES + place
                ]
            elif place == column.common_code:
                held = self.has_common[feature]
            else:
                held = takes_part(&self.targets.goal, row_of(column, index_of_code(column, place)))
            if held:
                break
            place += step
        return place
