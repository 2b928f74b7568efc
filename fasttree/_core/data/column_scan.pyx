# cython: initializedcheck=False
"""Find which columns have missing values or fractions, and which nodes the missing values reach."""

from cython cimport floating
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

import numpy as np

from ..base.fast_math cimport ceil_div
from .matrix cimport (
    FLOAT32, FLOAT64, ColumnView, Matrix, column_at, double_at, is_unmasked_float, load_doubles,
)

cdef enum:
    TILE_ROWS = 256  # a row-major table is read once, since a tile stays in the cache
    CHUNK_VALUES = 2048
    MISSING = 1
    FRACTION = 2


def scan_columns(
    Matrix matrix not None, const Py_ssize_t[::1] columns, const uint8_t[::1] is_counted
):
    """Whether each of `columns` has a missing value, and whether a fraction, in the counted rows.

    The matrix may be dense, CSC or CSR.
    """
    cdef uint8_t[::1] found = np.zeros(matrix.n_columns, np.uint8)
    cdef bint has_all_rows = np.all(is_counted.base)
    with nogil:
        if matrix.is_csr:
            scan_csr(matrix, &is_counted[0], &found[0])
        elif has_all_rows and is_row_major_floats(matrix):
            scan_contiguous(matrix.views, matrix.n_values, matrix.n_columns, &found[0])
        else:
            scan_tiles(matrix, columns, &is_counted[0], &found[0])
    flags = found.base[columns]
    return flags & MISSING > 0, flags & FRACTION > 0


cdef bint is_row_major_floats(Matrix matrix) noexcept nogil:
    cdef Py_ssize_t j, size
    if matrix.sparse or not 0 < matrix.n_columns <= CHUNK_VALUES:
        return False
    size = 4 if matrix.views.dtype == FLOAT32 else 8
    for j in range(matrix.n_columns):
        if not (
            is_unmasked_float(matrix.views + j) and matrix.views[j].dtype == matrix.views.dtype
            and matrix.views[j].data == matrix.views.data + j * size
            and matrix.views[j].stride == matrix.n_columns * size
        ):
            return False
    return True


