"""AdaBoost's passes over the rows."""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint32_t

import numpy as np

from ..tree.tree_view cimport LEAF, Nodes, TreeView, best_class

MIN_WEIGHT_FRACTION = 1e-200  # of the weight: a row that is nearly forgotten can come back
cdef double least_share = MIN_WEIGHT_FRACTION


def predict_training_classes(TreeView tree not None, const int32_t[::1] sizes, const uint32_t[::1] order):
    """Each row's answer. The `order` has them all, leaf by leaf of a binary tree."""
    cdef cnp.npy_intp[::1] answers = np.empty(order.shape[0], np.intp)
    cdef int32_t[::1] starts = np.zeros(sizes.shape[0], np.int32)
    cdef const Nodes* nodes = &tree.nodes
    cdef Py_ssize_t node, i, first, best
    with nogil:
        for node in range(nodes.size):
            if nodes.kind[node] == LEAF:
                best = best_class(nodes, node)
                for i in range(starts[node], starts[node] + sizes[node]):
                    answers[order[i]] = best
            else:
                first = nodes.first_child[node]
                starts[first], starts[first + 1] = starts[node], starts[node] + sizes[first]
    return answers.base


def sum_correct_and_wrong(
    const cnp.npy_intp[::1] answers, const int32_t[::1] labels, const double[::1] weights
):
    """The weight of the rows that are answered rightly, and that of the others."""
    cdef double[4][2] sums = [[0, 0], [0, 0], [0, 0], [0, 0]]  # so that none waits for the last
    cdef Py_ssize_t i
    with nogil:
        for i in range(labels.shape[0]):
            sums[i & 3][answers[i] != labels[i]] += weights[i]
    return tuple(np.sum(sums, axis=0).tolist())


def update_weights(
    const cnp.npy_intp[::1] answers, const int32_t[::1] labels, const double[::1] weights,
    double if_right, double if_wrong, double total,
):
    """The weights times one factor or the other, which make them sum to `total`."""
    cdef double[::1] stressed = np.empty(labels.shape[0])
    cdef double[2] factors = [if_right, if_wrong]
    cdef Py_ssize_t i
    with nogil:
        for i in range(labels.shape[0]):
            stressed[i] = kept_in_mind(weights[i], factors[answers[i] != labels[i]], total)
    return stressed.base


def multiply_weights(const double[::1] weights, const double[::1] factors, double total):
    """The weights times the factors, scaled to sum to `total`."""
    cdef double[::1] stressed = np.empty(weights.shape[0])
    cdef double scale = 0
    cdef Py_ssize_t i
    with nogil:
        for i in range(weights.shape[0]):
            scale += weights[i] * factors[i]
        scale = total / scale
        for i in range(weights.shape[0]):
            stressed[i] = kept_in_mind(weights[i], factors[i] * scale, total)
    return stressed.base


cdef inline double kept_in_mind(double weight, double factor, double total) noexcept nogil:
    return max(weight * factor, least_share * total) if weight > 0 else 0
