"""Out-of-bag permutation importance: a tree's extra loss when one column at a time is permuted.

A row's prediction can change only below the first split on that column that sends it the other way.
So the work grows with the depth of the tree, and not with the number of columns.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

import numpy as np

from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport Matrix
from ..split.targets cimport TargetData, Targets
from ..tree.tree_view cimport LEAF, TreeNodes, TreeView, best_class, find_branch


def compute_permutation_losses(
    TreeView tree not None, Matrix matrix not None, Targets targets not None,
    const int64_t[::1] rows, const Py_ssize_t[::1] columns, const int64_t[::1] shifts,
    ThreadPool pool not None,
):
    """The total increase in errors, or in squared error, for each of some columns.

    `columns` has, for each internal node, its column's index among those. Row i of `rows`
    takes column j from row i + shifts[j], wrapping round; each shift is less than their number.
    The tree sends each row down one branch.
    """
    cdef PermutationScorer scorer = PermutationScorer(tree, matrix, targets, rows, columns, shifts)
    cdef Py_ssize_t index
    with nogil:
        for index in range(rows.shape[0]):
            if index % 256 == 0 and pool.should_stop(0):
                break
            scorer.score_row(index)
    pool.raise_if_stopped()
    return scorer.increases.base


@cython.final
@cython.internal
cdef class PermutationScorer:
    cdef const TreeNodes* nodes
    cdef const TargetData* targets
    cdef Matrix matrix
    cdef const int64_t[::1] rows, shifts
    cdef const Py_ssize_t[::1] columns
    cdef int64_t[::1] last_changed  # by column: the index of the last row whose path changed
    cdef int32_t[::1] path
    cdef double[::1] increases

    def __cinit__(self, TreeView tree, Matrix matrix, Targets targets, rows, columns, shifts):
        self.nodes, self.targets, self.matrix = &tree.nodes, &targets.data, matrix
        self.rows, self.columns, self.shifts = rows, columns, shifts
        self.last_changed = np.full(len(shifts), -1, np.int64)
        self.path = np.empty(tree.nodes.size, np.int32)
        self.increases = np.zeros(len(shifts))

    cdef void score_row(self, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t i, column, donor, node = 0, depth = 0, row = self.rows[index]
        cdef double loss
        self.path[0] = 0
        while self.nodes.kind[node] != LEAF:
            node, depth = self.find_child(node, row), depth + 1
            self.path[depth] = node
        loss = self.loss_at(node, row)
        for i in range(depth):
            column = self.columns[self.path[i]]
            if self.last_changed[column] == index:
                continue
            donor = self.rows[(index + self.shifts[column]) % self.rows.shape[0]]
            node = self.find_child(self.path[i], donor)
            if node == self.path[i + 1]:
                continue
            while self.nodes.kind[node] != LEAF:
                node = self.find_child(node, donor if self.columns[node] == column else row)
            self.last_changed[column] = index
            self.increases[column] += self.loss_at(node, row) - loss

    cdef inline Py_ssize_t find_child(self, Py_ssize_t node, Py_ssize_t row) noexcept nogil:
        return self.nodes.first_child[node] + find_branch(
            self.nodes, node, self.matrix.value_at(row, self.nodes.feature[node])
        )

    cdef inline double loss_at(self, Py_ssize_t leaf, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t i, width = self.targets.width
        cdef const double* estimates = self.nodes.value_data
        cdef double total = 0
        if self.targets.labels != NULL:
            return best_class(self.nodes, leaf) != self.targets.labels[row]
        for i in range(width):
            total += (estimates[leaf * width + i] - self.targets.values[row * width + i]) ** 2
        return total / width
