# Gradient and hessian buffers, filled block by block so that threads can divide the blocks.
#
# - `sum_blocks` follows `compute_blocks` on every block, and `sum_block_predictions` follows
#   `predict_blocks`. Both add in block order, so the result does not depend on the threads.
# - With NO_KERNEL none of the four is called.
# - With LISTWISE, `compute_listwise` takes the place of the first two.
from libc.stdint cimport int32_t

from ..base.arena cimport Arena
from .local_grower cimport LocalGrower
from .losses cimport N_TOTALS, GradientSums, LossContext


cdef class Gradients:
    cdef LossContext loss
    cdef readonly object scores, values, sums  # by output; of doubles, `GradHess`, `GradientSums`
    cdef readonly double[N_TOTALS] totals
    cdef GradientSums* output_sums
    cdef Py_ssize_t n_blocks
    cdef GradientSums* block_sums
    cdef double* block_totals
    cdef void* listwise[N_TOTALS]  # the `ListwiseLoss` of each total, or NULL
    cdef const int32_t* sampling_groups  # as in `ListwiseLoss`
    cdef Arena arena
    cdef object owners

    cdef void compute_listwise(self, LocalGrower runner) noexcept nogil
    cdef void compute_blocks(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
    cdef void sum_blocks(self) noexcept nogil
    cdef void predict_blocks(
        self, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t n_rows
    ) noexcept nogil
    cdef double sum_block_predictions(self) noexcept nogil
