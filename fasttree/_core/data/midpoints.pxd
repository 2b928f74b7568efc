# A threshold lies `step` out of `n_steps` of the way from one code's value to another's.
#
# - It is at least the lower value and, if they differ, under the higher.
# - It never falls as `step` rises, and it is exact for 64-bit integers.
# - If the values have changed since they were given their codes, it is any number but NaN.
from libc.stdint cimport uint32_t

from .encoded_table cimport EncodedColumn, index_of_code
from .matrix cimport ColumnView, ExactValue


# The values are at these indices of the view, of which -1 is a sparse zero.
cdef ExactValue threshold_between_rows(
    const ColumnView* view, Py_ssize_t low_index, Py_ssize_t high_index, int step, int n_steps
) noexcept nogil


cdef inline ExactValue threshold_between(
    const EncodedColumn* column, uint32_t low_code, uint32_t high_code, int step, int n_steps
) noexcept nogil:
    return threshold_between_rows(
        &column.view, index_of_code(column, low_code), index_of_code(column, high_code), step,
        n_steps,
    )
