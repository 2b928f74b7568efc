"""The lookahead search for a small tree.

On a coarse table, which is quick to search:
1. Each candidate for the root is completed greedily.
2. The best few are improved, by lookahead at each lower node and by local search.
On the full table:
3. The best few of those, and perhaps the greedy tree, are improved by local search.
4. The best of all is written out.

Each item of a step depends only on the step before, so the result does not depend on threads.
"""

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from ..base.arena cimport Arena, arena_alloc_or_raise
from ..base.thread_pool cimport ThreadPool
from ..grow.node_builder cimport LinkedNode, TreeSize, children_of, fill_record, flatten
from ..grow.stopping cimport record_split
from ..split.best_split cimport NO_MISSING_SEEN, RIGHT, Split
from ..split.splitter cimport Splitter
from ..split.targets cimport TargetData, Targets, row_weight
from .coarse_table cimport CoarseTable
from .greedy cimport MIN_GAIN, GreedyGrower, SizeLimits
from .refine cimport Refiner
from .rollout cimport Candidate, Lookahead, select_best
from .small_tree cimport (
    SearchNode, SmallTree, copy_subtree, make_leaf, prune, start_from, swap_children, total_gain,
)

cdef enum:
    MIN_ROWS_TO_SHARE_A_TREE = 1 << 16  # among the threads, which also saves their memory


cdef struct Effort:
    Py_ssize_t n_root_candidates
    Py_ssize_t n_roots  # that are improved
    Py_ssize_t n_candidates  # at a lower node
    Py_ssize_t n_finalists  # that move to the full table
    bint tries_greedy  # whether the greedy tree joins them
    bint refines_finalists


cdef struct Worker:  # one thread's
    PyObject* lookahead  # on the coarse table
    PyObject* refiner  # on the full table
    SmallTree coarse_root, coarse_tree, tree


def grow_lookahead(
    tuple full, tuple coarse, CoarseTable coarse_table not None, Targets targets not None,
    Effort effort,
):
    """Search for a tree, and return its arrays, with the statistics of `targets`.

    `full` and `coarse` are each a table's splitter, inner targets, final targets size limits
    and Gini weight, as greedy.pxd describes them.
    """
    cdef Search search = Search(full, coarse, coarse_table, effort)
    with nogil:
        search.search_coarse_table()
        search.search_full_table()
    search.pool.raise_if_stopped()
    return search.to_arrays(&targets.data)


