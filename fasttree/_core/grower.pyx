"""What growing any tree takes: its root, a record of each node, and the finished arrays."""

from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc
from libc.string cimport memset

import numpy as np

from .arena cimport arena_clear, arena_free, arena_take, arena_take_zeroed
from .buds cimport work_in
from .sample cimport sample_allocate
from .sapling cimport describe_node, flatten
from .seeds cimport scramble
from .spans cimport drop_constant, span_start
from .table cimport LISTED, Column
from .targets cimport Goal, takes_part

cdef enum:
    ITEMS_PER_MEMBER = 16


cdef class Grower:
    """The state of one growing tree."""

    def __cinit__(self, Search search not None, Targets targets not None, *_rules):
        cdef Py_ssize_t member, n_rows = search.table.n_rows
        cdef Gardener* gardener
        self.table, self.team = search.table, search.team
        self.search, self.targets = search, targets
        self.workspace, search.idle_workspace = search.idle_workspace, self.workspace
        self.gardeners = <Gardener**>arena_take_zeroed(
            &self.arena, (self.team.size + 1) * sizeof(Gardener*)
        )
        for member in range(self.team.size):
            gardener = <Gardener*>arena_take_zeroed(&self.arena, sizeof(Gardener) + CACHE_LINES)
            if self.arena.exhausted:
                raise MemoryError
            self.gardeners[member] = gardener
            sample_allocate(&gardener.sample, &targets.goal, n_rows, &self.workspace)
            gardener.destinations = <uint32_t*>self.take(n_rows * sizeof(uint32_t))
            gardener.spill = <Entry*>self.take((n_rows + 1) * sizeof(Entry))

    def __dealloc__(self):
        cdef Gardener** gardener = self.gardeners
        while gardener != NULL and gardener[0] != NULL:
            arena_free(&gardener[0].nodes)
            gardener += 1
        arena_free(&self.workspace)
        arena_free(&self.arena)

    cdef void grow(self, Bud* bud, Buds* children, int member, bint shared) noexcept nogil:
        pass

    cdef void* take(self, size_t size) except NULL:
        """Memory for as long as the tree grows. Also reports any earlier lack of it."""
        cdef void* memory = arena_take(&self.workspace, size + CACHE_LINES)
        if self.workspace.exhausted:
            raise MemoryError
        return memory

    cdef Bud plant(self, uint64_t seed) except *:
        """The root, over all the rows that take part."""
        cdef Py_ssize_t i, n_rows, n_entries = 0, n_spans = self.search.n_allowed
        cdef const Column* column
        cdef int32_t* positions = <int32_t*>self.gardeners[0].destinations
        cdef Entry* entries
        cdef Bud root
        memset(&root, 0, sizeof(Bud))
        self.rows = np.empty(self.table.n_rows + 1, np.uint32)
        root.rows = &self.rows[0]
        with nogil:
            n_rows = list_rows(self.targets.goal, self.table.n_rows, root.rows, positions)
        self.n_rows, self.positions = n_rows, positions if n_rows < self.table.n_rows else NULL
        root.node, root.seed, root.n_rows = &self.root, scramble(seed), n_rows
        root.lower, root.upper = -INFINITY, INFINITY
        if self.search.gleans:  # the number is then only a measure of work
            root.n_spans = 1 + self.table.matrix.n_values // self.table.n_rows
            return root
        for i in range(n_spans):
            column = &self.table.columns[self.search.allowed[i]]
            n_entries += column.length * (column.layout == LISTED)
        entries = <Entry*>self.take(n_entries * sizeof(Entry))
        root.spans = <Span*>malloc(n_spans * sizeof(Span))
        if root.spans == NULL:
            raise MemoryError
        for i in range(n_spans):
            column = &self.table.columns[self.search.allowed[i]]
            root.spans[i] = Span(self.search.allowed[i], column.length > 1, NULL)
            if column.layout == LISTED:
                root.spans[i].entries = entries
                entries += column.length
        with nogil:
            self.share_spans(start_job, root.spans, n_spans)
        root.n_spans = drop_constant(root.spans, n_spans)
        if not self.search.needs_spans:
            free(root.spans)
            root.spans = NULL
        return root

    cdef void record(self, const Bud* bud, int member) noexcept nogil:
        """Fill in the bud's node from the member's sample."""
        cdef Gardener* gardener = self.gardeners[member]
        describe_node(
            bud.node, &gardener.sample.summary, self.targets.goal.labels != NULL, bud.n_rows,
            &gardener.nodes,
        )
        gardener.census.n_nodes += 1
        gardener.census.n_values += gardener.sample.summary.n_values
        if gardener.nodes.exhausted:
            self.team.out_of_memory()

    cdef bint worth_sharing(self, const Bud* bud) noexcept nogil:
        return work_in(bud) >= (LEAST_SHARED_WORK if self.team.size > 1 else MOST_UNSHARED_WORK)

    cdef void share_spans(self, Job job, Span* spans, Py_ssize_t n) noexcept nogil:
        self.shared_spans, self.n_shared_spans = spans, n
        self.spans_per_item = 1 + n // (ITEMS_PER_MEMBER * self.team.size)
        self.team.run(job, <void*>self, (n - 1) // self.spans_per_item + 1)

    cdef dict harvest(self):
        """The finished tree, as the arrays of a `Tree`."""
        cdef Census total = Census(0, 0, 0), part
        cdef int member
        self.team.raise_if_stopped()
        if self.search.keeps_workspace:
            arena_clear(&self.workspace)
            self.workspace, self.search.idle_workspace = self.search.idle_workspace, self.workspace
        arena_free(&self.workspace)
        for member in range(self.team.size):
            part = self.gardeners[member].census
            total.n_nodes += part.n_nodes
            total.n_values += part.n_values
            total.n_categories += part.n_categories
        return flatten(&self.root, total, self.targets.goal.labels != NULL, self.table, self.team)


cdef Py_ssize_t list_rows(
    Goal goal, Py_ssize_t n, uint32_t* rows, int32_t* positions
) noexcept nogil:
    cdef Py_ssize_t i, taking_part, n_rows = 0
    for i in range(n):
        taking_part = takes_part(&goal, i)
        rows[n_rows], positions[i] = i, n_rows | (taking_part - 1)
        n_rows += taking_part
    return n_rows


cdef void start_job(void* grower, Py_ssize_t item, int _member) noexcept nogil:
    cdef Py_ssize_t i, first, stop
    cdef Span* span
    first, stop = spans_of_item(<Grower>grower, item)
    for i in range(first, stop):
        span = (<Grower>grower).shared_spans + i
        if span.entries != NULL:
            span_start(
                span, (<Grower>grower).table.columns + span.feature, (<Grower>grower).positions,
                (<Grower>grower).n_rows,
            )
