# Sparse rows are sifted on a dense block that holds the bins of zero between uses. Their stored
# values are listed once, written over it, and then erased by the same list.
from libc.stdint cimport int32_t

from .matrix cimport Matrix


cdef struct Stored:
    Py_ssize_t index  # in the matrix's `stored`
    int32_t slot, row  # in the block


cdef inline size_t room_to_list(Matrix matrix, Py_ssize_t n_cells) noexcept:
    """For a block of this many cells: each is listed at most once, and one more is written."""
    if not matrix.sparse:
        return 0
    return min(n_cells, matrix.starts[matrix.n_rows] - matrix.starts[0]) + 1


cdef inline Py_ssize_t list_stored(
    Matrix matrix, Py_ssize_t start, Py_ssize_t n_rows, const int32_t* slots, Stored* listed
) noexcept nogil:
    """Those in columns whose slot is not negative. Returns how many there are."""
    cdef const int32_t* columns = matrix.stored.indices
    cdef Py_ssize_t row, index, n = 0
    cdef int32_t slot
    for row in range(n_rows):
        for index in range(matrix.starts[start + row], matrix.starts[start + row + 1]):
            slot = slots[columns[index]]
            listed[n] = Stored(index, slot, row)
            n += slot >= 0
    return n
