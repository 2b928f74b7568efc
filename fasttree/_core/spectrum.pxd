# The known values of each column among the rows that take part in a tree, so that a
# row of weight zero moves no threshold.
#
# A place counts up a column's values like a code, but in a LISTED column every one of several
# equal values has its own. `index_of_code` takes either.
from libc.stdint cimport uint8_t

from .arena cimport Arena
from .matrix cimport Exact
from .table cimport Table
from .targets cimport Goal, Targets


cdef class Spectrum:
    cdef Table table
    cdef Targets targets
    cdef Arena arena
    cdef uint8_t* has_common  # by column
    cdef uint8_t* has_code  # MOST_COUNTED_CODES for each COUNTED column; NULL if it has them all

    cdef void look_at_rows(self, const Goal* goal, Py_ssize_t n_taking_part) noexcept nogil
    cdef Py_ssize_t count_places(self, Py_ssize_t feature) noexcept nogil
    cdef bint has_one_value(self, Py_ssize_t feature) noexcept nogil
    cdef Exact value_at(self, Py_ssize_t feature, Py_ssize_t place) noexcept nogil

    # The last place in [low, high) whose value does not exceed `bound`; `low` if there is none.
    cdef Py_ssize_t last_within(
        self, Py_ssize_t feature, Exact bound, Py_ssize_t low, Py_ssize_t high
    ) noexcept nogil

    # The first place, going by `step` from this one, that a row holds; or one past the end.
    cdef Py_ssize_t next_held(
        self, Py_ssize_t feature, Py_ssize_t place, int step
    ) noexcept nogil
