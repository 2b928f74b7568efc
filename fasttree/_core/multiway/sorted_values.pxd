# The known values of each column among the rows that take part in a tree, so that a
# row of weight zero moves no threshold.
#
# A place counts up a column's values like a code, but in a PRESORTED column every one of several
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
    cdef uint8_t* has_code  # MOST_COUNTED_CODES for each BYTE_CODES column; NULL if it has them all

    cdef void look_at_rows(self, const TargetData* goal, Py_ssize_t n_taking_part) noexcept nogil
    cdef Py_ssize_t count_positions(self, Py_ssize_t feature) noexcept nogil
    cdef bint has_one_value(self, Py_ssize_t feature) noexcept nogil
    cdef ExactValue value_at(self, Py_ssize_t feature, Py_ssize_t place) noexcept nogil

    # The last place in [low, high) whose value does not exceed `bound`; `low` if there is none.
    cdef Py_ssize_t find_last_at_most(
        self, Py_ssize_t feature, ExactValue bound, Py_ssize_t low, Py_ssize_t high
    ) noexcept nogil

    # The first place, going by `step` from this one, that a row holds; or one past the end.
    cdef Py_ssize_t find_present(
        self, Py_ssize_t feature, Py_ssize_t place, int step
    ) noexcept nogil
