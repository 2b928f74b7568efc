"""Look up the training values of a column by size."""

cimport cython

from ..base.arena cimport arena_alloc, arena_alloc_zeroed, arena_free
from ..data.encoded_table cimport (
    BYTE_CODES, MAX_BYTE_CODES, NO_CODE, EncodedColumn, index_of_code, row_of,
)
from ..data.matrix cimport exact_at, exceeds
from ..split.targets cimport is_included


@cython.final
cdef class SortedValues:
    """The values of one table, under one choice of rows."""

    def __cinit__(self, EncodedTable table not None, Targets targets not None):
        cdef Py_ssize_t i, n_taking_part = 0
        self.table, self.targets = table, targets
        for i in range(table.n_rows):
            n_taking_part += is_included(&targets.data, i)
        self.has_common = <uint8_t*>arena_alloc(&self.arena, table.n_columns)
        if n_taking_part < table.n_rows:
            self.has_code = <uint8_t*>arena_alloc_zeroed(
                &self.arena, table.n_byte_columns * MAX_BYTE_CODES
            )
        if self.arena.exhausted:
            raise MemoryError
        for i in range(table.n_columns):
            self.has_common[i] = table.columns[i].length < table.n_rows
        if n_taking_part < table.n_rows:
            with nogil:
                self.look_at_rows(&targets.data, n_taking_part)

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void look_at_rows(self, const TargetData* goal, Py_ssize_t n_taking_part) noexcept nogil:
        cdef Py_ssize_t row, i, feature, n_listed, width = self.table.n_byte_columns
        cdef const EncodedColumn* column
        for row in range(self.table.n_rows):
            for i in range(width if is_included(goal, row) else 0):
                self.has_code[i * MAX_BYTE_CODES + self.table.codes[row * width + i]] = True
        for feature in range(self.table.n_columns):
            column, n_listed = &self.table.columns[feature], 0
            if column.layout != BYTE_CODES and column.common_code != NO_CODE:
                for i in range(column.length):
                    n_listed += is_included(goal, row_of(column, column.indices[i] >> 1))
                self.has_common[feature] = n_listed < n_taking_part

    cdef Py_ssize_t count_positions(self, Py_ssize_t feature) noexcept nogil:
        cdef const EncodedColumn* column = &self.table.columns[feature]
        if column.missing_code != NO_CODE:
            return column.missing_code
        return column.length + (column.common_code != NO_CODE)

    cdef ExactValue value_at(self, Py_ssize_t feature, Py_ssize_t place) noexcept nogil:
        cdef const EncodedColumn* column = &self.table.columns[feature]
        return exact_at(&column.view, index_of_code(column, place))

    cdef bint has_one_value(self, Py_ssize_t feature) noexcept nogil:
        """By the codes, which divide the rows, since another thread could change the values."""
        cdef const EncodedColumn* column = &self.table.columns[feature]
        cdef Py_ssize_t place, lowest = self.find_present(feature, 0, 1)
        cdef Py_ssize_t highest = self.find_present(feature, self.count_positions(feature) - 1, -1)
        if highest < 0 or column.layout == BYTE_CODES or lowest <= column.common_code <= highest:
            return lowest == highest
        for place in range(lowest + 1, highest + 1):
            if column.indices[place - (place > column.common_code)] & 1:  # a new value starts
                return False
        return True

    cdef Py_ssize_t find_last_at_most(
        self, Py_ssize_t feature, ExactValue bound, Py_ssize_t low, Py_ssize_t high
    ) noexcept nogil:
        cdef Py_ssize_t middle
        while high - low > 1:
            middle = (low + high) >> 1
            if exceeds(self.value_at(feature, middle), bound):
                high = middle
            else:
                low = middle
        return low

    cdef Py_ssize_t find_present(
        self, Py_ssize_t feature, Py_ssize_t place, int step
    ) noexcept nogil:
        cdef const EncodedColumn* column = &self.table.columns[feature]
        cdef Py_ssize_t n_places = self.count_positions(feature)
        cdef bint held
        while 0 <= place < n_places:
            if column.layout == BYTE_CODES:
                held = self.has_code == NULL or self.has_code[
                    <Py_ssize_t>column.byte_offset * MAX_BYTE_CODES + place
                ]
            elif place == column.common_code:
                held = self.has_common[feature]
            else:
                held = is_included(&self.targets.data, row_of(column, index_of_code(column, place)))
            if held:
                break
            place += step
        return place
