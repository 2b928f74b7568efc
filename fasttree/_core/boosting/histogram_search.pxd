# The search of some nodes whose rows are on this machine: threads, histogram pool and histogram
# subtraction. All the searches that are added run in the same one or two parallel steps.
#
# - An open leaf keeps its histogram while the pool has capacity. Then only its smaller child's is
#   built, and the larger child's is the difference.
# - `max_batch` is over 1 only if the pool is so large that no histogram is ever evicted.
# - The result is the same for any number of shards, threads and pooled histograms.
from libc.stdint cimport int64_t, uint8_t

from ..base.thread_pool cimport Job, ThreadPool
from .grower cimport GrowingNode, LeafwiseGrower
from .histogram cimport PackedGradHess
from .row_partition cimport Shard
from .split_finder cimport SplitInfo


cdef enum:
    MAX_BATCH_LEAVES = 16
    MAX_SEARCHES = MAX_BATCH_LEAVES + 1  # a leaf without a histogram needs one for each child


cdef struct NodeSearch:  # of one node, or of siblings whose larger has the parent's histogram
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


cdef class HistogramSearch(LeafwiseGrower):
    cdef ThreadPool pool  # or None, to use only the calling thread
    cdef int64_t last_stall, serial_until  # nanoseconds
    cdef Py_ssize_t n_threads, n_shards
    cdef Py_ssize_t max_batch  # the most leaves whose children are searched at once
    cdef bint builds_in_blocks  # see row_blocks.pxd
    cdef Shard* shards
    cdef PackedGradHess* grad_hess  # of the current tree, by row
    cdef PackedGradHess** raw_histograms  # by thread
    cdef PackedGradHess** free_histograms
    cdef Py_ssize_t n_free, n_unallocated  # histograms of the pool
    cdef NodeSearch[MAX_SEARCHES] searches
    cdef uint8_t* feature_masks  # two for each search
    cdef ScanTask* tasks
    cdef Py_ssize_t n_searches, n_tasks, first_task, n_shard_items

    # A parallel for loop, if `work` is worth it. Work is measured in additions to a histogram.
    cdef void run(self, Job job, void* context, Py_ssize_t n_items, double work) noexcept nogil
    cdef void add_search(self, GrowingNode* smaller, GrowingNode* larger) noexcept nogil
    cdef void run_searches(self) noexcept nogil
    cdef void release_histogram(self, GrowingNode* node) noexcept nogil

    cdef void detect_stall(self, int64_t started, double work) noexcept nogil
    cdef void build_histograms(self) noexcept nogil
    cdef void scan_partials(self) noexcept nogil
    cdef Py_ssize_t count_partials(self, double work, double total_work) noexcept nogil
    cdef void build(
        self, const NodeSearch* search, Py_ssize_t group, Py_ssize_t partial, int thread_id
    ) noexcept nogil
    cdef void finish(
        self, const NodeSearch* search, Py_ssize_t group, Py_ssize_t partial, PackedGradHess* raw
    ) noexcept nogil
    cdef void scan(self, ScanTask* task) noexcept nogil
    cdef PackedGradHess* allocate_histogram(self) noexcept nogil
    cdef PackedGradHess* acquire_histogram(self) noexcept nogil
