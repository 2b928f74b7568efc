# The SIMD kernels of generated features. See `base/cpu_dispatch.pyx`.
from .weighted_sum cimport Terms, sum_tile


cdef struct DataKernels:
    void (*sum_tile)(const Terms*, const double*, Py_ssize_t, double*) noexcept nogil


cdef DataKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<DataKernels*>table)[0] = DataKernels(sum_tile)
