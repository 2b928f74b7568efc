# The owner of a Recall Tree's memory.
#
# - Any number of calls may read it at once, or one may train it. Each calls `acquire` first, which
#   is a critical section.
from ..base.arena cimport Arena
from .nodes cimport RouterTree, Scorers


cdef class RecallModel:
    cdef RouterTree tree
    cdef char[64] padding  # against false sharing between the routing and scoring threads
    cdef Scorers scorers
    cdef Arena arena
    cdef readonly Py_ssize_t n_classes
    cdef Py_ssize_t n_readers  # -1 during training

    cdef int acquire(self, bint to_train) except -1
    cdef void release(self) noexcept
    cdef int extend_features(self, Py_ssize_t n_features) except -1
    cdef size_t size(self) noexcept nogil
    cdef bint exhausted(self) noexcept nogil
