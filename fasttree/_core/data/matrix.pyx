"""Zero-copy input matrix: columns of any dtype and stride, read in place."""

cimport cython
cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport INT64_MAX
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

import numpy as np

from ..base.platform cimport lowest_bit, prefetch
from ..base.radix_sort cimport double_key, exact_float_key

cnp.import_array()

cdef enum:
    PREFETCH_DISTANCE = 48

ctypedef const uint32_t* RowList

ctypedef fused RowSelection:
    Py_ssize_t  # the first of consecutive rows
    RowList

ctypedef fused LoadedValue:
    int64_t
    double


@cython.final
cdef class Matrix:
    """Numeric input for the kernels.

    Arrays hold booleans, integers, float32 or float64, aligned and in native byte order.
    """

    def __dealloc__(self):
        free(self.views)

    @staticmethod
    def from_array(cnp.ndarray array not None):
        """Borrow a two-dimensional array."""
        return from_2d_array(array)

    @staticmethod
    def from_plain_array(array, Py_ssize_t n_columns, bint only_floats=False):
        """Borrow `array` if it can be read as it is and has these columns; otherwise None."""
        cdef int dtype
        if not cnp.PyArray_CheckExact(array) or not cnp.PyArray_ISBEHAVED_RO(array):
            return None
        dtype = cnp.PyArray_TYPE(array)
        if dtype > cnp.NPY_DOUBLE or cnp.PyArray_NDIM(array) != 2:
            return None
        if only_floats and dtype < cnp.NPY_FLOAT:
            return None
        return from_2d_array(array) if cnp.PyArray_DIM(array, 1) == n_columns else None

    @staticmethod
    def from_columns(Py_ssize_t n_rows, list columns not None):
        """Borrow `(values, contiguous missing mask or None, is_categorical)` for each column."""
        cdef Matrix matrix = dense_matrix(n_rows, len(columns), tuple(columns))
        cdef ColumnView* view = matrix.views
        cdef cnp.ndarray values, missing_mask
        for values, missing_mask, categorical in columns:
            view[0] = view_of(values)
            view.categorical = categorical
            view.may_be_missing |= view.categorical
            if missing_mask is not None:
                view.missing_mask = <const uint8_t*>missing_mask.data
                view.may_be_missing = True
                if is_64_bit_integer(view):
                    choose_missing_key(view)
            view += 1
        return matrix

    @staticmethod
    def from_compressed(
        shape, cnp.ndarray values, cnp.ndarray indices, cnp.ndarray indptr, bint is_csr,
        bint has_sorted_indices,
    ):
        """Borrow CSC (to fit) or CSR (to predict): int32 indices, int64 indptr."""
        cdef Matrix matrix = Matrix.__new__(Matrix)
        matrix.n_rows, matrix.n_columns = shape
        matrix.sparse, matrix.is_csr, matrix.has_sorted_indices = True, is_csr, has_sorted_indices
        matrix.stored = view_of(values)
        matrix.stored.indices = <const int32_t*>indices.data
        matrix.indptr = <const int64_t*>indptr.data
        matrix.n_values = matrix.stored.length
        matrix.owners = values, indices, indptr
        return matrix

    def slice_rows(self, Py_ssize_t start, Py_ssize_t stop):
        """A range of rows of a dense or CSR matrix."""
        cdef Matrix part = dense_matrix(stop - start, 0 if self.sparse else self.n_columns, self)
        cdef Py_ssize_t i
        for i in range(part.n_columns):
            part.views[i] = self.views[i]
            part.views[i].data += start * part.views[i].stride
            part.views[i].length = part.n_rows
            if part.views[i].missing_mask != NULL:
                part.views[i].missing_mask += start
        if self.sparse:
            part.sparse, part.is_csr, part.n_columns = True, True, self.n_columns
            part.stored, part.indptr = self.stored, self.indptr + start
            part.has_sorted_indices = self.has_sorted_indices
        return part

    def hstack(self, Matrix other not None):
        """The columns of this dense matrix, followed by those of another."""
        cdef Py_ssize_t n_columns = self.n_columns + other.n_columns
        cdef Matrix stacked = dense_matrix(self.n_rows, n_columns, (self, other))
        memcpy(stacked.views, self.views, self.n_columns * sizeof(ColumnView))
        memcpy(stacked.views + self.n_columns, other.views, other.n_columns * sizeof(ColumnView))
        return stacked

    def select_columns(self, list columns not None):
        """Some columns of a dense or CSC matrix. For CSC they must ascend."""
        cdef Matrix part
        cdef Py_ssize_t i
        if self.sparse:
            return self if len(columns) == self.n_columns else select_csc(self, np.array(columns))
        part = dense_matrix(self.n_rows, len(columns), self)
        for i in range(part.n_columns):
            part.views[i] = self.views[<Py_ssize_t>columns[i]]
        return part

    def to_doubles(self, list columns not None):
        """Copy some numeric columns of a dense matrix into an array. A missing value is NaN."""
        cdef Py_ssize_t i
        cdef Matrix part = self.select_columns(columns)
        cdef cnp.ndarray values = np.empty((part.n_columns, part.n_rows))
        for i in range(part.n_columns):
            load_doubles(&part.views[i], 0, part.n_rows, <double*>values.data + i * part.n_rows)
        return values.T

    def to_dense(self):
        """A CSC matrix as a dense one of the same dtype. A dense one is returned as it is."""
        if not self.sparse:
            return self
        values, indices, indptr = self.owners
        columns = np.repeat(np.arange(self.n_columns), np.diff(indptr))
        dense = np.zeros((self.n_rows, self.n_columns), values.dtype, order="F")
        dense[indices[:len(columns)], columns] = values[:len(columns)]
        return from_2d_array(dense)

    def nonempty_columns(self):
        """The columns of a CSC matrix that store a value."""
        indptr = self.owners[2]
        return np.flatnonzero(indptr[1:] > indptr[:self.n_columns])

    cdef ColumnView view(self, Py_ssize_t index) noexcept nogil:
        cdef ColumnView view
        if not self.sparse:
            return self.views[index]
        view = self.stored
        view.data += self.indptr[index] * view.stride
        view.indices += self.indptr[index]
        view.length = self.indptr[index + 1] - self.indptr[index]
        return view

    cdef ExactValue value_at(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
        cdef int32_t i, half, n, found = 0, low = 0, index = column if self.is_csr else row
        cdef ColumnView view
        if not self.sparse:
            return exact_at(&self.views[column], row)
        view = self.view(row if self.is_csr else column)
        n = view.length
        if not self.has_sorted_indices:
            for i in range(n):  # no early exit, so that the loop is vectorised
                found |= (i + 1) & -<int32_t>(view.indices[i] == index)
            return exact_at(&view, min(found, n) - 1)  # duplicate indices would mix their bits
        while n > 1:
            half = n >> 1
            low += half if view.indices[low + half] <= index else 0
            n -= half
        return exact_at(&view, low if n and view.indices[low] == index else -1)


cdef Matrix from_2d_array(cnp.ndarray array):
    cdef Matrix matrix = dense_matrix(array.shape[0], array.shape[1], array)
    cdef ColumnView view = view_of(array)
    cdef Py_ssize_t column
    for column in range(matrix.n_columns):
        matrix.views[column] = view
        view.data += array.strides[1]
    return matrix


cdef Matrix select_csc(Matrix matrix, columns):
    values, indices, indptr = matrix.owners
    lengths = indptr[columns + 1] - indptr[columns]
    new_indptr = np.append(0, np.cumsum(lengths))
    if lengths.sum() < matrix.n_values:
        offsets = np.repeat(indptr[columns + 1] - new_indptr[1:], lengths)
        positions = offsets + np.arange(len(offsets))
        values, indices = values[positions], indices[positions]
    shape = matrix.n_rows, len(columns)
    return Matrix.from_compressed(shape, values, indices, new_indptr, False, True)


cdef Matrix dense_matrix(Py_ssize_t n_rows, Py_ssize_t n_columns, owners):
    cdef Matrix matrix = Matrix.__new__(Matrix)
    matrix.n_rows = n_rows
    matrix.n_columns = n_columns
    matrix.n_values = n_rows * n_columns
    matrix.owners = owners
    matrix.views = <ColumnView*>calloc(n_columns + 1, sizeof(ColumnView))
    if matrix.views == NULL:
        raise MemoryError
    return matrix


cdef ColumnView view_of(cnp.ndarray array):
    cdef int log_size = lowest_bit(cnp.PyArray_ITEMSIZE(array))
    cdef Dtype dtype = <Dtype>(UINT8 + log_size)
    if cnp.PyArray_ISFLOAT(array):
        dtype = FLOAT32 if log_size == 2 else FLOAT64
    elif cnp.PyArray_ISSIGNED(array):
        dtype = <Dtype>(INT8 + log_size)
    return ColumnView(
        data=array.data, stride=array.strides[0], length=array.shape[0], missing_mask=NULL,
        indices=NULL, missing_key=INT64_MAX, dtype=dtype, categorical=False,
        may_be_missing=dtype <= FLOAT64,
    )


cdef void choose_missing_key(ColumnView* view) noexcept nogil:
    """A 64-bit integer can have any key, so search for one that this column does not use."""
    cdef ColumnView unmasked = view[0]
    cdef Py_ssize_t row = 0
    cdef int64_t key
    unmasked.missing_mask = NULL
    while row < view.length:
        load_keys(&unmasked, row, 1, &key)
        row += 1
        if key == view.missing_key:
            view.missing_key = <int64_t>(<uint64_t>key * 6364136223846793005ULL + 1)
            row = 0


cdef inline int64_t to_key(Number value) noexcept nogil:
    if Number is float:
        return exact_float_key(value)
    elif Number is double:
        return double_key(value)
    elif Number is uint64_t:
        return <int64_t>(value ^ (<uint64_t>1 << 63))
    else:
        return value


cdef inline Py_ssize_t row_at(RowSelection rows, Py_ssize_t i) noexcept nogil:
    if RowSelection is Py_ssize_t:
        return rows + i
    else:
        return rows[i]


cdef inline void convert(
    const Number* first, const ColumnView* view, RowSelection rows, Py_ssize_t n, LoadedValue* out,
    LoadedValue missing,
) noexcept nogil:
    cdef Py_ssize_t i, stride = view.stride
    cdef bint categorical = view.categorical
    cdef Number value
    cdef LoadedValue loaded
    for i in range(n):
        # The hardware prefetcher does not look far enough ahead on strided reads.
        if RowSelection is Py_ssize_t and stride > <Py_ssize_t>sizeof(Number):
            prefetch(<const char*>(<size_t>first + row_at(rows, i + PREFETCH_DISTANCE) * stride))
        value = (<const Number*>(<const char*>first + row_at(rows, i) * stride))[0]
        if LoadedValue is double:
            loaded = <double>value
        else:
            loaded = to_key(value)
        if Number is float or Number is double:
            out[i] = loaded if LoadedValue is double or value == value else missing
        else:
            out[i] = missing if categorical and <int64_t>value < 0 else loaded


cdef inline void load(
    const ColumnView* view, RowSelection rows, Py_ssize_t n, LoadedValue* out, LoadedValue missing
) noexcept nogil:
    cdef const char* first = view.data
    cdef const uint8_t* missing_mask = view.missing_mask
    cdef Py_ssize_t i
    if view.dtype == FLOAT32:
        convert(<const float*>first, view, rows, n, out, missing)
    elif view.dtype == FLOAT64:
        convert(<const double*>first, view, rows, n, out, missing)
    elif view.dtype == INT8:
        convert(<const int8_t*>first, view, rows, n, out, missing)
    elif view.dtype == INT16:
        convert(<const int16_t*>first, view, rows, n, out, missing)
    elif view.dtype == INT32:
        convert(<const int32_t*>first, view, rows, n, out, missing)
    elif view.dtype == INT64:
        convert(<const int64_t*>first, view, rows, n, out, missing)
    elif view.dtype == UINT8:
        convert(<const uint8_t*>first, view, rows, n, out, missing)
    elif view.dtype == UINT16:
        convert(<const uint16_t*>first, view, rows, n, out, missing)
    elif view.dtype == UINT32:
        convert(<const uint32_t*>first, view, rows, n, out, missing)
    else:
        convert(<const uint64_t*>first, view, rows, n, out, missing)
    if missing_mask != NULL:
        for i in range(n):
            out[i] = missing if missing_mask[row_at(rows, i)] else out[i]


cdef void load_keys(
    const ColumnView* view, Py_ssize_t start, Py_ssize_t n, int64_t* keys
) noexcept nogil:
    load[Py_ssize_t, int64_t](view, start, n, keys, view.missing_key)


cdef void load_doubles(
    const ColumnView* view, Py_ssize_t start, Py_ssize_t n, double* values
) noexcept nogil:
    load[Py_ssize_t, double](view, start, n, values, NAN)


cdef void gather_keys(
    const ColumnView* view, const uint32_t* rows, Py_ssize_t n, int64_t* keys
) noexcept nogil:
    load[RowList, int64_t](view, rows, n, keys, view.missing_key)


cdef void gather_doubles(
    const ColumnView* view, const uint32_t* rows, Py_ssize_t n, double* values
) noexcept nogil:
    load[RowList, double](view, rows, n, values, NAN)


cdef int32_t remainder_at(const ColumnView* view, Py_ssize_t index) noexcept nogil:
    cdef uint64_t word, high
    if not is_64_bit_integer(view):
        return 0
    # Without its last 12 bits the integer fits a double, so the difference is exact.
    word = (<const uint64_t*>(view.data + index * view.stride))[0]
    high = word >> 12 << 12
    if view.dtype == INT64:
        return <int32_t>(<double><int64_t>high - <double><int64_t>word) + <int32_t>(word & 4095)
    return <int32_t>(<double>high - <double>word) + <int32_t>(word & 4095)
