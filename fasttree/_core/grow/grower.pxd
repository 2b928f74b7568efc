# A grower holds one tree's rows and sorted entries. A subclass says how a bud is split.
#
# - Buds cover disjoint rows and entries, so members may work on different ones at once.
# - Only member 0 may pass `parallel`, and only while the team is idle.
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ..base.arena cimport Arena
from ..base.radix_sort cimport SortedEntry
from ..base.thread_pool cimport Job, ThreadPool
from ..data.encoded_table cimport EncodedTable
from ..split.node_columns cimport ColumnSlice
from ..split.node_stats cimport NodeStats
from ..split.splitter cimport Splitter
from ..split.targets cimport Targets
from .frontier cimport Frontier, OpenNode
from .node_builder cimport LinkedNode, TreeSize


cdef enum:  # work is rows times features
    LEAST_SHARED_WORK = 1 << 15
    MOST_UNSHARED_WORK = 1 << 21  # above it even a lone thread works in portions, to heed Ctrl-C
    CACHE_LINES = 128  # of padding, so that two members never write to the same one


cdef struct GrowerWorkspace:  # one member's state
    NodeStats stats
    uint32_t* destinations  # one per row
    SortedEntry* scratch  # one per row, and one more
    Arena node_arena
    TreeSize tree_size


cdef class Grower:
    cdef EncodedTable table
    cdef Targets targets
    cdef ThreadPool pool
    cdef Splitter splitter
    cdef Arena arena
    cdef GrowerWorkspace** workspaces
    cdef LinkedNode root
    cdef Py_ssize_t n_rows  # that take part
    cdef uint32_t[::1] rows  # those first; each node of a binary tree is a stretch of them
    cdef int32_t* positions
    cdef Arena scratch_arena  # freed, or left with the search, before the tree is laid out
    cdef ColumnSlice* parallel_slices  # what a shared step is working on
    cdef Py_ssize_t n_shared_spans, spans_per_item

    # Describe the bud's node, append its children if it has any, and free it.
    cdef void grow_node(self, OpenNode* node, Frontier* children, int thread_id, bint parallel) noexcept nogil

    cdef void* allocate(self, size_t size) except NULL
    cdef OpenNode plant(self, uint64_t seed) except *
    cdef void record_node(self, const OpenNode* node, int thread_id) noexcept nogil
    cdef bint worth_sharing(self, const OpenNode* node) noexcept nogil
    cdef void run_on_slices(self, Job job, ColumnSlice* slices, Py_ssize_t n) noexcept nogil
    cdef dict harvest(self)


cdef inline (Py_ssize_t, Py_ssize_t) slice_range(Grower grower, Py_ssize_t item) noexcept nogil:
    """The first and the end of the spans that one item of `run_on_slices` covers."""
    cdef Py_ssize_t first = item * grower.spans_per_item
    return first, min(first + grower.spans_per_item, grower.n_shared_spans)
