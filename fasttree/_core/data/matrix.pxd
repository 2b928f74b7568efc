# A matrix borrows the caller's arrays, in their own dtypes and strides.
#
# - A value is missing if it is NaN, if its `missing_mask` flag is set, or if it is a negative
#   category number.
# - A view of a sparse matrix holds the stored values of one column (CSC) or one row (CSR), without
#   duplicates. All other values are zero. A column's `indices` ascend; a row's need not.
# - Another thread may write to the numbers, so two reads of one need not agree. Category numbers,
#   `indptr` and a column's `indices` are private. A CSR matrix that is only sent down trees may
#   borrow its `indices`: those are read with `column_at`, and may turn out to repeat.
# - A 64-bit integer need not fit a double. It equals its nearest double plus a `remainder`.
from libc.math cimport fabs
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)

ctypedef fused Number:
    float
    double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef enum Dtype:
    FLOAT32
    FLOAT64
    INT8
    INT16
    INT32
    INT64
    UINT8
    UINT16
    UINT32
    UINT64


cdef struct ExactValue:  # any value or threshold
    double nearest
    int32_t remainder


cdef struct ColumnView:
    const char* data
    Py_ssize_t stride
    Py_ssize_t length
    const uint8_t* missing_mask  # or NULL
    const int32_t* indices  # NULL if dense
    int64_t missing_key  # the key of no known value, if `may_be_missing`
    Dtype dtype
    bint categorical
    bint may_be_missing


cdef class Matrix:
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly Py_ssize_t n_values  # stored ones, if sparse
    cdef readonly bint sparse
    cdef bint is_csr  # CSR
    cdef bint ascending  # the indices of every view
    cdef ColumnView* views  # one per column, for dense input
    cdef ColumnView stored  # all stored values, for sparse input
    cdef const int64_t* indptr
    cdef object owners

    cdef ColumnView view(self, Py_ssize_t index) noexcept nogil
    cdef ExactValue value_at(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil


cdef void load_keys(
    const ColumnView* view, Py_ssize_t start, Py_ssize_t n, int64_t* keys
) noexcept nogil
cdef void load_doubles(
    const ColumnView* view, Py_ssize_t start, Py_ssize_t n, double* values
) noexcept nogil
cdef void gather_keys(
    const ColumnView* view, const uint32_t* rows, Py_ssize_t n, int64_t* keys
) noexcept nogil
cdef void gather_doubles(
    const ColumnView* view, const uint32_t* rows, Py_ssize_t n, double* values
) noexcept nogil
cdef int32_t remainder_at(const ColumnView* view, Py_ssize_t index) noexcept nogil


cdef inline double double_at(const ColumnView* view, Py_ssize_t index) noexcept nogil:
    cdef double value
    if view.dtype == FLOAT32 and view.missing_mask == NULL:
        return (<const float*>(view.data + index * view.stride))[0]
    if view.dtype == FLOAT64 and view.missing_mask == NULL:
        return (<const double*>(view.data + index * view.stride))[0]
    load_doubles(view, index, 1, &value)
    return value


cdef inline ExactValue exact_at(const ColumnView* view, Py_ssize_t index) noexcept nogil:
    """An index of -1 stands for the zero of a sparse matrix."""
    cdef double nearest = double_at(view, index) if index >= 0 else 0
    return ExactValue(nearest, remainder_at(view, index) if fabs(nearest) >= 2.0 ** 53 else 0)


cdef inline uint32_t column_at(
    const int32_t* indices, Py_ssize_t index, uint32_t last_column
) noexcept nogil:
    """In range, whatever has been written to the indices since they were checked."""
    return min(<uint32_t>indices[index], last_column)


cdef inline bint exceeds(ExactValue a, ExactValue b) noexcept nogil:
    return (a.nearest > b.nearest) | ((a.nearest == b.nearest) & (a.remainder > b.remainder))
