"""Ordinal features, which trees split as numbers and then store as sets of categories."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


def reachable_ranges(
    const int64_t[::1] splits,
    const int64_t[::1] n_left,
    const int32_t[::1] parent,
    const int64_t[::1] first_child,
    const int32_t[::1] feature,
):
    """For each split, the start and stop of the categories that its ancestors let through.

    The other arrays are by node. A split sends the categories under `n_left` to its first child.
    """
    cdef int64_t[::1] starts = np.zeros(splits.shape[0], np.int64)
    cdef int64_t[::1] stops = np.full(splits.shape[0], np.iinfo(np.int64).max)
    cdef Py_ssize_t i, node, ancestor
    with nogil:
        for i in range(splits.shape[0]):
            node = splits[i]
            while parent[node] >= 0:
                ancestor = parent[node]
                if feature[ancestor] == feature[splits[i]]:
                    if node == first_child[ancestor]:
                        stops[i] = min(stops[i], n_left[ancestor])
                    else:
                        starts[i] = max(starts[i], n_left[ancestor])
                node = ancestor
    return starts.base, stops.base
