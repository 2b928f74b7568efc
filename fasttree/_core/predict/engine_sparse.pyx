"""The sparse prediction engine: compiles any tree, and traverses it with CSR rows."""

from libc.math cimport NAN, fabs
from libc.stdint cimport uint32_t
from libc.string cimport memset

from ..base.arena cimport arena_alloc
from ..base.platform cimport prefetch, unlikely
from ..data.matrix cimport ColumnView, ExactValue, column_at, double_at, exact_at
from ..tree.tree_view cimport LEAF, THRESHOLD, find_branch

cdef enum:
    PREFETCH_BYTES = 1024


cdef int compile_sparse(
    SparseTree* tree, const TreeNodes* source, const FeatureMap* features, Arena* arena
) except -1:
    cdef Py_ssize_t i, first, n_nodes = 0, capacity = source.size + source.size // 2
    cdef SparseNode* node
    tree[0] = SparseTree(
        <SparseNode*>arena_alloc(arena, capacity * sizeof(SparseNode)),
        <int32_t*>arena_alloc(arena, source.size * sizeof(int32_t)),
        <int32_t*>arena_alloc(arena, capacity * sizeof(int32_t)), source,
    )
    if arena.exhausted:
        raise MemoryError
    memset(tree.positions, -1, source.size * sizeof(int32_t))
    for i in range(source.size):  # a parent comes before its children
        if tree.positions[i] < 0:
            n_nodes = add_chain(tree, i, n_nodes, features)
    for i in range(source.size):
        node, first = tree.nodes + tree.positions[i], source.first_child[i]
        if source.kind[i] == THRESHOLD and source.n_children[i] == 2:
            if fabs(source.upper[first]) < 2.0 ** 53:
                node.threshold = source.upper[first]
                first += tree.positions[first] == tree.positions[i] + 1
                node.other = tree.positions[first]
    return 0


cdef Py_ssize_t add_chain(
    SparseTree* tree, Py_ssize_t node, Py_ssize_t position, const FeatureMap* features
) noexcept:
    """Store the path that zeros take from `node`, and return the position after it."""
    cdef const TreeNodes* source = tree.source
    cdef int32_t branch
    tree.positions[node] = position
    while source.kind[node] != LEAF:
        tree.nodes[position] = SparseNode(NAN, features.to_inner[source.feature[node]], 0)
        tree.source_nodes[position] = node
        position, branch = position + 1, find_branch(source, node, ExactValue(0, 0))
        if branch < 0:
            break
        node = source.first_child[node] + branch
        tree.positions[node] = position
    tree.nodes[position] = SparseNode(NAN, features.n_inner, node)
    return position + 1


cdef void traverse_sparse(
    const SparseTree* trees, Py_ssize_t n_trees, const FeatureMap* features, Matrix matrix,
    Py_ssize_t start, Py_ssize_t n_rows, int64_t* marks, int32_t* leaves,
) noexcept nogil:
    cdef ColumnView stored
    cdef Py_ssize_t i, tree, row
    cdef int64_t first_mark
    cdef const int32_t* indices
    cdef const int32_t* to_inner = features.to_inner
    cdef uint32_t last_column = matrix.n_columns - 1
    for row in range(n_rows):
        stored = matrix.view(start + row)
        indices = stored.indices  # stays in a register, whatever is written to the marks
        first_mark = matrix.indptr[start + row] + start + row
        # Too few of the values are read for the hardware prefetcher to follow.
        for i in range(0, stored.length * stored.stride, 64):
            prefetch(stored.data + i + PREFETCH_BYTES)
        for i in range(stored.length):
            marks[to_inner[column_at(indices, i, last_column)]] = first_mark + i
        marks[features.n_inner] = first_mark + stored.length
        for tree in range(n_trees):
            leaves[tree * n_rows + row] = traverse_row(trees + tree, &stored, marks, first_mark)


cdef inline int32_t traverse_row(
    const SparseTree* tree, const ColumnView* stored, const int64_t* marks, int64_t first_mark
) noexcept nogil:
    cdef const SparseNode* node = tree.nodes
    cdef size_t index, length = stored.length
    cdef int32_t source_node, branch
    cdef double value
    while True:
        index = marks[node.feature] - first_mark
        while index > length:
            node += 1
            index = marks[node.feature] - first_mark
        if index == length:
            return node.other
        value = double_at(stored, index)
        if unlikely(value != value or node.threshold != node.threshold):
            source_node = tree.source_nodes[node - tree.nodes]
            branch = find_branch(tree.source, source_node, exact_at(stored, index))
            if branch < 0:
                return source_node
            node = tree.nodes + tree.positions[tree.source.first_child[source_node] + branch]
        elif (value > node.threshold) == (0 > node.threshold):
            node += 1
        else:
            node = tree.nodes + node.other
