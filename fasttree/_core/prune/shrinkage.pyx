# cython: initializedcheck=False
"""Hierarchical shrinkage: a tree's shrunk values, and rows' predictions at many strengths."""

cimport cython
from libc.stdint cimport int32_t

import numpy as np

from ..base.fast_math cimport ceil_div
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport Matrix
from ..tree.tree_view cimport LEAF, TreeNodes, TreeView, find_branch

cdef enum:
    BLOCK_ROWS = 256


def shrink_values(double[:, ::1] values, const int32_t[::1] parent, const double[::1] factors):
    """Multiply each change from a node to its children by the node's factor, in place.

    `values` is by node and class or output, and the factors are from 0 to 1.
    """
    cdef Py_ssize_t node, column, n = parent.shape[0]
    cdef double[::1] slopes = np.ones(n)
    cdef double[:, ::1] scratch = np.empty((3, n))
    with nogil:
        for node in range(1, n):  # factors fall along a path, unless a graft has upset the weights
            slopes[node] = min(factors[parent[node]], slopes[parent[node]])
        for column in range(values.shape[1]):
            shrink_column(
                &values[0, column], values.shape[1], &parent[0], &slopes[0], n,
                &scratch[0, 0], &scratch[1, 0], &scratch[2, 0],
            )


cdef void shrink_column(
    double* values, Py_ssize_t stride, const int32_t* parent, const double* slopes, Py_ssize_t n,
    double* intercepts, double* lowest, double* highest,
) noexcept nogil:
    """A node's new value is `intercept + slope * value`: a weighted mean of those on its path.

    Siblings share that map, and a subtree is held within the map of its old range. So even after
    rounding, a subtree that was below its sibling still is, as monotonic constraints require.
    """
    cdef Py_ssize_t node, above
    for node in range(n):
        lowest[node] = highest[node] = values[node * stride]
    for node in range(n - 1, 0, -1):
        lowest[parent[node]] = min(lowest[parent[node]], lowest[node])
        highest[parent[node]] = max(highest[parent[node]], highest[node])
    intercepts[0] = 0
    for node in range(1, n):
        above = parent[node]
        intercepts[node] = (
            intercepts[above] + (slopes[above] - slopes[node]) * values[above * stride]
        )
        lowest[node] = clip(
            intercepts[node] + slopes[node] * lowest[node], lowest[above], highest[above]
        )
        highest[node] = clip(
            intercepts[node] + slopes[node] * highest[node], lowest[above], highest[above]
        )
    for node in range(1, n):
        values[node * stride] = clip(
            intercepts[node] + slopes[node] * values[node * stride], lowest[node], highest[node]
        )


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return min(max(value, low), high)


@cython.final
cdef class ShrunkPredictions:
    """Sums of trees' predictions for some rows, by row, output and strength of shrinkage.

    For classes, the one output is the probability of the row's own label. Values are measured in
    `unit`. A row that takes no single branch of a split ends there.
    """

    cdef readonly object sums
    cdef Matrix matrix
    cdef const Py_ssize_t[::1] columns  # the matrix's, for each feature
    cdef const Py_ssize_t[::1] rows
    cdef const int32_t[::1] labels  # for each of `rows`; None in regression
    cdef const double[::1] strengths
    cdef double[:, :, ::1] sums_view
    cdef double unit

    cdef const TreeNodes* nodes  # these three are set for one call of `add`
    cdef const double[::1] sizes
    cdef const Py_ssize_t[::1] selected

    def __cinit__(
        self, Matrix matrix not None, const Py_ssize_t[::1] columns, const Py_ssize_t[::1] rows,
        const int32_t[::1] labels, Py_ssize_t n_outputs, const double[::1] strengths, double unit,
    ):
        self.matrix, self.columns, self.rows, self.labels = matrix, columns, rows, labels
        self.strengths, self.unit = strengths, unit
        self.sums = np.zeros((len(rows), n_outputs, len(strengths)))
        self.sums_view = self.sums

    def add(
        self, TreeView tree not None, const double[::1] sizes, const Py_ssize_t[::1] selected,
        ThreadPool pool not None,
    ):
        """Add a tree, whose splits have positive `sizes`, for the rows at distinct positions."""
        self.nodes, self.sizes, self.selected = &tree.nodes, sizes, selected
        with nogil:
            pool.run(add_job, <void*>self, ceil_div(selected.shape[0], BLOCK_ROWS))
        pool.raise_if_stopped()

    cdef void add_row(self, Py_ssize_t position) noexcept nogil:
        cdef const TreeNodes* nodes = self.nodes
        cdef Py_ssize_t child, branch, node = 0, row = self.rows[position]
        self.add_change(position, -1, 0)
        while nodes.kind[node] != LEAF:
            branch = find_branch(
                nodes, node, self.matrix.value_at(row, self.columns[nodes.feature[node]])
            )
            if branch < 0:
                return
            child = nodes.first_child[node] + branch
            self.add_change(position, node, child)
            node = child

    cdef inline void add_change(
        self, Py_ssize_t position, Py_ssize_t node, Py_ssize_t child
    ) noexcept nogil:
        """The step from a node to its child or, from node -1, the root's own value."""
        cdef const double* strengths = &self.strengths[0]
        cdef Py_ssize_t output, index, i, n = self.strengths.shape[0]
        cdef double change, size
        cdef double* sums
        for output in range(self.sums_view.shape[1]):
            index = output if self.labels is None else self.labels[position]
            change = find_value(self.nodes, child, index) / self.unit
            sums = &self.sums_view[position, output, 0]
            if node < 0:
                for i in range(n):
                    sums[i] += change
                continue
            change -= find_value(self.nodes, node, index) / self.unit
            size = self.sizes[node]
            for i in range(n):
                sums[i] += change * (size / (size + strengths[i]))


cdef inline double find_value(
    const TreeNodes* nodes, Py_ssize_t node, Py_ssize_t index
) noexcept nogil:
    """A node's value for a class or output; 0 if it has none."""
    cdef Py_ssize_t half, i = nodes.value_start[node], n = nodes.value_start[node + 1] - i
    while n > 1:
        half = n >> 1
        i += half if nodes.value_index[i + half] <= index else 0
        n -= half
    return nodes.value_data[i] if nodes.value_index[i] == index else 0


cdef void add_job(void* context, Py_ssize_t block, int thread_id) noexcept nogil:
    cdef Py_ssize_t i, n = (<ShrunkPredictions>context).selected.shape[0]
    for i in range(block * BLOCK_ROWS, min((block + 1) * BLOCK_ROWS, n)):
        (<ShrunkPredictions>context).add_row((<ShrunkPredictions>context).selected[i])
