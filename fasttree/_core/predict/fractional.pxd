# Where a node sends a row down EVERY_CHILD, the answer is a mixture: each child's, in
# proportion to its training weight.
#
# `pending` has room for `count_most_pending` items.
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int32_t

from ..data.matrix cimport Matrix
from ..tree.tree_view cimport EVERY_CHILD, LEAF, Nodes, best_class, branch_for, weight_of_children


cdef struct Pending:
    Py_ssize_t node
    double share


cdef inline Py_ssize_t count_most_pending(const Nodes* nodes, int32_t* scratch) noexcept nogil:
    """The most children that the nodes of one path have between them."""
    cdef Py_ssize_t node, child, most = 1
    scratch[0] = 1
    for node in range(nodes.size):
        for child in range(nodes.n_children[node]):
            scratch[nodes.first_child[node] + child] = scratch[node] + nodes.n_children[node]
        most = max(most, scratch[node])
    return most


cdef inline void blend(
    const Nodes* nodes, Matrix matrix, Py_ssize_t row, Py_ssize_t node, Pending* pending,
    double* values,
) noexcept nogil:
    """Add what the subtree at `node` predicts for a row to `values`."""
    cdef Py_ssize_t i, branch, first, height = 1, top = node
    cdef double share
    pending[0] = Pending(node, 1)
    while height:
        height -= 1
        node, share = pending[height].node, pending[height].share
        branch = 0
        while branch >= 0 and nodes.kind[node] != LEAF:
            branch = branch_for(nodes, node, matrix.value_at(row, nodes.feature[node]))
            node = nodes.first_child[node] + branch if branch >= 0 else node
        if branch != EVERY_CHILD:
            for i in range(nodes.value_start[node], nodes.value_start[node + 1]):
                values[nodes.value_index[i]] += share * nodes.value_data[i]
            continue
        first = nodes.first_child[node]
        share /= weight_of_children(nodes, node)
        for i in range(first, first + nodes.n_children[node]):
            pending[height] = Pending(i, share * nodes.weight[i])
            height += nodes.weight[i] > 0
    keep_favourite(nodes, top, values)


cdef inline void keep_favourite(const Nodes* nodes, Py_ssize_t node, double* values) noexcept nogil:
    """If a node breaks a tie between classes and the mixture has that tie too, break it alike."""
    cdef Py_ssize_t i, first = nodes.value_start[node], stop = nodes.value_start[node + 1]
    cdef double* favourite = values + best_class(nodes, node)
    cdef double rival, largest = 0
    for i in range(first, stop):
        largest = max(largest, nodes.value_data[i])
    for i in range(first, stop):
        rival = values[nodes.value_index[i]]
        if largest * (1 - 2e-12) < nodes.value_data[i] < largest:
            if rival * (1 - 2e-12) < favourite[0] <= rival:
                favourite[0] = nextafter(rival, INFINITY)
