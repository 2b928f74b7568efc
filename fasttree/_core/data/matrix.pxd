# Zero-copy view of dense, CSR or CSC input, in the caller's own dtypes and strides.
#
# - A value is missing if it is NaN, if `missing_mask` is set, or if it is a negative category code.
# - A view of a sparse matrix holds the stored values of one column (CSC) or one row (CSR), without
#   duplicates. All other values are zero. A column's `indices` ascend; a row's need not.
# - Another thread may write to numeric values, so two reads of one need not agree. Category codes,
#   `indptr` and a column's `indices` are private copies. A CSR matrix for prediction may borrow its
#   `indices`: those are read with `column_at`, and may turn out to have duplicates.
# - A 64-bit integer need not fit a double. It equals its nearest double plus a `remainder`.
# - A key is an int64 that orders like its value, among the values of one column.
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


cdef struct ExactValue:  # a value or threshold, without rounding
    double nearest
    int32_t remainder


cdef struct ColumnView:
    const char* data
    Py_ssize_t stride
    Py_ssize_t length
    const uint8_t* missing_mask  # or NULL
    const int32_t* indices  # NULL if dense
    int64_t missing_key  # differs from every known value's key, if `may_be_missing`
    Dtype dtype
    bint categorical
    bint may_be_missing


cdef class Matrix:
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly Py_ssize_t n_values  # stored values, if sparse
    cdef readonly bint sparse
    cdef bint is_csr, has_sorted_indices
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


cdef inline bint is_64_bit_integer(const ColumnView* view) noexcept nogil:
    return view.dtype == INT64 or view.dtype == UINT64


cdef inline bint is_unmasked(const ColumnView* view, Dtype dtype) noexcept nogil:
    return view.dtype == dtype and view.missing_mask == NULL


cdef inline bint is_unmasked_float(const ColumnView* view) noexcept nogil:
    return is_unmasked(view, FLOAT32) or is_unmasked(view, FLOAT64)


cdef inline int64_t zero_key(const ColumnView* view) noexcept nogil:
    return <int64_t>(1ULL << 63) if view.dtype == UINT64 else 0


cdef inline double double_at(const ColumnView* view, Py_ssize_t index) noexcept nogil:
    cdef double value
    if is_unmasked(view, FLOAT32):
        return (<const float*>(view.data + index * view.stride))[0]
    if is_unmasked(view, FLOAT64):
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
    """Clamped, in case another thread has written to the indices since they were checked."""
    return min(<uint32_t>indices[index], last_column)


cdef inline bint exceeds(ExactValue a, ExactValue b) noexcept nogil:
    return (a.nearest > b.nearest) | ((a.nearest == b.nearest) & (a.remainder > b.remainder))
