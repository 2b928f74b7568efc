"""Hash or copy the rows of a training matrix, which is dense or CSC, to compare them."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t

import numpy as np

from ..base.radix_sort cimport double_key
from ..base.random cimport splitmix64
from .matrix cimport ColumnView, Matrix, gather_doubles, load_doubles

cdef enum:
    TILE_ROWS = 256


cdef inline uint64_t hash_value(double value, uint64_t salt) noexcept nogil:
    """Zero adds nothing, so that a sparse row has the hash of its dense copy."""
    cdef uint64_t key = double_key(value) if value == value else 1
    return splitmix64(key ^ key >> 32) * salt


def hash_rows(Matrix matrix not None, const Py_ssize_t[::1] columns):
    """A 64-bit hash of each row's values in `columns`. Missing values are equal to each other."""
    cdef uint64_t[::1] hashes = np.zeros(matrix.n_rows, np.uint64)
    cdef Py_ssize_t tile, j
    with nogil:
        if matrix.sparse:
            for j in range(columns.shape[0]):
                add_sparse(matrix.view(columns[j]), splitmix64(columns[j] + 1) | 1, &hashes[0])
        else:
            for tile in range((matrix.n_rows + TILE_ROWS - 1) // TILE_ROWS):
                for j in range(columns.shape[0]):
                    add_dense(
                        &matrix.views[columns[j]], tile * TILE_ROWS, splitmix64(columns[j] + 1) | 1,
                        &hashes[0],
                    )
    return hashes.base


cdef void add_dense(
    const ColumnView* view, Py_ssize_t start, uint64_t salt, uint64_t* hashes
) noexcept nogil:
    cdef double[TILE_ROWS] values
    cdef Py_ssize_t i, n = min(view.length - start, <Py_ssize_t>TILE_ROWS)
    load_doubles(view, start, n, values)
    for i in range(n):
        hashes[start + i] += hash_value(values[i], salt)


cdef void add_sparse(ColumnView view, uint64_t salt, uint64_t* hashes) noexcept nogil:
    cdef double[TILE_ROWS] values
    cdef Py_ssize_t i, n, start = 0
    while start < view.length:
        n = min(view.length - start, <Py_ssize_t>TILE_ROWS)
        load_doubles(&view, start, n, values)
        for i in range(n):
            hashes[view.indices[start + i]] += hash_value(values[i], salt)
        start += n


def copy_values(Matrix matrix not None, const uint32_t[::1] rows, const Py_ssize_t[::1] columns):
    """By column and row, with NaN for a missing value; and whether each column is categorical."""
    cdef double[:, ::1] values = np.empty((columns.shape[0], rows.shape[0]))
    cdef uint8_t[::1] categorical = np.zeros(columns.shape[0], np.uint8)
    cdef Py_ssize_t i, j
    with nogil:
        for j in range(columns.shape[0] if rows.shape[0] else 0):
            if matrix.sparse:
                for i in range(rows.shape[0]):
                    values[j, i] = matrix.value_at(rows[i], columns[j]).nearest
            else:
                gather_doubles(&matrix.views[columns[j]], &rows[0], rows.shape[0], &values[j, 0])
                categorical[j] = matrix.views[columns[j]].categorical
    return values.base, categorical.base.view(bool)
