# The leaf-wise grower for rows on this machine.
#
# - A leaf is prepared before it is split: its rows are partitioned, and its children searched.
# - With several threads, the leaves that are likely to be split soon are prepared together with the
#   best, so that a small leaf needs no barriers of its own. Each is still split only when it gains
#   most, so the tree does not depend on the threads.
from libc.stdint cimport int32_t, uint8_t, uint64_t

from .grower cimport GrowingNode
from .histogram cimport PackedGradHess
from .histogram_search cimport MAX_BATCH_LEAVES, HistogramSearch
from .losses cimport GradHess, GradientSums
from .row_partition cimport SplitSides, Subsampler


cdef class LocalGrower(HistogramSearch):
    cdef uint8_t* densified  # a sparse feature's bins, by row
    cdef GrowingNode* prepared  # a pair of children for each node
    cdef uint8_t* is_prepared  # by node
    cdef Subsampler sampler  # for the current tree
    # The leaves that are being prepared:
    cdef GrowingNode* leaves[MAX_BATCH_LEAVES]
    cdef SplitSides[MAX_BATCH_LEAVES] sides
    cdef Py_ssize_t n_leaves

    cdef void grow(
        self, GradHess* grad_hess, GradientSums sums, const uint8_t* held_out,
        const int32_t* sampling_groups, uint64_t seed,
    ) noexcept nogil

    cdef GrowingNode* children_for(self, const GrowingNode* node) noexcept nogil
    cdef void prepare_leaves(self, GrowingNode* best) noexcept nogil
    cdef void choose_leaves(self, GrowingNode* best) noexcept nogil
    cdef void partition_leaves(self) noexcept nogil
