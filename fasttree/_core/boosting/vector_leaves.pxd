# Vector leaves: one tree for all outputs, grown on a sketch of their gradients.
#
# - The sketch is each row's gradient and hessian along one direction in the space of the scores,
#   so the grower and its histograms treat it as a single output. The direction is random, unless
#   the objective gives some to take in turn.
# - Each sum over outputs or blocks of rows has a fixed order, and a leaf's sums are integers, so
#   the result does not depend on the threads.
from libc.stdint cimport int32_t, uint64_t

from ..base.arena cimport Arena
from .gradients cimport Gradients
from .histogram cimport PackedGradHess
from .leaf_values cimport NodeRecord, Shrinkage
from .local_grower cimport LocalGrower
from .losses cimport GradHess, GradientSums, LossContext


cdef class VectorLeaves:
    cdef Gradients gradients
    cdef const LossContext* loss
    cdef LocalGrower grower
    cdef Arena arena
    cdef Py_ssize_t max_nodes
    cdef const float[:, ::1] given_directions  # or None
    cdef double* refitted_steps  # by node and output, in place of Newton's steps; or NULL
    cdef float* direction  # by output
    cdef GradientSums* block_sums  # of the sketch
    cdef GradHess* sketch  # by row
    cdef int32_t* slots  # by row, as `vector_steps.pxd` defines them
    cdef PackedGradHess* slot_sums  # by thread and slot
    cdef double* slot_values  # likewise
    # For the current tree:
    cdef NodeRecord* records  # `max_nodes` for each output
    cdef const NodeRecord* tree
    cdef Shrinkage shrinkage
    cdef Py_ssize_t round

    cdef void grow(self, uint64_t seed, Py_ssize_t round_) noexcept nogil
    # From the grown tree's records, write each output's copy, and update the scores.
    cdef void fit_leaves(
        self, const NodeRecord* tree, Shrinkage shrinkage, Py_ssize_t round_
    ) noexcept nogil
    # Write each record of the tree, followed by its value for each output.
    cdef void write_records(self, char* out, Py_ssize_t n_nodes) noexcept nogil

    cdef void take_given_direction(self, Py_ssize_t round_) noexcept nogil
    cdef void fit_output(self, Py_ssize_t output, int thread_id) noexcept nogil
