# The rows to predict: a `Matrix` from Python, or a plain array from the C API, whose callers do not
# hold the GIL and so cannot make a `Matrix`. The caller keeps either alive.
from libc.stdint cimport int32_t

from ..data.matrix cimport FLOAT64, ColumnView, ExactValue, Matrix
from ..tree.tree_view cimport LEAF, TreeNodes, find_branch


cdef struct InputRows:
    Py_ssize_t n_rows, n_features
    bint sparse
    void* matrix  # NULL if the rows are in `array`
    const double* array  # row-major


cdef inline InputRows matrix_input(Matrix matrix) noexcept nogil:
    return InputRows(matrix.n_rows, matrix.n_columns, matrix.sparse, <void*>matrix, NULL)


cdef inline ColumnView input_column(const InputRows* rows, Py_ssize_t feature) noexcept nogil:
    """One column of dense rows."""
    if rows.matrix != NULL:
        return (<Matrix>rows.matrix).views[feature]
    return ColumnView(
        <const char*>(rows.array + feature), rows.n_features * sizeof(double), rows.n_rows,
        NULL, NULL, 0, FLOAT64, False, True,
    )


cdef inline ExactValue input_value(
    const InputRows* rows, Py_ssize_t row, Py_ssize_t feature
) noexcept nogil:
    if rows.matrix != NULL:
        return (<Matrix>rows.matrix).value_at(row, feature)
    return ExactValue(rows.array[row * rows.n_features + feature], 0)


cdef inline Py_ssize_t find_leaf(
    const TreeNodes* nodes, Py_ssize_t node, const InputRows* rows, Py_ssize_t row
) noexcept nogil:
    """The reference traversal from `node` down, which every engine must agree with.

    A row stops at a leaf, or at an internal node that has no single branch for it. The engines call
    either one the row's leaf.
    """
    cdef int32_t branch
    while nodes.kind[node] != LEAF:
        branch = find_branch(nodes, node, input_value(rows, row, nodes.feature[node]))
        if branch < 0:
            break
        node = nodes.first_child[node] + branch
    return node
