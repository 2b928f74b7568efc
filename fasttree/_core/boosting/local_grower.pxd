# The leaf-wise grower for rows on this machine: threads, histogram pool and histogram subtraction.
#
# - An open leaf keeps its histogram while the pool has capacity. Then only its smaller child's is
#   built, and the larger child's is the difference. Otherwise both are built.
# - With several threads, the leaves that are likely to be split soon are prepared together with the
#   best: their rows are partitioned and their children searched, in the same two or three parallel
#   steps. Each is still split only when it gains most.
# - The tree is the same for any number of shards, threads and pooled histograms.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..base.thread_pool cimport Job, ThreadPool
from .grower cimport GrowingNode, LeafwiseGrower
from .histogram cimport PackedGradHess
from .losses cimport GradHess, GradientSums
from .row_partition cimport Shard, SplitSides, Subsampler
from .split_finder cimport SplitInfo


cdef enum:
    MAX_BATCH_LEAVES = 16
    MAX_SEARCHES = MAX_BATCH_LEAVES + 1  # a leaf without a histogram needs one for each child


cdef struct NodeSearch:  # of one node, or of siblings of which the larger has the parent's histogram
    GrowingNode* smaller
    GrowingNode* larger  # or NULL
    double work  # to build the smaller's histogram; 0 if it has one
    Py_ssize_t n_partials  # ranges of shards that each build their own; 0 if groups are built whole
    PackedGradHess** partials  # the first is the node's own


cdef struct ScanTask:  # a range of one search's features
    const NodeSearch* search
    Py_ssize_t group  # to build first, or -1
    Py_ssize_t first, stop
    SplitInfo[2] best  # of the smaller and the larger node


cdef class LocalGrower(LeafwiseGrower):
    cdef ThreadPool pool  # or None, to use only the calling thread
    cdef int64_t last_stall, serial_until  # nanoseconds
    cdef Py_ssize_t n_threads, n_shards
    cdef Shard* shards
    cdef PackedGradHess** raw_histograms  # by thread
    cdef PackedGradHess** free_histograms
    cdef Py_ssize_t n_free, n_unallocated  # histograms of the pool
    cdef Py_ssize_t max_batch  # leaves
    cdef GrowingNode* prepared  # a pair of children for each node
    cdef uint8_t* is_prepared  # by node
    cdef uint8_t* feature_masks  # two for each search
    cdef uint8_t* densified  # a sparse feature's bins, by row
    # For the current tree:
    cdef PackedGradHess* grad_hess  # by row
    cdef Subsampler sampler
    # For the current batch:
    cdef GrowingNode* leaves[MAX_BATCH_LEAVES]
    cdef SplitSides[MAX_BATCH_LEAVES] sides
    cdef NodeSearch[MAX_SEARCHES] searches
    cdef ScanTask* tasks
    cdef Py_ssize_t n_leaves, n_searches, n_tasks, first_task, n_shard_items

    cdef void grow(
        self, GradHess* grad_hess, GradientSums sums, const uint8_t* held_out,
        const int32_t* sampling_groups, uint64_t seed,
    ) noexcept nogil
    # A parallel for loop, if `work` is worth it. Work is measured in additions to a histogram.
    cdef void run(self, Job job, void* context, Py_ssize_t n_items, double work) noexcept nogil

    cdef void detect_stall(self, int64_t started, double work) noexcept nogil
    cdef GrowingNode* children_for(self, const GrowingNode* node) noexcept nogil
    cdef void prepare_leaves(self, GrowingNode* best) noexcept nogil
    cdef void choose_leaves(self, GrowingNode* best) noexcept nogil
    cdef void partition_leaves(self) noexcept nogil
    cdef void add_search(self, GrowingNode* smaller, GrowingNode* larger) noexcept nogil
    cdef void run_searches(self) noexcept nogil
    cdef Py_ssize_t count_partials(self, double work, double total_work) noexcept nogil
    cdef void build(
        self, const NodeSearch* search, Py_ssize_t group, Py_ssize_t partial, int thread_id
    ) noexcept nogil
    cdef void scan(self, ScanTask* task) noexcept nogil
    cdef PackedGradHess* allocate_histogram(self) noexcept nogil
    cdef PackedGradHess* acquire_histogram(self) noexcept nogil
    cdef void release_histogram(self, GrowingNode* node) noexcept nogil
