"""Grow the whole subtree of a small node at once."""

from libc.stdint cimport uint16_t, uint32_t

from ..base.fast_paths cimport fast_paths
from ..split.best_split cimport Split
from ..split.criteria cimport GINI, SQUARED_ERROR
from ..split.node_stats cimport NodeStats, node_stats_compute
from ..split.small_node cimport find_small_split
from ..split.small_table cimport small_table_allocate, small_table_fill
from ..split.splitter cimport Splitter
from ..split.targets cimport TargetData
from .frontier cimport child_seed
from .grower cimport GrowerWorkspace, has_presorted_columns, record_node
from .node_builder cimport children_of
from .stopping cimport may_split, record_split

cdef enum:
    MAX_FEATURES_PER_DRAWN = 12  # otherwise copying them all costs more than it saves


cdef int small_subtrees_allocate(
    SmallSubtrees* subtrees, Grower grower, const StoppingRules* rules
) except -1:
    cdef const TargetData* targets = &grower.targets.data
    subtrees.table = NULL
    if (
        suits_targets(targets) and suits_features(grower.splitter) and fast_paths.small_subtrees
        and rules.min_weight_fraction_leaf == 0 and rules.min_impurity_decrease == 0
    ):
        subtrees.table = small_table_allocate(grower.splitter, targets, &grower.scratch_arena)
        subtrees.stack = <PendingNode*>grower.allocate(
            0 if subtrees.table == NULL else subtrees.table.max_rows * sizeof(PendingNode)
        )
    return 0


cdef bint suits_targets(const TargetData* targets) noexcept:
    if targets.criterion == GINI:
        return targets.width == 2 or not targets.fractional
    return targets.criterion == SQUARED_ERROR and targets.width == 1


cdef bint suits_features(Splitter splitter) noexcept:
    return (
        splitter.workspaces[0].monotonic_cst == NULL
        and not (splitter.gathers_sparse or splitter.rotate_features)
        and (splitter.needs_slices or splitter.n_allowed <= MAX_SMALL_FEATURES)
        and splitter.n_allowed <= MAX_FEATURES_PER_DRAWN * splitter.max_features
        and not (splitter.table.is_raw and has_presorted_columns(splitter.table))
    )


cdef void grow_small_subtree(
    SmallSubtrees subtrees, Grower grower, const StoppingRules* rules, const OpenNode* root,
    int thread_id,
) noexcept nogil:
    cdef GrowerWorkspace* workspace = grower.workspaces[thread_id]
    cdef NodeStats* stats = &workspace.stats
    cdef SmallTable* table = subtrees.table
    cdef PendingNode* stack = subtrees.stack
    cdef PendingNode node
    cdef Split split
    cdef Py_ssize_t i, n_left, height = 1, start = 0  # the left child is grown first
    for i in range(root.n_rows):
        table.rows[i], table.ids[i] = root.rows[i], i
    table.node.stats, table.node.min_rows = stats, rules.min_samples_leaf
    stack[0] = PendingNode(root.record, root.seed, root.n_rows, root.depth)
    while height:
        height -= 1
        node = stack[height]
        table.node.ids, table.node.seed = table.ids + start, node.seed
        stats.only_summary = not (root.n_slices and may_split(rules, node.depth, node.n_rows))
        node_stats_compute(stats, root.rows + start, NULL, node.n_rows)
        record_node(workspace, node.record)
        if stats.summary.pure or stats.only_summary:
            start += node.n_rows
            continue
        if node.record == root.record:
            small_table_fill(table, grower.splitter, thread_id, root.slices, root.n_slices)
        if not find_small_split(table, grower.splitter, thread_id, &split):
            start += node.n_rows
            continue
        if not record_split(
            node.record, &split, table.is_random, &workspace.tree_size, &workspace.node_arena
        ):
            break
        n_left = partition(table, start, node.n_rows, root.rows + start)
        for i in range(2):
            stack[height + 1 - i] = PendingNode(
                children_of(node.record.split) + i, child_seed(node.seed, i),
                node.n_rows - n_left if i else n_left, node.depth + 1,
            )
        height += 2
    if workspace.node_arena.exhausted:
        grower.pool.out_of_memory()


cdef inline Py_ssize_t partition(
    SmallTable* table, Py_ssize_t start, Py_ssize_t n, uint32_t* rows
) noexcept nogil:
    """A stable partition of a node's ids and rows. The sides that it has read become scratch."""
    cdef uint16_t* ids = table.ids + start
    cdef uint16_t* sides = table.sides
    cdef Py_ssize_t i, side, n_right = 0
    cdef uint16_t id_
    for i in range(n):
        id_, side = ids[i], sides[i]
        ids[i - n_right] = sides[n_right] = id_
        n_right += side
    for i in range(n):
        id_ = ids[i] = (ids + i if i < n - n_right else sides + i - (n - n_right))[0]
        rows[i] = table.rows[id_]
    return n - n_right
