"""Feature encoding: standardise numbers and one-hot encode categories, a row at a time."""

cimport cython
from libc.math cimport copysign, fabs, fabsf
from libc.stdint cimport uint32_t

import numpy as np

from ..base.arena cimport arena_alloc, arena_alloc_zeroed
from ..base.fast_math cimport bits_to_double, double_to_bits
from ..base.platform cimport unlikely
from ..base.simd_float8 cimport dot
from ..data.matrix cimport ColumnView, ExactValue, double_at, load_doubles, remainder_at

cpdef enum:
    UNUSED
    NUMBER
    CATEGORY
    MAX_SCALE_COUNT = 1000  # values, after which a column's scale is fixed

cdef enum:
    TILE_ROWS = 48
    CATEGORY_VALUE = 2


@cython.final
cdef class RowEncoder:
    """How each column of a table becomes part of a row. It borrows the arrays."""

    def __init__(
        self, Py_ssize_t width, const uint8_t[::1] kinds, const int32_t[::1] dense_index,
        const double[:, ::1] scales, const int64_t[::1] category_starts,
        const int32_t[::1] category_features,
    ):
        self.width, self.n_columns = width, kinds.shape[0]
        self.has_dense = np.max(dense_index) >= 0
        self.n_features = 2 * self.n_columns + category_features.shape[0]
        self.kinds, self.dense_index = &kinds[0], &dense_index[0]
        self.scales, self.category_starts = <const ColumnScale*>&scales[0, 0], &category_starts[0]
        self.category_features = &category_features[0] if category_features.shape[0] else NULL
        self.arguments = (
            width, kinds.base, dense_index.base, scales.base, category_starts.base,
            category_features.base,
        )

    def __reduce__(self):
        return RowEncoder, self.arguments

    cdef RowReader make_reader(self, Matrix matrix, Arena* arena) noexcept nogil:
        cdef Py_ssize_t row, n = self.n_columns
        cdef Py_ssize_t tile_rows = 1 if matrix.sparse else min(matrix.n_rows, TILE_ROWS)
        cdef RowReader reader = RowReader(0, 0, tile_rows, NULL, NULL, 0, NULL, NULL)
        reader.dense = <float*>arena_alloc_zeroed(arena, tile_rows * self.width * sizeof(float))
        if not matrix.sparse:
            reader.pending = <int32_t*>arena_alloc(arena, n * sizeof(int32_t))
            reader.distances = <double*>arena_alloc(arena, n * tile_rows * sizeof(double))
        else:
            n = 0
            for row in range(matrix.n_rows):
                n = max(n, matrix.indptr[row + 1] - matrix.indptr[row])
        reader.terms = <SparseTerm*>arena_alloc(arena, n * sizeof(SparseTerm))
        return reader

    cdef EncodedRow read(self, Matrix matrix, Py_ssize_t index, RowReader* reader) noexcept nogil:
        cdef SparseTerm* end = reader.terms
        cdef float* dense = reader.dense
        cdef Py_ssize_t i
        cdef double distance
        cdef float norm
        if matrix.sparse:
            end = read_sparse_row(self, matrix.view(index), dense, end)
        else:
            if not reader.start <= index < reader.stop:
                load_tile(self, matrix, index, reader)
            index -= reader.start
            dense += index * self.width
            for i in range(reader.n_pending):
                distance = reader.distances[i * reader.tile_rows + index]
                end = add_term(self, reader.pending[i], distance, end)
        dense[0] = 1
        norm = dot(dense, dense, self.width)
        for i in range(end - reader.terms):
            norm += reader.terms[i].value * reader.terms[i].value
        return EncodedRow(dense, reader.terms, end - reader.terms, norm)


cdef SparseTerm* read_sparse_row(
    RowEncoder encoder, ColumnView row, float* dense, SparseTerm* end
) noexcept nogil:
    cdef Py_ssize_t column, i
    cdef const ColumnScale* scale
    cdef double distance
    if encoder.has_dense:
        for column in range(encoder.n_columns):
            scale = &encoder.scales[column]
            if encoder.dense_index[column] >= 0:
                dense[encoder.dense_index[column]] = standardize(0 - scale.origin, scale)
    for i in range(row.length):
        column = row.indices[i]
        scale = &encoder.scales[column]
        distance = double_at(&row, i) - scale.origin
        end = add_term(encoder, column, distance, end)
        if encoder.dense_index[column] >= 0:
            dense[encoder.dense_index[column]] = standardize(distance, scale)
    return end


cdef void load_tile(
    RowEncoder encoder, Matrix matrix, Py_ssize_t start, RowReader* reader
) noexcept nogil:
    cdef Py_ssize_t column, index, n = min(reader.tile_rows, matrix.n_rows - start)
    cdef const ColumnScale* scale
    cdef double* distances
    reader.start, reader.stop, reader.n_pending = start, start + n, 0
    for column in range(encoder.n_columns):
        if encoder.kinds[column] == UNUSED:
            continue
        distances = reader.distances + reader.n_pending * reader.tile_rows
        scale, index = &encoder.scales[column], encoder.dense_index[column]
        load_distances(&matrix.views[column], start, n, scale.origin, distances)
        reader.pending[reader.n_pending] = column
        if encoder.kinds[column] == CATEGORY or index < 0:
            reader.n_pending += 1
        else:
            reader.n_pending += standardize_tile(
                distances, n, scale, reader.dense + index, encoder.width
            )


