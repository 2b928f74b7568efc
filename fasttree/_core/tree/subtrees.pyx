"""Passes up and down a valid tree, in which parents come before their children."""

from libc.stdint cimport int32_t

import numpy as np


def subtree_sums(const double[::1] values, const int32_t[::1] parent):
    """For each node, the sum of the values of it and of all below it."""
    cdef double[::1] sums = np.array(values)
    cdef Py_ssize_t node
    for node in range(len(parent) - 1, 0, -1):
        sums[parent[node]] += sums[node]
    return sums.base


def find_splits_to_keep(const double[::1] benefits, const int32_t[::1] parent, const double[::1] margins):
    """Whether each node's benefit, with that of the tests kept below it, exceeds its margin."""
    cdef double[::1] sums = np.array(benefits)
    cdef Py_ssize_t node
    for node in range(len(parent) - 1, 0, -1):
        sums[parent[node]] += sums[node] if sums[node] > margins[node] else 0
    return np.greater(sums, margins)


def renumber_nodes(
    const int32_t[::1] tests, const int32_t[::1] first_child, const int32_t[::1] n_children
):
    """Number the nodes that remain when each has the test of node `tests[node]`, or -1 for none.

    Returns the old number and the new first child of each. The order is that of a grown tree.
    """
    cdef int32_t[::1] old = np.zeros(len(tests), np.int32), stack = np.zeros(len(tests), np.int32)
    cdef int32_t[::1] new_first_child = np.full(len(tests), -1, np.int32)
    cdef Py_ssize_t node, test, branch, n_nodes = 1, height = 1
    while height:
        height -= 1
        node = stack[height]
        test = tests[old[node]]
        if test < 0:
            continue
        new_first_child[node] = n_nodes
        for branch in range(n_children[test]):
            old[n_nodes + branch] = first_child[test] + branch
            stack[height + n_children[test] - 1 - branch] = n_nodes + branch
        n_nodes += n_children[test]
        height += n_children[test]
    return old.base[:n_nodes], new_first_child.base[:n_nodes].copy()
