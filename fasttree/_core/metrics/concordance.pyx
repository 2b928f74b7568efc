"""Harrell's concordance index, in n log n."""

from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

from ..split.criteria cimport Sums
from ..split.fenwick cimport fenwick_add


def weigh_concordant_pairs(
    const int32_t[::1] ranks, const uint8_t[::1] is_event, const double[::1] weights,
    const int64_t[::1] ends,
):
    """The weight of the pairs in which an event has a higher rank than an earlier run's row.

    Ties count half. Also returns the weight of all such pairs, whatever their ranks. The rows come
    in runs that stop at `ends`, and every rank is less than their number.
    """
    cdef Py_ssize_t run, i, start = 0, n = len(ranks)
    cdef double[:, ::1] slots = np.zeros((n + 1, 2))
    cdef double[::1] by_rank = np.zeros(n)
    cdef Sums* tree = <Sums*>&slots[0, 0]
    cdef double earlier = 0, concordant = 0, comparable = 0
    with nogil:
        for run in range(ends.shape[0]):
            for i in range(start, ends[run]):
                if is_event[i]:
                    concordant += weights[i] * (
                        weight_below(tree, ranks[i]) + by_rank[ranks[i]] / 2
                    )
                    comparable += weights[i] * earlier
            for i in range(start, ends[run]):
                fenwick_add(tree, n, ranks[i], Sums(weights[i], 0))
                by_rank[ranks[i]] += weights[i]
                earlier += weights[i]
            start = ends[run]
    return concordant, comparable


cdef inline double weight_below(const Sums* tree, Py_ssize_t rank) noexcept nogil:
    cdef double total = 0
    while rank:
        total += tree[rank].weight
        rank &= rank - 1
    return total
