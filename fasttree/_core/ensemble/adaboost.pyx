"""AdaBoost's passes over the rows: weighted errors and weight updates."""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint32_t

import numpy as np

from ..tree.tree_view cimport LEAF, TreeNodes, TreeView, best_class

MIN_WEIGHT_FRACTION = 1e-200  # of the total, so that a weight never underflows to zero for good
cdef double min_weight_fraction = MIN_WEIGHT_FRACTION


def predict_training_classes(
    TreeView tree not None, const int32_t[::1] sizes, const uint32_t[::1] order
):
    """A binary tree's class for each training row. `order` lists all the rows, leaf by leaf."""
    cdef cnp.npy_intp[::1] predictions = np.empty(order.shape[0], np.intp)
    cdef int32_t[::1] starts = np.zeros(sizes.shape[0], np.int32)
    cdef const TreeNodes* nodes = &tree.nodes
    cdef Py_ssize_t node, i, first, best
    with nogil:
        for node in range(nodes.size):
            if nodes.kind[node] == LEAF:
                best = best_class(nodes, node)
                for i in range(starts[node], starts[node] + sizes[node]):
                    predictions[order[i]] = best
            else:
                first = nodes.first_child[node]
                starts[first], starts[first + 1] = starts[node], starts[node] + sizes[first]
    return predictions.base


def sum_correct_and_wrong(
    const cnp.npy_intp[::1] predictions, const int32_t[::1] labels, const double[::1] weights
):
    """The weight of the correctly classified rows, and that of the others."""
    cdef double[4][2] sums = [[0, 0], [0, 0], [0, 0], [0, 0]]  # four, so that additions overlap
    cdef Py_ssize_t i
    with nogil:
        for i in range(labels.shape[0]):
            sums[i & 3][predictions[i] != labels[i]] += weights[i]
    return tuple(np.sum(sums, axis=0).tolist())


def update_weights(
    const cnp.npy_intp[::1] predictions, const int32_t[::1] labels, const double[::1] weights,
    double if_correct, double if_wrong, double total,
):
    """Multiply each weight by one of two factors, which are such that the sum is `total`."""
    cdef double[::1] updated = np.empty(labels.shape[0])
    cdef double[2] factors = [if_correct, if_wrong]
    cdef Py_ssize_t i
    with nogil:
        for i in range(labels.shape[0]):
            updated[i] = floor_weight(weights[i], factors[predictions[i] != labels[i]], total)
    return updated.base


def multiply_weights(const double[::1] weights, const double[::1] factors, double total):
    """The weights times the factors, scaled to sum to `total`."""
    cdef double[::1] updated = np.empty(weights.shape[0])
    cdef double scale = 0
    cdef Py_ssize_t i
    with nogil:
        for i in range(weights.shape[0]):
            scale += weights[i] * factors[i]
        scale = total / scale
        for i in range(weights.shape[0]):
            updated[i] = floor_weight(weights[i], factors[i] * scale, total)
    return updated.base


cdef inline double floor_weight(double weight, double factor, double total) noexcept nogil:
    return max(weight * factor, min_weight_fraction * total) if weight > 0 else 0
