"""Draw rows with replacement."""

cimport numpy as cnp
from libc.stdint cimport uint32_t, uint64_t

import numpy as np

from .search cimport scramble

cnp.import_array()


def count_draws(Py_ssize_t n_rows, Py_ssize_t n_draws, uint64_t seed):
    """How often each row is drawn, as float64. The same on every platform."""
    cdef cnp.ndarray result = np.zeros(n_rows)
    cdef double* counts = <double*>result.data
    cdef uint64_t word, start = scramble(seed)
    cdef Py_ssize_t i
    with nogil:
        for i in range(n_draws):
            word = scramble(start + i)  # times n_rows, over 2**64
            counts[((word >> 32) * n_rows + (<uint32_t>word * <uint64_t>n_rows >> 32)) >> 32] += 1
    return result
