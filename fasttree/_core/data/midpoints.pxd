# The threshold between two adjacent values: `step` / `n_steps` of the way from one to the other.
#
# - It is at least the lower value and, if the two differ, less than the higher.
# - It never falls as `step` rises, and it is exact for 64-bit integers.
# - If another thread has changed the values since they were encoded, it is any number but NaN.
from libc.stdint cimport uint32_t

from .encoded_table cimport EncodedColumn, index_of_code
from .matrix cimport ColumnView, ExactValue


cdef enum:
    N_POWERS_OF_TEN = 23  # that a double holds exactly

cdef double[N_POWERS_OF_TEN] POWERS_OF_TEN

# An index of -1 stands for the zero of a sparse matrix.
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