@cython.final
@cython.internal
cdef class Search:
    cdef ThreadPool pool
    cdef CoarseTable coarse_table
    cdef Effort effort
    cdef Worker* workers
    cdef Candidate* roots  # a copy, since thread 0 reuses its own list
    cdef Py_ssize_t n_trees
    cdef SmallTree* trees  # without rows; each is first for the coarse table, then for the full one
    cdef Lookahead lookahead  # thread 0's, as is the next
    cdef Refiner refiner
    cdef list owners

    def __cinit__(self, tuple full, tuple coarse, CoarseTable coarse_table, Effort effort):
        cdef Py_ssize_t i, max_count = max(effort.n_root_candidates, effort.n_candidates)
        cdef Py_ssize_t max_trees = effort.n_roots + 1
        cdef Lookahead lookahead
        cdef Refiner refiner
        self.pool, self.coarse_table, self.effort = (<Splitter?>full[0]).pool, coarse_table, effort
        self.owners = [
            (
                Lookahead(Refiner(GreedyGrower(*coarse, i), True), max_count),
                Refiner(GreedyGrower(*full, i), False),
            )
            for i in range(self.pool.n_threads)
        ]
        self.lookahead, self.refiner = self.owners[0]
        cdef Arena* arena = &self.refiner.grower.arena
        self.workers = <Worker*>arena_alloc_or_raise(arena, len(self.owners) * sizeof(Worker))
        for i, (lookahead, refiner) in enumerate(self.owners):
            self.workers[i] = Worker(
                <PyObject*>lookahead, <PyObject*>refiner, lookahead.grower.allocate_tree(True),
                lookahead.grower.allocate_tree(True), refiner.grower.allocate_tree(True),
            )
            lookahead.grower.make_root(&self.workers[i].coarse_root)
        self.roots = <Candidate*>arena_alloc_or_raise(
            arena, self.lookahead.capacity * sizeof(Candidate)
        )
        self.trees = <SmallTree*>arena_alloc_or_raise(arena, max_trees * sizeof(SmallTree))
        for i in range(max_trees):
            self.trees[i] = self.refiner.grower.allocate_tree(False)

    cdef void search_coarse_table(self) noexcept nogil:
        cdef SmallTree* tree = &self.workers[0].coarse_tree
        cdef SizeLimits limits = self.lookahead.grower.limits
        cdef Py_ssize_t n
        if limits.max_leaves < 3 or limits.max_depth < 2:
            return
        start_from(tree, &self.workers[0].coarse_root, 0)
        self.lookahead.grower.grow(tree, limits.max_leaves)
        self.lookahead.list_candidates(tree, 0, self.effort.n_root_candidates)
        n = self.lookahead.n_candidates
        memcpy(self.roots, self.lookahead.candidates, n * sizeof(Candidate))
        self.pool.run(score_root_job, <void*>self, n)
        self.n_trees = select_best(self.roots, n, self.effort.n_roots)
        self.pool.run(improve_root_job, <void*>self, self.n_trees)
        if not self.pool.is_stopped():
            self.n_trees = keep_best_trees(self.trees, self.n_trees, self.effort.n_finalists)

    cdef void search_full_table(self) noexcept nogil:
        cdef Py_ssize_t i
        if self.effort.tries_greedy or self.n_trees == 0:  # a single leaf grows into that
            self.trees[self.n_trees].nodes[0] = make_leaf(0, 0, 0)
            self.trees[self.n_trees].n_nodes = 1
            self.n_trees += 1
        if self.refiner.grower.table.n_rows < MIN_ROWS_TO_SHARE_A_TREE:
            self.pool.run(finish_job, <void*>self, self.n_trees)
        else:
            self.refiner.grower.has_all_threads = True
            for i in range(self.n_trees):
                if not self.pool.is_stopped():
                    finish_job(<void*>self, i, 0)
        if not self.pool.is_stopped():
            keep_best_trees(self.trees, self.n_trees, 1)

    cdef dict to_arrays(self, const TargetData* targets):
        cdef GreedyGrower grower = self.refiner.grower
        cdef SmallTree* tree = &self.workers[0].tree
        cdef TreeSize size = TreeSize(0, 0, 0)
        cdef LinkedNode root
        cdef LinkedNode** records = <LinkedNode**>arena_alloc_or_raise(
            &grower.arena, self.trees[0].n_nodes * sizeof(LinkedNode*)
        )
        records[0] = &root
        with nogil:
            grower.make_root(tree)
            copy_subtree(tree, &self.trees[0], 0)
            record_nodes(self.refiner, tree, targets, records, &size)
        if grower.arena.exhausted:
            raise MemoryError
        self.pool.raise_if_stopped()
        return flatten(&root, size, targets.labels != NULL, grower.table, self.pool)


cdef void score_root_job(void* search, Py_ssize_t item, int thread_id) noexcept nogil:
    cdef Worker* worker = &(<Search>search).workers[thread_id]
    (<Lookahead>worker.lookahead).score(
        &worker.coarse_root, 0, &(<Search>search).roots[item],
        (<Lookahead>worker.lookahead).grower.limits.max_leaves,
    )


cdef void improve_root_job(void* search, Py_ssize_t item, int thread_id) noexcept nogil:
    cdef Worker* worker = &(<Search>search).workers[thread_id]
    improve_root(<Search>search, <Lookahead>worker.lookahead, worker, item)


cdef void improve_root(
    Search search, Lookahead lookahead, Worker* worker, Py_ssize_t item
) noexcept nogil:
    cdef SmallTree* tree = &worker.coarse_tree
    cdef Py_ssize_t max_leaves = lookahead.grower.limits.max_leaves
    lookahead.complete(tree, &worker.coarse_root, 0, &search.roots[item], max_leaves)
    lookahead.refiner.refine(tree, max_leaves)
    lookahead.improve_below_root(tree, search.effort.n_candidates)
    lookahead.refiner.refine(tree, max_leaves)
    copy_subtree(&search.trees[item], tree, 0)


cdef void finish_job(void* search, Py_ssize_t item, int thread_id) noexcept nogil:
    cdef Worker* worker = &(<Search>search).workers[thread_id]
    finish(<Search>search, <Refiner>worker.refiner, &(<Search>search).trees[item], &worker.tree)


