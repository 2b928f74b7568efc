# The SIMD kernels of sorting. See `base/cpu_dispatch.pyx`.
from libc.stdint cimport uint32_t

from .radix_sort cimport SortedEntry, rank_sort


cdef struct SortKernels:
    void (*rank_sort)(const SortedEntry*, SortedEntry*, Py_ssize_t, uint32_t) noexcept nogil


cdef SortKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<SortKernels*>table)[0] = SortKernels(rank_sort)
