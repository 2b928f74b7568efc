# Sparse rows are sifted on a dense block that holds the bins of zero between uses. Their stored
# values are listed once, written over it, and then erased by the same list.
from libc.stdint cimport int32_t, uint32_t

from ..data.matrix cimport Matrix, column_at


cdef struct Stored:
    Py_ssize_t index  # in the matrix's `stored`
    int32_t slot, row  # in the block


cdef inline size_t room_to_list(Matrix matrix, Py_ssize_t block_rows) noexcept:
    """For all the values of any block, whatever their columns turn out to be, and one more."""
    cdef Py_ssize_t start = 0, stop, most = 0
    while matrix.sparse and start < matrix.n_rows:
        stop = min(start + block_rows, matrix.n_rows)
        most, start = max(most, matrix.indptr[stop] - matrix.indptr[start] + 1), stop
    return most


cdef inline Py_ssize_t list_stored(
    Matrix matrix, Py_ssize_t start, Py_ssize_t n_rows, const int32_t* slots, Stored* listed
) noexcept nogil:
    """Those in columns whose slot is not negative. Returns how many there are."""
    cdef const int32_t* columns = matrix.stored.indices
    cdef Py_ssize_t row, index, n = 0
    cdef int32_t slot
    cdef uint32_t last_column = matrix.n_columns - 1
    for row in range(n_rows):
        for index in range(matrix.indptr[start + row], matrix.indptr[start + row + 1]):
            slot = slots[column_at(columns, index, last_column)]
            listed[n] = Stored(index, slot, row)
            n += slot >= 0
    return n
