# The SIMD kernels of binning and of generated features. See `base/cpu_dispatch.pyx`.
from libc.stdint cimport uint8_t, uint64_t

from .bin_search cimport digitize
from .weighted_sum cimport Terms, sum_tile


cdef struct DataKernels:
    void (*digitize)(
        const uint64_t*, Py_ssize_t, const double*, Py_ssize_t, uint8_t*
    ) noexcept nogil
    void (*sum_tile)(const Terms*, const double*, Py_ssize_t, double*) noexcept nogil


cdef DataKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<DataKernels*>table)[0] = DataKernels(digitize, sum_tile)
