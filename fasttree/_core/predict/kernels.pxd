# The SIMD kernels of the prediction engines. See `base/cpu_dispatch.pyx`.
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from .binned_kernel cimport sum_binned_trees
from .bitvector_kernel cimport LeafMask, intersect_masks
from .engine_packed cimport PackedBatch, make_keys, traverse_packed
from .leaf_vectors cimport LeafVector, add_leaf_vectors


cdef struct PredictKernels:
    bint (*make_keys)(const double*, Py_ssize_t, uint32_t, uint32_t*, Py_ssize_t) noexcept nogil
    void (*traverse_packed)(PackedBatch*, Py_ssize_t) noexcept nogil
    void (*sum_binned_trees)(const void*, const uint8_t*, Py_ssize_t, void*, double*) noexcept nogil
    void (*intersect_masks)(const LeafMask*, Py_ssize_t, Py_ssize_t, uint64_t*) noexcept nogil
    void (*add_leaf_vectors)(
        const LeafVector*, Py_ssize_t, Py_ssize_t, Py_ssize_t, double*
    ) noexcept nogil


cdef PredictKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<PredictKernels*>table)[0] = PredictKernels(
        make_keys, traverse_packed, sum_binned_trees, intersect_masks, add_leaf_vectors
    )
