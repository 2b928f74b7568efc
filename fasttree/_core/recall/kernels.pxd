# As kernels.pxd, for the Recall Tree.
from libc.stdint cimport int32_t, uint32_t

from .nodes cimport Routing, Scoring
from .routing cimport Lesson, Visit, route_rows
from .features cimport Row
from .scoring cimport score_visits
from .multi_probe cimport Field, search


cdef struct RecallKernels:
    void (*route_rows)(Routing*, const Lesson*, const uint32_t*, Py_ssize_t, Visit*) noexcept nogil
    void (*score_visits)(Scoring*, const Visit*, Py_ssize_t, float, float*, int32_t*) noexcept nogil
    void (*search)(const Routing*, const Scoring*, const Row*, Field*) noexcept nogil


cdef inline void install_recall_kernels(RecallKernels* kernels) noexcept:
    kernels[0] = RecallKernels(route_rows, score_visits, search)