cdef void finish(Search search, Refiner refiner, SmallTree* result, SmallTree* tree) noexcept nogil:
    """Move a tree to the full table, and improve it there."""
    cdef Py_ssize_t i, max_leaves = refiner.grower.limits.max_leaves
    cdef uint32_t* categories = NULL
    cdef Split* split
    for i in range(result.n_nodes):
        split = &result.nodes[i].split
        if result.nodes[i].left:
            if split.categories != NULL:
                categories = refiner.grower.allocate_categories(split.n_categories)
                if categories == NULL:
                    return
            search.coarse_table.to_exact(split, categories)
    refiner.grower.make_root(tree)
    refiner.grower.apply_splits(tree, result)
    refiner.grower.grow(tree, max_leaves)
    if search.effort.refines_finalists:
        refiner.refine(tree, max_leaves)
    prune(tree, max_leaves, MIN_GAIN, &refiner.scratch)
    copy_subtree(result, tree, 0)


cdef Py_ssize_t keep_best_trees(SmallTree* trees, Py_ssize_t n, Py_ssize_t count) noexcept nogil:
    """Move the best `count` to the front, and return their number. Equal ones count once."""
    cdef Py_ssize_t first, i, best
    for first in range(min(count, n)):
        best = -1
        for i in range(first, n):
            if first and total_gain(&trees[i]) >= total_gain(&trees[first - 1]):
                continue
            if best < 0 or is_better_tree(&trees[i], &trees[best]):
                best = i
        if best < 0:
            return first
        trees[first], trees[best] = trees[best], trees[first]
    return min(count, n)


cdef inline bint is_better_tree(const SmallTree* tree, const SmallTree* other) noexcept nogil:
    """Of two that gain the same but for rounding, the smaller is better."""
    return (
        total_gain(tree) - MIN_GAIN * tree.n_nodes > total_gain(other) - MIN_GAIN * other.n_nodes
    )


cdef void record_nodes(
    Refiner refiner, SmallTree* tree, const TargetData* targets, LinkedNode** records,
    TreeSize* size,
) noexcept nogil:
    """Link the tree's nodes, for `flatten`. The caller checks whether the arena is exhausted."""
    cdef Arena* arena = &refiner.grower.arena
    cdef SearchNode* node
    cdef SearchNode* children
    cdef Py_ssize_t i, n_left
    for i in range(tree.n_nodes):
        node = &tree.nodes[i]
        refiner.grower.compute_stats(targets, tree, i, True)
        fill_record(
            records[i], &refiner.grower.stats.summary, targets.labels != NULL, node.n_rows, arena
        )
        size.n_nodes += 1
        size.n_values += refiner.grower.stats.summary.n_values
        if not node.left:
            continue
        restate_split(refiner, tree, i)
        if not record_split(records[i], &node.split, False, size, arena):
            return
        n_left = refiner.grower.partition(tree, i, records[i])
        children = tree.nodes + node.left
        children[0].start, children[1].start = node.start, node.start + n_left
        records[node.left] = children_of(records[i].split)
        records[node.left + 1] = records[node.left] + 1


cdef void restate_split(Refiner refiner, SmallTree* tree, Py_ssize_t index) noexcept nogil:
    """Divide the node's rows as before, but by the split that CART would write for that.

    Its threshold lies midway between the node's own values, and whatever the node has not seen goes
    to the heavier side.
    """
    cdef SearchNode* node = &tree.nodes[index]
    cdef const uint32_t* rows = tree.rows + node.start
    cdef const TargetData* targets = &refiner.grower.final_targets.data
    cdef LinkedNode* record = &refiner.grower.unused_record
    cdef Py_ssize_t i, n_moved = 0, n_left = refiner.grower.partition(tree, index, record)
    cdef Split original = node.split
    cdef double weight
    for i in range(node.n_rows):  # with equal weights, the splitter cannot miss a threshold
        weight = 1 if original.categories == NULL else row_weight(targets, rows[i])
        refiner.preferences[rows[i]] = -weight if i < n_left else weight
    node.split = refiner.split_by_preference(rows, node.n_rows, original.feature)
    if node.split.score >= 0:
        n_left = refiner.grower.partition(tree, index, record)
        for i in range(node.n_rows):
            n_moved += (i < n_left) != (refiner.preferences[rows[i]] < 0)
    if n_moved == node.n_rows:
        swap_children(tree, index)
    elif n_moved or node.split.score < 0:  # some categories have too few rows, or too little weight
        node.split = original
        if original.point.missing == NO_MISSING_SEEN:
            node.split.point.missing = RIGHT
