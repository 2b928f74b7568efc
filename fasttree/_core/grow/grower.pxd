# The tree builder's base class. It holds one tree's rows and presorted entries, and a subclass says
# how a node is split. scheduler.pxd chooses the order of the nodes.
#
# - Open nodes cover disjoint rows and entries, so threads may work on different ones at once.
# - Only thread 0 may pass `parallel`, and only while the pool is idle.
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from ..base.arena cimport Arena
from ..base.radix_sort cimport SortedEntry
from ..base.thread_pool cimport Job, ThreadPool
from ..data.encoded_table cimport EncodedTable
from ..split.node_columns cimport ColumnSlice
from ..split.node_stats cimport NodeStats
from ..split.splitter cimport Splitter
from ..split.targets cimport Targets
from .frontier cimport Frontier, OpenNode
from .node_builder cimport LinkedNode, TreeSize, fill_record


cdef enum:  # work is rows times features
    MIN_PARALLEL_WORK = 1 << 15
    MAX_SERIAL_WORK = 1 << 21  # above it even a single thread works in chunks, to check for Ctrl-C
    PADDING = 128  # bytes, against false sharing between threads


cdef struct GrowerWorkspace:  # one thread's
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
    cdef object sample  # the rows to include, in ascending order; None leaves that to the targets
    cdef Py_ssize_t n_rows  # included in the fit
    cdef uint32_t[::1] rows  # those first; each node of a binary tree is a range of them
    cdef int32_t* positions
    cdef uint8_t[::1] saw_missing  # after `to_arrays`; see `flatten`
    cdef Arena scratch_arena  # freed, or left with the splitter, before the tree is flattened
    cdef ColumnSlice* parallel_slices  # those of the current `run_on_slices`
    cdef Py_ssize_t n_parallel_slices, slices_per_item

    # Fill in the node's record, append its children if it has any, and free it.
    cdef void grow_node(
        self, OpenNode* node, Frontier* children, int thread_id, bint parallel
    ) noexcept nogil

    cdef void* allocate(self, size_t size) except NULL
    cdef int list_rows(self) except -1
    cdef OpenNode make_root(self, uint64_t seed) except *
    cdef bint is_large(self, const OpenNode* node) noexcept nogil
    cdef void run_on_slices(self, Job job, ColumnSlice* slices, Py_ssize_t n) noexcept nogil
    cdef dict to_arrays(self)


cdef bint has_presorted_columns(EncodedTable table) noexcept


cdef inline void record_node(GrowerWorkspace* workspace, LinkedNode* record) noexcept nogil:
    """Fill in a record from the thread's statistics. The caller checks the node arena."""
    cdef const NodeStats* stats = &workspace.stats
    fill_record(
        record, &stats.summary, stats.targets.labels != NULL, stats.n_rows, &workspace.node_arena
    )
    workspace.tree_size.n_nodes += 1
    workspace.tree_size.n_values += stats.summary.n_values


cdef inline (Py_ssize_t, Py_ssize_t) slice_range(Grower grower, Py_ssize_t item) noexcept nogil:
    """The start and stop of the slices that one item of `run_on_slices` covers."""
    cdef Py_ssize_t first = item * grower.slices_per_item
    return first, min(first + grower.slices_per_item, grower.n_parallel_slices)
