# Branch-free binary search of one column's bin edges, for a batch of values.
#
# - A search tree has the edges as keys in Eytzinger order: the children of entry k are 2k and
#   2k + 1, from k = 1. It is padded to be full, and so has `1 << bit_length(n_edges)` entries.
from libc.stdint cimport UINT64_MAX, uint8_t, uint64_t

from ..base.fast_math cimport ceil_div
from ..base.platform cimport append_less, bit_length, lowest_bit
from ..base.radix_sort cimport double_key


cdef enum:
    MAX_BATCH_SIZE = 256
    N_SEARCHES = 8  # are interleaved, since each step of one has to wait for its last load


cdef inline uint64_t search_key(double value) noexcept nogil:
    """Integers compare faster than doubles."""
    return <uint64_t>double_key(value) ^ 1ULL << 63


cdef inline void fill_search_tree(
    const double* edges, Py_ssize_t n_edges, uint64_t* tree
) noexcept nogil:
    cdef Py_ssize_t rank, size = 1 << bit_length(n_edges)
    for rank in range(1, size):
        tree[(size + rank) >> (lowest_bit(rank) + 1)] = (
            search_key(edges[rank - 1]) if rank <= n_edges else UINT64_MAX
        )


cdef inline void digitize(
    const uint64_t* tree, Py_ssize_t n_edges, const double* values, Py_ssize_t n, uint8_t* bins
) noexcept nogil:
    """Count the edges below each of up to MAX_BATCH_SIZE values. NaN gets `n_edges + 1`."""
    cdef uint64_t[MAX_BATCH_SIZE + N_SEARCHES] keys
    cdef int depth = bit_length(n_edges)
    cdef Py_ssize_t i
    for i in range(n):
        keys[i] = search_key(values[i])
    for i in range(N_SEARCHES):
        keys[n + i] = 0
    for i in range(ceil_div(n, N_SEARCHES)):
        search(tree, depth, &keys[i * N_SEARCHES], N_SEARCHES)
    for i in range(n):
        bins[i] = keys[i] - (1U << depth) if values[i] == values[i] else n_edges + 1


cdef inline void search(
    const uint64_t* tree, int depth, uint64_t* keys, Py_ssize_t n
) noexcept nogil:
    """Replace each of up to N_SEARCHES keys with `1 << depth` plus the number of edges below it."""
    cdef uint64_t[N_SEARCHES] nodes
    cdef Py_ssize_t i
    for i in range(n):
        nodes[i] = 1
    for _ in range(depth):
        for i in range(n):
            nodes[i] = append_less(nodes[i], tree[nodes[i]], keys[i])
    for i in range(n):
        keys[i] = nodes[i]
