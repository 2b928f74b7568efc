# The SIMD kernels of TreeSHAP. See `base/cpu_dispatch.pyx`.
from .compile cimport Program
from .path_kernel cimport Workspace, explain


cdef struct ShapKernels:
    void (*explain)(const Workspace*, const Program*, Py_ssize_t) noexcept nogil


cdef ShapKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<ShapKernels*>table)[0] = ShapKernels(explain)