cdef void scan_contiguous(
    const ColumnView* first, Py_ssize_t n_values, Py_ssize_t n_columns, uint8_t* found
) noexcept nogil:
    """Flag each position in a chunk of whole rows, so that a narrow table is vectorised too."""
    cdef int32_t[CHUNK_VALUES] flags
    cdef Py_ssize_t i, start = 0, size = min(CHUNK_VALUES // n_columns * n_columns, n_values)
    memset(flags, 0, size * sizeof(int32_t))
    while start < n_values:
        if first.dtype == FLOAT32:
            add_flags(<const float*>first.data + start, min(size, n_values - start), flags)
        else:
            add_flags(<const double*>first.data + start, min(size, n_values - start), flags)
        start += size
    for i in range(size):
        found[i % n_columns] |= flags[i]


cdef inline void add_flags(const floating* values, Py_ssize_t n, int32_t* flags) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        flags[i] |= classify(values[i])


cdef void scan_csr(Matrix matrix, const uint8_t* is_counted, uint8_t* found) noexcept nogil:
    cdef Py_ssize_t row, i, column
    cdef ColumnView view
    for row in range(matrix.n_rows):
        view = matrix.view(row)
        for i in range(view.length if is_counted[row] else 0):
            column = column_at(view.indices, i, matrix.n_columns - 1)
            found[column] |= classify(double_at(&view, i))


cdef void scan_tiles(
    Matrix matrix, const Py_ssize_t[::1] columns, const uint8_t* is_counted, uint8_t* found
) noexcept nogil:
    cdef Py_ssize_t tile, j
    cdef ColumnView view
    if matrix.sparse:
        for j in range(columns.shape[0]):
            view = matrix.view(columns[j])
            for tile in range(ceil_div(view.length, TILE_ROWS)):
                scan_tile(&view, tile * TILE_ROWS, is_counted, found + columns[j])
        return
    for tile in range(ceil_div(matrix.n_rows, TILE_ROWS)):
        for j in range(columns.shape[0]):
            scan_tile(matrix.views + columns[j], tile * TILE_ROWS, is_counted, found + columns[j])


cdef void scan_tile(
    const ColumnView* view, Py_ssize_t start, const uint8_t* is_counted, uint8_t* found
) noexcept nogil:
    cdef double[TILE_ROWS] values
    cdef Py_ssize_t i, n = min(view.length - start, <Py_ssize_t>TILE_ROWS)
    cdef bint is_float = view.dtype == FLOAT32 or view.dtype == FLOAT64
    cdef uint8_t possible = (MISSING if view.may_be_missing else 0) | (FRACTION if is_float else 0)
    cdef uint8_t sought = possible & ~found[0]
    if not sought:
        return
    load_doubles(view, start, n, values)
    if sought == MISSING and not may_have_nan(values, n):
        return
    for i in range(n):
        if classify(values[i]) & sought and is_counted[row_at(view, start + i)]:
            found[0] |= classify(values[i])


cdef inline bint may_have_nan(const double* values, Py_ssize_t n) noexcept nogil:
    """A sum is NaN if any term is. Four of them hide the latency of an addition."""
    cdef double[4] sums = [0, 0, 0, 0]
    cdef Py_ssize_t i, lane
    for i in range(n // 4):
        for lane in range(4):
            sums[lane] += values[4 * i + lane]
    sums[0] += sums[1] + sums[2] + sums[3]
    return sums[0] != sums[0] or n % 4


cdef inline int32_t classify(floating value) noexcept nogil:
    """Adding `large` rounds a smaller value to an integer, and no larger one has a fraction."""
    cdef floating large = 2.0 ** 23 if floating is float else 2.0 ** 52, size = abs(value)
    return MISSING * (value != value) | FRACTION * ((size < large) & (size + large - large != size))


cdef inline Py_ssize_t row_at(const ColumnView* view, Py_ssize_t index) noexcept nogil:
    return index if view.indices == NULL else view.indices[index]


def find_splits_with_missing(
    Matrix matrix not None, const Py_ssize_t[::1] columns, const uint8_t[::1] is_counted,
    const Py_ssize_t[::1] leaves, const int32_t[::1] parent, const int32_t[::1] feature,
):
    """Flag the splits on `columns` that a counted row reaches with a missing value.

    The matrix is dense, and `leaves` has the node in which each row ends.
    """
    cdef Py_ssize_t[::1] slots = np.full(matrix.n_columns + 1, -1, np.intp)  # the last: leaves
    cdef uint8_t[:, ::1] bits = np.zeros((len(parent), ceil_div(len(columns), 8)), np.uint8)
    cdef uint8_t[::1] found = np.zeros(len(parent), np.uint8)
    cdef double[TILE_ROWS] values
    cdef Py_ssize_t tile, start, n, i, j, node
    slots.base[columns] = np.arange(len(columns))
    with nogil:
        for tile in range(ceil_div(matrix.n_rows, TILE_ROWS)):
            start = tile * TILE_ROWS
            n = min(matrix.n_rows - start, <Py_ssize_t>TILE_ROWS)
            for j in range(columns.shape[0]):
                load_doubles(matrix.views + columns[j], start, n, values)
                for i in range(n):
                    if values[i] != values[i] and is_counted[start + i]:
                        bits[leaves[start + i], j >> 3] |= 1 << (j & 7)
        for node in range(parent.shape[0] - 1, -1, -1):
            j = slots[feature[node] if feature[node] >= 0 else matrix.n_columns]
            found[node] = j >= 0 and bits[node, j >> 3] >> (j & 7) & 1
            for i in range(bits.shape[1] if node else 0):
                bits[parent[node], i] |= bits[node, i]
    return found.base.view(bool)
