# Presorted columns of one node. A node is a range of the row array and, if its search needs them,
# a slice for each feature that may still vary in it, in ascending order of feature.
#
# - The slice of a PRESORTED column is the node's own range of that column's entries, in ascending
#   order. Positions count from the node's first row. Rows with the common value have no entry.
# - Slices of other layouts have no entries.
# - A slice of length 0 is known to be constant, and is dropped from the node's children.
from libc.stdint cimport int32_t, uint32_t

from ..base.radix_sort cimport SortedEntry, code_of, make_entry
from ..data.encoded_table cimport EncodedColumn


cdef struct ColumnSlice:
    int32_t feature
    int32_t length
    SortedEntry* entries


cdef inline void fill_slice(
    ColumnSlice* slice, const EncodedColumn* column, const int32_t* positions, Py_ssize_t n_rows
) noexcept nogil:
    """From the whole column. `positions`, unless NULL, maps a row to its position or to -1."""
    cdef const int32_t* stored_rows = column.view.indices
    cdef const uint32_t* indices = column.indices
    cdef SortedEntry* entries = slice.entries
    cdef uint32_t i, code = 0, common = column.common_code
    cdef int32_t position
    cdef Py_ssize_t n = 0
    for i in range(<uint32_t>column.length):
        code = max(code, (i + (i >= common)) & -(indices[i] & 1))  # the low bit marks a new value
        position = indices[i] >> 1
        if stored_rows != NULL:
            position = stored_rows[position]
        if positions != NULL:
            position = positions[position]
        entries[n] = make_entry(code, position)
        n += position >= 0
    set_slice_length(slice, n, n_rows)


cdef inline void set_slice_length(
    ColumnSlice* slice, Py_ssize_t n, Py_ssize_t n_rows
) noexcept nogil:
    if n == n_rows and n and code_of(slice.entries[0]) == code_of(slice.entries[n - 1]):
        n = 0
    slice.length = n


cdef inline Py_ssize_t drop_constant(ColumnSlice* slices, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, n_kept = 0
    for i in range(n):
        slices[n_kept] = slices[i]
        n_kept += slices[n_kept].length != 0
    return n_kept


cdef inline ColumnSlice* find_slice(
    ColumnSlice* slices, Py_ssize_t n, int32_t feature
) noexcept nogil:
    """The first slice at or after `feature`, or the last one."""
    cdef Py_ssize_t half
    while n > 1:
        half = n >> 1
        slices += half if slices[half - 1].feature < feature else 0
        n -= half
    return slices
