"""The tree builder's base class: the root, the record of each node, and the finished arrays."""

from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc
from libc.string cimport memset

import numpy as np

from ..base.arena cimport arena_alloc, arena_alloc_zeroed, arena_free, arena_reset
from ..base.fast_paths cimport fast_paths
from ..base.random cimport splitmix64
from ..data.encoded_table cimport PRESORTED, EncodedColumn
from ..split.node_columns cimport drop_constant, fill_slice
from ..split.node_stats cimport node_stats_allocate
from ..split.targets cimport TargetData, is_included
from .frontier cimport work_in
from .node_builder cimport flatten

cdef enum:
    ITEMS_PER_THREAD = 16


cdef class Grower:
    """The state of one growing tree."""

    def __cinit__(self, Splitter splitter not None, Targets targets not None, *_subclass_args):
        cdef Py_ssize_t i, n_rows = splitter.table.n_rows
        cdef GrowerWorkspace* workspace
        self.table, self.pool = splitter.table, splitter.pool
        self.splitter, self.targets = splitter, targets
        swap_arenas(&self.scratch_arena, &splitter.idle_arena)
        self.workspaces = <GrowerWorkspace**>arena_alloc_zeroed(
            &self.arena, (self.pool.n_threads + 1) * sizeof(GrowerWorkspace*)
        )
        for i in range(self.pool.n_threads):
            workspace = <GrowerWorkspace*>arena_alloc_zeroed(
                &self.arena, sizeof(GrowerWorkspace) + PADDING
            )
            if self.arena.exhausted:
                raise MemoryError
            self.workspaces[i] = workspace
            if i == 0:
                swap_arenas(&workspace.node_arena, &splitter.idle_nodes)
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

    cdef void grow_node(
        self, OpenNode* node, Frontier* children, int thread_id, bint parallel
    ) noexcept nogil:
        pass

    cdef void* allocate(self, size_t size) except NULL:
        """Memory that lasts while the tree grows. Also raises for an earlier failed allocation."""
        cdef void* memory = arena_alloc(&self.scratch_arena, size + PADDING)
        if self.scratch_arena.exhausted:
            raise MemoryError
        return memory

    cdef int list_rows(self) except -1:
        """List the included rows. A sample of a table without slices takes no pass over it."""
        cdef Py_ssize_t i, n_rows, n = self.table.n_rows
        cdef int32_t* positions = <int32_t*>self.workspaces[0].destinations
        if self.sample is None:
            self.rows = np.empty(n + 1, np.uint32)
            with nogil:
                n_rows = list_included_rows(self.targets.data, n, &self.rows[0], positions)
        else:
            self.rows, n_rows = np.array(self.sample, np.uint32), len(self.sample)
            if has_presorted_columns(self.table) and not self.splitter.gathers_sparse:
                memset(positions, -1, n * sizeof(int32_t))
                for i in range(n_rows):
                    positions[self.rows[i]] = i
        self.n_rows, self.positions = n_rows, positions if n_rows < n else NULL
        return 0

    cdef OpenNode make_root(self, uint64_t seed) except *:
        cdef Py_ssize_t i, n_entries = 0, n_slices = self.splitter.n_allowed
        cdef const int32_t* features = self.splitter.allowed
        cdef const EncodedColumn* column
        cdef SortedEntry* entries
        cdef OpenNode root
        memset(&root, 0, sizeof(OpenNode))
        self.list_rows()
        root.rows, root.n_rows = &self.rows[0], self.n_rows
        root.record, root.seed = &self.root, splitmix64(seed)
        root.lower, root.upper = -INFINITY, INFINITY
        if self.splitter.gathers_sparse:  # `n_slices` is then only a measure of work
            root.n_slices = 1 + self.table.matrix.n_values // self.table.n_rows
            return root
        for i in range(n_slices):
            column = &self.table.columns[features[i]]
            n_entries += column.length * (column.layout == PRESORTED)
        entries = <SortedEntry*>self.allocate(n_entries * sizeof(SortedEntry))
        root.slices = <ColumnSlice*>malloc(n_slices * sizeof(ColumnSlice))
        if root.slices == NULL:
            raise MemoryError
        for i in range(n_slices):
            column = &self.table.columns[features[i]]
            root.slices[i] = ColumnSlice(features[i], column.length > 1, NULL)
            if column.layout == PRESORTED:
                root.slices[i].entries = entries
                entries += column.length
        with nogil:
            self.run_on_slices(fill_slices_job, root.slices, n_slices)
        root.n_slices = drop_constant(root.slices, n_slices)
        if not self.splitter.needs_slices:
            free(root.slices)
            root.slices = NULL
        return root

    cdef bint is_large(self, const OpenNode* node) noexcept nogil:
        """Whether its features should be divided among the threads."""
        return work_in(node) >= (MIN_PARALLEL_WORK if self.pool.n_threads > 1 else MAX_SERIAL_WORK)

    cdef void run_on_slices(self, Job job, ColumnSlice* slices, Py_ssize_t n) noexcept nogil:
        self.parallel_slices, self.n_parallel_slices = slices, n
        self.slices_per_item = 1 + n // (ITEMS_PER_THREAD * self.pool.n_threads)
        self.pool.run(job, <void*>self, (n - 1) // self.slices_per_item + 1)

    cdef dict to_arrays(self):
        """The finished tree, as the arrays of a `Tree`."""
        cdef TreeSize total = TreeSize(0, 0, 0), part
        cdef Splitter splitter = self.splitter
        cdef bint keeps_memory = splitter.keep_workspace and fast_paths.workspace_reuse
        cdef int i
        self.pool.raise_if_stopped()
        release(&self.scratch_arena, &splitter.idle_arena if keeps_memory else NULL)
        for i in range(self.pool.n_threads):
            part = self.workspaces[i].tree_size
            total.n_nodes += part.n_nodes
            total.n_values += part.n_values
            total.n_categories += part.n_categories
        self.saw_missing = np.zeros(total.n_nodes, np.uint8)
        arrays = flatten(
            &self.root, total, self.targets.data.labels != NULL, self.table, self.pool,
            &self.saw_missing[0],
        )
        release(&self.workspaces[0].node_arena, &splitter.idle_nodes if keeps_memory else NULL)
        return arrays


cdef void release(Arena* arena, Arena* idle) noexcept:
    """Free an arena, or leave its memory for the next tree if `idle` is not NULL."""
    if idle != NULL:
        arena_reset(arena)
        swap_arenas(arena, idle)
    arena_free(arena)


cdef inline void swap_arenas(Arena* first, Arena* second) noexcept:
    first[0], second[0] = second[0], first[0]


cdef Py_ssize_t list_included_rows(
    TargetData targets, Py_ssize_t n, uint32_t* rows, int32_t* positions
) noexcept nogil:
    """Also map each row to its position, or to -1."""
    cdef Py_ssize_t i, included, n_rows = 0
    for i in range(n):
        included = is_included(&targets, i)
        rows[n_rows], positions[i] = i, n_rows | (included - 1)
        n_rows += included
    return n_rows


cdef bint has_presorted_columns(EncodedTable table) noexcept:
    cdef Py_ssize_t i
    for i in range(table.n_columns):
        if table.columns[i].layout == PRESORTED:
            return True
    return False


cdef void fill_slices_job(void* grower, Py_ssize_t item, int _thread_id) noexcept nogil:
    cdef ColumnSlice* slices = (<Grower>grower).parallel_slices
    cdef const EncodedColumn* column
    cdef Py_ssize_t i, first, stop
    first, stop = slice_range(<Grower>grower, item)
    for i in range(first, stop):
        if slices[i].entries != NULL:
            column = (<Grower>grower).table.columns + slices[i].feature
            fill_slice(slices + i, column, (<Grower>grower).positions, (<Grower>grower).n_rows)
