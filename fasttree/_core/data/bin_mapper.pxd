# Bin mapper: maps the values of each column to at most 256 bins.
#
# - A numeric column has ascending bin edges. A value's bin is the number of edges that it exceeds.
# - A categorical column has ascending categories in place of edges. Each has its own bin, and all
#   other categories share the next one.
# - Missing values have the bin after those. A mapper never changes once it is made.
# - In `search_trees` (bin_search.pxd), a column's tree begins at twice its start.
from libc.stdint cimport int16_t, int64_t, uint8_t, uint64_t

from .matrix cimport ColumnView, ExactValue


cdef enum:
    MAX_EDGES = 254


cdef class BinMapper:
    cdef const int64_t[::1] starts  # of each column's edges, and then their end
    cdef const double[::1] edges
    cdef const int16_t[::1] remainders  # as in `ExactValue`
    cdef const uint8_t[::1] categorical
    cdef readonly tuple arrays
    cdef uint64_t[::1] search_trees
    cdef bint has_remainders

    cdef Py_ssize_t count_edges(self, Py_ssize_t column) noexcept nogil
    cdef uint8_t value_to_bin(self, Py_ssize_t column, ExactValue value) noexcept nogil
    # For up to MAX_BATCH_SIZE values.
    cdef void values_to_bins(
        self, Py_ssize_t column, const ColumnView* view, Py_ssize_t start, Py_ssize_t n,
        uint8_t* bins,
    ) noexcept nogil
