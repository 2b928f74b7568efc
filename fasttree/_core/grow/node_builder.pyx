"""Record nodes as they are grown, and lay the finished tree out as arrays."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int16_t, int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np

from ..base.platform cimport prefetch
from ..data.encoded_table cimport NO_CODE, RANKS, EncodedColumn, index_of_code
from ..data.matrix cimport ExactValue, double_at, exceeds
from ..data.midpoints cimport threshold_between
from ..tree.tree_view cimport CATEGORY_SET, LEAF, THRESHOLD

cnp.import_array()

cdef enum:
    NODES_PER_ITEM = 256


cdef void fill_record(
    LinkedNode* node, const NodeSummary* summary, bint classes, Py_ssize_t n_rows, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t i, n = summary.n_values
    cdef double* values = <double*>arena_alloc(arena, n * (8 + 4 * classes))
    node[0] = LinkedNode(summary.weight, summary.impurity, NULL, values, n, n_rows)
    for i in range(n if values != NULL else 0):
        values[i] = summary.values[i]
        if classes:
            classes_of(node)[i] = summary.classes[i]


cdef struct Arrays:
    uint8_t* kind
    int32_t* feature
    int32_t* first_child
    int32_t* n_children
    int32_t* missing_child
    double* upper
    int16_t* upper_remainder
    int32_t* n_samples
    double* weight
    double* impurity
    int64_t* category_start
    int32_t* categories
    int64_t* value_start
    int32_t* value_index
    double* value_data
    Py_ssize_t n_nodes
    const SplitRecord** forks  # by node
    const EncodedColumn* columns


cdef void* add_array(dict arrays, str name, dtype, Py_ssize_t length) except NULL:
    cdef cnp.ndarray array = np.empty(length, dtype)
    arrays[name] = array
    return array.data


cdef dict flatten(const LinkedNode* root, TreeSize tree_size, bint classes, EncodedTable table, ThreadPool pool):
    cdef dict arrays = {}
    cdef Py_ssize_t n = tree_size.n_nodes
    cdef cnp.ndarray scratch = np.empty(n * (sizeof(SplitRecord*) + sizeof(int32_t)), np.uint8)
    cdef Arrays out = Arrays(
        <uint8_t*>add_array(arrays, "kind", np.uint8, n),
        <int32_t*>add_array(arrays, "feature", np.int32, n),
        <int32_t*>add_array(arrays, "first_child", np.int32, n),
        <int32_t*>add_array(arrays, "n_children", np.int32, n),
        <int32_t*>add_array(arrays, "missing_child", np.int32, n),
        <double*>add_array(arrays, "upper", np.float64, n),
        <int16_t*>add_array(arrays, "upper_remainder", np.int16, n),
        <int32_t*>add_array(arrays, "n_samples", np.int32, n),
        <double*>add_array(arrays, "weight", np.float64, n),
        <double*>add_array(arrays, "impurity", np.float64, n),
        <int64_t*>add_array(arrays, "category_start", np.int64, n + 1),
        <int32_t*>add_array(arrays, "categories", np.int32, tree_size.n_categories),
        <int64_t*>add_array(arrays, "value_start", np.int64, n + 1),
        <int32_t*>add_array(arrays, "value_index", np.int32, tree_size.n_values),
        <double*>add_array(arrays, "value_data", np.float64, tree_size.n_values),
        0,
        <const SplitRecord**>scratch.data,
        table.columns,
    )
    with nogil:
        write_tree(&out, root, classes, <int32_t*>(out.forks + n))
        pool.run(decode_job, &out, (n - 1) // NODES_PER_ITEM + 1)
    pool.raise_if_stopped()
    return arrays


cdef void write_tree(Arrays* out, const LinkedNode* root, bint classes, int32_t* stack) noexcept nogil:
    """Number siblings together, depth first, so that a path down the tree stays close in memory."""
    cdef Py_ssize_t branch, first, height = root.split != NULL
    cdef const SplitRecord* fork
    cdef const uint32_t* codes
    out.category_start[0] = out.value_start[0] = stack[0] = 0
    write_node(out, root, classes)
    while height:
        height -= 1
        fork, first = out.forks[stack[height]], out.n_nodes
        write_fork(out, stack[height], fork)
        codes = codes_of(fork)
        for branch in range(fork.n_children):
            write_node(out, children_of(fork) + branch, classes)
            if fork.kind == CATEGORIES:
                write_categories(out, first + branch, codes + 1, codes[0])
                codes += 1 + codes[0]
        for branch in range(fork.n_children - 1, -1, -1):
            stack[height] = first + branch
            height += out.forks[first + branch] != NULL


cdef inline void write_node(Arrays* out, const LinkedNode* node, bint classes) noexcept nogil:
    """Write the next node, as a leaf for now."""
    cdef Py_ssize_t i, index = out.n_nodes, start = out.value_start[index]
    out.n_nodes += 1
    out.forks[index] = node.split
    out.n_samples[index] = node.n_rows
    out.weight[index] = node.weight
    out.impurity[index] = node.impurity
    for i in range(node.n_values):
        out.value_data[start + i] = node.values[i]
        out.value_index[start + i] = classes_of(node)[i] if classes else i
    out.value_start[index + 1] = start + node.n_values

    out.kind[index] = LEAF
    out.feature[index] = out.first_child[index] = -1
    out.upper[index] = NAN
    out.upper_remainder[index] = out.n_children[index] = out.missing_child[index] = 0
    out.category_start[index + 1] = out.category_start[index]


cdef inline void write_fork(Arrays* out, Py_ssize_t index, const SplitRecord* fork) noexcept nogil:
    out.kind[index] = CATEGORY_SET if fork.kind == CATEGORIES else THRESHOLD
    out.feature[index] = fork.feature
    out.first_child[index] = out.n_nodes
    out.n_children[index] = fork.n_children
    out.missing_child[index] = fork.missing_child
    if fork.missing_child == HEAVIER_CHILD:
        out.missing_child[index] = children_of(fork)[0].weight <= children_of(fork)[1].weight


cdef inline void write_categories(
    Arrays* out, Py_ssize_t index, const uint32_t* codes, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out.categories[out.category_start[index] + i] = codes[i]
    out.category_start[index + 1] += n


cdef void decode_job(void* arrays, Py_ssize_t item, int _thread_id) noexcept nogil:
    """Turn the codes in some nodes' tests into values, in stages, so that no read waits."""
    cdef Arrays* out = <Arrays*>arrays
    cdef int32_t[NODES_PER_ITEM] nodes
    cdef const SplitRecord* fork
    cdef Py_ssize_t i, node, n = 0
    for node in range(item * NODES_PER_ITEM, min((item + 1) * NODES_PER_ITEM, out.n_nodes)):
        nodes[n] = node
        n += out.kind[node] == THRESHOLD
        if out.kind[node] == CATEGORY_SET:
            decode_categories(out, node)
    for i in range(n):
        fork = out.forks[nodes[i]]
        if fork.kind != VALUE:
            prefetch_neighbours(&out.columns[fork.feature], codes_of(fork))
    for i in range(n):
        decode_thresholds(out, nodes[i])


