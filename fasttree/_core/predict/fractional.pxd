# C4.5's fractional prediction. Where a node sends a missing value down EVERY_CHILD, the prediction
# is the mean of the children's, weighted by their training weights.
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..tree.tree_view cimport EVERY_CHILD, TreeNodes, best_class, weight_of_children
from .input cimport InputRows, find_leaf


cdef struct RowFraction:
    Py_ssize_t node
    double fraction


cdef struct FractionalWorkspace:
    RowFraction* stack  # as long as `max_fractional_stack` says
    double* values  # one row's


cdef inline Py_ssize_t max_fractional_stack(const TreeNodes* nodes, int32_t* sizes) noexcept nogil:
    """The largest number of children along one path. `sizes` is scratch, one for each node."""
    cdef Py_ssize_t node, child, max_size = 1
    sizes[0] = 1
    for node in range(nodes.size):
        for child in range(nodes.n_children[node]):
            sizes[nodes.first_child[node] + child] = sizes[node] + nodes.n_children[node]
        max_size = max(max_size, sizes[node])
    return max_size


cdef inline const double* predict_fractional(
    const TreeNodes* nodes, Py_ssize_t root, const InputRows* rows, Py_ssize_t row,
    FractionalWorkspace workspace,
) noexcept nogil:
    """What the subtree at `root` predicts for one row."""
    cdef Py_ssize_t i, node, first, height = 1
    cdef double fraction
    memset(workspace.values, 0, nodes.n_values * sizeof(double))
    workspace.stack[0] = RowFraction(root, 1)
    while height:
        height -= 1
        node = find_leaf(nodes, workspace.stack[height].node, rows, row)
        fraction = workspace.stack[height].fraction
        if nodes.missing_child[node] != EVERY_CHILD:
            for i in range(nodes.value_start[node], nodes.value_start[node + 1]):
                workspace.values[nodes.value_index[i]] += fraction * nodes.value_data[i]
            continue
        first = nodes.first_child[node]
        fraction /= weight_of_children(nodes, node)
        for i in range(first, first + nodes.n_children[node]):
            workspace.stack[height] = RowFraction(i, fraction * nodes.weight[i])
            height += nodes.weight[i] > 0
    keep_tie_break(nodes, root, workspace.values)
    return workspace.values


cdef inline void keep_tie_break(
    const TreeNodes* nodes, Py_ssize_t node, double* values
) noexcept nogil:
    """If the node's values break a tie between classes that `values` has too, break it alike."""
    cdef Py_ssize_t i, first = nodes.value_start[node], stop = nodes.value_start[node + 1]
    cdef double* preferred = values + best_class(nodes, node)
    cdef double other, largest = 0
    for i in range(first, stop):
        largest = max(largest, nodes.value_data[i])
    for i in range(first, stop):
        other = values[nodes.value_index[i]]
        if largest * (1 - 2e-12) < nodes.value_data[i] < largest:
            if other * (1 - 2e-12) < preferred[0] <= other:
                preferred[0] = nextafter(other, INFINITY)
