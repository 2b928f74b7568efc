# The SIMD kernels of gradient boosting. See `base/cpu_dispatch.pyx`.
from libc.stdint cimport uint8_t, uint32_t

from ..base.fast_math cimport softmax_rows
from .binned_data cimport Lane, Slab
from .histogram cimport Cell, add_cells, count_rows, empty_tray, subtract_cells
from .losses cimport GradHess, GradientSums, LossContext, compute_gradients, sum_predictions
from .row_partition cimport Draw, NodeRows, Shard, start_shard
from .split_gain cimport Objective, find_best_cut


cdef struct BoostingKernels:
    void (*compute_gradients)(const LossContext*, Py_ssize_t, Py_ssize_t, double*, GradientSums*) noexcept nogil
    double (*sum_predictions)(const LossContext*, Py_ssize_t, Py_ssize_t) noexcept nogil
    NodeRows (*start_shard)(Shard*, GradHess*, const Draw*) noexcept nogil
    void (*count_rows)(const Slab*, const uint32_t*, Py_ssize_t, const Cell*, Cell*) noexcept nogil
    void (*empty_tray)(const Slab*, const Lane*, Cell*, Cell, Cell*) noexcept nogil
    void (*add_cells)(Cell*, const Cell*, Py_ssize_t) noexcept nogil
    void (*subtract_cells)(Cell*, const Cell*, Py_ssize_t) noexcept nogil
    Py_ssize_t (*find_best_cut)(
        const Objective*, const Cell*, Py_ssize_t, Cell, Cell, double, double
    ) noexcept nogil
    void (*softmax_rows)(double*, Py_ssize_t, Py_ssize_t) noexcept nogil


cdef BoostingKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<BoostingKernels*>table)[0] = BoostingKernels(
        compute_gradients, sum_predictions, start_shard, count_rows, empty_tray, add_cells,
        subtract_cells, find_best_cut, softmax_rows,
    )
