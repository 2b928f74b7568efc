"""CART's tree builder, depth-first or best-first: find a node's split, then apply it."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, uint32_t, uint64_t
from libc.stdlib cimport malloc
from libc.string cimport memcpy

from ..base.arena cimport Arena, arena_alloc
from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport PRESORTED, EncodedColumn
from ..split.best_split cimport Split, SplitLimits
from ..split.categorical cimport (
    CategoryScratch, category_scratch_allocate, scan_categories, scan_categories_at_random,
)
from ..split.local_table cimport LocalTable
from ..split.node_columns cimport ColumnSlice, drop_constant, find_slice
from ..split.node_stats cimport NodeStats, NodeSummary, node_stats_compute
from ..split.numeric cimport scan_bins, scan_entries
from ..split.random_split cimport scan_bins_at_random, scan_entries_at_random
from ..split.splitter cimport Splitter
from ..split.targets cimport Targets
from ..split.workspace cimport BEST_SPLIT, ScanCallbacks
from .frontier cimport (
    Frontier, OpenNode, child_seed, frontier_append, frontier_free, heap_pop, heap_push,
    open_node_free,
)
from .grower cimport Grower, GrowerWorkspace, has_presorted_columns, record_node, slice_range
from .local_subtree cimport grow_local_subtree, local_subtrees_allocate, suits_local_copy
from .node_builder cimport children_of
from .partition cimport BinaryPartition, partition_rows, partition_slice
from .scheduler cimport grow_depth_first
from .small_subtree cimport SmallSubtrees, grow_small_subtree, is_small, small_subtrees_allocate
from .stopping cimport (
    StoppingRules, impurity_decrease, is_worth_splitting, may_split, record_split, split_limits,
)


cdef struct CartScratch:  # one thread's
    CategoryScratch categories
    BinaryPartition partition
    ColumnSlice* right_slices
    SmallSubtrees subtrees
    LocalTable local


def grow_cart(
    Splitter splitter, Targets targets, dict rules, max_leaves, uint64_t seed, sample=None
):
    """Grow a binary tree, best split first if `max_leaves` is not None.

    A `sample` lists, in ascending order, the only rows to use. The targets must include them all.
    Returns its arrays; the included rows, leaf by leaf from the left; and for each node, whether it
    is a split whose rows had missing values.
    """
    cdef CartGrower grower = CartGrower(splitter, targets, rules)
    cdef Py_ssize_t thread_id, n_splits
    cdef OpenNode root
    grower.sample = sample
    if max_leaves is None:
        for thread_id in range(grower.pool.n_threads):
            local_subtrees_allocate(&grower.scratch[thread_id].local, grower)
        arrays = grow_depth_first(grower, seed)
    else:
        n_splits, root = max_leaves - 1, grower.make_root(seed)
        with nogil:
            grower.grow_best_first(root, n_splits)
        arrays = grower.to_arrays()
    return arrays, grower.rows.base[:grower.n_rows], grower.saw_missing.base.view(bool)


@cython.final
@cython.internal
cdef class CartGrower(Grower):
    cdef StoppingRules rules
    cdef CartScratch** scratch

    def __cinit__(self, Splitter splitter, Targets targets, StoppingRules rules):
        cdef ScanCallbacks callbacks = ScanCallbacks(scan_entries, scan_bins, scan_categories)
        cdef CartScratch* scratch
        cdef size_t slices_size = self.table.n_columns * sizeof(ColumnSlice)
        cdef bint has_entries = splitter.needs_slices and has_presorted_columns(self.table)
        cdef int i
        if self.table.is_raw:
            callbacks = ScanCallbacks(
                scan_entries_at_random, scan_bins_at_random, scan_categories_at_random
            )
        self.rules = rules
        self.scratch = <CartScratch**>self.allocate(self.pool.n_threads * sizeof(CartScratch*))
        for i in range(self.pool.n_threads):
            scratch = self.scratch[i] = <CartScratch*>self.allocate(sizeof(CartScratch))
            category_scratch_allocate(
                &scratch.categories, splitter.max_bins, targets.data.width, &self.scratch_arena
            )
            scratch.partition.has_entries = has_entries
            scratch.partition.destinations = self.workspaces[i].destinations
            small_subtrees_allocate(&scratch.subtrees, self, &self.rules)
            scratch.local.max_rows = 0
            scratch.right_slices = <ColumnSlice*>self.allocate(slices_size)
            splitter.set_callbacks(callbacks, &scratch.categories, i)
            if not self.table.is_raw:
                splitter.workspaces[i].mode = BEST_SPLIT

    cdef void grow_node(
        self, OpenNode* node, Frontier* children, int thread_id, bint parallel
    ) noexcept nogil:
        cdef OpenNode[2] pair
        cdef SmallSubtrees subtrees = self.scratch[thread_id].subtrees
        cdef LocalTable* local = &self.scratch[thread_id].local
        cdef bint larger
        if is_small(subtrees, node):
            grow_small_subtree(subtrees, self, &self.rules, node, thread_id)
            open_node_free(node)
        elif not parallel and suits_local_copy(local, self, &self.rules, node, thread_id):
            grow_local_subtree(local, self, node, thread_id)
        elif self.find_split(node, thread_id, parallel) and (
            self.apply_split(node, pair, thread_id, parallel)
        ):
            larger = pair[1].n_rows > pair[0].n_rows  # is grown last, which keeps the stack short
            if not (
                frontier_append(children, &pair[larger])
                & frontier_append(children, &pair[not larger])
            ):
                self.pool.out_of_memory()

    cdef void grow_best_first(self, OpenNode root, Py_ssize_t n_splits) noexcept nogil:
        cdef Frontier heap = Frontier(NULL, 0, 0)
        cdef OpenNode node
        cdef OpenNode[2] pair
        self.enqueue(&root, &heap, n_splits)
        while n_splits and heap.size and not self.pool.should_stop(0):
            node = heap_pop(&heap)
            n_splits -= 1
            if self.apply_split(&node, pair, 0, self.is_large(&node)):
                self.enqueue(&pair[0], &heap, n_splits)
                self.enqueue(&pair[1], &heap, n_splits)
        frontier_free(&heap)

    cdef void enqueue(self, OpenNode* node, Frontier* heap, Py_ssize_t n_splits) noexcept nogil:
        if n_splits == 0 or self.pool.should_stop(0):
            node.n_slices = 0
        if self.find_split(node, 0, self.is_large(node)) and not heap_push(heap, node):
            self.pool.out_of_memory()

    cdef bint find_split(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil:
        """Fill in the node's record and its `split`. If it is a leaf, free it and return False."""
        cdef GrowerWorkspace* workspace = self.workspaces[thread_id]
        cdef NodeStats* stats = &workspace.stats
        cdef bint found = False
        cdef SplitLimits limits
        cdef double fraction
        stats.only_summary = not (node.n_slices and may_split(&self.rules, node.depth, node.n_rows))
        node_stats_compute(stats, node.rows, NULL, node.n_rows)
        if node.lower > -INFINITY or node.upper < INFINITY:
            clip_value(&stats.summary, stats.targets.labels != NULL, node.lower, node.upper)
        record_node(workspace, node.record)

        if not (stats.summary.pure or stats.only_summary):
            fraction = max(stats.summary.weight / self.root.weight, 1e-300)
            limits = split_limits(&self.rules, stats, fraction, node.lower, node.upper)
            node.split = self.splitter.find_best_split(
                stats, limits, node.slices, node.n_slices, node.seed, thread_id, parallel
            )
            if node.split.score >= 0:
                node.priority = fraction * impurity_decrease(&node.split, stats)
                found = is_worth_splitting(&self.rules, node.priority)
        if found:
            copy_categories(&node.split, &workspace.node_arena)
        if workspace.node_arena.exhausted:
            self.pool.out_of_memory()
        elif found:
            return True
        open_node_free(node)
        return False

    cdef bint apply_split(
        self, OpenNode* node, OpenNode* children, int thread_id, bint parallel
    ) noexcept nogil:
        """Make the node's two children, and free it. Return False if it stays a leaf."""
        cdef GrowerWorkspace* workspace = self.workspaces[thread_id]
        cdef BinaryPartition* partition = &self.scratch[thread_id].partition
        cdef const EncodedColumn* column = (
            &self.splitter.workspaces[thread_id].columns[node.split.feature]
        )
        cdef const ColumnSlice* slice = NULL
        cdef const int8_t* constraints = self.splitter.workspaces[thread_id].monotonic_cst
        cdef int side, constraint = 0 if constraints == NULL else constraints[node.split.feature]
        cdef OpenNode* child
        if not record_split(
            node.record, &node.split, self.table.is_raw, &workspace.tree_size, &workspace.node_arena
        ):
            self.pool.out_of_memory()
            open_node_free(node)
            return False
        if column.layout == PRESORTED and self.splitter.gathers_sparse:
            slice = self.splitter.gather_slice(&node.split, node.rows, node.n_rows, thread_id)
        elif column.layout == PRESORTED:
            slice = find_slice(node.slices, node.n_slices, node.split.feature)
        partition_rows(partition, node, column, slice, <uint32_t*>workspace.scratch)
        if not (partition.n_rows[0] and partition.n_rows[1]):  # another thread changed the values
            node.record.split = NULL
            open_node_free(node)
            return False

        for side in range(2):
            child = &children[side]
            child[0] = node[0]
            child.record = children_of(node.record.split) + side
            child.rows += side * partition.n_rows[0]
            child.n_rows, child.depth = partition.n_rows[side], node.depth + 1
            child.seed = child_seed(node.seed, side)
            if node.slices != NULL:
                child.slices, child.n_slices = NULL, 0
        if constraint:
            children[constraint < 0].upper = node.split.middle_value
            children[constraint > 0].lower = node.split.middle_value
        return node.slices == NULL or self.give_slices(node, children, thread_id, parallel)

    cdef bint give_slices(
        self, OpenNode* node, OpenNode* children, int thread_id, bint parallel
    ) noexcept nogil:
        """Partition the node's slices for those of its children that may be split."""
        cdef CartScratch* scratch = self.scratch[thread_id]
        cdef bint left_splits = may_split(&self.rules, children[0].depth, children[0].n_rows)
        cdef bint right_splits = may_split(&self.rules, children[1].depth, children[1].n_rows)
        cdef Py_ssize_t n_left, n_right, n = node.n_slices
        if not (left_splits or right_splits):
            open_node_free(node)
            return True
        if parallel:
            self.run_on_slices(partition_job, node.slices, n)
        else:
            partition_slices(scratch, node.slices, 0, n, self.workspaces[thread_id].scratch)
        n_left = drop_constant(node.slices, n) if left_splits else 0
        n_right = drop_constant(scratch.right_slices, n) if right_splits else 0

        # One child inherits the parent's array. A second is needed only if both will use one.
        children[n_left == 0].slices = node.slices
        if n_left and n_right:
            children[1].slices = <ColumnSlice*>malloc(n_right * sizeof(ColumnSlice))
            if children[1].slices == NULL:
                self.pool.out_of_memory()
                open_node_free(node)
                return False
        if n_right:
            memcpy(children[1].slices, scratch.right_slices, n_right * sizeof(ColumnSlice))
        children[0].n_slices, children[1].n_slices = n_left, n_right
        return True


