# The SIMD kernels of TreeSHAP. See `base/cpu_dispatch.pyx`.
from .compile cimport ShapProgram
from .path_kernel cimport ShapWorkspace, explain


cdef struct ShapKernels:
    void (*explain)(const ShapWorkspace*, const ShapProgram*, Py_ssize_t) noexcept nogil


cdef ShapKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<ShapKernels*>table)[0] = ShapKernels(explain)
