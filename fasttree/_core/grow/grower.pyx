"""What growing any tree takes: its root, a record of each node, and the finished arrays."""

from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc
from libc.string cimport memset

import numpy as np

from ..base.arena cimport arena_alloc, arena_alloc_zeroed, arena_free, arena_reset
from ..base.random cimport splitmix64
from ..data.encoded_table cimport PRESORTED, EncodedColumn
from ..split.node_columns cimport drop_constant, span_start
from ..split.node_stats cimport node_stats_allocate
from ..split.targets cimport TargetData, is_included
from .frontier cimport work_in
from .node_builder cimport fill_record, flatten

cdef enum:
    ITEMS_PER_MEMBER = 16


cdef class Grower:
    """The state of one growing tree."""

    def __cinit__(self, Splitter splitter not None, Targets targets not None, *_rules):
        cdef Py_ssize_t thread_id, n_rows = splitter.table.n_rows
        cdef GrowerWorkspace* workspace
        self.table, self.pool = splitter.table, splitter.pool
        self.splitter, self.targets = splitter, targets
        self.scratch_arena, splitter.idle_workspace = splitter.idle_workspace, self.scratch_arena
        self.workspaces = <GrowerWorkspace**>arena_alloc_zeroed(
            &self.arena, (self.pool.n_threads + 1) * sizeof(GrowerWorkspace*)
        )
        for thread_id in range(self.pool.n_threads):
            workspace = <GrowerWorkspace*>arena_alloc_zeroed(&self.arena, sizeof(GrowerWorkspace) + CACHE_LINES)
            if self.arena.exhausted:
                raise MemoryError
            self.workspaces[thread_id] = workspace
            node_stats_allocate(&workspace.stats, &targets.data, n_rows, &self.scratch_arena)
            workspace.destinations = <uint32_t*>self.allocate(n_rows * sizeof(uint32_t))
            workspace.scratch = <SortedEntry*>self.allocate((n_rows + 1) * sizeof(SortedEntry))

    def __dealloc__(self):
        cdef GrowerWorkspace** workspace = self.workspaces
        while workspace != NULL and workspace[0] != NULL:
            arena_free(&workspace[0].node_arena)
            workspace += 1
        arena_free(&self.scratch_arena)
        arena_free(&self.arena)

    cdef void grow_node(self, OpenNode* node, Frontier* children, int thread_id, bint parallel) noexcept nogil:
        pass

    cdef void* allocate(self, size_t size) except NULL:
        """Memory for as long as the tree grows. Also reports any earlier lack of it."""
        cdef void* memory = arena_alloc(&self.scratch_arena, size + CACHE_LINES)
        if self.scratch_arena.exhausted:
            raise MemoryError
        return memory

    cdef OpenNode plant(self, uint64_t seed) except *:
        """The root, over all the rows that take part."""
        cdef Py_ssize_t i, n_rows, n_entries = 0, n_slices = self.splitter.n_allowed
        cdef const EncodedColumn* column
        cdef int32_t* positions = <int32_t*>self.workspaces[0].destinations
        cdef SortedEntry* entries
        cdef OpenNode root
        memset(&root, 0, sizeof(OpenNode))
        self.rows = np.empty(self.table.n_rows + 1, np.uint32)
        root.rows = &self.rows[0]
        with nogil:
            n_rows = list_rows(self.targets.data, self.table.n_rows, root.rows, positions)
        self.n_rows, self.positions = n_rows, positions if n_rows < self.table.n_rows else NULL
        root.record, root.seed, root.n_rows = &self.root, splitmix64(seed), n_rows
        root.lower, root.upper = -INFINITY, INFINITY
        if self.splitter.gleans:  # the number is then only a measure of work
            root.n_slices = 1 + self.table.matrix.n_values // self.table.n_rows
            return root
        for i in range(n_slices):
            column = &self.table.columns[self.splitter.allowed[i]]
            n_entries += column.length * (column.layout == PRESORTED)
        entries = <SortedEntry*>self.allocate(n_entries * sizeof(SortedEntry))
        root.slices = <ColumnSlice*>malloc(n_slices * sizeof(ColumnSlice))
        if root.slices == NULL:
            raise MemoryError
        for i in range(n_slices):
            column = &self.table.columns[self.splitter.allowed[i]]
            root.slices[i] = ColumnSlice(self.splitter.allowed[i], column.length > 1, NULL)
            if column.layout == PRESORTED:
                root.slices[i].entries = entries
                entries += column.length
        with nogil:
            self.run_on_slices(start_job, root.slices, n_slices)
        root.n_slices = drop_constant(root.slices, n_slices)
        if not self.splitter.needs_spans:
            free(root.slices)
            root.slices = NULL
        return root

    cdef void record_node(self, const OpenNode* node, int thread_id) noexcept nogil:
        """Fill in the bud's node from the member's sample."""
        cdef GrowerWorkspace* workspace = self.workspaces[thread_id]
        fill_record(
            node.record, &workspace.stats.summary, self.targets.data.labels != NULL, node.n_rows,
            &workspace.node_arena,
        )
        workspace.tree_size.n_nodes += 1
        workspace.tree_size.n_values += workspace.stats.summary.n_values
        if workspace.node_arena.exhausted:
            self.pool.out_of_memory()

    cdef bint worth_sharing(self, const OpenNode* node) noexcept nogil:
        return work_in(node) >= (LEAST_SHARED_WORK if self.pool.n_threads > 1 else MOST_UNSHARED_WORK)

    cdef void run_on_slices(self, Job job, ColumnSlice* slices, Py_ssize_t n) noexcept nogil:
        self.parallel_slices, self.n_shared_spans = slices, n
        self.spans_per_item = 1 + n // (ITEMS_PER_MEMBER * self.pool.n_threads)
        self.pool.run(job, <void*>self, (n - 1) // self.spans_per_item + 1)

    cdef dict harvest(self):
        """The finished tree, as the arrays of a `Tree`."""
        cdef TreeSize total = TreeSize(0, 0, 0), part
        cdef int thread_id
        self.pool.raise_if_stopped()
        if self.splitter.keep_workspace:
            arena_reset(&self.scratch_arena)
            self.scratch_arena, self.splitter.idle_workspace = self.splitter.idle_workspace, self.scratch_arena
        arena_free(&self.scratch_arena)
        for thread_id in range(self.pool.n_threads):
            part = self.workspaces[thread_id].tree_size
            total.n_nodes += part.n_nodes
            total.n_values += part.n_values
            total.n_categories += part.n_categories
        return flatten(&self.root, total, self.targets.data.labels != NULL, self.table, self.pool)


cdef Py_ssize_t list_rows(
    TargetData targets, Py_ssize_t n, uint32_t* rows, int32_t* positions
) noexcept nogil:
    cdef Py_ssize_t i, taking_part, n_rows = 0
    for i in range(n):
        taking_part = is_included(&targets, i)
        rows[n_rows], positions[i] = i, n_rows | (taking_part - 1)
        n_rows += taking_part
    return n_rows


cdef void start_job(void* grower, Py_ssize_t item, int _thread_id) noexcept nogil:
    cdef Py_ssize_t i, first, stop
    cdef ColumnSlice* slice
    first, stop = slice_range(<Grower>grower, item)
    for i in range(first, stop):
        slice = (<Grower>grower).parallel_slices + i
        if slice.entries != NULL:
            span_start(
                slice, (<Grower>grower).table.columns + slice.feature, (<Grower>grower).positions,
                (<Grower>grower).n_rows,
            )
