# The targets, sample weights and criterion of one fit, indexed by row of the table.
#
# - Labels lie in [0, width). Values are finite and row-major, `width` to a row; for POISSON they
#   are not negative.
# - Weights are finite and not negative. A row is included in the fit if its weight is positive
#   and it is not `excluded`. At least one row is included.
from libc.stdint cimport int32_t, uint8_t, uint16_t

from .criteria cimport Criterion


cdef struct TargetData:
    Criterion criterion
    Py_ssize_t width  # the number of classes or outputs
    const int32_t* labels  # NULL in regression
    const double* values  # NULL in classification
    const double* weights  # NULL if all are 1
    double max_weight
    bint fractional  # false if the weights are integers with a mean of at most 4
    const uint8_t* excluded  # or NULL
    const double* xlogx_of_count  # look-up table; only for entropy with integer weights
    # By row, 256 times the label plus the weight, which stays in the cache when those would not.
    const uint16_t* weighted_labels  # NULL unless each fits in a byte


cdef class Targets:
    cdef TargetData data
    cdef object owners


cdef inline double row_weight(const TargetData* targets, Py_ssize_t row) noexcept nogil:
    return 1.0 if targets.weights == NULL else targets.weights[row]


cdef inline bint is_included(const TargetData* targets, Py_ssize_t row) noexcept nogil:
    return (row_weight(targets, row) > 0) & (targets.excluded == NULL or not targets.excluded[row])
