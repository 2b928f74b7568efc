# What a tree is fitted to, one entry per row of the table.
#
# - Labels lie in [0, width). Values are finite, row-major and `width` to a row; for POISSON
#   they are not negative.
# - Weights are finite and not negative, and at least one is positive. A row of weight zero
#   takes no part.
from libc.stdint cimport int32_t

from .criteria cimport Criterion


cdef struct Goal:
    Criterion criterion
    Py_ssize_t width
    const int32_t* labels  # NULL in regression
    const double* values  # NULL in classification
    const double* weights  # NULL if all are 1
    const double* xlogx_of_count  # NULL unless entropy is taken of whole counts


cdef class Targets:
    cdef Goal goal
    cdef object owners
