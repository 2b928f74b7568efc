"""Node depths and decision paths of a valid tree, in which parents precede their children."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

import numpy as np

cnp.import_array()


def node_depths(cnp.ndarray parent not None):
    """The depth of each node, from the contiguous int32 parent of each."""
    cdef Py_ssize_t node, n = parent.shape[0]
    cdef cnp.ndarray result = np.zeros(n, np.int32)
    cdef const int32_t* parents = <const int32_t*>parent.data
    cdef int32_t* depths = <int32_t*>result.data
    for node in range(1, n):
        depths[node] = depths[parents[node]] + 1
    return result


def decision_paths(
    cnp.ndarray leaves not None, cnp.ndarray parent not None, cnp.ndarray stops not None
):
    """The concatenated paths from the root to each intp leaf. int64 `stops` has each one's end."""
    cdef Py_ssize_t row, index, node, n = leaves.shape[0]
    cdef cnp.ndarray result = np.empty(stops[n - 1] if n else 0, np.int32)
    cdef int32_t* nodes = <int32_t*>result.data
    with nogil:
        for row in range(n):
            node = (<const cnp.npy_intp*>leaves.data)[row]
            index = (<const int64_t*>stops.data)[row]
            while node >= 0:
                index -= 1
                nodes[index] = node
                node = (<const int32_t*>parent.data)[node]
    return result
