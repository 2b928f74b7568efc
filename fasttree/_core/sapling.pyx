"""Record nodes as they are grown, and lay the finished tree out as arrays."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int16_t, int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np

from .arena cimport arena_take
from .contest cimport LEFT, RIGHT, UNLEARNT
from .matrix cimport double_at
from .midpoints cimport Threshold, threshold_between
from .platform cimport prefetch
from .table cimport NO_CODE, Column, index_of_code

cnp.import_array()

cdef enum:
    NODES_PER_ITEM = 1024


cdef void describe_node(
    Node* node, const Summary* summary, bint classes, Py_ssize_t n_rows, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t i, n = summary.n_values
    cdef double* values = <double*>arena_take(arena, n * (8 + 4 * classes))
    node[0] = Node(summary.weight, summary.impurity, NULL, values, n, n_rows)
    for i in range(n if values != NULL else 0):
        values[i] = summary.values[i]
        if classes:
            (<int32_t*>(values + n))[i] = summary.classes[i]


cdef struct Arrays:
    uint8_t* kind
    int32_t* feature
    double* threshold
    int16_t* threshold_remainder
    int32_t* first_child
    int32_t* n_children
    int32_t* missing_child
    int32_t* n_samples
    double* weight
    double* impurity
    int64_t* category_start
    int32_t* categories
    int64_t* value_start
    int32_t* value_index
    double* value_data
    Py_ssize_t n_nodes
    const Column* columns


cdef struct Pending:
    const Node* node
    Py_ssize_t index


cdef void* add_array(dict arrays, str name, dtype, Py_ssize_t length) except NULL:
    cdef cnp.ndarray array = np.empty(length, dtype)
    arrays[name] = array
    return array.data


cdef dict flatten(const Node* root, Census census, bint classes, Table table, Team team):
    cdef dict arrays = {}
    cdef Py_ssize_t n = census.n_nodes
    cdef cnp.ndarray stack = np.empty((census.depth + 2) * sizeof(Pending), np.uint8)
    cdef Arrays out = Arrays(
        <uint8_t*>add_array(arrays, "kind", np.uint8, n),
        <int32_t*>add_array(arrays, "feature", np.int32, n),
        <double*>add_array(arrays, "threshold", np.float64, n),
        <int16_t*>add_array(arrays, "threshold_remainder", np.int16, n),
        <int32_t*>add_array(arrays, "first_child", np.int32, n),
        <int32_t*>add_array(arrays, "n_children", np.int32, n),
        <int32_t*>add_array(arrays, "missing_child", np.int32, n),
        <int32_t*>add_array(arrays, "n_samples", np.int32, n),
        <double*>add_array(arrays, "weight", np.float64, n),
        <double*>add_array(arrays, "impurity", np.float64, n),
        <int64_t*>add_array(arrays, "category_start", np.int64, n + 1),
        <int32_t*>add_array(arrays, "categories", np.int32, census.n_categories),
        <int64_t*>add_array(arrays, "value_start", np.int64, n + 1),
        <int32_t*>add_array(arrays, "value_index", np.int32, census.n_values),
        <double*>add_array(arrays, "value_data", np.float64, census.n_values),
        0,
        table.columns,
    )
    with nogil:
        write_tree(&out, root, classes, <Pending*>stack.data)
        team.run(decode_job, &out, (n - 1) // NODES_PER_ITEM + 1)
    team.raise_if_stopped()
    return arrays


cdef void write_tree(Arrays* out, const Node* root, bint classes, Pending* stack) noexcept nogil:
    """Number siblings together, depth first, so that a path down the tree stays close in memory."""
    cdef Py_ssize_t side, height = 1
    cdef Pending parent
    out.category_start[0] = out.value_start[0] = 0
    stack[0] = Pending(root, write_node(out, root, classes))
    while height:
        height -= 1
        parent = stack[height]
        if parent.node.fork == NULL:
            continue
        out.first_child[parent.index] = out.n_nodes
        for side in range(2):
            stack[height + 1 - side].node = &parent.node.fork.children[side]
            stack[height + 1 - side].index = write_node(
                out, &parent.node.fork.children[side], classes
            )
        height += 2


cdef inline Py_ssize_t write_node(Arrays* out, const Node* node, bint classes) noexcept nogil:
    cdef Py_ssize_t i, index = out.n_nodes, start = out.value_start[index]
    out.n_nodes += 1
    out.n_samples[index] = node.n_rows
    out.weight[index] = node.weight
    out.impurity[index] = node.impurity
    for i in range(node.n_values):
        out.value_data[start + i] = node.values[i]
        out.value_index[start + i] = (<int32_t*>(node.values + node.n_values))[i] if classes else i
    out.value_start[index + 1] = start + node.n_values

    out.kind[index] = LEAF
    out.feature[index] = out.first_child[index] = -1
    out.threshold[index] = NAN
    out.threshold_remainder[index] = out.n_children[index] = out.missing_child[index] = 0
    out.category_start[index + 1] = out.category_start[index]
    if node.fork != NULL:
        write_test(out, index, node.fork)
    return index


cdef inline void write_test(Arrays* out, Py_ssize_t index, const Fork* fork) noexcept nogil:
    cdef Py_ssize_t i
    out.feature[index] = fork.feature
    out.n_children[index] = 2
    out.missing_child[index] = fork.cut.missing
    if fork.cut.missing == UNLEARNT:
        out.missing_child[index] = (
            LEFT if fork.children[0].weight > fork.children[1].weight else RIGHT
        )
    if fork.categories == NULL:
        out.kind[index] = THRESHOLD
        memcpy(&out.threshold[index], &fork.cut, sizeof(double))  # its two codes, for now
    else:
        out.kind[index] = CATEGORY_SET
        for i in range(fork.n_categories):
            out.categories[out.category_start[index] + i] = fork.categories[i]
        out.category_start[index + 1] += fork.n_categories


cdef void decode_job(void* arrays, Py_ssize_t item, int _member) noexcept nogil:
    """Turn the codes in some nodes' tests into values, in stages, so that no read waits."""
    cdef Arrays* out = <Arrays*>arrays
    cdef int32_t[NODES_PER_ITEM] nodes, lows, highs
    cdef uint32_t[2] codes
    cdef Py_ssize_t i, node, n = 0
    cdef const Column* column
    cdef Threshold threshold
    for node in range(item * NODES_PER_ITEM, min((item + 1) * NODES_PER_ITEM, out.n_nodes)):
        nodes[n] = node
        n += out.kind[node] == THRESHOLD
        for i in range(out.category_start[node], out.category_start[node + 1]):
            column = &out.columns[out.feature[node]]
            out.categories[i] = <int32_t>double_at(
                &column.view, index_of_code(column, out.categories[i])
            )
    for i in range(n):
        column = &out.columns[out.feature[nodes[i]]]
        memcpy(codes, &out.threshold[nodes[i]], sizeof(double))
        lows[i] = highs[i] = NO_CODE
        if codes[1] != NO_CODE:
            lows[i], highs[i] = index_of_code(column, codes[0]), index_of_code(column, codes[1])
            prefetch(column.view.data + max(lows[i], 0) * column.view.stride)
            prefetch(column.view.data + max(highs[i], 0) * column.view.stride)
    for i in range(n):
        threshold = Threshold(INFINITY, 0)
        if highs[i] != NO_CODE:
            threshold = threshold_between(
                &out.columns[out.feature[nodes[i]]].view, lows[i], highs[i]
            )
        out.threshold[nodes[i]] = threshold.nearest
        out.threshold_remainder[nodes[i]] = threshold.remainder
