"""Check the indices of a CSR or CSC matrix, faster than SciPy does."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

import numpy as np

cnp.import_array()

cdef enum:
    BATCH_LINES = 128
    MAX_SIZE_PER_INDEX = 16  # beyond this, sorting is faster than clearing a look-up table

ctypedef fused SparseIndex:
    int32_t
    int64_t


def check_indices(cnp.ndarray indices not None, cnp.ndarray indptr not None, Py_ssize_t size):
    """Whether each line (a CSR row or CSC column) is sorted, and is known to have no duplicates.

    The arrays are contiguous, and both int32 or both int64. Raises ValueError unless `indptr`
    divides the indices into lines, and they are all below `size`.
    """
    cdef Py_ssize_t n = indices.shape[0], n_lines = indptr.shape[0] - 1
    if cnp.PyArray_ITEMSIZE(indices) == 4:
        return check(<int32_t*>indices.data, n, <int32_t*>indptr.data, n_lines, size)
    return check(<int64_t*>indices.data, n, <int64_t*>indptr.data, n_lines, size)


cdef tuple check(
    SparseIndex* indices, Py_ssize_t n, SparseIndex* indptr, Py_ssize_t n_lines, Py_ssize_t size
):
    cdef Py_ssize_t line
    if indptr[0] != 0 or indptr[n_lines] != n:
        raise ValueError("indptr must run from 0 to the number of stored values")
    for line in range(n_lines):
        if indptr[line] > indptr[line + 1]:
            raise ValueError("indptr must not decrease")
    if are_sorted_and_in_range(indices, indptr, n_lines, size):
        return True, True
    return False, are_distinct(indices, indptr, n_lines, size)


cdef bint are_sorted_and_in_range(
    SparseIndex* indices, SparseIndex* indptr, Py_ssize_t n_lines, size_t size
) noexcept nogil:
    """One loop checks a batch of lines, so that it vectorises even if each line is short."""
    cdef Py_ssize_t i, line, first, stop = 0
    cdef SparseIndex n_descents = 0
    while stop < n_lines:
        first, stop = stop, min(stop + BATCH_LINES, n_lines)
        for i in range(max(indptr[first], 1), indptr[stop]):
            n_descents += indices[i] <= indices[i - 1]
        for line in range(first, stop):
            i = indptr[line]
            if i < indptr[line + 1]:
                if indices[i] < 0 or <size_t>indices[indptr[line + 1] - 1] >= size:
                    return False
                n_descents -= i > 0 and indices[i] <= indices[i - 1]  # across a line boundary
        if n_descents:
            return False
    return True


cdef bint are_distinct(
    SparseIndex* indices, SparseIndex* indptr, Py_ssize_t n_lines, size_t size
) except -1:
    cdef bint finds_duplicates = size <= MAX_SIZE_PER_INDEX * <size_t>indptr[n_lines]
    cdef bint has_duplicates = False
    cdef cnp.ndarray table = np.zeros(size if finds_duplicates else 0, np.int32)
    cdef int32_t* last_line = <int32_t*>table.data  # that has each index, counted from 1
    cdef Py_ssize_t i, line
    cdef size_t index
    for line in range(n_lines):
        for i in range(indptr[line], indptr[line + 1]):
            index = indices[i]
            if index >= size:
                raise ValueError(f"indices must be at least 0 and under {size}")
            if finds_duplicates:
                has_duplicates |= last_line[index] > line
                last_line[index] = line + 1
    return finds_duplicates and not has_duplicates
