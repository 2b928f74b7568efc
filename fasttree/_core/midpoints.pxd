# A threshold is midway between two values of a view: at least the lower, and under the higher.
# It is exact for 64-bit integers. An index of -1 stands for the zero of a sparse matrix.
from libc.stdint cimport int16_t

from .matrix cimport View


cdef struct Threshold:
    double nearest
    int16_t remainder


cdef Threshold threshold_between(
    const View* view, Py_ssize_t low_index, Py_ssize_t high_index
) noexcept nogil
