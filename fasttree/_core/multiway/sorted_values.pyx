"""Binary search among a column's sorted training values."""

cimport cython

from ..base.arena cimport arena_alloc, arena_alloc_zeroed, arena_free
from ..data.encoded_table cimport (
    BYTE_CODES, MAX_BYTE_CODES, NO_CODE, EncodedColumn, index_of_code, row_of,
)
from ..data.matrix cimport exact_at, exceeds
from ..split.targets cimport is_included


@cython.final
cdef class SortedValues:
    """The values of one table, for one choice of rows."""

    def __cinit__(self, EncodedTable table not None, Targets targets not None):
        cdef Py_ssize_t i, n_included = 0
        self.table, self.targets = table, targets
        for i in range(table.n_rows):
            n_included += is_included(&targets.data, i)
        self.has_common = <uint8_t*>arena_alloc(&self.arena, table.n_columns)
        if n_included < table.n_rows:
            self.has_code = <uint8_t*>arena_alloc_zeroed(
                &self.arena, table.n_byte_columns * MAX_BYTE_CODES
            )
        if self.arena.exhausted:
            raise MemoryError
        for i in range(table.n_columns):
            self.has_common[i] = table.columns[i].length < table.n_rows
        if n_included < table.n_rows:
            with nogil:
                self.scan_rows(&targets.data, n_included)

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void scan_rows(self, const TargetData* targets, Py_ssize_t n_included) noexcept nogil:
        cdef Py_ssize_t row, i, feature, n_stored, width = self.table.n_byte_columns
        cdef const EncodedColumn* column
        for row in range(self.table.n_rows):
            if is_included(targets, row):
                for i in range(width):
                    self.has_code[i * MAX_BYTE_CODES + self.table.codes[row * width + i]] = True
        for feature in range(self.table.n_columns):
            column, n_stored = &self.table.columns[feature], 0
            if column.layout != BYTE_CODES and column.common_code != NO_CODE:
                for i in range(column.length):
                    n_stored += is_included(targets, row_of(column, column.indices[i] >> 1))
                self.has_common[feature] = n_stored < n_included

    cdef Py_ssize_t count_values(self, Py_ssize_t feature) noexcept nogil:
        cdef const EncodedColumn* column = &self.table.columns[feature]
        if column.missing_code != NO_CODE:
            return column.missing_code
        return column.length + (column.common_code != NO_CODE)

    cdef ExactValue value_at(self, Py_ssize_t feature, Py_ssize_t index) noexcept nogil:
        cdef const EncodedColumn* column = &self.table.columns[feature]
        return exact_at(&column.view, index_of_code(column, index))

    cdef bint has_one_value(self, Py_ssize_t feature) noexcept nogil:
        """Decided by the codes, since another thread could be changing the values."""
        cdef const EncodedColumn* column = &self.table.columns[feature]
        cdef Py_ssize_t index, lowest = self.find_present(feature, 0, 1)
        cdef Py_ssize_t highest = self.find_present(feature, self.count_values(feature) - 1, -1)
        if highest < 0 or column.layout == BYTE_CODES or lowest <= column.common_code <= highest:
            return lowest == highest
        for index in range(lowest + 1, highest + 1):
            if column.indices[index - (index > column.common_code)] & 1:  # a new value starts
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
        self, Py_ssize_t feature, Py_ssize_t index, int step
    ) noexcept nogil:
        cdef const EncodedColumn* column = &self.table.columns[feature]
        cdef Py_ssize_t n_values = self.count_values(feature)
        cdef bint is_present
        while 0 <= index < n_values:
            if column.layout == BYTE_CODES:
                is_present = self.has_code == NULL or self.has_code[
                    <Py_ssize_t>column.byte_offset * MAX_BYTE_CODES + index
                ]
            elif index == column.common_code:
                is_present = self.has_common[feature]
            else:
                is_present = is_included(
                    &self.targets.data, row_of(column, index_of_code(column, index))
                )
            if is_present:
                break
            index += step
        return index
