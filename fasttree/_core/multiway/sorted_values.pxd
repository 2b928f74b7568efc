# The sorted known values of each column, among the rows that are included in a fit. A row of weight
# zero therefore moves no threshold.
#
# An index counts up a column's values as a code does, but in a PRESORTED column each of several
# equal values has its own. `index_of_code` takes either.
from libc.stdint cimport uint8_t

from ..base.arena cimport Arena
from ..data.encoded_table cimport EncodedTable
from ..data.matrix cimport ExactValue
from ..split.targets cimport TargetData, Targets


cdef class SortedValues:
    cdef EncodedTable table
    cdef Targets targets
    cdef Arena arena
    cdef uint8_t* has_common  # by column
    cdef uint8_t* has_code  # MAX_BYTE_CODES for each BYTE_CODES column; NULL if all are present

    cdef void scan_rows(self, const TargetData* targets, Py_ssize_t n_included) noexcept nogil
    cdef Py_ssize_t count_values(self, Py_ssize_t feature) noexcept nogil
    cdef bint has_one_value(self, Py_ssize_t feature) noexcept nogil
    cdef ExactValue value_at(self, Py_ssize_t feature, Py_ssize_t index) noexcept nogil

    # The last index in [low, high) whose value does not exceed `bound`; `low` if there is none.
    cdef Py_ssize_t find_last_at_most(
        self, Py_ssize_t feature, ExactValue bound, Py_ssize_t low, Py_ssize_t high
    ) noexcept nogil

    # The first index, going by `step` from this one, that an included row has; or just outside.
    cdef Py_ssize_t find_present(
        self, Py_ssize_t feature, Py_ssize_t index, int step
    ) noexcept nogil
