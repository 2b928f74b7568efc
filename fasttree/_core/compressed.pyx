"""Check the indices of a CSR or CSC matrix, in less time than SciPy takes."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

import numpy as np

cnp.import_array()

ctypedef fused Index:
    int32_t
    int64_t


def check_indices(cnp.ndarray indices not None, cnp.ndarray starts not None, Py_ssize_t size):
    """Whether those of every line ascend, and whether they are distinct.

    The arrays are contiguous, and both int32 or both int64. Raises ValueError unless `starts`
    divides the indices into lines, and they are all below `size`.
    """
    cdef Py_ssize_t n = indices.shape[0], n_lines = starts.shape[0] - 1
    if cnp.PyArray_ITEMSIZE(indices) == 4:
        return check(<int32_t*>indices.data, n, <int32_t*>starts.data, n_lines, size)
    return check(<int64_t*>indices.data, n, <int64_t*>starts.data, n_lines, size)


cdef tuple check(Index* indices, Py_ssize_t n, Index* starts, Py_ssize_t n_lines, Py_ssize_t size):
    cdef Py_ssize_t i, line, first
    cdef Index n_falls = 0, highest = size - 1, outside = 0
    if starts[0] != 0 or starts[n_lines] != n:
        raise ValueError("indptr must run from 0 to the number of stored values")
    for line in range(n_lines):
        first = starts[line]
        if not first <= starts[line + 1] <= n:
            raise ValueError("indptr must not decrease")
        if 0 < first < starts[line + 1]:
            n_falls -= indices[first] <= indices[first - 1]  # from one line to the next
    for i in range(1, n):
        n_falls += indices[i] <= indices[i - 1]
        outside |= (indices[i] < 0) | (indices[i] > highest)
    if outside or (n and not 0 <= indices[0] <= highest):
        raise ValueError(f"indices must be from 0 to {highest}")
    return n_falls == 0, n_falls == 0 or are_distinct(indices, starts, n_lines, size)


cdef bint are_distinct(Index* indices, Index* starts, Py_ssize_t n_lines, size) except -1:
    cdef cnp.ndarray room = np.zeros(size, np.int32)
    cdef int32_t* seen_in = <int32_t*>room.data  # the last line with each index, from 1
    cdef Py_ssize_t i, line
    cdef bint repeats = False
    for line in range(n_lines):
        for i in range(starts[line], starts[line + 1]):
            repeats |= seen_in[indices[i]] > line
            seen_in[indices[i]] = line + 1
    return not repeats
