"""The loss and the class counts of each node of a fitted tree, on given rows."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

import numpy as np

from ..base.arena cimport Arena, arena_alloc_zeroed, arena_free
from ..grow.node_builder cimport LinkedNode, classes_of, fill_record
from ..split.criteria cimport ABSOLUTE_ERROR
from ..split.node_stats cimport NodeStats, node_stats_allocate, node_stats_compute
from ..tree.tree_view cimport LEAF, TreeNodes, best_class
from .route_rows cimport NO_NODE, NodeVisit, RowTraversal


def compute_node_losses(RowTraversal traversal not None, double unit):
    """Each node's two weighted losses as a leaf, and by how much its split reduces them.

    For classification they are the errors and the Brier score. For regression both are the
    absolute or squared error, with residuals measured in `unit`.
    """
    cdef double[:, ::1] losses = np.zeros((traversal.nodes.size, 2)), saved = losses.copy()
    cdef double[::1] zeros = np.zeros(traversal.nodes.n_values)
    cdef NodeVisit visit
    cdef NodeLoss at_node, at_parent
    with nogil:
        while traversal.n_visits:
            visit = traversal.pop()
            if visit.node == NO_NODE:
                continue
            at_node = compute_loss(traversal, visit, visit.node, unit, &zeros[0])
            losses[visit.node, 0], losses[visit.node, 1] = at_node.error, at_node.proper
            if visit.node:
                at_parent = compute_loss(traversal, visit, visit.parent, unit, &zeros[0])
                saved[visit.parent, 0] += at_parent.error - at_node.error
                saved[visit.parent, 1] += at_parent.proper - at_node.proper
            if traversal.nodes.kind[visit.node] != LEAF:
                traversal.split_visit(visit, visit.node)
    traversal.pool.raise_if_stopped()
    return np.asarray(losses), np.asarray(saved)


cdef struct NodeLoss:
    double error, proper


cdef NodeLoss compute_loss(
    RowTraversal traversal, NodeVisit visit, Py_ssize_t node, double unit, double* zeros
) noexcept nogil:
    cdef const TreeNodes* nodes = traversal.nodes
    cdef const double* estimates = nodes.value_data + nodes.value_start[node]
    cdef Py_ssize_t i, output, row
    cdef double loss, residual, total = 0
    cdef bint is_absolute = traversal.targets.criterion == ABSOLUTE_ERROR
    if traversal.targets.labels != NULL:
        return compute_class_loss(traversal, visit, node, zeros)
    for i in range(visit.start, visit.start + visit.n_rows):
        row, loss = traversal.rows[i], 0
        for output in range(nodes.n_values):
            residual = traversal.targets.values[row * nodes.n_values + output] - estimates[output]
            residual /= unit
            loss += fabs(residual) if is_absolute else residual ** 2
        total += traversal.weights[i] * loss
    return NodeLoss(total, total)


cdef NodeLoss compute_class_loss(
    RowTraversal traversal, NodeVisit visit, Py_ssize_t node, double* probabilities
) noexcept nogil:
    """`probabilities` is scratch, and all zero between calls. Label -1 is an unknown class."""
    cdef const TreeNodes* nodes = traversal.nodes
    cdef Py_ssize_t i, label, best = best_class(nodes, node)
    cdef double probability, squares = 0
    cdef NodeLoss sums = NodeLoss(0, 0)
    for i in range(nodes.value_start[node], nodes.value_start[node + 1]):
        probabilities[nodes.value_index[i]] = nodes.value_data[i]
        squares += nodes.value_data[i] ** 2
    for i in range(visit.start, visit.start + visit.n_rows):
        label = traversal.targets.labels[traversal.rows[i]]
        sums.error += traversal.weights[i] * (label != best)
        probability = probabilities[label] if label >= 0 else 0
        sums.proper += traversal.weights[i] * (1 + squares - 2 * probability)
    for i in range(nodes.value_start[node], nodes.value_start[node + 1]):
        probabilities[nodes.value_index[i]] = 0
    return sums


def recount_classes(RowTraversal traversal not None, const int32_t[::1] parent):
    """The arrays of node statistics. A node that no row reaches has its parent's probabilities."""
    cdef Arena arena = Arena(NULL, NULL, NULL, 0, 0, 0, False)
    cdef LinkedNode* records = <LinkedNode*>arena_alloc_zeroed(
        &arena, traversal.nodes.size * sizeof(LinkedNode)
    )
    cdef NodeStats stats
    cdef NodeVisit visit
    try:
        with nogil:
            memset(&stats, 0, sizeof(NodeStats))
            node_stats_allocate(&stats, traversal.targets, traversal.matrix.n_rows, &arena)
            while traversal.n_visits and not arena.exhausted:
                visit = traversal.pop()
                if visit.node == NO_NODE:
                    continue
                node_stats_compute(
                    &stats, traversal.rows + visit.start, traversal.weights + visit.start,
                    visit.n_rows,
                )
                fill_record(records + visit.node, &stats.summary, True, visit.n_rows, &arena)
                if traversal.nodes.kind[visit.node] != LEAF:
                    traversal.split_visit(visit, visit.node)
        if arena.exhausted:
            raise MemoryError
        traversal.pool.raise_if_stopped()
        return to_arrays(records, parent)
    finally:
        arena_free(&arena)


cdef dict to_arrays(LinkedNode* records, const int32_t[::1] parent):
    cdef Py_ssize_t node, i, n = len(parent)
    cdef int32_t[::1] n_samples = np.empty(n, np.int32), classes
    cdef double[::1] weight = np.empty(n), impurity = np.empty(n), probabilities
    cdef int64_t[::1] starts = np.zeros(n + 1, np.int64)
    cdef LinkedNode* record
    for node in range(n):
        record = records + node
        if record.n_rows == 0:
            record.values = records[parent[node]].values
            record.n_values = records[parent[node]].n_values
        n_samples[node], weight[node] = record.n_rows, record.weight
        impurity[node] = record.impurity
        starts[node + 1] = starts[node] + record.n_values
    classes, probabilities = np.empty(starts[n], np.int32), np.empty(starts[n])
    for node in range(n):
        for i in range(records[node].n_values):
            classes[starts[node] + i] = classes_of(records + node)[i]
            probabilities[starts[node] + i] = records[node].values[i]
    return {
        "n_samples": n_samples.base, "weight": weight.base, "impurity": impurity.base,
        "value_start": starts.base, "value_index": classes.base, "value_data": probabilities.base,
    }
