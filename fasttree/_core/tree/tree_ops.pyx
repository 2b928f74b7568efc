"""Depths, paths, sums and renumbering of a valid tree, whose parents precede their children."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


def node_depths(const int32_t[::1] parent):
    cdef int32_t[::1] depths = np.zeros(len(parent), np.int32)
    cdef Py_ssize_t node
    for node in range(1, parent.shape[0]):
        depths[node] = depths[parent[node]] + 1
    return depths.base


def decision_paths(
    const Py_ssize_t[::1] leaves, const int32_t[::1] parent, const int64_t[::1] stops
):
    """The concatenated paths from the root to each leaf. `stops` has each one's end."""
    cdef Py_ssize_t row, index, node, n = leaves.shape[0]
    cdef int32_t[::1] nodes = np.empty(stops[n - 1] if n else 0, np.int32)
    with nogil:
        for row in range(n):
            node, index = leaves[row], stops[row]
            while node >= 0:
                index -= 1
                nodes[index] = node
                node = parent[node]
    return nodes.base


def subtree_sums(const double[::1] values, const int32_t[::1] parent):
    """For each node, the sum of its value and those of all its descendants."""
    cdef double[::1] sums = np.array(values)
    cdef Py_ssize_t node
    for node in range(len(parent) - 1, 0, -1):
        sums[parent[node]] += sums[node]
    return sums.base


def find_splits_to_keep(
    const double[::1] benefits, const int32_t[::1] parent, const double[::1] margins
):
    """Whether each node's benefit, plus that of the splits kept below it, exceeds its margin."""
    cdef double[::1] sums = np.array(benefits)
    cdef Py_ssize_t node
    for node in range(len(parent) - 1, 0, -1):
        sums[parent[node]] += sums[node] if sums[node] > margins[node] else 0
    return np.greater(sums, margins)


def renumber_nodes(
    const int32_t[::1] split_sources, const int32_t[::1] first_child, const int32_t[::1] n_children
):
    """Number the nodes that remain when each takes the split of its source, or none if that is -1.

    Returns the old number and the new first child of each, in the order of a grown tree.
    """
    cdef int32_t[::1] old = np.zeros(len(split_sources), np.int32), stack = old.copy()
    cdef int32_t[::1] new_first_child = np.full(len(split_sources), -1, np.int32)
    cdef Py_ssize_t node, source, branch, n_nodes = 1, height = 1
    while height:
        height -= 1
        node = stack[height]
        source = split_sources[old[node]]
        if source < 0:
            continue
        new_first_child[node] = n_nodes
        for branch in range(n_children[source]):
            old[n_nodes + branch] = first_child[source] + branch
            stack[height + n_children[source] - 1 - branch] = n_nodes + branch
        n_nodes += n_children[source]
        height += n_children[source]
    return old.base[:n_nodes], new_first_child.base[:n_nodes].copy()


def match_pruned_nodes(
    const int32_t[::1] parent, const int32_t[::1] first_child, const int32_t[::1] old_first_child
):
    """The number that each node of a pruned tree had before any subtree was collapsed."""
    cdef int32_t[::1] old = np.zeros(len(parent), np.int32)
    cdef Py_ssize_t node
    for node in range(1, parent.shape[0]):
        old[node] = old_first_child[old[parent[node]]] + node - first_child[parent[node]]
    return old.base
