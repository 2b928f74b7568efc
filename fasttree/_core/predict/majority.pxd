# Early stopping of a vote: a row leaves its block once the remaining trees cannot change its class.
#
# - The rows that stay keep their order. Their keys and sums move with them.
# - Their sums have the same bits as if no row had left.
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memmove

from .aggregate cimport argmax
from .compiled_model cimport CompiledTrees


cdef enum:
    N_INTERVALS = 12  # about one in so many of the trees lies between two checks
    CLASSES_PER_TREE = 4  # checking this many sums twice takes about as long as one traversal


cdef struct OpenRows:  # those of a block whose class is not yet known
    Py_ssize_t size
    int32_t* indices  # within the block
    uint32_t* keys
    double* sums


cdef inline Py_ssize_t next_check(const CompiledTrees* model, Py_ssize_t n_done) noexcept nogil:
    """The number of trees after which to check again; all of them if no check would pay."""
    cdef Py_ssize_t min_trees = 2 + model.n_values // CLASSES_PER_TREE
    cdef const double* remaining = model.max_remaining_lead
    if n_done:
        n_done += max(min_trees, model.n_trees // N_INTERVALS)
    while n_done < model.n_trees and 2 * remaining[n_done] >= remaining[0]:
        n_done += 1
    return n_done if n_done + min_trees <= model.n_trees else model.n_trees


cdef inline void drop_decided_rows(
    const CompiledTrees* model, Py_ssize_t n_done, OpenRows* rows, Py_ssize_t* classes
) noexcept nogil:
    """Write every row's leading class, by its index, and keep the rows that may get another."""
    cdef Py_ssize_t i, k, best, n_rivals, n = 0
    cdef Py_ssize_t width = model.n_values, n_keys = model.features.n_inner + 1
    # The margin is far above the rounding of the sums.
    cdef double limit, lead = model.max_remaining_lead[n_done] + 1e-7 * model.max_remaining_lead[0]
    cdef const double* sums
    for i in range(rows.size):
        sums, n_rivals = rows.sums + i * width, 0
        best = classes[rows.indices[i]] = argmax(sums, width)
        limit = sums[best] - lead
        for k in range(width):
            n_rivals += sums[k] >= limit
        if n_rivals > 1:
            rows.indices[n] = rows.indices[i]
            memmove(rows.sums + n * width, sums, width * sizeof(double))
            memmove(rows.keys + n * n_keys, rows.keys + i * n_keys, n_keys * sizeof(uint32_t))
            n += 1
    rows.size = n
