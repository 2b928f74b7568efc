# Cuts divide each column into at most 256 bins.
#
# - A column of numbers has ascending edges. A value's bin is the number of edges that it exceeds.
# - A column of categories lists some, ascending, in the same place. Each has its own bin, and
#   all the others share the next.
# - Missing values have the bin after those. Nothing here changes once it is made.
from libc.stdint cimport int16_t, int64_t, uint8_t

from .matrix cimport ColumnView, ExactValue


cdef enum:
    MOST_EDGES = 254
    MOST_AT_ONCE = 256  # values


cdef class BinMapper:
    cdef const int64_t[::1] starts  # by column, and then the end
    cdef const double[::1] edges
    cdef const int16_t[::1] remainders
    cdef const uint8_t[::1] categorical
    cdef readonly tuple arrays

    cdef Py_ssize_t count_edges(self, Py_ssize_t column) noexcept nogil
    # Of any number, but only of a category that is listed.
    cdef uint8_t value_to_bin(self, Py_ssize_t column, ExactValue value) noexcept nogil
    cdef void values_to_bins(
        self, Py_ssize_t column, const ColumnView* view, Py_ssize_t start, Py_ssize_t n, uint8_t* bins
    ) noexcept nogil
