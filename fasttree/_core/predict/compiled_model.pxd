# A router is one or more trees, of the same table and values, compiled for prediction. Its steps
# and strands are compiled under the GIL when they are first needed, and nothing else ever changes,
# so threads may share one.
from libc.stdint cimport int32_t, uint8_t, uint32_t

from ..base.arena cimport Arena
from ..tree.tree_view cimport Nodes
from .engine_generic cimport Step, Steps
from .engine_packed cimport Ladder
from .engine_sparse cimport Strands


cdef class CompiledModel:
    cdef list trees
    cdef Arena arena
    cdef readonly Py_ssize_t n_trees
    cdef Py_ssize_t n_values
    cdef double* votes  # by tree, for its best class; NULL if it answers with its vector
    cdef double divisor  # of the sums over the trees
    cdef Steps* steps  # by tree
    cdef Strands* strands  # by tree
    cdef Py_ssize_t n_compiled, n_strung  # the trees that have steps, and strands
    cdef Ladder ladder  # without rungs, if the steps are quicker
    cdef Py_ssize_t bytes_left  # of `Steps.bits`, while compiling
    cdef bint has_wide_thresholds
    cdef Py_ssize_t most_pending  # for `blend`; 0 if no row is ever divided
    cdef Py_ssize_t n_slots
    cdef int32_t* features  # by slot
    cdef uint8_t* categorical  # by slot
    cdef int32_t* slots  # by feature; -1 if it is not tested

    cdef int survey(self, Steps* steps, const Nodes* nodes) except -1
    cdef int compile_steps(self) except -1
    cdef int compile_strands(self) except -1
    cdef int allocate(self, Steps* steps) except -1
    cdef void compile(self, Steps* steps) noexcept
    cdef uint32_t compile_test(self, Steps* steps, Step* step, Py_ssize_t node) noexcept