cdef inline void decode_categories(Arrays* out, Py_ssize_t node) noexcept nogil:
    cdef const EncodedColumn* column = &out.columns[out.feature[node]]
    cdef const int64_t* starts = out.category_start + out.first_child[node]
    cdef Py_ssize_t i
    for i in range(starts[0], starts[0 if column.layout == RANKS else out.n_children[node]]):
        out.categories[i] = <int32_t>double_at(
            &column.view, index_of_code(column, out.categories[i])
        )


cdef inline void prefetch_neighbours(const EncodedColumn* column, const uint32_t* codes) noexcept nogil:
    cdef int side
    for side in range(2 if codes[1] != NO_CODE else 0):
        prefetch(column.view.data + max(index_of_code(column, codes[side]), 0) * column.view.stride)


cdef inline void decode_thresholds(Arrays* out, Py_ssize_t node) noexcept nogil:
    cdef const EncodedColumn* column = &out.columns[out.feature[node]]
    cdef const SplitRecord* fork = out.forks[node]
    cdef const uint32_t* codes = codes_of(fork)
    cdef Py_ssize_t branch, first = out.first_child[node], n = fork.n_children
    cdef ExactValue upper, previous = ExactValue(-INFINITY, 0)
    for branch in range(n):
        if fork.kind == VALUE and branch == 0:
            memcpy(&upper, codes, sizeof(ExactValue))
        elif branch == n - 1 or codes[1] == NO_CODE:
            upper = ExactValue(INFINITY, 0)
        elif fork.kind == MIDPOINTS:
            upper = threshold_between(column, codes[0], codes[1], 1, 2)
            codes += 2
        else:
            upper = threshold_between(column, codes[0], codes[1], branch + 1, n)
        if upper.nearest != upper.nearest or exceeds(previous, upper):
            upper = previous  # another thread has changed the values
        previous = upper
        out.upper[first + branch] = upper.nearest
        out.upper_remainder[first + branch] = upper.remainder
