"""Grow the whole subtree of a small node at once."""

from libc.stdint cimport int32_t, uint32_t, uint64_t

from ..base.fast_paths cimport fast_paths
from ..base.platform cimport lowest_bit
from ..split.best_split cimport Split
from ..split.criteria cimport GINI, SQUARED_ERROR
from ..split.node_stats cimport NodeStats, node_stats_compute
from ..split.small_node cimport find_small_split, small_table_fill
from ..split.small_node_kernel cimport SMALL_ROWS, THRESHOLDS_PER_PASS
from ..split.targets cimport TargetData
from .frontier cimport child_seed
from .grower cimport GrowerWorkspace, record_node
from .node_builder cimport LinkedNode, children_of
from .stopping cimport may_split, record_split


cdef struct PendingNode:
    LinkedNode* record
    uint64_t seed
    uint32_t ids  # a bitset
    int32_t depth


cdef bint allows_small_subtrees(Grower grower, const StoppingRules* rules) noexcept:
    cdef const TargetData* targets = &grower.targets.data
    cdef bint is_scalar = targets.width == (2 if targets.criterion == GINI else 1)
    return (
        (targets.criterion == GINI or targets.criterion == SQUARED_ERROR)
        and (is_scalar or targets.criterion == GINI and not targets.fractional)
        and rules.min_weight_fraction_leaf == 0 and rules.min_impurity_decrease == 0
        and grower.splitter.workspaces[0].monotonic_cst == NULL
        and not (grower.table.is_raw or grower.splitter.gathers_sparse)
        and not grower.splitter.rotate_features and fast_paths.small_subtrees
    )


cdef void grow_small_subtree(
    Grower grower, const StoppingRules* rules, const OpenNode* root, SmallTable* table,
    int thread_id,
) noexcept nogil:
    cdef GrowerWorkspace* workspace = grower.workspaces[thread_id]
    cdef NodeStats* stats = &workspace.stats
    cdef PendingNode[SMALL_ROWS] stack
    cdef PendingNode node
    cdef Split split
    cdef uint32_t* rows = root.rows  # of the next node, since the left child is grown first
    cdef Py_ssize_t i, n_rows, height = 1
    cdef uint32_t left
    for i in range(root.n_rows):
        table.rows[i] = rows[i]
    table.n_rows, table.node.stats, table.node.min_rows = root.n_rows, stats, rules.min_samples_leaf
    stack[0] = PendingNode(root.record, root.seed, (1U << root.n_rows) - 1, root.depth)
    while height:
        height -= 1
        node, left = stack[height], 0
        n_rows = list_rows(table, node.ids, rows)
        stats.only_summary = not (root.n_slices and may_split(rules, node.depth, n_rows))
        node_stats_compute(stats, rows, NULL, n_rows)
        record_node(workspace, node.record)
        if not (stats.summary.pure or stats.only_summary):
            if node.record == root.record:
                small_table_fill(table, grower.splitter, root.slices, root.n_slices)
            left = find_small_split(table, grower.splitter, node.seed, thread_id, &split)
        if left == 0:
            rows += n_rows
        elif record_split(node.record, &split, False, &workspace.tree_size, &workspace.node_arena):
            for i in range(2):
                stack[height + 1 - i] = PendingNode(
                    children_of(node.record.split) + i, child_seed(node.seed, i),
                    node.ids ^ left if i else left, node.depth + 1,
                )
            height += 2
    if workspace.node_arena.exhausted:
        grower.pool.out_of_memory()


cdef inline Py_ssize_t list_rows(SmallTable* table, uint32_t ids, uint32_t* rows) noexcept nogil:
    """Write a node's ids and rows, and return their number."""
    cdef Py_ssize_t i, id_ = 0, n = 0
    while ids:
        id_, ids = lowest_bit(ids), ids & ids - 1
        table.node.ids[n], rows[n] = id_, table.rows[id_]
        n += 1
    for i in range(THRESHOLDS_PER_PASS):
        table.node.ids[n + i] = id_
    return n
