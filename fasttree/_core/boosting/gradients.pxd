# A loss's derivatives for every row, found block by block so that threads can share them out.
#
# - `add_up` follows a call of `find_blocks` for each block. Its sums are in one order.
# - Likewise `add_up_predictions` follows `predict_blocks`, for a loss with a log link.
from ..base.arena cimport Arena
from .losses cimport N_TOTALS, GradientSums, LossContext


cdef class Gradients:
    cdef LossContext loss
    cdef bint keeps_total  # whether a log link's scores are shifted to give the targets' total
    cdef readonly object scores, values, sizes  # by output; the last as `GradientSums`
    cdef readonly double[N_TOTALS] totals
    cdef GradientSums* output_sums
    cdef Py_ssize_t n_blocks
    cdef GradientSums* block_sizes
    cdef double* block_totals
    cdef Arena arena
    cdef object owners

    cdef void find_blocks(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
    cdef void add_up(self) noexcept nogil
    cdef void predict_blocks(
        self, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t n_rows
    ) noexcept nogil
    cdef double add_up_predictions(self) noexcept nogil
