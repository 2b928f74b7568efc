# The training rows as rules see them: a set for each condition and a set for each class.
#
# - Every set has `n_words` words. Those of the conditions take nearly all the memory.
# - Weights count as rows.
# - Nothing here changes once it is made, so any number of threads may share it.
from libc.stdint cimport int32_t

from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport Matrix
from .bitset cimport Word
from .conditions cimport BranchConditions


cdef class RuleCoverage:
    cdef BranchConditions branches
    cdef Matrix matrix
    cdef ThreadPool pool
    cdef Py_ssize_t n_rows, n_words, n_classes
    cdef Word[:, ::1] meeting  # by condition
    cdef Word[:, ::1] of_class
    cdef const int32_t[::1] labels
    cdef const double* weights  # or NULL
    cdef object owner_of_weights
    cdef const double[::1] class_weights
    cdef double total_weight

    cdef void cover(self, const int32_t* rule, Word* rows) noexcept nogil


cdef inline double weight_of_row(const double* weights, Py_ssize_t row) noexcept nogil:
    return 1 if weights == NULL else weights[row]
