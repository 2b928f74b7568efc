# The SIMD kernels of the Recall Tree. See `base/cpu_dispatch.pyx`.
from libc.stdint cimport int32_t, uint32_t

from .features cimport Row
from .multi_probe cimport Field, search
from .nodes cimport Routing, Scoring
from .routing cimport Lesson, Visit, route_rows
from .scoring cimport score_visits


cdef struct RecallKernels:
    void (*route_rows)(Routing*, const Lesson*, const uint32_t*, Py_ssize_t, Visit*) noexcept nogil
    void (*score_visits)(Scoring*, const Visit*, Py_ssize_t, float, float*, int32_t*) noexcept nogil
    void (*search)(const Routing*, const Scoring*, const Row*, Field*) noexcept nogil


cdef RecallKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<RecallKernels*>table)[0] = RecallKernels(route_rows, score_visits, search)
