# Divides and counts the rows of one machine for a leafwise tree.
#
# - An open leaf keeps its histogram while there is room. Its smaller child's is then counted, and
#   the larger child takes over what is left; otherwise both are counted.
# - The tree is the same however many shards, threads and histograms there are.
from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..base.thread_pool cimport Job, ThreadPool
from .grower cimport GrowingNode, LeafwiseGrower
from .histogram cimport Cell
from .losses cimport GradHess, GradientSums
from .row_partition cimport Draw, Shard
from .split_finder cimport Offer


cdef struct Desk:  # one member's
    Cell* tray
    Offer[2] offers
    char[128] padding


cdef class LocalGrower(LeafwiseGrower):
    cdef ThreadPool pool  # None to work alone
    cdef int64_t last_stall, alone_until  # times
    cdef Py_ssize_t n_members, n_shards, n_spare
    cdef Py_ssize_t n_unmade  # histograms that there is still room for
    cdef Shard* shards
    cdef Desk* desks
    cdef Cell** spare  # histograms
    cdef Cell** parts  # by shard; the first is the node's own
    cdef uint8_t* unpacked  # a listed lane's bins, by row
    # Of the tree:
    cdef Cell* of_row
    cdef Draw draw
    # Of the step that is being shared:
    cdef GrowingNode* parent
    cdef GrowingNode* smaller
    cdef GrowingNode* larger  # or NULL
    cdef Py_ssize_t n_parts, n_portions
    cdef const uint8_t* lane_bins
    cdef uint8_t[256] sides

    cdef void grow(
        self, GradHess* slopes, GradientSums sizes, const uint8_t* held_out, uint64_t seed
    ) noexcept nogil
    cdef void run(self, Job job, void* context, Py_ssize_t n_items, double work) noexcept nogil

    cdef void note_pace(self, int64_t started, double work) noexcept nogil
    cdef void unpack(self, const Offer* offer, bint erase) noexcept nogil
    cdef void count_and_scan(self, GrowingNode* smaller, GrowingNode* larger) noexcept nogil
    cdef bint suits_slabs(self, double work) noexcept nogil
    cdef void prepare_offers(self, GrowingNode* smaller, GrowingNode* larger) noexcept nogil
    cdef void scan_all(self) noexcept nogil
    cdef void gather_offers(self) noexcept nogil
    cdef void count(self, Py_ssize_t item, int thread_id) noexcept nogil
    cdef void scan(self, Py_ssize_t first, Py_ssize_t stop, int thread_id) noexcept nogil
    cdef Cell* take_histogram(self) noexcept nogil
    cdef void release(self, GrowingNode* node) noexcept nogil
