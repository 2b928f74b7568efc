"""Compute generated features, a tile of rows at a time. `GeneratedFeatures` defines them."""

cimport cython
cimport numpy as cnp
from libc.float cimport FLT_MAX
from libc.math cimport NAN, fabs
from libc.stdint cimport int32_t, int64_t

import numpy as np

from ..base.fast_math cimport ceil_div
from ..base.thread_pool cimport ThreadPool
from .kernels cimport kernels
from .matrix cimport ColumnView, ExactValue, Matrix, exact_at, load_doubles
from .weighted_sum cimport ROW_STEP, Terms, sum_row, sum_row_four_times

cnp.import_array()

cdef enum:  # as in `Kind`
    SUM, PRODUCT, RATIO, CENTERED, WEEKDAY, DAY, MONTH, HOUR

cdef enum:
    MAX_TILE_ROWS = 256
    TILE_VALUES = 1 << 14  # unless that leaves under `ROW_STEP` rows
    MAX_SEPARATE_ROWS = 4  # for more, a padded tile is quicker
    DAYS_IN_400_YEARS = 146097  # after which dates and weekdays repeat
    DAYS_FROM_MARCH_1600 = 135080  # to 1970

cdef double SMALLEST = 1e-100, LARGEST = 1e100  # as in `GeneratedFeatures`


@cython.final
cdef class FeatureGenerator:
    """Takes the arrays of valid `GeneratedFeatures`. Threads may share it."""

    cdef const int32_t[::1] kinds, columns, inputs  # a term reads `columns[inputs[term]]`
    cdef const int64_t[::1] starts, table_starts
    cdef const double[::1] weights, fills, tables
    cdef Py_ssize_t tile_rows

    def __cinit__(self, kinds, starts, columns, weights, fills, table_starts, tables):
        distinct, inputs = np.unique(columns, return_inverse=True)
        self.kinds, self.starts = kinds, starts
        self.columns, self.inputs = distinct, inputs.astype(np.int32)
        self.weights, self.fills = weights, fills
        self.table_starts, self.tables = table_starts, tables
        n_steps = TILE_VALUES // (ROW_STEP * max(len(distinct), 1))
        self.tile_rows = min(max(n_steps, 1) * ROW_STEP, MAX_TILE_ROWS)

    def evaluate(self, Matrix matrix not None, int n_threads=1):
        """The features of dense or CSR rows, as float32 of shape (rows, features)."""
        cdef cnp.npy_intp[2] shape = [matrix.n_rows, self.kinds.shape[0]]
        cdef cnp.ndarray out = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT32, True)
        cdef bint is_few = matrix.n_rows <= MAX_SEPARATE_ROWS
        shape = [1 if is_few else n_threads * self.tile_rows, self.columns.shape[0]]
        cdef cnp.ndarray tiles = cnp.PyArray_ZEROS(2, shape, cnp.NPY_FLOAT64, False)
        cdef Call call = Call(<void*>self, <void*>matrix, <double*>tiles.data, <float*>out.data)
        cdef ThreadPool pool
        cdef Py_ssize_t row
        if is_few:
            for row in range(matrix.n_rows):
                self.evaluate_row(matrix, row, call.tiles, call.out + row)
            return out
        pool = ThreadPool(n_threads)
        with pool, nogil:
            pool.run(evaluate_job, &call, ceil_div(matrix.n_rows, self.tile_rows))
        return out

    cdef void evaluate_tile(
        self, Matrix matrix, Py_ssize_t start, double* tile, float* out
    ) noexcept nogil:
        cdef Py_ssize_t feature, n = min(self.tile_rows, matrix.n_rows - start)
        cdef Py_ssize_t stride = ceil_div(n, ROW_STEP) * ROW_STEP
        cdef double[MAX_TILE_ROWS] values
        cdef Terms terms
        self.load_tile(matrix, start, n, tile, stride)
        for feature in range(self.kinds.shape[0]):
            if self.kinds[feature] == SUM:
                terms = self.terms_of(feature)
                kernels.sum_tile(&terms, tile, stride, values)
            else:
                self.evaluate_other(feature, matrix, start, n, tile, stride, values)
            store_floats(values, n, out + feature * matrix.n_rows)

    cdef void evaluate_row(
        self, Matrix matrix, Py_ssize_t row, double* inputs, float* out
    ) noexcept nogil:
        cdef Py_ssize_t i, n, feature = 0
        cdef double[4] values
        cdef Terms[4] terms
        self.load_tile(matrix, row, 1, inputs, 1)
        while feature < self.kinds.shape[0]:
            n = 0
            while n < 4 and feature + n < self.kinds.shape[0] and self.kinds[feature + n] == SUM:
                terms[n] = self.terms_of(feature + n)
                n += 1
            if n == 4:
                sum_row_four_times(terms, inputs, values)
            elif n:
                for i in range(n):
                    values[i] = sum_row(&terms[i], inputs, 0, 0)
            else:
                n = 1
                self.evaluate_other(feature, matrix, row, 1, inputs, 1, values)
            for i in range(n):
                store_floats(&values[i], 1, out + (feature + i) * matrix.n_rows)
            feature += n

    cdef inline Terms terms_of(self, Py_ssize_t feature) noexcept nogil:
        cdef Py_ssize_t first = self.starts[feature], n = self.starts[feature + 1] - first
        return Terms(&self.inputs[first], &self.weights[first], &self.fills[first], n)

    cdef inline void load_tile(
        self, Matrix matrix, Py_ssize_t start, Py_ssize_t n, double* tile, Py_ssize_t stride
    ) noexcept nogil:
        cdef Py_ssize_t i, row
        cdef double* values
        cdef double size
        for i in range(self.columns.shape[0]):
            values = tile + i * stride
            if matrix.sparse:
                for row in range(n):
                    values[row] = matrix.value_at(start + row, self.columns[i]).nearest
            else:
                load_doubles(&matrix.views[self.columns[i]], start, n, values)
            for row in range(n):
                size = fabs(values[row])
                values[row] = NAN if size > LARGEST else 0 if size < SMALLEST else values[row]

    cdef void evaluate_other(
        self, Py_ssize_t feature, Matrix matrix, Py_ssize_t start, Py_ssize_t n,
        const double* tile, Py_ssize_t stride, double* values,
    ) noexcept nogil:
        """Any kind but a sum. A division by zero is left to `store_floats`."""
        cdef Terms terms = self.terms_of(feature)
        cdef const double* a = tile + terms.inputs[0] * stride
        cdef const double* b = tile + terms.inputs[terms.n - 1] * stride
        cdef int32_t kind = self.kinds[feature]
        cdef Py_ssize_t row, first = self.table_starts[feature]
        cdef Py_ssize_t n_categories = self.table_starts[feature + 1] - first
        cdef const ColumnView* times
        if kind == PRODUCT:
            for row in range(n):
                values[row] = a[row] * b[row]
        elif kind == RATIO:
            for row in range(n):
                values[row] = a[row] / b[row]
        elif kind == CENTERED:
            for row in range(n):
                if 0 <= b[row] < n_categories:
                    values[row] = a[row] - self.tables[first + <Py_ssize_t>b[row]]
                else:
                    values[row] = a[row] - terms.fills[1]
        else:  # the tile's doubles could round a count of nanoseconds up to the next day
            times = &matrix.views[self.columns[terms.inputs[0]]]
            for row in range(n):
                values[row] = date_part(kind, exact_at(times, start + row), terms.weights[0])