cdef inline void load_distances(
    const ColumnView* view, Py_ssize_t start, Py_ssize_t n, double origin, double* distances
) noexcept nogil:
    cdef Py_ssize_t i
    load_doubles(view, start, n, distances)
    for i in range(n):
        distances[i] -= origin
    if unlikely(fabs(origin) >= 2.0 ** 53):  # integers that doubles cannot tell apart
        for i in range(n):
            distances[i] += remainder_at(view, start + i)


cdef inline bint standardize_tile(
    const double* distances, Py_ssize_t n, const ColumnScale* scale, float* first, Py_ssize_t width
) noexcept nogil:
    """Returns whether a value is missing. The first loop is `standardize` for ordinary values."""
    cdef double center = scale.center, spread = scale.spread or 1.0
    cdef float limit = 0 if scale.knee else 3
    cdef float[TILE_ROWS] scaled
    cdef bint has_missing = False
    cdef Py_ssize_t i
    for i in range(n):
        scaled[i] = <float>((distances[i] - center) / spread)
    for i in range(n):
        first[i * width] = scaled[i]
        if unlikely(not fabsf(scaled[i]) < limit):
            first[i * width] = standardize(distances[i], scale)
            has_missing |= distances[i] != distances[i]
    return has_missing


cdef inline SparseTerm* add_term(
    RowEncoder encoder, Py_ssize_t column, double distance, SparseTerm* end
) noexcept nogil:
    """Write the value's sparse term at `end`, if it has one. Returns the new end."""
    cdef Py_ssize_t start
    if distance != distance:
        end[0] = SparseTerm(encoder.n_columns + column, CATEGORY_VALUE)
    elif encoder.kinds[column] == CATEGORY:
        start = encoder.category_starts[column]
        if distance >= encoder.category_starts[column + 1] - start:  # an unseen category
            return end
        end[0] = SparseTerm(encoder.category_features[start + <Py_ssize_t>distance], CATEGORY_VALUE)
    elif encoder.dense_index[column] < 0 and distance != 0:
        end[0] = SparseTerm(column, standardize(distance, &encoder.scales[column]))
    else:
        return end
    return end + 1


cdef inline double approx_log2(double x) noexcept nogil:
    """Exact at powers of two and linear between them, with the same bits everywhere."""
    return double_to_bits(x) * 2.0 ** -52 - 1023


cdef inline double approx_exp2(double x) noexcept nogil:
    return bits_to_double(<int64_t>((min(x, 1023) + 1023) * 2.0 ** 52))


cdef inline double compress(double distance, const ColumnScale* scale) noexcept nogil:
    if scale.knee == 0 or distance != distance:
        return distance
    return copysign(approx_log2(1 + fabs(distance) / scale.knee), distance)


cdef inline float standardize(double distance, const ColumnScale* scale) noexcept nogil:
    """A z-score that grows logarithmically beyond 3, so that no outlier can upset the weights."""
    cdef double z = (compress(distance, scale) - scale.center) / (scale.spread or 1.0)
    if unlikely(fabs(z) > 3):
        z = copysign(min(3 + approx_log2(fabs(z) - 2), 8.0), z)
    return <float>z if z == z else 0


def read_distances(
    Matrix matrix not None, const uint32_t[::1] rows, const Py_ssize_t[::1] columns,
    const double[:, ::1] scales,
):
    """By column and row: each value less its origin, and log-compressed beyond its knee."""
    cdef double[:, ::1] distances = np.empty((columns.shape[0], rows.shape[0]))
    cdef const ColumnScale* scale
    cdef ExactValue value
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(rows.shape[0]):
            for j in range(columns.shape[0]):
                value = matrix.value_at(rows[i], columns[j])
                scale = <const ColumnScale*>&scales[columns[j], 0]
                distances[j, i] = compress(value.nearest - scale.origin + value.remainder, scale)
    return np.asarray(distances)


def update_magnitudes(Matrix matrix not None, const uint32_t[::1] rows, double[:, ::1] scales):
    """Keep each spread at about the geometric mean of the column's nonzero magnitudes."""
    cdef ColumnScale* columns = <ColumnScale*>&scales[0, 0]
    cdef ColumnView view
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(rows.shape[0]):
            if matrix.sparse:
                view = matrix.view(rows[i])
                for j in range(view.length):
                    if columns[view.indices[j]].count < MAX_SCALE_COUNT:
                        add_magnitude(&columns[view.indices[j]], fabs(double_at(&view, j)))
            else:
                for j in range(matrix.n_columns):
                    if columns[j].count < MAX_SCALE_COUNT:
                        add_magnitude(&columns[j], fabs(double_at(&matrix.views[j], rows[i])))


cdef inline void add_magnitude(ColumnScale* scale, double size) noexcept nogil:
    cdef double mean = approx_log2(scale.spread)
    if 0 < size < 1e308:
        scale.count += 1
        scale.spread = approx_exp2(mean + (approx_log2(size) - mean) / scale.count)
