"""Dense ranks of one column of numbers, such as class labels."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

from ..base.radix_sort cimport SortedEntry, code_of, position_of, sort_keys
from .encoded_table cimport MAX_BYTE_CODES
from .matrix cimport Matrix, load_keys
from .small_hash cimport Distinct, distinct_number, distinct_start

cnp.import_array()

cdef enum:
    TILE_ROWS = 512


def dense_rank(Matrix matrix not None):
    """For the first column: the first row with each value, in order, and each row's int32 rank."""
    cdef Py_ssize_t i, start = 0, size, n = matrix.n_rows
    cdef cnp.ndarray result = np.empty(n, np.int32), firsts
    cdef int32_t* ranks = <int32_t*>result.data
    cdef int64_t[TILE_ROWS] keys
    cdef uint8_t[TILE_ROWS] ids
    cdef int32_t[MAX_BYTE_CODES] ranks_of_ids
    cdef Distinct distinct
    distinct_start(&distinct, MAX_BYTE_CODES)
    while start < n:
        size = min(TILE_ROWS, n - start)
        load_keys(matrix.views, start, size, keys)
        distinct_number(&distinct, keys, start, size, ids)
        if distinct.count > distinct.limit:
            return rank_many(matrix, ranks), result
        for i in range(size):
            ranks[start + i] = ids[i]
        start += size
    firsts = rank_keys(distinct.keys, distinct.count, ranks_of_ids)
    for i in range(distinct.count):
        (<int64_t*>firsts.data)[i] = distinct.first_rows[(<int64_t*>firsts.data)[i]]
    for i in range(n):
        ranks[i] = ranks_of_ids[ranks[i]]
    return firsts, result


cdef cnp.ndarray rank_many(Matrix matrix, int32_t* ranks):
    cdef cnp.ndarray keys = np.empty(matrix.n_rows, np.int64)
    load_keys(matrix.views, 0, matrix.n_rows, <int64_t*>keys.data)
    return rank_keys(<int64_t*>keys.data, matrix.n_rows, ranks)


cdef cnp.ndarray rank_keys(const int64_t* keys, Py_ssize_t n, int32_t* ranks):
    """Write each key's rank, and return the first place of each distinct one."""
    cdef cnp.ndarray scratch = np.empty(2 * n, np.int64)
    cdef int64_t* firsts = <int64_t*>scratch.data
    cdef SortedEntry* entries = <SortedEntry*>firsts + n
    cdef Py_ssize_t i, n_values = 0
    with nogil:
        sort_keys(keys, entries, <SortedEntry*>firsts, n)
        for i in range(n):
            if code_of(entries[i]) == i:
                firsts[n_values] = position_of(entries[i])
                n_values += 1
            ranks[position_of(entries[i])] = n_values - 1
    return scratch[:n_values]
