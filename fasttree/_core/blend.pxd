# Where a node sends a row down EVERY_CHILD, the answer is a mixture: each child's, in
# proportion to its training weight.
#
# `pending` has room for `count_most_pending` items.
from libc.stdint cimport int32_t

from .matrix cimport Matrix
from .nodes cimport EVERY_CHILD, LEAF, Nodes, branch_for, weight_of_children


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
    cdef Py_ssize_t i, branch, first, height = 1
    cdef double share
    pending[0] = Pending(node, 1)
    while height:
        height -= 1
        node, share = pending[height].node, pending[height].share
        branch = 0
        while branch >= 0 and nodes.kind[node] != LEAF:
            branch = branch_for(nodes, node, matrix.cell(row, nodes.feature[node]))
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