cdef void partition_job(void* grower, Py_ssize_t item, int thread_id) noexcept nogil:
    cdef Py_ssize_t first, stop
    first, stop = slice_range(<Grower>grower, item)
    partition_slices(
        (<CartGrower>grower).scratch[0], (<Grower>grower).parallel_slices, first, stop,
        (<Grower>grower).workspaces[thread_id].scratch,
    )


cdef inline void partition_slices(
    const CartScratch* out, ColumnSlice* slices, Py_ssize_t first, Py_ssize_t stop,
    SortedEntry* scratch,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(first, stop):
        if slices[i].entries == NULL:
            out.right_slices[i] = slices[i]
        else:
            partition_slice(&out.partition, slices + i, out.right_slices + i, scratch)


cdef inline void copy_categories(Split* split, Arena* arena) noexcept nogil:
    """Copy the split's categories out of the scratch that the next search will reuse."""
    cdef uint32_t* chosen = split.categories
    if chosen != NULL:
        split.categories = <uint32_t*>arena_alloc(arena, split.n_categories * sizeof(uint32_t))
        if split.categories != NULL:
            memcpy(split.categories, chosen, split.n_categories * sizeof(uint32_t))


cdef void clip_value(
    NodeSummary* summary, bint has_classes, double lower, double upper
) noexcept nogil:
    """Keep the one output, or the second class's probability, within monotonic bounds."""
    cdef Py_ssize_t last = summary.n_values - 1
    cdef double value = summary.values[last] * (summary.classes[last] if has_classes else 1)
    cdef double clipped = min(max(value, lower), upper)
    if not has_classes:
        summary.values[0] = clipped
    elif clipped != value:
        summary.n_values = 2
        summary.classes[0], summary.values[0] = 0, 1 - clipped
        summary.classes[1], summary.values[1] = 1, clipped
