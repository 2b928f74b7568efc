"""Dense ranks of one column of numbers, such as class labels."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

import numpy as np

from .matrix cimport Matrix, load_keys
from .sorting cimport Entry, code_of, position_of, sort_keys

cnp.import_array()


def rank(Matrix matrix not None):
    """For the first column: the first row with each value, in order, and each row's int32 rank."""
    cdef Py_ssize_t i, n_values = 0, n = matrix.n_rows
    cdef cnp.ndarray scratch = np.empty(3 * n, np.int64), ranks = np.empty(n, np.int32)
    cdef int64_t* keys = <int64_t*>scratch.data
    cdef Entry* entries = <Entry*>keys + n
    with nogil:
        load_keys(matrix.views, 0, n, keys)
        sort_keys(keys, entries, entries + n, n)
        for i in range(n):
            if code_of(entries[i]) == i:
                keys[n_values] = position_of(entries[i])
                n_values += 1
            (<int32_t*>ranks.data)[position_of(entries[i])] = n_values - 1
    return scratch[:n_values], ranks
