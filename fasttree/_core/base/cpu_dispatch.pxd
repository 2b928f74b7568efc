# The kernels for this CPU, chosen on import.
from ..split.kernels cimport Kernels


cdef Kernels kernels
