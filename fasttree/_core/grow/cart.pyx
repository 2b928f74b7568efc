"""Grow a binary tree: examine a bud, then divide it."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, uint32_t, uint64_t
from libc.stdlib cimport malloc
from libc.string cimport memcpy

from ..base.arena cimport Arena, arena_alloc
from ..base.radix_sort cimport SortedEntry
from ..base.random cimport splitmix64
from ..data.encoded_table cimport PRESORTED, EncodedColumn
from .partition cimport BinaryPartition, choose_sides_listed, move_rows, part_rows, partition_slice
from ..split.best_split cimport Split, SplitLimits
from ..split.categorical cimport (
    CategoryScratch, categories_allocate, scan_categories, scan_categories_at_random,
)
from ..split.node_columns cimport ColumnSlice, drop_constant
from ..split.node_stats cimport NodeStats, NodeSummary, node_stats_compute
from ..split.numeric cimport scan_entries, scan_groups
from ..split.random_split cimport scan_entries_at_random
from ..split.splitter cimport Splitter
from ..split.targets cimport Targets
from ..split.workspace cimport AT_RANDOM, FOR_THE_BEST, ScanCallbacks
from .frontier cimport (
    Frontier, OpenNode, buds_free, frontier_append, heap_pop, heap_push, open_node_free,
)
from .grower cimport Grower, GrowerWorkspace, slice_range
from .node_builder cimport children_of, codes_of
from .scheduler cimport grow_depth_first
from .stopping cimport StoppingRules, decrease_in_impurity, is_enough, limits_for, record_split


cdef struct Bench:  # one member's
    CategoryScratch categories
    BinaryPartition move
    ColumnSlice* right_spans


def grow_cart(Splitter splitter, Targets targets, dict rules, max_leaves, uint64_t seed):
    """Grow a binary tree, best split first if `max_leaves` is not None.

    Returns its arrays, and the rows that took part, leaf by leaf from the left.
    """
    cdef CartGrower grower = CartGrower(splitter, targets, rules)
    cdef Py_ssize_t n_splits
    cdef OpenNode root
    if max_leaves is None:
        arrays = grow_depth_first(grower, seed)
    else:
        n_splits, root = max_leaves - 1, grower.plant(seed)
        with nogil:
            grower.grow_best_first(root, n_splits)
        arrays = grower.harvest()
    return arrays, grower.rows.base[:grower.n_rows]


@cython.final
@cython.internal
cdef class CartGrower(Grower):
    cdef StoppingRules rules
    cdef Bench** benches

    def __cinit__(self, Splitter splitter, Targets targets, StoppingRules rules):
        cdef Bench* bench
        cdef ScanCallbacks judge = ScanCallbacks(scan_entries, scan_groups, scan_categories)
        cdef int thread_id
        if self.table.is_raw:
            judge = ScanCallbacks(scan_entries_at_random, NULL, scan_categories_at_random)
        self.rules = rules
        self.benches = <Bench**>self.allocate(self.pool.n_threads * sizeof(Bench*))
        for thread_id in range(self.pool.n_threads):
            bench = self.benches[thread_id] = <Bench*>self.allocate(sizeof(Bench))
            categories_allocate(
                &bench.categories, splitter.max_bins, targets.data.width,
                &self.scratch_arena,
            )
            bench.move.destinations = self.workspaces[thread_id].destinations
            bench.right_spans = <ColumnSlice*>self.allocate(self.table.n_columns * sizeof(ColumnSlice))
            splitter.set_callbacks(judge, &bench.categories, thread_id)
            splitter.seekers[thread_id].scanner.aim = AT_RANDOM if self.table.is_raw else FOR_THE_BEST

    cdef void grow_node(self, OpenNode* node, Frontier* children, int thread_id, bint parallel) noexcept nogil:
        cdef OpenNode[2] pair
        cdef bint larger
        if self.examine(node, thread_id, parallel) and self.divide(node, pair, thread_id, parallel):
            larger = pair[1].n_rows > pair[0].n_rows  # waits, so that few buds ever do
            if not frontier_append(children, &pair[larger]) & frontier_append(children, &pair[not larger]):
                self.pool.out_of_memory()

    cdef void grow_best_first(self, OpenNode root, Py_ssize_t n_splits) noexcept nogil:
        cdef Frontier waiting = Frontier(NULL, 0, 0)
        cdef OpenNode node
        cdef OpenNode[2] pair
        self.enqueue(&root, &waiting, n_splits)
        while n_splits and waiting.size and not self.pool.should_stop(0):
            node = heap_pop(&waiting)
            n_splits -= 1
            if self.divide(&node, pair, 0, self.worth_sharing(&node)):
                self.enqueue(&pair[0], &waiting, n_splits)
                self.enqueue(&pair[1], &waiting, n_splits)
        buds_free(&waiting)

    cdef void enqueue(self, OpenNode* node, Frontier* waiting, Py_ssize_t n_splits_left) noexcept nogil:
        if n_splits_left == 0 or self.pool.should_stop(0):
            node.n_slices = 0
        if self.examine(node, 0, self.worth_sharing(node)) and not heap_push(waiting, node):
            self.pool.out_of_memory()

    cdef bint may_split(self, const OpenNode* node) noexcept nogil:
        return node.depth < self.rules.max_depth and node.n_rows >= self.rules.min_samples_split

    cdef bint examine(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil:
        """Fill in the bud's node and look for a split. Free the bud if there is none to make."""
        cdef GrowerWorkspace* workspace = self.workspaces[thread_id]
        cdef NodeStats* stats = &workspace.stats
        cdef bint found = False
        cdef SplitLimits limits
        cdef double share
        stats.only_summary = not (node.n_slices and self.may_split(node))
        node_stats_compute(stats, node.rows, NULL, node.n_rows)
        if node.lower > -INFINITY or node.upper < INFINITY:
            clip_estimate(&stats.summary, stats.targets.labels != NULL, node.lower, node.upper)
        self.record_node(node, thread_id)

        if not (stats.summary.pure or stats.only_summary):
            share = max(stats.summary.weight / self.root.weight, 1e-300)
            limits = limits_for(&self.rules, stats, share, node.lower, node.upper)
            node.split = self.splitter.find_best_split(
                stats, limits, node.slices, node.n_slices, node.seed, thread_id, parallel
            )
            if node.split.score >= 0:
                node.priority = share * decrease_in_impurity(&node.split, stats)
                found = is_enough(&self.rules, node.priority)
        if found:
            keep_categories(&node.split, &workspace.node_arena)
        if workspace.node_arena.exhausted:
            self.pool.out_of_memory()
        elif found:
            return True
        open_node_free(node)
        return False

    cdef bint divide(self, OpenNode* node, OpenNode* children, int thread_id, bint parallel) noexcept nogil:
        """Make the split that `examine` found, and free the bud. False if it stays a leaf."""
        cdef GrowerWorkspace* workspace = self.workspaces[thread_id]
        cdef BinaryPartition* move = &self.benches[thread_id].move
        cdef const EncodedColumn* column = &self.table.columns[node.split.feature]
        cdef const int8_t* trends = self.splitter.seekers[thread_id].scanner.trends
        cdef OpenNode* child
        cdef int side, trend = 0 if trends == NULL else trends[node.split.feature]
        if not record_split(
            node.record, &node.split, self.table.is_raw, &workspace.tree_size, &workspace.node_arena
        ):
            self.pool.out_of_memory()
            open_node_free(node)
            return False

        if column.layout == PRESORTED:
            choose_sides_listed(
                &node.split, column, self.splitter.span_of(node, thread_id), node.n_rows, move.destinations
            )
            move_rows(move, node.rows, node.n_rows, <uint32_t*>workspace.scratch)
        else:
            part_rows(
                move, &node.split, column, node.rows, node.n_rows, <uint32_t*>workspace.scratch,
                codes_of(node.record.split), node.slices != NULL,
            )
        if move.n_rows[0] == 0 or move.n_rows[1] == 0:  # another thread has changed the values
            node.record.split = NULL
            open_node_free(node)
            return False

        for side in range(2):
            child = &children[side]
            child[0] = node[0]
            child.record = children_of(node.record.split) + side
            child.rows += side * move.n_rows[0]
            child.n_rows = move.n_rows[side]
            child.depth += 1
            child.seed = splitmix64(node.seed - 1 - side)
            if node.slices != NULL:
                child.slices, child.n_slices = NULL, 0
        if trend:
            children[trend < 0].upper = children[trend > 0].lower = node.split.middle
        return node.slices == NULL or self.hand_down_spans(node, children, thread_id, parallel)

    cdef bint hand_down_spans(
        self, OpenNode* node, OpenNode* children, int thread_id, bint parallel
    ) noexcept nogil:
        cdef Bench* bench = self.benches[thread_id]
        cdef Py_ssize_t n_left, n_right
        if not self.may_split(&children[0]) and not self.may_split(&children[1]):
            open_node_free(node)
            return True
        if parallel:
            self.run_on_slices(move_job, node.slices, node.n_slices)
        else:
            move_spans(bench, node.slices, 0, node.n_slices, self.workspaces[thread_id].scratch)
        n_left = drop_constant(node.slices, node.n_slices * self.may_split(&children[0]))
        n_right = drop_constant(bench.right_spans, node.n_slices * self.may_split(&children[1]))

        # The parent's array passes to a child; a second is needed only if both will use one.
        children[n_left == 0].slices = node.slices
        if n_left and n_right:
            children[1].slices = <ColumnSlice*>malloc(n_right * sizeof(ColumnSlice))
            if children[1].slices == NULL:
                self.pool.out_of_memory()
                open_node_free(node)
                return False
        if n_right:
            memcpy(children[1].slices, bench.right_spans, n_right * sizeof(ColumnSlice))
        children[0].n_slices, children[1].n_slices = n_left, n_right
        return True


