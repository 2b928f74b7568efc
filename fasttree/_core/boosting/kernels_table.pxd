# Boosting's kernels for this CPU, chosen on import.
from .kernels cimport BoostingKernels


cdef BoostingKernels boosting
