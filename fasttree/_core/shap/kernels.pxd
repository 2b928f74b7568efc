# The SIMD kernels of TreeSHAP. See `base/cpu_dispatch.pyx`.
from .compile cimport ShapProgram
from .interaction_kernel cimport PairWorkspace, explain_interactions
from .interventional_kernel cimport InterventionalWorkspace, LeafTask, TreePlan, descend, tabulate
from .path_kernel cimport ShapWorkspace, explain


cdef struct ShapKernels:
    void (*explain)(const ShapWorkspace*, const ShapProgram*, Py_ssize_t) noexcept nogil
    void (*explain_interactions)(
        const ShapWorkspace*, PairWorkspace*, const ShapProgram*, Py_ssize_t
    ) noexcept nogil
    Py_ssize_t (*descend)(
        InterventionalWorkspace*, const TreePlan*, LeafTask, Py_ssize_t
    ) noexcept nogil
    void (*tabulate)(double*, Py_ssize_t, const double*, const double*, double*) noexcept nogil


cdef ShapKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<ShapKernels*>table)[0] = ShapKernels(explain, explain_interactions, descend, tabulate)