cdef void move_job(void* grower, Py_ssize_t item, int thread_id) noexcept nogil:
    cdef Py_ssize_t first, stop
    first, stop = slice_range(<Grower>grower, item)
    move_spans(
        (<CartGrower>grower).benches[0], (<Grower>grower).parallel_slices, first, stop,
        (<Grower>grower).workspaces[thread_id].scratch,
    )


cdef inline void move_spans(
    const Bench* bench, ColumnSlice* slices, Py_ssize_t first, Py_ssize_t stop, SortedEntry* spill
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(first, stop):
        if slices[i].entries == NULL:
            bench.right_spans[i] = slices[i]
        else:
            partition_slice(&bench.move, slices + i, bench.right_spans + i, spill)


cdef inline void keep_categories(Split* split, Arena* arena) noexcept nogil:
    """Copy the chosen codes out of the scratch that the next search will reuse."""
    cdef uint32_t* chosen = split.categories
    if chosen != NULL:
        split.categories = <uint32_t*>arena_alloc(arena, split.n_categories * sizeof(uint32_t))
        if split.categories != NULL:
            memcpy(split.categories, chosen, split.n_categories * sizeof(uint32_t))


cdef void clip_estimate(NodeSummary* summary, bint classes, double lower, double upper) noexcept nogil:
    """Keep the one output, or the second class's share, within monotonic bounds."""
    cdef Py_ssize_t last = summary.n_values - 1
    cdef double estimate = summary.values[last] * (summary.classes[last] if classes else 1)
    cdef double clipped = min(max(estimate, lower), upper)
    if not classes:
        summary.values[0] = clipped
    elif clipped != estimate:
        summary.n_values = 2
        summary.classes[0], summary.values[0] = 0, 1 - clipped
        summary.classes[1], summary.values[1] = 1, clipped
