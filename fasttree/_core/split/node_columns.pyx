"""Presorted columns of one node."""


cdef void fill_slice(
    ColumnSlice* slice, const EncodedColumn* column, const int32_t* positions, Py_ssize_t n_rows
) noexcept nogil:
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
