# The SIMD kernels of the prediction engines. See `base/cpu_dispatch.pyx`.
from libc.stdint cimport uint8_t, uint32_t

from .engine_binned cimport Mesh, sift
from .engine_packed cimport Climb, climb, make_keys


cdef struct PredictKernels:
    bint (*make_keys)(const double*, Py_ssize_t, uint32_t, uint32_t*, Py_ssize_t) noexcept nogil
    void (*climb)(Climb*, Py_ssize_t) noexcept nogil
    void (*sift)(const Mesh*, Py_ssize_t, const uint8_t*, Py_ssize_t, double*) noexcept nogil


cdef PredictKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<PredictKernels*>table)[0] = PredictKernels(make_keys, climb, sift)
