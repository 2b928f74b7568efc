"""What a table's rows say about each node of a finished tree."""

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

import numpy as np

from ..base.arena cimport Arena, arena_alloc_zeroed, arena_free
from ..grow.node_builder cimport LinkedNode, classes_of, fill_record
from ..split.criteria cimport ABSOLUTE_ERROR
from ..split.node_stats cimport NodeStats, node_stats_allocate, node_stats_compute
from ..tree.tree_view cimport LEAF, Nodes, best_class
from .route_rows cimport NO_NODE, RowTraversal, Visit

cnp.import_array()


def compute_node_losses(RowTraversal descent not None, double unit):
    """Each node's two weighted losses as a leaf, and how much of both its test saves.

    For classes they are the errors and the Brier score. For values both are the absolute or squared
    error, with residuals measured in `unit`.
    """
    cdef double[:, ::1] losses = np.zeros((descent.nodes.size, 2)), saved = losses.copy()
    cdef double[::1] zeros = np.zeros(descent.nodes.n_values)
    cdef Visit visit
    cdef Loss here, above
    with nogil:
        while descent.n_visits:
            visit = descent.pop()
            if visit.node == NO_NODE:
                continue
            here = loss_at(descent, visit, visit.node, unit, &zeros[0])
            losses[visit.node, 0], losses[visit.node, 1] = here.error, here.proper
            if visit.node:
                above = loss_at(descent, visit, visit.parent, unit, &zeros[0])
                saved[visit.parent, 0] += above.error - here.error
                saved[visit.parent, 1] += above.proper - here.proper
            if descent.nodes.kind[visit.node] != LEAF:
                descent.divide(visit, visit.node)
    descent.pool.raise_if_stopped()
    return np.asarray(losses), np.asarray(saved)


cdef struct Loss:
    double error, proper


cdef Loss loss_at(
    RowTraversal descent, Visit visit, Py_ssize_t node, double unit, double* zeros
) noexcept nogil:
    cdef const Nodes* nodes = descent.nodes
    cdef const double* estimates = nodes.value_data + nodes.value_start[node]
    cdef Py_ssize_t i, output, row
    cdef double loss, residual, total = 0
    if descent.goal.labels != NULL:
        return class_loss_at(descent, visit, node, zeros)
    for i in range(visit.start, visit.start + visit.n_rows):
        row, loss = descent.rows[i], 0
        for output in range(nodes.n_values):
            residual = descent.goal.values[row * nodes.n_values + output] - estimates[output]
            residual /= unit
            loss += fabs(residual) if descent.goal.criterion == ABSOLUTE_ERROR else residual ** 2
        total += descent.weights[i] * loss
    return Loss(total, total)


cdef Loss class_loss_at(
    RowTraversal descent, Visit visit, Py_ssize_t node, double* shares
) noexcept nogil:
    """`shares` has a zero for each class, before and after. A label of -1 is an unknown class."""
    cdef const Nodes* nodes = descent.nodes
    cdef Py_ssize_t i, label, best = best_class(nodes, node)
    cdef double squares = 0
    cdef Loss sums = Loss(0, 0)
    for i in range(nodes.value_start[node], nodes.value_start[node + 1]):
        shares[nodes.value_index[i]] = nodes.value_data[i]
        squares += nodes.value_data[i] ** 2
    for i in range(visit.start, visit.start + visit.n_rows):
        label = descent.goal.labels[descent.rows[i]]
        sums.error += descent.weights[i] * (label != best)
        sums.proper += descent.weights[i] * (1 + squares - 2 * (shares[label] if label >= 0 else 0))
    for i in range(nodes.value_start[node], nodes.value_start[node + 1]):
        shares[nodes.value_index[i]] = 0
    return sums


def recount_classes(RowTraversal descent not None, const int32_t[::1] parent):
    """The arrays of each node's statistics. A node that no row reaches has its parent's shares."""
    cdef Arena arena = Arena(NULL, NULL, NULL, 0, 0, False)
    cdef LinkedNode* records = <LinkedNode*>arena_alloc_zeroed(&arena, descent.nodes.size * sizeof(LinkedNode))
    cdef NodeStats stats
    cdef Visit visit
    try:
        with nogil:
            memset(&stats, 0, sizeof(NodeStats))
            node_stats_allocate(&stats, descent.goal, descent.matrix.n_rows, &arena)
            while descent.n_visits and not arena.exhausted:
                visit = descent.pop()
                if visit.node == NO_NODE:
                    continue
                node_stats_compute(
                    &stats, descent.rows + visit.start, descent.weights + visit.start, visit.n_rows
                )
                fill_record(records + visit.node, &stats.summary, True, visit.n_rows, &arena)
                if descent.nodes.kind[visit.node] != LEAF:
                    descent.divide(visit, visit.node)
        if arena.exhausted:
            raise MemoryError
        descent.pool.raise_if_stopped()
        return as_arrays(records, parent)
    finally:
        arena_free(&arena)


cdef dict as_arrays(LinkedNode* records, const int32_t[::1] parent):
    cdef Py_ssize_t node, i, n = len(parent)
    cdef int32_t[::1] n_samples = np.empty(n, np.int32), classes
    cdef double[::1] weight = np.empty(n), impurity = np.empty(n), shares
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
    classes, shares = np.empty(starts[n], np.int32), np.empty(starts[n])
    for node in range(n):
        for i in range(records[node].n_values):
            classes[starts[node] + i] = classes_of(records + node)[i]
            shares[starts[node] + i] = records[node].values[i]
    return {
        "n_samples": n_samples.base, "weight": weight.base, "impurity": impurity.base,
        "value_start": starts.base, "value_index": classes.base, "value_data": shares.base,
    }
