"""Greedy growth of the small trees that the lookahead search compares."""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from ..base.arena cimport arena_alloc, arena_alloc_or_raise, arena_free
from ..grow.frontier cimport OpenNode
from ..grow.grower cimport MAX_SERIAL_WORK, MIN_PARALLEL_WORK
from ..grow.node_builder cimport MIDPOINTS, SplitRecord, add_split
from ..grow.partition cimport BinaryPartition, partition_rows
from ..split.best_split cimport SplitLimits
from ..split.categorical cimport category_scratch_allocate, scan_categories
from ..split.criteria cimport MAX_SCORE, MISCLASSIFICATION, round_score
from ..split.node_stats cimport NodeSummary, node_stats_allocate, node_stats_compute
from ..split.numeric cimport scan_bins, scan_entries
from ..split.targets cimport is_included
from ..split.workspace cimport BEST_SPLIT, ScanCallbacks
from .small_tree cimport count_leaves, make_leaf

cdef enum:
    SPARE_NODES = 16  # a tree may outgrow its limit before it is pruned


@cython.final
cdef class GreedyGrower:
    """One thread's means of growing trees on a table. It takes over that thread's splitter."""

    def __cinit__(
        self, Splitter splitter not None, Targets inner_targets not None,
        Targets final_targets not None, SizeLimits limits, double gini_weight, int thread_id,
    ):
        cdef ScanCallbacks callbacks = ScanCallbacks(scan_entries, scan_bins, scan_categories)
        cdef Py_ssize_t i, n_rows = splitter.table.n_rows, n_columns = splitter.table.n_columns
        cdef Arena* arena = &self.arena
        self.splitter, self.table, self.pool = splitter, splitter.table, splitter.pool
        self.inner_targets, self.final_targets = inner_targets, final_targets
        self.limits, self.gini_weight, self.thread_id = limits, gini_weight, thread_id
        self.category_arena = arena
        node_stats_allocate(&self.stats, &final_targets.data, n_rows, arena)
        category_scratch_allocate(
            &self.category_scratch, splitter.max_bins, final_targets.data.width, arena
        )
        add_split(&self.unused_record, SplitRecord(0, 2, 0, MIDPOINTS), 2, arena)
        self.row_scratch = <uint32_t*>arena_alloc(arena, (n_rows + 1) * sizeof(uint32_t))
        self.slices = <ColumnSlice*>arena_alloc(arena, 2 * n_columns * sizeof(ColumnSlice))
        if arena.exhausted:
            raise MemoryError
        self.unpenalized_slices = self.slices + n_columns
        for i in range(n_columns):
            self.slices[i] = self.unpenalized_slices[self.n_unpenalized] = ColumnSlice(i, 1, NULL)
            self.n_unpenalized += not is_penalized(&self.table.columns[i])
        splitter.set_callbacks(callbacks, &self.category_scratch, thread_id)
        splitter.workspaces[thread_id].mode = BEST_SPLIT

    def __dealloc__(self):
        arena_free(&self.arena)
        arena_free(&self.trial_arena)

    cdef SmallTree allocate_tree(self, bint has_rows) except *:
        cdef size_t capacity = 4 * self.limits.max_leaves + SPARE_NODES
        cdef size_t n_rows = self.table.n_rows * has_rows + 1
        return SmallTree(
            <SearchNode*>arena_alloc_or_raise(&self.arena, capacity * sizeof(SearchNode)), 0,
            <uint32_t*>arena_alloc_or_raise(&self.arena, n_rows * sizeof(uint32_t)),
        )

    cdef void make_root(self, SmallTree* tree) noexcept nogil:
        cdef Py_ssize_t row, n_rows = 0
        for row in range(self.table.n_rows):
            tree.rows[n_rows] = row
            n_rows += is_included(&self.final_targets.data, row)
        tree.nodes[0], tree.n_nodes = make_leaf(0, n_rows, 0), 1
        self.compute_stats(&self.final_targets.data, tree, 0, True)
        self.root_weight = self.stats.summary.weight
        self.root_impurity = impurity_of(self, &self.stats.summary)
        tree.nodes[0].loss = MAX_SCORE * (self.root_impurity > 0)

    cdef void compute_stats(
        self, const TargetData* targets, const SmallTree* tree, Py_ssize_t index, bint only_summary
    ) noexcept nogil:
        cdef const SearchNode* node = &tree.nodes[index]
        self.stats.targets, self.stats.criterion = targets, targets.criterion
        self.stats.only_summary = only_summary
        node_stats_compute(&self.stats, tree.rows + node.start, NULL, node.n_rows)

    cdef Split find_split(
        self, const NodeStats* stats, Py_ssize_t min_rows, int32_t feature
    ) noexcept nogil:
        cdef ColumnSlice* slices = self.slices + max(feature, 0)
        cdef Py_ssize_t n_slices = self.table.n_columns if feature == ANY_FEATURE else 1
        cdef Py_ssize_t min_work = MIN_PARALLEL_WORK if self.pool.n_threads > 1 else MAX_SERIAL_WORK
        cdef uint32_t* chosen
        cdef Split split
        memset(&split, 0, sizeof(Split))
        split.score = -1
        if feature == ANY_UNPENALIZED_FEATURE:
            slices, n_slices = self.unpenalized_slices, self.n_unpenalized
        if stats.summary.pure or self.pool.should_stop(self.thread_id):
            return split
        split = self.splitter.find_best_split(
            stats, SplitLimits(min_rows, 0, -INFINITY, INFINITY), slices, n_slices, 0,
            self.thread_id,
            self.has_all_threads and n_slices > 1 and n_slices * stats.n_rows >= min_work,
        )
        if split.score >= 0 and split.categories != NULL:
            chosen = split.categories
            split.categories = self.allocate_categories(split.n_categories)
            if split.categories == NULL:
                split.score = -1
            else:
                memcpy(split.categories, chosen, split.n_categories * sizeof(uint32_t))
        return split

    cdef void choose_split(self, SearchNode* node, int32_t feature) noexcept nogil:
        node.split = self.find_split(&self.stats, self.limits.min_rows, feature)
        node.gain_factor = 1
        if node.split.score >= 0 and is_penalized(&self.table.columns[node.split.feature]):
            if feature == ANY_FEATURE:  # the splitter keeps only the factor of its last feature
                self.find_split(&self.stats, self.limits.min_rows, node.split.feature)
            node.gain_factor = self.splitter.workspaces[self.thread_id].search.score_factor

    cdef void visit(self, SmallTree* tree, Py_ssize_t index, Py_ssize_t n_splits) noexcept nogil:
        cdef SearchNode* node = &tree.nodes[index]
        cdef const TargetData* targets = &self.inner_targets.data
        cdef const NodeSummary* summary = &self.stats.summary
        n_splits = min(n_splits, self.limits.max_depth - node.depth)
        if n_splits <= 1:
            targets = &self.final_targets.data
        self.compute_stats(targets, tree, index, n_splits <= 0)
        node.loss, node.split.score = 0, -1
        if self.root_impurity > 0:
            node.loss = round_score(
                summary.weight / self.root_weight * impurity_of(self, summary) / self.root_impurity
                * MAX_SCORE
            )
        node.is_searched = n_splits > 0 or node.depth >= self.limits.max_depth
        node.is_final = n_splits > 0 and targets.criterion == self.final_targets.data.criterion
        if n_splits > 0 and node.n_rows >= 2 * self.limits.min_rows:
            self.choose_split(node, ANY_FEATURE)

    cdef Py_ssize_t partition(
        self, SmallTree* tree, Py_ssize_t index, LinkedNode* record
    ) noexcept nogil:
        cdef const SearchNode* node = &tree.nodes[index]
        cdef const EncodedColumn* column = &self.table.columns[node.split.feature]
        cdef BinaryPartition partition
        cdef OpenNode opened
        opened.rows, opened.n_rows = tree.rows + node.start, node.n_rows
        opened.record, opened.split, opened.slices = record, node.split, NULL
        partition.destinations, partition.has_entries = NULL, False
        partition_rows(&partition, &opened, column, NULL, self.row_scratch)
        return partition.n_rows[0]

    cdef bint split_leaf(
        self, SmallTree* tree, Py_ssize_t index, Py_ssize_t n_splits
    ) noexcept nogil:
        cdef SearchNode* node = &tree.nodes[index]
        cdef Py_ssize_t left = tree.n_nodes
        cdef Py_ssize_t n_left = self.partition(tree, index, &self.unused_record)
        if min(n_left, node.n_rows - n_left) < self.limits.min_rows:
            node.is_searched, node.split.score = False, -1
            return False
        node.left, tree.n_nodes = left, left + 2
        tree.nodes[left] = make_leaf(node.start, n_left, node.depth + 1)
        tree.nodes[left + 1] = make_leaf(node.start + n_left, node.n_rows - n_left, node.depth + 1)
        self.visit(tree, left, n_splits)
        self.visit(tree, left + 1, n_splits)
        return True

    cdef void grow(self, SmallTree* tree, Py_ssize_t max_leaves) noexcept nogil:
        cdef Py_ssize_t i, best, n_splits
        cdef SearchNode* node
        cdef double best_gain
        for n_splits in range(max_leaves - count_leaves(tree), 0, -1):
            best, best_gain = -1, -1
            for i in range(tree.n_nodes):
                node = &tree.nodes[i]
                if node.left:
                    continue
                if not node.is_searched:
                    self.visit(tree, i, n_splits)
                if node.split.score >= 0 and node.split.score * node.loss > best_gain:
                    best, best_gain = i, node.split.score * node.loss
            if best < 0:
                return
            self.split_leaf(tree, best, n_splits - 1)

    cdef void apply_splits(self, SmallTree* tree, const SmallTree* model) noexcept nogil:
        cdef const SearchNode* source
        cdef SearchNode* node
        cdef Py_ssize_t i = 0
        tree.nodes[0].left = 0  # until a node is reached, this is its number in the model
        while i < tree.n_nodes:
            node = &tree.nodes[i]
            source, node.left = &model.nodes[node.left], 0
            if source.left:
                node.split, node.gain_factor = source.split, source.gain_factor
                node.is_searched = node.is_final = False
                if self.split_leaf(tree, i, 0):
                    tree.nodes[node.left].left = source.left
                    tree.nodes[node.left + 1].left = source.left + 1
            i += 1

    cdef uint32_t* allocate_categories(self, Py_ssize_t n) noexcept nogil:
        cdef void* memory = arena_alloc(self.category_arena, (n + 1) * sizeof(uint32_t))
        if memory == NULL:
            self.pool.out_of_memory()
        return <uint32_t*>memory


cdef inline double impurity_of(GreedyGrower grower, const NodeSummary* summary) noexcept nogil:
    cdef double majority = 0, gini = 0
    cdef Py_ssize_t k
    if grower.final_targets.data.criterion != MISCLASSIFICATION:
        return summary.impurity
    for k in range(summary.n_values):
        majority = max(majority, summary.values[k])
        gini += summary.values[k] * (1 - summary.values[k])
    return 1 - majority + grower.gini_weight * gini
