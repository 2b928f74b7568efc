"""A tree under construction: records its nodes, and flattens them into the arrays of a `Tree`."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int16_t, int64_t
from libc.string cimport memcpy

import numpy as np

from ..base.platform cimport HUGE_PAGE, allocate_block, free_block, prefetch
from ..data.encoded_table cimport NO_CODE, RANKS, EncodedColumn, index_of_code
from ..data.matrix cimport ExactValue, double_at, exceeds
from ..data.midpoints cimport threshold_between
from ..tree.tree_view cimport CATEGORY_SET, LEAF, THRESHOLD

cnp.import_array()

cdef enum:
    NODES_PER_ITEM = 256
    BYTES_PER_NODE = 63  # in the arrays of `TreeWriter` that have one entry for each
    PADDING_BYTES = 256  # for their alignment, and the last entries of `*_start`


cdef struct TreeWriter:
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
    uint8_t* saw_missing  # or NULL
    Py_ssize_t n_nodes  # written so far
    const SplitRecord** splits  # by node
    const EncodedColumn* columns
    bint has_classes


@cython.final
@cython.internal
cdef class ArrayBlock:
    """The memory of all a tree's arrays. One block can use huge pages, and several could not."""

    cdef char* memory
    cdef size_t size, used

    def __cinit__(self, size_t size):
        if -size % HUGE_PAGE < size // 16:
            size += -size % HUGE_PAGE
        self.memory, self.size = <char*>allocate_block(size), size
        if self.memory == NULL:
            raise MemoryError

    def __dealloc__(self):
        free_block(self.memory, self.size)

    cdef void* add(self, dict arrays, str name, int dtype, cnp.npy_intp length) except NULL:
        cdef cnp.ndarray array = cnp.PyArray_SimpleNewFromData(
            1, &length, dtype, self.memory + self.used
        )
        cnp.set_array_base(array, self)
        arrays[name] = array
        self.used += cnp.PyArray_NBYTES(array) + 7 & ~7
        return array.data


