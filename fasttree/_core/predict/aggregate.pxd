# Aggregation: adds one tree's leaf values, or its votes, to the sums of some rows.
#
# `sums` holds `n_values` doubles for each row. A negative leaf adds nothing.
from libc.stdint cimport int32_t

from ..tree.tree_view cimport EVERY_CHILD, TreeNodes
from .compiled_model cimport CompiledTrees
from .fractional cimport FractionalWorkspace, predict_fractional
from .input cimport InputRows


cdef inline int32_t leaf_class(const int32_t* best_classes, int32_t leaf) noexcept nogil:
    return max(best_classes[leaf], ~best_classes[leaf])


cdef inline Py_ssize_t argmax(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, best = 0
    for i in range(n):
        best = i if values[i] > values[best] else best
    return best


cdef inline void add_leaves(
    const CompiledTrees* model, Py_ssize_t tree, const int32_t* leaves, Py_ssize_t n, double* sums
) noexcept nogil:
    cdef const TreeNodes* nodes = model.trees[tree]
    cdef const int32_t* best_classes = model.best_classes[tree]
    cdef Py_ssize_t row, i, leaf, width = nodes.n_values
    cdef double vote
    if model.votes != NULL:
        vote = model.votes[tree]
        for row in range(n):
            if leaves[row] >= 0:
                sums[row * width + leaf_class(best_classes, leaves[row])] += vote
        return
    for row in range(n):
        leaf = leaves[row]
        if leaf < 0:
            continue
        if width == 1:  # every node has its one value
            sums[row] += nodes.value_data[leaf]
        elif best_classes[leaf] >= 0:  # a pure leaf: one cache miss rather than three
            sums[row * width + best_classes[leaf]] += 1
        else:
            for i in range(nodes.value_start[leaf], nodes.value_start[leaf + 1]):
                sums[row * width + nodes.value_index[i]] += nodes.value_data[i]


cdef inline void add_fractional_rows(
    const CompiledTrees* model, Py_ssize_t tree, int32_t* leaves, Py_ssize_t n, double* sums,
    const InputRows* rows, Py_ssize_t first_row, FractionalWorkspace workspace,
) noexcept nogil:
    """Add the predictions for the rows that go down EVERY_CHILD, and set their leaves to -1."""
    cdef const TreeNodes* nodes = model.trees[tree]
    cdef Py_ssize_t row, i, width = nodes.n_values
    cdef const double* values
    for row in range(n):
        if leaves[row] < 0 or nodes.missing_child[leaves[row]] != EVERY_CHILD:
            continue
        values = predict_fractional(nodes, leaves[row], rows, first_row + row, workspace)
        leaves[row] = -1
        if model.votes != NULL:
            sums[row * width + argmax(values, width)] += model.votes[tree]
        else:
            for i in range(width):
                sums[row * width + i] += values[i]
