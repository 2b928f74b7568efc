# A router is a tree compiled for prediction. It never changes, so threads may share one.
from libc.stdint cimport int32_t, uint32_t

from .arena cimport Arena
from .nodes cimport TreeView
from .steps cimport Step, Steps


cdef class Router:
    cdef TreeView tree
    cdef Arena arena
    cdef Steps steps
    cdef Py_ssize_t bytes_left  # of `steps.bits`, while compiling
    cdef bint has_wide_thresholds
    cdef Py_ssize_t most_pending  # for `blend`; 0 if no row is ever divided
    cdef Py_ssize_t n_slots
    cdef int32_t* features  # by slot
    cdef int32_t* slots  # by feature; -1 if it is not tested
    cdef int32_t* best_classes  # by node, where a row can end

    cdef void compile(self) noexcept
    cdef uint32_t compile_test(self, Step* step, Py_ssize_t node) noexcept
    cdef uint32_t slot_of(self, int32_t feature) noexcept
