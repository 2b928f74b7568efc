# The leaf-wise grower for rows on this machine: threads, histogram pool and histogram subtraction.
#
# - An open leaf keeps its histogram while the pool has capacity. Then only its smaller child's is
#   built, and the larger child's is the difference. Otherwise both are built.
# - The tree is the same for any number of shards, threads and pooled histograms.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..base.thread_pool cimport Job, ThreadPool
from .grower cimport GrowingNode, LeafwiseGrower
from .histogram cimport PackedGradHess
from .losses cimport GradHess, GradientSums
from .row_partition cimport Shard, Subsampler
from .split_finder cimport SplitInfo


cdef struct HistogramWorkspace:  # one per thread
    PackedGradHess* raw_histogram
    SplitInfo[2] best  # of the smaller and the larger node
    char[128] padding  # against false sharing


cdef class LocalGrower(LeafwiseGrower):
    cdef ThreadPool pool  # or None, to use only the calling thread
    cdef int64_t last_stall, serial_until  # nanoseconds
    cdef Py_ssize_t n_threads, n_shards
    cdef Shard* shards
    cdef HistogramWorkspace* workspaces
    cdef PackedGradHess** free_histograms
    cdef Py_ssize_t n_free, n_unallocated  # histograms of the pool
    cdef PackedGradHess** partial_histograms  # by shard; the first is the node's own
    cdef uint8_t* densified  # a sparse feature's bins, by row
    # For the current tree:
    cdef PackedGradHess* grad_hess  # by row
    cdef Subsampler sampler
    # For the current parallel step:
    cdef GrowingNode* parent
    cdef GrowingNode* smaller
    cdef GrowingNode* larger  # or NULL
    cdef Py_ssize_t n_partials, n_chunks
    cdef const uint8_t* split_bins  # by row
    cdef uint8_t[256] sides  # by bin

    cdef void grow(
        self, GradHess* grad_hess, GradientSums sums, const uint8_t* held_out,
        const int32_t* sampling_groups, uint64_t seed,
    ) noexcept nogil
    # A parallel for loop, if `work` is worth it. Work is measured in additions to a histogram.
    cdef void run(self, Job job, void* context, Py_ssize_t n_items, double work) noexcept nogil

    cdef void detect_stall(self, int64_t started, double work) noexcept nogil
    cdef void prepare_sides(self, const SplitInfo* split) noexcept nogil
    cdef void find_splits(self, GrowingNode* smaller, GrowingNode* larger) noexcept nogil
    cdef bint is_parallel_by_group(self, double work) noexcept nogil
    cdef void build(self, Py_ssize_t group, Py_ssize_t partial, int thread_id) noexcept nogil
    cdef void scan(self, Py_ssize_t first, Py_ssize_t stop, int thread_id) noexcept nogil
    cdef PackedGradHess* acquire_histogram(self) noexcept nogil
    cdef void release_histogram(self, GrowingNode* node) noexcept nogil
