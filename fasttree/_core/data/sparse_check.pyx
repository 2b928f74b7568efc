"""Check the indices of a CSR or CSC matrix, in less time than SciPy takes."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

import numpy as np

cnp.import_array()

cdef enum:
    LINES_AT_ONCE = 128
    MOST_SIZE_PER_INDEX = 16  # fewer indices are sorted sooner than a table of them all is cleared

ctypedef fused Index:
    int32_t
    int64_t


def check_indices(cnp.ndarray indices not None, cnp.ndarray starts not None, Py_ssize_t size):
    """Whether those of each line (a CSR row or CSC column) ascend, and are known to be distinct.

    The arrays are contiguous, and both int32 or both int64. Raises ValueError unless `starts`
    divides the indices into lines, and they are all below `size`.
    """
    cdef Py_ssize_t n = indices.shape[0], n_lines = starts.shape[0] - 1
    if cnp.PyArray_ITEMSIZE(indices) == 4:
        return check(<int32_t*>indices.data, n, <int32_t*>starts.data, n_lines, size)
    return check(<int64_t*>indices.data, n, <int64_t*>starts.data, n_lines, size)


cdef tuple check(Index* indices, Py_ssize_t n, Index* starts, Py_ssize_t n_lines, Py_ssize_t size):
    cdef Py_ssize_t line
    if starts[0] != 0 or starts[n_lines] != n:
        raise ValueError("indptr must run from 0 to the number of stored values")
    for line in range(n_lines):
        if starts[line] > starts[line + 1]:
            raise ValueError("indptr must not decrease")
    if ascend_within(indices, starts, n_lines, size):
        return True, True
    return False, are_distinct(indices, starts, n_lines, size)


cdef bint ascend_within(
    Index* indices, Index* starts, Py_ssize_t n_lines, size_t size
) noexcept nogil:
    """Some lines at a time: a loop over all their indices is long, however short they are."""
    cdef Py_ssize_t i, line, first, stop = 0
    cdef Index n_falls = 0
    while stop < n_lines:
        first, stop = stop, min(stop + LINES_AT_ONCE, n_lines)
        for i in range(max(starts[first], 1), starts[stop]):
            n_falls += indices[i] <= indices[i - 1]
        for line in range(first, stop):
            i = starts[line]
            if i < starts[line + 1]:
                if indices[i] < 0 or <size_t>indices[starts[line + 1] - 1] >= size:
                    return False
                n_falls -= i > 0 and indices[i] <= indices[i - 1]  # from one line to the next
        if n_falls:
            return False
    return True


cdef bint are_distinct(Index* indices, Index* starts, Py_ssize_t n_lines, size_t size) except -1:
    cdef bint looks = size <= MOST_SIZE_PER_INDEX * <size_t>starts[n_lines], repeats = not looks
    cdef cnp.ndarray room = np.zeros(size * looks, np.int32)
    cdef int32_t* seen_in = <int32_t*>room.data  # the last line with each index, from 1
    cdef Py_ssize_t i, line
    cdef size_t index
    for line in range(n_lines):
        for i in range(starts[line], starts[line + 1]):
            index = indices[i]
            if index >= size:
                raise ValueError(f"indices must be at least 0 and under {size}")
            if looks:
                repeats |= seen_in[index] > line
                seen_in[index] = line + 1
    return not repeats
