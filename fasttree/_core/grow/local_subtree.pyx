"""Grow the subtree of a node from a copy of its rows that fits in the cache."""

from libc.stdint cimport uint32_t

from ..base.fast_paths cimport fast_paths
from ..base.platform cimport bit_length
from ..data.encoded_table cimport NO_CODE, RANKS
from ..split.local_table cimport count_row_bytes, local_table_allocate, local_table_fill
from ..split.targets cimport TargetData
from ..split.workspace cimport SplitterWorkspace
from .frontier cimport Frontier, frontier_append, frontier_free
from .grower cimport GrowerWorkspace, has_presorted_columns
from .node_builder cimport MIDPOINTS, SplitRecord, children_of, codes_of

cdef enum:
    MAX_COPY_BYTES = 1 << 20
    MIN_COPIES = 8  # that the table must fill
    N_CACHED_LEVELS = 4  # the last, whose few rows stay in the cache without a copy
    NODES_BETWEEN_SIGNAL_CHECKS = 64


cdef int local_subtrees_allocate(LocalTable* local, Grower grower) except -1:
    cdef const TargetData* targets = &grower.targets.data
    cdef Py_ssize_t n_rows = grower.table.n_rows if grower.sample is None else len(grower.sample)
    cdef Py_ssize_t row_bytes, max_rows
    if has_presorted_columns(grower.table) or not fast_paths.local_copies:
        return 0
    if grower.table.n_byte_columns == grower.table.n_columns:  # a row is in one place already
        return 0
    row_bytes = count_row_bytes(grower.table) + grower.table.n_byte_columns
    row_bytes += sizeof(double) * (1 + (targets.width if targets.labels == NULL else 1))
    max_rows = MAX_COPY_BYTES // row_bytes
    if n_rows >= MIN_COPIES * max_rows:
        local_table_allocate(local, grower.table, targets, max_rows, &grower.scratch_arena)
    if grower.scratch_arena.exhausted:
        raise MemoryError
    return 0


cdef bint repays_copy(
    Grower grower, const StoppingRules* rules, const OpenNode* node
) noexcept nogil:
    cdef Py_ssize_t n_levels = min(
        bit_length(node.n_rows // rules.min_samples_split) - N_CACHED_LEVELS,
        rules.max_depth - node.depth,
    )
    return n_levels * grower.splitter.max_features >= grower.table.n_columns


cdef void grow_local_subtree(
    LocalTable* local, Grower grower, const OpenNode* root, int thread_id
) noexcept nogil:
    cdef GrowerWorkspace* workspace = grower.workspaces[thread_id]
    cdef SplitterWorkspace* splitter = grower.splitter.workspaces[thread_id]
    cdef Py_ssize_t i
    local_table_fill(local, grower.table, &grower.targets.data, root.rows, root.n_rows)
    for i in range(root.n_rows):
        root.rows[i] = i
    workspace.stats.targets = &local.targets
    splitter.columns, splitter.codes = local.columns, local.codes
    grow_all(grower, root[0], thread_id)
    workspace.stats.targets = &grower.targets.data
    splitter.columns, splitter.codes = grower.table.columns, grower.table.codes
    for i in range(root.n_rows):
        root.rows[i] = local.rows[root.rows[i]]
    if not grower.pool.is_stopped():  # otherwise some records are unfinished
        restore_threshold_rows(local, root.record.split, <SplitRecord**>workspace.scratch)


cdef void grow_all(Grower grower, OpenNode node, int thread_id) noexcept nogil:
    cdef Frontier stack = Frontier(NULL, 0, 0)
    cdef Py_ssize_t n_grown = 0
    if not frontier_append(&stack, &node):
        grower.pool.out_of_memory()
    while stack.size:
        n_grown += 1
        if n_grown % NODES_BETWEEN_SIGNAL_CHECKS == 0 and grower.pool.should_stop(thread_id):
            break
        stack.size -= 1
        node = stack.items[stack.size]
        grower.grow_node(&node, &stack, thread_id, False)
    frontier_free(&stack)


cdef void restore_threshold_rows(
    const LocalTable* local, SplitRecord* root, SplitRecord** stack
) noexcept nogil:
    """A threshold on RANKS is recorded as two rows, which must be the table's."""
    cdef Py_ssize_t side, height = root != NULL
    cdef SplitRecord* split
    cdef uint32_t* rows
    stack[0] = root
    while height:
        height -= 1
        split, rows = stack[height], codes_of(stack[height])
        if split.kind == MIDPOINTS and local.columns[split.feature].layout == RANKS:
            if rows[1] != NO_CODE:
                rows[0], rows[1] = local.rows[rows[0]], local.rows[rows[1]]
        for side in range(2):
            stack[height] = children_of(split)[side].split
            height += stack[height] != NULL
