"""Scale numbers and number categories, a row at a time."""

import numpy as np

cimport cython
from libc.math cimport copysign, fabs, fabsf
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from ..base.arena cimport arena_alloc, arena_alloc_zeroed
from ..base.platform cimport unlikely
from ..base.simd_float8 cimport dot
from ..data.matrix cimport ColumnView, ExactValue, double_at, load_doubles, remainder_at

cpdef enum:
    UNUSED
    NUMBER
    CATEGORY
    MAX_SCALE_COUNT = 1000  # values, after which a column's scale stays as it is

cdef enum:
    ROWS_AT_ONCE = 48
    CATEGORY_VALUE = 2


@cython.final
cdef class RowEncoder:
    """How each column of a table becomes part of a row. It borrows the arrays."""

    def __init__(
        self, Py_ssize_t width, const uint8_t[::1] kinds, const int32_t[::1] places,
        const double[:, ::1] scales, const int64_t[::1] category_starts,
        const int32_t[::1] category_features,
    ):
        self.width, self.n_columns = width, kinds.shape[0]
        self.has_places = np.max(places) >= 0
        self.n_features = 2 * self.n_columns + category_features.shape[0]
        self.kinds, self.places, self.scales = &kinds[0], &places[0], <const Scale*>&scales[0, 0]
        self.category_starts = &category_starts[0]
        self.category_features = &category_features[0] if category_features.shape[0] else NULL
        self.arguments = (
            width, kinds.base, places.base, scales.base, category_starts.base,
            category_features.base,
        )

    def __reduce__(self):
        return RowEncoder, self.arguments

    cdef Reader open(self, Matrix matrix, Arena* arena) noexcept nogil:
        cdef Py_ssize_t row, n = self.n_columns, height = min(matrix.n_rows, ROWS_AT_ONCE)
        cdef Reader reader = Reader(0, 0, 1 if matrix.sparse else height, NULL, NULL, 0, NULL, NULL)
        reader.dense = <float*>arena_alloc_zeroed(arena, reader.height * self.width * sizeof(float))
        if not matrix.sparse:
            reader.pending = <int32_t*>arena_alloc(arena, n * sizeof(int32_t))
            reader.cells = <double*>arena_alloc(arena, n * height * sizeof(double))
        else:
            n = 0
            for row in range(matrix.n_rows):
                n = max(n, matrix.indptr[row + 1] - matrix.indptr[row])
        reader.terms = <Term*>arena_alloc(arena, n * sizeof(Term))
        return reader

    cdef Row read(self, Matrix matrix, Py_ssize_t index, Reader* reader) noexcept nogil:
        cdef Term* end = reader.terms
        cdef float* dense = reader.dense
        cdef Py_ssize_t i
        cdef double cell
        cdef float norm
        if matrix.sparse:
            end = read_stored(self, matrix.view(index), dense, end)
        else:
            if not reader.start <= index < reader.stop:
                load_rows(self, matrix, index, reader)
            index -= reader.start
            dense += index * self.width
            for i in range(reader.n_pending):
                cell = reader.cells[i * reader.height + index]
                end = add_term(self, reader.pending[i], cell, end)
        dense[0] = 1
        norm = dot(dense, dense, self.width)
        for i in range(end - reader.terms):
            norm += reader.terms[i].value * reader.terms[i].value
        return Row(dense, reader.terms, end - reader.terms, norm)


cdef Term* read_stored(RowEncoder coder, ColumnView row, float* dense, Term* end) noexcept nogil:
    cdef Py_ssize_t column, i
    cdef const Scale* scale
    cdef double distance
    for column in range(coder.n_columns if coder.has_places else 0):
        scale = &coder.scales[column]
        if coder.places[column] >= 0:
            dense[coder.places[column]] = standardised(0 - scale.origin, scale)
    for i in range(row.length):
        column = row.indices[i]
        scale = &coder.scales[column]
        distance = double_at(&row, i) - scale.origin
        end = add_term(coder, column, distance, end)
        if coder.places[column] >= 0:
            dense[coder.places[column]] = standardised(distance, scale)
    return end


cdef void load_rows(RowEncoder coder, Matrix matrix, Py_ssize_t start, Reader* reader) noexcept nogil:
    cdef Py_ssize_t column, place, n = min(reader.height, matrix.n_rows - start)
    cdef const Scale* scale
    cdef double* cells
    reader.start, reader.stop, reader.n_pending = start, start + n, 0
    for column in range(coder.n_columns):
        if coder.kinds[column] == UNUSED:
            continue
        cells = reader.cells + reader.n_pending * reader.height
        scale, place = &coder.scales[column], coder.places[column]
        load_distances(&matrix.views[column], start, n, scale.origin, cells)
        reader.pending[reader.n_pending] = column
        if coder.kinds[column] == CATEGORY or place < 0:
            reader.n_pending += 1
        else:
            reader.n_pending += fill_place(cells, n, scale, reader.dense + place, coder.width)


