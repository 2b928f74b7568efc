# The SIMD kernels of sorting and partitioning. See `base/cpu_dispatch.pyx`.
from libc.stdint cimport uint8_t, uint32_t

from .partition_8 cimport Permutations, partition_by_sides
from .radix_sort cimport SortedEntry, rank_sort


cdef struct SortKernels:
    void (*rank_sort)(const SortedEntry*, SortedEntry*, Py_ssize_t, uint32_t) noexcept nogil
    size_t (*partition_by_sides)(
        const Permutations*, uint32_t*, const uint8_t*, size_t, uint32_t*, size_t
    ) noexcept nogil


cdef SortKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<SortKernels*>table)[0] = SortKernels(rank_sort, partition_by_sides)
