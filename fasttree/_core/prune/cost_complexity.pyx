"""Minimal cost-complexity (weakest-link) pruning: the whole path, in one pass up the tree.

A link is a node together with the splits below it that collapse when it does. Its alpha is the
impurity that they remove, per leaf that they add. Each subtree keeps its links in a leftist heap,
highest alpha first. A node absorbs the links whose alpha is at least its own so far.
"""

from libc.math cimport NAN
from libc.stdint cimport int32_t

import numpy as np

cdef enum:
    NONE = -1
    MAX_SPINE_LENGTH = 64  # of two leftist heaps together


cdef struct WeakLink:
    double alpha, removed, added
    int32_t left, right, rank
    int32_t below  # the heap of its subtree's other links


def find_weakest_links(
    const double[::1] removed, const int32_t[::1] n_children, const int32_t[::1] parent
):
    """For each node, the alpha from which it is pruned, and the increase in impurity at that alpha.

    The first is -inf for a leaf. The second is NaN unless the node is the top of a link.
    """
    cdef Py_ssize_t node, n = len(parent)
    cdef double[::1] alphas = np.full(n, -np.inf), restored = np.full(n, np.nan)
    cdef signed char[::1] memory = np.full(n * sizeof(WeakLink), NONE, np.int8)
    cdef WeakLink* links = <WeakLink*>&memory[0]
    cdef WeakLink* link
    cdef WeakLink* strongest
    cdef int32_t heap
    with nogil:
        for node in range(n - 1, -1, -1):
            if n_children[node] == 0:
                continue
            link, heap = links + node, links[node].below
            link.removed, link.added, link.rank = removed[node], n_children[node] - 1, 1
            while heap != NONE and links[heap].alpha >= link.removed / link.added:
                strongest, restored[heap] = links + heap, NAN
                link.removed += strongest.removed
                link.added += strongest.added
                heap = merge_heaps(links, strongest.left, strongest.right)
            alphas[node] = link.alpha = link.removed / link.added
            restored[node] = link.removed
            if node:
                link = links + parent[node]
                link.below = merge_heaps(links, link.below, merge_heaps(links, node, heap))
        for node in range(1, n):
            alphas[node] = min(alphas[node], alphas[parent[node]])
    return alphas.base, restored.base


cdef int32_t merge_heaps(WeakLink* links, int32_t a, int32_t b) noexcept nogil:
    cdef int32_t[MAX_SPINE_LENGTH] spine
    cdef int length = 0
    cdef WeakLink* top
    while a != NONE and b != NONE:
        if links[a].alpha < links[b].alpha:
            a, b = b, a
        spine[length], a = a, links[a].right
        length += 1
    a = max(a, b)
    while length:
        length -= 1
        top = links + spine[length]
        top.right = a
        if top.left == NONE or links[top.left].rank < links[a].rank:
            top.left, top.right = a, top.left
        top.rank = 1 if top.right == NONE else links[top.right].rank + 1
        a = spine[length]
    return a