cdef struct Call:
    void* generator
    void* matrix
    double* tiles  # by thread
    float* out


cdef void evaluate_job(void* context, Py_ssize_t item, int thread_id) noexcept nogil:
    cdef Call* call = <Call*>context
    cdef Py_ssize_t n_rows = (<FeatureGenerator>call.generator).tile_rows
    cdef Py_ssize_t size = n_rows * (<FeatureGenerator>call.generator).columns.shape[0]
    (<FeatureGenerator>call.generator).evaluate_tile(
        <Matrix>call.matrix, item * n_rows, call.tiles + thread_id * size, call.out + item * n_rows
    )


cdef inline void store_floats(const double* values, Py_ssize_t n, float* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <float>(values[i] if fabs(values[i]) <= FLT_MAX else NAN)


cdef inline double date_part(int32_t kind, ExactValue time, double ticks_per_day) noexcept nogil:
    """Years are counted from March, so that a leap day is the last of its year."""
    cdef int64_t ticks, per_day = <int64_t>ticks_per_day, day, year, month
    if not fabs(time.nearest) < 2.0 ** 63:  # missing, or clipped when it was read
        return NAN
    ticks = <int64_t>time.nearest + time.remainder
    if kind == HOUR:
        return (ticks % per_day + per_day) % per_day * 24 // per_day
    day = (ticks // per_day - (ticks % per_day < 0)) % DAYS_IN_400_YEARS
    day = (day + DAYS_IN_400_YEARS + DAYS_FROM_MARCH_1600) % DAYS_IN_400_YEARS
    if kind == WEEKDAY:
        return (day + 2) % 7
    day += (4 * day + 3) // DAYS_IN_400_YEARS  # as if every fourth year had a leap day
    year = (4 * day + 3) // 1461
    day -= 1461 * year // 4
    month = (5 * day + 2) // 153
    return (month + 2) % 12 + 1 if kind == MONTH else day - (153 * month + 2) // 5 + 1
