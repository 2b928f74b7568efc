# The Recall Tree's kernels for this CPU, chosen on import.
from .kernels cimport RecallKernels


cdef RecallKernels recall
