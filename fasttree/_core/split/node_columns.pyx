"""Hand a node's rows and sorted entries down to its children."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from ..base.radix_sort cimport make_entry


cdef void span_start(
    ColumnSlice* slice, const EncodedColumn* column, const int32_t* positions, Py_ssize_t n_rows
) noexcept nogil:
    cdef const int32_t* stored_rows = column.view.indices
    cdef const uint32_t* indices = column.indices
    cdef SortedEntry* entries = slice.entries
    cdef uint32_t place, code = 0, common = column.common_code
    cdef int32_t position
    cdef Py_ssize_t n = 0
    for place in range(<uint32_t>column.length):
        code = max(code, (place + (place >= common)) & -(indices[place] & 1))
        position = indices[place] >> 1
        if stored_rows != NULL:
            position = stored_rows[position]
        if positions != NULL:
            position = positions[position]
        entries[n] = make_entry(code, position)
        n += position >= 0
    set_slice_length(slice, n, n_rows)
