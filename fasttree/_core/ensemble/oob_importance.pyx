"""What a tree loses on some rows when one column at a time is shuffled among them.

A row's answer can change only from where its path meets a test of that column and turns the other
way. So the work follows the depth of the tree, however many columns there are.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

import numpy as np

from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport Matrix
from ..split.targets cimport TargetData, Targets
from ..tree.tree_view cimport LEAF, Nodes, TreeView, best_class, branch_for


def compute_permutation_losses(
    TreeView tree not None, Matrix matrix not None, Targets targets not None,
    const int64_t[::1] rows, const Py_ssize_t[::1] slots, const int64_t[::1] shifts,
    ThreadPool pool not None,
):
    """The total rise in errors, or in squared error, for each of some columns.

    `slots` has, for each node that is not a leaf, its column's index among those. Row i of `rows`
    takes column j from row i + shifts[j], around the end; no shift is as large as their number.
    The tree sends each row down one branch.
    """
    cdef Shuffler shuffler = Shuffler(tree, matrix, targets, rows, slots, shifts)
    cdef Py_ssize_t place
    with nogil:
        for place in range(rows.shape[0]):
            if place % 256 == 0 and pool.should_stop(0):
                break
            shuffler.judge_row(place)
    pool.raise_if_stopped()
    return shuffler.rises.base


@cython.final
@cython.internal
cdef class Shuffler:
    cdef const Nodes* nodes
    cdef const TargetData* goal
    cdef Matrix matrix
    cdef const int64_t[::1] rows, shifts
    cdef const Py_ssize_t[::1] slots
    cdef int64_t[::1] last_turned  # by slot: the place of the last row whose path it changed
    cdef int32_t[::1] path
    cdef double[::1] rises

    def __cinit__(self, TreeView tree, Matrix matrix, Targets targets, rows, slots, shifts):
        self.nodes, self.goal, self.matrix = &tree.nodes, &targets.data, matrix
        self.rows, self.slots, self.shifts = rows, slots, shifts
        self.last_turned = np.full(len(shifts), -1, np.int64)
        self.path = np.empty(tree.nodes.size, np.int32)
        self.rises = np.zeros(len(shifts))

    cdef void judge_row(self, Py_ssize_t place) noexcept nogil:
        cdef Py_ssize_t i, slot, donor, node = 0, depth = 0, row = self.rows[place]
        cdef double loss
        self.path[0] = 0
        while self.nodes.kind[node] != LEAF:
            node, depth = self.child_for(node, row), depth + 1
            self.path[depth] = node
        loss = self.loss_at(node, row)
        for i in range(depth):
            slot = self.slots[self.path[i]]
            if self.last_turned[slot] == place:
                continue
            donor = self.rows[(place + self.shifts[slot]) % self.rows.shape[0]]
            node = self.child_for(self.path[i], donor)
            if node == self.path[i + 1]:
                continue
            while self.nodes.kind[node] != LEAF:
                node = self.child_for(node, donor if self.slots[node] == slot else row)
            self.last_turned[slot] = place
            self.rises[slot] += self.loss_at(node, row) - loss

    cdef inline Py_ssize_t child_for(self, Py_ssize_t node, Py_ssize_t row) noexcept nogil:
        return self.nodes.first_child[node] + branch_for(
            self.nodes, node, self.matrix.value_at(row, self.nodes.feature[node])
        )

    cdef inline double loss_at(self, Py_ssize_t leaf, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t i, width = self.goal.width
        cdef const double* estimates = self.nodes.value_data
        cdef double total = 0
        if self.goal.labels != NULL:
            return best_class(self.nodes, leaf) != self.goal.labels[row]
        for i in range(width):
            total += (estimates[leaf * width + i] - self.goal.values[row * width + i]) ** 2
        return total / width
