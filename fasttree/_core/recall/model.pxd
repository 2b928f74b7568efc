# The owner of a Recall Tree's memory.
#
# - Any number of calls may read it at once, or one may teach it. They say so, holding the GIL.
from ..base.arena cimport Arena
from .nodes cimport Routing, Scoring


cdef class RecallModel:
    cdef Routing tree
    cdef char[64] gap  # so that the threads of the two halves share no cache line
    cdef Scoring scorers
    cdef Arena arena
    cdef readonly Py_ssize_t n_classes
    cdef Py_ssize_t n_readers  # -1 while it is taught

    cdef int enter(self, bint to_teach) except -1
    cdef void leave(self) noexcept
    cdef int widen(self, Py_ssize_t n_features) except -1
    cdef size_t size(self) noexcept nogil
    cdef bint exhausted(self) noexcept nogil