cdef dict flatten(
    const LinkedNode* root, TreeSize size, bint has_classes, EncodedTable table, ThreadPool pool,
    uint8_t* saw_missing=NULL,
):
    cdef dict arrays = {}
    cdef Py_ssize_t n = size.n_nodes
    cdef cnp.ndarray scratch = np.empty(n * (sizeof(SplitRecord*) + sizeof(int32_t)), np.uint8)
    cdef ArrayBlock block = ArrayBlock(
        BYTES_PER_NODE * n + 4 * size.n_categories + 12 * size.n_values + PADDING_BYTES
    )
    cdef TreeWriter out = TreeWriter(
        <uint8_t*>block.add(arrays, "kind", cnp.NPY_UINT8, n),
        <int32_t*>block.add(arrays, "feature", cnp.NPY_INT32, n),
        <int32_t*>block.add(arrays, "first_child", cnp.NPY_INT32, n),
        <int32_t*>block.add(arrays, "n_children", cnp.NPY_INT32, n),
        <int32_t*>block.add(arrays, "missing_child", cnp.NPY_INT32, n),
        <double*>block.add(arrays, "upper", cnp.NPY_FLOAT64, n),
        <int16_t*>block.add(arrays, "upper_remainder", cnp.NPY_INT16, n),
        <int32_t*>block.add(arrays, "n_samples", cnp.NPY_INT32, n),
        <double*>block.add(arrays, "weight", cnp.NPY_FLOAT64, n),
        <double*>block.add(arrays, "impurity", cnp.NPY_FLOAT64, n),
        <int64_t*>block.add(arrays, "category_start", cnp.NPY_INT64, n + 1),
        <int32_t*>block.add(arrays, "categories", cnp.NPY_INT32, size.n_categories),
        <int64_t*>block.add(arrays, "value_start", cnp.NPY_INT64, n + 1),
        <int32_t*>block.add(arrays, "value_index", cnp.NPY_INT32, size.n_values),
        <double*>block.add(arrays, "value_data", cnp.NPY_FLOAT64, size.n_values),
        saw_missing, 0, <const SplitRecord**>scratch.data, table.columns, has_classes,
    )
    with nogil:
        write_tree(out, root, <int32_t*>(out.splits + n))
        out.n_nodes = n
        pool.run(decode_job, &out, (n - 1) // NODES_PER_ITEM + 1)
    pool.raise_if_stopped()
    return arrays


cdef void write_tree(TreeWriter writer, const LinkedNode* root, int32_t* stack) noexcept nogil:
    """Number siblings together, depth first, so that a path down the tree stays close in memory."""
    cdef TreeWriter* out = &writer  # a local copy, which no store to the arrays can change
    cdef Py_ssize_t branch, first, height = root.split != NULL
    cdef const SplitRecord* split
    cdef const uint32_t* codes
    out.category_start[0] = out.value_start[0] = stack[0] = 0
    write_leaf(out, root)
    while height:
        height -= 1
        split, first = out.splits[stack[height]], out.n_nodes
        write_split(out, stack[height], split)
        codes = codes_of(split)
        for branch in range(split.n_children):
            write_leaf(out, children_of(split) + branch)
            if split.kind == CATEGORIES:
                memcpy(out.categories + out.category_start[first + branch], codes + 1, 4 * codes[0])
                out.category_start[first + branch + 1] += codes[0]
                codes += 1 + codes[0]
        for branch in range(split.n_children - 1, -1, -1):
            stack[height] = first + branch
            height += out.splits[first + branch] != NULL


cdef inline void write_leaf(TreeWriter* out, const LinkedNode* node) noexcept nogil:
    """Append a node as a leaf. `write_split` later makes it internal, if it is."""
    cdef Py_ssize_t i, index = out.n_nodes, start = out.value_start[index]
    out.n_nodes += 1
    for i in range(3):  # the split, its children and their values
        prefetch(<char*>(<size_t>node.split + 64 * i))
    out.splits[index], out.n_samples[index] = node.split, node.n_rows
    out.weight[index], out.impurity[index] = node.weight, node.impurity
    for i in range(node.n_values):
        out.value_data[start + i] = node.values[i]
        out.value_index[start + i] = classes_of(node)[i] if out.has_classes else i
    out.value_start[index + 1] = start + node.n_values

    out.kind[index], out.upper[index] = LEAF, NAN
    out.feature[index] = out.first_child[index] = -1
    out.upper_remainder[index] = out.n_children[index] = out.missing_child[index] = 0
    out.category_start[index + 1] = out.category_start[index]


cdef inline void write_split(
    TreeWriter* out, Py_ssize_t index, const SplitRecord* split
) noexcept nogil:
    out.kind[index] = CATEGORY_SET if split.kind == CATEGORIES else THRESHOLD
    out.feature[index], out.missing_child[index] = split.feature, split.missing_child
    out.first_child[index], out.n_children[index] = out.n_nodes, split.n_children
    if split.missing_child == HEAVIER_CHILD:
        out.missing_child[index] = children_of(split)[0].weight <= children_of(split)[1].weight
    elif out.saw_missing != NULL:
        out.saw_missing[index] = True


cdef void decode_job(void* writer, Py_ssize_t item, int _thread_id) noexcept nogil:
    """Turn the codes of some nodes' splits into values, all of which are prefetched first."""
    cdef TreeWriter* out = <TreeWriter*>writer
    cdef int32_t[NODES_PER_ITEM] nodes
    cdef const SplitRecord* split
    cdef Py_ssize_t i, node, n = 0
    for node in range(item * NODES_PER_ITEM, min((item + 1) * NODES_PER_ITEM, out.n_nodes)):
        nodes[n] = node
        n += out.kind[node] == THRESHOLD
        if out.kind[node] == CATEGORY_SET:
            decode_categories(out, node)
    for i in range(n):
        split = out.splits[nodes[i]]
        if split.kind != EXACT_THRESHOLD and codes_of(split)[1] != NO_CODE:
            prefetch_value(&out.columns[split.feature], codes_of(split)[0])
            prefetch_value(&out.columns[split.feature], codes_of(split)[1])
    for i in range(n):
        decode_thresholds(out, nodes[i])


cdef inline void decode_categories(TreeWriter* out, Py_ssize_t node) noexcept nogil:
    cdef const EncodedColumn* column = &out.columns[out.feature[node]]
    cdef const int64_t* starts = out.category_start + out.first_child[node]
    cdef Py_ssize_t i, index
    if column.layout != RANKS:  # in that layout a category's code is its value already
        for i in range(starts[0], starts[out.n_children[node]]):
            index = index_of_code(column, out.categories[i])
            out.categories[i] = <int32_t>double_at(&column.view, index)


cdef inline void prefetch_value(const EncodedColumn* column, uint32_t code) noexcept nogil:
    prefetch(column.view.data + max(index_of_code(column, code), 0) * column.view.stride)


cdef inline void decode_thresholds(TreeWriter* out, Py_ssize_t node) noexcept nogil:
    cdef const EncodedColumn* column = &out.columns[out.feature[node]]
    cdef const SplitRecord* split = out.splits[node]
    cdef const uint32_t* codes = codes_of(split)
    cdef Py_ssize_t branch, first = out.first_child[node], n = split.n_children
    cdef ExactValue upper, previous = ExactValue(-INFINITY, 0)
    for branch in range(n):
        if split.kind == EXACT_THRESHOLD and branch == 0:
            memcpy(&upper, codes, sizeof(ExactValue))
        elif branch == n - 1 or codes[1] == NO_CODE:
            upper = ExactValue(INFINITY, 0)
        elif split.kind == MIDPOINTS:
            upper = threshold_between(column, codes[0], codes[1], 1, 2)
            codes += 2
        else:
            upper = threshold_between(column, codes[0], codes[1], branch + 1, n)
        if upper.nearest != upper.nearest or exceeds(previous, upper):
            upper = previous  # another thread has changed the values
        previous = upper
        out.upper[first + branch] = upper.nearest
        out.upper_remainder[first + branch] = upper.remainder
