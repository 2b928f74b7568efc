"""Hash or copy the rows of a dense or CSC matrix."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t

import numpy as np

from ..base.fast_math cimport ceil_div
from ..base.radix_sort cimport double_key
from ..base.random cimport splitmix64
from .matrix cimport ColumnView, Matrix, gather_doubles, load_doubles

cdef enum:
    TILE_ROWS = 256


def hash_rows(Matrix matrix not None, const Py_ssize_t[::1] columns):
    """A 64-bit hash of each row's values in `columns`. Missing values are equal to each other."""
    cdef uint64_t[::1] hashes = np.zeros(matrix.n_rows, np.uint64)
    cdef Py_ssize_t tile, j
    with nogil:
        if matrix.sparse:
            for j in range(columns.shape[0]):
                for tile in range(ceil_div(matrix.view(columns[j]).length, TILE_ROWS)):
                    hash_tile(matrix.view(columns[j]), columns[j], tile * TILE_ROWS, &hashes[0])
        else:
            for tile in range(ceil_div(matrix.n_rows, TILE_ROWS)):
                for j in range(columns.shape[0]):
                    hash_tile(matrix.views[columns[j]], columns[j], tile * TILE_ROWS, &hashes[0])
    return hashes.base


cdef void hash_tile(
    ColumnView view, Py_ssize_t column, Py_ssize_t start, uint64_t* hashes
) noexcept nogil:
    """Zero adds nothing, so that a sparse row has the same hash as its dense copy."""
    cdef double[TILE_ROWS] values
    cdef Py_ssize_t i, row, n = min(view.length - start, <Py_ssize_t>TILE_ROWS)
    cdef uint64_t key, salt = splitmix64(column + 1) | 1
    load_doubles(&view, start, n, values)
    for i in range(n):
        row = start + i if view.indices == NULL else view.indices[start + i]
        key = double_key(values[i]) if values[i] == values[i] else 1
        hashes[row] += splitmix64(key ^ key >> 32) * salt


def mix_into_keys(uint64_t[::1] keys, const uint64_t[:] words):
    """Update the running hash of each row with a word of its own."""
    cdef Py_ssize_t i
    cdef uint64_t key
    if len(words) != len(keys):
        raise ValueError("there must be a word for each key")
    with nogil:
        for i in range(keys.shape[0]):
            key = keys[i] ^ words[i]
            key = (key ^ key >> 32) * 0x9E3779B97F4A7C15ULL
            keys[i] = key ^ key >> 29


def copy_values(Matrix matrix not None, const uint32_t[::1] rows, const Py_ssize_t[::1] columns):
    """Doubles of shape (columns, rows), NaN where missing; and which columns are categorical.

    `rows` may be None for all the rows.
    """
    cdef bint has_rows = rows is not None
    cdef Py_ssize_t i, j, n_rows = rows.shape[0] if has_rows else matrix.n_rows
    cdef double[:, ::1] values = np.empty((columns.shape[0], n_rows))
    cdef uint8_t[::1] categorical = np.zeros(columns.shape[0], np.uint8)
    with nogil:
        for j in range(columns.shape[0]):
            categorical[j] = not matrix.sparse and matrix.views[columns[j]].categorical
            if matrix.sparse:
                for i in range(n_rows):
                    values[j, i] = matrix.value_at(rows[i] if has_rows else i, columns[j]).nearest
            elif n_rows and has_rows:
                gather_doubles(&matrix.views[columns[j]], &rows[0], n_rows, &values[j, 0])
            elif n_rows:
                load_doubles(&matrix.views[columns[j]], 0, n_rows, &values[j, 0])
    return values.base, categorical.base.view(bool)
