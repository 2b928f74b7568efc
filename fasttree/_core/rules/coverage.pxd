# Rule coverage: the training rows as bitsets, one for each condition and one for each class.
#
# - Every bitset has `n_words` words. Those of the conditions take nearly all the memory.
# - Weights count as rows.
# - Nothing here changes once it is made, so any number of threads may share it.
from libc.stdint cimport int32_t

from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport Matrix
from .bitset cimport Word
from .conditions cimport BranchConditions


cdef class RuleCoverage:
    cdef BranchConditions conditions
    cdef Matrix matrix
    cdef ThreadPool pool
    cdef Py_ssize_t n_rows, n_words, n_classes
    cdef Word[:, ::1] matches  # by condition
    cdef Word[:, ::1] of_class
    cdef const int32_t[::1] labels
    cdef const double* weights  # or NULL
    cdef object weights_array
    cdef const double[::1] class_weights
    cdef double total_weight

    cdef void evaluate_block(self, Py_ssize_t block) noexcept nogil
    cdef void cover(self, const int32_t* rule, Word* rows) noexcept nogil
