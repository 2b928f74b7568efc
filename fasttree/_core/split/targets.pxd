# What a tree is fitted to, one entry per row of the table.
#
# - Labels lie in [0, width). Values are finite, row-major and `width` to a row; for POISSON
#   they are not negative.
# - Weights are finite and not negative, and at least one is positive. A row of weight zero
#   takes no part, nor does one that is left out; at least one row does.
from libc.stdint cimport int32_t, uint8_t

from .criteria cimport Criterion


cdef struct TargetData:
    Criterion criterion
    Py_ssize_t width
    const int32_t* labels  # NULL in regression
    const double* values  # NULL in classification
    const double* weights  # NULL if all are 1
    double heaviest  # of them
    bint fractional  # or else they are whole numbers, of a sum that is not much over the rows
    const uint8_t* left_out  # or NULL
    const double* xlogx_of_count  # NULL unless entropy is taken of whole counts


cdef class Targets:
    cdef TargetData data
    cdef object owners


cdef inline double row_weight(const TargetData* targets, Py_ssize_t row) noexcept nogil:
    return 1.0 if targets.weights == NULL else targets.weights[row]


cdef inline bint is_included(const TargetData* targets, Py_ssize_t row) noexcept nogil:
    return (row_weight(targets, row) > 0) & (targets.left_out == NULL or not targets.left_out[row])
