# The SIMD kernels of the Recall Tree. See `base/cpu_dispatch.pyx`.
from libc.stdint cimport int32_t, uint32_t

from .features cimport EncodedRow
from .multi_probe cimport Candidates, multi_probe_search
from .nodes cimport RouterTree, Scorers
from .routing cimport RoutedRow, TrainingRows, route_rows
from .scoring cimport train_scorers


cdef struct RecallKernels:
    void (*route_rows)(
        RouterTree*, const TrainingRows*, const uint32_t*, Py_ssize_t, RoutedRow*
    ) noexcept nogil
    void (*train_scorers)(
        Scorers*, const RoutedRow*, Py_ssize_t, float, float*, int32_t*
    ) noexcept nogil
    void (*multi_probe_search)(
        const RouterTree*, const Scorers*, const EncodedRow*, Candidates*
    ) noexcept nogil


cdef RecallKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<RecallKernels*>table)[0] = RecallKernels(route_rows, train_scorers, multi_probe_search)
