"""One regression tree's prediction for chosen rows, and the spread of the targets around each."""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

import numpy as np

from ..data.matrix cimport Matrix
from ..tree.tree_view cimport LEAF, TreeNodes, TreeView, find_branch


cdef enum:
    BLOCK_ROWS = 16  # they descend together, so that their cache misses overlap
    # A smaller node's impurity is too noisy, and a larger node's is less specific to the row.
    MIN_SAMPLES = 10


def predict_with_spreads(
    TreeView tree not None, const int32_t[::1] n_samples, const double[::1] impurity,
    Matrix matrix not None, const Py_ssize_t[::1] rows, const int32_t[::1] columns,
):
    """The values and the spreads, each by row, from a tree of one output.

    A spread is the square root of the impurity of the last node on the row's path that has
    MIN_SAMPLES rows. `columns` has the matrix's column for each feature, or is None if they are
    numbered alike.
    """
    cdef const TreeNodes* nodes = &tree.nodes
    cdef bint is_renumbered = columns is not None
    cdef double[:, ::1] found = np.empty((2, rows.shape[0]))
    cdef int32_t[BLOCK_ROWS] ends, ancestors
    cdef Py_ssize_t block, i, n, start
    cdef int32_t branch, column, node
    cdef double variance
    cdef bint has_moved
    with nogil:
        for block in range((rows.shape[0] + BLOCK_ROWS - 1) // BLOCK_ROWS):
            start = block * BLOCK_ROWS
            n, has_moved = min(<Py_ssize_t>BLOCK_ROWS, rows.shape[0] - start), True
            for i in range(n):
                ends[i] = ancestors[i] = 0
            while has_moved:
                has_moved = False
                for i in range(n):
                    node = ends[i]
                    if nodes.kind[node] == LEAF:
                        continue
                    column = columns[nodes.feature[node]] if is_renumbered else nodes.feature[node]
                    branch = find_branch(nodes, node, matrix.value_at(rows[start + i], column))
                    if branch >= 0:  # a tree from a file may give a missing value no single branch
                        node, has_moved = nodes.first_child[node] + branch, True
                        ends[i] = node
                        ancestors[i] = node if n_samples[node] >= MIN_SAMPLES else ancestors[i]
            for i in range(n):
                variance = impurity[ancestors[i]]
                found[0, start + i] = nodes.value_data[ends[i]]
                found[1, start + i] = sqrt(variance) if 0 < variance < INFINITY else 0
    return found.base