cdef inline void load_distances(
    const ColumnView* view, Py_ssize_t start, Py_ssize_t n, double origin, double* cells
) noexcept nogil:
    cdef Py_ssize_t i
    load_doubles(view, start, n, cells)
    for i in range(n):
        cells[i] -= origin
    if unlikely(fabs(origin) >= 2.0 ** 53):  # where integers differ by less than doubles do
        for i in range(n):
            cells[i] += remainder_at(view, start + i)


cdef inline bint fill_place(
    const double* cells, Py_ssize_t n, const Scale* scale, float* first, Py_ssize_t width
) noexcept nogil:
    """Returns whether there is a gap. The first loop is `standardised` for ordinary values."""
    cdef double centre = scale.centre, spread = scale.spread or 1.0
    cdef float limit = 0 if scale.knee else 3
    cdef float[ROWS_AT_ONCE] plain
    cdef bint has_gap = False
    cdef Py_ssize_t i
    for i in range(n):
        plain[i] = <float>((cells[i] - centre) / spread)
    for i in range(n):
        first[i * width] = plain[i]
        if unlikely(not fabsf(plain[i]) < limit):
            first[i * width] = standardised(cells[i], scale)
            has_gap |= cells[i] != cells[i]
    return has_gap


cdef inline Term* add_term(RowEncoder coder, Py_ssize_t column, double cell, Term* end) noexcept nogil:
    """At `end`, if the cell gives one. Returns the new end."""
    cdef Py_ssize_t start
    if cell != cell:
        end[0] = Term(coder.n_columns + column, CATEGORY_VALUE)
    elif coder.kinds[column] == CATEGORY:
        start = coder.category_starts[column]
        if cell >= coder.category_starts[column + 1] - start:  # never seen
            return end
        end[0] = Term(coder.category_features[start + <Py_ssize_t>cell], CATEGORY_VALUE)
    elif coder.places[column] < 0 and cell != 0:
        end[0] = Term(column, standardised(cell, &coder.scales[column]))
    else:
        return end
    return end + 1


cdef inline double rough_log2(double x) noexcept nogil:
    """Exact at powers of two and straight between them, with the same bits everywhere."""
    cdef int64_t bits
    memcpy(&bits, &x, 8)
    return bits * 2.0 ** -52 - 1023


cdef inline double rough_exp2(double x) noexcept nogil:
    cdef int64_t bits = <int64_t>((min(x, 1023) + 1023) * 2.0 ** 52)
    memcpy(&x, &bits, 8)
    return x


cdef inline double bent(double distance, const Scale* scale) noexcept nogil:
    if scale.knee == 0 or distance != distance:
        return distance
    return copysign(rough_log2(1 + fabs(distance) / scale.knee), distance)


cdef inline float standardised(double distance, const Scale* scale) noexcept nogil:
    """Beyond three spreads it grows slowly, so that no outlier can upset the weights."""
    cdef double z = (bent(distance, scale) - scale.centre) / (scale.spread or 1.0)
    if unlikely(fabs(z) > 3):
        z = copysign(min(3 + rough_log2(fabs(z) - 2), 8.0), z)
    return <float>z if z == z else 0


def read_distances(
    Matrix matrix not None, const uint32_t[::1] rows, const Py_ssize_t[::1] columns,
    const double[:, ::1] scales,
):
    """By column and row: the values from their origins, bent at their knees."""
    cdef double[:, ::1] distances = np.empty((columns.shape[0], rows.shape[0]))
    cdef const Scale* scale
    cdef ExactValue cell
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(rows.shape[0]):
            for j in range(columns.shape[0]):
                cell, scale = matrix.value_at(rows[i], columns[j]), <const Scale*>&scales[columns[j], 0]
                distances[j, i] = bent(cell.nearest - scale.origin + cell.remainder, scale)
    return np.asarray(distances)


def update_magnitudes(Matrix matrix not None, const uint32_t[::1] rows, double[:, ::1] scales):
    """Keep each spread at about the geometric mean of the column's values that are not zero."""
    cdef Scale* columns = <Scale*>&scales[0, 0]
    cdef ColumnView view
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(rows.shape[0]):
            if matrix.sparse:
                view = matrix.view(rows[i])
                for j in range(view.length):
                    if columns[view.indices[j]].count < MAX_SCALE_COUNT:
                        add_size(&columns[view.indices[j]], fabs(double_at(&view, j)))
            else:
                for j in range(matrix.n_columns):
                    if columns[j].count < MAX_SCALE_COUNT:
                        add_size(&columns[j], fabs(double_at(&matrix.views[j], rows[i])))


cdef inline void add_size(Scale* scale, double size) noexcept nogil:
    cdef double mean = rough_log2(scale.spread)
    if 0 < size < 1e308:
        scale.count += 1
        scale.spread = rough_exp2(mean + (rough_log2(size) - mean) / scale.count)
