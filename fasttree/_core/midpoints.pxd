# A threshold lies `step` out of `n_steps` of the way from one code's value to another's.
#
# - It is at least the lower value and, if they differ, under the higher.
# - It never falls as `step` rises, and it is exact for 64-bit integers.
from libc.stdint cimport uint32_t

from .matrix cimport Exact
from .table cimport Column


cdef Exact threshold_between(
    const Column* column, uint32_t low_code, uint32_t high_code, int step, int n_steps
) noexcept nogil
